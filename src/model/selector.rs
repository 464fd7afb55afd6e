//! Label selectors, from a command line or from an object.

use std::str::FromStr;

use serde_json::Value;

use super::JsonExt;

pub(super) const LONGEST_LABEL: usize = 63;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq)]
struct Requirement {
    key: String,
    /// None when any value will do.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    /// `matchLabels` and `matchExpressions`.
    pub fn of(selector: &Value) -> Self {
        let text = |value: &Value| value.text("").to_owned();
        let labels = selector["matchLabels"].as_object().into_iter().flatten().map(|(key, value)| Requirement {
            key: key.clone(),
            values: Some(vec![text(value)]),
            is_negated: false,
        });
        let expression = |expression: &Value| Requirement {
            key: text(&expression["key"]),
            values: expression
                .text("/operator")
                .ends_with("In")
                .then(|| expression.list("/values").iter().map(text).collect()),
            is_negated: expression.text("/operator").contains("Not"),
        };
        Self(labels.chain(selector.list("/matchExpressions").iter().map(expression)).collect())
    }

    /// For a selector that no API server has checked.
    pub fn checked(selector: &Value) -> Result<Self, String> {
        for expression in selector.list("/matchExpressions") {
            match (expression.text("/operator"), expression.list("/values").is_empty()) {
                ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
                (operator @ ("In" | "NotIn"), true) => return Err(format!("the operator {operator} has no values")),
                (operator @ ("Exists" | "DoesNotExist"), false) => {
                    return Err(format!("the operator {operator} has values"));
                }
                (other, _) => return Err(format!("{other:?} is none of In, NotIn, Exists and DoesNotExist")),
            }
        }
        Ok(Self::of(selector))
    }

    /// The first value that no label can have.
    pub fn impossible_value(&self) -> Option<&str> {
        let is_possible = |value: &str| {
            value.len() <= LONGEST_LABEL
                && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
                && value.trim_matches(['-', '_', '.']) == value
        };
        let values = self.0.iter().flat_map(|requirement| requirement.values.iter().flatten());
        values.map(String::as_str).find(|value| !is_possible(value))
    }

    /// A Service's selector, or a pod's `nodeSelector`.
    pub fn of_labels(labels: &Value) -> Self {
        Self::of(&serde_json::json!({"matchLabels": labels}))
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        let holds = |Requirement { key, values, .. }: &Requirement| {
            label(key)
                .is_some_and(|actual| values.as_ref().is_none_or(|values| values.iter().any(|value| value == actual)))
        };
        self.0.iter().all(|requirement| holds(requirement) != requirement.is_negated)
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let term = |Requirement { key, values, is_negated }: &Requirement| match (values.as_deref(), is_negated) {
            (None, false) => key.clone(),
            (None, true) => format!("!{key}"),
            (Some([value]), false) => format!("{key}={value}"),
            (Some([value]), true) => format!("{key}!={value}"),
            (Some(values), false) => format!("{key} in ({})", values.join(",")),
            (Some(values), true) => format!("{key} notin ({})", values.join(",")),
        };
        f.write_str(&self.0.iter().map(term).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "write it as kubectl does: a=b,c!=d,e,!f,g in (h,i)";
        let mut depth = 0;
        let terms = text.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let requirement = |term: &str| {
            let split = [" notin ", " in ", "!=", "==", "="]
                .into_iter()
                .find_map(|operator| Some((operator, term.split_once(operator)?)));
            let (key, values, is_negated) = match split {
                Some((operator, (key, values))) => {
                    let values = match operator.contains("in") {
                        true => values.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).ok_or(FORMS)?,
                        false => values,
                    };
                    (
                        key,
                        Some(values.split(',').map(|value| value.trim().to_owned()).collect::<Vec<_>>()),
                        matches!(operator, " notin " | "!="),
                    )
                }
                None => (term.trim().trim_start_matches('!'), None, term.trim().starts_with('!')),
            };
            let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
            let is_valid =
                !key.trim().is_empty() && is_plain(key.trim()) && values.iter().flatten().all(|value| is_plain(value));
            is_valid
                .then(|| Requirement { key: key.trim().to_owned(), values, is_negated })
                .ok_or_else(|| FORMS.to_owned())
        };
        terms.map(requirement).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_selects_as_for_kubectl() {
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(|key| (key == "env").then_some("pr"));
        assert!(["env=pr", "env==pr,team!=a", "env", "!team", "env in (a, pr),env notin (b)"].into_iter().all(matches));
        assert!(!["env=a", "env!=pr", "!env", "team", "env in (a,b)"].into_iter().any(matches));
        assert!(
            ["", "a b", "a=b,", "a>1", "a notin (", "a in (b", "a in b", "a=(b)"]
                .into_iter()
                .all(|text| text.parse::<Selector>().is_err())
        );
    }
}
