//! Go's text/template with the functions that Argo CD gives an ApplicationSet: Sprig's, and a few of its own.
//!
//! A template gives the text that Argo CD gives, or an error. What cannot be matched is never approximated.

mod arguments;
mod budget;
mod builtins;
mod casing;
mod date_layout;
mod dates;
mod defaults;
mod dicts;
mod encoding;
mod exec;
mod functions;
mod json;
mod lexer;
mod lists;
mod names;
mod numbers;
mod parser;
mod paths;
mod printf;
mod regexp;
mod regexp_syntax;
mod semver;
mod strconv;
mod strings;
mod unicode;
mod urls;
mod value;
mod yaml_events;
mod yaml_reader;
mod yaml_writer;

use exec::{Execution, MissingKey};
pub use names::normalized;
use value::Value;

type Result<T, E = String> = std::result::Result<T, E>;

/// What Argo CD knows when it fills in a template, beyond the parameters' JSON.
#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    /// `goTemplateOptions`.
    pub options: &'a [String],
    /// JSON pointers to the parameters that a generator makes as `map[string]string` or `[]string`, such as a
    /// cluster's `/metadata/labels`. There `index` gives "" for a missing key, and Sprig's dict functions fail.
    pub string_typed: &'a [&'a str],
    /// No later template reads these parameters, so this one may change them.
    pub is_last: bool,
}

/// Each number in `parameters` stands for a float64.
pub fn render(text: &str, parameters: &serde_json::Value, setting: Setting) -> Result<String> {
    let tree = parser::parse(text)?;
    let read = || Value::from_json(parameters, setting.string_typed);
    let root = read();
    let mut execution = Execution::new(&tree, MissingKey::of(setting.options)?);
    let output = execution.run(&root)?;
    // Argo CD hands the same map to every field's template, in an order that is partly random.
    if !setting.is_last && root != read() {
        return Err("it changes the generator's parameters, which Argo CD would carry over into other fields; \
                    change a deepCopy of them instead"
            .into());
    }
    Ok(output)
}

/// Go's `%v`.
pub fn formatted(value: &serde_json::Value) -> String {
    Value::from_json(value, &[]).to_string()
}

/// For what Go would do and we do not.
fn unsupported<T>(what: &str) -> Result<T> {
    Err(format!("wavedeck does not support {what}"))
}

#[cfg(test)]
mod tests;
