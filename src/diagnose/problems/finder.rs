//! Diagnoses each suspect, and joins those that have the same root cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::changes::{self, Change};
use super::helm;
use super::operations::{self, AppTrouble};
use super::problem::Problem;
use super::suspects::Suspects;
use crate::diagnose::facts::Facts;
use crate::diagnose::terminating;
use crate::diagnose::why::{self, Cause, Explanation, Recovery};
use crate::health::{self, Status};
use crate::model::record::Record;
use crate::model::webhook::Webhook;
use crate::model::{JsonExt, Object, ObjectId, kinds, text};

/// What is slow but has no known fault is reported after this, which is a Deployment's usual progress deadline.
const PATIENCE: Duration = Duration::from_secs(600);
/// What a controller that runs gets to remove its finalizer, or to pick up a request.
const SHORT_PATIENCE: Duration = Duration::from_secs(60);

/// Keep one from look to look: it remembers which objects are well.
#[derive(Default)]
pub struct Finder {
    suspects: Suspects,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// The most pressing first.
    pub problems: Vec<Problem>,
    /// All that is being deleted, stuck or not.
    pub terminating: Vec<ObjectId>,
    /// Something may become a problem, or stop being one, with no change in the cluster.
    pub depends_on_time: bool,
}

struct Rows<'a> {
    facts: Facts<'a>,
    by_key: BTreeMap<String, Problem>,
    depends_on_time: bool,
}

impl Finder {
    /// `troubles` and `changes` are those of the apps that Argo CD runs.
    pub fn find(
        &mut self,
        facts: Facts<'_>,
        state_namespace: &str,
        troubles: Vec<AppTrouble>,
        changes: Vec<Change>,
    ) -> Findings {
        let (suspects, depends_on_time) = self.suspects.among(facts);
        let mut rows = Rows { facts, by_key: BTreeMap::new(), depends_on_time };
        let tree = terminating::tree(facts.view);
        let terminating =
            tree.iter().filter(|entry| entry.object.is_terminating()).map(|entry| entry.object.id().clone()).collect();
        let deleted = tree.iter().filter(|entry| entry.depth == 0);
        let deleted = deleted.filter_map(|entry| facts.view.lookup(entry.object.id()).object());
        // Argo CD's driver knows better what the deletion of an Application waits for.
        let deleted =
            deleted.filter(|object| troubles.iter().all(|trouble| trouble.definition.as_ref() != Some(object.id())));
        let subjects = suspects.into_iter().map(|suspect| facts.workload_of(suspect)).chain(deleted);
        let subjects: BTreeMap<&ObjectId, &Object> = subjects.map(|subject| (subject.id(), subject)).collect();
        // A hook that failed stays behind, and matters only until its app's next operation.
        for subject in subjects
            .into_values()
            .filter(|subject| subject.hook().is_none() || subject.app().is_none() || subject.is_terminating())
        {
            rows.add_object(subject);
        }

        let records: Vec<Record> = facts.view.inventory.records().collect();
        for trouble in operations::troubles(facts, &records, state_namespace).into_iter().chain(troubles) {
            rows.add_app(trouble);
        }
        for (release, cause) in helm::pending(facts) {
            let row = rows.row(&cause, &Explanation::of(None), None);
            row.objects.insert(release.secret.id().clone());
            row.blocks.push(format!("helm upgrade {}", release.name));
        }

        let mut problems: Vec<Problem> = rows.by_key.into_values().collect();
        let mut changes =
            if problems.is_empty() { Vec::new() } else { [changes, changes::all(facts, &records)].concat() };
        changes.sort_by_key(|change| change.at);
        for problem in &mut problems {
            if problem.objects.len() > 1 {
                problem.objects.retain(|id| id.kind != kinds::NODE);
            }
            problem.changes = changes::before(problem, &changes);
        }
        problems.sort_by_key(|it| {
            (it.is_a_deletion, Reverse(it.objects.len().max(1)), it.blocks.is_empty(), Reverse(it.since))
        });
        Findings { problems, terminating, depends_on_time: rows.depends_on_time }
    }
}

/// How long a cause must have lasted to be a problem. None for one that never is.
fn patience(cause: &Cause, is_degraded: bool, is_deleted: bool) -> Option<Duration> {
    Some(match (cause.code, cause.recovery) {
        ("paused" | "not-updated" | "node-cordoned" | "sync-window" | "auto-sync-skipped", _) => return None,
        (_, Recovery::Likely) if !is_deleted => return None,
        ("unknown" | "unclassified" | "cannot-see", _) if is_degraded => Duration::ZERO,
        ("waiting-for-a-person" | "dependency" | "no-address", _) | (_, Recovery::Likely | Recovery::Unknown) => {
            PATIENCE
        }
        ("unclassified", _) if cause.root.object.as_ref().is_some_and(|id| kinds::is_custom(&id.kind)) => PATIENCE,
        (
            "finalizer" | "no-operator" | "operator-fails" | "argocd-not-started" | "argocd-terminating"
            | "delete-hook",
            Recovery::Possible,
        ) => SHORT_PATIENCE,
        _ => Duration::ZERO,
    })
}

