//! A source that could not be read in full prunes nothing, and no command calls it good.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;

const LFS: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a2146\nsize 120\n";
const VAULT: &str = "$ANSIBLE_VAULT;1.1;AES256\n6162636465\n6667686970\n";
const GIT_CRYPT: &[u8] = b"\0GITCRYPT\0\x8a\x13\xf4\x27\x91\x55";

/// Every command that reads the source fails with this reason, and nothing is written.
#[track_caller]
fn assert_refused(bench: &Bench, source: &str, reason: &[&str]) {
    for command in ["sync --prune --yes --allow-mass-prune", "plan --prune", "diff", "lint"] {
        bench.run(&format!("{command} {source}")).exits(2).says(reason).says(&["fix:"]);
    }
    assert_eq!(bench.writes(), [""; 0]);
}

fn sync(bench: &Bench, source: &str) {
    bench.run(&format!("sync --yes {source}")).exits(0);
    bench.forget_requests();
}

fn recursive(repo: &Repo, name: &str) -> Value {
    repo.application(name).with("/spec/source/directory/recurse", true)
}

/// Leaves what a clone without its submodules has there: an empty folder.
fn make_submodule(repo: &Repo, path: &str) {
    let commit = repo.git(&["rev-parse", "HEAD"]);
    repo.git(&["rm", "-r", "--quiet", path]);
    repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]);
    repo.git(&["commit", "--quiet", "--message=submodule"]);
    fs::create_dir_all(repo.folder.join(path)).unwrap();
}

fn set(repo: &Repo, name: &str, generators: Value) -> Value {
    let template = repo.application("{{path.basename}}").with("/spec/source/path", "{{path}}");
    let template = json!({"metadata": template["metadata"], "spec": template["spec"]});
    object("argoproj.io/v1alpha1", "ApplicationSet", name)
        .with("/spec", json!({"generators": generators, "template": template}))
}

