//! What we ask of git.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use super::program;
use crate::model::repo_url;
use crate::model::version_range::VersionRange;

fn command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // A prompt would land on the UI's terminal, and `status` must not write to the user's index.
    command.arg("-C").arg(folder).env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0");
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

pub fn run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = program::run(command(folder).args(arguments)).map_err(|failure| failure.to_string())?;
    Ok(String::from_utf8_lossy(&output).trim_end().to_owned())
}

pub fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    File,
    Link,
    Submodule,
}

pub struct IndexEntry {
    /// From the root of the checkout.
    pub path: PathBuf,
    pub kind: EntryKind,
    /// Git does not expect it in the working tree.
    pub is_skipped: bool,
}

/// What the index has at or below this path.
pub fn index(root: &Path, inside: &Path) -> Result<Vec<IndexEntry>, String> {
    let mut list = command(root);
    list.args(["--literal-pathspecs", "ls-files", "--stage", "-t", "-z", "--"]);
    list.arg(if inside.as_os_str().is_empty() { Path::new(".") } else { inside });
    let output = program::run(&mut list).map_err(|failure| failure.to_string())?;
    let entry = |line: &str| {
        let (about, path) = line.split_once('\t')?;
        let kind = match about.split(' ').nth(1)? {
            "120000" => EntryKind::Link,
            "160000" => EntryKind::Submodule,
            _ => EntryKind::File,
        };
        Some(IndexEntry { path: path.into(), kind, is_skipped: about.starts_with('S') })
    };
    let entries: Option<_> = String::from_utf8_lossy(&output).split_terminator('\0').map(entry).collect();
    entries.ok_or_else(|| "git ls-files printed something unexpected".into())
}

/// For when git itself cannot be asked. In a worktree or a submodule, `.git` is a file that names the real folder.
pub fn may_be_sparse(root: &Path) -> bool {
    let pointer = fs::read_to_string(root.join(".git")).unwrap_or_default();
    root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim)).join("info/sparse-checkout").exists()
}

