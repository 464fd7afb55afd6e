//! What an Application has been synced to, and the mark that a rollback leaves in its operation.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::application::{Activity, Application, initiator, revisions, short};
use crate::drivers::rollback::Target;
use crate::model::JsonExt;
use crate::model::operation::{OperationRecord, RollbackRecord};
use crate::model::operator::Operator;
use crate::model::revision::{Commit, Revision, is_a_sha};

/// The name of the mark among an operation's `info`.
pub const MARK: &str = "wavedeck rollback";

/// Each source of an Application, and a revision for it. A change to a Helm parameter makes another of these.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pinned {
    pub revisions: Vec<String>,
    pub sources: Vec<Value>,
    /// They stand under `sources`, and not under `source`.
    pub is_multi_source: bool,
}

/// It is written together with the request, and goes with the next sync, which also ends the rollback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    /// The same for each sync of one rollback.
    pub began: Timestamp,
    #[serde(flatten)]
    pub operator: Operator,
    pub from: Revision,
    /// A hash of the sources that it came from.
    pub from_sources: String,
    /// The images that it took away.
    #[serde(default)]
    pub images: Vec<String>,
    #[serde(default)]
    pub commit: Option<Commit>,
    /// When the target was synced before. What existed by then was left unpruned, and stays now too.
    #[serde(default)]
    pub target_synced_at: Option<Timestamp>,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// A partial sync. Holds the steps that have been sent.
    Steps(Vec<String>),
    Sync,
    Prune,
}

impl Pinned {
    /// `holder` is an entry of the history, a request or a result.
    fn of(holder: &Value) -> Self {
        let several = holder.list("/sources");
        let one = Some(&holder["source"]).filter(|source| several.is_empty() && !source.text("/repoURL").is_empty());
        Self {
            revisions: revisions(holder).into_iter().map(str::to_owned).collect(),
            sources: several.iter().chain(one).cloned().collect(),
            is_multi_source: !several.is_empty(),
        }
    }

    pub fn is_complete(&self) -> bool {
        !self.sources.is_empty() && self.sources.len() == self.revisions.len()
    }

    pub fn to_revision(&self, commit: Option<&Commit>) -> Revision {
        Revision::new(&self.revisions.join(","), commit)
    }

    /// Without `targetRevision`, which only says where to look for the next commit.
    pub fn sources_hash(&self) -> String {
        let mut sources = self.sources.clone();
        sources.iter_mut().for_each(|source| drop(source.take_at(&["targetRevision"])));
        format!("{:.12x}", Sha256::digest(json!(sources).to_string()))
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.revisions == other.revisions && self.sources_hash() == other.sources_hash()
    }

    /// The repository and commit of its first source in git that `other` has at another commit, else of its first.
    pub fn commit_against(&self, other: Option<&Self>) -> Option<(&str, &str)> {
        let commits = self.sources.iter().zip(&self.revisions).enumerate().filter(|(_, (_, sha))| is_a_sha(sha));
        let is_shared = |at: usize, sha: &String| other.is_some_and(|other| other.revisions.get(at) == Some(sha));
        let (_, (source, sha)) = commits.min_by_key(|(at, (_, sha))| is_shared(*at, sha))?;
        Some((source.text("/repoURL"), sha))
    }

    /// Writes these into a sync request, as Argo CD's own rollback does.
    pub fn put_in(&self, request: &mut Value) {
        for field in ["revision", "revisions"] {
            request.take_at(&[field]);
        }
        if self.is_multi_source {
            request.put(&["revisions"], self.revisions.clone());
            request.put(&["sources"], self.sources.clone());
        } else if let Some((revision, source)) = self.revisions.first().zip(self.sources.first()) {
            request.put(&["revision"], &**revision);
            request.put(&["source"], source.clone());
        }
    }

    /// An Application's spec that has these sources, each at its revision.
    pub fn spec_from(&self, spec: &Value) -> Value {
        let (mut spec, mut sources) = (spec.clone(), self.sources.clone());
        for field in ["source", "sources", "sourceHydrator"] {
            spec.take_at(&[field]);
        }
        for (source, revision) in sources.iter_mut().zip(&self.revisions) {
            source.put(&["targetRevision"], &**revision);
        }
        match sources.first().filter(|_| !self.is_multi_source) {
            Some(only) => spec.put(&["source"], only.clone()),
            None => spec.put(&["sources"], sources),
        }
        spec
    }
}

impl Mark {
    pub fn of(request: &Value) -> Option<Self> {
        let info = request.list("/info").iter().find(|info| info["name"] == MARK)?;
        serde_json::from_str(info.text("/value")).ok()
    }

    pub fn to_record(&self) -> RollbackRecord {
        RollbackRecord { from: self.from.clone(), from_sources: self.from_sources.clone(), cause: None }
    }

