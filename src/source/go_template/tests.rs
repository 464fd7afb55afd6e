//! What cannot be compared with Argo CD: our own refusals and limits.

use serde_json::json;

use super::*;

fn rendered(text: &str) -> Result<String> {
    render(text, &json!({"name": "é", "values": {"a": 1}}), Setting::default())
}

fn assert_fails(text: &str, reason: &str) {
    let error = rendered(text).expect_err(text);
    assert!(error.contains(reason), "{text}: {error}");
}

#[test]
fn every_function_is_in_the_comparison_with_argo_cd() {
    let compared = include_str!("../../../tests/argocd/templates.yaml");
    let words: Vec<&str> = compared.split(|c| !unicode::is_word(c)).collect();
    assert_eq!(functions::implemented().filter(|name| !words.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn what_cannot_agree_is_an_error_that_says_why() {
    assert_fails("{{ randAlpha 5 }}", "randAlpha: its result is random");
    assert_fails("{{ genSignedCert }}", "genSignedCert: it makes a random key");
    assert_fails("{{ now }}", "now: its result depends on the clock");
    assert_fails(r#"{{ date "2006" .name }}"#, "depends on the clock");
    assert_fails("{{ trunc 1 .name }}", "not UTF-8");
}

#[test]
fn work_is_bounded() {
    for text in [
        r#"{{ repeat 9999999999 "a" }}"#,
        r#"{{ indent 9999999999 "a" }}"#,
        "{{ until 9999999999 }}",
        "{{ seq -9223372036854775808 9999999999 }}",
        "{{ range 9999999999 }}{{ end }}",
        "{{ range 99999 }}{{ range 99999 }}{{ end }}{{ end }}",
        r#"{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"#,
        "{{ $l := list }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}",
        r#"{{ printf "%.99999f" 1.0 }}"#,
    ] {
        assert_fails(text, "wavedeck");
    }
}

#[test]
fn nesting_is_bounded() {
    for text in [
        r#"{{ define "t" }}{{ range 1 }}{{ template "t" }}{{ end }}{{ end }}{{ template "t" }}"#.into(),
        r#"{{ $d := dict }}{{ set $d "self" $d }}"#.into(),
        "{{ $l := list }}{{ range 999 }}{{ $l = list $l }}{{ end }}".into(),
        format!("{{{{ {}1{} }}}}", "(print ".repeat(9999), ")".repeat(9999)),
        "{{ if 1 }}".repeat(9999),
        r#"{{ repeat 200 "- " | fromYamlArray }}"#.into(),
    ] {
        assert_fails(&text, "nested");
    }
    assert_eq!(rendered(&format!("{{{{ {}1{} }}}}", "(print ".repeat(125), ")".repeat(125))).unwrap(), "1");
}

#[test]
fn a_long_chain_of_maps_is_dropped_without_recursion() {
    let chain = r#"{{ $first := dict }}{{ $d := $first }}
        {{- range 20000 }}{{ $next := dict }}{{ $_ := set $d "next" $next }}{{ $d = $next }}{{ end }}"#;
    assert_eq!(rendered(chain).unwrap(), "");
}

#[test]
fn only_the_last_template_may_change_the_parameters() {
    let text = r#"{{ $_ := set .values "a" 2 }}{{ .values.a }}"#;
    assert_fails(text, "deepCopy");
    let setting = Setting { is_last: true, ..Setting::default() };
    assert_eq!(render(text, &json!({"values": {}}), setting).unwrap(), "2");
}

#[test]
fn options_decide_what_a_missing_key_is() {
    let with = |option: &str| {
        render("{{ .a.b }}", &json!({}), Setting { options: &[option.to_owned()], ..Setting::default() })
    };
    assert_eq!(with("missingkey=default").unwrap(), "<no value>");
    assert!(with("missingkey=error").unwrap_err().contains("no entry for key \"a\""));
    assert!(with("missingkey=zero").unwrap_err().contains("nil pointer"));
    assert!(with("strict").unwrap_err().contains("unrecognized option"));
}

#[test]
fn a_map_of_strings_is_no_dict() {
    let parameters = json!({"metadata": {"labels": {}}});
    let setting = Setting { string_typed: &["/metadata/labels"], ..Setting::default() };
    assert_eq!(render(r#"{{ index .metadata.labels "a" }}"#, &parameters, setting).unwrap(), "");
    assert!(render(r#"{{ hasKey .metadata.labels "a" }}"#, &parameters, setting).is_err());
}

#[test]
fn numbers_are_formatted_as_floats() {
    assert_eq!(formatted(&json!({"a": [1_000_000, 999_999, 0.5, null]})), "map[a:[1e+06 999999 0.5 <nil>]]");
}
