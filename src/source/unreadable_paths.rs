//! Finds the places in a folder where files should be and cannot be read. None of them means "no files here".

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::checkout::{self, Checkout, Place};
use super::git::{self, EntryKind};
use crate::model::Diagnostic;
use crate::model::text::shell_word;

/// Nobody names a folder like this, so a link of such a name hides no manifests.
const DOCUMENT_EXTENSIONS: [&str; 9] = ["md", "txt", "rst", "adoc", "pdf", "png", "jpg", "svg", "sh"];
const LONGEST_LINK: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Gap {
    pub path: PathBuf,
    pub cause: FailureCause,
    pub may_be_folder: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FailureCause {
    Submodule,
    Sparse,
    DanglingLink,
    /// Without `core.symlinks`, git writes a link as a file that holds its target.
    LinkAsText,
    Unreadable(String),
}

impl Gap {
    fn new(path: &Path, cause: FailureCause) -> Self {
        let is_link = matches!(cause, FailureCause::DanglingLink | FailureCause::LinkAsText);
        let is_document = DOCUMENT_EXTENSIONS.iter().any(|known| path.extension().is_some_and(|own| own == *known));
        Self { path: path.to_owned(), cause, may_be_folder: !(is_link && is_document) }
    }

    pub fn unreadable(path: &Path, why: impl ToString) -> Self {
        Self::new(path, FailureCause::Unreadable(why.to_string()))
    }

    pub fn diagnostic(&self, checkout: Option<&Checkout>) -> Diagnostic {
        let (message, fix) = match (&self.cause, checkout) {
            (FailureCause::Submodule, Some(Checkout { place: Place::Cache, name, lacks, .. })) => (
                format!(
                    "this is a git submodule that cannot be fetched: {}",
                    lacks.as_deref().unwrap_or(".gitmodules has no URL for it")
                ),
                format!("run git clone --recurse-submodules, and add --repo-map {}=DIR", shell_word(name)),
            ),
            (FailureCause::Submodule, _) => (
                "this is a git submodule that has not been fetched".into(),
                "run git submodule update --init --recursive".into(),
            ),
            (FailureCause::Sparse, _) => (
                "git has this, but it is left out of this sparse checkout".into(),
                "add its folder with git sparse-checkout add, or run git sparse-checkout disable".into(),
            ),
            (FailureCause::DanglingLink, _) => {
                ("this is a link to nothing".into(), "restore what it points to, or remove the link".into())
            }
            (FailureCause::LinkAsText, _) => (
                "this is a link that git checked out as a text file".into(),
                "run git config core.symlinks true, delete the file, and check it out again".into(),
            ),
            (FailureCause::Unreadable(why), _) => {
                (format!("cannot be read: {why}"), "check it and its permissions".into())
            }
        };
        Diagnostic::at(&checkout::label(checkout, &self.path), 0, message).fix(fix)
    }
}

fn is_exported(checkout: Option<&Checkout>) -> bool {
    checkout.is_some_and(|checkout| checkout.place == Place::Cache)
}

/// What shows on disk at this entry of a folder.
pub fn on_disk(path: &Path, checkout: Option<&Checkout>) -> Option<Gap> {
    let about = match fs::metadata(path) {
        Ok(about) => about,
        Err(error) if is_missing(&error) && path.is_symlink() => {
            return Some(Gap::new(path, FailureCause::DanglingLink));
        }
        Err(error) => return Some(Gap::unreadable(path, error)),
    };
    if about.is_dir() {
        return match is_empty(path) {
            Err(error) => Some(Gap::unreadable(path, error)),
            // Git tracks no empty folder, so in our own export each one is a submodule.
            Ok(true) if is_exported(checkout) || is_in_gitmodules(path) => {
                Some(Gap::new(path, FailureCause::Submodule))
            }
            Ok(_) => None,
        };
    }
    // A copy of a checkout has no index to ask.
    let target = path.extension().is_none().then(|| link_text(path)).flatten()?;
    (target.starts_with("../") && path.with_file_name(target).is_dir())
        .then(|| Gap::new(path, FailureCause::LinkAsText))
}

/// What git's index has at or below this folder, and the working tree lacks.
pub fn in_index(folder: &Path, checkout: Option<&Checkout>) -> Vec<Gap> {
    if is_exported(checkout) {
        return Vec::new();
    }
    let real = match folder.canonicalize() {
        Ok(real) => real,
        Err(error) => return vec![Gap::unreadable(folder, error)],
    };
    let Some(root) = git::root_of(&real) else { return Vec::new() };
    let entries = match git::index(root, real.strip_prefix(root).unwrap_or(&real)) {
        Ok(entries) => entries,
        Err(why) if git::may_be_sparse(root) => {
            return vec![Gap::unreadable(folder, format!("git cannot say what this sparse checkout lacks: {why}"))];
        }
        // Git may be missing, or refuse another user's checkout. Submodules and links still show on disk.
        Err(_) => return Vec::new(),
    };
    let mut gaps = Vec::new();
    for entry in entries {
        let Ok(inside) = root.join(&entry.path).strip_prefix(&real).map(Path::to_owned) else { continue };
        let path = if inside.as_os_str().is_empty() { folder.to_owned() } else { folder.join(inside) };
        match entry.kind {
            kind if entry.is_skipped && path.symlink_metadata().is_err() => {
                gaps.push(Gap { path, cause: FailureCause::Sparse, may_be_folder: kind != EntryKind::File });
            }
            EntryKind::Submodule if !path.join(".git").exists() || is_empty(&path).unwrap_or(true) => {
                gaps.push(Gap::new(&path, FailureCause::Submodule));
            }
            EntryKind::Link if !path.is_symlink() => gaps.extend(link_text(&path).map(|target| {
                let gap = Gap::new(&path, FailureCause::LinkAsText);
                Gap { may_be_folder: gap.may_be_folder && !path.with_file_name(target).is_file(), ..gap }
            })),
            _ => {}
        }
    }
    gaps
}

/// Whether `folder` leads into other parts of an index than the folder that it was found in.
pub fn has_own_index(folder: &Path) -> bool {
    folder.is_symlink() || folder.join(".git").exists()
}

/// For a file or folder that may be left out. False only if it is known not to be there.
pub fn exists(path: &Path, checkout: Option<&Checkout>) -> Result<bool, Diagnostic> {
    if path.exists() {
        return Ok(true);
    }
    let Some(nearest) = path.ancestors().find(|part| part.symlink_metadata().is_ok()) else { return Ok(false) };
    let is_in_the_way = |gap: &Gap| path.starts_with(&gap.path) || gap.path.starts_with(path);
    let gap = on_disk(nearest, checkout).or_else(|| in_index(nearest, checkout).into_iter().find(is_in_the_way));
    match (gap, fs::metadata(path)) {
        (Some(gap), _) => Err(gap.diagnostic(checkout)),
        (None, Err(error)) if !is_missing(&error) => Err(Gap::unreadable(path, error).diagnostic(checkout)),
        (None, _) => Ok(false),
    }
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn is_empty(folder: &Path) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        if entry?.file_name() != ".git" {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn is_in_gitmodules(folder: &Path) -> bool {
    let Ok(real) = folder.canonicalize() else { return false };
    real.ancestors().skip(1).any(|top| {
        let list = match fs::read_to_string(top.join(".gitmodules")) {
            Ok(list) => list,
            Err(error) => return !is_missing(&error),
        };
        let mut settings = list.lines().filter_map(|line| line.split_once('='));
        settings.any(|(key, value)| key.trim() == "path" && top.join(value.trim().trim_matches('"')) == real)
    })
}

/// The content of a regular file that holds one line without an end, as a link's target is written.
fn link_text(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|about| about.is_file() && (1..LONGEST_LINK).contains(&about.len()))?;
    fs::read_to_string(path).ok().filter(|text| !text.contains('\n'))
}

impl Checkout {
    /// The real path, if that is inside the repository.
    pub fn confine(&self, path: &Path) -> Result<PathBuf, Diagnostic> {
        let real = path.canonicalize().map_err(|error| {
            exists(path, Some(self)).err().unwrap_or_else(|| {
                Diagnostic::at(&self.label(path), 0, checkout::unreadable(path, &error).message)
                    .fix("check the path and the revision")
            })
        })?;
        if real.starts_with(&self.root) {
            return Ok(real);
        }
        Err(Diagnostic::at(&self.label(path), 0, format!("this leaves the repository {}", self.name))
            .fix("keep paths and links inside it"))
    }
}
