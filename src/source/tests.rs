use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::model::App;
use crate::testing::{only_app, seeded, source};

const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";

fn load(bytes: &[u8]) -> Result<App, Vec<Diagnostic>> {
    Source { inputs: vec![Input::Held { label: "app.yaml".into(), bytes: bytes.into() }], ..source("") }
        .load()
        .map(only_app)
}

fn error(text: &str) -> String {
    load(text.as_bytes()).unwrap_err()[0].to_string()
}

#[test]
fn encodings_and_line_endings_do_not_change_the_app() {
    let text = format!("{HEAD}data:\n  script: |\n    é 😀\n    two\n");
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let with_mark = format!("\u{feff}{crlf}");
    let variants = [
        crlf.clone().into_bytes(),
        with_mark.clone().into_bytes(),
        utf16(&with_mark, u16::to_le_bytes),
        utf16(&with_mark, u16::to_be_bytes),
        format!("---\n# nothing\n---\n\n---\n{text}...\n---\nnull\n---").into_bytes(),
    ];
    assert!(load(&utf16(&crlf, u16::to_le_bytes)).unwrap_err()[0].to_string().contains("save the file as UTF-8"));
    let plain = load(text.as_bytes()).unwrap();
    assert_eq!(plain.manifests[0].body.json()["data"]["script"], "é 😀\ntwo\n");
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(load(variant).unwrap().revision, plain.revision, "variant {index}");
    }
}

#[test]
fn json_streams_and_lists_give_their_objects_with_lines() {
    let object = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let typed = json!({"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "c"}}]});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object("b"), typed]});
    let empty = json!({"apiVersion": "v1", "kind": "List", "items": null});
    let app = load(format!("{}\n\t{list}\n{empty}", object("a")).as_bytes()).unwrap();
    let found: Vec<_> = app.manifests.iter().map(|m| (m.id.to_string(), m.origin.as_ref().unwrap().line)).collect();
    assert_eq!(found, [("configmap/a".into(), 1), ("configmap/b".into(), 2), ("secret/c".into(), 2)]);
}

#[test]
fn a_duplicate_key_warns_and_the_last_wins() {
    let app = load(format!("{HEAD}data:\n  k: one\n  k: two\n").as_bytes()).unwrap();
    assert_eq!(app.manifests[0].body.json()["data"]["k"], "two");
    assert!(app.warnings[0].to_string().starts_with("app.yaml:7: the key \"k\" is set twice"));
    assert_eq!(load(format!("{HEAD}x: &x {{k: one}}\ndata: {{<<: *x, k: two}}\n").as_bytes()).unwrap().warnings, []);
}

#[test]
fn each_mistake_has_its_line_and_fix() {
    let annotation = |line: &str| format!("{HEAD}  annotations:\n    argocd.argoproj.io/{line}\n");
    let cases = [
        (annotation("sync-wave: five"), 6, "whole number"),
        (annotation("hook: Presync"), 6, "use one of PreSync"),
        (annotation("sync-options: Prune=False"), 6, "write Prune=false"),
        (format!("{HEAD}  labels:\n    enabled: yes\n"), 6, "put the value in quotes"),
        (format!("{HEAD}  namespace: Prod\n"), 5, "lower-case"),
        (format!("{HEAD}data:\n  a: {{{{ .Values.a }}}}\n"), 6, "render it first"),
        (format!("{HEAD}data:\n  a: *nowhere\n"), 6, "define the anchor"),
        (format!("{HEAD}data: &loop\n  a: *loop\n"), 6, "write the value out"),
        (format!("{HEAD}data:\n  a: .inf\n"), 6, "quotes"),
        (format!("{HEAD}---\nreplicas: 3\n"), 6, "give it apiVersion"),
        (format!("```yaml\n{HEAD}```\n"), 1, "Markdown"),
        (format!("{HEAD}\0---\n{HEAD}"), 5, "remove it"),
        (format!("{HEAD}sops:\n  mac: x\n"), 5, "decrypt"),
        ("apiVersion: v1\nkind: LIST\nitems: []\n".into(), 2, "write kind: List"),
        (HEAD.replace("name: a", "name: 123"), 4, "put the value in quotes"),
        (HEAD.replace("name: a", "name: ../a"), 4, "remove any /"),
        (HEAD.replace("name: a", "generateName: a-"), 4, "give it a name"),
        (HEAD.replace("metadata", "metdata"), 3, "rename \"metdata\" to metadata"),
        (HEAD.replace("ConfigMap", "Secret") + "data:\n  key: hunter2!\n", 6, "move it to stringData"),
        (HEAD.replace("ConfigMap", "Secret") + "stringData: {key:hunter2}\n", 5, "space after the colon"),
    ];
    for (text, line, fix) in cases {
        let error = error(&text);
        assert!(error.starts_with(&format!("app.yaml:{line}: ")) && error.contains(fix), "{error}\nfor:\n{text}");
        assert!(!error.contains("hunter2"));
    }
    assert!(load(b"a: 1\nb: caf\xe9\n").unwrap_err()[0].to_string().starts_with("app.yaml:2: the text is neither"));
}

#[test]
fn depth_and_alias_expansion_have_limits() {
    let nested = |depth: usize| format!("{HEAD}x: {}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(load(nested(119).as_bytes()).is_ok());
    for depth in [120, 100_000] {
        assert!(error(&nested(depth)).contains("limit of 120 levels"));
    }
    let chain = |width: usize, length: usize| -> String {
        let link = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(width));
        format!("{HEAD}a0: &a0 x\n{}", (0..length).map(link).collect::<String>())
    };
    assert!(error(&chain(1, 200)).contains("limit of 120 levels"));
    assert!(error(&chain(10, 30)).contains("aliases expand past the limit"));
}

#[test]
fn an_object_that_no_server_takes_is_refused_and_a_list_of_smaller_ones_is_not() {
    let object = |name: &str, mib: usize| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": "x".repeat(mib << 20)}});
    let refusal = error(&format!("{}\n{}", object("a", 0), object("b", 4)));
    assert!(refusal.starts_with("app.yaml:2: ") && refusal.contains("limit of 4 MiB"), "{refusal}");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object("a", 3), object("b", 3)]});
    assert_eq!(load(list.to_string().as_bytes()).unwrap().manifests.len(), 2);
}

