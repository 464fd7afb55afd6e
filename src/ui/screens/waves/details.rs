//! The selected object's state and events, and the log of what was done.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};

use crate::cluster::store::Visibility;
use crate::diagnose::{events, workload_pods};
use crate::drivers::{ActivityLine, badge};
use crate::health;
use crate::health::Status;
use crate::model::{Object, ObjectId, text};
use crate::plan::AppPlan;
use crate::ui::board_table::Fold;
use crate::ui::context::{Selected, UiContext};
use crate::ui::text::{TextBlock, fit, span, text_block};
use crate::ui::widgets::pane;

const PODS_SHOWN: usize = 5;
const EVENTS_SHOWN: usize = 50;

/// What matters most comes first, since a small pane shows only three lines.
pub fn lines(ui: &UiContext, selected: &Selected) -> Vec<TextBlock> {
    let Some(app) = ui.selected_app() else { return Vec::new() };
    let (store, theme, step, item) = (ui.store(), ui.theme(), selected.step(), selected.item());
    let (words, health) = (app.item(selected.slot).badge.words, app.health_of(&item.id));
    let mut lines = vec![
        text_block(
            format!("Plan    {}: {}", step.title(), if words == health.message { "waiting" } else { &words }),
            Style::new(),
        ),
        text_block(format!("Live    {}", health.sentence()), theme.tone(badge::of_object(&health).tone)),
    ];
    let mut add =
        |label: &str, words: String, style: Style| lines.push(text_block(format!("{label:<8}{words}"), style));
    let live = store.lookup(&item.id).object();
    let pods = live.iter().flat_map(|live| workload_pods::pods(store, live)).filter(|pod| *pod.id() != item.id);
    let mut pods: Vec<_> = pods.map(|pod| (pod, health::of(pod))).collect();
    pods.sort_by_key(|(_, health)| health.status == Status::Healthy);
    // A pod in trouble matters more than the note.
    let note_position = pods.first().filter(|(_, health)| health.status != Status::Healthy).map_or(2, |_| 3);
    for (pod, health) in pods.iter().take(PODS_SHOWN) {
        add("Pod", format!("{}: {}", pod.id().name, health.message), theme.tone(badge::health(health.status).tone));
    }
    if let Some(live) = live {
        live.finalizers()
            .filter(|_| !live.is_terminating())
            .for_each(|finalizer| add("Holds", format!("finalizer {finalizer}"), Style::new()));
        let impact = app.impact_of(item).filter(|impact| impact.target().uid() == live.uid());
        impact.iter().flat_map(|impact| impact.lines()).for_each(|line| add("Deletes", line, theme.busy));
        impact.and_then(|impact| impact.usage_line()).into_iter().for_each(|line| add("Use", line, theme.busy));
    }
    item.manifest()
        .and_then(|manifest| manifest.origin.as_ref())
        .iter()
        .for_each(|origin| add("Source", origin.to_string(), theme.faint));
    if let Some(note) = &item.note {
        lines.insert(note_position, text_block(format!("Note    {note}"), Style::new()));
    }
    lines.extend(live.map(|live| event_lines(ui, &item.id, live)).unwrap_or_default());
    lines
}

/// What is folded in the selected row of a table.
pub fn of_fold(ui: &UiContext, plan: &AppPlan, fold: &Fold) -> (String, Vec<TextBlock>) {
    let title = format!("{}: {}", text::count(fold.items.len(), "object"), fold.key.symbol.meaning().words);
    let names = text::some_of(fold.items.iter().map(|&item| plan.steps[fold.step].items[item].id.short()), 100);
    let advice = ui.fill(if fold.is_open { "Press {details} to fold them." } else { "Press {details} to list them." });
    (title, vec![text_block(advice, ui.theme().accent), TextBlock { hang: 0, ..text_block(names, ui.theme().faint) }])
}

fn event_lines(ui: &UiContext, id: &ObjectId, live: &Object) -> Vec<TextBlock> {
    let (store, now) = (ui.store(), ui.workspace.time());
    let events = events::about(store, live);
    let heading = match store.visibility(&events::scope(id)) {
        Visibility::Loading => "Events  loading…".to_owned(),
        Visibility::Lost(why) => format!("Events  cannot see them: {why}"),
        Visibility::Live if events.is_empty() && store.access.is_partial() => {
            "Events  none seen; Argo CD's API is asked only for unhealthy objects".into()
        }
        Visibility::Live if events.is_empty() => "Events  none".into(),
        Visibility::Live => "Events".into(),
    };
    let lines = events.iter().take(EVENTS_SHOWN).map(|event| {
        let age = event.at.map(|at| text::age(now, at)).unwrap_or_default();
        let (mark, style) = if event.is_warning { ("Warning ", ui.theme().busy) } else { ("", Style::new()) };
        text_block(format!("  {age:<6}{mark}{}: {}", event.reason, event.message), style)
    });
    [text_block(heading, ui.theme().faint)].into_iter().chain(lines).collect()
}

pub fn activity(frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
    let block = pane(ui, "Activity", area.width).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let mut lines = Vec::new();
    for ActivityLine { time, line } in ui.selected_app().iter().flat_map(|app| app.activity(inner.height.into())) {
        let time = time.map(|time| time.strftime("%H:%M:%SZ ").to_string()).unwrap_or_default();
        let words = fit(&line.text, usize::from(inner.width).saturating_sub(time.len()));
        lines.push(Line::from(vec![span(time, ui.theme().faint), span(words, ui.theme().style(&line))]));
    }

    frame.render_widget(Paragraph::new(lines).block(block), area);
}
