//! Puts each app's history together from its record, its Application and its archive.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::state::Workspace;
use crate::cluster::{Detail, scan, unreadable};
use crate::diagnose::problems::Problem;
use crate::drivers::history;
use crate::model::archive::{ActionRecord, Archive};
use crate::model::masking::SecretValues;
use crate::model::operation::{OperationKind, OperationRecord, Verdict};
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic, WatchScope, kinds, pod_spec, text};
use crate::report::{AppHistory, Event, Report};

#[derive(Default)]
pub struct History {
    /// Newest first.
    pub operations: Vec<OperationRecord>,
    /// Oldest first.
    pub actions: Vec<ActionRecord>,
    /// Says so if the archive could not be read.
    pub warning: Option<String>,
}

impl History {
    fn new(own: Vec<OperationRecord>, archive: Result<Archive, Diagnostic>) -> Self {
        match archive {
            Ok(archive) => Self { operations: archive.merged_with(own), actions: archive.actions, warning: None },
            Err(problem) => {
                let warning =
                    Some(format!("what was done to it outside its operations is unknown: {}", problem.message));
                Self { operations: own, actions: Vec::new(), warning }
            }
        }
    }
}

type Histories = BTreeMap<Option<AppName>, AppHistory>;

impl Workspace {
    /// From what is watched.
    pub fn history(&self, app: &AppName) -> History {
        let stored =
            self.direct_for(app).objects().lookup(&Archive::id(Some(app), &self.settings.state_namespace)).object();
        let archive = stored.map_or(Ok(Archive::new(Some(app))), |stored| Archive::read(stored, self.time()));
        History::new(self.app(app).map(|app| app.operations()).unwrap_or_default(), archive)
    }

    /// `record` is None for an app that does not exist, which may have been deleted.
    pub async fn read_history(&self, app: &AppName, record: Option<&Record>) -> History {
        let own = record.into_iter().flat_map(Record::operations).cloned().collect();
        let mut history = History::new(own, history::read(&self.api, &self.settings, app).await);
        if let Some(application) = self.argocd.apps().get(app) {
            self.argocd.describe_commits(application, history.operations.iter_mut()).await;
        }
        history
    }

    /// For these apps, or with none for all. `home` is where to look for a user who may not look everywhere.
    pub async fn report(&mut self, apps: &[AppName], period: Duration, home: &str) -> Result<Report, Diagnostic> {
        self.api.known_catalog().await.map_err(|error| unreadable(&error))?;
        let now = self.time();
        let (since, mut unseen) = (now.saturating_sub(period).unwrap_or(now), Vec::new());
        let mut histories = self.all_histories(since, &mut unseen).await;
        let index = self.until_applications_are_listed().await;
        let mut named = BTreeSet::new();
        for app in apps {
            let name = index.find(app).map_or(app, |(name, _)| name);
            if !histories.contains_key(&Some(name.clone())) {
                let names = histories.keys().flatten().map(AppName::as_str);
                let near = text::nearest(app.as_str(), names).map(|near| format!("did you mean {near}?"));
                let problem = Diagnostic::new(format!("there is no app {app}, and no history of one"));
                return Err(problem.fix(unseen.pop().or(near).unwrap_or("run wavedeck status to list the apps".into())));
            }
            named.insert(name.clone());
        }
        let is_wanted = |app: Option<&AppName>| named.is_empty() || app.is_some_and(|app| named.contains(app));
        for (app, history) in histories.iter_mut().filter(|(app, _)| is_wanted(app.as_ref())) {
            history.is_reported = true;
            let Some(app) = app else { continue };
            if let Some(application) = index.apps.get(app) {
                let recent = history.operations.iter_mut().filter(|operation| operation.last_heard() >= since);
                self.argocd.describe_commits(&application.with_object(application.object.unpacked()), recent).await;
            }
            let oldest =
                history.operations.last().filter(|oldest| history.operations.len() >= 10 && oldest.started_at > since);
            unseen.extend(
                oldest.map(|oldest| format!("the history of {app} may not reach back beyond {:.0}", oldest.started_at)),
            );
        }
        let found = self.find_problems([home.to_owned()].into(), true).await?;
        let is_of_wanted = |problem: &&Problem| named.is_empty() || problem.apps.iter().any(|app| named.contains(app));
        let problems: Vec<_> = found.findings.problems.iter().filter(is_of_wanted).collect();
        let kinds = text::some_of(found.unseen_in(None), 12);
        unseen.extend(
            (!kinds.is_empty())
                .then(|| format!("something may still be broken among these, which cannot be seen: {kinds}")),
        );

        let mut report =
            Report { unseen, ..Report::new(&histories.into_values().collect::<Vec<_>>(), &problems, since, now) };
        for entry in report.timeline.iter_mut().chain(&mut report.open) {
            let other = entry.app.as_ref().and_then(|app| index.apps.get(app)?.overview.cluster.as_ref());
            entry.cluster.clone_from(other.unwrap_or(&self.settings.cluster.0));
        }
        let quoted: BTreeSet<AppName> = report
            .timeline
            .iter()
            .chain(&report.open)
            .filter(|entry| entry.event != Event::Began)
            .filter_map(|entry| entry.app.clone())
            .collect();
        let secrets = found
            .inventory
            .of_kind(&kinds::SECRET, "")
            .filter(|secret| secret.app().is_some_and(|app| quoted.contains(app)));
        let pods =
            problems.iter().filter_map(|problem| found.inventory.lookup(problem.cause.root.object.as_ref()?).object());
        let ids = secrets.map(|secret| secret.id().clone()).chain(pods.flat_map(pod_spec::secrets_of)).collect();
        let mut values = SecretValues::default();
        scan::add_secret_values(&self.api, &ids, &mut values).await;
        report.hide(&values);
        Ok(report)
    }