/// Each remote's name and URL.
pub fn remotes(root: &Path) -> Vec<(String, String)> {
    let settings = run(root, &["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
    let remote = |line: &str| {
        line.strip_prefix("remote.")?.split_once(".url ").map(|(name, url)| (name.to_owned(), url.to_owned()))
    };
    settings.lines().filter_map(remote).collect()
}

pub fn commit_of(folder: &Path, revision: &str) -> Option<String> {
    run(folder, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]).ok()
}

pub fn short_hash(text: &str) -> String {
    format!("{:.16x}", Sha256::digest(text))
}

fn home_of(cache: &Path, url: &str) -> PathBuf {
    cache.join("git").join(short_hash(&repo_url::with_port(url)))
}

/// The bare repository into which this one is fetched.
pub fn store_of(cache: &Path, url: &str) -> PathBuf {
    home_of(cache, url).join("store")
}

/// The file that names the commit which this revision was at when it was last fetched.
fn note_of(home: &Path, revision: &str) -> PathBuf {
    home.join(format!("revision-{}", short_hash(revision)))
}

/// The folder that [`fetch`] last gave for this revision.
pub fn last_fetched(cache: &Path, url: &str, revision: &str) -> Option<PathBuf> {
    let home = home_of(cache, url);
    let commit = fs::read_to_string(note_of(&home, revision)).ok().filter(|commit| !commit.is_empty())?;
    Some(home.join(commit)).filter(|tree| tree.is_dir())
}

pub struct Fetched {
    pub commit: String,
    /// Holds its files, and is never changed.
    pub tree: PathBuf,
    store: PathBuf,
}

/// The path, commit and URL of each submodule that has all three.
pub fn submodules(fetched: &Fetched) -> Result<Vec<(String, String, String)>, String> {
    let settings =
        run(&fetched.store, &["config", "--null", "--list", "--blob", &format!("{}:.gitmodules", fetched.commit)])?;
    let settings: Vec<(&str, &str)> = settings.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let url_of = |path: &str| {
        let name = settings.iter().find_map(|(key, value)| key.strip_suffix(".path").filter(|_| *value == path))?;
        settings.iter().find_map(|(key, value)| (key.strip_suffix(".url")? == name).then_some(*value))
    };
    let submodule = |entry: &str| {
        let (commit, path) = entry.strip_prefix("160000 commit ")?.split_once('\t')?;
        Some((path.to_owned(), commit.to_owned(), url_of(path)?.to_owned()))
    };
    Ok(run(&fetched.store, &["ls-tree", "-r", "-z", &fetched.commit])?.split('\0').filter_map(submodule).collect())
}

/// The highest tag in a range such as `1.*`. As in Argo CD, a name that no tag fits is tried as it stands.
fn tag_in_range(folder: &Path, url: &str, revision: &str) -> Result<Option<String>, String> {
    let Some(range) = VersionRange::of_revision(revision) else { return Ok(None) };
    let listed = run(folder, &["ls-remote", "--tags", "--refs", "--", url])?;
    let tags = listed.lines().filter_map(|line| Some(line.split_once("\trefs/tags/")?.1));
    Ok(range.highest(tags).map(|tag| format!("refs/tags/{tag}")))
}

/// Fetches a revision into the cache.
pub fn fetch(cache: &Path, url: &str, written: &str) -> Result<Fetched, String> {
    if url.starts_with('-') {
        return Err("its URL starts with a dash".into());
    }
    let home = home_of(cache, url);
    let (store, unwritable) = (store_of(cache, url), |error| format!("cannot write to {}: {error}", home.display()));
    fs::create_dir_all(&store).map_err(unwritable)?;
    let lock = fs::File::create(home.join("lock")).and_then(|lock| lock.lock().map(|()| lock)).map_err(unwritable)?;
    run(&store, &["init", "--quiet", "--bare"])?;

    let tag = tag_in_range(&store, url, written)?;
    let revision = tag.as_deref().unwrap_or(written);
    if revision.starts_with('-') || revision.contains([':', '*', '^', '~', ' ', '<', '>']) {
        return Err(format!("{revision:?} is no branch, tag or commit, and no tag is in that range"));
    }
    let is_a_hash = revision.len() >= 7 && revision.chars().all(|c| c.is_ascii_hexdigit());
    let fetch = |arguments: &[&str]| run(&store, &[&["fetch", "--quiet", "--force", "--no-tags"], arguments].concat());
    let commit = match commit_of(&store, revision).filter(|_| is_a_hash) {
        Some(cached) => Some(cached),
        None => match fetch(&["--depth=1", "--", url, &format!("{revision}:refs/wavedeck/wanted")]) {
            Ok(_) => commit_of(&store, "refs/wavedeck/wanted"),
            // A server gives out no commit by a short hash, so that takes the history.
            Err(_) if is_a_hash => {
                fetch(&["--depth=2147483647", "--", url, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"])
                    .map(|_| commit_of(&store, revision))?
            }
            Err(why) => return Err(why),
        },
    };
    let commit = commit.ok_or_else(|| format!("it has no commit {revision}"))?;
    let tree = home.join(&commit);
    if !tree.exists() {
        let draft = tempfile::tempdir_in(&home).map_err(unwritable)?;
        let mut export = command(&store);
        export.env("GIT_INDEX_FILE", draft.path().with_extension("index")).arg("--work-tree").arg(draft.path());
        // The user's own settings must not leave files out, or write links as text.
        export.args(["-c", "core.symlinks=true", "-c", "core.sparseCheckout=false"]);
        let exported = program::run(export.args(["read-tree", "--reset", "-u", &commit]));
        fs::remove_file(draft.path().with_extension("index")).ok();
        exported.map_err(|failure| failure.to_string())?;
        fs::rename(draft.path(), &tree).map_err(unwritable)?;
    }
    fs::write(note_of(&home, written), &commit).map_err(unwritable)?;
    drop(lock);
    Ok(Fetched { commit, tree, store })
}
