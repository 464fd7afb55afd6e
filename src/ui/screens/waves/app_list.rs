//! The list of apps.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use crate::ui::context::{ClickTarget, UiContext, short_cluster};
use crate::ui::marks;
use crate::ui::text::{fit, fit_name, span};
use crate::ui::widgets::{WIDE, first_visible, pane, row_of};

/// Room for the longest state, such as "waiting for you".
const STATE_WIDTH: usize = 16;

fn name_width(ui: &UiContext, screen_width: u16) -> usize {
    let longest = ui.listed_apps.iter().map(|app| app.as_str().width()).max().unwrap_or(0);
    longest.clamp(8, if screen_width >= WIDE { 24 } else { 12 })
}

/// With the space before it. Zero where every app is in the home cluster.
fn cluster_width(ui: &UiContext, screen_width: u16) -> usize {
    let widths = ui
        .listed_apps
        .iter()
        .filter(|_| ui.names_clusters)
        .filter_map(|app| Some(short_cluster(ui.workspace.app(app)?.cluster()).width()));
    let most = if screen_width >= WIDE { 18 } else { 8 };
    // The first that is too wide settles it.
    widths.clone().find(|width| *width >= most).or_else(|| widths.max()).map_or(0, |width| width.min(most) + 1)
}

fn shows_state(screen_width: u16) -> bool {
    screen_width >= 140
}

pub fn width(ui: &UiContext, screen_width: u16) -> u16 {
    (name_width(ui, screen_width)
        + cluster_width(ui, screen_width)
        + 6
        + if shows_state(screen_width) { STATE_WIDTH } else { 0 }) as u16
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, screen_width: u16) {
    let apps = &ui.listed_apps;
    ui.offer_target(area, ClickTarget::Apps);
    let (name_width, cluster_width) = (name_width(ui, screen_width), cluster_width(ui, screen_width));
    let selected = apps.iter().position(|app| Some(app) == ui.app.as_ref()).unwrap_or(0);
    let height = usize::from(area.height.saturating_sub(2));
    let first = first_visible(selected, apps.len(), height);
    let rows = apps.iter().enumerate().skip(first).take(height).map(|(at, app)| {
        ui.offer_target(row_of(area, at - first + 1), ClickTarget::App(app.clone()));
        let (badge, name) =
            (ui.workspace.app(app).map(|app| app.badge()).unwrap_or_default(), fit_name(app.as_str(), name_width));
        let gap = " ".repeat((name_width + 1).saturating_sub(name.width()));
        let cluster = ui
            .workspace
            .app(app)
            .filter(|_| cluster_width > 0)
            .map(|app| fit_name(short_cluster(app.cluster()), cluster_width - 1));
        let cluster = cluster
            .map(|cluster| format!("{cluster}{}", " ".repeat(cluster_width.saturating_sub(cluster.width()))))
            .unwrap_or_default();
        Line::from(vec![
            span(if at == selected { "▸" } else { " " }, ui.theme().accent),
            span(badge.symbol, ui.theme().tone(badge.tone)),
            span(if ui.marks.contains(app) { "●" } else { " " }, ui.theme().accent.bold()),
            span(name, if at == selected { ui.theme().accent.bold() } else { Style::new() }),
            span(
                format!(
                    "{gap}{cluster}{}",
                    if shows_state(screen_width) { fit(&badge.words, STATE_WIDTH) } else { String::new() }
                ),
                ui.theme().faint,
            ),
        ])
    });
    let title = match apps.len() {
        listed if !ui.app_filter.is_empty() => {
            format!("{listed} of {} {}", ui.workspace.app_names().len(), ui.app_filter.text)
        }
        0 | 1 => "Apps".into(),
        listed => format!("Apps ({listed})"),
    };
    let mut block = pane(ui, &title, area.width);
    if let Some(marked) = marks::summary(ui) {
        block = block.title_bottom(span(format!(" {marked} "), ui.theme().accent.not_dim()));
    }
    frame.render_widget(Paragraph::new(rows.collect::<Vec<_>>()).block(block), area);
}
