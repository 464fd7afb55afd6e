//! What an Application has been synced to, and the mark that a rollback leaves in its operation.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::application::{Activity, Application, initiator, revisions};
use crate::drivers::rollback::Target;
use crate::model::JsonExt;
use crate::model::operation::OperationRecord;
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

    /// The repository and commit of its first source in git.
    pub fn first_commit(&self) -> Option<(&str, &str)> {
        let (source, sha) = self.sources.iter().zip(&self.revisions).find(|(_, revision)| is_a_sha(revision))?;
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
        let live = self.pinned_live();
        let bad: Vec<Revision> = known.iter().filter_map(|operation| Some(operation.rollback.clone()?.from)).collect();
        let target = |entry: &Value| {
            let pinned = Some(Pinned::of(entry)).filter(Pinned::is_complete)?;
            let revision = pinned.revisions.join(",");
            let mentions = known.iter().map(OperationRecord::deployed).chain(bad.iter().cloned());
            let commit = mentions.filter(|known| known.revision == revision).find_map(|known| known.commit);
            // A rollback of a parameter stays at its revision.
            let was_rolled_back = known.iter().any(|operation| {
                operation.revision != revision
                    && operation.rollback.as_ref().is_some_and(|it| it.from.revision == revision)
            });
            let target = Target {
                id: entry.int("/id").unwrap_or(0).to_string(),
                revision: Revision { revision, commit },
                operator: Operator { by: initiator(entry), user: None },
                synced_at: entry.text("/deployedAt").parse().ok()?,
                is_live: live.as_ref().is_some_and(|live| live.is_same_as(&pinned)),
                was_rolled_back,
            };
            Some((target, pinned))
        };
        self.json().list("/status/history").iter().rev().filter_map(target).collect()
    }

    /// Whether the source is still what the rollback came from.
    pub fn is_source_still_bad(&self, mark: &Mark) -> bool {
        let head = self.pinned_head();
        head.revisions.join(",") == mark.from.revision && head.sources_hash() == mark.from_sources
    }
}
