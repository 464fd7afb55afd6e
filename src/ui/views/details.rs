//! The selected object's state and events, and the log of what was done.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};

use super::{attached, pane};
use crate::cluster::store::Visibility;
use crate::diagnose::{cause, events, live_health};
use crate::engine::Slot;
use crate::health::{self, Status};
use crate::model::{Object, ObjectId, text};
use crate::ui::look;
use crate::ui::state::Ui;
use crate::ui::text::{Prose, fit, prose, span};

const PODS_SHOWN: usize = 5;
const EVENTS_SHOWN: usize = 50;

/// What matters most comes first, since a small pane shows only three lines.
pub fn lines(ui: &Ui, slot: Slot) -> Vec<Prose> {
    let Some(operation) = ui.operation() else { return Vec::new() };
    let (store, theme) = (ui.store(), ui.theme());
    let (step, item) = (&operation.plan.steps[slot.step], &operation.plan.steps[slot.step].items[slot.item]);
    let look = look::item(&ui.session, operation, slot);
    let health = item.task().map_or_else(|| live_health::object(store, &item.id), |task| task.health.clone());
    let mut lines = vec![
        prose(
            format!("Plan    {}: {}", step.title(), if look.words == health.message { "waiting" } else { &look.words }),
            Style::new(),
        ),
        prose(format!("Live    {}", health.sentence()), theme.tone(look::health(health.status).tone)),
    ];
    let mut add = |label: &str, words: String, style: Style| lines.push(prose(format!("{label:<8}{words}"), style));
    let live = store.lookup(&item.id).object();
    let pods = live.iter().flat_map(|live| cause::pods(store, live)).filter(|pod| *pod.id() != item.id);
    let mut pods: Vec<_> = pods.map(|pod| (pod, health::of(pod))).collect();
    pods.sort_by_key(|(_, health)| health.status == Status::Healthy);
    // A pod in trouble matters more than the note.
    let note_position = pods.first().filter(|(_, health)| health.status != Status::Healthy).map_or(2, |_| 3);
    for (pod, health) in pods.iter().take(PODS_SHOWN) {
        add("Pod", format!("{}: {}", pod.id().name, health.message), theme.tone(look::health(health.status).tone));
    }
    if let Some(live) = live {
        live.finalizers()
            .filter(|_| !live.is_terminating())
            .for_each(|finalizer| add("Holds", format!("finalizer {finalizer}"), Style::new()));
        let impact = item
            .to_delete()
            .and_then(|to_delete| operation.impacts.deletions.get(to_delete.uid()))
            .filter(|impact| impact.target().uid() == live.uid());
        impact.iter().flat_map(|impact| impact.lines()).for_each(|line| add("Takes", line, theme.busy));
        impact.and_then(|impact| impact.usage_line()).into_iter().for_each(|line| add("Use", line, theme.busy));
    }
    item.manifest()
        .and_then(|manifest| manifest.origin.as_ref())
        .iter()
        .for_each(|origin| add("Source", origin.to_string(), theme.faint));
    if let Some(note) = &item.note {
        lines.insert(note_position, prose(format!("Note    {note}"), Style::new()));
    }
    lines.extend(live.map(|live| event_lines(ui, &item.id, live)).unwrap_or_default());
    lines
}

fn event_lines(ui: &Ui, id: &ObjectId, live: &Object) -> Vec<Prose> {
    let (store, now) = (ui.store(), ui.session.time());
    let events = events::about(store, live);
    let heading = match store.visibility(&events::scope(id)) {
        Visibility::Loading => "Events  loading…".to_owned(),
        Visibility::Lost(why) => format!("Events  cannot see them: {why}"),
        Visibility::Live if events.is_empty() => "Events  none".into(),
        Visibility::Live => "Events".into(),
    };
    let lines = events.iter().take(EVENTS_SHOWN).map(|event| {
        let age = event.at.map(|at| text::age(now, at)).unwrap_or_default();
        let (mark, style) = if event.is_warning { ("!", ui.theme().busy) } else { (" ", Style::new()) };
        prose(format!("{mark} {age:<6}{}: {}", event.reason, event.message), style)
    });
    [prose(heading, ui.theme().faint)].into_iter().chain(lines).collect()
}

pub fn activity(frame: &mut Frame<'_>, area: Rect, ui: &Ui) {
    let block = pane(ui, "Activity", area.width).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let ours = ui.activity.iter().rev().filter(|event| Some(&event.plan.app.name) == ui.app.as_ref());
    let mut lines: Vec<Line<'_>> = (ours.take(inner.height.into()))
        .filter_map(|event| {
            let (tone, words) = event.words()?;
            let words = event.object().map_or(words.clone(), |id| format!("  {} {words}", id.short()));
            let time = ui.session.timestamp(event.at).strftime("%H:%M:%SZ ").to_string();
            let words = fit(&words, usize::from(inner.width).saturating_sub(time.len()));
            Some(Line::from(vec![span(time, ui.theme().faint), span(words, ui.theme().tone(tone))]))
        })
        .collect();
    lines.reverse();
    if let Some(app) = ui.attached() {
        lines = attached::activity(ui, app, inner);
    }
    if lines.is_empty() {
        lines.push(Line::styled("What wavedeck does for you is listed here.", ui.theme().faint));
    }
    frame.render_widget(Paragraph::new(lines).block(block), area);
}
