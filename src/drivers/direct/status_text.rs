//! What an app of our own engine is doing or waiting for, and what the operator can do about it.

use std::collections::BTreeSet;

use super::app::DirectApp;
use super::app_state::AppState;
use super::plan_inputs::Goal;
use crate::diagnose::describe::{self, Tone};
use crate::diagnose::{live_health, wait};
use crate::drivers::action::ActionErrorKind;
use crate::drivers::app_view::AppView;
use crate::drivers::badge;
use crate::drivers::styled_text::{StyledLine, plain, problem_lines, styled};
use crate::engine::{Blocker, Ending, LONG_WAIT, Operation, Pace, Stage, StepState};
use crate::health::Status;
use crate::keys::{KeyAction, Keymap};
use crate::model::lease::LIFETIME;
use crate::model::text::{self, capitalized};
use crate::model::{Diagnostic, ObjectId};
use crate::plan::{Change, Item, Purpose, StepRef};
use crate::safety::Confirmation;

struct Writer<'a> {
    app: &'a DirectApp<'a>,
    is_said: &'a dyn Fn(&str) -> bool,
}

impl Writer<'_> {
    fn keys(&self) -> &Keymap {
        &self.app.driver.settings.keys
    }

    /// One line for each fault of these objects.
    fn cause_lines(&self, objects: &[ObjectId]) -> Vec<StyledLine> {
        let verdicts = objects.iter().flat_map(|id| self.app.driver.faults_of(id)).map(|cause| cause.verdict());
        verdicts.filter(|verdict| !(self.is_said)(verdict)).map(|verdict| plain(format!("└ {verdict}"))).collect()
    }
}

/// `is_said` tells a cause that stands above these lines already.
pub fn lines(app: &DirectApp<'_>, is_said: &dyn Fn(&str) -> bool) -> Vec<StyledLine> {
    let (writer, app_state, operation) = (&Writer { app, is_said }, app.state, app.operation);
    let plain = |words: String| vec![plain(words)];
    let planning = app_state
        .failure
        .iter()
        .chain(operation.iter().flat_map(|op| &op.plan.problems).map(|problem| &problem.diagnostic));
    let start_error = app_state
        .start_error
        .as_ref()
        .filter(|error| error.kind != ActionErrorKind::Locked)
        .map(|error| &error.problem);
    let mut lines = in_other_process(writer, app_state);
    if let Some(record) =
        app_state.record.as_ref().filter(|record| record.deleting && app_state.goal != Goal::Delete && lines.is_empty())
    {
        lines.push(styled(
            writer
                .keys()
                .fill("Its delete has not finished. Press {delete-app} to continue, or {abort} to abandon it."),
            Tone::Busy.bold(),
        ));
        lines.extend(record.latest().map(|last| {
            styled(format!("└ {}. {}", describe::operation(last, writer.app.driver.time()), last.message), Tone::Plain)
        }));
        return lines;
    }
    lines.extend(app_state.source_errors.iter().chain(planning).flat_map(problem_lines));
    match operation {
        None if lines.is_empty() => return plain("Reading the cluster and running the dry run…".into()),
        None => return lines,
        Some(operation) if lines.is_empty() || operation.is_under_way() => {
            lines.extend(situation(writer, app_state, operation))
        }
        Some(_) => {}
    }
    lines.splice(0..0, start_error.iter().flat_map(|problem| problem_lines(problem)));
    let notes = operation
        .iter()
        .flat_map(|operation| writer.app.driver.notes(&operation.plan))
        .chain(writer.app.driver.source_notes());

    let notes = notes.map(|note| Diagnostic {
        origin: note.origin.filter(|_| !writer.app.driver.settings.hides_source_files),
        ..note
    });
    lines.extend(notes.map(|note| styled(format!("Note: {note}"), Tone::Faint)));
    lines
}

