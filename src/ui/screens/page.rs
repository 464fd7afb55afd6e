//! Full-screen text: details, YAML, diff, why and help. Each is drawn from the live state.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, Padding, Paragraph};

use super::waves::details;
use super::{Hint, Screen, help, hints_if};
use crate::cluster::Lookup;
use crate::diagnose::describe::Tone;
use crate::diagnose::problems::Problem;
use crate::diagnose::why;
use crate::drivers::diff::FetchedDiff;
use crate::drivers::{StyledLine, explanation_lines, problem_lines};
use crate::engine::Slot;
use crate::keys::KeyAction;
use crate::model::{Object, ObjectId, diff, kinds, text};
use crate::plan::{Item, Step};
use crate::ui::context::{Selected, UiContext};
use crate::ui::pager::{Page, Pager};
use crate::ui::syntax;
use crate::ui::text::{TextBlock, flow, text_block};
use crate::ui::widgets::{pane, status_text};

/// Any screen can open a page, so its state is [`UiContext::pager`].
pub struct PageScreen;

impl Screen for PageScreen {
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        match (action, &mut ui.pager) {
            (KeyAction::Move(motion), Some(pager)) => pager.scroll.apply(motion),
            (KeyAction::NextMatch | KeyAction::PreviousMatch, Some(_)) => find(ui, action == KeyAction::NextMatch, 1),
            _ => return false,
        }
        true
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        if let Some(pager) = &ui.pager {
            draw(frame, area, ui, pager);
        }
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        let object = ui.pager.as_ref().and_then(|pager| pager.page.object());
        let mut hints = Vec::from_iter(hints_if([
            (KeyAction::Back, true),
            (KeyAction::Logs, object.is_some_and(|id| kinds::has_logs(&id.kind))),
            (
                KeyAction::Diff,
                object.is_some()
                    && ui.view.shows_an_app()
                    && ui.tree.is_none()
                    && ui.selected_app().is_some_and(|app| app.has_diff()),
            ),
            (KeyAction::Yaml, ui.pager.as_ref().is_some_and(|pager| pager.page.object().is_some())),
        ]));
        hints.push((KeyAction::Filter, Some("find")));
        hints.extend(hints_if([
            (KeyAction::NextMatch, ui.pager.as_ref().is_some_and(|pager| !pager.search.is_empty())),
            (KeyAction::Copy, true),
        ]));
        hints
    }

    fn text_to_copy(&self, ui: &UiContext) -> Vec<String> {
        ui.pager.as_ref().map(|pager| pager.text.borrow().clone()).unwrap_or_default()
    }
}

/// Scrolls to the next match of the page's search.
pub fn find(ui: &mut UiContext, forwards: bool, skip: usize) {
    if ui.pager.as_mut().is_some_and(|pager| !pager.search.is_empty() && !pager.find(forwards, skip)) {
        ui.say("No match.");
    }
}

fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, pager: &Pager) {
    let (title, paragraphs) = content(ui, &pager.page, area.width.saturating_sub(4).into());
    let block = pane(ui, &title, area.width).padding(Padding::horizontal(1));
    let lines = flow(&paragraphs, block.inner(area).width.into());
    draw_lines(frame, area, block, pager, lines);
    pager.text.replace(paragraphs.into_iter().map(|paragraph| paragraph.text).collect());
}

/// Those that the pager is scrolled to, with the matches of its search marked.
pub fn draw_lines(
    frame: &mut Frame<'_>,
    area: Rect,
    mut block: Block<'static>,
    pager: &Pager,
    lines: Vec<Line<'static>>,
) {
    let inner = block.inner(area);
    let lower: Vec<String> = lines.iter().map(|line| line.to_string().to_lowercase()).collect();
    let window = pager.scroll.window(lines.len(), inner.height.into());
    if window.len() < lines.len() {
        block = block.title_bottom(
            Line::from(format!(" {}-{} of {} ", window.start + 1, window.end, lines.len())).right_aligned(),
        );
    }
    let needle = pager.search.to_lowercase();
    let marked = |at: usize| {
        let is_match = !needle.is_empty() && pager.page != Page::Help && lower[at].contains(&needle);
        lines[at].clone().patch_style(if is_match { Style::new().reversed() } else { Style::new() })
    };
    frame.render_widget(Paragraph::new(window.map(marked).collect::<Vec<_>>()).block(block), area);
    pager.drawn.replace(lower);
}

/// A hook can be in several steps, and the selected one comes first.
fn place_in_plan(ui: &UiContext, id: &ObjectId) -> Option<Selected> {
    let first = || {
        let plan = ui.selected_app()?.plan()?;
        let position = |(step, content): (usize, &Step)| {
            Some(Slot { step, item: content.items.iter().position(|item| item.id == *id)? })
        };
        let slot = plan.steps.iter().enumerate().find_map(position)?;
        Some(Selected { plan, slot })
    };
    ui.selected().filter(|selected| selected.item().id == *id).or_else(first)
}

fn explanation(ui: &UiContext, lines: &[StyledLine]) -> Vec<TextBlock> {
    let mut blocks = ui.theme().blocks(lines);
    blocks.extend(
        (ui.problem_report().is_none() && ui.cluster().is_some())
            .then(|| text_block("Still looking at the rest of the cluster…", ui.theme().faint)),
    );
    blocks
}

