//! What is shown until the source has been read: how far each app has come.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::widgets::{Padding, Paragraph};

use super::{Hint, Screen};
use crate::diagnose::describe::Tone;
use crate::drivers::Symbol;
use crate::keys::KeyAction;
use crate::model::app::AppName;
use crate::model::text;
use crate::source::RenderState;
use crate::ui::context::UiContext;
use crate::ui::text::{flow, text_block};
use crate::ui::widgets::pane;

pub struct RenderingScreen;

impl Screen for RenderingScreen {
    fn press(&mut self, _: &mut UiContext, _: KeyAction) -> bool {
        false
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let mut apps: Vec<(&AppName, &RenderState)> =
            ui.workspace.source().iter().flat_map(|source| &source.progress).collect();
        apps.sort_by_key(|(_, state)| **state);
        let done =
            apps.iter().filter(|(_, state)| matches!(state, RenderState::Rendered | RenderState::Failed)).count();
        let heading = match apps.len() {
            0 => "Reading the source…".to_owned(),
            all => format!("Rendering the source: {done} of {} done", text::count(all, "app")),
        };
        let mut lines = vec![text_block(heading, ui.theme().busy.bold())];
        for (app, state) in apps.into_iter().take(area.height.into()) {
            let (symbol, words, tone) = match state {
                RenderState::Rendering => (Symbol::InProgress, "rendering", Tone::Busy),
                RenderState::Failed => (Symbol::Failed, "failed", Tone::Bad),
                RenderState::Queued => (Symbol::NotStarted, "queued", Tone::Faint),
                RenderState::Rendered => (Symbol::Good, "rendered", Tone::Good),
            };
            lines.push(text_block(format!("{symbol} {app}: {words}"), ui.theme().tone(tone)));
        }
        let block = pane(ui, "Source", area.width).padding(Padding::horizontal(1));
        frame.render_widget(Paragraph::new(flow(&lines, block.inner(area).width.into())).block(block), area);
    }

    fn hints(&self, _: &UiContext) -> Vec<Hint> {
        vec![(KeyAction::Quit, None)]
    }
}
