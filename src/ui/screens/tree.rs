//! The tree screen: objects down to their pods, and below them what is wrong with the selected one.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{Row, Table};

use super::{Hint, Screen, hints_if, object_keys};
use crate::cluster::Lookup;
use crate::diagnose::tree::Entry;
use crate::diagnose::why;
use crate::drivers::{badge, explanation_lines};
use crate::keys::KeyAction;
use crate::model::{Object, kinds, text};
use crate::ui::context::{ClickTarget, UiContext};
use crate::ui::pager::Page;
use crate::ui::text::{Filter, fit, fit_name, span, text_block};
use crate::ui::tree::Tree;
use crate::ui::widgets::{first_visible, list_above_details, list_pane, row_of, text_pane};

const PAGE: usize = 15;

/// Any screen can open a tree, so its state is [`UiContext::tree`].
pub struct TreeScreen;

pub fn refresh(ui: &mut UiContext) {
    let Some(mut tree) = ui.tree.take() else { return };
    let filter = Filter::new(ui.live_filter());
    tree.refresh(ui.facts(), |entry| {
        filter.passes(|| format!("{} {}", entry.object.id().short(), entry.health.message))
    });
    ui.tree = Some(tree);
}

impl Screen for TreeScreen {
    /// It takes every key, so that none acts on an app that is out of sight.
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        let Some(tree) = &mut ui.tree else { return false };
        match (action, tree.selected().map(|object| object.id().clone())) {
            (KeyAction::Move(motion), _) => {
                (tree.at, tree.awaited) = (motion.along(tree.at, tree.entries.len().saturating_sub(1), PAGE), None)
            }
            (KeyAction::Details, Some(id)) if id.kind == kinds::POD => ui.toggle_page(Page::Logs(id)),
            (KeyAction::Details | KeyAction::Why, Some(id)) => ui.toggle_page(Page::Chain(id)),
            (action, selected) => {
                if !object_keys::press(ui, action, selected) {
                    ui.say("That key does nothing on this row.");
                }
            }
        }
        true
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        let selected = ui.tree.as_ref().and_then(Tree::selected).map(Object::id);
        let mut hints = Vec::from_iter(hints_if([
            (KeyAction::Back, true),
            (KeyAction::Logs, selected.is_some_and(|id| kinds::has_logs(&id.kind))),
        ]));
        hints.extend(object_keys::write_hints(ui, selected));
        hints.extend([KeyAction::Why, KeyAction::Yaml, KeyAction::Filter].map(|key| (key, None)));
        hints.extend(object_keys::kubectl_hints(ui, selected));
        hints
    }

    fn text_to_copy(&self, ui: &UiContext) -> Vec<String> {
        Vec::from_iter(ui.tree.as_ref().and_then(Tree::selected).map(|object| object.id().name.clone()))
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let Some(tree) = &ui.tree else { return };
        let Some(selected) = tree.selected() else {
            let words = match tree.roots.first().map(|root| ui.cluster_view().lookup(root)) {
                _ if !ui.live_filter().is_empty() => "Nothing matches the filter. Esc clears it.".into(),
                Some(Lookup::Unknown(why)) => format!("Cannot see it: {why}"),
                _ => "It is not in the cluster.".to_owned(),
            };
            return text_pane(frame, area, ui, &tree.title, &[text_block(words, ui.theme().faint)], KeyAction::Why);
        };
        let [top, bottom] = list_above_details(ui, area, tree.entries.len());
        let mut block = list_pane(ui, &tree.title, top, tree.at, tree.entries.len());
        if let Some(why) = ui.facts().list_error(&kinds::POD, &selected.id().namespace) {
            block = block.title_bottom(span(format!(" partial: cannot see pods: {why} "), ui.theme().busy.not_dim()));
        }
        let inner = block.inner(top);
        let widest = tree.entries.iter().map(|entry| name(entry).chars().count()).max().unwrap_or(0);
        let name_width = widest.clamp(6, usize::from(inner.width / 2).max(6));
        let height = usize::from(inner.height.saturating_sub(1));
        let first = first_visible(tree.at, tree.entries.len(), height);
        let rows = tree.entries.iter().enumerate().skip(first).take(height).map(|(index, entry)| {
            ui.offer_target(row_of(inner, index - first + 1), ClickTarget::Row(index));
            let badge = badge::of_object(&entry.health);
            let (tone, words) = (
                ui.theme().tone(badge.tone),
                if entry.health.message.is_empty() { &badge.words } else { &entry.health.message },
            );
            let cells = [
                span(if index == tree.at { "▸" } else { " " }, ui.theme().accent),
                span(badge.symbol, tone),
                span(fit_name(&name(entry), name_width), Style::new()),
                span(
                    entry.object.created_at().map(|at| text::age(ui.workspace.time(), at)).unwrap_or_default(),
                    Style::new(),
                ),
                span(fit(words, usize::from(inner.width).saturating_sub(name_width + 12)), tone),
            ];
            Row::new(cells).style(if index == tree.at { Style::new().bold() } else { Style::new() })
        });
        let table = Table::new(rows, [Length(1), Length(1), Length(name_width as u16), Length(6), Fill(1)]);
        frame.render_widget(
            table.header(Row::new(["", "", "OBJECT", "AGE", "STATUS"]).style(ui.theme().faint)).block(block),
            top,
        );

        let explanation = why::explain(ui.cluster_view(), selected, ui.workspace.time());
        // The tree above already shows the chain.
        let lines = explanation_lines(&explanation, ui.workspace.time()).split_off(explanation.chain.len());
        text_pane(frame, bottom, ui, &selected.id().to_string(), &ui.theme().blocks(&lines), KeyAction::Why);
    }
}

fn name(entry: &Entry) -> String {
    let lead = entry.depth.checked_sub(1).map(|depth| format!("{}└ ", "  ".repeat(depth))).unwrap_or_default();
    format!("{lead}{}", entry.object.id().short())
}