/// An operation of another process, or the wait for its lease.
fn in_other_process(writer: &Writer<'_>, app_state: &AppState) -> Vec<StyledLine> {
    let app = writer.app.name;
    let Some(other_holder) = writer.app.driver.other_holder(app) else { return Vec::new() };
    let refused = if app_state.start_error.as_ref().is_some_and(|error| error.kind == ActionErrorKind::Locked) {
        "Nothing was started. "
    } else {
        ""
    };
    let mut lines = vec![styled(
        format!("{refused}Locked by {}", other_holder.holder.describe(writer.app.driver.time())),
        Tone::Busy.bold(),
    )];
    if let Some(theirs) = writer.app.driver.operation_of_other_holder(app) {
        let current = theirs.steps.iter().rfind(|step| step.result.is_none());
        let step = current
            .and_then(|current| writer.app.operation?.plan.steps.iter().find(|step| step.name() == current.name));
        let wait = step
            .and_then(|step| unhealthy(writer, step.items.iter().filter(|item| item.change() != Change::Create)))
            .unwrap_or_default();
        lines.push(styled(format!("└ {}", describe::step_result_lines(theirs).join("; ")), Tone::Plain));
        lines.extend(wait);
    }
    let abort = writer.keys().name(KeyAction::Abort);
    let advice = match other_holder.silent_for {
        _ if writer.app.driver.is_busy(app) => {
            format!("Waiting up to {} for its lease. Press {abort} to stop waiting.", text::span(LIFETIME))
        }
        Some(quiet) => {
            format!(
                "Its lease has not been renewed for {}. {}",
                text::span(quiet),
                writer.keys().fill("Press {step} or {run} to take over, or {abort} to abort it.")
            )
        }
        None if writer.app.driver.successor(writer.app.name).is_some() => {
            writer.keys().fill("Your source is at another revision. Press {abort} to abort and sync it.")
        }
        None => writer.keys().fill("Press {abort} to abort it."),
    };
    lines.insert(if other_holder.silent_for.is_some() { 1 } else { lines.len() }, styled(advice, Tone::Plain));
    lines
}

/// The worst of these objects, and the pod that explains it.
fn unhealthy<'a>(writer: &Writer<'_>, items: impl Iterator<Item = &'a Item>) -> Option<Vec<StyledLine>> {
    let store = &writer.app.driver.store;
    let healths = items.map(|item| (item, live_health::object(store, &item.id)));
    let (item, health) =
        healths.filter(|(_, health)| health.status != Status::Healthy).max_by_key(|(_, health)| health.status)?;
    let headline = styled(format!("{} is {}", item.id.short(), health.sentence()), badge::health(health.status).tone);

    Some(
        [headline]
            .into_iter()
            .chain(writer.cause_lines(std::slice::from_ref(&item.id)))
            .chain(stranded_pod_advice(writer))
            .collect(),
    )
}

fn stranded_pod_advice(writer: &Writer<'_>) -> Option<StyledLine> {
    writer.app.stranded_pod().map(|pod| {
        let fix = writer.keys().name(KeyAction::Fix);
        styled(
            format!("A revert alone does not fix it. Press {fix} to delete {}.", pod.id().short()),
            Tone::Accent.bold(),
        )
    })
}

fn situation(writer: &Writer<'_>, app_state: &AppState, operation: &Operation) -> Vec<StyledLine> {
    let plain = |words: &str| vec![styled(words, Tone::Plain)];
    match &operation.stage {
        Stage::Idle | Stage::Ended(_) if writer.app.driver.is_busy(&operation.plan.app.name) => {
            plain("Taking the app's lease…")
        }
        Stage::Idle
            if operation.plan.purpose != Purpose::Delete && !operation.plan.items().any(Item::is_a_difference) =>
        {
            at_rest(writer, app_state, operation)
        }
        Stage::Opening => plain("Recording the operation before the first write…"),
        Stage::Stopping { .. } | Stage::Closing(_) => plain("Recording the result…"),
        Stage::Ended(ending) => ended(writer, operation, ending),
        Stage::Active if operation.is_at_work() => waiting(writer, app_state, operation),
        Stage::Active if let Some(blocker) = writer.app.driver.engine.awaited(&operation.plan.app.name) => {
            queued(writer, operation, &blocker)
        }
        Stage::Idle | Stage::Active => ready(writer, operation),
    }
}

fn queued(writer: &Writer<'_>, operation: &Operation, blocker: &Blocker) -> Vec<StyledLine> {
    let (other, driver) = (blocker.app(), &writer.app.driver);
    let state = match &operation.awaits {
        Some((_, why)) => format!("which {why}"),
        None if driver.engine.operation(other).is_some_and(|operation| operation.held_step().is_some()) => {
            "which waits for you".into()
        }
        None => {
            format!("which is {}", driver.engine.operation(other).map(Operation::describe_position).unwrap_or_default())
        }
    };
    vec![
        styled(format!("Queued behind the app {other}, {state}"), Tone::Busy.bold()),
        styled(writer.keys().fill("Press {blocker} to go there."), Tone::Plain),
    ]
}

