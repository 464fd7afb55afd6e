//! A chart that is given as a PATH behaves as with Helm.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;
use crate::support::repo::Repo;

const VALUES: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: values}, data: {all: {{ toJson .Values | quote }} } }\n";
const PASSWORD: &str = r#"{{ $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }} }
"#;

fn chart(bench: &Bench, template: &str) {
    bench.file("Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    bench.file("templates/all.yaml", template);
}

fn beside(bench: &Bench, name: &str, text: &str) {
    let path = bench.root.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, text).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn values(bench: &Bench) -> Value {
    serde_json::from_str(bench.live("configmaps/values")["data"]["all"].as_str().unwrap()).unwrap()
}

fn helm_hook(name: &str, kind: &str) -> Value {
    config_map(name).annotated("helm.sh/hook", kind)
}

#[test]
fn values_come_from_files_pipes_and_flags_in_helm_s_order() {
    let bench = Bench::new();
    chart(&bench, VALUES);
    beside(&bench, "one.yaml", "{a: one, b: one, c: one}");
    let line = "sync @ --yes --set c=set,d=1 -f one.yaml -f - --set-string e=1 --set-json f=[1] --set-literal g=a,b";
    bench.pipe(line, b"{b: piped, c: piped}").exits(0).says(&["rendered with Helm 4."]);
    assert_eq!(values(&bench), json!({"a": "one", "b": "piped", "c": "set", "d": 1, "e": "1", "f": [1], "g": "a,b"}));
    bench.run("plan @ -f gone.yaml").exits(2).says(&["gone.yaml", "no such file"]);
    beside(&bench, "plain/a.yaml", &documents(&[config_map("a")]));
    bench.run("plan plain --set a=b").exits(2).says(&["no PATH is one"]);
}

#[test]
fn the_helm_program_can_be_chosen() {
    let bench = Bench::without_cluster();
    chart(&bench, VALUES);
    symlink(crate::support::process::on_path("helm"), bench.root.path().join("other-helm")).unwrap();
    beside(&bench, "bin/helm", "#!/bin/sh\necho the wrong one >&2; exit 1\n");
    bench.run("plan --offline @").exits(2);
    bench.run("plan --offline @ --helm ./other-helm").exits(0).says(&["configmap/default/values"]);
    bench.run("plan --offline @ --helm helm9").exits(2).says(&["helm9 is not installed"]);
    bench.configure("config.yaml", "helm: ./other-helm");
    bench.run("plan --offline @").exits(0);
}

#[test]
fn a_name_that_helm_refuses_gets_advice_that_works() {
    let bench = Bench::without_cluster();
    chart(&bench, VALUES);
    let helm = crate::support::process::on_path("helm");
    let line = format!("lint @ --app my_chart --helm {}", helm.display());
    bench.run(&line).exits(2).says(&["add --app with a name", &format!("{} failed", helm.display())]);
    bench.run("lint @ --app my-chart").exits(0);
}

#[test]
fn install_hooks_run_only_at_the_install_and_upgrade_hooks_only_later() {
    let bench = Bench::new();
    let state = config_map("state").with("/data/key", "upgrade {{ .Release.IsUpgrade }}");
    let hooks = [
        helm_hook("install", "pre-install"),
        helm_hook("upgrade", "post-upgrade"),
        helm_hook("both", "pre-install,pre-upgrade"),
        state,
    ];
    chart(&bench, &documents(&hooks));
    let created = || {
        bench
            .writes()
            .into_iter()
            .filter_map(|what| Some(what.strip_prefix("create configmaps/")?.to_owned()))
            .collect::<std::collections::BTreeSet<_>>()
    };
    bench.run("sync @ --yes --prune").exits(0);
    assert_eq!(created(), ["both".into(), "install".into()].into());
    bench.forget_requests();
    bench.run("sync @ --yes --prune").exits(0);
    assert_eq!(created(), ["both".into(), "upgrade".into()].into());
    assert!(bench.is_untouched("configmaps/install"));
    assert_eq!(bench.live("configmaps/state")["data"]["key"], "upgrade true");
}

#[test]
fn a_release_that_helm_installed_is_upgraded() {
    let bench = Bench::new();
    let template =
        documents(&[helm_hook("install", "pre-install"), helm_hook("upgrade", "pre-upgrade")]) + "---\n" + PASSWORD;
    cluster::helm_install(&bench, &bench.name, &template);
    let (hook, password) = (bench.live("configmaps/install"), bench.live("secrets/db")["data"].clone());
    chart(&bench, &documents(&[helm_hook("install", "pre-install")]));
    bench.permit("get,list,watch", "configmaps");
    bench.run("plan @ --as limited --state-namespace @").says(&["unknown whether Helm has a release", "--skip-hooks"]);
    chart(&bench, &template);
    bench.run("sync @ --yes --adopt").exits(0);
    assert_eq!((bench.live("configmaps/install"), bench.live("secrets/db")["data"].clone()), (hook, password));
    assert!(bench.get("configmaps/upgrade").is_some());
}

#[test]
fn lookup_keeps_a_password_and_asks_as_our_user() {
    let bench = Bench::new();
    chart(
        &bench,
        &format!("{PASSWORD}---\n{}", documents(&[widget_crd(&bench.group()), widget(&bench.group(), "one")])),
    );
    bench.run("sync @ --yes").exits(0).says(&["each lookup finds nothing in this first sync"]);
    let password = bench.live("secrets/db")["data"].clone();
    assert!(!bench.run("diff @").exits(0).all().contains("warning"));
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.live("secrets/db")["data"], password);
    bench.permit("get,list,watch", "configmaps");
    bench.run("plan @ --as limited --state-namespace @").exits(2).says(&["lookup", "forbidden"]);
}

