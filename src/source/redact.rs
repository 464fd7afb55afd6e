//! Takes secret values out of what helm, kustomize and templates say when they fail.
//!
//! A template can change a value before an error quotes it, so searching for the values is not enough. A word is
//! shown only if it is known to be public, or if it is an ordinary word that is part of no value.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::Input;
use crate::model::repo_url;
use crate::model::secret::HIDDEN;

/// The tools' own wording, which stays readable even when a value happens to be one of its words.
const PHRASES: [&str; 18] = [
    "helm failed",
    "kustomize failed",
    "execution error at",
    "parse error",
    "error calling",
    "error converting YAML to JSON",
    "error unmarshaling JSON",
    "nil pointer evaluating interface",
    "range can't iterate over",
    "can't evaluate field",
    "does not match pattern",
    "missing property",
    "not defined",
    "accumulating resources",
    "unknown field",
    "no such file or directory",
    "Failed to get the data key required to decrypt the SOPS file.",
    "[helm-secrets] File does not exist:",
];

const VOCABULARY: &str = "a accumulation add all allowed already an anchor and apiVersion are as at be before bool build \
    but by can cannot character chart charts colon component config ConfigMap configuring connect connection context could \
    couldn decode decoding defined dependencies dependency dial did directory disabled document duplicate enable end env \
    err error Error errors evalsymlink executing exit expected external failed failure fatal fetch field file File files \
    find float64 for found from function Get git given Go got gotpl has have HEAD helm HelmChartInflationGenerator http \
    https id Id in include int int64 integer interface into invalid is json JSON key kind kubectl Kubernetes kubeVersion \
    kustomization Kustomization kustomize KV line list literal load loading lstat make MalformedYAMLError map mapping \
    match matches may merge merging metadata missing must name namespace nil no noGrp noNs not null number object of on \
    one or pairs parse parsing patch PatchTransformer path plugins referenced refused registered required resource \
    resources run s schema Secret security SimpleHead SM source sources specify status strategic string t target tcp \
    template templates that the this to token tpl type unable unexpected unique unknown unmarshal utf8 v1 valid value \
    values Values want was while with wrong yaml YAML yml";

/// From this length on, a value is hidden even inside a longer word.
const SHORTEST_EMBEDDED: usize = 6;
/// From this length on, a word is hidden if it is only a part of a value.
const SHORTEST_PART: usize = 4;

pub struct Redactor {
    public_words: HashSet<String>,
    file_names: HashSet<String>,
    /// In lower case, like the next.
    values: HashSet<String>,
    secret_words: HashSet<String>,
    has_unknown_values: bool,
}

/// Each run of letters and digits, with its place.
fn words(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    pieces(text, |c| !c.is_alphanumeric())
}

fn pieces(text: &str, is_separator: fn(char) -> bool) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut start = 0;
    text.split_inclusive(is_separator).filter_map(move |with_separator| {
        let piece = with_separator.trim_end_matches(is_separator);
        let place = start..start + piece.len();
        start += with_separator.len();
        (!piece.is_empty()).then_some((place, piece))
    })
}

fn ends_token(c: char) -> bool {
    c.is_whitespace() || "\"'`()[]{}<>,".contains(c)
}

impl Redactor {
    pub fn new() -> Self {
        Self {
            public_words: VOCABULARY.split_whitespace().map(str::to_owned).collect(),
            file_names: HashSet::new(),
            values: HashSet::new(),
            secret_words: HashSet::new(),
            has_unknown_values: false,
        }
    }

    pub fn allow(&mut self, text: &str) {
        self.public_words.extend(words(&repo_url::without_credentials(text)).map(|(_, word)| word.to_owned()));
    }

    pub fn allow_path(&mut self, path: &Path) {
        self.allow(&path.to_string_lossy());
        let name = path.file_name().filter(|_| path.extension().is_some());
        self.file_names.extend(name.map(|name| name.to_string_lossy().into_owned()));
    }

    /// Some values could not be read, so any word may be one.
    pub fn distrust_other_words(&mut self) {
        self.has_unknown_values = true;
    }

    pub fn hide(&mut self, value: &str) {
        let decoded = BASE64_STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        for text in [value].into_iter().chain(decoded.as_deref()) {
            self.hide_words(text);
            let lines = text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
            self.values.extend(lines.map(str::to_ascii_lowercase));
        }
    }

    /// For text that may hold values at places that we cannot tell.
    pub fn hide_words(&mut self, text: &str) {
        self.secret_words.extend(words(text).map(|(_, word)| word.to_lowercase()));
    }