fn at_rest(writer: &Writer<'_>, app_state: &AppState, operation: &Operation) -> Vec<StyledLine> {
    let (plan, record) = (&operation.plan, app_state.record.as_ref());
    let hooks = plan
        .normal_steps()
        .flat_map(|step| &step.items)
        .filter(|item| item.is_hook() && item.change() != Change::Unchanged)
        .count();
    let mut lines = vec![match plan.purpose {
        _ if record.is_none() && plan.steps.is_empty() => {
            styled("It has no objects of its own, and has never been synced.", Tone::Plain)
        }
        Purpose::Observe => {
            styled(format!("Synced from {}. Start wavedeck with that PATH to sync it.", plan.app.source), Tone::Plain)
        }
        _ if hooks > 0 => styled(
            format!("The cluster matches the source. A sync would run {}.", text::count(hooks, "hook")),
            Tone::Good,
        ),
        _ => styled("The cluster matches the source.", Tone::Good),
    }];
    lines.extend(unhealthy(writer, plan.items().filter(|item| item.is_part_of_the_app())).unwrap_or_default());
    let last = record
        .and_then(|record| record.latest())
        .map(|last| format!("the last {}", describe::operation(last, writer.app.driver.time())));
    lines.extend(
        writer.app.driver.previous_operation_note(plan).or(last).map(|words| styled(capitalized(&words), Tone::Faint)),
    );
    lines
}

fn ready(writer: &Writer<'_>, operation: &Operation) -> Vec<StyledLine> {
    let Some(index) = operation.next_to_approve() else {
        return vec![styled(writer.keys().fill("No object is left to write. Press {run} to finish."), Tone::Plain)];
    };
    let step = &operation.plan.steps[index];
    let change_counts = describe::change_counts(step.items.iter().map(Item::change));
    let mut lines = vec![styled(format!("{} is next: {change_counts}.", step.title()), Tone::Accent.bold())];
    let failure =
        operation.failure.as_ref().map(|failure| styled(format!("Failed: {}", failure.message), Tone::Bad.bold()));
    lines.splice(0..0, failure);
    if operation.stage == Stage::Idle {
        let earlier =
            operation.plan.steps[..index].iter().flat_map(|step| &step.items).filter(|item| item.is_part_of_the_app());
        let blocked_reason = unhealthy(writer, earlier).map(|mut blocked_reason| {
            blocked_reason[0].text.insert_str(0, "First it waits, since ");
            blocked_reason
        });
        lines.extend(blocked_reason.unwrap_or_default());
    }
    lines.extend(operation.confirmations(index).iter().take(2).map(|ask| {
        let words = match ask {
            Confirmation::MassPrune(mass) => format!("It needs your consent: {}.", mass.sentence()),
            Confirmation::Name(impact) => format!(
                "You must type the name of {}: {}.",
                impact.target().id().short(),
                impact.confirm_reason().unwrap_or_default()
            ),
        };
        styled(words, Tone::Busy)
    }));
    let advice = match operation.stage {
        _ if writer.app.driver.settings.read_only => "wavedeck is read-only, so no step can be started.".into(),
        Stage::Idle if writer.app.is_delete_planned() => writer
            .keys()
            .fill("This plan deletes the app. Press {step} to step, {run} to run, or Esc to discard the plan."),
        Stage::Idle if operation.plan.operation.has_begun() => {
            writer.keys().fill("Press {step} or {run} to resume, or {abort} to abort.")
        }
        Stage::Idle => writer
            .keys()
            .fill("Nothing has been written. Press {step} to review this step, or {run} to review and run them all."),
        _ => writer.keys().fill("Press {step} to review it, or {run} to run the rest."),
    };
    lines.push(styled(advice, Tone::Plain));
    let previous_operation_note =
        writer.app.driver.previous_operation_note(&operation.plan).filter(|_| operation.stage == Stage::Idle);
    lines.extend(previous_operation_note.map(|words| styled(capitalized(&words), Tone::Busy)));
    lines
}