    pub fn came_from(&self, pinned: &Pinned) -> bool {
        pinned.revisions.join(",") == self.from.revision && pinned.sources_hash() == self.from_sources
    }

    pub fn operation_id(&self) -> String {
        format!("rollback-{:.3}", self.began)
    }
}

impl Application {
    /// The request of the current or last operation.
    pub(super) fn request(&self) -> &Value {
        let json = self.json();
        if self.activity == Activity::Requested {
            &json["operation"]
        } else {
            &json["status"]["operationState"]["operation"]
        }
    }

    /// Set while the current or last operation is part of a rollback.
    pub fn rollback_mark(&self) -> Option<Mark> {
        Mark::of(self.request())
    }

    /// Whether the rollback that is marked has had its full sync.
    pub fn has_applied(&self, mark: &Mark) -> bool {
        let has_succeeded = !self.is_busy() && self.json().text("/status/operationState/phase") == "Succeeded";
        mark.stage == Stage::Prune || (mark.stage == Stage::Sync && has_succeeded)
    }

    pub fn has_unfinished_rollback(&self) -> bool {
        self.rollback_mark().is_some_and(|mark| !self.has_applied(&mark))
    }

    /// The sources of the spec, at the revisions that Argo CD last compared.
    pub fn pinned_head(&self) -> Pinned {
        let compared = Pinned::of(&self.json()["status"]["sync"]["comparedTo"]);
        let of_spec = Some(Pinned::of(&self.json()["spec"])).filter(|spec| !spec.sources.is_empty());
        Pinned { revisions: self.revisions().into_iter().map(str::to_owned).collect(), ..of_spec.unwrap_or(compared) }
    }

    /// What the current or last operation is for, though it may have applied only a part of that.
    pub fn pinned_live(&self) -> Option<Pinned> {
        let result = &self.json()["status"]["operationState"]["syncResult"];
        let is_dry_run = self.request().flag("/sync/dryRun");
        let has_result = self.activity != Activity::Requested && !is_dry_run;
        let of_operation = [has_result.then_some(result), (!is_dry_run).then_some(&self.request()["sync"])];
        let holders = of_operation.into_iter().flatten().chain(self.json().list("/status/history").last());
        let pinned = holders.map(Pinned::of).find(|pinned| !pinned.revisions.is_empty())?;
        // A request that names no source is for those of the spec.
        Some(if pinned.sources.is_empty() {
            Pinned { revisions: pinned.revisions, ..self.pinned_head() }
        } else {
            pinned
        })
    }

    /// Each entry of its history, newest first. `known` are operations that say more of them.
    pub fn history_targets(&self, known: &[OperationRecord]) -> Vec<(Target, Pinned)> {
        let live = self.pinned_live().filter(|_| !self.has_unfinished_rollback());
        let bad: Vec<Revision> = known.iter().filter_map(|operation| Some(operation.rollback.clone()?.from)).collect();
        let target = |entry: &Value| {
            let pinned = Some(Pinned::of(entry)).filter(Pinned::is_complete)?;
            let revision = pinned.revisions.join(",");
            let mentions = known.iter().map(OperationRecord::deployed).chain(bad.iter().cloned());
            let commit = mentions.filter(|known| known.revision == revision).find_map(|known| known.commit);
            let synced_at: Timestamp = entry.text("/deployedAt").parse().ok()?;
            // A later sync of it has cleared it.
            let later = known.iter().filter(|operation| operation.started_at >= synced_at);
            let was_rolled_back = later
                .filter_map(|operation| operation.rollback.as_ref())
                .any(|rollback| rollback.from.revision == revision && rollback.from_sources == pinned.sources_hash());
            let target = Target {
                id: entry.int("/id").unwrap_or(0).to_string(),
                revision: Revision { revision, commit },
                operator: Operator { by: initiator(entry), user: None },
                synced_at,
                is_live: live.as_ref().is_some_and(|live| live.is_same_as(&pinned)),
                was_rolled_back,
            };
            Some((target, pinned))
        };
        self.json().list("/status/history").iter().rev().filter_map(target).collect()
    }

    /// Whether the source is still what the rollback came from.
    pub fn is_source_still_bad(&self, mark: &Mark) -> bool {
        mark.came_from(&self.pinned_head())
    }

    /// How it differs otherwise, to follow "The source".
    pub fn source_change(&self, mark: &Mark) -> String {
        match self.revisions() {
            revisions if revisions.join(",") == mark.from.revision => "has other parameters now".into(),
            revisions => format!("has moved on to {}", short(&revisions)),
        }
    }

    /// What it has been synced to, oldest first.
    pub(super) fn pinned_history(&self) -> Vec<Pinned> {
        self.json().list("/status/history").iter().map(Pinned::of).chain(self.pinned_live()).collect()
    }
}
