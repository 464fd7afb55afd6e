//! Reads the source, again after each edit, and hands its apps to their subjects.

use std::path::PathBuf;

use super::Session;
use crate::cluster::ClusterHandle;
use crate::model::{AppName, Diagnostic, Moment};
use crate::plan::link::{self, Linked};
use crate::plan::lint::Finding;
use crate::plan::{AppPlan, Problem, ProblemKind, Purpose, Step};
use crate::runner::app_state::{QUIET_TIME, Redo};
use crate::runner::locate::unreadable;
use crate::runner::mailbox::Message;
use crate::runner::{AppState, Settings, argocd, records};
use crate::source::watch::{self, SourceWatch};
use crate::source::{Source, identity};

pub struct Reading {
    source: Source,
    due_at: Option<Moment>,
    is_under_way: bool,
    paths: Vec<PathBuf>,
    edits: Option<Result<SourceWatch, String>>,
    /// What keeps the source as a whole from being read.
    pub problems: Vec<Problem>,
    warnings: Vec<Diagnostic>,
    findings: Vec<Finding>,
    /// Why apps outside the run cannot be rendered.
    pub unread: Vec<(AppName, Diagnostic)>,
}

impl Session {
    /// A second call is like an edit.
    pub fn open_source(&mut self, source: Source) {
        self.set_source(source);
        self.advance();
    }

    pub(super) fn set_source(&mut self, source: Source) {
        let (problems, warnings, findings, paths, unread) = Default::default();
        self.reading = Some(Reading {
            source,
            due_at: Some(self.now()),
            is_under_way: false,
            paths,
            edits: None,
            problems,
            warnings,
            findings,
            unread,
        });
    }

    pub fn is_reading(&self) -> bool {
        self.reading.as_ref().is_some_and(|reading| reading.is_under_way || reading.due_at.is_some())
    }

    /// The apps that the source defines and this session is for.
    pub fn defined_apps(&self) -> Vec<AppName> {
        self.apps.iter().filter(|(_, app_state)| app_state.has_source).map(|(app, _)| app.clone()).collect()
    }

    /// The warnings about this plan.
    pub fn notes(&self, plan: &AppPlan) -> Vec<Diagnostic> {
        let findings = self
            .reading
            .iter()
            .flat_map(|reading| &reading.findings)
            .filter(|finding| finding.app == plan.app.name && plan.purpose == Purpose::Sync);
        findings.map(|finding| finding.diagnostic.clone()).chain(plan.notes()).chain(unverified(plan)).collect()
    }

    /// The warnings about no app in particular.
    pub fn source_notes(&self) -> Vec<Diagnostic> {
        let Some(reading) = &self.reading else { return Vec::new() };
        let unwatched = reading
            .edits
            .iter()
            .filter_map(|edits| edits.as_ref().err())
            .map(|why| Diagnostic::new(format!("edits go unnoticed until ctrl-r: {why}")));
        reading.warnings.iter().cloned().chain(unwatched).collect()
    }

    pub(super) fn read_again(&mut self, at: Moment) {
        self.reading.iter_mut().for_each(|reading| reading.due_at = reading.due_at.into_iter().chain([at]).min());
    }

    pub(super) fn edited(&mut self) {
        self.read_again(self.now() + QUIET_TIME);
    }

    /// Gives the time at which a read is due.
    pub(super) fn advance_reading(&mut self) -> Option<Moment> {
        let now = self.now();
        let reading = self.reading.as_mut().filter(|reading| !reading.is_under_way)?;
        if reading.due_at.take_if(|at| *at <= now).is_some() {
            reading.is_under_way = true;
            let (api, settings, mailbox, source) =
                (self.api.clone(), self.settings.clone(), self.mailbox.clone(), reading.source.clone());
            self.tasks.spawn(async move { mailbox.post(Message::Read(read(&api, &settings, source).await)) });
        }
        reading.due_at
    }

