//! Draws the graph: its wires, its apps, and the facts about the selected one.

use std::collections::HashMap;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::layout::{LABEL_MARGIN, Seat, Shape, Wire};
use super::state::GraphScreen;
use crate::diagnose::describe::Tone;
use crate::drivers::{StepCount, Symbol};
use crate::keys::KeyAction;
use crate::model::{AppName, text};
use crate::ui::context::{ClickTarget, UiContext};
use crate::ui::text::{TextBlock, span, text_block};
use crate::ui::widgets::{pane, status_text, text_pane};

const UP: usize = 1;
const DOWN: usize = 2;
const LEFT: usize = 4;
const RIGHT: usize = 8;
/// By the directions that leave a cell.
const THIN: [&str; 16] = [" ", "│", "│", "│", "─", "╯", "╮", "┤", "─", "╰", "╭", "├", "─", "┴", "┬", "┼"];
const THICK: [&str; 16] = [" ", "┃", "┃", "┃", "━", "┛", "┓", "┫", "━", "┗", "┏", "┣", "━", "┻", "┳", "╋"];

/// Where wires share a cell, the later kind is drawn.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Light {
    #[default]
    Unlit,
    Downstream,
    Upstream,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    directions: usize,
    /// Without a bend, lines only cross here.
    has_bend: bool,
    light: Light,
    is_critical: bool,
    /// A cell is dashed only if no wire through it is kept to.
    is_enforced: bool,
}

struct Scene<'a> {
    ui: &'a UiContext,
    graph: &'a GraphScreen,
    selected: Option<usize>,
    lights: Vec<Light>,
    critical: Vec<usize>,
    /// On the critical path.
    steps_left: usize,
    /// Two where there is room for a blank row between apps.
    rows_per_app: usize,
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, graph: &GraphScreen) {
    let scene = Scene::new(ui, graph, if graph.layout.height * 2 + 9 <= area.height.into() { 2 } else { 1 });
    let drawn_height = graph.layout.height * scene.rows_per_app;
    let (layout, facts) = (&graph.layout, scene.facts());
    let spare = area.height.saturating_sub(drawn_height.min(1000) as u16 + 2);
    let [top, bottom] =
        Layout::vertical([Fill(1), Length(if area.height < 10 || ui.is_maximised { 0 } else { spare.max(6) })])
            .areas(area);

    let (shown, all): (usize, _) =
        (layout.shapes.iter().map(|shape| shape.apps.len()).sum(), graph.topology.apps.len());
    let title = if shown < all {
        format!("Graph  /{}  {shown} of {all} apps", ui.live_filter())
    } else {
        format!("Graph of {}", text::count(all, "app"))
    };

    let mut block = pane(ui, &title, top.width).title_bottom(scene.change_counts());
    let inner = block.inner(top);
    let (width, height) = (usize::from(inner.width), usize::from(inner.height));
    let focus =
        scene.selected.map_or((0, 0), |at| (layout.shapes[at].x + 14, layout.shapes[at].y * scene.rows_per_app));
    // By half screens, so that the picture holds still while the cursor moves within it.
    let scrolled = |focus: usize, whole: usize, room: usize| {
        (focus.saturating_sub(room / 4) / (room / 2).max(1) * (room / 2)).min(whole.saturating_sub(room))
    };
    let (start, end) =
        scene.selected.map(|at| &layout.shapes[at]).map_or((0, 0), |it| (it.x, it.x + it.label.width() + LABEL_MARGIN));
    let origin = (
        scrolled(focus.0, layout.width, width).max(end.saturating_sub(width)).min(start),
        scrolled(focus.1, drawn_height, height),
    );
    let beyond = [
        (origin.0 > 0, "◄"),
        (origin.1 > 0, "▲"),
        (origin.1 + height < drawn_height, "▼"),
        (origin.0 + width < layout.width, "►"),
    ];
    let arrows: String = beyond.into_iter().filter(|(is_more, _)| *is_more).map(|(_, arrow)| arrow).collect();
    if !arrows.is_empty() {
        block = block.title_bottom(Line::from(format!(" more {arrows} ")).right_aligned());
    }
    frame.render_widget(block, top);
    if layout.shapes.is_empty() {
        let words = if all > 0 { "Nothing matches the filter. Esc clears it." } else { "No apps." };
        frame.render_widget(Paragraph::new(format!("\n {words}")).style(ui.theme().faint), inner);
    }
    scene.draw(frame, inner, origin);
    let name = ui.selected_app().map(|app| format!("{}/{}", app.relations().project, ui.placed_name(app.name())));
    text_pane(
        frame,
        bottom,
        ui,
        name.as_deref().map_or("Why", |name| name.trim_start_matches('/')),
        &facts,
        KeyAction::Why,
    );
}

