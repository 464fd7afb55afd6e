//! The list of apps.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use crate::drivers::{AppView, Symbol};
use crate::keys::{KeyAction, Motion};
use crate::ui::app_order::Sort;
use crate::ui::context::{ClickTarget, UiContext, short_cluster};
use crate::ui::marks;
use crate::ui::screens::{Hint, app_keys};
use crate::ui::text::{fit, fit_name, padded, span};
use crate::ui::widgets::{WIDE, pane, row_of};

/// Room for the longest state, such as "waiting for you".
const STATE_WIDTH: usize = 16;
const PAGE: usize = 10;

/// Each but the state's has a space after it. A column of width zero is left out.
struct Widths {
    name: usize,
    project: usize,
    cluster: usize,
    state: usize,
}

impl Widths {
    fn of(ui: &UiContext, screen_width: u16) -> Self {
        let (screen, is_alone) = (usize::from(screen_width), ui.is_maximised && ui.is_on_app_list());
        let column = |is_shown: bool, most: usize, width: fn(&dyn AppView) -> usize| {
            let apps = ui.listed_apps.iter().take_while(|_| is_shown).filter_map(|app| ui.workspace.app(app));
            let widths = apps.map(|app| width(&*app));
            // The first that is too wide settles it.
            let widest = widths.clone().find(|width| *width >= most).or_else(|| widths.max());
            widest.filter(|width| *width > 0).map_or(0, |width| width.min(most) + 1)
        };
        let (most_for_name, most) = match screen_width {
            _ if is_alone => (screen * 11 / 20, screen / 6),
            WIDE.. => (screen / 4, 18),
            _ => (screen * 3 / 10, 8),
        };
        let longest = ui.listed_apps.iter().map(|app| app.as_str().width()).max().unwrap_or(0);
        Self {
            name: longest.min(most_for_name).max(8) + 1,
            project: column(is_alone || ui.app_list.sort == Sort::Project, most, |app| app.relations().project.width()),
            cluster: column(ui.names_clusters, most, |app| short_cluster(app.cluster()).width()),
            state: if is_alone || screen_width >= 140 { STATE_WIDTH } else { 0 },
        }
    }
}

pub fn width(ui: &UiContext, screen_width: u16) -> u16 {
    let Widths { name, project, cluster, state } = Widths::of(ui, screen_width);
    (name + project + cluster + state + 5) as u16
}

/// For while it has the focus.
pub fn press(ui: &mut UiContext, action: KeyAction) -> bool {
    match action {
        KeyAction::Move(Motion::Right) | KeyAction::Details => {
            (ui.app_list.has_focus, ui.is_maximised) = (false, false)
        }
        KeyAction::Move(motion) => {
            if let Some(at) = ui.listed_apps.iter().position(|app| Some(app) == ui.app.as_ref()) {
                ui.select_app(ui.listed_apps[motion.along(at, ui.listed_apps.len() - 1, PAGE)].clone());
            }
        }
        _ => return false,
    }
    true
}

pub fn hints(ui: &UiContext) -> Vec<Hint> {
    let own = [(KeyAction::Details, Some("board")), (KeyAction::Filter, None), (KeyAction::SortApps, None)];
    let rest = [KeyAction::Maximise, KeyAction::Mark, KeyAction::Back].map(|key| (key, None));
    own.into_iter().chain(app_keys::hints(ui)).chain(rest).collect()
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, screen_width: u16) {
    if area.is_empty() {
        return;
    }
    let (apps, theme, widths) = (&ui.listed_apps, ui.theme(), Widths::of(ui, screen_width));
    ui.offer_target(area, ClickTarget::Apps);
    let selected = apps.iter().position(|app| Some(app) == ui.app.as_ref()).unwrap_or(0);
    let height = usize::from(area.height.saturating_sub(2));
    let first = ui.app_list.first_row(apps, selected, height);
    let cell = |words: &str, width: usize| padded(&fit_name(words, width.saturating_sub(1)), width);
    let rows = apps.iter().enumerate().skip(first).take(height).filter_map(|(at, name)| {
        ui.offer_target(row_of(area, at - first + 1), ClickTarget::App(name.clone()));
        let app = ui.workspace.app(name)?;
        let (badge, project) = (app.badge(), &app.relations().project);
        let style = match at == selected {
            true if ui.is_on_app_list() => theme.accent.bold().reversed(),
            true => theme.accent.bold(),
            false => Style::new(),
        };
        Some(Line::from(vec![
            span(if at == selected { "▸" } else { " " }, theme.accent),
            span(badge.symbol, theme.tone(badge.tone)),
            span(if ui.marks.contains(name) { Symbol::Marked.as_ref() } else { " " }, theme.accent.bold()),
            span(padded(&ui.app_list.short_names.fit(name, widths.name - 1), widths.name), style),
            span(cell(project, widths.project), theme.of_project(project)),
            span(cell(short_cluster(app.cluster()), widths.cluster), theme.faint),
            span(fit(&badge.words, widths.state), theme.faint),
        ]))
    });
    let title = match apps.len() {
        listed if !ui.app_filter.is_empty() => {
            format!("{listed} of {} {}", ui.workspace.app_names().len(), ui.app_filter.text)
        }
        0 | 1 => "Apps".into(),
        listed => format!("Apps ({listed})"),
    };
    let mut block = pane(ui, &title, area.width);
    if ui.is_on_app_list() {
        block = block.border_style(theme.accent);
    }
    let remark = match marks::summary(ui) {
        Some(marked) => span(format!(" {marked} "), theme.accent.not_dim()),
        None if !ui.app_filter.is_empty() => span(format!(" /{} ", ui.app_filter.text), theme.accent.not_dim()),
        None if ui.is_on_app_list() || ui.app_list.sort != Sort::WorstFirst => {
            span(format!(" {} ", ui.app_list.sort.words()), Style::new())
        }
        None => span(ui.fill(" {apps} to enter "), Style::new()),
    };
    frame.render_widget(Paragraph::new(rows.collect::<Vec<_>>()).block(block.title_bottom(remark)), area);
}
