//! The two lines at the top.

use std::collections::BTreeSet;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::context::{ClickTarget, UiContext};
use super::keys::{self, KeyAction, View};
use super::text::{fit_name, span};
use super::widgets::{WIDE, add_fitting};
use crate::model::{AppName, text};

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
    let theme = ui.theme();
    let badge = match (ui.location.simulated, ui.shown_app().and_then(|app| ui.workspace.key(app).driver.badge())) {
        (true, Some(driver)) => format!(" SIM {driver} "),
        (true, None) => " SIM ".into(),
        (false, driver) => format!(" {} ", driver.unwrap_or("LIVE")),
    };
    let (style, paused) = (if ui.location.simulated { theme.accent } else { theme.bad }, ui.workspace.paused_apps());
    let mut line = Line::from(vec![
        span(
            if area.width < 60 || (area.width < WIDE && (!paused.is_empty() || ui.workspace.staleness().is_some())) {
                " "
            } else {
                " wavedeck  "
            },
            theme.accent.bold(),
        ),
        span(fit_name(&ui.location.context, usize::from(area.width / 3)), Style::new().bold()),
        Span::raw(" "),
        span(badge, style.reversed().bold()),
    ]);
    add_fitting(
        &mut line,
        area.width,
        ui.workspace.needs_login().then(|| span(" Login needed: press L ", theme.bad.reversed().bold())),
    );
    add_fitting(
        &mut line,
        area.width,
        ui.workspace.staleness().map(|age| span(format!(" STALE {} ", text::span(age)), theme.bad.reversed().bold())),
    );
    let modes =
        [(ui.workspace.settings().read_only, " READ-ONLY "), (ui.workspace.throttled_to().is_some(), " THROTTLED ")];
    let modes: Vec<_> =
        modes.into_iter().filter(|(is_on, _)| *is_on).map(|(_, label)| span(label, theme.busy.reversed())).collect();
    let taken = line.width() + modes.iter().map(|mode| mode.width() + 2).sum::<usize>();
    add_fitting(&mut line, area.width, pause_badge(ui, &paused, usize::from(area.width).saturating_sub(taken)));
    add_fitting(&mut line, area.width, modes);
    if let Some(app) = ui.selected_app() {
        let mut facts = app.header_facts();
        if let Some(first) = facts.first_mut() {
            first.text = format!("{}: {}", fit_name(app.name().as_str(), 24), first.text);
        }
        add_fitting(&mut line, area.width, facts.iter().map(|fact| span(&fact.text, theme.style(fact))));
    }
    frame.render_widget(line, area);
}

/// A bare "PAUSED" could be read as the selected app's operation, so it is the last resort.
fn pause_badge(ui: &UiContext, paused: &BTreeSet<AppName>, room: usize) -> Option<Span<'static>> {
    const KEPT_FOR_THE_APP: usize = 16;
    let more = if paused.len() > 1 { format!(" +{}", paused.len() - 1) } else { String::new() };
    let named = format!(" AUTO-SYNC PAUSED {}{more} ", fit_name(paused.first()?.as_str(), 20));
    let fits = |label: &&str| Span::raw(*label).width() + KEPT_FOR_THE_APP <= room;
    let label = [named.as_str(), " AUTO-SYNC PAUSED "].into_iter().find(fits).unwrap_or(" PAUSED ");
    Some(span(label, ui.theme().busy.reversed().bold()))
}

/// `counts` are of what is terminating and what is orphaned.
pub fn tabs(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, counts: Option<(usize, usize)>) {
    let mut line = Line::default();
    for binding in keys::BINDINGS {
        if let (KeyAction::Show(view), Some(key)) = (binding.action, binding.keys.first()) {
            let style = if view == ui.view { ui.theme().accent.bold().reversed() } else { ui.theme().faint };
            let count = counts.and_then(|(terminating, orphans)| match view {
                View::Terminating => Some(terminating),
                View::Orphans => Some(orphans),
                _ => None,
            });
            let count = count.filter(|count| *count > 0).map(|count| format!(" ({count})")).unwrap_or_default();
            let name = if area.width < 80 && view != ui.view { String::new() } else { format!(" {view:?}{count}") };
            let tab = span(format!(" {}{name} ", key.name()), style);
            ui.offer_target(
                Rect { x: area.x + line.width() as u16, width: tab.width() as u16, ..area },
                ClickTarget::View(view),
            );
            line.spans.push(tab);
        }
    }
    frame.render_widget(line, area);
}