impl<'a> Scene<'a> {
    fn new(ui: &'a UiContext, graph: &'a GraphScreen, rows_per_app: usize) -> Self {
        let (topology, selected) = (&graph.topology, graph.selected_shape(ui));
        let waits_for = |later: &Shape, earlier: &Shape| {
            later.apps.iter().any(|&app| earlier.apps.iter().any(|other| topology.upstream[app].contains(other)))
        };
        let light = |shape: &Shape| match selected {
            Some((_, chosen)) if waits_for(chosen, shape) => Light::Upstream,
            Some((_, chosen)) if waits_for(shape, chosen) => Light::Downstream,
            _ => Light::Unlit,
        };
        let steps: Vec<StepCount> =
            topology.apps.iter().map(|app| ui.workspace.app(app).map(|app| app.steps()).unwrap_or_default()).collect();
        let mut critical = topology.critical_path(|app| steps[app].left);
        if critical.is_empty() {
            critical = topology.critical_path(|app| steps[app].all);
        }
        Self {
            ui,
            graph,
            rows_per_app,
            selected: selected.map(|(at, _)| at),
            lights: graph.layout.shapes.iter().map(light).collect(),
            steps_left: critical.iter().map(|&app| steps[app].left).sum(),
            critical,
        }
    }

    fn style(&self, light: Light) -> Style {
        match light {
            Light::Unlit => self.ui.theme().faint,
            Light::Downstream => self.ui.theme().busy,
            Light::Upstream => self.ui.theme().accent,
        }
    }

    fn is_enforced(&self, earlier: &Shape, later: &Shape) -> bool {
        let apps = &self.graph.topology.apps;
        self.graph.apps_in(self.ui, later).any(|app| {
            let is_earlier = |dependency: &&AppName| earlier.apps.iter().any(|&other| apps[other] == **dependency);
            app.relations().upstream().filter(is_earlier).any(|dependency| app.enforces(dependency))
        })
    }

    fn trace(
        &self,
        wire: &Wire,
        cells: &mut HashMap<(usize, usize), Cell>,
        is_visible: impl Fn((usize, usize)) -> bool,
    ) {
        let shapes = &self.graph.layout.shapes;
        let light = match (self.lights[wire.from], self.lights[wire.to]) {
            (Light::Upstream, to) if to == Light::Upstream || Some(wire.to) == self.selected => Light::Upstream,
            (from, Light::Downstream) if from == Light::Downstream || Some(wire.from) == self.selected => {
                Light::Downstream
            }
            _ => Light::Unlit,
        };
        let is_critical =
            [wire.from, wire.to].iter().all(|&end| shapes[end].apps.iter().any(|app| self.critical.contains(app)));
        let is_enforced = self.is_enforced(&shapes[wire.from], &shapes[wire.to]);
        let mut own: HashMap<(usize, usize), usize> = HashMap::new();
        for pair in wire.points.windows(2) {
            let ((x, y), (to_x, to_y)) =
                ((pair[0].0, pair[0].1 * self.rows_per_app), (pair[1].0, pair[1].1 * self.rows_per_app));
            let across = (x..to_x).flat_map(|x| [((x, y), RIGHT), ((x + 1, y), LEFT)]);
            let down = (y.min(to_y)..y.max(to_y)).flat_map(|y| [((x, y), DOWN), ((x, y + 1), UP)]);
            across
                .chain(down)
                .filter(|(at, _)| is_visible(*at))
                .for_each(|(at, direction)| *own.entry(at).or_default() |= direction);
        }
        for (at, directions) in own {
            let cell = cells.entry(at).or_default();
            cell.has_bend |= directions & (UP | DOWN) != 0 && directions & (LEFT | RIGHT) != 0;
            *cell = Cell {
                directions: cell.directions | directions,
                light: cell.light.max(light),
                is_critical: cell.is_critical || is_critical,
                is_enforced: cell.is_enforced || is_enforced,
                ..*cell
            };
        }
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, origin: (usize, usize)) {
        let (ui, layout) = (self.ui, &self.graph.layout);
        let place = |(x, y): (usize, usize)| {
            let (x, y) = (u16::try_from(x.checked_sub(origin.0)?).ok()?, u16::try_from(y.checked_sub(origin.1)?).ok()?);
            (x < area.width && y < area.height).then(|| (area.x + x, area.y + y))
        };
        let mut cells = HashMap::new();
        layout.wires.iter().for_each(|wire| self.trace(wire, &mut cells, |at| place(at).is_some()));
        for ((x, y), cell) in cells.into_iter().filter_map(|(at, cell)| Some((place(at)?, cell))) {
            let directions =
                if cell.directions == UP | DOWN | LEFT | RIGHT && !cell.has_bend { UP | DOWN } else { cell.directions };
            let symbol = match THIN[directions] {
                "─" if !cell.is_enforced => "╌",
                "│" if !cell.is_enforced => "┆",
                _ if cell.is_critical && cell.is_enforced => THICK[directions],
                thin => thin,
            };
            frame.buffer_mut().set_string(x, y, symbol, self.style(cell.light));
        }
        for (index, shape) in layout
            .shapes
            .iter()
            .enumerate()
            .filter(|(_, shape)| place((origin.0, shape.y * self.rows_per_app)).is_some())
        {
            let Some(worst) = self.graph.worst_in(ui, shape) else { continue };
            let badge = worst.badge();
            let colour = ui.theme().tone(badge.tone);
            let (lead, name) = match self.lights[index] {
                _ if Some(index) == self.selected => (span("▸", ui.theme().accent.bold()), colour.bold().reversed()),
                _ if !matches!(shape.seat, Seat::Beside { .. }) && layout.wires.iter().all(|wire| wire.to != index) => {
                    (span(" ", Style::new()), colour)
                }
                light => (span("►", self.style(light)), colour),
            };
            let name = if self.lights[index] == Light::Unlit { name } else { name.bold().underlined() };
            let line = Line::from(vec![
                lead,
                span(badge.symbol, ui.theme().tone(badge.tone)),
                match self.graph.apps_in(ui, shape).any(|app| ui.marks.contains(app.name())) {
                    true => span(Symbol::Marked, ui.theme().accent.bold()),
                    false => span(
                        if self.graph.apps_in(ui, shape).any(|app| app.has_overtaken()) {
                            Symbol::Overtook.as_ref()
                        } else {
                            " "
                        },
                        ui.theme().bad.bold(),
                    ),
                },
                span(&shape.label, name),
            ]);
            let (hidden, length) = (origin.0.saturating_sub(shape.x), line.width());
            if let Some((x, y)) = place((shape.x + hidden, shape.y * self.rows_per_app)).filter(|_| hidden < length) {
                let room = Rect::new(x, y, (length - hidden) as u16, 1).intersection(area);
                ui.offer_target(room, ClickTarget::App(worst.name().clone()));
                frame.buffer_mut().set_style(room, Style::reset());
                frame.render_widget(Paragraph::new(line).scroll((0, hidden as u16)), room);
            }
        }
    }

