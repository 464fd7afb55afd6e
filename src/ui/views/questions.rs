//! What each dialog says.

use ratatui::style::Style;

use crate::argocd::Proposal;
use crate::diagnose::{narrate, terminating};
use crate::engine::StepState;
use crate::health;
use crate::model::app::short_revision;
use crate::model::{AppName, Object, ObjectId, kinds, text};
use crate::plan::{AppPlan, Change, Item, Phase, Purpose, Step, StepAction};
use crate::safety::{Confirmation, DeletionImpact, Extent, MassPrune};
use crate::ui::dialog::{Intent, Question};
use crate::ui::graph::Batch;
use crate::ui::look;
use crate::ui::state::Ui;
use crate::ui::text::{Prose, capitalized, prose};

#[derive(Default)]
pub struct Content {
    pub title: String,
    /// Always on screen.
    pub lead: Vec<Prose>,
    /// Scrolls.
    pub body: Vec<Prose>,
    /// How many paragraphs of the body must have been in view before a yes counts.
    pub must_read: usize,
    pub verb: &'static str,
    pub destroys: bool,
}

fn plain(words: impl Into<String>) -> Prose {
    prose(words, Style::new())
}

const ON_ABORT: &str = "No new write starts, and running hooks are removed. What was already written stays.";

pub fn content(ui: &Ui, question: &Question) -> Content {
    match question {
        Question::Review(intent) => review(ui, intent),
        Question::Consent(intent, ask) => match &**ask {
            Confirmation::Name(impact) => naming(ui, impact),
            Confirmation::MassPrune(mass) => {
                let pruned = intent.plan.steps.iter().filter(|step| step.prunes()).flat_map(|step| &step.items);
                mass_prune(ui, &intent.plan.app.name, pruned.map(|item| &item.id), *mass)
            }
        },
        Question::Request { proposal, named, .. } => match named.as_deref() {
            None => request(ui, proposal),
            Some(Confirmation::Name(impact)) => naming(ui, impact),
            Some(Confirmation::MassPrune(mass)) => {
                mass_prune(ui, &proposal.app, proposal.impacts.iter().map(|impact| impact.target().id()), *mass)
            }
        },
        // What holds the app by now is not what `y` would abort, so it is not described.
        Question::Abort { app, target, .. } if ui.abort_target(app).as_ref() != Some(target) => Content {
            title: format!("Abort the operation on {app}?"),
            lead: vec![plain("That operation has ended meanwhile. Cancel, and look again.")],
            verb: "Abort",
            ..Content::default()
        },
        Question::Abort { app, successor, .. } => abort(ui, app, successor.as_ref()),
        Question::StopWaiting { plan, step, items } => stop_waiting(ui, plan, *step, items),
        Question::Remove { impacts, kept } => removal(ui, impacts, kept),
        Question::RemoveFinalizer { object, finalizer } => Content {
            title: format!("REMOVE a finalizer from {}", object.id().short()),
            lead: vec![
                plain(format!("{finalizer} on {}", object.id())),
                prose(terminating::finalizer_risk(finalizer), ui.theme().bad.bold()),
            ],
            verb: "Remove",
            destroys: true,
            ..Content::default()
        },
        Question::Batch(batch) => review_batch(ui, batch),
        Question::AbortRun(apps) => Content {
            title: format!("Abort the operations on all {} apps?", apps.len()),
            lead: vec![plain(format!("{}. To abort one, open it with Enter first.", text::some_of(apps, 10)))],
            body: vec![plain(ON_ABORT)],
            verb: "Abort all",
            ..Content::default()
        },
        Question::DeletePod { pod, .. } => delete_pod(pod),
        Question::Quit if ui.busy_apps().next().is_none() && !ui.steering.unfinished().is_empty() => Content {
            title: "Quit before it has finished?".into(),
            lead: ui.steering.unfinished().into_iter().map(plain).collect(),
            verb: "Quit",
            ..Content::default()
        },
        Question::Quit if ui.busy_apps().next().is_none() => Content {
            title: "Quit?".into(),
            lead: vec![plain("The operation has ended meanwhile.")],
            verb: "Quit",
            ..Content::default()
        },
        Question::Quit => Content {
            title: "Abort and quit?".into(),
            lead: vec![plain(format!(
                "An operation is under way on {}.",
                ui.busy_apps().map(AppName::as_str).collect::<Vec<_>>().join(", ")
            ))],
            body: [ON_ABORT.to_owned()].into_iter().chain(ui.steering.unfinished()).map(plain).collect(),
            verb: "Abort and quit",
            ..Content::default()
        },
    }
}

