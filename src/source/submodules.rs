//! Fills in the submodules of a commit that has been fetched into the cache.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use super::git::{self, Fetched};
use crate::model::repo_url;

/// Submodules can refer to each other.
const MAX_DEPTH: usize = 8;

/// A folder with the files of the commit and of its submodules.
/// For those that cannot be fetched, it has empty folders, and the reason for the first of them.
pub fn fill_in(cache: &Path, url: &str, fetched: &Fetched, depth: usize) -> Result<(PathBuf, Option<String>), String> {
    let whole = fetched.tree.with_extension("whole");
    if !fetched.tree.join(".gitmodules").is_file() {
        return Ok((fetched.tree.clone(), None));
    } else if whole.exists() {
        return Ok((whole, None));
    }
    let (mut parts, mut lacks) = (Vec::new(), None);
    for (path, commit, written) in git::submodules(fetched)? {
        let location = resolved(url, &written);
        let fetch = || match () {
            () if depth == MAX_DEPTH => Err(format!("submodules are nested over {MAX_DEPTH} deep")),
            // As for git, a repository from elsewhere may not read one on this machine.
            () if !is_remote(&location) && is_remote(url) => Err("it is not at a remote URL".into()),
            () => fill_in(cache, &location, &git::fetch(cache, &location, &commit)?, depth + 1),
        };
        match fetch() {
            Ok((folder, inner)) => {
                lacks = lacks.or(inner);
                parts.push((path, folder));
            }
            Err(why) => drop(lacks.get_or_insert(format!("{}: {why}", repo_url::without_credentials(&location)))),
        }
    }
    // One that lacks a part is named for those that it has, so that the rest is tried again.
    let place =
        if lacks.is_none() { whole } else { fetched.tree.with_extension(git::short_hash(&format!("{parts:?}"))) };
    let assemble = || {
        let draft = tempfile::tempdir_in(place.parent().unwrap_or(cache))?;
        link_files(&fetched.tree, draft.path())?;
        parts.iter().try_for_each(|(path, folder)| link_files(folder, &draft.path().join(path)))?;
        // Another process may have got there first, with the same files.
        fs::rename(draft.path(), &place).or_else(|error| if place.exists() { Ok(()) } else { Err(error) })
    };
    if !place.exists() {
        assemble().map_err(|error: io::Error| format!("cannot write to {}: {error}", place.display()))?;
    }
    Ok((place, lacks))
}

fn is_remote(url: &str) -> bool {
    match url.split_once("://") {
        Some((scheme, _)) => matches!(scheme, "https" | "http" | "ssh" | "git"),
        None => url.split('/').next().is_some_and(|start| start.contains(':') && !start.contains("::")),
    }
}

/// A submodule's URL may be relative to that of its repository.
fn resolved(parent: &str, written: &str) -> String {
    if !written.starts_with("./") && !written.starts_with("../") {
        return written.to_owned();
    }
    let mut url = parent.trim_end_matches('/').to_owned();
    for part in written.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            url.truncate(url.rfind('/').or_else(|| url.rfind(':').map(|colon| colon + 1)).unwrap_or(0));
        } else {
            url = format!("{url}{}{part}", if url.ends_with(':') { "" } else { "/" });
        }
    }
    url
}

fn link_files(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let place = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            fs::create_dir_all(place)?;
        } else if entry.file_type().is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, place)?;
        } else {
            fs::hard_link(entry.path(), place)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_relative_url_starts_from_the_repository() {
        assert_eq!(
            super::resolved("https://example.com/team/shop.git", "../base.git"),
            "https://example.com/team/base.git"
        );
        assert_eq!(super::resolved("git@example.com:team/shop", "../../other/base"), "git@example.com:other/base");
    }
}
