//! The two lines at the top.

use std::collections::BTreeSet;

use clap::ValueEnum;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::context::{ClickTarget, UiContext, short_cluster};
use super::text::{fit_name, span};
use super::widgets::{WIDE, add_fitting};
use crate::diagnose::describe::Tone;
use crate::drivers::StyledLine;
use crate::keys::{KeyAction, View};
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
            if area.width < 60 || (area.width < WIDE && (!paused.is_empty() || ui.staleness().is_some())) {
                " "
            } else {
                " wavedeck  "
            },
            theme.accent.bold(),
        ),
        span(place(ui, usize::from(area.width / 3)), Style::new().bold()),
        Span::raw(" "),
        span(badge, style.reversed().bold()),
    ]);
    add_fitting(
        &mut line,
        area.width,
        ui.login().is_some().then(|| span(ui.fill(" Login needed: press {login} "), theme.bad.reversed().bold())),
    );
    add_fitting(
        &mut line,
        area.width,
        ui.staleness().map(|age| span(format!(" STALE {} ", text::span(age)), theme.bad.reversed().bold())),
    );
    let is_read_only = ui
        .selected_app()
        .filter(|_| ui.view.shows_an_app())
        .map_or(ui.workspace.settings().read_only, |app| app.is_read_only());
    let modes = [(is_read_only, " READ-ONLY "), (ui.workspace.throttled_to().is_some(), " THROTTLED ")];
    let modes: Vec<_> =
        modes.into_iter().filter(|(is_on, _)| *is_on).map(|(_, label)| span(label, theme.busy.reversed())).collect();
    let taken = line.width() + modes.iter().map(|mode| mode.width() + 2).sum::<usize>();
    add_fitting(&mut line, area.width, pause_badge(ui, &paused, usize::from(area.width).saturating_sub(taken)));
    add_fitting(&mut line, area.width, modes);
    if ui.view == View::Problems {
        add_fitting(&mut line, area.width, cluster_facts(ui));
    } else if let Some(app) = ui.selected_app() {
        let facts = app_facts(ui, app.name(), app.header_facts(), usize::from(area.width).saturating_sub(line.width()));
        add_fitting(&mut line, area.width, facts.iter().map(|fact| span(&fact.text, theme.style(fact))));
    }
    frame.render_widget(line, area);
}

/// The home cluster, and the one that the app on screen deploys to.
fn place(ui: &UiContext, room: usize) -> String {
    match ui.selected_app().filter(|app| ui.view.shows_an_app() && app.is_in_other_cluster()) {
        Some(app) => {
            let home = fit_name(&ui.location.context, room / 3);
            format!(
                "{home} → {}",
                fit_name(short_cluster(app.cluster()), room.saturating_sub(Span::raw(&home).width() + 3))
            )
        }
        None => fit_name(&ui.location.context, room),
    }
}

/// The revision gives way first, since it matters less than the state. Without the app's name, nothing is said of it.
fn app_facts(ui: &UiContext, app: &AppName, mut facts: Vec<StyledLine>, room: usize) -> Vec<StyledLine> {
    let width = |text: &str| Span::raw(text).width() + 2;
    let for_name = room.saturating_sub(facts.iter().map(|fact| width(&fact.text)).sum::<usize>() + 2);
    let name = ui.app_list.short_names.fit(app, for_name.max(24));
    let all_fit = name.width() <= for_name;
    let Some(first) = facts.first_mut() else { return facts };
    first.text = match first.text.rsplit_once(' ') {
        _ if all_fit => format!("{name}: {}", first.text),
        Some((operation, _revision)) => format!("{name}: {operation}"),
        None => name,
    };
    if width(&first.text) <= room { facts } else { Vec::new() }
}

fn cluster_facts(ui: &UiContext) -> Vec<Span<'static>> {
    let (Some(Ok(report)), Some(problems)) = (ui.workspace.problem_report(), ui.problem_count()) else {
        return Vec::new();
    };
    let terminating = report.findings.terminating.iter().filter(|id| id.is_within(ui.focused_namespace())).count();
    let apps = ui.workspace.apps();
    let healthy = apps.iter().filter(|app| app.badge().tone == Tone::Good).count();
    let facts = [
        (problems, text::count(problems, "problem"), ui.theme().bad.bold()),
        (terminating, format!("{terminating} terminating"), ui.theme().busy),
        (apps.len(), format!("{healthy} of {} healthy", text::count(apps.len(), "app")), Style::new()),
    ];
    facts.into_iter().filter(|(count, ..)| *count > 0).map(|(_, words, style)| span(words, style)).collect()
}

