//! The pane with the scene's manifests, cut down to what decides their order.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};

use super::state::LessonScreen;
use crate::learn::Excerpt;
use crate::ui::context::UiContext;
use crate::ui::syntax;
use crate::ui::text::{TextBlock, flow, span};
use crate::ui::widgets::{first_visible, pane};

/// The longest annotation fits.
const COLUMN: u16 = 62;

/// Draws it in a part of `area`, and gives the rest.
pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, screen: &LessonScreen) -> Rect {
    let excerpts = screen.stage.as_ref().map(|stage| stage.excerpts(screen.scene())).unwrap_or_default();
    let is_column = area.width >= COLUMN + 72;
    if excerpts.is_empty() || (area.height < 16 && !is_column && !screen.covers_the_board()) {
        return area;
    }
    let most = if is_column || screen.covers_the_board() { area.height } else { area.height * 2 / 5 + 1 };
    let width =
        usize::from(if is_column && !screen.covers_the_board() { COLUMN } else { area.width }).saturating_sub(4);
    let selected = ui.selected().filter(|_| !screen.covers_the_board()).map(|selected| selected.item().id.clone());
    let at = excerpts
        .iter()
        .position(|it| selected.as_ref().is_some_and(|id| id.kind.kind == it.kind && id.name == it.name));
    let in_form = |is_whole: bool| {
        let lines = |(index, excerpt)| flow(&blocks(ui, excerpt, is_whole, Some(index) == at), width);
        excerpts.iter().enumerate().map(lines).collect::<Vec<Vec<Line<'static>>>>()
    };
    let fits = |objects: &Vec<Vec<Line<'_>>>| objects.iter().map(Vec::len).sum::<usize>() + 2 <= most.into();
    let objects = Some(in_form(true)).filter(fits).unwrap_or_else(|| in_form(false));
    let (focus, lines) = (objects.iter().take(at.unwrap_or(0)).map(Vec::len).sum::<usize>() + 1, objects.concat());
    let [own, rest] = match () {
        () if screen.covers_the_board() => [area, Rect::default()],
        () if is_column => Layout::horizontal([Length(COLUMN), Fill(1)]).areas(area),
        () => Layout::vertical([Length((lines.len() + 2).min(most.into()) as u16), Fill(1)]).areas(area),
    };
    let mut block = pane(ui, "Manifests", own.width).padding(Padding::horizontal(1));
    let height = usize::from(block.inner(own).height);
    let first = first_visible(focus, lines.len(), height);
    if screen.covers_the_board() {
        block = block.title_bottom(" The board shows once you have predicted ");
    } else if lines.len() > height {
        block = block
            .title_bottom(Line::from(format!(" {}-{} of {} ", first + 1, first + height, lines.len())).right_aligned());
    }
    frame.render_widget(Paragraph::new(lines[first..].to_vec()).block(block), own);
    rest
}

fn blocks(ui: &UiContext, excerpt: &Excerpt, is_whole: bool, is_selected: bool) -> Vec<TextBlock> {
    let theme = ui.theme();
    let mut blocks = match is_whole {
        true => syntax::yaml(theme, &format!("---\n{}", excerpt.yaml().join("\n"))),
        false => {
            let remark = excerpt.remark().map(|remark| span(format!("  # {remark}"), theme.busy));
            let title =
                TextBlock::of_spans([span(excerpt.title(), Style::new().bold())].into_iter().chain(remark).collect());
            let details: String = excerpt.details().iter().map(|line| format!("  {line}\n")).collect();
            [vec![title], syntax::yaml(theme, &details)].concat()
        }
    };
    let name = blocks.iter_mut().find(|block| is_selected && block.text.contains(&excerpt.name));
    name.into_iter().flat_map(|block| &mut block.spans).for_each(|piece| piece.style = piece.style.bold().underlined());
    blocks
}