fn waiting(writer: &Writer<'_>, app_state: &AppState, operation: &Operation) -> Vec<StyledLine> {
    let Some(wait) = wait::current(operation, &writer.app.driver.store, writer.app.driver.now()) else {
        return vec![styled("Checking what else the next step would delete…", Tone::Plain)];
    };
    let others = if wait.others > 0 { format!(" (and {} more)", wait.others) } else { String::new() };
    let mut lines = vec![styled(format!("{}{others}", wait.headline), Tone::Busy.bold())];
    lines.extend(writer.cause_lines(&wait.objects));

    let at = StepRef { app: operation.plan.app.name.clone(), index: operation.current_step().unwrap_or(0) };
    let behind = writer.app.driver.engine.run_of(&at.app).map(|run| run.graph.behind(&at)).unwrap_or_default();
    let apps: BTreeSet<_> = behind.iter().map(|step| &step.app).filter(|app| **app != at.app).collect();
    let steps = text::count(behind.iter().filter(|step| step.app == at.app).count(), "step");
    let mut outlook = match apps.len() {
        _ if behind.is_empty() => "It blocks nothing else.".to_owned(),
        0 => format!("It blocks {steps}."),
        count => {
            let own =
                if behind.iter().any(|step| step.app == at.app) { format!("{steps} and ") } else { String::new() };
            format!("It blocks {own}the app{} {}.", if count > 1 { "s" } else { "" }, text::some_of(apps, 3))
        }
    };
    if operation.pace == Pace::Step && !behind.is_empty() {
        outlook += " The next will wait for you.";
    }
    let way_out = writer.keys().fill("Press {skip-wait} to skip the wait, or {abort} to abort.");
    lines.splice(
        0..0,
        operation.pending_failure().map(|failure| {
            styled(format!("{failure}. The sync fails once the rest has ended. {way_out}"), Tone::Bad.bold())
        }),
    );
    let waited = operation.steps[at.index].started_at.map(|since| writer.app.driver.now().saturating_sub(since));
    if waited.is_some_and(|waited| waited >= LONG_WAIT) {
        outlook += &format!(" This long wait ends only at its deadline. {way_out}");
    }
    lines.push(match app_state.newer_than(&operation.plan) {
        Some(newer) if writer.app.driver.successor(writer.app.name).is_none() => {
            let state = app_state
                .next_plan()
                .and_then(|plan| plan.problems.first())
                .map_or("is being planned".into(), |problem| format!("cannot be synced: {}", problem.diagnostic));
            styled(format!("A newer revision, {}, {state}.", newer.deployed().label()), Tone::Busy)
        }
        Some(newer) => styled(
            format!(
                "A newer revision, {}, is ready. Press {} to abort and sync it.",
                newer.deployed().label(),
                writer.keys().name(KeyAction::Abort)
            ),
            Tone::Accent.bold(),
        ),
        None => stranded_pod_advice(writer).unwrap_or(styled(outlook, Tone::Plain)),
    });
    lines
}

fn ended(writer: &Writer<'_>, operation: &Operation, ending: &Ending) -> Vec<StyledLine> {
    let (tone, entry) = (describe::ending_tone(ending), &operation.journal.entry);
    let mut lines =
        vec![styled(capitalized(&format!("{} {}", entry.noun(), describe::ending_words(ending))), tone.bold())];
    match (&entry.cause, wait::current(operation, &writer.app.driver.store, writer.app.driver.now())) {
        (Some(cause), _) => {
            lines.extend([cause].into_iter().chain(&cause.also).map(|cause| plain(format!("└ {}.", cause.summary))))
        }
        (None, wait) => lines.extend(writer.cause_lines(&wait.map(|wait| wait.objects).unwrap_or_default())),
    }
    let done = operation
        .steps
        .iter()
        .take(operation.plan.normal_steps().count())
        .filter(|step| matches!(step.state, StepState::Done(_)))
        .count();
    let summary = format!(
        "{done} of {} done in {}.",
        text::count(operation.plan.normal_steps().count(), "step"),
        text::took(operation.time_spent(writer.app.driver.now()))
    );
    let advice = match wait::blocked_reason(operation) {
        _ if tone == Tone::Good => String::new(),
        Some(way_out) => {
            format!(" {way_out}. {}", writer.keys().fill("On a failed Job, {retry} deletes it and retries."))
        }
        None if operation.plan.purpose == Purpose::Delete => writer.keys().fill(" Press {delete-app} to continue."),
        None if operation.plan.is_a_rollback() => writer.keys().fill(" Press {retry} to finish the rollback."),
        None => {
            writer.keys().fill(" Nothing was undone. Press {retry} to retry, or {run} to start from the beginning.")
        }
    };
    lines.push(styled(format!("{summary}{advice}"), Tone::Plain));
    lines.extend(stranded_pod_advice(writer));
    if tone != Tone::Good {
        lines
            .extend(describe::step_result_lines(entry).into_iter().map(|line| styled(capitalized(&line), Tone::Faint)));
    }
    lines
}
