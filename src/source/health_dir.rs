//! Health scripts in a folder that is laid out like Argo CD's `resource_customizations`.

use std::path::{Component, Path};

use super::listing::Listing;
use super::{Input, checkout, files, git, repos, unusable_content};
use crate::health::script::{Script, Scripts};
use crate::model::{Diagnostic, repo_url};

/// A folder, or `URL//PATH?ref=REVISION` for one in a git repository. Also gives a warning if an older copy was used.
pub fn load(location: &Path) -> Result<(Scripts, Option<String>), Diagnostic> {
    let Some(text) = location.to_str().filter(|text| is_git_url(text)) else { return Ok((read(location)?, None)) };
    let (address, revision) = text.rsplit_once("?ref=").unwrap_or((text, "HEAD"));
    let after_scheme = address.find("://").map_or(0, |at| at + 4);
    let (url, inside) = match address.get(after_scheme..).and_then(|rest| rest.find("//")) {
        Some(at) => (&address[..after_scheme + at], &address[after_scheme + at + 2..]),
        None => (address, ""),
    };
    let shown = repo_url::without_credentials(url);
    let fix = "write it as URL//PATH?ref=REVISION, and check that git can fetch that URL";
    if Path::new(inside).components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(Diagnostic::new(format!("{inside} is no path inside {shown}")).fix(fix));
    }
    let cache = repos::cache()?;
    let (tree, warning) = match (git::fetch(&cache, url, revision), git::last_fetched(&cache, url, revision)) {
        (Ok(fetched), _) => (fetched.tree, None),
        (Err(_), Some(tree)) => {
            (tree, Some(format!("cannot fetch {shown}, so its health scripts are those fetched last")))
        }
        (Err(why), None) => {
            let why = repo_url::without_credentials(&why);
            return Err(
                Diagnostic::new(format!("cannot fetch the health scripts at {revision} of {shown}: {why}")).fix(fix)
            );
        }
    };
    if !tree.join(inside).is_dir() {
        return Err(Diagnostic::new(format!("{shown} has no folder {inside} at {revision}")).fix(fix));
    }
    Ok((read(&tree.join(inside))?, warning))
}

/// `git@host:path` is git's short form for SSH.
pub fn is_git_url(location: &str) -> bool {
    let host = location.split('/').next().unwrap_or_default();
    location.contains("://") || (host.contains('@') && host.contains(':'))
}

/// `GROUP/Kind/health.lua`, or `Kind/health.lua` for the core group. An underscore in a name is a wildcard.
fn read(folder: &Path) -> Result<Scripts, Diagnostic> {
    folder.read_dir().map_err(|error| checkout::unreadable(folder, &error))?;
    let script = |path: &Path| {
        let file = files::single(&Input::Path(path.to_owned()))?;
        let pattern = path
            .parent()
            .and_then(|parent| parent.strip_prefix(folder).ok())
            .unwrap_or(path)
            .to_string_lossy()
            .replace('_', "*");
        Ok(Script { pattern, label: file.label.to_string(), code: unusable_content::real_text(&file)?.into() })
    };
    let scripts: Vec<Script> = Listing::of(folder, None)
        .complete(None, |gap| gap.may_be_folder || gap.path.ends_with("health.lua"))?
        .iter()
        .filter(|path| path.ends_with("health.lua"))
        .map(|path| script(path))
        .collect::<Result<_, _>>()?;
    if scripts.is_empty() {
        return Err(Diagnostic::at(&checkout::path_label(folder), 0, "there is no health script here")
            .fix("lay them out as GROUP/Kind/health.lua"));
    }
    Ok(Scripts(scripts))
}
