//! One module for each screen, with its state, its keys and its drawing.

pub mod app_keys;
pub mod demo;
pub mod graph;
mod help;
pub mod incidents;
pub mod lesson;
pub mod logs;
pub mod object_keys;
pub mod page;
pub mod problems;
pub mod rendering;
pub mod timeline;
pub mod tree;
pub mod waves;

use ratatui::Frame;
use ratatui::layout::Rect;

use super::context::UiContext;
use crate::keys::KeyAction;

/// A key for the footer, with a label of its own if the usual one does not fit here.
pub type Hint = (KeyAction, Option<&'static str>);

pub trait Screen {
    /// False for a key that it has no use for.
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool;

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext);

    /// The keys that work now, the most useful first.
    fn hints(&self, ui: &UiContext) -> Vec<Hint>;

    fn text_to_copy(&self, ui: &UiContext) -> Vec<String> {
        Vec::from_iter(ui.app.as_ref().map(ToString::to_string))
    }
}

/// Those of the keys whose condition holds, with their usual labels.
pub fn hints_if<const N: usize>(keys: [(KeyAction, bool); N]) -> impl Iterator<Item = Hint> {
    keys.into_iter().filter(|(_, holds)| *holds).map(|(key, _)| (key, None))
}
