//! A repository on disk, and what to call its files in a message.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::git;
use crate::model::app::short_revision;
use crate::model::diagnostic::Diagnostic;
use crate::model::revision::Commit;
use crate::model::text::shell_word;

#[derive(Debug)]
pub struct Checkout {
    /// With every link resolved.
    pub root: PathBuf,
    /// The repository, without scheme or credentials.
    pub name: String,
    pub commit: String,
    /// What git says of that commit. None for a package.
    pub description: Option<Commit>,
    pub place: Place,
    /// Why a submodule of a fetched commit is missing.
    pub lacks: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Place {
    Cache,
    /// Named in `--repo-map`.
    Mapped,
    /// We happen to be in it. Holds how it differs from what was asked for, if it does.
    Found(Option<String>),
}

/// What to call a file in a message. A PATH is in no checkout.
pub fn label(checkout: Option<&Checkout>, path: &Path) -> Arc<str> {
    checkout.map_or_else(|| path_label(path), |checkout| checkout.label(path))
}

impl Checkout {
    pub fn label(&self, path: &Path) -> Arc<str> {
        match path.strip_prefix(&self.root) {
            Ok(inside) if self.place == Place::Cache => format!("{}//{}", self.name, inside.display()).into(),
            _ => path_label(
                std::env::current_dir()
                    .ok()
                    .and_then(|here| path.strip_prefix(here).ok())
                    .filter(|near| !near.as_os_str().is_empty())
                    .unwrap_or(path),
            ),
        }
    }

    /// The plan says so whenever a repository is not fetched.
    pub fn note(&self) -> Option<Diagnostic> {
        let at = if self.commit.is_empty() { String::new() } else { format!(", at {}", short_revision(&self.commit)) };
        (self.place != Place::Cache).then(|| {
            Diagnostic::new(format!("{} is read from disk: {}{at}, with no fetch", self.name, self.root.display()))
        })
    }

    /// Why a sync from `folder` takes `--repo-map`, if it does.
    pub fn objection(&self, folder: &Path) -> Option<Diagnostic> {
        let Place::Found(difference) = &self.place else { return None };
        let untracked = || {
            // A manifest that git ignores would be applied all the same.
            let selections: [&[&str]; 2] = [&["--exclude-standard"], &["--", ":(glob)*.yaml", ":(glob)*.yml"]];
            selections.into_iter().find_map(|selection| {
                match git::run(folder, &[&["ls-files", "--others"], selection].concat()) {
                    Ok(files) => (!files.is_empty()).then(|| "is dirty: it has untracked files".to_owned()),
                    Err(why) => Some(format!("cannot be checked for untracked files: {why}")),
                }
            })
        };
        let difference = difference.clone().or_else(untracked)?;
        let flag = shell_word(&format!("{}={}", self.name, self.root.display())).into_owned();
        Some(
            Diagnostic::new(format!("the checkout {} {difference}", self.root.display()))
                .fix(format!("to sync it as it is, add --repo-map {flag}")),
        )
    }
}

pub fn path_label(path: &Path) -> Arc<str> {
    path.to_string_lossy().into()
}

pub fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let (reason, fix) = match error.kind() {
        io::ErrorKind::NotFound => ("no such file or folder".to_owned(), "check the path"),
        _ => (format!("cannot be read: {error}"), "check the file and its permissions"),
    };
    Diagnostic::at(&path_label(path), 0, reason).fix(fix)
}
