//! Reading manifests, with kubectl as the judge of what they mean.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

const SCALARS: &str = "0644 0o644 0O17 089 08.5 0x1F -0x1f 0X1f 0b101 -0b11 1_000 1__0 _1 +12 -0 +.5 .5 5. 1e3 1E+3 1.5e-3 1e 1e400 \
    0.1 1.0 1.10 12:30 1:2:3 0x 0b2 0xG 1.2.3 -.5 ._5 .5_5 + . 9223372036854775807 9223372036854775808 -9223372036854775809 \
    18446744073709551616 1e19 1e21 y Y n N yes Yes YES yEs no No NO on On ON oN off Off OFF true True TRUE tRue false ~ null Null NULL nULL \
    2024-01-02 2024-01-02T03:04:05Z inf -inf nan .infinity = <<< 1,000 0.0.0.0 100m 1Gi '0644' \"yes\" 'on'";

const STRUCTURES: &str = r#"
  tagged: [!!str 5, !!str yes, !!int "7", !!float 3, !!bool "yes", !!binary aGk=, !custom 12, ! 12]
  keys: {on: 1, No: 2, 0x10: 3, 1.5: 4, "off": 5, 010: 6}
  base: &base {a: 1, b: 2}
  other: &other {b: 20, c: 30}
  merged: {<<: *base, b: 3}
  mergedLate: {b: 3, <<: *base}
  mergedMany: {<<: [*base, *other]}
  quotedMerge: {"<<": 1}
  alias: *base
  scalarAnchor: [&s 0644, *s]
  twice: {k: 1, k: 2}
  escapes: "tab\there \u00e9 \U0001F600 \x41 \e \0 \N \L \x7f \/"
  unicode: 日本語 😀
  folded: >
    one
    two

    three
  kept: |+
    text

  stripped: |-
    text
  multi: plain
    continues
  json: {"a":1,"b":[true,null]}
  last: |
    no newline at the end"#;

#[test]
fn every_value_reaches_the_cluster_as_kubectl_would_send_it() {
    let bench = Bench::new();
    let group = bench.group();
    bench.create(&[widget_crd(&group)]);
    bench.until("widgets", |_| true);
    let scalars: String = SCALARS.split_whitespace().map(|scalar| format!("  - {scalar}\n")).collect();
    let yaml = |name: &str| {
        format!(
            "apiVersion: {group}/v1\nkind: Widget\nmetadata: {{name: {name}}}\nspec:\n  scalars:\n{scalars}{STRUCTURES}"
        )
        .replace(" \\/", "")
    };
    let created =
        || cluster::try_kubectl(&["create", "--validate=false", "-n", &bench.name, "-f", "-"], &yaml("theirs")).ok();
    crate::support::until(created, || {
        format!("{:?}", cluster::try_kubectl(&["create", "--dry-run=client", "-f", "-"], &yaml("x")))
    });
    bench.file("app.yaml", yaml("ours"));
    bench.run("sync @ --yes").exits(0).says(&["the key \"k\" is set twice"]);

    let (ours, theirs) = (bench.live("widgets/ours")["spec"].clone(), bench.live("widgets/theirs")["spec"].clone());
    for (index, scalar) in SCALARS.split_whitespace().enumerate() {
        assert_eq!(ours["scalars"][index], theirs["scalars"][index], "for {scalar}");
    }
    for (key, value) in theirs.as_object().unwrap() {
        assert_eq!(ours[key], *value, "for {key}");
    }
    assert_eq!(ours, theirs);
}

#[test]
fn an_octal_mode_is_octal() {
    let bench = Bench::new();
    let volume = "  volumes: [{name: v, secret: {secretName: s, defaultMode: 0400}}]\n";
    bench.file("pod.yaml", documents(&[pod("web", "app")]) + volume);
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.live("pods/web")["spec"]["volumes"][0]["secret"]["defaultMode"], 256);
}

#[test]
fn an_unquoted_wave_names_its_line_and_the_fix() {
    let bench = Bench::new();
    bench.source(&[config_map("fine")]);
    bench.file(
        "bad.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  annotations:\n    argocd.argoproj.io/sync-wave: 5\n",
    );
    bench.run("sync @ --yes").exits(2).says(&["bad.yaml:6", "put it in quotes: \"5\""]);
    bench.assert_never_wrote();
}

#[test]
fn a_misspelt_manifest_is_an_error_and_a_values_file_is_skipped() {
    let bench = Bench::without_cluster();
    bench.source(&[config_map("fine")]);
    bench.file("values.yaml", "replicas: 3\n");
    bench.run("plan --offline @").exits(0).says(&["values.yaml: skipped"]);
    bench.file("typo.yaml", "# a comment\napiversion: v1\nkind: ConfigMap\nmetadata: {name: a}\n");
    bench.run("plan --offline @").exits(2).says(&["typo.yaml:2", "rename \"apiversion\" to apiVersion"]);
}

fn names(plan: &Value) -> Vec<&str> {
    let resources = plan["steps"].as_array().unwrap().iter().flat_map(|step| step["resources"].as_array().unwrap());
    resources.map(|resource| resource["name"].as_str().unwrap()).collect()
}

#[test]
fn folders_files_and_standard_input_combine() {
    let bench = Bench::without_cluster();
    bench.file("deep/er/a.yml", documents(&[config_map("a")]));
    bench.file("b.json", json!({"apiVersion": "v1", "kind": "List", "items": [config_map("b")]}).to_string());
    bench.file("README.md", "not read");
    let piped = documents(&[config_map("c")]);
    assert_eq!(
        names(&bench.pipe("plan --offline -o json @ @/b.json -", piped.as_bytes()).exits(0).json()),
        ["a", "b", "c"]
    );
    bench.pipe("plan --offline -", piped.as_bytes()).exits(2).says(&["add --app NAME"]);
    bench.pipe("plan --offline - --app x", b"Error: chart not found\n").exits(2).says(&["stdin:1"]);
}

#[test]
fn loose_files_of_a_kustomization_are_refused_with_the_right_path() {
    let bench = Bench::without_cluster();
    bench.file("base/kustomization.yaml", "resources:\n  - app.yaml\n");
    bench.file("base/app.yaml", documents(&[config_map("a")]));
    for path in ["@", "@/base/app.yaml"] {
        bench.run(&format!("plan --offline {path}")).exits(2).says(&["/base as a PATH of its own"]);
    }
}

#[test]
fn a_ten_megabyte_file_is_read_and_one_past_the_limit_is_not() {
    let bench = Bench::without_cluster();
    let field = json!({"type": "string", "description": "words ".repeat(30)});
    let properties: Value = (0..500).map(|n| (format!("field{n}"), field.clone())).collect();
    let crd = widget_crd("GROUP").with("/spec/versions/0/schema/openAPIV3Schema/properties", properties);
    let one = documents(&[crd]);
    let text: String = (0..90).map(|n| one.replace("GROUP", &format!("g{n}.example.com"))).collect();
    assert!(text.len() > 10_000_000);
    bench.file("crds.yaml", text);
    assert_eq!(names(&bench.run("plan --offline -o json @").exits(0).json()).len(), 90);

    std::fs::File::create(bench.root.path().join("huge.yaml")).unwrap().set_len(129 << 20).unwrap();
    bench.run("plan --offline huge.yaml").exits(2).says(&["huge.yaml", "limit of 128 MiB"]);
}
