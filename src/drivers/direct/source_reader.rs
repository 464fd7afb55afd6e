//! Reads the source in the background, and again after each edit.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;

use super::task_messages::{Mailbox, Message};
use crate::cluster::{ClusterHandle, unreadable};
use crate::drivers::argocd::list_applications;
use crate::drivers::records;
use crate::drivers::settings::Settings;
use crate::model::Moment;
use crate::model::app::AppName;
use crate::model::app_definitions::Platform;
use crate::model::diagnostic::Diagnostic;
use crate::model::relations::AppRelations;
use crate::plan::app_selection::{self, Linked};
use crate::plan::lint::Finding;
use crate::plan::{Problem, ProblemKind};
use crate::source::watch::{self, SourceWatch};
use crate::source::{RenderListener, RenderState, Source};

pub struct SourceReader {
    /// None where another driver reads it.
    source: Option<Source>,
    due_at: Option<Moment>,
    is_under_way: bool,
    paths: Vec<PathBuf>,
    edits: Option<Result<SourceWatch, String>>,
    /// The apps that the read under way has come to.
    pub progress: BTreeMap<AppName, RenderState>,
    /// What keeps the source as a whole from being read.
    pub problems: Vec<Problem>,
    pub findings: Vec<Finding>,
    /// Why apps outside the run cannot be rendered.
    pub unread: Vec<(AppName, Diagnostic)>,
    warnings: Vec<Diagnostic>,
}

impl SourceReader {
    pub fn new(source: Source, now: Moment) -> Self {
        let (paths, progress, problems, findings, unread, warnings) = Default::default();
        Self {
            source: Some(source),
            due_at: Some(now),
            is_under_way: false,
            paths,
            edits: None,
            progress,
            problems,
            findings,
            unread,
            warnings,
        }
    }

    pub(super) fn for_other_context() -> Self {
        Self { source: None, due_at: None, ..Self::new(Source::default(), Moment::ZERO) }
    }

    pub fn is_reading(&self) -> bool {
        self.is_under_way || self.due_at.is_some()
    }

    /// The warnings about no app in particular.
    pub fn notes(&self) -> Vec<Diagnostic> {
        let unwatched = self.edits.iter().filter_map(|edits| edits.as_ref().err());
        let unwatched = unwatched.map(|why| Diagnostic::new(format!("edits go unnoticed until ctrl-r: {why}")));
        self.warnings.iter().cloned().chain(unwatched).collect()
    }

    pub(super) fn read_at(&mut self, at: Moment) {
        self.due_at = self.source.as_ref().map(|_| self.due_at.map_or(at, |due| due.min(at)));
    }

    pub(super) fn note_progress(&mut self, app: &AppName, state: RenderState) {
        self.progress.insert(app.clone(), state);
    }

    /// None during a read.
    pub(super) fn due_at(&self) -> Option<Moment> {
        self.due_at.filter(|_| !self.is_under_way)
    }

    /// The read reports to the mailbox.
    pub(super) fn start(
        &mut self,
        api: ClusterHandle,
        settings: Arc<Settings>,
        mailbox: Mailbox,
    ) -> impl Future<Output = ()> + use<> {
        (self.is_under_way, self.due_at) = (true, None);
        let listener = mailbox.clone();
        let on_progress = move |app: &AppName, state| listener.post(Message::Rendering(app.clone(), state));
        let source = Source {
            on_progress: settings.follow.then(|| Arc::new(on_progress) as RenderListener),
            ..self.source.clone().unwrap_or_default()
        };
        async move { mailbox.post(Message::Read(read(&api, &settings, source).await)) }
    }

    /// Keeps what is about the source as a whole, and gives the rest. With a `mailbox`, edits are reported to it.
    pub(super) fn finish(
        &mut self,
        outcome: Result<(Linked, Vec<PathBuf>), Vec<Problem>>,
        mailbox: Option<Mailbox>,
    ) -> Option<Linked> {
        self.is_under_way = false;
        self.progress.clear();
        let (mut linked, paths) = outcome.map_err(|problems| self.problems = problems).ok()?;
        // An app that fails to render reports no paths, and its fix must still be noticed.
        if let Some(mailbox) = mailbox.filter(|_| paths.iter().any(|path| !self.paths.contains(path))) {
            self.paths.extend(paths);
            self.edits = Some(
                watch::watch(&self.paths, move || mailbox.post(Message::Edited)).map_err(|error| error.to_string()),
            );
        }
        self.problems.clear();
        self.warnings = std::mem::take(&mut linked.warnings);
        self.findings = std::mem::take(&mut linked.findings);
        self.unread = std::mem::take(&mut linked.unread);
        Some(linked)
    }
}

async fn read(
    api: &ClusterHandle,
    settings: &Settings,
    source: Source,
) -> Result<(Linked, Vec<PathBuf>), Vec<Problem>> {
    let mut platform = blocking(move || source.load()).await?;
    let (paths, selection) = (std::mem::take(&mut platform.paths), settings.selection.clone());
    let (mut recorded, mut contexts, mut visibility_warning) = (None, BTreeMap::new(), None);
    if platform.members.len() > 1 || platform.members.values().any(|member| !member.project.is_empty()) {
        api.known_catalog().await.map_err(|error| vec![ProblemKind::Unseen.with(unreadable(&error))])?;
        // The records hold edges that the source does not show, such as those of a parent that is not in it.
        let listed = records::all(api, &settings.state_namespace).await;
        let mut known = listed.map_err(|problem| vec![ProblemKind::Unseen.with(problem)])?;
        // A dependency may be one that Argo CD runs.
        if platform.names_dependencies() {
            let index = list_applications(api, settings).await;
            visibility_warning = index.visibility_warning().map(Diagnostic::new);
            for (name, _) in index.apps.into_iter().filter(|(_, app)| app.other_cluster.is_none()) {
                known.entry(name).or_default();
            }
        }
        for (context, records) in records_elsewhere(api, settings, &platform).await {
            for (name, relations) in records {
                if let Entry::Vacant(entry) = known.entry(name.clone()) {
                    entry.insert(relations);
                    contexts.insert(name, context.clone());
                }
            }
        }
        recorded = Some(known);
    }
    match blocking(move || app_selection::link(platform, recorded.as_ref(), &contexts, &selection)).await {
        Ok(linked) => Ok((linked, paths)),
        // A dependency that was not found may only be out of sight.
        Err(problems) => {
            Err(problems.into_iter().chain(visibility_warning.map(|why| ProblemKind::Unseen.with(why))).collect())
        }
    }
}

/// Those of the other clusters that the run reaches. One that cannot be read fails its own apps, when they are planned.
async fn records_elsewhere(
    api: &ClusterHandle,
    settings: &Settings,
    platform: &Platform,
) -> Vec<(String, BTreeMap<AppName, AppRelations>)> {
    let read = async |context: String| {
        let other = settings.open_context(api, &context).ok()?;
        other.known_catalog().await.ok()?;
        Some((context, records::all(&other, &settings.state_namespace).await.ok()?))
    };
    let contexts: BTreeSet<String> = platform.members.values().filter_map(|member| member.context.clone()).collect();
    join_all(contexts.into_iter().map(read).collect::<Vec<_>>()).await.into_iter().flatten().collect()
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Vec<Diagnostic>> + Send + 'static,
) -> Result<T, Vec<Problem>> {
    let outcome =
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(vec![Diagnostic::new(error.to_string())]));
    outcome.map_err(|errors| errors.into_iter().map(|error| ProblemKind::Input.with(error)).collect())
}