#[test]
fn a_manifest_that_became_a_pointer_ciphertext_or_an_error_page_prunes_nothing() {
    let bench = Bench::new();
    bench.file("db.yaml", documents(&[config_map("db")]));
    bench.given(&[config_map("web")]);
    let without_mark: Vec<u8> = documents(&[config_map("db")]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&[u8], &str); 17] = [
        (LFS.as_bytes(), "git lfs pull"),
        (VAULT.as_bytes(), "Ansible Vault"),
        (GIT_CRYPT, "git-crypt unlock"),
        (b"age-encryption.org/v1\n-> X25519 abc\n\x93\x11", "age ciphertext"),
        (b"-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n-----END AGE ENCRYPTED FILE-----\n", "age ciphertext"),
        (b"-----BEGIN PGP MESSAGE-----\n\nhQEMA\n-----END PGP MESSAGE-----\n", "PGP ciphertext"),
        (br#"{"data": "ENC[AES256_GCM,data:abc,type:str]", "sops": {"version": "3.9.0"}}"#, "SOPS ciphertext"),
        (b"<html><title>Error: 502</title></html>\n", "HTML"),
        (b"404: Not Found", "error message"),
        (br#"{"message": "Bad credentials", "status": "401"}"#, "error message"),
        (b"Error: chart not found\n", "error message"),
        (b"Error from server (NotFound): configmaps \"db\" not found\n", "error message"),
        (b"data:\n  key: val", "part of a manifest"),
        (b"apiVers", "plain text"),
        (b"../shared/db.yaml", "plain text"),
        (b"\xff\xfe\x31\x4e\x77\x62\x13\x55", "plain text"),
        (&without_mark, "zero byte"),
    ];
    for (content, reason) in cases {
        bench.file("db.yaml", content);
        assert_refused(&bench, "@", &["db.yaml", reason]);
    }

    let folder = bench.root.path().join(&bench.name);
    fs::rename(folder.join("db.yaml"), folder.join("db.yaml.gpg")).unwrap();
    assert_refused(&bench, "@", &["db.yaml.gpg", "decrypt"]);
}

#[test]
fn other_files_beside_the_manifests_are_skipped_and_an_empty_one_removes_its_objects() {
    let bench = Bench::new();
    bench.file("db.yaml", documents(&[config_map("db")]));
    bench.file("values.yaml", "message: Hello\n");
    bench.file("secrets.yaml", "password: ENC[AES256_GCM,data:abc]\nsops: {version: 3.9.0}\n");
    bench.file("patch.json", r#"[{"op": "remove", "path": "/data"}]"#);
    bench.file("scale.yaml", "spec: {replicas: 2}\n");
    bench.file("label-patch.yaml", "metadata: {labels: {a: b}}\n");
    bench.file("values-prod.yaml.gpg", GIT_CRYPT);
    bench.file("renovate.json", "{}");
    bench.file("logo.png", LFS);
    symlink("nowhere", bench.root.path().join(&bench.name).join("README.md")).unwrap();
    bench.given(&[config_map("web")]);
    bench.file("db.yaml", "# moved away\n");
    bench.run("sync @ --prune --yes").exits(0).says(&["db.yaml: this file is empty", "values.yaml: skipped"]);
    assert_eq!(bench.writes(), ["delete configmaps/db"]);
}

#[test]
fn a_link_that_dangles_or_was_checked_out_as_text_prunes_nothing() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    repo.objects("web", &[config_map("web")]).objects("shared", &[config_map("shared")]);
    let link = repo.folder.join("web/conf.d");
    symlink("../shared", &link).unwrap();
    repo.commit();
    sync(&bench, "repo/web --app @");

    fs::remove_file(&link).unwrap();
    repo.git(&["-c", "core.symlinks=false", "checkout", "--", "."]);
    assert_refused(&bench, "repo/web --app @", &["web/conf.d", "core.symlinks"]);

    fs::remove_file(&link).unwrap();
    symlink("../gone", &link).unwrap();
    assert_refused(&bench, "repo/web --app @", &["web/conf.d", "link to nothing"]);
    repo.commit();
    bench.source(&[recursive(&repo, "web").with("/spec/source/directory/include", "*.yaml")]);
    assert_refused(&bench, "@", &["web/conf.d", "link to nothing"]);
    bench.source(&[repo.application("web")]);
    bench.run("lint @").exits(0);

    fs::rename(&link, repo.folder.join("web/more.yaml")).unwrap();
    assert_refused(&bench, "repo/web --app @", &["web/more.yaml", "link to nothing"]);
}

#[test]
fn a_folder_that_became_a_submodule_prunes_nothing() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    repo.objects("web", &[config_map("web")]).objects("web/deep/db", &[config_map("db")]).commit();
    bench.given(&[recursive(&repo, "web")]);
    make_submodule(&repo, "web/deep/db");
    let mapped = format!("@ --repo-map {}=repo", repo.url());
    for source in ["@", &mapped, "repo/web --app @-web", "repo/web/deep/db --app @-web"] {
        assert_refused(&bench, source, &["web/deep/db", "submodule"]);
    }
    bench.source(&[recursive(&repo, "web").with("/spec/source/directory/exclude", "deep/*")]);
    bench.run("lint @").exits(0);

    bench.source(&[recursive(&repo, "web")]);
    fs::remove_dir(repo.folder.join("web/deep/db")).unwrap();
    assert_refused(&bench, &mapped, &["web/deep/db", "submodule"]);
    Repo::new(&bench, "repo/web/deep/db").objects(".", &[config_map("db")]).commit();
    bench.run(&format!("diff {mapped}")).exits(0);

    // A copy without git's own folder still has the list of submodules.
    bench.file("copy/.gitmodules", "[submodule \"db\"]\n\tpath = web/db\n\turl = ../db\n");
    fs::create_dir_all(bench.root.path().join(&bench.name).join("copy/web/db")).unwrap();
    assert_refused(&bench, "@/copy/web", &["web/db", "submodule"]);
}