fn abort(ui: &Ui, app: &AppName, successor: Option<&Intent>) -> Content {
    let ours = ui.session.engine.operation(app).filter(|operation| operation.is_under_way());
    let recorded = ui.session.apps.get(app).and_then(|app_state| app_state.record.as_ref()?.latest());
    let noun =
        ours.map(|operation| &operation.plan.operation).or(recorded).map_or("operation", |entry| entry.action.noun());
    let state = match (ours, ui.session.other_holder(app)) {
        (Some(operation), _) => format!("The {noun} is {}.", operation.describe_position()),
        _ if ui.session.is_busy(app) => "Your release is waiting for the lease.".into(),
        (None, Some(other_holder)) => {
            format!("This is someone else's: {}.", other_holder.holder.describe(ui.session.time()))
        }
        (None, None) => format!("Nobody is running the {noun}."),
    };
    let Some(intent) = successor else {
        return Content {
            title: format!("Abort the {noun} of {app}?"),
            lead: vec![plain(state)],
            body: vec![plain(ON_ABORT)],
            verb: "Abort",
            ..Content::default()
        };
    };
    let review = review(ui, intent);
    let (next, verb) = match intent.plan.purpose {
        Purpose::Delete => ("delete it".to_owned(), "Abort and delete"),
        _ => (format!("sync {}", short_revision(&intent.plan.app.revision)), "Abort and sync"),
    };
    Content {
        title: format!("Abort the {noun} of {app}, and {next}?"),
        lead: [plain(state)].into_iter().chain(review.lead).collect(),
        verb,
        ..review
    }
}

fn stop_waiting(ui: &Ui, plan: &AppPlan, index: usize, items: &[usize]) -> Content {
    let step = &plan.steps[index];
    let risk = match step.phase {
        Phase::Cleanup => "The next steps will run although an earlier operation's hook may still be at work.",
        _ if step.items.iter().any(|item| item.change() == Change::Delete) => {
            "The next steps will run although these are not gone, and may remove what their finalizers need."
        }
        _ => "The next steps will run although these are not healthy.",
    };
    Content {
        title: format!("Stop waiting for {} of {}?", step.title(), plan.app.name),
        lead: vec![
            prose(risk, ui.theme().busy.bold()),
            plain(format!("The history will say that {} chose this.", ui.session.settings.operator)),
        ],
        body: items.iter().map(|&item| plain(format!("◐ {}", step.items[item].id))).collect(),
        verb: "Stop waiting",
        ..Content::default()
    }
}

fn delete_pod(pod: &Object) -> Content {
    Content {
        title: format!("Delete {}?", pod.id().short()),
        lead: vec![plain(format!("{} is left on an old revision: {}.", pod.id(), health::of(pod).message))],
        body: vec![plain(
            "Its StatefulSet waits for it to be ready, and so never replaces it. Once it is deleted, it is made again from the current template, with the same volume claims.",
        )],
        verb: "Delete",
        destroys: true,
        ..Content::default()
    }
}

fn request(ui: &Ui, proposal: &Proposal) -> Content {
    Content {
        title: format!("{}?", proposal.title),
        lead: proposal.lead.iter().map(plain).collect(),
        body: proposal.body().into_iter().map(|(tone, line)| prose(line, ui.theme().tone(tone))).collect(),
        must_read: proposal.deletions().len(),
        verb: proposal.verb,
        destroys: !proposal.impacts.is_empty(),
    }
}

fn mass_prune<'a>(ui: &Ui, app: &AppName, pruned: impl Iterator<Item = &'a ObjectId>, mass: MassPrune) -> Content {
    Content {
        title: format!("Prune {} of {app}?", if mass.pruned == mass.tracked { "all" } else { "most" }),
        lead: vec![prose(format!("Take care: {}. Is the source complete?", mass.sentence()), ui.theme().bad.bold())],
        body: pruned.map(|id| plain(format!("− {id}"))).collect(),
        verb: "Allow",
        destroys: true,
        ..Content::default()
    }
}

