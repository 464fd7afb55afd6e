//! Every file below a folder, and every place there that could not be listed.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::checkout::Checkout;
use super::unreadable_paths::{self, Gap};
use crate::model::Diagnostic;

/// Links to links can make a small tree endless without forming a loop.
const MAX_ENTRIES: usize = 1_000_000;

#[derive(Default)]
pub struct Listing {
    /// In lexical order.
    pub files: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
}

impl Listing {
    /// Follows links, and leaves out git's own folder.
    pub fn of(top: &Path, checkout: Option<&Checkout>) -> Self {
        let mut listing = Self::default();
        let entries = WalkDir::new(top).follow_links(true).into_iter();
        for (count, entry) in entries.filter_entry(|entry| entry.file_name() != ".git").enumerate() {
            if count == MAX_ENTRIES {
                listing.gaps.push(Gap::unreadable(top, format!("it holds over {MAX_ENTRIES} files and folders")));
                break;
            }
            match entry {
                Ok(entry) => {
                    let path = entry.path();
                    listing.gaps.extend(unreadable_paths::on_disk(path, checkout));
                    if entry.file_type().is_file() {
                        listing.files.push(path.to_owned());
                    } else if entry.file_type().is_dir()
                        && (entry.depth() == 0 || unreadable_paths::has_own_index(path))
                    {
                        listing.gaps.extend(unreadable_paths::in_index(path, checkout));
                    }
                }
                // What a link back to a parent holds is listed under that parent.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => {
                    let path = error.path().unwrap_or(top);
                    listing.gaps.push(
                        unreadable_paths::on_disk(path, checkout).unwrap_or_else(|| Gap::unreadable(path, &error)),
                    );
                }
            }
        }
        listing.files.sort();
        listing
    }

    /// The files, unless one that the caller needs may be missing from them.
    pub fn complete(
        self,
        checkout: Option<&Checkout>,
        matters: impl Fn(&Gap) -> bool,
    ) -> Result<Vec<PathBuf>, Diagnostic> {
        match self.gaps.iter().find(|gap| matters(gap)) {
            Some(gap) => Err(gap.diagnostic(checkout)),
            None => Ok(self.files),
        }
    }
}

/// Whether a glob could match something at or below this folder, judging by its start, which has no wildcard.
pub fn may_reach(pattern: &str, folder: &Path) -> bool {
    let start = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    let folder = format!("{}/", folder.to_string_lossy());
    folder == "/" || folder.starts_with(start) || start.starts_with(&folder)
}

/// Like [`may_reach`], for a glob in which only `**` matches a slash.
pub fn may_match_below(pattern: &str, folder: &Path) -> bool {
    may_reach(pattern, folder) && (pattern.contains("**") || pattern.matches('/').count() >= folder.iter().count())
}