    /// How many apps are in each state.
    fn change_counts(&self) -> Line<'static> {
        let mut counts: Vec<(Symbol, Tone, usize)> = Vec::new();
        for badge in self.ui.workspace.apps().iter().map(|app| app.badge()) {
            match counts.iter_mut().find(|(symbol, ..)| *symbol == badge.symbol) {
                Some((.., count)) => *count += 1,
                None => counts.push((badge.symbol, badge.tone, 1)),
            }
        }
        counts.sort_by_key(|(.., count)| std::cmp::Reverse(*count));
        counts
            .into_iter()
            .map(|(symbol, tone, count)| span(format!(" {symbol} {count} "), self.ui.theme().tone(tone).not_dim()))
            .collect()
    }

    fn facts(&self) -> Vec<TextBlock> {
        let (ui, topology) = (self.ui, &self.graph.topology);
        let mut lines = status_text(ui);
        let rest = lines.split_off(lines.len().min(1));
        let Some(app) = ui.selected_app() else { return lines };
        let apps = ui.workspace.apps();
        let dependants = apps
            .iter()
            .filter(|other| other.relations().upstream().any(|needed| needed == app.name()))
            .map(|other| other.name());
        let names = |names: String| if names.is_empty() { "nothing".to_owned() } else { names };
        lines.push(text_block(
            format!("Waits for  {}", names(text::some_of(app.relations().upstream(), 5))),
            self.style(Light::Upstream),
        ));
        lines.push(text_block(
            format!("Blocks     {}", names(text::some_of(dependants, 5))),
            self.style(Light::Downstream),
        ));
        lines.extend(
            app.generated_by().map(|set| text_block(format!("Made by    the ApplicationSet {set}"), Style::new())),
        );
        if self.critical.len() > 1 {
            let path: Vec<&str> = self.critical.iter().map(|&app| topology.apps[app].as_str()).collect();
            let left: usize = self.steps_left;
            let cost = if left > 0 { format!("  ({} left)", text::count(left, "step")) } else { String::new() };
            lines.push(text_block(format!("Critical   {}{cost}", path.join(" ━ ")), Style::new()));
        }
        lines.extend(self.graph.layout.omits_wires.then(|| {
            text_block(
                ui.fill("There are too many edges to draw. Fold with {fold-all}, or filter with {search}."),
                ui.theme().busy,
            )
        }));
        [lines, rest].concat()
    }
}
