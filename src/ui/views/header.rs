//! The two lines at the top, and the run's summary on the board's frame.

use std::collections::BTreeSet;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::diagnose::narrate;
use crate::engine::{LONG_WAIT, Operation, Pace, Stage, StepState};
use crate::model::app::short_revision;
use crate::model::{AppName, text};
use crate::plan::Purpose;
use crate::ui::keys::{self, KeyAction, View};
use crate::ui::look;
use crate::ui::mouse::Target;
use crate::ui::state::Ui;
use crate::ui::text::{fit_name, span};

/// Adds each part that still fits, so a narrow screen loses whole facts and never half of one.
fn add_fitting(line: &mut Line<'static>, width: u16, parts: impl IntoIterator<Item = Span<'static>>) {
    for part in parts {
        if line.width() + 2 + part.width() <= width.into() {
            line.spans.extend([Span::raw("  "), part]);
        }
    }
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &Ui) {
    let theme = ui.theme();
    let (badge, style) = match (ui.place.simulated, ui.attached().is_some() && !ui.view.is_a_table()) {
        (true, false) => (" SIM ", theme.accent),
        (true, true) => (" SIM ARGO CD ", theme.accent),
        (false, false) => (" LIVE ", theme.bad),
        (false, true) => (" ARGO CD ", theme.bad),
    };
    let mut line = Line::from(vec![
        span(
            if area.width < 60
                || (area.width < super::WIDE && (pauses(ui, 0).is_some() || ui.session.staleness().is_some()))
            {
                " "
            } else {
                " wavedeck  "
            },
            theme.accent.bold(),
        ),
        span(fit_name(&ui.place.context, usize::from(area.width / 3)), Style::new().bold()),
        Span::raw(" "),
        span(badge, style.reversed().bold()),
    ]);
    add_fitting(
        &mut line,
        area.width,
        ui.session.needs_login().then(|| span(" Login needed: press L ", theme.bad.reversed().bold())),
    );
    add_fitting(
        &mut line,
        area.width,
        ui.session.staleness().map(|age| span(format!(" STALE {} ", text::span(age)), theme.bad.reversed().bold())),
    );
    add_fitting(&mut line, area.width, pauses(ui, area.width));
    add_fitting(
        &mut line,
        area.width,
        ui.session.settings.read_only.then(|| span(" READ-ONLY ", theme.busy.reversed())),
    );
    add_fitting(&mut line, area.width, ui.operation().map(|operation| facts(ui, operation)).unwrap_or_default());
    frame.render_widget(line, area);
}

fn pauses(ui: &Ui, width: u16) -> Option<Span<'static>> {
    let paused: BTreeSet<AppName> = ui.session.index.as_ref()?.pauses().flat_map(|(_, pause)| pause.apps).collect();
    let more = if paused.len() > 1 { format!(" +{}", paused.len() - 1) } else { String::new() };
    let named = format!(" HOLD {}{more} ", fit_name(paused.first()?.as_str(), 20));
    Some(span(if width >= super::WIDE { &named } else { " HOLD " }, ui.theme().busy.reversed().bold()))
}

fn facts(ui: &Ui, operation: &Operation) -> Vec<Span<'static>> {
    let (app, now) = (&operation.plan.app, ui.session.now());
    let verb = if operation.stage == Stage::Idle {
        String::new()
    } else {
        format!(" {}", operation.plan.operation.action.noun())
    };
    let mut facts = vec![span(
        format!("{}:{verb} {}", fit_name(app.name.as_str(), 24), short_revision(&app.revision)),
        Style::new(),
    )];
    let look = look::app(&ui.session, &app.name);
    let state = span(&look.words, ui.theme().tone(look.tone));
    let Some(index) = operation.current_step().filter(|_| operation.is_under_way()) else {
        facts.push(state);
        let since = ui.attached().filter(|app| app.is_busy()).and_then(|app| app.started_at());
        facts.extend(since.map(|since| span(text::age(ui.session.time(), since), ui.theme().busy)));
        return facts;
    };
    facts.push(span(narrate::position(operation), Style::new()));
    facts.push(
        match operation.steps[index].started_at.filter(|_| operation.steps[index].state == StepState::Running) {
            Some(since) if now.saturating_sub(since) >= LONG_WAIT => {
                span(format!("long wait {}", text::span(now - since)), ui.theme().bad.bold())
            }
            Some(since) => span(format!("waiting {}", text::span(now.saturating_sub(since))), ui.theme().busy),
            None => state,
        },
    );
    facts
}