    /// Keys are public, and values are not.
    pub fn hide_values(&mut self, values: &Value) {
        match values {
            Value::Object(fields) => {
                for (key, value) in fields {
                    // Without the space after its colon, a key holds its value.
                    if key.contains(':') {
                        self.hide(key)
                    } else {
                        self.allow(key)
                    }
                    self.hide_values(value);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.hide_values(item)),
            Value::String(text) => self.hide(text),
            Value::Number(number) => self.hide(&number.to_string()),
            Value::Bool(_) | Value::Null => {}
        }
    }

    /// Gives each document to `each`. All of a file that does not parse is secret.
    pub fn read(&mut self, input: &Input, each: fn(&mut Self, &Value)) {
        match (super::values(input), super::files::single(input)) {
            (Ok(documents), _) => documents.iter().for_each(|document| each(self, document)),
            (Err(_), Ok(file)) => self.hide(&String::from_utf8_lossy(&file.bytes)),
            (Err(_), Err(_)) => self.distrust_other_words(),
        }
    }

    /// The code of a Go template is public, and so are its error messages. Its other text is if it holds no secrets.
    pub fn read_template(&mut self, template: &str, may_hold_secrets: bool) {
        let template = template.replace("\\\"", " ").replace("\\n", " ");
        if !may_hold_secrets {
            return self.allow(&template);
        }
        for (index, part) in template.split("{{").enumerate() {
            let (action, text) = if index == 0 { ("", part) } else { part.split_once("}}").unwrap_or((part, "")) };
            self.hide_words(text);
            let mut is_public = false;
            for (index, piece) in action.split(['"', '`']).enumerate() {
                if index % 2 == 0 {
                    let takes_text = ["fail", "required", "include", "template", "define"];
                    is_public = words(piece).any(|(_, word)| takes_text.contains(&word));
                    self.allow(piece);
                } else if is_public {
                    self.allow(piece);
                } else {
                    self.hide_words(piece);
                }
            }
        }
    }

    pub fn redact(&self, message: &str) -> String {
        let (is_kept, mut is_hidden) = (self.places_and_phrases(message), vec![false; message.len()]);
        let lower = message.to_ascii_lowercase();
        for value in &self.values {
            for (start, _) in lower.match_indices(value.as_str()) {
                let end = start + value.len();
                let is_embedded =
                    lower[..start].ends_with(char::is_alphanumeric) || lower[end..].starts_with(char::is_alphanumeric);
                if !is_embedded || value.len() >= SHORTEST_EMBEDDED {
                    is_hidden[start..end].fill(true);
                }
            }
        }
        // The punctuation around a secret word may belong to the secret, so the whole token goes.
        for (place, token) in pieces(message, ends_token) {
            let is_secret = |(inner, word): (Range<usize>, &str)| {
                let start = place.start + inner.start;
                !is_kept[start] && !self.is_harmless(word, &message[..start], &message[start + word.len()..])
            };
            if words(token).any(is_secret) {
                is_hidden[place.start..place.start + token.trim_end_matches([':', ';']).len()].fill(true);
            }
        }
        let (mut shown, mut is_hiding) = (String::new(), false);
        for (at, c) in message.char_indices() {
            let hides = is_hidden[at] && !is_kept[at];
            if !hides {
                shown.push(c);
            } else if !is_hiding && shown.strip_suffix(' ').is_some_and(|before| before.ends_with(HIDDEN)) {
                shown.pop();
            } else if !is_hiding {
                shown.push_str(HIDDEN);
            }
            is_hiding = hides;
        }
        shown
    }

    /// Marks the bytes of file names, lines, paths of values, and the tools' phrases.
    fn places_and_phrases(&self, message: &str) -> Vec<bool> {
        let mut is_kept = vec![false; message.len()];
        for (start, phrase) in PHRASES.iter().flat_map(|phrase| message.match_indices(phrase)) {
            is_kept[start..start + phrase.len()].fill(true);
        }
        for (place, token) in pieces(message, ends_token) {
            let path = token.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
            let is_file = self.file_names.contains(path.rsplit('/').next().unwrap_or(path))
                || (path.contains("/templates/") && !path.contains(':'));
            let is_line =
                path.is_empty() && ["line ", "exit status "].iter().any(|word| message[..place.start].ends_with(word));
            if is_file || is_line || token.starts_with(".Values.") {
                is_kept[place].fill(true);
            }
        }
        is_kept
    }

    fn is_harmless(&self, word: &str, before: &str, after: &str) -> bool {
        let lower = word.to_lowercase();
        let is_secret = || {
            self.secret_words.contains(&lower)
                || (lower.len() >= SHORTEST_PART && self.secret_words.iter().any(|secret| secret.contains(&lower)))
        };
        if before.ends_with("invalid character '") {
            return false;
        }
        // Go prints bytes as a row of numbers. Those in versions, addresses and names have a neighbour.
        if word.bytes().all(|byte| byte.is_ascii_digit()) {
            let is_joined = before.ends_with(['.', ':', '-', '/']) || after.starts_with('.');
            return is_joined && (self.public_words.contains(word) || !is_secret());
        }
        let is_version = word.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
        let is_ordinary = word.is_ascii() && word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
        self.public_words.contains(word) || ((is_ordinary || is_version) && !self.has_unknown_values && !is_secret())
    }
}