    async fn all_histories(&mut self, since: Timestamp, unseen: &mut Vec<String>) -> Histories {
        let scope = WatchScope::new(kinds::CONFIG_MAP, &self.settings.state_namespace);
        let stored = scan::list(&self.api, &scope, Detail::Whole).await.unwrap_or_else(|error| {
            unseen.push(format!("wavedeck's own records and archives cannot be read: {}", error.summary()));
            Vec::new()
        });
        let (mut histories, mut archives, mut records) = (Histories::new(), BTreeMap::new(), BTreeMap::new());
        for config_map in &stored {
            let read = match () {
                () if Record::is_stored_in(config_map) => {
                    Record::read(config_map).map(|record| drop(records.insert(record.app.clone(), record)))
                }
                () if Archive::is_stored_in(config_map) => Archive::read(config_map, self.time())
                    .map(|archive| drop(archives.insert(archive.app.clone(), archive))),
                () => Ok(()),
            };
            unseen.extend(read.err().map(|problem| problem.message));
        }
        let index = self.until_applications_are_listed().await;
        unseen.extend(index.visibility_warning());
        let names = records.keys().chain(index.apps.keys()).cloned().map(Some).chain(archives.keys().cloned());
        for app in names.collect::<BTreeSet<_>>() {
            let archive = archives.remove(&app).unwrap_or_else(|| Archive::new(app.as_ref()));
            let record = app.as_ref().and_then(|app| records.get(app));
            let application =
                app.as_ref().and_then(|app| index.apps.get(app)).map(|it| it.with_object(it.object.unpacked()));
            let joined = application.as_ref().map(|application| application.history_with(record));
            let operations = archive
                .merged_with(joined.as_ref().or(record).into_iter().flat_map(Record::operations).cloned().collect());
            let mut history = AppHistory {
                app: app.clone(),
                is_reported: false,
                healthy_at: operations
                    .iter()
                    .filter(|it| it.last_heard() >= since && has_passed_our_gates(it))
                    .filter_map(|it| it.finished_at)
                    .collect(),
                needs: record.iter().flat_map(|record| &record.relations.needs).map(|need| need.app.clone()).collect(),
                exists: record.is_some(),
                is_deleting: record.is_some_and(|record| record.deleting),
                is_rolled_back: true,
                paused: None,
                actions: archive.actions,
                operations,
            };
            application.inspect(|application| application.complete_history(&mut history));
            histories.insert(app, history);
        }
        histories
    }
}

/// A whole sync of our own engine, in which every health wait was seen to its end.
fn has_passed_our_gates(operation: &OperationRecord) -> bool {
    operation.action == OperationKind::Sync
        && operation.has_succeeded()
        && !operation.is_partial
        && operation.deployed().is_a_checksum()
        && operation.steps.iter().all(|step| step.result != Some(Verdict::Skipped))
}
