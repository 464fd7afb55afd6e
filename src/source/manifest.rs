//! Checks a document and makes manifests of it.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::node::{Content, Entry, Node};
use super::server_fields;
use super::unusable_content::Placeholder;
use crate::model::annotations::{self, BadAnnotation};
use crate::model::hook::{self, Role};
use crate::model::{Diagnostic, GroupKind, JsonExt, Manifest, Origin, SyncOptions, kinds, text};

/// An API server refuses a request over 3 MiB. The rest is room for the fields that an export loses.
const MAX_OBJECT_MIB: usize = 4;

#[derive(Default)]
pub struct Found {
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<Diagnostic>,
    pub errors: Vec<Diagnostic>,
}

/// Errs towards yes: a broken manifest that we skipped would be pruned.
pub fn resembles_one(document: &Node) -> bool {
    if let Content::List(list) = &document.content {
        return list.items.iter().any(|item| item.get("apiVersion").is_some());
    }
    document.entries().iter().any(|Entry { key, value, .. }| {
        key.eq_ignore_ascii_case("apiVersion")
            || key.eq_ignore_ascii_case("kind")
            || (&**key == "metadata" && value.get("name").is_some())
    })
}

/// Such as a dashboard with a `kind`, a `Chart.yaml` or Grafana's `apiVersion: 1`. None can be the start of a manifest that was cut short.
pub fn is_of_another_tool(file: &str, document: &Node) -> bool {
    let has = |key: &str| document.entries().iter().any(|entry| entry.key.eq_ignore_ascii_case(key));
    match (has("apiVersion"), has("kind")) {
        _ if has("metadata") || has("items") => false,
        (false, true) => file.ends_with(".json"),
        (true, false) => {
            has("name") || document.get("apiVersion").is_some_and(|version| version.value.to_json().is_number())
        }
        _ => false,
    }
}

/// What is left of an object when its file is cut short. A `spec` alone is more likely a patch.
pub fn is_fragment(document: &Node) -> bool {
    const TELLING: [&str; 5] = ["metadata", "data", "stringData", "binaryData", "roleRef"];
    const OTHERS: [&str; 7] = ["spec", "status", "type", "immutable", "rules", "subjects", "webhooks"];
    let keys = || document.entries().iter().map(|entry| &*entry.key);
    keys().any(|key| TELLING.contains(&key)) && keys().all(|key| TELLING.contains(&key) || OTHERS.contains(&key))
}

pub fn read(file: &Arc<str>, document: &Node, found: &mut Found) {
    read_item(file, document, None, found);
}

/// `list` is the typed list around this item, whose items may leave out their own type.
fn read_item(file: &Arc<str>, node: &Node, list: Option<&Node>, found: &mut Found) {
    let has_name = node.get("metadata").is_some_and(|metadata| metadata.value.get("name").is_some());
    let holds_objects = matches!(node.get("items").map(|items| &items.value.content),
        Some(Content::List(children)) if children.items.iter().any(|item| item.get("metadata").is_some()));
    // A custom kind may end in List too.
    let kind = scalar_text(node, "kind");
    let is_list = kind == "List" || (kind.ends_with("List") && (!has_name || holds_objects));
    match node.get("items").map(|items| &items.value.content) {
        Some(Content::List(children)) if is_list => {
            for item in &children.items {
                read_item(file, item, Some(node), found);
            }
        }
        Some(Content::Scalar(Value::Null)) if is_list => {}
        _ => match (Reader { file, node }).manifest(list, is_list, &mut found.warnings) {
            Ok(manifest) => found.manifests.push(manifest),
            Err(error) => found.errors.push(error),
        },
    }
}

/// A generator or a chart copies a file as it finds it. Gives the section and key that hold such a copy.
fn placeholder_in<'a>(kind: &GroupKind, body: &'a Value) -> Option<(&'static str, &'a str, Placeholder)> {
    let is_secret = *kind == kinds::SECRET;
    if !is_secret && *kind != kinds::CONFIG_MAP {
        return None;
    }
    for section in ["data", "binaryData"] {
        for (key, value) in body[section].as_object().into_iter().flatten() {
            let found = if is_secret || section == "binaryData" {
                let packed = value.text("").replace(['\n', '\r'], "");
                BASE64_STANDARD.decode(packed).ok().and_then(|bytes| Placeholder::by_signature(&bytes))
            } else {
                Placeholder::by_signature(value.text("").as_bytes())
            };
            match found {
                // A pod may be given these to decrypt by itself.
                Some(Placeholder::AnsibleVault | Placeholder::Age) if !is_secret => {}
                Some(Placeholder::Pgp) | None => {}
                Some(placeholder) => return Some((section, key, placeholder)),
            }
        }
    }
    None
}

