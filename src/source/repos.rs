//! Where a `repoURL` is read from: a checkout on disk, else the cache.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use etcetera::BaseStrategy;

use super::checkout::{self, Checkout, Place};
use super::{Source, commit, git, submodules};
use crate::model::app::short_revision;
use crate::model::revision::{Commit, is_a_sha};
use crate::model::text::shell_word;
use crate::model::version_range::VersionRange;
use crate::model::{Diagnostic, repo_url};

type Outcome = Result<Arc<Checkout>, Diagnostic>;

pub struct Repos<'a> {
    source: &'a Source,
    /// The remotes of the checkouts that we or the PATHs are in, each with its name and its checkout.
    local: OnceLock<Vec<(String, String, PathBuf)>>,
    /// Each repository and revision is opened once, however many apps use it.
    opened: Mutex<HashMap<[String; 2], Arc<OnceLock<Outcome>>>>,
}

pub fn cache() -> Result<PathBuf, Diagnostic> {
    let folders = etcetera::choose_base_strategy()
        .map_err(|_| Diagnostic::new("there is no home folder for the cache").fix("set HOME"))?;
    Ok(folders.cache_dir().join("wavedeck"))
}

impl<'a> Repos<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, local: OnceLock::new(), opened: Mutex::default() }
    }

    pub fn open(&self, url: &str, revision: &str) -> Outcome {
        let revision = if revision.is_empty() { "HEAD" } else { revision };
        let cell = self
            .opened
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry([repo_url::with_port(url), revision.to_owned()])
            .or_default()
            .clone();
        cell.get_or_init(|| self.find(url, revision).map(Arc::new)).clone()
    }

    pub fn commit(&self, url: &str, sha: &str, may_fetch: bool) -> Option<Commit> {
        let stores = self.on_disk(url).into_iter().chain(cache().ok().map(|cache| git::store_of(&cache, url)));
        let known = stores.filter(|folder| folder.is_dir()).find_map(|folder| commit::describe(&folder, sha));
        known.or_else(|| may_fetch.then(|| self.open(url, sha).ok()?.description.clone())?)
    }

    fn mapped(&self, name: &str) -> Option<&PathBuf> {
        let mut map = self.source.repo_map.iter();
        map.rfind(|(mapped, _)| mapped == name || repo_url::canonical(mapped) == name).map(|(_, folder)| folder)
    }

    fn found(&self, name: &str) -> Option<&(String, String, PathBuf)> {
        self.local.get_or_init(|| self.local_remotes()).iter().find(|(known, ..)| known == name)
    }

    fn on_disk(&self, url: &str) -> Option<PathBuf> {
        let name = repo_url::canonical(url);
        self.mapped(&name).or_else(|| Some(&self.found(&name)?.2))?.canonicalize().ok()
    }

    fn find(&self, url: &str, revision: &str) -> Result<Checkout, Diagnostic> {
        let name = repo_url::canonical(url);
        let real = |folder: &Path| folder.canonicalize().map_err(|error| checkout::unreadable(folder, &error));
        let at_head = |root: PathBuf, name: &str| {
            let description = commit::describe(&root, "HEAD");
            let commit = description.as_ref().map(|commit| commit.sha.clone()).unwrap_or_default();
            Checkout { root, name: name.to_owned(), commit, description, place: Place::Mapped, lacks: None }
        };
        if !self.source.is_exact {
            if let Some(folder) = self.mapped(&name) {
                return Ok(at_head(real(folder)?, &name));
            } else if let Some((_, remote, root)) = self.found(&name) {
                let checkout = at_head(root.clone(), &name);
                return Ok(Checkout {
                    place: Place::Found(difference(root, remote, revision, &checkout.commit)),
                    ..checkout
                });
            }
        }
        let cache = cache()?;
        // A branch in a checkout may be behind, but a commit is the same everywhere.
        let local = self.on_disk(url).filter(|folder| is_a_sha(revision) && git::commit_of(folder, revision).is_some());
        let origin = local.map_or(url.to_owned(), |folder| folder.to_string_lossy().into_owned());
        let fetched = git::fetch(&cache, &origin, revision)
            .and_then(|fetched| Ok((submodules::fill_in(&cache, url, &fetched, 0)?, fetched.commit)));
        let ((tree, lacks), commit) = fetched.map_err(|why| {
            Diagnostic::new(format!("cannot fetch {revision} of {name}: {why}"))
                .fix(format!("check that git can fetch it, or add --repo-map {}=DIR", shell_word(&name)))
        })?;
        let description = commit::describe(&git::store_of(&cache, &origin), &commit);
        Ok(Checkout { root: real(&tree)?, name, commit, description, place: Place::Cache, lacks })
    }

    fn local_remotes(&self) -> Vec<(String, String, PathBuf)> {
        let paths = [self.source.paths(), self.source.nearby.clone(), vec![".".into()]].concat();
        let mut roots: Vec<PathBuf> =
            paths.iter().filter_map(|path| Some(git::root_of(&path.canonicalize().ok()?)?.to_owned())).collect();
        roots.dedup();
        roots
            .iter()
            .flat_map(|root| {
                git::remotes(root).into_iter().map(|(remote, url)| (repo_url::canonical(&url), remote, root.clone()))
            })
            .collect()
    }
}

/// `HEAD` is the remote's default branch, where the checkout knows which that is.
fn difference(root: &Path, remote: &str, revision: &str, commit: &str) -> Option<String> {
    let default_branch = || git::run(root, &["symbolic-ref", "--short", &format!("refs/remotes/{remote}/HEAD")]).ok();
    let branch = (revision == "HEAD").then(default_branch).flatten();
    let tag = VersionRange::of_revision(revision)
        .and_then(|range| Some(range.highest(git::run(root, &["tag", "--list"]).ok()?.lines())?.to_owned()));
    let branch = branch.as_deref().and_then(|branch| branch.strip_prefix(&format!("{remote}/")));
    let wanted = branch.or(tag.as_deref()).unwrap_or(revision);
    if ![wanted.to_owned(), format!("{remote}/{wanted}")]
        .iter()
        .any(|name| git::commit_of(root, name).as_deref() == Some(commit))
    {
        return Some(format!("is at {}, and not at the targetRevision {revision}", short_revision(commit)));
    }
    let upstream = if wanted == "HEAD" { "@{upstream}".to_owned() } else { format!("refs/remotes/{remote}/{wanted}") };
    let missing = git::commit_of(root, &upstream)
        .map(|newest| git::run(root, &["rev-list", "--count", &format!("HEAD..{newest}"), "--"]));
    match missing.transpose() {
        Ok(Some(count)) if count != "0" => return Some(format!("is behind the targetRevision {revision} of {remote}")),
        Ok(_) => {}
        Err(why) => return Some(format!("cannot be compared with {remote}: {why}")),
    }
    match git::run(root, &["status", "--porcelain", "--untracked-files=no"]) {
        Ok(changes) => (!changes.is_empty()).then(|| "is dirty: it has uncommitted changes".into()),
        Err(why) => Some(format!("cannot be checked for changes: {why}")),
    }
}