#[test]
fn the_size_of_a_document_is_that_of_its_json_with_aliases_expanded() {
    let (text, mut sizes) = ("a: &a [1, {b: text}]\nc: {<<: {d: *a}, e: *a, e: 2}", Vec::new());
    yaml::documents(&"a".into(), text, &mut Default::default(), &mut Vec::new(), &mut |document| {
        sizes = vec![document.size().json_bytes(), document.to_json().to_string().len()];
    })
    .unwrap();
    assert_eq!(sizes, [55, 55]);
}

#[test]
fn an_export_from_a_cluster_loses_the_server_s_fields() {
    let app =
        load(format!("{HEAD}  uid: u\n  resourceVersion: '7'\n  creationTimestamp: null\n  labels:\n").as_bytes());
    assert_eq!(app.unwrap().manifests[0].body.json()["metadata"], json!({"name": "a"}));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_gives_an_app_or_an_error_with_a_place(
        pieces in prop::collection::vec(prop::sample::select(vec![
            HEAD, "kind: List\n", "items:", "- ", "\n", "  ", "---\n", "&a ", "*a", "<<: ", "{", "}", "[", "]", ": ", "? ", "|\n",
            "!!int ", "\"", "0x", "é", "metadata:", "annotations:", "data:", "kind: Secret\n", "\t", "._", "%YAML 1.1\n",
        ]), 0..16),
    ) {
        if let Err(errors) = load(pieces.concat().as_bytes()) {
            prop_assert!(errors.iter().all(|error| error.origin.is_some() && error.fix.is_some()), "{errors:?}");
        }
    }
}
