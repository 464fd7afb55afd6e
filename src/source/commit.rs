//! The commit that a checkout is at, and whether the files that were read differ from it.

use std::path::{Path, PathBuf};

use super::git;
use crate::model::revision::Commit;
use crate::model::{masking, text};

const LONGEST_TEXT: usize = 200;

/// `folder` is in a checkout, or is a bare repository.
pub fn describe(folder: &Path, revision: &str) -> Option<Commit> {
    let format = "--format=%H%x00%s%x00%an";
    let wanted = format!("{revision}^{{commit}}");
    let line =
        git::run(folder, &["log", "-1", "--no-show-signature", format, "--end-of-options", &wanted, "--"]).ok()?;
    let mut fields = line.split('\0');
    let sha = fields.next()?.to_owned();
    let mut words = fields.map(|words| text::clipped(&masking::credentials(words), LONGEST_TEXT));
    Some(Commit { sha, subject: words.next()?, author: words.next().unwrap_or_default(), dirty: false })
}

/// What cannot be checked is dirty, and so is a path of which git tracks nothing.
pub fn is_dirty(root: &Path, paths: &[PathBuf]) -> bool {
    let is_inside = |path: &PathBuf| path.canonicalize().ok().filter(|path| path.starts_with(root));
    let Some(paths) = paths.iter().map(is_inside).collect::<Option<Vec<PathBuf>>>() else { return true };
    let paths: Vec<String> = paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
    let ask = |arguments: &[&str]| {
        let paths = paths.iter().map(String::as_str);
        git::run(root, &["--literal-pathspecs"].iter().chain(arguments).copied().chain(paths).collect::<Vec<_>>())
    };
    ask(&["status", "--porcelain", "--untracked-files=normal", "--"]) != Ok(String::new())
        || ask(&["ls-files", "--error-unmatch", "--"]).is_err()
}

/// For PATHs: the commit of the checkout that the first is in. `read` is all that was read from disk.
pub fn of_paths(read: &[PathBuf]) -> Option<Commit> {
    let first = read.first()?.canonicalize().ok()?;
    let root = git::root_of(&first)?;
    describe(root, "HEAD").map(|commit| Commit { dirty: is_dirty(root, read), ..commit })
}
