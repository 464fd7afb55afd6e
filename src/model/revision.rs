//! What was deployed: a revision, and the commit that it came from.

use serde::{Deserialize, Serialize};

use super::app::{short_revision, short_revisions};

/// Stands in front of a checksum wherever a person could take it for a commit.
const CHECKSUM: &str = "checksum:";
/// Shorter prefixes would be confused with the numbers in Argo CD's history.
const SHORTEST_PREFIX: usize = 6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub sha: String,
    pub subject: String,
    pub author: String,
    /// The files that were read differ from the commit.
    pub dirty: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// The checksum of our manifests, or Argo CD's revisions joined by commas.
    pub revision: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
}

impl Commit {
    /// `4f2a9c1 "Raise the limit" by Ann`.
    pub fn describe(&self) -> String {
        let changes = if self.dirty { ", with uncommitted changes" } else { "" };
        format!("{} \"{}\" by {}{changes}", short_revision(&self.sha), self.subject, self.author)
    }
}

pub fn is_a_sha(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether a person who types `typed` means this id or hash.
pub fn is_abbreviated(whole: &str, typed: &str) -> bool {
    whole == typed || (typed.len() >= SHORTEST_PREFIX && whole.starts_with(typed) && !whole.contains('.'))
}

impl Revision {
    pub fn new(revision: &str, commit: Option<&Commit>) -> Self {
        Self { revision: revision.to_owned(), commit: commit.cloned() }
    }

    pub fn is_a_checksum(&self) -> bool {
        self.revision.len() == 64 && self.revision.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    fn clean_commit(&self) -> Option<&Commit> {
        self.commit.as_ref().filter(|commit| !commit.dirty)
    }

    /// `4f2a9c1` for a commit, `1.2.3` for a chart, and `checksum:6cd6a44` for manifests that no commit holds.
    pub fn label(&self) -> String {
        match self.clean_commit() {
            _ if !self.is_a_checksum() => short_revisions(&self.revision),
            Some(commit) => short_revision(&commit.sha).to_owned(),
            None => self.checksum_label(),
        }
    }

    pub fn checksum_label(&self) -> String {
        format!("{CHECKSUM}{}", short_revision(&self.revision))
    }

    /// The label, and what is known of the commit.
    pub fn describe(&self) -> String {
        match &self.commit {
            Some(commit) if short_revision(&commit.sha) == self.label() => commit.describe(),
            Some(commit) => format!("{}, from {}", self.label(), commit.describe()),
            None => self.label(),
        }
    }

    pub fn is_called(&self, typed: &str) -> bool {
        let typed = typed.strip_prefix(CHECKSUM).unwrap_or(typed);
        let shas = self.revision.split(',').chain(self.commit.iter().map(|commit| &*commit.sha));
        self.label() == typed || shas.into_iter().any(|whole| is_abbreviated(whole, typed))
    }

    /// A chart with random values has another checksum each time, so the same commit counts too.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let shas = self.clean_commit().zip(other.clean_commit());
        self.revision == other.revision || shas.is_some_and(|(ours, theirs)| ours.sha == theirs.sha)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_never_looks_like_a_commit() {
        let commit = |dirty| Commit { sha: "4f".repeat(20), subject: "s".into(), author: "a".into(), dirty };
        let label = |revision: &str, commit: Option<Commit>| Revision::new(revision, commit.as_ref()).label();
        let checksum = "6c".repeat(32);
        assert_eq!(label(&checksum, None), "checksum:6c6c6c6");
        assert_eq!(label(&checksum, Some(commit(true))), "checksum:6c6c6c6");
        assert_eq!(label(&checksum, Some(commit(false))), "4f4f4f4");
        assert_eq!(label(&format!("1.10.0-rc.1,{}", "ab".repeat(20)), None), "1.10.0-rc.1,abababa");
    }

    #[test]
    fn a_version_is_not_abbreviated() {
        let chart = Revision::new("1.10.12", None);
        assert!(chart.is_called("1.10.12") && !chart.is_called("1.10.1"));
    }
}
