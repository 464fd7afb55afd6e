//! Tells a [`Redactor`] which text of a chart or a kustomization is public, and which may reach a Secret.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::JsonExt;
use crate::source::files::{self, KUSTOMIZATIONS};
use crate::source::listing::Listing;
use crate::source::redact::Redactor;
use crate::source::tools::Tools;
use crate::source::{Input, program};

/// The parts of a kustomization that hold values, and not names of things.
const INLINE_VALUES: [&str; 7] =
    ["literals", "patch", "patchesStrategicMerge", "valuesInline", "sourceValue", "generators", "transformers"];

fn text_of(path: &Path, redactor: &mut Redactor) -> String {
    match files::single(&Input::Path(path.to_owned())) {
        Ok(file) => String::from_utf8_lossy(&file.bytes).into_owned(),
        Err(_) => {
            redactor.distrust_other_words();
            String::new()
        }
    }
}

/// Any value of a chart may feed a Secret. `arguments` are those of `helm template`.
pub(super) fn of_chart(tools: &Tools, files: &[PathBuf], arguments: &[String]) -> Redactor {
    let mut redactor = Redactor::new();
    redactor.allow(&tools.helm().get_program().to_string_lossy());
    for path in files {
        redactor.allow_path(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_below = |folder: &str| path.iter().any(|part| part == folder);
        if name.ends_with(".md") || name.starts_with("LICENSE") || name == ".helmignore" {
            continue;
        } else if name.starts_with("Chart.") || name == "values.schema.json" {
            let text = text_of(path, &mut redactor);
            redactor.allow(&text);
        } else if name.ends_with(".tgz") {
            match program::run(tools.helm().args(["show", "values"]).arg(path)) {
                Ok(values) => {
                    redactor.read(&Input::Held { label: name.into(), bytes: values.into() }, Redactor::hide_values)
                }
                Err(_) => redactor.distrust_other_words(),
            }
        } else if is_below("templates") && name != "values.yaml" {
            let text = text_of(path, &mut redactor);
            let makes_a_secret = text.lines().any(|line| line.contains("kind") && line.contains("Secret"));
            redactor.read_template(&text, makes_a_secret);
        } else if !is_below("crds") || name == "values.yaml" {
            redactor.read(&Input::Path(path.clone()), Redactor::hide_values);
        }
    }
    for argument in arguments {
        let (flag, setting) = argument.split_once('=').unwrap_or((argument, ""));
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        match flag {
            "--values" if setting.contains("://") => {
                redactor.allow(setting);
                redactor.distrust_other_words();
            }
            "--values" => {
                redactor.allow_path(Path::new(setting));
                redactor.read(&Input::Path(setting.into()), Redactor::hide_values);
            }
            "--set" | "--set-string" | "--set-json" | "--set-literal" => {
                redactor.allow(flag);
                redactor.allow(key);
                redactor.hide(value);
            }
            // What a lookup finds is in no file.
            "--dry-run" => redactor.distrust_other_words(),
            "--set-file" => {
                redactor.allow(setting);
                let text = text_of(Path::new(value), &mut redactor);
                redactor.hide(&text);
            }
            _ => redactor.allow(setting),
        }
    }
    redactor
}

/// `paths` are the files and folders that the build reads.
pub(super) fn of_kustomization(kustomization: &Value, paths: &[PathBuf]) -> Redactor {
    let mut redactor = Redactor::new();
    read_kustomization(&mut redactor, kustomization);
    for path in paths.iter().flat_map(|path| files_read_at(path)) {
        redactor.allow_path(&path);
        if KUSTOMIZATIONS.iter().any(|name| path.ends_with(name)) {
            redactor.read(&Input::Path(path), read_kustomization);
        } else if path.extension().is_none_or(|extension| extension != "md") {
            redactor.read(&Input::Path(path), read_resource);
        }
    }
    redactor
}

/// A kustomization names each of its files, so they are among the paths themselves. It does not name those of charts.
fn files_read_at(path: &Path) -> Vec<PathBuf> {
    match KUSTOMIZATIONS.iter().map(|name| path.join(name)).find(|file| file.is_file()) {
        Some(kustomization) => [vec![kustomization], Listing::of(&path.join("charts"), None).files].concat(),
        None => Listing::of(path, None).files,
    }
}

fn read_kustomization(redactor: &mut Redactor, part: &Value) {
    match part {
        Value::Object(fields) => {
            for (key, value) in fields {
                redactor.allow(key);
                if INLINE_VALUES.contains(&key.as_str()) {
                    redactor.hide_values(value);
                } else {
                    read_kustomization(redactor, value);
                }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| read_kustomization(redactor, item)),
        Value::String(text) => redactor.allow(text),
        _ => {}
    }
}

/// A patch or a generator's input does not say what kind of object it is for.
fn read_resource(redactor: &mut Redactor, document: &Value) {
    for pointer in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"] {
        redactor.allow(document.text(pointer));
    }
    let kind = document.text("/kind");
    if kind == "Secret" {
        let fields = document.as_object().into_iter().flatten();
        for (_, value) in fields.filter(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&key.as_str())) {
            redactor.hide_values(value);
        }
    } else if kind.is_empty() || kind.ends_with("List") || document.text("/apiVersion") == "builtin" {
        redactor.hide_values(document);
    }
}