fn review(ui: &Ui, intent: &Intent) -> Content {
    let (plan, operation) = (&intent.plan, ui.operation_for(intent));
    let is_left = |index: usize| {
        operation
            .and_then(|op| op.steps.get(index))
            .is_none_or(|run| !matches!(run.state, StepState::Done(_) | StepState::Running))
    };
    let is_covered = |index: usize| if intent.run_on { is_left(index) } else { index == intent.step };
    let steps = plan.steps.iter().enumerate().filter(|(index, _)| is_covered(*index)).map(|(_, step)| step);
    let steps: Vec<&Step> = steps.filter(|step| step.changes_anything() || !intent.run_on).collect();
    let stranded = plan.stranded.iter().filter(|_| steps.iter().any(|step| step.action == StepAction::Delete));
    let mut body: Vec<Prose> =
        stranded.map(|warning| prose(format!("Take care: {}.", warning.message), ui.theme().busy)).collect();
    let mut must_read = body.len();
    for step in &steps {
        let condition = if step.phase == Phase::SyncFail { ", only after a failure" } else { "" };
        body.extend(intent.run_on.then(|| prose(format!("{}{condition}", step.title()), Style::new().bold())));
        let mut shown: Vec<&Item> = step.items.iter().filter(|item| item.change() != Change::Unchanged).collect();
        let impacts = operation.map_or(&plan.impacts, |operation| &operation.impacts);
        let destroys = |item: &Item| item.to_delete().is_some() || item.destroyed(impacts).next().is_some();
        shown.sort_by_key(|item| !destroys(item));
        for item in shown {
            let look = look::change(item.change());
            body.push(prose(
                format!("{} {:<9}{}", look.symbol, item.change().verb(), item.id),
                ui.theme().tone(look.tone),
            ));
            must_read = if destroys(item) { body.len() } else { must_read };
            body.extend(item.note.iter().map(|note| prose(format!("    {note}"), ui.theme().faint)));
            let impact = item.to_delete().and_then(|to_delete| impacts.deletions.get(to_delete.uid()));
            body.extend(
                impact
                    .and_then(|impact| impact.confirm_reason())
                    .map(|why| prose(format!("    asks for its name: {why}"), ui.theme().busy)),
            );
            body.extend(item.destruction(impacts).into_iter().map(|line| plain(format!("    {line}"))));
        }
    }
    let sure: Vec<&Step> = steps
        .into_iter()
        .filter(|step| {
            step.phase != Phase::SyncFail
                || plan.steps.get(intent.step).is_some_and(|step| step.phase == Phase::SyncFail)
                    && operation.is_some_and(|op| op.failure.is_some())
        })
        .collect();
    let app = &plan.app.name;
    let (title, verb) = match plan.steps.get(intent.step).filter(|_| !intent.run_on) {
        Some(step) => (format!("Release {} of {app}?", step.title()), "Release"),
        None if plan.purpose == Purpose::Delete => {
            (format!("Delete the app {app}, in {}?", text::count(sure.len(), "step")), "Delete")
        }
        None if sure.is_empty() => (format!("Finish the sync of {app}?"), "Run"),
        None => (format!("Run {} of {app}?", text::count(sure.len(), "step")), "Run"),
    };
    let awaited = plan.app.relations.needs.iter().filter(|_| plan.purpose == Purpose::Sync).find_map(|need| {
        ui.session.apps.get(&need.app).filter(|other| !other.source_errors.is_empty()).map(|_| &need.app)
    });
    let blocked =
        awaited.map(|other| prose(format!("It will be blocked: {other} cannot be rendered."), ui.theme().busy));
    let lead = match narrate::change_counts(sure.iter().flat_map(|step| &step.items).map(Item::change)) {
        _ if sure.is_empty() => "No object is left to write.".to_owned(),
        change_counts if intent.run_on => format!("{change_counts}. It stops where it needs your consent."),
        change_counts => format!("{change_counts}."),
    };
    Content {
        title,
        lead: [plain(lead)].into_iter().chain(blocked).collect(),
        body,
        must_read,
        verb,
        destroys: must_read > 0 || plan.purpose == Purpose::Delete,
    }
}