#[test]
fn a_sparse_checkout_prunes_nothing() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    repo.objects("web", &[config_map("web")]).objects("web/db", &[config_map("db")]);
    repo.file("web/docs/guide.md", "text").file("env/values.yaml", "a: b\n");
    repo.chart("chart", &documents(&[config_map("chart")])).commit();
    sync(&bench, "repo/web --app @");
    repo.git(&["sparse-checkout", "set", "web/db"]);
    bench.run("diff repo/web --app @").exits(0);
    repo.git(&["sparse-checkout", "set", "web/docs", "chart"]);
    assert_refused(&bench, "repo/web --app @", &["web/db/app.yaml", "sparse checkout"]);

    let helm = json!({"valueFiles": ["/env/values.yaml"], "ignoreMissingValueFiles": true});
    bench.source(&[repo.application("chart").with("/spec/source/helm", helm)]);
    assert_refused(&bench, &format!("@ --repo-map {}=repo", repo.url()), &["env/values.yaml", "sparse checkout"]);
}

#[test]
fn a_chart_with_a_part_missing_prunes_nothing() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {a: {{ .Files.Get `a.conf` | quote }} }}";
    repo.chart("web", template)
        .file("web/a.conf", "a")
        .chart("web/charts/db", &documents(&[config_map("db")]))
        .commit();
    bench.given(&[repo.application("web")]);
    for (file, content, reason) in [
        ("web/a.conf", LFS, "Git LFS"),
        ("web/values.yaml", "404: Not Found", "error message"),
        ("web/charts/db/values.yaml", "enabled: ENC[AES256_GCM,data:abc]", "SOPS ciphertext"),
        ("web/templates/more.yaml", VAULT, "Ansible Vault"),
    ] {
        repo.file(file, content);
        assert_refused(&bench, "repo/web --app @-web", &[reason]);
        repo.git(&["stash", "--quiet", "--include-untracked"]);
    }
    make_submodule(&repo, "web/charts/db");
    for source in ["@", "repo/web --app @-web"] {
        assert_refused(&bench, source, &["web/charts/db", "submodule"]);
    }
}

#[test]
fn a_kustomization_with_a_part_missing_prunes_nothing() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    let kustomization = "resources: [app.yaml, base]\nsecretGenerator: [{name: db, files: [key]}]\n";
    repo.objects("web", &[config_map("web")]).file("web/kustomization.yaml", kustomization).file("web/key", "abc");
    repo.objects("web/base", &[config_map("base")]).file("web/base/kustomization.yaml", "resources: [app.yaml]\n");
    repo.commit();
    bench.given(&[repo.application("web")]);
    for (file, content, reason) in [
        ("key", GIT_CRYPT, "git-crypt"),
        ("key", VAULT.as_bytes(), "Ansible Vault"),
        ("base/app.yaml", LFS.as_bytes(), "Git LFS"),
    ] {
        fs::write(repo.folder.join("web").join(file), content).unwrap();
        assert_refused(&bench, "repo/web --app @-web", &[reason]);
        repo.git(&["checkout", "--", "."]);
    }
    make_submodule(&repo, "web/base");
    assert_refused(&bench, "@", &["web/base", "submodule"]);
}

