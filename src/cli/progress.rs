//! Prints a run as it happens: JSON events, plain lines, or lines under a live status on a terminal.

use std::collections::HashSet;
#[cfg(not(test))]
use std::io::{IsTerminal, stdout};
use std::time::Duration;

use crossterm::cursor::MoveToPreviousLine;
use crossterm::execute;
use crossterm::terminal::{self, Clear, ClearType};
use serde_json::{Value, json};

use super::exit::Exit;
use super::global::{Format, Global};
use super::output;
use crate::cluster::kube::Login;
use crate::diagnose::describe::{self, Tone};
use crate::diagnose::why::{Cause, Recovery};
use crate::diagnose::{wait, workload_pods};
use crate::drivers::direct::DirectDriver;
use crate::engine::{Event, ItemNotice, Notice, Operation};
use crate::model::lease::LIFETIME;
use crate::model::operation::OperationRecord;
use crate::model::{AppName, JsonExt, Object, ObjectId, text};
use crate::plan::Change;
use crate::ui;
use crate::workspace::Workspace;

#[cfg(test)]
use super::test_harness::stdout;

pub struct Progress {
    mode: OutputMode,
    login: Login,
    /// That of the home cluster.
    context: String,
    supersedes: bool,
    /// What has been said that is no event of the engine's.
    told: HashSet<String>,
}

enum OutputMode {
    Json,
    Lines,
    /// Holds how many lines of status are on screen.
    Live(u16),
}

impl Progress {
    pub fn new(global: &Global, context: &str, supersedes: bool) -> Self {
        let mode = match global.format() {
            Format::Json => OutputMode::Json,
            Format::Text if stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb") => {
                OutputMode::Live(0)
            }
            Format::Text => OutputMode::Lines,
        };
        Self { mode, supersedes, login: super::setup::login(global), context: context.to_owned(), told: HashSet::new() }
    }

    /// When the clocks in a live status need drawing again.
    pub async fn tick(&self) {
        match self.mode {
            OutputMode::Live(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            _ => std::future::pending().await,
        }
    }

    pub fn show(&mut self, workspace: &mut Workspace, apps: &[AppName]) {
        if let OutputMode::Live(height @ 1..) = self.mode {
            execute!(stdout(), MoveToPreviousLine(height), Clear(ClearType::FromCursorDown)).ok();
        }
        let mut events: Vec<Event> = workspace.directs_mut().flat_map(DirectDriver::take_events).collect();
        let direct = |operation: &Operation| workspace.direct_for(&operation.plan.app.name);
        let under_way = || {
            apps.iter()
                .filter_map(|app| workspace.direct_for(app).operation(app))
                .filter(|operation| operation.is_under_way())
        };
        let waits: Vec<_> = under_way()
            .filter_map(|operation| {
                Some((operation, wait::current(operation, direct(operation).objects(), direct(operation).now())?))
            })
            .collect();
        events.extend(
            waits.iter().filter_map(|(operation, wait)| self.advice(workspace, operation, wait.stranded_pod.as_ref()?)),
        );
        for event in &events {
            match (&self.mode, &event.notice) {
                (OutputMode::Json, _) => output::json_line(&document(workspace, event)),
                (OutputMode::Live(_), Notice::Item(_, ItemNotice::Waiting(_) | ItemNotice::Retrying { .. })) => {}
                // The error that follows says it in full.
                (_, Notice::Ended(ending)) if Exit::from(ending.outcome) != Exit::Done => {}
                _ => print(event),
            }
        }
        for (app, holder) in apps.iter().filter_map(|app| Some((app, workspace.direct_for(app).contested_by(app)?))) {
            if self.told.insert(format!("{app} {}", holder.claim)) {
                let intent = if self.supersedes { "asking it to stop, and waiting" } else { "waiting" };
                output::note(&format!(
                    "{app} is locked by {}; {intent} up to {} to see whether that lease is still renewed",
                    holder.describe(workspace.time()),
                    text::span(LIFETIME)
                ));
            }
        }
        output::warn_if_throttled(workspace);
        match &mut self.mode {
            OutputMode::Json | OutputMode::Lines => {
                for (operation, (id, cause)) in
                    waits.iter().flat_map(|(it, _)| direct(it).causes(it).map(move |cause| (it, cause)))
                {
                    // The evidence grows with each restart, so a cause is told once, unless its words change.
                    if cause.recovery != Recovery::Unknown
                        && self
                            .told
                            .insert(format!("{id} {}", if cause.is_a_fault() { &cause.summary } else { cause.code }))
                    {
                        tell_cause(
                            workspace,
                            &operation.plan.app.name,
                            id,
                            cause,
                            matches!(self.mode, OutputMode::Json),
                        );
                    }
                }
            }
            OutputMode::Live(height) => {
                // A line that wrapped or scrolled away would not be cleared.
                let (columns, rows) = terminal::size().unwrap_or((80, 24));
                let status: Vec<String> = under_way()
                    .filter(|operation| {
                        direct(operation).awaited(&operation.plan.app.name).is_none() || operation.awaits.is_some()
                    })
                    .flat_map(|operation| status(workspace, operation))
                    .take(usize::from(rows / 2).max(3))
                    .collect();
                status
                    .iter()
                    .for_each(|line| output::toned(Tone::Busy, &ui::fit(line, usize::from(columns).max(20) - 1)));
                *height = status.len() as u16;
            }
        }
    }

    fn advice(&mut self, workspace: &Workspace, operation: &Operation, pod: &Object) -> Option<Event> {
        if operation.plan.stuck_pods.iter().any(|shown| shown.target().uid() == pod.uid()) {
            return None;
        }
        let direct = workspace.direct_for(&operation.plan.app.name);
        let login = if direct.cluster() == self.context {
            self.login.clone()
        } else {
            self.login.for_context(direct.cluster())
        };
        let words = format!("{}{}", workload_pods::stranded_advice(pod), login.shell_flags(direct.cluster()));
        self.told.insert(pod.uid().0.clone()).then(|| Event {
            at: direct.now(),
            plan: operation.plan.clone(),
            notice: Notice::Warning(words),
        })
    }
}