fn scalar_text<'a>(node: &'a Node, key: &str) -> &'a str {
    match node.get(key).map(|entry| &entry.value.content) {
        Some(Content::Scalar(Value::String(text))) => text,
        _ => "",
    }
}

struct Reader<'a> {
    file: &'a Arc<str>,
    node: &'a Node,
}

impl Reader<'_> {
    fn error(&self, path: &[&str], message: impl Into<String>, fix: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.file, self.node.line_of(path), message).fix(fix)
    }

    fn annotation_error(&self, bad: BadAnnotation) -> Diagnostic {
        self.error(&["metadata", "annotations", bad.key], bad.message, bad.fix)
    }

    fn manifest(
        &self,
        list: Option<&Node>,
        is_list: bool,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Manifest, Diagnostic> {
        if !matches!(self.node.content, Content::Map(_)) {
            let fix = "separate objects with ---, or put them in the items of a kind: List";
            return Err(self.error(&[], "this is not a single Kubernetes object", fix));
        }
        if is_list {
            return Err(self.error(&["items"], "this List has no list of items", "put its objects under items:"));
        }
        if self.node.size().json_bytes() > MAX_OBJECT_MIB * 1024 * 1024 {
            let message = format!("this object is larger than the limit of {MAX_OBJECT_MIB} MiB as JSON");
            return Err(self.error(&[], message, "split it into smaller objects; an API server accepts at most 3 MiB"));
        }
        let mut body = self.node.to_json();
        if let Some(list) = list
            && body.get("kind").is_none()
            && body.get("apiVersion").is_none()
        {
            body.put(&["apiVersion"], scalar_text(list, "apiVersion"));
            body.put(&["kind"], scalar_text(list, "kind").trim_end_matches("List"));
        }
        let kind = self.kind(&body)?;
        if body["items"].is_array() && body["metadata"]["name"].is_null() {
            return Err(self.error(&["kind"], format!("{:?} is not a kind of list", kind.kind), "write kind: List"));
        }
        self.check_string_map(&mut body, &["metadata", "annotations"])?;
        self.check_string_map(&mut body, &["metadata", "labels"])?;
        let role = hook::role(&body).map_err(|bad| self.annotation_error(bad))?;
        self.check_names(&body, &role)?;
        let (_, bad_options) = SyncOptions::of_object(&body);
        for bad in bad_options {
            let diagnostic = self.error(&["metadata", "annotations", annotations::SYNC_OPTIONS], bad.message, bad.fix);
            if bad.protects {
                return Err(diagnostic);
            }
            warnings.push(diagnostic);
        }
        if kind == kinds::SECRET {
            self.fold_string_data(&mut body)?;
        }
        if let Some((section, key, placeholder)) = placeholder_in(&kind, &body) {
            let message = format!("{key} in {} holds {}", body.text("/metadata/name"), placeholder.noun());
            return Err(self.error(&[section, key], message, placeholder.fix()));
        }
        server_fields::strip(&kind, &mut body);
        Manifest::new(body, Some(Origin::new(self.file, self.node.line))).map_err(|bad| self.annotation_error(bad))
    }

    fn kind(&self, body: &Value) -> Result<GroupKind, Diagnostic> {
        let (api_version, kind) = (self.required(body, &["apiVersion"])?, self.required(body, &["kind"])?);
        if body["sops"].is_object() && kind != "SopsSecret" {
            return Err(self.error(&["sops"], "this is SOPS ciphertext", Placeholder::Sops.fix()));
        }
        let word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
        if api_version.split('/').count() > 2 || !api_version.split('/').all(word) {
            let message = format!("{api_version:?} is not an apiVersion");
            return Err(self.error(&["apiVersion"], message, "write GROUP/VERSION, such as apps/v1, or v1"));
        }
        if !word(kind) {
            return Err(self.error(&["kind"], format!("{kind:?} is not a kind"), "write one word, such as Deployment"));
        }
        Ok(GroupKind::from_api_version(api_version, kind))
    }

    fn check_names(&self, body: &Value, role: &Role) -> Result<(), Diagnostic> {
        let is_generated = body["metadata"].get("name").is_none() && body["metadata"].get("generateName").is_some();
        let path = ["metadata", if is_generated { "generateName" } else { "name" }];
        if is_generated && *role == Role::Plain {
            return Err(self.error(&path, "only a hook can use generateName", "give it a name, or make it a hook"));
        }
        let name = self.required(body, &path)?;
        if matches!(name, "." | "..") || name.contains(['/', '%']) {
            let fix = "remove any / or %, and do not use . or ..";
            return Err(self.error(&path, format!("{name:?} cannot be an object's name"), fix));
        }
        let namespace = match &body["metadata"]["namespace"] {
            Value::Null => "",
            Value::String(namespace) if namespace.is_empty() => "",
            _ => self.required(body, &["metadata", "namespace"])?,
        };
        if !namespace.is_empty() {
            crate::model::id::namespace_name(namespace).map_err(|fix| {
                self.error(&["metadata", "namespace"], format!("{namespace:?} cannot be a namespace"), fix)
            })?;
        }
        Ok(())
    }

    fn required<'a>(&self, body: &'a Value, path: &[&str]) -> Result<&'a str, Diagnostic> {
        let field = path.join(".");
        let mut value = body;
        for (depth, key) in path.iter().enumerate() {
            let keys = value.as_object().into_iter().flat_map(|map| map.keys()).map(String::as_str);
            if value.get(key).is_none()
                && let Some(typo) = text::nearest(key, keys)
            {
                let at = [&path[..depth], &[typo]].concat();
                return Err(self.error(&at, format!("{field} is missing"), format!("rename {typo:?} to {key}")));
            }
            value = &value[key];
        }
        match value {
            Value::String(text) if !text.is_empty() => Ok(text),
            Value::Null | Value::String(_) => {
                Err(self.error(path, format!("{field} is missing"), format!("add {field}")))
            }
            _ => Err(self.error(path, format!("{field} is not text"), "put the value in quotes")),
        }
    }

    /// As for kubectl, a key without a value is an empty annotation, and elsewhere no key.
    fn check_string_map(&self, body: &mut Value, path: &[&str]) -> Result<(), Diagnostic> {
        let field = path.join(".");
        let mut map = match body.take_at(path) {
            None | Some(Value::Null) => return Ok(()),
            Some(Value::Object(map)) => map,
            Some(_) => {
                return Err(self.error(path, format!("{field} is not a mapping"), "write it as key: value lines"));
            }
        };
        map.retain(|_, value| !value.is_null() || path.ends_with(&["annotations"]));
        for (key, value) in &mut map {
            let what = match value {
                Value::String(_) => continue,
                Value::Null => {
                    *value = "".into();
                    continue;
                }
                Value::Number(_) => "a number",
                Value::Bool(_) => "true or false",
                _ => "a mapping or list",
            };
            let fix = match value {
                Value::Number(number) if key == annotations::SYNC_WAVE => format!("put it in quotes: \"{number}\""),
                _ => "put the value in quotes".to_owned(),
            };
            let message = format!("{key} in {field} reads as {what}, but must be text");
            return Err(self.error(&[path, &[key.as_str()]].concat(), message, fix));
        }
        body.put(path, map);
        Ok(())
    }

    /// The server cannot drop a key that was applied through `stringData`.
    fn fold_string_data(&self, body: &mut Value) -> Result<(), Diagnostic> {
        for section in ["data", "stringData"] {
            let mut keys = body[section].as_object().into_iter().flat_map(|map| map.keys());
            // The key is not quoted: without the space after its colon, it holds the value.
            if let Some(key) = keys.find(|key| !key.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))) {
                let fix = "use only letters, digits, -, _ and ., and put a space after the colon";
                return Err(self.error(&[section, key], format!("a key in {section} is not valid"), fix));
            }
        }
        self.check_string_map(body, &["data"])?;
        self.check_string_map(body, &["stringData"])?;
        for (key, value) in body.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
            let packed = value.text("").replace(['\n', '\r'], "");
            let like_go = base64::engine::GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
            let decoder = base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, like_go);
            let bytes = decoder.decode(packed).map_err(|_| {
                self.error(
                    &["data", key],
                    format!("{key} in data is not base64"),
                    "encode it, or move it to stringData",
                )
            })?;
            *value = BASE64_STANDARD.encode(bytes).into();
        }
        if let Some(Value::Object(plain)) = body.take_at(&["stringData"]) {
            for (key, value) in plain {
                body.put(&["data", &key], BASE64_STANDARD.encode(value.text("")));
            }
        }
        Ok(())
    }
}
