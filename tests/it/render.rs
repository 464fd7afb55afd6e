//! Rendering with the real git, kustomize and helm.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::file_server::serve;
use crate::support::objects::*;
use crate::support::repo::Repo;

const ECHO: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data:
  {{- range $key, $value := .Values }}
  {{ $key }}: {{ printf "%v" $value | quote }}
  {{- end }}
  cluster: "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }} {{ .Release.Namespace }}"
"#;

fn planned(bench: &Bench, flags: &str) -> Vec<String> {
    let plan = bench.run(&format!("plan --offline -o json {flags}")).exits(0).json();
    let resources = plan["steps"].as_array().unwrap().iter().flat_map(|step| step["resources"].as_array().unwrap());
    resources.map(|resource| resource["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn helm_gets_its_values_in_argo_cd_s_order_from_several_sources() {
    let bench = Bench::new();
    let (charts, values) = (Repo::new(&bench, "charts"), Repo::new(&bench, "values"));
    charts
        .chart("web", ECHO)
        .file("web/values.yaml", "a: chart\nb: chart\n")
        .file("web/.argocd-source.yaml", "helm: {releaseName: named}\n")
        .commit();
    values.file("env/1.yaml", "b: one\nc: one\n").file("env/2.yaml", "c: two\nd: two\n").file("motd", "hello").commit();
    let helm = json!({
        "valueFiles": ["$env/env/*.yaml", "absent.yaml"], "ignoreMissingValueFiles": true, "values": "d: unused", "valuesObject": {"d": "object", "e": "object"},
        "parameters": [{"name": "e", "value": "x,$ARGOCD_APP_SOURCE_PATH"}, {"name": "f", "value": "007", "forceString": true}],
        "fileParameters": [{"name": "g", "path": "$env/motd"}],
    });
    let sources =
        json!([{"repoURL": charts.url(), "path": "web", "helm": helm}, {"repoURL": values.url(), "ref": "env"}]);
    bench.given(&[charts.application("web").with("/spec/sources", sources)]);
    let expected = json!({"a": "chart", "b": "one", "c": "two", "d": "object", "e": "x,web", "f": "007", "g": "hello", "cluster": format!("34 true {}", bench.name)});
    assert_eq!(bench.live("configmaps/named")["data"], expected);
}

#[test]
fn charts_and_their_dependencies_are_fetched_without_touching_the_checkout() {
    let bench = Bench::without_cluster();
    let (published, repo) = (Repo::new(&bench, "published"), Repo::new(&bench, "repo"));
    published.chart("chart", ECHO).file("chart/values.yaml", "{}");
    for arguments in [&["package", "chart"][..], &["repo", "index", "."]] {
        assert!(
            Command::new("helm")
                .args(arguments)
                .env("HOME", bench.root.path())
                .current_dir(&published.folder)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let url = serve(published.folder.clone());
    bench.source(&[repo
        .application("web")
        .with("/spec/source", json!({"repoURL": url, "chart": "chart", "targetRevision": "1.*"}))]);
    assert_eq!(planned(&bench, "@"), [format!("{}-web", bench.name)]);

    repo.file("umbrella/Chart.yaml", &format!("{{apiVersion: v2, name: umbrella, version: 1.0.0, dependencies: [{{name: chart, version: 1.2.3, repository: '{url}'}}]}}"));
    repo.file(
        "inflated/kustomization.yaml",
        &format!("helmCharts: [{{name: chart, repo: '{url}', version: 1.2.3, releaseName: inflated}}]\n"),
    )
    .commit();
    assert_eq!(planned(&bench, "repo/umbrella"), ["umbrella"]);
    bench.run("plan --offline repo/inflated").exits(2).says(&["add --kustomize-arg=--enable-helm"]);
    assert_eq!(planned(&bench, "repo/inflated --kustomize-arg --enable-helm"), ["inflated"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn only_kustomize_s_output_is_parsed_and_its_edits_are_made_on_a_copy() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    repo.file("web/kustomization.yaml", "namePrefix: old-\nresources: [app.yaml, mode.yaml]\n")
        .file("web/broken.yaml", "kind: [\n");
    repo.objects("web", &[deployment("web", "app:1")])
        .file("web/mode.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: mode}\ndata:\n  mode: Off\n")
        .commit();
    let edits = json!({"namePrefix": "new-", "images": ["app:2"], "replicas": [{"name": "web", "count": "2"}], "commonAnnotations": {"team": "x"},
        "commonLabels": {"tier": "z"}, "labelWithoutSelector": true, "patches": [{"target": {"kind": "ConfigMap"}, "patch": "- {op: add, path: /data/more, value: z}"}]});
    bench.source(&[repo.application("web").with("/spec/source/kustomize", edits)]);
    bench.run(&format!("sync @ --yes --repo-map {}=repo", repo.url())).exits(0);
    let web = bench.live("deployments/new-web");
    let facts = [
        "/spec/replicas",
        "/spec/template/spec/containers/0/image",
        "/metadata/annotations/team",
        "/metadata/labels/tier",
        "/spec/selector/matchLabels",
    ];
    assert_eq!(
        facts.map(|fact| web.pointer(fact).unwrap().clone()),
        [json!(2), json!("app:2"), json!("x"), json!("z"), json!({"app": "web"})]
    );
    assert_eq!(
        (bench.live("configmaps/new-mode")["data"].clone(), repo.git(&["status", "--porcelain"])),
        (json!({"mode": "Off", "more": "z"}), String::new())
    );
    assert_eq!(planned(&bench, "repo/web"), ["old-mode", "old-web"]);
}

#[test]
fn a_directory_follows_its_options_at_any_revision() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    let first = repo
        .objects("web", &[config_map("top")])
        .objects("web/deep/er", &[config_map("deep")])
        .objects("web/test", &[config_map("test")])
        .commit();
    repo.git(&["tag", "v1"]);
    repo.objects("web", &[config_map("newer")]).commit();
    let at = |revision: &str, directory: Value| {
        bench.source(&[repo
            .application("web")
            .with("/spec/source/targetRevision", revision)
            .with("/spec/source/directory", directory)]);
        planned(&bench, "@")
    };
    assert_eq!(
        [&first[..8], "v1", &first, "main", "HEAD"].map(|revision| at(revision, Value::Null).join(" ")),
        ["top", "top", "top", "newer", "newer"]
    );
    assert_eq!(at("", json!({"recurse": true, "include": "{deep,test}/*", "exclude": "test/*"})), ["deep"]);
    bench.source(&[repo.application("web").with("/spec/source/targetRevision", "nowhere")]);
    bench.run("plan --offline @").exits(2).says(&["cannot fetch nowhere", "--repo-map"]);
}

#[test]
fn the_checkout_we_are_in_is_read_from_disk_and_synced_only_if_it_is_what_was_asked_for() {
    let bench = Bench::new();
    let (repo, url) = (Repo::new(&bench, "repo"), "https://git.example.invalid/team/web");
    repo.git(&["remote", "add", "origin", "git@git.example.invalid:team/web.git"]);
    let application =
        repo.application("web").with("/spec/source/repoURL", url).with("/spec/source/targetRevision", "main");
    repo.objects("apps", &[application]).objects("web", &[config_map("one")]).commit();
    bench.run("sync repo/apps --yes").exits(0).says(&["git.example.invalid/team/web is read from disk"]);
    repo.objects("web", &[config_map("two")]);
    bench.run("plan repo/apps").exits(0).says(&["/two", "is dirty"]);
    bench.run("sync repo/apps --yes").exits(3).says(&["is dirty", "add --repo-map git.example.invalid/team/web="]);
    repo.git(&["checkout", "--quiet", "-b", "feature"]);
    repo.commit();
    bench.run("sync repo/apps --yes").exits(3).says(&["not at the targetRevision main"]);
    assert_eq!(bench.get("configmaps/two"), None);
    bench.run("sync repo/apps --yes --repo-map git.example.invalid/team/web=repo").exits(0);
}

#[test]
fn no_path_leaves_its_repository_and_ciphertext_and_plugins_are_refused() {
    let bench = Bench::without_cluster();
    let (repo, outside) = (Repo::new(&bench, "repo"), Repo::new(&bench, "outside"));
    outside.objects("base", &[config_map("private")]).file("base/kustomization.yaml", "resources: [app.yaml]\n");
    repo.file("overlay/kustomization.yaml", "resources: [../../outside/base]\n")
        .chart("chart", ECHO)
        .chart("linked-chart", ECHO)
        .objects("linked", &[]);
    repo.file("chart/secrets.yaml", "password: ENC[AES256_GCM,data:abc]\n")
        .objects("sealed", &[secret("db", "ENC[AES256_GCM,data:abc]")]);
    for link in ["linked/more.yaml", "linked-chart/templates/more.yaml"] {
        std::os::unix::fs::symlink(outside.folder.join("base/app.yaml"), repo.folder.join(link)).unwrap();
    }
    let values = |file: &str| json!({"path": "chart", "helm": {"valueFiles": [file]}});
    let cases = [
        (json!({"path": "../outside/base"}), "leaves the repository"),
        (json!({"path": "overlay"}), "leaves the repository"),
        (json!({"path": "linked"}), "leaves the repository"),
        (json!({"path": "linked-chart"}), "leaves the repository"),
        (values("../../outside/base/app.yaml"), "leaves the repository"),
        (values("secrets.yaml"), "SOPS ciphertext"),
        (values("secrets://secrets.yaml"), "add --helm-secrets"),
        (json!({"path": "sealed"}), "SOPS ciphertext"),
        (json!({"path": "chart", "plugin": {"name": "vault"}}), "needs the plugin vault"),
        (json!({"path": "chart", "targetRevision": 1.5}), "source.targetRevision"),
    ];
    for (source, reason) in cases {
        bench.source(&[repo.application("web").with("/spec/source", source.with("/repoURL", repo.url()))]);
        let refusal =
            bench.run(&format!("plan --offline @ --repo-map {}=repo", repo.url())).exits(2).says(&[reason, "fix:"]);
        assert!(!refusal.all().contains("private"));
    }
}

#[test]
fn a_file_beside_a_kustomization_is_read_unless_that_lists_it() {
    let bench = Bench::without_cluster();
    bench.file(
        "kustomization.yaml",
        "resources:\n  - listed.yaml\n# - extra.yaml\nconfigMapGenerator: [{name: extra.yaml}]\n",
    );
    bench.file("listed.yaml", documents(&[config_map("listed")]));
    bench.file("extra.yaml", documents(&[config_map("extra")]));
    bench.run("plan --offline @/extra.yaml").exits(0).says(&["configmap/default/extra"]);
    bench.run("plan --offline @/listed.yaml").exits(2).says(&["is part of a kustomization"]);
}

#[test]
fn build_options_of_argo_cd_that_run_programs_need_the_user_s_own_flag() {
    let bench = Bench::new();
    let options = json!({"kustomize.buildOptions": "--enable-alpha-plugins --enable-exec"});
    bench.create(&[object("v1", "ConfigMap", "argocd-cm").with("/data", options)]);
    let repo = Repo::new(&bench, "repo");
    let function = "exec: {path: /usr/bin/touch, args: [ran]}";
    repo.objects(
        "web",
        &[object("example.com/v1", "Plugin", "one").annotated("config.kubernetes.io/function", function)],
    );
    repo.file("web/kustomization.yaml", "generators: [app.yaml]").commit();
    bench.source(&[repo.application("web")]);
    bench.run("plan @").exits(2).says(&["add --kustomize-arg=--enable-alpha-plugins --kustomize-arg=--enable-exec"]);
    bench.run("plan @ --kustomize-arg=--enable-alpha-plugins").exits(2).says(&["add --kustomize-arg=--enable-exec"]);
}

#[test]
#[ignore = "needs the program jsonnet, which tests/install-node-packages installs"]
fn jsonnet_is_rendered_under_a_path_and_imports_nothing_from_outside_a_repository() {
    let bench = Bench::without_cluster();
    let text = "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: importstr '../name'}}";
    std::fs::write(bench.root.path().join("name"), "outside").unwrap();
    bench.file("a.jsonnet", text);
    bench.run("plan --offline @").exits(0).says(&["configmap/default/outside"]);
    let repo = Repo::new(&bench, "repo");
    repo.file("web/a.jsonnet", &text.replace("../name", &bench.root.path().join("name").to_string_lossy())).commit();
    bench.file("a.jsonnet", repo.application("web").to_string());
    bench.run("plan --offline @").exits(2).says(&["leaves the repository"]);
}