    pub(super) fn source_read(&mut self, outcome: Result<(Linked, Vec<PathBuf>), Vec<Problem>>) {
        let (now, mailbox) = (self.now(), self.mailbox.clone());
        let Some(reading) = &mut self.reading else { return };
        reading.is_under_way = false;
        let (linked, paths) = match outcome {
            Ok(read) => read,
            Err(problems) => {
                let errors: Vec<Diagnostic> = problems.iter().map(|problem| problem.diagnostic.clone()).collect();
                self.apps
                    .values_mut()
                    .filter(|app_state| app_state.has_source)
                    .for_each(|app_state| app_state.source_errors.clone_from(&errors));
                reading.problems = problems;
                return;
            }
        };
        // An app that fails to render reports no paths, and its mending must still be noticed.
        if self.settings.follow && paths.iter().any(|path| !reading.paths.contains(path)) {
            reading.paths.extend(paths);
            reading.edits = Some(
                watch::watch(&reading.paths, move || mailbox.post(Message::Edited)).map_err(|error| error.to_string()),
            );
        }
        (reading.problems, reading.warnings, reading.findings) = (Vec::new(), linked.warnings, linked.findings);
        reading.unread = linked.unread;
        let has_new_siblings = self.siblings != linked.siblings;
        self.siblings = linked.siblings;
        self.source_news.send_replace(self.siblings.clone());

        for app in self.defined_apps().into_iter().filter(|app| !linked.apps.contains_key(app)) {
            if self.is_busy(&app) {
                self.apps.entry(app).and_modify(|app_state| {
                    app_state.source_errors = vec![Diagnostic::new("the source no longer defines this app")]
                });
            } else {
                self.apps.remove(&app);
                self.engine.forget(&app);
            }
        }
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
                app_state.schedule(Redo::Locate, now);
            }
        }
        self.attach();
    }
}

/// The record tells one folder or repository from another, but all pipes look alike.
fn unverified(plan: &AppPlan) -> Option<Diagnostic> {
    let prunes = plan.purpose == Purpose::Sync && (plan.steps.iter().any(Step::prunes) || !plan.kept.is_empty());
    (prunes && identity::includes_a_pipe(&plan.app.source)).then(|| {
        Diagnostic::new(format!(
            "the source of standard input cannot be verified: if other manifests were synced as the app {}, pruning deletes their objects",
            plan.app.name
        ))
        .fix("check what is pruned, and give each source its own --app")
    })
}

async fn read(
    api: &ClusterHandle,
    settings: &Settings,
    source: Source,
) -> Result<(Linked, Vec<PathBuf>), Vec<Problem>> {
    let mut platform = blocking(move || source.load()).await?;
    let (paths, selection) = (std::mem::take(&mut platform.paths), settings.selection.clone());
    let (mut recorded, mut visibility_warning) = (None, None);
    if platform.members.len() > 1 || platform.members.values().any(|member| !member.project.is_empty()) {
        api.reach().await.map_err(|error| vec![ProblemKind::Unseen.with(unreadable(&error))])?;
        // The records hold edges that the source does not show, such as those of a parent that is not in it.
        let listed = records::all(api, &settings.state_namespace).await;
        let mut known = listed.map_err(|problem| vec![ProblemKind::Unseen.with(problem)])?;
        // A dependency may be one that Argo CD runs.
        if platform.names_dependencies() {
            let index = argocd::list_applications(api, settings).await;
            visibility_warning = index.visibility_warning().map(Diagnostic::new);
            for (name, _) in index.apps.into_iter().filter(|(_, app)| app.other_cluster.is_none()) {
                known.entry(name).or_default();
            }
        }
        recorded = Some(known);
    }
    match blocking(move || link::link(platform, recorded.as_ref(), &selection)).await {
        Ok(linked) => Ok((linked, paths)),
        // A dependency that was not found may only be out of sight.
        Err(problems) => {
            Err(problems.into_iter().chain(visibility_warning.map(|why| ProblemKind::Unseen.with(why))).collect())
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Vec<Diagnostic>> + Send + 'static,
) -> Result<T, Vec<Problem>> {
    let outcome =
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(vec![Diagnostic::new(error.to_string())]));
    outcome.map_err(|errors| errors.into_iter().map(|error| ProblemKind::Input.with(error)).collect())
}