fn content(ui: &UiContext, page: &Page, width: usize) -> (String, Vec<TextBlock>) {
    let remark = |words: &str| vec![text_block(words, ui.theme().faint)];
    let left_the_plan = || remark("This object is no longer in the plan.");
    let place = page.object().and_then(|id| place_in_plan(ui, id));
    let item = place.as_ref().map(Selected::item);
    match page {
        Page::Why => (
            "Why".into(),
            ui.selected_app()
                .map_or_else(|| status_text(ui), |app| explanation(ui, &app.full_explanation(ui.inventory()))),
        ),
        Page::Chain(id) => {
            let chain = |object| {
                explanation(
                    ui,
                    &explanation_lines(
                        &why::explain(ui.cluster_view(), object, ui.workspace.time()),
                        ui.workspace.time(),
                    ),
                )
            };
            (
                format!("Why: {id}"),
                ui.cluster_view().lookup(id).object().map_or_else(|| remark("It is gone, or cannot be seen."), chain),
            )
        }
        Page::Problem(key) => {
            let mut problems = ui.problem_report().into_iter().flat_map(|report| &report.findings.problems);
            let Some(problem) = problems.find(|problem| problem.key == *key) else {
                return ("Why".into(), remark("This is no longer a problem."));
            };
            let chain = why::chain_lines(&problem.chain).map(|line| text_block(line, Style::new()));
            (problem.headline.clone(), chain.chain(problem_blocks(ui, problem)).collect())
        }
        // Each has a screen of its own.
        Page::Logs(_) | Page::Incidents => (String::new(), Vec::new()),
        Page::Help => ("Help".into(), help::lines(ui, width)),

        Page::Describe(id) => {
            let lines = match ui.description.result() {
                None => remark("Waiting for kubectl…"),
                Some(Ok(text)) => syntax::yaml(ui.theme(), &text.replace('\t', "  ")),
                Some(Err(why)) => vec![text_block(why, ui.theme().bad)],
            };
            (format!("kubectl describe {id}"), lines)
        }
        Page::Details(id) => {
            (id.to_string(), place.as_ref().map_or_else(left_the_plan, |place| details::lines(ui, place)))
        }
        Page::Yaml(id) => {
            let plain = |json| syntax::yaml(ui.theme(), &diff::yaml(json));
            // The data of a Secret is downloaded only for a plan that writes it.
            let is_metadata = |live: &Object| {
                (id.kind == kinds::SECRET && live.json().get("type").is_none())
                    || (ui.store().lookup(id).object().is_none() && !ui.inventory().has_whole(&id.scope()))
            };
            match (ui.lookup(id), item.and_then(Item::manifest)) {
                (Lookup::Present(live), _) if is_metadata(live) => {
                    (format!("YAML of {id}, metadata only"), plain(live.json()))
                }
                (Lookup::Present(live), _) => (format!("YAML of {id}, live"), plain(live.json())),
                (_, Some(manifest)) => (format!("YAML of {id}, from the source"), plain(&manifest.body.json())),
                (Lookup::Absent, None) => (format!("YAML of {id}"), remark("It is not in the cluster.")),
                (Lookup::Unknown(why), None) => (format!("YAML of {id}"), remark(&format!("Cannot see it: {why}"))),
            }
        }
        Page::Diff(id) if let Some(app) = ui.selected_app().filter(|app| app.has_diff() && !app.has_source()) => {
            (format!("Diff of {id}: - live, + source"), fetched_diff(ui, app.fetched_diff(), id, item))
        }
        Page::Diff(id) => {
            let lines = match item.map(|item| (item, item.diff())) {
                None => left_the_plan(),
                Some((item, _)) if !item.has_diff() => remark("A diff needs the source. Start wavedeck with its PATH."),
                Some((_, diff)) if diff.is_empty() => remark("No field differs."),
                Some((_, diff)) => syntax::diff(ui.theme(), &diff),
            };
            (format!("Diff of {id}: - live, + source"), lines)
        }
    }
}

fn fetched_diff(ui: &UiContext, fetched: FetchedDiff<'_>, id: &ObjectId, item: Option<&Item>) -> Vec<TextBlock> {
    let theme = ui.theme();
    let diff = match fetched {
        FetchedDiff::Done(Ok(diff)) => diff,
        FetchedDiff::Done(Err(problem)) => return theme.blocks(&problem_lines(problem)),
        FetchedDiff::Pending | FetchedDiff::Never => return vec![text_block("Fetching the diff…", theme.faint)],
    };
    let mut lines =
        vec![text_block(format!("Against {}, from {}.", diff.revision.describe(), diff.source.words()), theme.faint)];
    lines.extend(diff.warnings.iter().map(|warning| text_block(format!("Warning: {warning}."), theme.busy)));
    match diff.objects.iter().find(|object| object.id == *id) {
        Some(object) => {
            lines.extend(object.note.iter().map(|note| text_block(format!("Note: {note}."), theme.busy)));
            lines.extend(syntax::diff(theme, &object.diff));
        }
        None if item.is_some_and(Item::is_hook) => {
            lines.push(text_block("A hook is not compared, since each full sync makes it anew.", Style::new()))
        }
        None => {
            let others = Some(text::some_of(diff.objects.iter().map(|object| object.id.short()), 8))
                .filter(|names| !names.is_empty());
            let others = others
                .map_or("Nor does any other object of the app.".into(), |names| format!("These differ: {names}."));
            lines.push(text_block(format!("No field differs. {others}"), Style::new()));
        }
    }
    lines
}

pub fn problem_blocks(ui: &UiContext, problem: &Problem) -> Vec<TextBlock> {
    let block = |(tone, words): (Tone, String)| TextBlock {
        hang: if words.starts_with(' ') { 2 } else { why::LABEL_WIDTH },
        ..text_block(words, ui.theme().tone(tone))
    };
    problem.lines().into_iter().map(block).collect()
}
