//! What the direct driver's proposals say.

use super::confirmed_work::{Extent, Start};
use super::driver::DirectDriver;
use crate::diagnose::describe::{self, Tone};
use crate::drivers::badge;
use crate::drivers::proposal::Summary;
use crate::drivers::rollback::review as shared;
use crate::drivers::styled_text::{StyledLine, plain, styled};
use crate::engine::StepState;
use crate::model::operation::OperationRecord;
use crate::model::{AppName, text};
use crate::plan::{AppPlan, Change, Item, Phase, Purpose, Step, StepAction};

pub const ON_ABORT: &str = "No new write starts, and running hooks are removed. What was already written stays.";

/// `restarted` are the waiting apps that begin again with the successor.
pub fn abort(driver: &DirectDriver, app: &AppName, successor: Option<&Start>, restarted: &[Start]) -> Summary {
    let ours = driver.engine.operation(app).filter(|operation| operation.is_under_way());
    let recorded = driver.apps.get(app).and_then(|app_state| app_state.record.as_ref()?.latest());
    let noun = ours.map(|operation| &operation.plan.operation).or(recorded).map_or("operation", OperationRecord::noun);
    let state = match (ours, driver.other_holder(app)) {
        (Some(operation), _) => format!("The {noun} is {}.", operation.describe_position()),
        _ if driver.is_busy(app) => "Your operation is waiting for the lease.".into(),
        (None, Some(other_holder)) => {
            format!("Someone else runs this operation: {}.", other_holder.holder.describe(driver.time()))
        }
        (None, None) => match recorded {
            Some(last) => format!(
                "Nobody is running the {noun}. The last operation of {app} is the {}.",
                describe::operation(last, driver.time())
            ),
            None => format!("Nobody is running the {noun}."),
        },
    };
    let state = [vec![plain(state)], driver.waiting_app_lines(app, restarted)].concat();
    let Some(next_start) = successor else {
        return Summary {
            title: format!("Abort the {noun} of {app}"),
            lead: state,
            body: vec![plain(ON_ABORT)],
            verb: "Abort",
            ..Summary::default()
        };
    };
    let review = start(driver, next_start, true);
    let (next, verb) = match next_start.plan.purpose {
        Purpose::Delete => ("delete it".to_owned(), "Abort and delete"),
        _ => (format!("sync {}", next_start.plan.app.deployed().label()), "Abort and sync"),
    };
    Summary {
        title: format!("Abort the {noun} of {app}, and {next}"),
        lead: [state, review.lead].concat(),
        verb,
        ..review
    }
}

pub fn skip_wait(operator: &str, plan: &AppPlan, index: usize, items: &[usize]) -> Summary {
    let step = &plan.steps[index];
    let (wait, risk) = match step.phase {
        Phase::Cleanup => {
            ("wait for deletion", "The next steps will run although an earlier operation's hook may still be running.")
        }
        _ if step.items.iter().any(|item| item.change() == Change::Delete) => (
            "wait for deletion",
            "The next steps will run although these are not gone, and may remove what their finalizers need.",
        ),
        _ => ("health wait", "The next steps will run although these are not healthy."),
    };
    Summary {
        title: format!("Skip the {wait} in {} of {}", step.title(), plan.app.name),
        lead: vec![styled(risk, Tone::Busy.bold()), plain(format!("The history will say that {operator} chose this."))],
        body: items.iter().map(|&item| plain(format!("◐ {}", step.items[item].id))).collect(),
        verb: "Skip",
        ..Summary::default()
    }
}

