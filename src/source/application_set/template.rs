//! Fills a generator's parameters into a template, in either of Argo CD's two dialects.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::{Diagnostic, JsonExt};
use crate::source::go_template::{self, Setting};
use crate::source::redact::Redactor;

#[derive(Clone, Debug, PartialEq)]
pub enum Dialect {
    /// `{{name}}`. An unknown name stays as it is.
    Plain,
    Go {
        options: Vec<String>,
        /// The parameters that Go holds as a `map[string]string` or a `[]string`, which some functions treat differently.
        string_typed: Vec<String>,
    },
}

impl Dialect {
    /// For one of the set's generators.
    pub fn of(spec: &Value, generator: &Value) -> Self {
        let options = spec.list("/goTemplateOptions").iter().map(|option| option.text("").to_owned()).collect();
        if spec.flag("/goTemplate") { Self::Go { options, string_typed: string_typed(generator) } } else { Self::Plain }
    }

    /// Nested parameters as this dialect's templates see them.
    pub fn shaped(&self, parameters: Value) -> Value {
        if *self == Self::Plain { flattened(&parameters).into_iter().collect() } else { parameters }
    }

    /// What a selector sees. Argo CD does not look into a `[]string`.
    pub fn as_labels(&self, parameters: &Value) -> BTreeMap<String, String> {
        let mut labels = flattened(parameters);
        if let Self::Go { string_typed, .. } = self {
            for prefix in string_typed
                .iter()
                .filter(|pointer| pointer.ends_with("/segments"))
                .map(|pointer| pointer.trim_start_matches('/').replace('/', ".") + ".")
            {
                labels.retain(|key, _| !key.starts_with(&prefix));
            }
        }
        labels
    }

    /// Each string is a template of its own, keys included, so a parameter cannot change the structure.
    /// `field` is where the template is in the ApplicationSet.
    pub fn render(&self, field: &str, template: &Value, parameters: &Value) -> Result<Value, Diagnostic> {
        match template {
            // Argo CD does not even look at it then.
            _ if parameters.as_object().is_some_and(serde_json::Map::is_empty) => Ok(template.clone()),
            Value::String(text) => self.text(field, text, parameters).map(Value::from),
            Value::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| self.render(&format!("{field}[{index}]"), item, parameters))
                .collect(),
            Value::Object(fields) => (fields.iter())
                .map(|(key, value)| {
                    let field = format!("{field}.{key}");
                    Ok((self.text(&field, key, parameters)?, self.render(&field, value, parameters)?))
                })
                .collect(),
            other => Ok(other.clone()),
        }
    }

    pub fn text(&self, field: &str, text: &str, parameters: &Value) -> Result<String, Diagnostic> {
        match self {
            _ if !text.contains("{{") => Ok(text.to_owned()),
            Self::Plain => Ok(plain(text, parameters)),
            Self::Go { options, string_typed } => {
                let listed = (0..parameters.list("/clusters").len()).map(|index| format!("/clusters/{index}"));
                let in_flat_list = |start: String| {
                    string_typed
                        .iter()
                        .filter_map(move |pointer| Some(start.clone() + pointer.strip_prefix("/clusters/*")?))
                };
                let pointers: Vec<String> = listed.flat_map(in_flat_list).chain(string_typed.iter().cloned()).collect();
                let string_typed = &pointers.iter().map(String::as_str).collect::<Vec<_>>();
                let setting = Setting { options, string_typed, is_last: field == "templatePatch" };
                go_template::render(text, parameters, setting).map_err(|error| {
                    // Both the template and its parameters may hold values for a chart.
                    let mut redactor = Redactor::new();
                    redactor.allow("Argo CD deepCopy wavedeck");
                    redactor.read_template(text, true);
                    redactor.hide_values(parameters);
                    Diagnostic::new(format!("its {field} fails: {}", redactor.redact(&error)))
                        .fix("correct the template; docs/rendering.md lists the few functions that wavedeck lacks")
                })
            }
        }
    }
}

fn string_typed(generator: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    for (kind, settings) in generator.as_object().into_iter().flatten() {
        let start = if settings.flag("/flatList") { "/clusters/*" } else { "" };
        match kind.as_str() {
            "clusters" => pointers.extend(["labels", "annotations"].map(|key| format!("{start}/metadata/{key}"))),
            "git" => pointers.push(format!("/{}/path/segments", settings.text("/pathParamPrefix")).replace("//", "/")),
            _ => pointers.extend(settings.list("/generators").iter().flat_map(string_typed)),
        }
        pointers.extend(settings["values"].is_object().then(|| format!("{start}/values")));
    }
    pointers
}

fn plain(text: &str, parameters: &Value) -> String {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, (tag, after))) =
        rest.split_once("{{").and_then(|(before, open)| Some((before, open.split_once("}}")?)))
    {
        filled += before;
        filled += &parameters[tag.trim()].as_str().map_or_else(|| format!("{{{{{tag}}}}}"), str::to_owned);
        rest = after;
    }
    filled + rest
}

/// Nested keys joined by dots, with each value as Go prints it.
fn flattened(parameters: &Value) -> BTreeMap<String, String> {
    let entries: Vec<(String, &Value)> = match parameters {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        scalar => return [(String::new(), go_template::formatted(scalar))].into(),
    };
    let join = |key: &str, inner: String| if inner.is_empty() { key.to_owned() } else { format!("{key}.{inner}") };
    entries
        .iter()
        .flat_map(|(key, value)| flattened(value).into_iter().map(move |(inner, text)| (join(key, inner), text)))
        .collect()
}
