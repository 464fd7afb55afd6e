//! What other programs and parsers say about a source names the place, and quotes no secret value.

use std::fs;

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;

/// Plain words are the hardest to tell from a message's own.
const PASSWORD: &str = "swordfish";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: ";

#[track_caller]
fn assert_hidden(bench: &Bench, command: &str, shown: &[&str]) {
    let output = bench.run(command).says(shown).all();
    let log = fs::read_to_string(bench.root.path().join("wavedeck.log")).unwrap_or_default();
    let all = format!("{output}{log}").to_lowercase();
    for spelling in ["swordf", "dfish", "c3dvcmrmaxno", "115 119 111", "4815162342"] {
        assert!(!all.contains(spelling), "{spelling} is in:\n{output}{log}");
    }
}

#[test]
fn a_helm_error_names_its_template_and_quotes_no_value() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    repo.file("web/values.yaml", &format!("db: {{password: {PASSWORD}, pin: 4815162342}}\nlevel: error\nfile: all\n"));
    let cases = [
        (
            r#"{{ fail (printf "too weak: %s" .Values.db.password) }}"#,
            "execution error at (chart/templates/all.yaml:5:",
        ),
        (r#"{{ fail (printf "too weak: %s" (b64enc .Values.db.password)) }}"#, "too weak: (hidden)"),
        ("{{ fail (upper .Values.db.password) }}", "all.yaml:5"),
        ("{{ fail (trunc 6 .Values.db.password) }}", "all.yaml:5"),
        ("{{ fail (toJson .Values) }}", "all.yaml:5"),
        ("{{ range .Values.db.password }}{{ end }}", "at <.Values.db.password>"),
        (r#"{{ mustToDate "2006" .Values.db.password }}"#, "error calling mustToDate"),
        ("*{{ .Values.db.password }}", "unknown anchor"),
        (r#"{{ required "set db.user to the owner's name" .Values.db.user }}"#, "set db.user to the owner's name"),
    ];
    for (expression, shown) in cases {
        repo.chart("web", &format!("{SECRET}{expression}\n"));
        assert_hidden(&bench, "plan --offline repo/web", &["templates/all.yaml", shown]);
    }
    repo.file("web/values.schema.json", r#"{"properties": {"db": {"properties": {"password": {"pattern": "^A"}}}}}"#);
    assert_hidden(&bench, "lint repo/web -o json", &["/db/password", "does not match pattern"]);

    repo.chart("literal", &format!("{SECRET}*{PASSWORD}\n"));
    assert_hidden(&bench, "lint repo/literal", &["templates/all.yaml"]);
}

#[test]
fn no_way_of_giving_a_chart_its_values_shows_them() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    let yaml = format!("password: {PASSWORD}");
    repo.chart("web", "{{ fail .Values.password }}").file("env.yaml", &yaml).file("key", PASSWORD);
    repo.file("broken.yaml", &format!("password: *{PASSWORD}")).commit();
    let cases = [
        (json!({"valueFiles": ["/env.yaml"]}), "all.yaml:1"),
        (json!({"valueFiles": ["/broken.yaml"]}), "broken.yaml"),
        (json!({"values": yaml}), "all.yaml:1"),
        (json!({"valuesObject": {"password": PASSWORD}}), "all.yaml:1"),
        (json!({"parameters": [{"name": "password", "value": PASSWORD}]}), "all.yaml:1"),
        (json!({"fileParameters": [{"name": "password", "path": "/key"}]}), "all.yaml:1"),
        (json!({"parameters": [{"name": "password", "value": 4_815_162_342_u64}]}), "parameters[0].value"),
        (json!({"parameters": yaml}), "helm.parameters"),
    ];
    for (helm, place) in cases {
        bench.source(&[repo.application("web").with("/spec/source/helm", helm)]);
        assert_hidden(&bench, "plan --offline @", &[place]);
    }
}

#[test]
fn a_kustomize_or_parser_error_names_its_file_and_quotes_no_value() {
    let bench = Bench::without_cluster();
    bench.file("db.yaml", format!("{SECRET}*{PASSWORD}\n"));
    bench.file("db.env", [b"password=", PASSWORD.as_bytes(), b"\xff"].concat());
    assert_hidden(&bench, "lint @", &["db.yaml:5"]);
    let cases = [
        ("resources: [db.yaml]".to_owned(), "db.yaml"),
        (format!("secretGenerator: [{{name: db, literals: [{PASSWORD}]}}]"), "invalid literal source"),
        ("secretGenerator: [{name: db, envs: [db.env]}]".to_owned(), "db.env"),
        (format!("patches: [{{patch: 'stringData: {{a: {PASSWORD}}}'}}]"), "unable to parse"),
        ("resources: [nowhere-2.yaml]".to_owned(), "'nowhere-2.yaml'"),
    ];
    for (kustomization, shown) in cases {
        bench.file("kustomization.yaml", kustomization);
        assert_hidden(&bench, "lint @", &[shown]);
    }
    let refusal = bench.pipe("lint - --app x", format!("{SECRET}@{PASSWORD}\n").as_bytes()).exits(2).says(&["stdin:5"]);
    assert!(!refusal.all().contains('@'), "{}", refusal.all());
}

#[test]
fn credentials_in_a_url_are_not_shown() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    let host = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = host.local_addr().unwrap();
    std::thread::spawn(move || host.incoming().for_each(drop));
    for url in [
        format!("http://user:{PASSWORD}@{address}/web"),
        format!("http://{PASSWORD}@{address}/web"),
        format!("http://user:x/{PASSWORD}@{address}/web"),
        format!("http://{address}/web?token={PASSWORD}"),
    ] {
        repo.chart("chart", "").file("remote/kustomization.yaml", &format!("resources: ['{url}']")).commit();
        for source in [
            json!({"repoURL": url, "path": "web"}),
            json!({"repoURL": url, "chart": "web", "targetRevision": "1.0.0"}),
            json!({"repoURL": repo.url(), "path": "chart", "helm": {"valueFiles": [url]}}),
            json!({"repoURL": repo.url(), "path": "chart", "helm": {"valueFiles": [format!("secrets+{url}")]}}),
            json!({"repoURL": repo.url(), "path": "remote"}),
        ] {
            bench.source(&[repo.application("web").with("/spec/source", source)]);
            assert_hidden(&bench, "lint @", &["cannot be rendered", "127.0.0.1"]);
        }
    }
}

#[test]
fn a_template_or_a_health_script_that_fails_quotes_no_value() {
    let bench = Bench::without_cluster();
    for (values, shown) in [
        (format!("password: {PASSWORD}\nname: {{{{ shout .name }}}}"), "shout"),
        ("{{ range .password }}{{ end }}".to_owned(), "range"),
    ] {
        let template = json!({"metadata": {"name": "web"}, "spec": {"source": {"helm": {"values": values}}}});
        let generators = json!([{"list": {"elements": [{"password": PASSWORD}]}}]);
        let spec = json!({"goTemplate": true, "generators": generators, "template": template});
        bench.source(&[object("argoproj.io/v1alpha1", "ApplicationSet", "set").with("/spec", spec)]);
        assert_hidden(&bench, "lint @", &["app.yaml:2", "spec.source.helm.values", shown]);
    }

    bench.source(&[secret("db", PASSWORD)]);
    for (script, shown) in [
        ("error(obj.stringData.password:upper())", "health.lua:1"),
        ("return {status = obj.stringData.password}", "Unknown"),
        ("return {status = 'Degraded', message = 'weak: ' .. obj.stringData.password}", "weak: (hidden)"),
    ] {
        bench.file("checks/Secret/health.lua", script);
        assert_hidden(&bench, "health @/app.yaml --health-dir @/checks", &[shown]);
    }
}
