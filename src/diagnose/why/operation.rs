//! Why an app's operation is stuck, or ended badly.

use jiff::Timestamp;

use super::cause::{Cause, Explanation, Link, Recovery};
use super::chain::{explain_all, of_refusal};
use super::{admission, workloads};
use crate::cluster::inventory::ClusterView;
use crate::diagnose::describe;
use crate::diagnose::facts::Facts;
use crate::health;

use crate::model::operation::{OperationRecord, Outcome, RecordedCause, Verdict};
use crate::model::step_name::StepName;
use crate::model::{AppName, Object, text};

/// What is known of an app when someone asks why.
pub struct Situation<'a> {
    pub app: &'a AppName,
    /// The apps that it depends on.
    pub needs: Vec<AppName>,
    /// Its live objects, each with the step that it is in.
    pub objects: Vec<(Option<StepName>, &'a Object)>,
    /// The one under way, else the last.
    pub operation: Option<&'a OperationRecord>,
    /// The server's answer to a write that is being retried or has failed.
    pub refusal: Option<&'a str>,
    /// False when nobody holds the lease.
    pub is_being_run: bool,
    pub dependants: Vec<AppName>,
}

pub fn of_app(view: ClusterView<'_>, situation: &Situation<'_>, now: Timestamp) -> Explanation {
    let Situation { app, refusal, .. } = *situation;
    let operation = situation.operation.filter(|operation| !operation.has_succeeded());
    let step = operation.and_then(|operation| {
        operation.steps.iter().rfind(|step| !matches!(step.result, Some(Verdict::Succeeded | Verdict::Skipped)))
    });

    let facts = Facts { view, now };

    let mut unwell: Vec<_> = situation
        .objects
        .iter()
        .filter(|(_, object)| {
            (object.hook().is_none() || operation.is_some()) && workloads::is_or_runs_unwell(facts, object)
        })
        .collect();
    unwell.reverse();
    unwell.sort_by_cached_key(|(planned, object)| {
        let is_named = operation.is_some_and(|operation| {
            operation.message.contains(&object.id().to_string()) || operation.message.contains(&object.id().short())
        });
        // Names differ between a plan and what is live, but end in the same wave.
        let is_in_step = step.zip(planned.as_ref()).is_some_and(|(step, planned)| step.name.has_wave_of(planned));
        std::cmp::Reverse((is_named, is_in_step, health::of(object).status))
    });
    let of_objects = explain_all(view, unwell.into_iter().map(|(_, object)| *object), now);

    let recorded = operation
        .map(|operation| &*operation.message)
        .filter(|message| admission::is_a_refusal(message) || message.contains(admission::INVALID));

    let mut explanation = match (refusal.or(recorded), of_objects) {
        (Some(message), others) => {
            let mut explanation = of_refusal(view, message, now);
            explanation.add_causes(
                others
                    .into_iter()
                    .flat_map(|others| others.cause.into_iter().chain(others.also))
                    .filter(Cause::is_a_fault),
            );
            explanation
        }
        (None, Some(explanation)) => explanation,
        (None, None) => Explanation::of(operation.map(|operation| without_a_blocking_object(situation, operation))),
    };
    // Only our own engine has this flag.
    if let Some(cause) = explanation.cause.as_mut().filter(|cause| cause.code == "failed-hook")
        && let Some(last) = cause.fixes.last_mut()
    {
        *last += "; --retry keeps the hooks that succeeded";
    }
    let state = match (situation.operation, step) {
        (Some(operation), Some(step)) => {
            format!("{}: {}, in {}", app, describe::operation(operation, now), step.name)
        }
        (Some(operation), None) => format!("{}: {}", app, describe::operation(operation, now)),
        (None, _) => app.to_string(),
    };
    explanation.chain.insert(0, Link { object: None, state });
    if let Some(operation) = operation {
        let not_run = operation.planned.iter().filter(|name| operation.step(name).is_none()).map(StepName::to_string);
        explanation.behind = not_run.chain(situation.dependants.iter().map(|app| format!("the app {app}"))).collect();
        explanation.since = Some(step.map_or(operation.started_at, |step| step.started_at));
    }
    explanation
}

fn without_a_blocking_object(situation: &Situation<'_>, operation: &OperationRecord) -> Cause {
    let (noun, app) = (operation.noun(), text::shell_word(situation.app.as_str()));
    let (again, needs) = (format!("Run the {noun} again"), &situation.needs);
    let has_a_failed_hook = operation.hooks.values().any(|hook| hook.result == Some(Verdict::Failed));
    match operation.outcome {
        Some(Outcome::Failed) if has_a_failed_hook => {
            let recorded = operation.cause.as_ref().filter(|cause| cause.code == "failed-hook");
            let summary =
                recorded.map_or(format!("a hook has failed: {}", operation.message), |cause| cause.summary.clone());
            let lines = operation.cause.iter().flat_map(RecordedCause::lines).skip(recorded.iter().count());
            Cause::new("failed-hook", Recovery::Never, summary)
                .evidence(lines.map(|line| line.trim().to_owned()))
                .fix("Fix it, and sync again")
        }
        Some(Outcome::Failed) if operation.cause.is_none() => Cause::new(
            "ended",
            Recovery::Never,
            format!("the {noun} has failed: {}", text::clipped(&operation.message, 200)),
        )
        .evidence([&*operation.message])
        .fix(format!("Correct what that message names, and run the {noun} again")),
        Some(outcome) => Cause::new(
            "ended",
            Recovery::Never,
            format!("nothing is stuck now, but the {noun} did not finish ({})", outcome.words()),
        )
        .evidence([&*operation.message])
        .evidence(operation.cause.iter().map(|cause| format!("the cause was that {}", cause.summary)))
        .fix(again),
        None if !situation.is_being_run => {
            Cause::new("abandoned", Recovery::Never, format!("nobody is running the {noun} any more"))
                .fix(format!("{again}; it resumes"))
                .fix(format!("wavedeck abort {app}"))
        }
        None if operation.steps.is_empty() && !needs.is_empty() => {
            let cause =
                Cause::new("dependency", Recovery::Possible, format!("it waits for {}", text::some_of(needs, 5)))
                    .guessed(true);
            cause.fix("Ask wavedeck why about those apps")
        }
        None if operation.steps.iter().all(|step| step.result.is_some()) => Cause::new(
            "waiting-for-a-person",
            Recovery::Possible,
            format!("it waits for {} to start the next step", operation.by),
        )
        .guessed(true)
        .fix(format!("Ask them, or wavedeck abort {app}")),
        None => Cause::new(
            "unknown",
            Recovery::Unknown,
            "the cause is unknown: the step has begun, and none of the app's objects is unhealthy",
        )
        .fix(format!("Ask {} what their screen says", operation.by)),
    }
}