fn review_batch(ui: &Ui, batch: &Batch) -> Content {
    let deletes = batch.released.iter().any(|plan| plan.purpose == Purpose::Delete);
    let (mut body, mut must_read) = (Vec::new(), 0);
    let mut plans: Vec<_> = batch.released.iter().collect();
    // What destroys comes first, so that little has to be scrolled through.
    plans.sort_by_key(|plan| plan.items().all(|item| item.to_delete().is_none()));
    for plan in plans {
        let review = review(
            ui,
            &Intent {
                plan: plan.clone(),
                step: 0,
                run_on: true,
                supersedes: false,
                begins_deletion: false,
                granted: Vec::new(),
            },
        );
        body.push(prose(plan.app.name.as_str(), ui.theme().accent.bold()));
        must_read = if review.must_read > 0 { body.len() + review.must_read } else { must_read };
        body.extend(review.body.into_iter().map(|line| prose(format!("  {}", line.text), line.style)));
    }
    let changes = batch.released.iter().flat_map(|plan| plan.course()).flat_map(|step| &step.items).map(Item::change);
    let mut lead = vec![plain(format!(
        "{}: {}. Each waits for its turn, and stops where it needs your consent.",
        text::some_of(batch.released.iter().map(|plan| &plan.app.name), 6),
        narrate::change_counts(changes)
    ))];
    lead.extend((!batch.held.is_empty()).then(|| {
        prose(
            format!(
                "This also takes the lease of {}, which will wait for you.",
                text::count(batch.held.len(), "other app")
            ),
            ui.theme().faint,
        )
    }));
    let verb = if deletes { "Delete" } else { "Sync" };
    Content {
        title: format!("{verb} {}?", text::count(batch.released.len(), "app")),
        lead,
        body,
        must_read,
        verb,
        destroys: deletes || must_read > 0,
    }
}

fn naming(ui: &Ui, impact: &DeletionImpact) -> Content {
    let id = impact.target().id();
    let why = impact.confirm_reason().unwrap_or_default();
    let heading = match impact.cascade.len() {
        _ if impact.extent == Extent::CascadeOnly => "Any of these may be deleted:".to_owned(),
        0 if impact.unseen.is_empty() => "Nothing else goes with it.".to_owned(),
        0 => "Nothing that can be seen goes with it:".to_owned(),
        count => format!("It takes {} with it:", text::count(count, "object")),
    };
    let lines = impact.lines().into_iter().map(|line| prose(format!("  {line}"), ui.theme().busy));
    let (title, lead, verb) = match impact.extent {
        Extent::Whole => ("DELETE", format!("Deleting {id} cannot be undone: {why}."), "Delete"),
        Extent::CascadeOnly => ("UPDATE", format!("Updating {id} may delete data: {why}."), "Update"),
    };
    let users = impact.usage_line().map(|line| prose(format!("{}.", capitalized(&line)), ui.theme().bad));
    Content {
        title: format!("{title} {} {}", id.kind.kind, id.name),
        lead: vec![prose(lead, ui.theme().bad.bold())],
        must_read: 1 + impact.details.len() + usize::from(users.is_some()),
        body: users.into_iter().chain([plain(heading)]).chain(lines).collect(),
        verb,
        destroys: true,
    }
}

fn removal(ui: &Ui, impacts: &[DeletionImpact], kept: &[DeletionImpact]) -> Content {
    if let ([one], []) = (impacts, kept)
        && one.confirm_reason().is_some()
    {
        return naming(ui, one);
    }
    let mut body: Vec<Prose> = kept
        .iter()
        .map(|impact| {
            prose(
                format!("= {} stays: {}", impact.target().id(), impact.forbidden_reason().unwrap_or_default()),
                ui.theme().faint,
            )
        })
        .collect();
    for impact in impacts {
        body.push(prose(format!("− {}", impact.target().id()), ui.theme().bad));
        let is_empty = impact.target().id().kind == kinds::NAMESPACE
            && impact.keep_reason.is_none()
            && impact.cascade.iter().all(|object| matches!(&*object.id.name, "default" | "kube-root-ca.crt"));
        body.extend(
            impact
                .description()
                .into_iter()
                .filter(|_| !is_empty)
                .map(|line| prose(format!("    {line}"), ui.theme().busy)),
        );
    }
    let noun =
        if impacts.iter().all(|impact| impact.target().id().kind == kinds::NAMESPACE) { "namespace" } else { "object" };
    let is_guarded = impacts.iter().any(|impact| impact.confirm_reason().is_some());
    Content {
        title: format!("{} {}", if is_guarded { "DELETE" } else { "Delete" }, text::count(impacts.len(), noun)),
        lead: vec![prose("This cannot be undone.", ui.theme().bad.bold())],
        must_read: body.len(),
        body,
        verb: "Delete",
        destroys: true,
    }
}
