//! A chain from what is stuck to its root cause, as prose.

use ratatui::style::Style;

use super::attached;
use crate::cluster::inventory::Inventory;
use crate::diagnose::why::operation::{self, Situation};
use crate::diagnose::why::{self, Explanation};
use crate::engine::ItemState;
use crate::model::ObjectId;
use crate::ui::state::Ui;
use crate::ui::text::{Prose, prose};

fn lines(ui: &Ui, explanation: &Explanation) -> Vec<Prose> {
    let mut lines: Vec<Prose> = explanation
        .lines(ui.session.time())
        .into_iter()
        .enumerate()
        .map(|(index, (tone, words))| Prose {
            hang: if index < explanation.chain.len() { 2 } else { why::LABEL_WIDTH },
            ..prose(words, ui.theme().tone(tone))
        })
        .collect();
    lines.extend(
        ui.scan_report().is_none().then(|| prose("Still looking at the rest of the cluster…", ui.theme().faint)),
    );
    lines
}

pub fn of_object(ui: &Ui, id: &ObjectId) -> Vec<Prose> {
    let nothing = Inventory::default();
    match ui.cluster_view(&nothing).lookup(id).object() {
        Some(object) => lines(ui, &why::explain(ui.cluster_view(&nothing), object)),
        None => vec![prose("It is gone, or cannot be seen.", ui.theme().faint)],
    }
}

/// Empty when nothing is stuck.
pub fn of_app(ui: &Ui) -> Vec<Prose> {
    if let Some(explanation) = attached::explanation(ui) {
        return lines(ui, &explanation);
    }

    let Some((operation, app_state)) = ui.operation().zip(ui.app_state()) else { return Vec::new() };
    let (app, is_ours) = (&operation.plan.app.name, operation.is_under_way() || operation.has_ended());
    let mut items = operation.steps.iter().flat_map(|step| &step.items);
    let refused =
        items.find(|item| matches!(item.state, ItemState::Retrying { .. }) && item.reason.contains("webhook"));
    let situation = Situation {
        plan: &operation.plan,
        operation: if is_ours {
            Some(&operation.journal.entry)
        } else {
            app_state.record.as_ref().and_then(|record| record.latest())
        },
        refusal: refused.map(|item| &*item.reason),
        is_being_run: is_ours
            || ui.session.other_holder(app).is_some_and(|other_holder| other_holder.silent_for.is_none()),
        dependants: ui.session.dependants(std::slice::from_ref(app)).unwrap_or_default(),
    };
    let nothing = Inventory::default();
    let explanation = operation::of_app(ui.cluster_view(&nothing), &situation, ui.session.time());
    // About our own operation, the lines below know better than a guess.
    let is_telling =
        explanation.cause.is_some() && (!is_ours || explanation.chain.len() > 1 || situation.refusal.is_some());
    if is_telling { [lines(ui, &explanation), vec![prose("", Style::new())]].concat() } else { Vec::new() }
}
