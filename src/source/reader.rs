//! From the text of files to manifests.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::Input;
use super::files::{self, File};
use super::manifest::{self, Found};
use super::node::{Content, Node};
use super::unusable_content::{self, Placeholder};
use super::yaml::{self, AliasBudget};
use crate::model::{Diagnostic, Origin};

/// Any error fails them all: a manifest that was passed over would be pruned.
pub fn manifests(files: &[File], mut found: Found) -> Result<Found, Vec<Diagnostic>> {
    let mut budget = AliasBudget::default();
    for file in files {
        if let Err(error) = read_file(file, &mut budget, &mut found) {
            found.errors.push(error);
        }
    }
    if found.errors.is_empty() { Ok(found) } else { Err(found.errors) }
}

/// Every document of one file, whatever it holds.
pub fn values(input: &Input) -> Result<Vec<Value>, Diagnostic> {
    documents(&files::single(input)?)
}

pub fn documents(file: &File) -> Result<Vec<Value>, Diagnostic> {
    let (text, mut values) = (unusable_content::real_text(file)?, Vec::new());
    yaml::documents(&file.label, &text, &mut AliasBudget::default(), &mut Vec::new(), &mut |document| {
        values.push(document.to_json())
    })?;

    Ok(values)
}

fn read_file(file: &File, budget: &mut AliasBudget, found: &mut Found) -> Result<(), Diagnostic> {
    let mut text = unusable_content::real_text(file)?;
    // kubectl and Argo CD split a file into lines before they parse it, and end the last like the others.
    if !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    let skipped = |why: &str| Diagnostic::at(&file.label, 0, format!("skipped: {why}"));
    if file.in_folder && text.contains("+argocd:skip-file-rendering") {
        found.warnings.push(skipped("it is marked +argocd:skip-file-rendering"));
        return Ok(());
    }
    let (mut any_manifest, mut first_other_line) = (false, None);
    let (mut warnings, mut damage) = (Vec::new(), None);
    let parsed = yaml::documents(&file.label, &text, budget, &mut warnings, &mut |document| {
        if manifest::resembles_one(document) && !(file.in_folder && manifest::is_of_another_tool(&file.label, document))
        {
            any_manifest = true;
            manifest::read(&file.label, document, found);
        } else {
            first_other_line.get_or_insert(document.line);
            damage = damage.take().or_else(|| lost_content(&file.label, document));
        }
    });
    // Another tool may fill in the templates of a values file.
    let is_data = || files::is_named_as_data(Path::new(&*file.label)) && text.contains("{{") && !text.contains("kind:");
    if parsed.is_err() && file.in_folder && is_data() {
        found.warnings.push(skipped("it is a template of values, and holds no Kubernetes object"));
        return Ok(());
    }
    parsed?;
    if let Some(problem) = damage.filter(|_| !any_manifest) {
        return Err(problem);
    }
    match first_other_line {
        None if !any_manifest => found.warnings.push(empty(&file.label)),
        None => found.warnings.append(&mut warnings),
        Some(_) if file.in_folder && !any_manifest => {
            let in_argo_cd = if file.label.ends_with(".json") { ", and Argo CD would fail on it" } else { "" };
            found.warnings.push(skipped(&format!("it holds no Kubernetes object{in_argo_cd}")));
        }
        Some(line) => {
            return Err(Diagnostic::at(&file.label, line, "this document is not a Kubernetes object")
                .fix("give it apiVersion, kind and metadata.name, or remove it"));
        }
    }
    Ok(())
}

/// Values files and their like are mappings or lists. Anything else may be what is left of a manifest.
fn lost_content(file: &Arc<str>, document: &Node) -> Option<Diagnostic> {
    let problem = match document.content {
        Content::Scalar(_) => {
            Diagnostic::at(file, 0, "this is plain text, which may be a damaged or encrypted manifest")
                .fix("restore or decrypt the file; if it is no manifest, move it away or give it another extension")
        }
        _ if manifest::is_fragment(document) && !files::is_named_as_data(Path::new(&**file)) => {
            Diagnostic::at(file, 0, "this looks like a part of a manifest, without its apiVersion and kind")
                .fix("restore the file; if it is no manifest, add the line # +argocd:skip-file-rendering")
        }
        _ => Placeholder::in_document(document)?.diagnostic(file),
    };
    Some(Diagnostic { origin: Some(Origin::new(file, document.line)), ..problem })
}

pub fn empty(file: &Arc<str>) -> Diagnostic {
    Diagnostic::at(file, 0, "this file is empty, so any objects that it held are no longer in the source")
}