pub fn tabs(frame: &mut Frame<'_>, area: Rect, ui: &Ui) {
    let mut line = Line::default();
    for binding in keys::BINDINGS {
        if let (KeyAction::Show(view), Some(key)) = (binding.action, binding.keys.first()) {
            let style = if view == ui.view { ui.theme().accent.bold().reversed() } else { ui.theme().faint };
            let count = ui.table.counts.and_then(|(terminating, orphans)| match view {
                View::Terminating => Some(terminating),
                View::Orphans => Some(orphans),
                _ => None,
            });
            let count = count.filter(|count| *count > 0).map(|count| format!(" ({count})")).unwrap_or_default();
            let name = if area.width < 80 && view != ui.view { String::new() } else { format!(" {view:?}{count}") };
            let tab = span(format!(" {}{name} ", key.name()), style);
            ui.offer_target(
                Rect { x: area.x + line.width() as u16, width: tab.width() as u16, ..area },
                Target::View(view),
            );
            line.spans.push(tab);
        }
    }
    frame.render_widget(line, area);
}

/// One mark for each step, so that the whole plan is in view however the board is scrolled.
pub fn marks(ui: &Ui, operation: &Operation, room: usize) -> Line<'static> {
    let count = operation.plan.course().count();
    let gap = if count * 2 <= room { " " } else { "" };
    let marks = (0..count).map(|index| look::step(&ui.session, operation, index));
    let marks = marks.map(|look| span(format!("{gap}{}", look.symbol), ui.theme().tone(look.tone).not_dim()));
    if (1..=room).contains(&count) { marks.chain([Span::raw(" ")]).collect() } else { Line::default() }
}

/// For the board's lower border.
pub fn outlook(ui: &Ui, operation: &Operation, width: u16) -> Line<'static> {
    let faint = |words: String| span(words, ui.theme().faint);
    let (app_state, is_at_work) = (ui.app_state(), operation.is_at_work());
    let runs = operation.plan.course().zip(&operation.steps).flat_map(|(step, run)| step.items.iter().zip(&run.items));
    let left = runs.filter(|(_, run)| !run.is_done()).map(|(item, _)| item.change());
    let parts = [
        app_state
            .is_some_and(|app_state| app_state.has_outdated(&operation.plan))
            .then(|| span("the source has changed", ui.theme().busy.bold().not_dim())),
        app_state
            .is_some_and(|app_state| app_state.is_planning() && !operation.is_under_way())
            .then(|| faint("planning…".into())),
        operation
            .is_under_way()
            .then(|| faint(format!("times out in {}", text::span(operation.time_left(ui.session.now()))))),
        is_at_work.then(|| faint(if operation.pace == Pace::Run { "running" } else { "stepping" }.into())),
        match operation.plan.purpose {
            Purpose::Observe => Some(faint(text::count(operation.plan.items().count(), "object"))),
            _ => operation.current_step().map(|_| faint(narrate::change_counts(left))),
        },
    ];
    let mut line = Line::default();
    add_fitting(&mut line, width, parts.into_iter().flatten());
    line.spans.first_mut().into_iter().for_each(|gap| *gap = Span::raw(" "));
    line.spans.extend((line.width() > 0).then(|| Span::raw(" ")));
    line
}