impl<'a> Rows<'a> {
    fn root_of(&self, cause: &Cause) -> Option<&'a Object> {
        self.facts.view.lookup(cause.root.object.as_ref()?).object()
    }

    /// The causes that have lasted long enough. `subject` is the object that was explained.
    fn due<'e>(&mut self, explanation: &'e Explanation, subject: Option<&Object>) -> Vec<&'e Cause> {
        let mut due = Vec::new();
        for cause in explanation.causes() {
            let involved = || subject.into_iter().chain(self.root_of(cause));
            let is_degraded = cause.code == "argocd-health"
                || involved().any(|object| !object.is_terminating() && health::of(object).status == Status::Degraded);
            let deleted_at = involved().filter_map(Object::deleted_at).max();
            let since = deleted_at.or(cause.root.since).or(explanation.since);
            let lasted = since.map(|since| self.facts.elapsed(since)).unwrap_or_default();
            match patience(cause, is_degraded, deleted_at.is_some()) {
                Some(patience) if lasted >= patience || cause.code == "argocd-health" => due.push(cause),
                Some(_) => self.depends_on_time = true,
                None => self.depends_on_time |= cause.recovery == Recovery::Likely,
            }
        }
        due
    }

    fn row(&mut self, cause: &Cause, explanation: &Explanation, trouble: Option<&AppTrouble>) -> &mut Problem {
        let (app, cluster) = (trouble.map(|it| &it.app), trouble.and_then(|it| it.cluster.clone()));
        let owner = self.root_of(cause).map(|root| self.facts.workload_of(root).id());
        let (key, headline) = match (&cause.root.shared, owner, &cause.root.predicate) {
            (Some(words), ..) => (words.clone(), words.clone()),
            (None, Some(id), Some(predicate)) if kinds::is_workload(&id.kind) => {
                (format!("{id} {}", cause.code), format!("{}/{} {predicate}", id.namespace, id.name))
            }
            (None, Some(id), Some(predicate)) => (format!("{id} {}", cause.code), format!("{id} {predicate}")),
            // One quota refuses the pods of many workloads.
            (None, Some(id), None) if ["quota", "admission-refusal"].contains(&cause.code) => {
                let words = format!("{}: {}", id.namespace, cause.summary);
                (words.clone(), words)
            }
            (None, Some(id), None) => (format!("{id} {}", cause.code), cause.summary.clone()),
            (None, None, _) => {
                let name = app.map(|app| format!("{app}: ")).unwrap_or_default();
                (format!("{name}{}", cause.code), format!("{name}{}", cause.summary))
            }
        };
        let key = if let Some(cluster) = &cluster { format!("{key} in {cluster}") } else { key };
        let since = cause.root.since.or(explanation.since);
        let is_first = explanation.cause.as_ref().is_some_and(|first| std::ptr::eq(first, cause));
        let row = self.by_key.entry(key.clone()).or_insert_with(|| Problem {
            key,
            headline,
            cause: cause.clone(),
            chain: if is_first { explanation.chain.clone() } else { Vec::new() },
            objects: BTreeSet::new(),
            apps: BTreeSet::new(),
            cluster,
            destinations: BTreeSet::new(),
            since,
            blocks: Vec::new(),
            changes: Vec::new(),
            is_a_deletion: false,
        });
        // Reached from something that it breaks, a cause may be a guess. Found in the object itself, it is not.
        if row.cause.is_guess && !cause.is_guess {
            row.cause = cause.clone();
        }
        row.since = row.since.into_iter().chain(since).min();
        row
    }

    fn add_object(&mut self, subject: &'a Object) {
        let (facts, explanation) = (self.facts, why::explain(self.facts.view, subject, self.facts.now));
        let top = facts.lineage(subject).last().unwrap_or(subject);
        for cause in self.due(&explanation, Some(subject)) {
            let row = self.row(cause, &explanation, None);
            row.is_a_deletion = subject.is_terminating() && (row.is_a_deletion || row.objects.is_empty());
            row.since = row.since.into_iter().chain(subject.deleted_at().filter(|_| row.is_a_deletion)).min();
            row.objects.insert(top.id().clone());
            row.apps.extend(facts.lineage(subject).filter_map(Object::app).cloned());
            row.block(what_it_serves(subject));
        }
    }

    fn add_app(&mut self, trouble: AppTrouble) {
        let facts = self.facts;
        for cause in self.due(&trouble.explanation, None) {
            let top = self.root_of(cause).and_then(|root| facts.lineage(root).last());
            let row = self.row(cause, &trouble.explanation, Some(&trouble));
            if row.objects.is_empty() {
                row.objects.extend(top.map(Object::id).or(trouble.definition.as_ref()).cloned());
            }

            row.apps.insert(trouble.app.clone());
            row.destinations.insert(trouble.destination.clone());
            row.block(trouble.blocks.iter().cloned());
            row.is_a_deletion &= trouble.blocks.is_empty();
        }
    }
}

impl Problem {
    fn block(&mut self, blocked: impl IntoIterator<Item = String>) {
        for words in blocked {
            if !self.blocks.contains(&words) {
                self.blocks.push(words);
            }
        }
    }
}

/// What cannot happen in the cluster while this object is down.
fn what_it_serves(object: &Object) -> Option<String> {
    if object.id().kind == kinds::API_SERVICE {
        return Some("every namespace deletion".into());
    } else if !kinds::WEBHOOKS.contains(&object.id().kind) {
        return None;
    }
    let strict =
        object.json().list("/webhooks").iter().filter(|spec| Webhook { configuration: object, spec }.fails_closed());
    let resources = strict.flat_map(|spec| spec.list("/rules")).flat_map(|rule| rule.list("/resources"));
    let names: BTreeSet<&str> =
        resources.map(|name| if name.text("").starts_with('*') { "anything" } else { name.text("") }).collect();
    (!names.is_empty()).then(|| format!("writes of {}", text::some_of(names, 3)))
}
