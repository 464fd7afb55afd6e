//! The diff of all that a dialog would change, in the place of its summary.

use std::cell::RefCell;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use crate::drivers::badge;
use crate::drivers::diff::{DiffPart, ObjectDiff};
use crate::keys::Motion;
use crate::model::text;
use crate::plan::Change;
use crate::ui::context::UiContext;
use crate::ui::pager::Scroll;
use crate::ui::syntax;
use crate::ui::text::{fit, flow, span, text_block};
use crate::ui::widgets::row_of;

const MOST_LINES: usize = 100_000;

#[derive(Default)]
pub struct DiffPane {
    scroll: Scroll,
    wrapped: RefCell<Wrapped>,
}

#[derive(Default)]
struct Wrapped {
    width: Option<usize>,
    lines: Vec<Line<'static>>,
    /// The line on which each object begins.
    starts: Vec<usize>,
}

impl Wrapped {
    fn new(ui: &UiContext, parts: &[DiffPart], width: usize) -> Self {
        let (theme, mut wrapped) = (ui.theme(), Self { width: Some(width), ..Self::default() });
        let say = |words: String, style: Style| flow(&[text_block(words, style)], width);
        let mut left_out = 0;
        for part in parts {
            wrapped.lines.extend(flow(&theme.blocks(&part.heading), width));
            let mut objects: Vec<&ObjectDiff> = part.objects.iter().collect();
            // A new object is all there to be read, and would bury the few lines that change in another.
            objects.sort_by_key(|object| (object.change != Change::Update, object.change == Change::Create));
            for ObjectDiff { id, change, diff, note } in objects {
                if wrapped.lines.len() > MOST_LINES {
                    left_out += 1;
                    continue;
                }
                wrapped.lines.extend((!wrapped.lines.is_empty()).then(Line::default));
                wrapped.starts.push(wrapped.lines.len());
                let badge = badge::change(*change);
                wrapped.lines.extend(say(
                    format!("{} {} {id}", badge.symbol, change.verb()),
                    theme.tone(badge.tone).bold().reversed(),
                ));
                wrapped.lines.extend(note.iter().flat_map(|note| say(format!("Note: {note}."), theme.busy)));
                wrapped.lines.extend(flow(&syntax::diff(theme, diff), width));
            }
        }
        if left_out > 0 {
            wrapped
                .lines
                .extend(say(format!("The diff is too long for {} more.", text::count(left_out, "object")), theme.busy));
        } else if parts.iter().all(|part| part.objects.is_empty() && part.is_known) {
            wrapped.lines.extend(say("No object's manifest would change.".into(), Style::new()));
        }
        wrapped
    }
}

impl DiffPane {
    /// Sideways it goes from object to object.
    pub fn apply(&mut self, motion: Motion) {
        let (starts, top) = (&self.wrapped.get_mut().starts, self.scroll.top());
        match motion {
            Motion::Left => self.scroll.go_to(starts.iter().copied().rfind(|start| *start < top).unwrap_or(0)),
            Motion::Right => self.scroll.go_to(starts.iter().copied().find(|start| *start > top).unwrap_or(top)),
            _ => self.scroll.apply(motion),
        }
    }

    /// `keys` says how to go on from here.
    pub fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext, title: &str, keys: &str) {
        let title = fit(&format!("Diff: {title}"), usize::from(area.width.saturating_sub(4)));
        let mut block = Block::bordered()
            .border_type(BorderType::Thick)
            .border_style(ui.theme().accent)
            .title(span(format!(" {title} "), ui.theme().accent.bold()))
            .padding(Padding::horizontal(1));
        let (inner, mut wrapped) = (block.inner(area), self.wrapped.borrow_mut());
        match ui.dialog_diff.result() {
            None => wrapped.lines = vec![Line::styled("Working out the diff…", ui.theme().faint)],
            Some(parts) if wrapped.width != Some(inner.width.into()) => {
                *wrapped = Wrapped::new(ui, parts, inner.width.into())
            }
            Some(_) => {}
        }
        let window = self.scroll.window(wrapped.lines.len(), inner.height.saturating_sub(1).into());
        if window.len() < wrapped.lines.len() {
            let place = format!(" {}-{} of {} ", window.start + 1, window.end, wrapped.lines.len());
            block = block.title_bottom(Line::from(place).right_aligned());
        }
        frame.render_widget(Clear, area);
        frame.render_widget(Paragraph::new(wrapped.lines[window].to_vec()).block(block), area);
        let objects = if wrapped.starts.len() > 1 {
            format!("   ←→ {}", text::count(wrapped.starts.len(), "object"))
        } else {
            String::new()
        };
        let last = row_of(inner, inner.height.saturating_sub(1).into());
        frame.render_widget(span(format!("{keys}{objects}"), ui.theme().accent.bold()), last);
    }
}
