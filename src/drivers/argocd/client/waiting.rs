//! Waits for the controller, and says what it waits for.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::ArgoClient;
use crate::cluster::Lookup;
use crate::cluster::inventory::ClusterView;
use crate::diagnose::workload_pods;
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::drivers::argocd::application::{Activity, Application};
use crate::drivers::argocd::{board, why};
use crate::health::gate::Verdict;
use crate::health::{Status, application};
use crate::model::Object;
use crate::model::diagnostic::Diagnostic;
use crate::model::text::{self, shell_word};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

impl ArgoClient {
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.settings.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// False once the deadline has passed.
    pub async fn until_changed(&mut self, deadline: Instant) -> Result<bool, ActionError> {
        let has_news = Instant::now() < deadline
            && tokio::select! {
                () = self.watcher.changed() => true,
                () = self.other.changed() => true,
                () = sleep_until(deadline) => false,
            };
        self.look().await.map(|()| has_news)
    }

    /// A watch trails a write, and what it showed before that must not be taken for the result.
    pub(super) async fn catch_up_with(&mut self, written: &Object) -> Result<(), ActionError> {
        let (deadline, ordinal) =
            (Instant::now() + self.controller_timeout, |object: &Object| object.version().parse::<u64>().ok());
        loop {
            match self.index.inventory.lookup(written.id()) {
                Lookup::Present(seen) if ordinal(seen) < ordinal(written) => {}
                Lookup::Unknown(_) => {}
                _ => return Ok(()),
            }
            if !self.until_changed(deadline).await? {
                return Err(
                    ActionErrorKind::Stopped.saying(format!("{} was written, but cannot be seen since", written.id()))
                );
            }
        }
    }

    pub fn say(&mut self, words: &str) {
        if !words.is_empty() && self.told.insert(words.to_owned()) {
            (self.settings.on_progress)(&if self.names_app {
                format!("{}: {words}", self.name)
            } else {
                words.to_owned()
            });
        }
    }

    pub(super) fn view(&self) -> ClusterView<'_> {
        ClusterView { store: None, inventory: self.other.inventory().unwrap_or(&self.index.inventory) }
    }

    /// Says what the app waits for, and how to free a pod that a revert alone does not heal.
    pub fn report(&mut self) {
        let Ok(app) = self.app() else { return };
        let (view, mut lines) = (self.view(), Vec::from_iter(app.is_busy().then(|| app.message().to_owned())));
        for live in app.resources().iter().filter_map(|resource| app.lookup(view, &resource.id).object()) {
            let stranded = view.dependants(live).into_iter().filter(|pod| workload_pods::is_stranded(live, pod));
            let is_taken_care_of = |pod: &Object| {
                self.shown_plan.iter().flat_map(|plan| &plan.stuck_pods).any(|shown| shown.target().uid() == pod.uid())
            };
            lines.extend(
                stranded
                    .filter(|pod| !is_taken_care_of(pod))
                    .map(|pod| view.access().aim(&workload_pods::stranded_advice(pod))),
            );
            lines.extend(live.is_terminating().then(|| format!("{}: {}", live.id(), crate::health::terminating(live))));
        }
        lines.iter().for_each(|line| self.say(line));
    }

    /// Returns once Argo CD calls the app healthy after its sync, which it does not wait for by itself.
    pub async fn until_app_is_healthy(&mut self) -> Result<(), ActionError> {
        let (began, deadline) = (Instant::now(), self.deadline());
        self.refresh_after_step().await?;
        loop {
            let app = self.app()?;
            let reason = match application::judge(app.json()) {
                Verdict::Pass(_) | Verdict::Excused(_) => return Ok(()),
                _ if !app.is_busy() && app.health() == Status::Healthy => return Ok(()),
                _ if app.health() == Status::Degraded => {
                    return Err(self.overdue(&app, "it is Degraded", began.elapsed()));
                }
                Verdict::Wait { reason, .. } | Verdict::Fail(reason) => reason,
            };
            self.say(&format!("waiting for it to be healthy: {reason}"));
            if Instant::now() >= deadline {
                return Err(self.overdue(&app, "it is still not healthy", began.elapsed()));
            }
            self.until_next_step(deadline).await?;
        }
    }

    /// What has not happened, and why.
    pub(super) fn overdue(&self, app: &Application, what: &str, waited: Duration) -> ActionError {
        let explanation = why::explain(
            &self.index,
            app,
            &board::plan(&self.name, app, self.view(), board::Source::default()),
            self.view(),
            self.api().now(),
        );
        let cause = explanation.cause.iter().flat_map(|cause| [&cause.summary].into_iter().chain(&cause.evidence));
        let mut lines: Vec<String> = cause.cloned().collect();
        // The cause already says so where it could tell.
        let now = self.api().now();
        if self.index.controller_problem(app, now).is_none_or(|problem| !lines.contains(&problem)) {
            lines.extend(self.index.controller_problem_after(app, now, self.controller_timeout));
        }
        lines.dedup();
        lines.extend((app.activity == Activity::Requested).then(|| {
            format!(
                "it stays requested, and runs later unless you run wavedeck abort {}",
                shell_word(self.name.as_str())
            )
        }));
        let lines: String = lines.iter().map(|line| format!("\n{line}")).collect();
        let fix = explanation
            .cause
            .as_ref()
            .and_then(|cause| cause.fixes.first())
            .filter(|_| app.is_busy() || app.object.is_terminating())
            .cloned();
        ActionErrorKind::Stopped.with(Diagnostic {
            fix,
            ..Diagnostic::new(format!("{}: {what} after {}{lines}", self.name, text::span(waited)))
        })
    }

    /// Waits for as long as the controller may take. A time in which the Application cannot be seen ends nothing.
    pub(super) async fn until(
        &mut self,
        what: &str,
        holds: impl Fn(&Application) -> bool,
    ) -> Result<Application, ActionError> {
        self.until_since(Instant::now(), what, holds).await
    }

    pub(super) async fn until_since(
        &mut self,
        started: Instant,
        what: &str,
        holds: impl Fn(&Application) -> bool,
    ) -> Result<Application, ActionError> {
        let (deadline, mut last) = (started + self.controller_timeout, self.app()?);
        while !holds(&last) {
            if !self.until_changed(deadline).await? {
                return Err(self.overdue(&last, what, self.controller_timeout));
            }
            last = if self.is_gone(&last) { self.app()? } else { self.app().unwrap_or(last) };
        }
        Ok(Application::clone(&last))
    }

    pub(super) fn is_gone(&self, app: &Application) -> bool {
        match self.index.inventory.lookup(app.object.id()) {
            Lookup::Present(live) => live.uid() != app.object.uid(),
            lookup => matches!(lookup, Lookup::Absent),
        }
    }
}