#[test]
fn an_application_follows_argo_cd_and_says_where_helm_would_differ() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    repo.chart("web", &format!("{PASSWORD}---\n{VALUES}{}", documents(&[helm_hook("upgrade", "pre-upgrade")])))
        .commit();
    let parameters = json!([{"name": "password", "value": "hunter$two"}]);
    bench.source(&[repo.application("web").with("/spec/source/helm/parameters", parameters)]);
    let said = bench.run("sync @ --yes").exits(0).says(&[
        "runs cm/upgrade, as in Argo CD; Helm would run that only at an install or only at an upgrade",
        "two renders of chart/templates/all.yaml differ",
        "in the Helm parameter password of",
        "Argo CD 3.4 has Helm 3",
    ]);
    assert!(!said.all().contains("hunter") && !said.all().contains("$two"));
    assert_eq!(values(&bench), json!({"password": "hunter"}));
    assert!(bench.get("configmaps/upgrade").is_some());
}

/// Real Helm runs the plugin. It has the name and the schemes of helm-secrets, and only takes the marks of SOPS off.
#[test]
fn helm_secrets_decrypts_only_when_it_is_turned_on() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    let encrypted = "a: ENC[AES256_GCM,plain]\n";
    repo.chart("web", VALUES).file("web/secrets.yaml", encrypted).commit();
    let with =
        |file: &str| bench.source(&[repo.application("web").with("/spec/source/helm/valueFiles", json!([file]))]);
    with("secrets://secrets.yaml");
    bench.run("plan @").exits(2).says(&["add --helm-secrets"]);
    bench.run("plan @ --helm-secrets").exits(2).says(&["has the plugin helm-secrets"]);

    let plugin = ".local/share/helm/plugins/secrets";
    beside(
        &bench,
        &format!("{plugin}/plugin.yaml"),
        "{name: secrets, version: 1.0.0, downloaders: [{command: get, protocols: [secrets]}]}",
    );
    beside(&bench, &format!("{plugin}/get"), "#!/bin/sh\nsed 's/ENC.AES256_GCM,//; s/]//' \"${4#secrets://}\"\n");
    for file in ["secrets://secrets.yaml", "secrets+age-import:///keys/of/the/pod.txt?secrets.yaml", "secrets.yaml"] {
        with(file);
        bench.run("plan @").exits(2);
        bench.run("sync @ --yes --helm-secrets").exits(0);
        assert_eq!(values(&bench), json!({"a": "plain"}), "{file}");
    }
    with("secrets.yaml");
    bench.run("plan @").exits(2).says(&["add --helm-secrets"]);
    let from_flags = "plan repo/web --app other -n @ --set-file a=secrets://repo/web/secrets.yaml";
    bench.run(from_flags).exits(2).says(&["add --helm-secrets"]);
    bench
        .run("plan --offline repo/web --helm-secrets -f secrets+age-import:///none.txt?repo/web/secrets.yaml")
        .exits(0);
    beside(&bench, "outside.yaml", encrypted);
    with(&format!("secrets://{}", bench.root.path().join("outside.yaml").display()));
    bench.run("plan @ --helm-secrets").exits(2).says(&["leaves the repository"]);
}
