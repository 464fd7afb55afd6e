//! Jsonnet files, through the user's `jsonnet` program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Job, Rendered};
use crate::model::Diagnostic;
use crate::source::application::Jsonnet;
use crate::source::files::{self, File};
use crate::source::redact::Redactor;
use crate::source::{checkout, program};

/// The language allows only a literal after these words.
static IMPORT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"\bimport(?:str|bin)?\s*@?(?:"([^"]*)"|'([^']*)')"#).ok());

pub(super) fn evaluate(
    job: &Job<'_>,
    file: &Path,
    options: &Jsonnet,
    rendered: &mut Rendered,
) -> Result<(), Diagnostic> {
    let mut libraries = vec![job.confine(job.folder)?];
    if let Some(checkout) = job.checkout {
        for library in &options.libs {
            libraries.push(checkout.confine(&checkout.root.join(library.trim_start_matches('/')))?);
        }
    }
    let (mut command, mut redactor) = (Command::new("jsonnet"), Redactor::new());
    for library in &libraries {
        command.arg("--jpath").arg(library);
    }
    for (flag, variables) in [("ext", &options.ext_vars), ("tla", &options.tlas)] {
        for variable in variables {
            let value = job.expand(&format!("the Jsonnet variable {}", variable.name), &variable.value);
            redactor.hide(&value);
            command.arg(format!("--{flag}-{}", if variable.code { "code" } else { "str" }));
            command.arg(format!("{}={value}", variable.name));
        }
    }
    let mut read = Vec::new();
    gather_imports(job, &job.confine(file)?, &libraries, &mut read, &mut redactor)?;

    let label = checkout::label(job.checkout, file);
    let output = program::run(command.env_remove("JSONNET_PATH").arg("--").arg(file))
        .map_err(|failure| job.failed(&failure, &redactor, &format!("fix {label}")))?;
    let objects = match serde_json::from_slice(&output) {
        Ok(Value::Array(objects)) => objects,
        Ok(object) => vec![object],
        Err(_) => return Err(Diagnostic::at(&label, 0, "jsonnet printed no JSON for this").fix("check that program")),
    };
    let text: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
    let label = format!("jsonnet's output for {label}").into();
    rendered.files.push(File { label, bytes: text.into_bytes().into(), in_folder: false });
    rendered.add_paths(job, read);
    Ok(())
}

/// Jsonnet itself imports any file on the machine, so each import is checked here.
fn gather_imports(
    job: &Job<'_>,
    file: &Path,
    libraries: &[PathBuf],
    read: &mut Vec<PathBuf>,
    redactor: &mut Redactor,
) -> Result<(), Diagnostic> {
    let mut pending = vec![file.to_owned()];
    while let Some(file) = pending.pop() {
        if read.contains(&file) {
            continue;
        }
        let text = String::from_utf8_lossy(&files::at(job.checkout, &file)?.bytes).into_owned();
        redactor.allow_path(&file);
        redactor.read_template(&text, text.contains("Secret"));
        for found in IMPORT.iter().flat_map(|import| import.captures_iter(&text)) {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            let folders = file.parent().into_iter().chain(libraries.iter().rev().map(PathBuf::as_path));
            if let Some(imported) = folders.map(|folder| folder.join(name)).find(|path| path.is_file()) {
                pending.push(job.confine(&imported)?);
            }
        }
        read.push(file);
    }
    Ok(())
}
