//! Updates the state of the apps each time their source has been read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::app_state::{AppState, Replan};
use super::driver::DirectDriver;
use super::source_reader::SourceReader;
use crate::model::{AppName, Diagnostic, Moment};
use crate::plan::app_selection::Linked;
use crate::plan::siblings::SiblingApps;
use crate::plan::{AppPlan, Problem, Step};
use crate::source::{Source, location};

/// The part of a source for each other context, or why the source cannot be read.
pub type OtherContexts = Result<BTreeMap<String, Linked>, Vec<Problem>>;

impl DirectDriver {
    /// A second call is like an edit.
    pub fn open_source(&mut self, source: Source) {
        self.source = Some(SourceReader::new(source, self.now()));
        self.advance();
    }

    pub fn source(&self) -> Option<&SourceReader> {
        self.source.as_ref()
    }

    /// What each app of the source declares.
    pub fn siblings(&self) -> &Arc<SiblingApps> {
        &self.siblings
    }

    pub fn is_reading(&self) -> bool {
        self.source.as_ref().is_some_and(SourceReader::is_reading)
    }

    /// The apps that the source defines and this workspace is for.
    pub fn defined_apps(&self) -> Vec<AppName> {
        self.apps.iter().filter(|(_, app_state)| app_state.has_source).map(|(app, _)| app.clone()).collect()
    }

    /// The warnings about this plan.
    pub fn notes(&self, plan: &AppPlan) -> Vec<Diagnostic> {
        let findings = self
            .source
            .iter()
            .flat_map(|source| &source.findings)
            .filter(|finding| finding.app == plan.app.name && plan.is_of_the_source());
        findings.map(|finding| finding.diagnostic.clone()).chain(plan.notes()).chain(unverified(plan)).collect()
    }

    /// The warnings about no app in particular.
    pub fn source_notes(&self) -> Vec<Diagnostic> {
        self.source.iter().flat_map(SourceReader::notes).collect()
    }

    pub(super) fn read_source_at(&mut self, at: Moment) {
        if let Some(source) = &mut self.source {
            source.read_at(at);
        }
    }

    /// Gives the time at which a read is due.
    pub(super) fn advance_reading(&mut self) -> Option<Moment> {
        let (now, source) = (self.now(), self.source.as_mut()?);
        if source.due_at()? <= now {
            self.tasks.spawn(source.start(self.api.clone(), self.settings.clone(), self.mailbox.clone()));
        }
        source.due_at()
    }

    /// Gives the result of each read once.
    pub fn take_for_other_contexts(&mut self) -> Option<OtherContexts> {
        self.for_other_contexts.take()
    }

    /// For another cluster's driver, whose source the home cluster's reads.
    pub fn take_source(&mut self, outcome: Result<Linked, Vec<Problem>>) {
        self.source.get_or_insert_with(SourceReader::for_other_context);
        self.source_read(outcome.map(|linked| (linked, Vec::new())));
        self.note_secret_values();
        self.advance();
    }

    pub(super) fn source_read(&mut self, mut outcome: Result<(Linked, Vec<PathBuf>), Vec<Problem>>) {
        self.for_other_contexts = Some(match &mut outcome {
            Ok((linked, _)) => Ok(std::mem::take(&mut linked.elsewhere)),
            Err(problems) => Err(problems.clone()),
        });
        let now = self.now();
        let Some(source) = &mut self.source else { return };
        let Some(linked) = source.finish(outcome, self.settings.follow.then(|| self.mailbox.clone())) else {
            for app_state in self.apps.values_mut().filter(|app_state| app_state.has_source) {
                app_state.source_errors = source.problems.iter().map(|problem| problem.diagnostic.clone()).collect();
            }
            return;
        };
        let has_new_siblings = self.siblings != linked.siblings;
        self.siblings = linked.siblings;

        for app in self.defined_apps().into_iter().filter(|app| !linked.apps.contains_key(app)) {
            if self.is_busy(&app) {
                self.apps.entry(app).and_modify(|app_state| {
                    app_state.source_errors = vec![Diagnostic::new("the source no longer defines this app")]
                });
            } else {
                self.remove_app(&app);
            }
        }
        linked.awaited_elsewhere.into_iter().for_each(|app| self.add_recorded(app));
        for (name, entry) in linked.apps {
            if !self.apps.contains_key(&name) {
                self.add(name.clone(), AppState::default());
            }
            let Some(app_state) = self.apps.get_mut(&name) else { continue };
            (app_state.has_source, app_state.declared_relations, app_state.source_errors) =
                (true, entry.relations, entry.content.clone().err().unwrap_or_default());
            if let Some(app) = entry.content.ok().filter(|app| has_new_siblings || app_state.app.as_ref() != Some(app))
            {
                app_state.app = Some(app);
                app_state.cancel_planning();
                app_state.schedule(Replan::Inputs, now);
            }
        }
    }
}

/// The record tells one folder or repository from another, but all pipes look alike.
fn unverified(plan: &AppPlan) -> Option<Diagnostic> {
    let prunes = plan.is_of_the_source() && (plan.steps.iter().any(Step::prunes) || !plan.kept.is_empty());
    (prunes && location::includes_a_pipe(&plan.app.source)).then(|| {
        Diagnostic::new(format!(
            "the source of standard input cannot be verified: if other manifests were synced as the app {}, pruning deletes their objects",
            plan.app.name
        ))
        .fix("check what is pruned, and give each source its own --app")
    })
}