fn tell_cause(workspace: &Workspace, app: &AppName, id: &ObjectId, cause: &Cause, as_json: bool) {
    if as_json {
        let time = format!("{:.3}", workspace.time());
        return output::json_line(
            &json!({"event": "cause", "time": time, "app": app, "cluster": workspace.direct_for(app).cluster(), "object": id, "cause": cause}),
        );
    }
    output::line(&format!("    {}", cause.verdict()));
    for line in cause.evidence.iter().filter(|_| cause.is_a_fault()) {
        output::line(&format!("      {line}"));
    }
}

fn print(event: &Event) {
    match (event.words(), event.object()) {
        (Some((tone, words)), Some(id)) => output::toned(tone, &format!("  {id} {words}")),
        (Some((tone, words)), None) => output::toned(tone, &format!("{}: {words}", event.plan.app.name)),
        (None, _) => {}
    }
}

fn status(workspace: &Workspace, operation: &Operation) -> Vec<String> {
    let (app, direct) = (&operation.plan.app.name, workspace.direct_for(&operation.plan.app.name));
    let now = direct.now();
    let (spent, left) = (text::span(operation.time_spent(now)), text::span(operation.time_left(now)));
    let mut lines = vec![format!("{app}: {}, {spent} so far, times out in {left}", describe::position(operation))];
    if let Some(wait) = wait::current(operation, direct.objects(), now) {
        lines.push(wait.headline);
        for cause in wait.objects.iter().flat_map(|id| direct.faults_of(id)) {
            lines.push(format!("  {}", cause.verdict()));
            lines.extend(cause.evidence.iter().take(3).map(|line| format!("    {line}")));
        }
    }
    lines
}

fn document(workspace: &Workspace, event: &Event) -> Value {
    let direct = workspace.direct_for(&event.plan.app.name);
    let (name, mut line) = match &event.notice {
        Notice::Started { resumed } => {
            let OperationRecord { id, action, revision, commit, rollback, .. } = &event.plan.operation;
            (
                "started",
                json!({"operation": id, "action": action, "revision": revision, "commit": commit, "rollback": rollback, "resumed": resumed}),
            )
        }
        Notice::Awaiting(other, message) => ("awaiting", json!({"dependency": other, "message": message})),
        Notice::HookRemoved(_) => ("hook-removed", json!({})),
        Notice::StepStarted(_) => ("step-started", json!({})),
        Notice::StepDone(_, took) => ("step-done", json!({"seconds": took.as_secs_f64()})),
        Notice::Warning(message) => ("warning", json!({"message": message})),
        Notice::Ended(ending) => {
            let entry = direct.operation(&event.plan.app.name).map(|operation| &operation.journal.entry);
            let step_results = entry.map(describe::step_results);
            let steps: Value =
                step_results.into_iter().flatten().map(|(result, names)| (result.json_key(), json!(names))).collect();
            (
                "ended",
                json!({"outcome": ending.outcome, "message": ending.message, "steps": steps, "cause": entry.map(|entry| &entry.cause)}),
            )
        }
        Notice::Item(_, notice) => match notice {
            ItemNotice::Written(Change::Delete) => ("deleting", json!({})),
            ItemNotice::Written(change) => ("applied", json!({"change": change})),
            ItemNotice::Waiting(message) => ("waiting", json!({"message": message})),
            ItemNotice::Retrying { after, reason } => {
                ("retrying", json!({"seconds": after.as_secs_f64(), "message": reason}))
            }
            ItemNotice::Healthy(message) => ("healthy", json!({"message": message})),
            ItemNotice::Skipped => ("skipped", json!({})),
            ItemNotice::Gone => ("gone", json!({})),
            ItemNotice::Kept(message) => ("kept", json!({"message": message})),
            ItemNotice::Failed(message) => ("failed", json!({"message": message})),
        },
    };
    let app = &event.plan.app.name;
    line.put(&["event"], name);
    line.put(&["time"], format!("{:.3}", direct.timestamp(event.at)));
    line.put(&["app"], app.as_str());
    line.put(&["cluster"], direct.cluster());
    if let Some(index) = event.step_index() {
        line.put(&["step"], event.plan.step_id(index));
    }
    event.object().into_iter().for_each(|id| line.put(&["object"], json!(id)));
    line
}