#[test]
fn an_object_that_moves_to_an_app_that_we_cannot_expand_is_not_pruned() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    let web = repo.app("web", &[config_map("web"), config_map("moved")]);
    bench.given(std::slice::from_ref(&web));
    repo.objects("web", &[config_map("web")]).objects("apps/db", &[config_map("moved")]);
    repo.file("envs/db/config.json", LFS).commit();
    make_submodule(&repo, "apps");
    let git = |key: &str, path: &str| json!([{"git": {"repoURL": repo.url(), key: [{"path": path}]}}]);
    let namesake = format!("{}-web", bench.name);
    let cases = [
        (set(&repo, "more", json!([{"scmProvider": {}}])), "scmProvider generator"),
        (set(&repo, &namesake, json!([{"list": {"elements": []}}, {"matrix": {}}])), "matrix generator"),
        (set(&repo, "more", json!([{"list": {"element": [{"path": "apps/db"}]}}])), "no elements"),
        (set(&repo, "more", Value::Null), "no generators"),
        (set(&repo, "more", git("directory", "apps/*")), "neither directories nor files"),
        (set(&repo, "more", git("directories", "apps/*")), "submodule"),
        (set(&repo, "more", git("files", "apps/*/config.json")), "submodule"),
        (set(&repo, "more", git("files", "envs/*/config.json")), "Git LFS"),
    ];
    for (set, reason) in cases {
        bench.source(&[set, web.clone()]);
        for command in ["plan --prune", "diff", "lint"] {
            bench.run(&format!("{command} @")).exits(2).says(&[reason]);
        }
        bench.run("sync @ --prune --yes").exits(1).says(&[reason, "moved is no longer in the source, and stays"]);
        assert_eq!(bench.writes(), [""; 0]);
    }
    bench.run("sync @ --yes --only @-web").exits(0);
    bench.run("sync @ --prune --yes --only @-web").exits(1).says(&["Git LFS"]);
    assert!(bench.is_untouched("configmaps/moved"));
}

#[test]
fn an_application_that_would_read_nothing_by_mistake_is_an_error() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    let web = repo.app("web", &[config_map("web")]);
    let sources = json!([{"repoURL": repo.url(), "path": "web"}, {"repoURL": repo.url(), "pth": "db"}]);
    let root = repo.app("root", &[inside("team-b", web.clone())]);
    for (definitions, reason) in [
        (vec![web.clone().with("/spec/sources", sources)], "neither a path nor a chart"),
        (vec![web.clone().with("/spec/source/directory/include", "{*.yaml")], "is not a valid pattern"),
        (vec![inside("team-a", web), root], "is defined twice"),
    ] {
        bench.source(&definitions);
        bench.run("lint @").exits(2).says(&[reason]);
    }
    bench.source(&[repo.application("root"), repo.application("web").with("/spec/source/targetRevision", "main")]);
    bench.run("lint @").exits(0).says(&["root/app.yaml:2: this source of the app", "is not read"]);
}

#[test]
fn a_plan_that_prunes_says_that_standard_input_cannot_be_verified() {
    let bench = Bench::new();
    let note = "the source of standard input cannot be verified";
    let piped = |line: &str, name: &str| bench.pipe(line, documents(&[config_map(name)]).as_bytes());
    assert!(!piped("sync - --app @ --prune --yes", "web").exits(0).all().contains(note));
    piped("plan - --app @ --prune", "db").exits(0).says(&[note]);
    piped("diff - --app @", "db").exits(1).says(&[note]);
    piped("sync - --app @ --prune --yes", "db").exits(0).says(&[note]);
}

#[test]
fn apps_are_not_planned_while_their_records_cannot_be_listed() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    bench.source(&[repo.app("web", &[config_map("web")])]);
    let state = Bench::new();
    bench.permit("get,list,watch", "configmaps");
    state.permit("get", "configmaps");
    bench.run(&format!("plan @ --as limited --state-namespace {}", state.name)).exits(1).says(&["cannot list"]);
}

#[test]
fn a_config_file_that_cannot_be_reached_is_no_empty_config() {
    let bench = Bench::without_cluster();
    bench.source(&[config_map("web")]);
    let folder = bench.root.path().join(".config");
    fs::create_dir(&folder).unwrap();
    bench.run("lint @").exits(0);
    symlink(Path::new("../dotfiles/wavedeck"), folder.join("wavedeck")).unwrap();
    bench.run("lint @").exits(2).says(&["config.yaml", "cannot be read"]);
}