/// A bare "PAUSED" could be read as the selected app's operation, so it is the last resort.
fn pause_badge(ui: &UiContext, paused: &BTreeSet<AppName>, room: usize) -> Option<Span<'static>> {
    const KEPT_FOR_THE_APP: usize = 16;
    let more = if paused.len() > 1 { format!(" +{}", paused.len() - 1) } else { String::new() };
    let rolled_back = paused.iter().find(|app| ui.workspace.is_rolled_back(app));
    let name = fit_name(rolled_back.or(paused.first())?.as_str(), 20);
    let fits = |label: &str, kept: usize| Span::raw(label).width() + kept <= room;
    let labels = match rolled_back {
        // This matters more than the app's own facts, which the board shows too.
        Some(_) => [
            (format!(" {name}{more}: rolled back, auto-sync paused "), 2),
            (" rolled back, auto-sync paused ".into(), 2),
        ],
        None => [
            (format!(" AUTO-SYNC PAUSED {name}{more} "), KEPT_FOR_THE_APP),
            (" AUTO-SYNC PAUSED ".into(), KEPT_FOR_THE_APP),
        ],
    };
    let label =
        labels.into_iter().find(|(label, kept)| fits(label, *kept)).map_or(" PAUSED ".into(), |(label, _)| label);
    Some(span(label, ui.theme().busy.reversed().bold()))
}

/// `counts` are of what is terminating and what is orphaned.
pub fn tabs(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, counts: Option<(usize, usize)>) {
    let focus = ui.focused_namespace();
    let is_partial =
        ui.scan_report().is_some_and(|report| !report.inventory.unseen_in(focus.unwrap_or_default()).is_empty());
    let counts = counts.filter(|_| ui.scan_report().is_some());
    let tab = |&view: &View| {
        let count = match view {
            View::Problems => ui.problem_count(),
            View::Terminating => counts.map(|(terminating, _)| terminating),
            View::Orphans => counts.map(|(_, orphans)| orphans),
            _ => Some(0),
        };
        let count = match (count, is_partial && matches!(view, View::Problems | View::Terminating | View::Orphans)) {
            (None, _) | (Some(0), true) => " (?)".into(),
            (Some(0), false) => String::new(),
            (Some(count), is_partial) => format!(" ({count}{})", if is_partial { "+" } else { "" }),
        };
        let key = ui.keys().name(KeyAction::Show(view));
        (view, key.clone(), format!(" {key} {view:?}{count} "))
    };
    let mut tabs: Vec<(View, String, String)> = View::value_variants().iter().map(tab).collect();
    // The tabs of the other views first lose their margins, and then their names, from the last one on.
    for keeps_name in [true, false] {
        let is_too_wide = |tabs: &[(View, String, String)]| {
            tabs.iter().map(|(.., label)| label.width()).sum::<usize>() > area.width.into()
        };
        let must_tighten = keeps_name && is_too_wide(&tabs);
        for at in (0..tabs.len()).rev() {
            if tabs[at].0 != ui.view && (must_tighten || is_too_wide(&tabs)) {
                let (_, key, label) = &mut tabs[at];
                *label = if keeps_name { label.trim_end().into() } else { format!(" {key}") };
            }
        }
    }
    let mut line = Line::default();
    for (view, _, label) in tabs {
        let style = match view {
            _ if view == ui.view => ui.theme().accent.bold().reversed(),
            View::Problems if ui.problem_count().is_some_and(|count| count > 0) => ui.theme().bad,
            _ => ui.theme().faint,
        };
        ui.offer_target(
            Rect { x: area.x + line.width() as u16, width: label.width() as u16, ..area },
            ClickTarget::View(view),
        );
        line.spans.push(span(label, style));
    }
    frame.render_widget(line, area);
}