pub fn start(driver: &DirectDriver, Start { plan, extent }: &Start, supersedes: bool) -> Summary {
    let operation = driver.shown_operation(plan, supersedes);
    let (first, runs_on) = match *extent {
        Extent::Step(step) => (step, false),
        Extent::RunFrom(step) => (step, true),
        Extent::Nothing => return Summary::default(),
    };
    let is_left = |index: usize| {
        operation
            .and_then(|op| op.steps.get(index))
            .is_none_or(|run| !matches!(run.state, StepState::Done(_) | StepState::Running))
    };
    let is_covered = |index: usize| if runs_on { is_left(index) } else { index == first };
    let steps = plan.steps.iter().enumerate().filter(|(index, _)| is_covered(*index)).map(|(_, step)| step);
    let steps: Vec<&Step> = steps.filter(|step| step.changes_anything() || !runs_on).collect();
    let unhandled_finalizers =
        plan.unhandled_finalizers.iter().filter(|_| steps.iter().any(|step| step.action == StepAction::Delete));
    let mut body: Vec<StyledLine> =
        unhandled_finalizers.map(|warning| styled(format!("Warning: {}.", warning.message), Tone::Busy)).collect();
    let mut must_read = body.len();
    for step in &steps {
        let condition = if step.phase == Phase::SyncFail { ", only after a failure" } else { "" };
        body.extend(runs_on.then(|| styled(format!("{}{condition}", step.title()), Tone::Plain.bold())));
        let mut shown: Vec<&Item> = step.items.iter().filter(|item| item.change() != Change::Unchanged).collect();
        let impacts = operation.map_or(&plan.impacts, |operation| &operation.impacts);
        let destroys = |item: &Item| item.to_delete().is_some() || item.destroyed(impacts).next().is_some();
        shown.sort_by_key(|item| !destroys(item));
        for item in shown {
            let change = badge::change(item.change());
            body.push(styled(format!("{} {:<9}{}", change.symbol, item.change().verb(), item.id), change.tone));
            must_read = if destroys(item) { body.len() } else { must_read };
            body.extend(item.note.iter().map(|note| styled(format!("    {note}"), Tone::Faint)));
            let impact = item.to_delete().and_then(|to_delete| impacts.deletions.get(to_delete.uid()));
            body.extend(
                impact
                    .and_then(|impact| impact.confirm_reason())
                    .map(|why| styled(format!("    you must type its name: {why}"), Tone::Busy)),
            );
            body.extend(item.destruction(impacts).into_iter().map(|line| plain(format!("    {line}"))));
        }
    }
    let sure: Vec<&Step> = steps
        .into_iter()
        .filter(|step| {
            step.phase != Phase::SyncFail
                || plan.steps.get(first).is_some_and(|step| step.phase == Phase::SyncFail)
                    && operation.is_some_and(|op| op.failure.is_some())
        })
        .collect();
    let app = &plan.app.name;
    let (title, verb) = match plan.steps.get(first).filter(|_| !runs_on) {
        Some(step) => {
            let (verb, object) = step.verb_and_object();
            (format!("{verb} {object} of {app}"), verb)
        }
        None if plan.purpose == Purpose::Delete => {
            (format!("Delete the app {app}, in {}", text::count(sure.len(), "step")), "Delete")
        }
        None if sure.is_empty() => (format!("Finish the {} of {app}", plan.operation.noun()), "Run"),
        None => (format!("Run {} of {app}", text::count(sure.len(), "step")), "Run"),
    };
    let awaited =
        plan.app.relations.needs.iter().filter(|_| plan.purpose == Purpose::Sync).find_map(|need| {
            driver.apps.get(&need.app).filter(|other| !other.source_errors.is_empty()).map(|_| &need.app)
        });
    let blocked = awaited.map(|other| styled(format!("It will be blocked: {other} cannot be rendered."), Tone::Busy));
    let rolled_back = plan.rolled_back.as_ref().map(|warning| styled(format!("Warning: {warning}."), Tone::Bad.bold()));
    let commit = plan.app.commit.as_ref().filter(|_| plan.purpose == Purpose::Sync);
    let commit = commit.map(|commit| plain(format!("Commit {}", text::clipped(&commit.describe(), 130))));
    let lead = match describe::change_counts(sure.iter().flat_map(|step| &step.items).map(Item::change)) {
        _ if sure.is_empty() => "No object is left to write.".to_owned(),
        change_counts if runs_on => format!("{change_counts}. The run stops where it needs your consent."),
        change_counts => format!("{change_counts}."),
    };
    Summary {
        title,
        lead: commit.into_iter().chain([plain(lead)]).chain(rolled_back).chain(blocked).collect(),
        body,
        must_read,
        verb,
        destroys: must_read > 0 || plan.purpose == Purpose::Delete,
    }
}

/// With `ends_another`, an operation is in the way and is ended first.
pub fn rollback(driver: &DirectDriver, next: &Start, ends_another: bool) -> Summary {
    let (plan, app) = (&next.plan, &next.plan.app.name);
    let (target, rollback) = (plan.app.deployed(), plan.operation.rollback.as_ref());
    let steps = start(driver, next, true);
    let items: Vec<&Item> = match next.extent {
        Extent::Step(step) => plan.steps[step].items.iter().collect(),
        _ => plan.normal_steps().flat_map(|step| &step.items).collect(),
    };
    let mut lead = shared::revision_lines(rollback.map(|rollback| &rollback.from), &target);
    if ends_another {
        let holder = driver.other_holder(app).map(|other| other.holder.describe(driver.time()));
        lead.push(styled(format!("This first ends {}.", holder.unwrap_or("your sync under way".into())), Tone::Busy));
        lead.extend(driver.waiting_app_lines(app, &[]));
    }
    let counts = describe::change_counts(items.iter().map(|item| item.change()));
    lead.push(plain(format!("{counts}.{}", if plan.items().any(Item::is_hook) { "" } else { " No hook runs." })));
    let notes = plan.notes().into_iter().filter(|note| !plan.unhandled_finalizers.contains(note));
    let mut body: Vec<StyledLine> = notes.map(|note| styled(format!("Warning: {note}."), Tone::Busy)).collect();
    body.extend(shared::image_lines(&items));
    body.extend(shared::cause_line(rollback.and_then(|rollback| rollback.cause.as_ref())));
    body.extend(shared::stuck_pod_lines(&plan.stuck_pods));
    let destroys = steps.destroys || !plan.stuck_pods.is_empty();
    let must_read = if destroys { body.len() + steps.must_read } else { 0 };
    body.extend(steps.body.into_iter().chain(shared::diff_lines(&items)));
    let (title, verb) = match next.extent {
        Extent::Step(_) => (format!("{}, back to {}", steps.title, target.label()), steps.verb),
        _ => (format!("Roll {app} back to {}", target.label()), "Roll back"),
    };
    Summary { title, verb, lead, body, must_read, destroys }
}

pub fn batch(driver: &DirectDriver, starts: &[Start]) -> Summary {
    let started: Vec<&Start> = starts.iter().filter(|start| start.extent != Extent::Nothing).collect();
    let waiting = starts.len() - started.len();
    let deletes = started.iter().map(|start| &start.plan).any(|plan| plan.purpose == Purpose::Delete);
    let (mut body, mut must_read) = (Vec::new(), 0);
    let mut in_order = started.clone();
    // What destroys comes first, so that little has to be scrolled through.
    in_order.sort_by_key(|start| start.plan.items().all(|item| item.to_delete().is_none()));
    for next in in_order {
        let (plan, review) = (&next.plan, start(driver, next, false));
        body.push(styled(plan.app.name.as_str(), Tone::Accent.bold()));
        must_read = if review.must_read > 0 { body.len() + review.must_read } else { must_read };
        body.extend(review.body.into_iter().map(|line| styled(format!("  {}", line.text), line.emphasis)));
    }
    let changes = started
        .iter()
        .map(|start| &start.plan)
        .flat_map(|plan| plan.normal_steps())
        .flat_map(|step| &step.items)
        .map(Item::change);
    let mut lead = vec![plain(format!(
        "{}: {}. Each waits for its turn, and stops where it needs your consent.",
        text::some_of(started.iter().map(|start| &start.plan).map(|plan| &plan.app.name), 6),
        describe::change_counts(changes)
    ))];
    lead.extend((waiting > 0).then(|| {
        styled(
            format!("This also takes the lease of {}, which will wait for you.", text::count(waiting, "other app")),
            Tone::Faint,
        )
    }));
    let rolled_back = started.iter().filter_map(|start| Some((&start.plan.app.name, start.plan.rolled_back.as_ref()?)));
    lead.extend(
        rolled_back.take(2).map(|(app, warning)| styled(format!("Warning: {app} at {warning}."), Tone::Bad.bold())),
    );
    let verb = if deletes { "Delete" } else { "Sync" };
    Summary {
        title: format!("{verb} {}", text::count(started.len(), "app")),
        lead,
        body,
        must_read,
        verb,
        destroys: deletes || must_read > 0,
    }
}

pub fn abort_all(apps: &[AppName]) -> Summary {
    Summary {
        title: format!("Abort your operations on {}", text::count(apps.len(), "app")),
        lead: vec![plain(format!("{}.", text::some_of(apps, 10)))],
        body: vec![plain(ON_ABORT)],
        verb: "Abort all",
        ..Summary::default()
    }
}
