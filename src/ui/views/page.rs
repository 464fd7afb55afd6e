//! Full-screen text: details, YAML, diff, why and help. Each is drawn from the live state.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};

use super::{chain, details, pane, why};
use crate::cluster::inventory;
use crate::cluster::inventory::Inventory;
use crate::cluster::store::Visibility;
use crate::cluster::{Detail, Lookup};
use crate::diagnose::narrate::Tone;
use crate::engine::Slot;
use crate::model::{ObjectId, WatchScope, diff, kinds};
use crate::plan::{Item, Task, Work};
use crate::runner::logs::{Flow, LINES_KEPT};
use crate::ui::commands::COMMANDS;
use crate::ui::keys::BINDINGS;
use crate::ui::pager::{Page, Pager};
use crate::ui::state::Ui;
use crate::ui::text::{Prose, flow, prose};

const LEGEND: [&str; 5] = [
    "+ create   ~ change   ! delete and recreate   − delete   = unchanged or kept",
    "✔ healthy or done   ◐ in progress   ↻ retrying   ✖ failed   ‖ suspended",
    "► waits for you   ○ queued or missing   ■ stopped   » skipped   ? cannot see",
    "◌ waits for another app   ━ the critical path: the most steps left to run",
    "╌ an edge that Argo CD does not enforce   ⚑ it overtook a dependency",
];

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &Ui, pager: &Pager) {
    let (title, paragraphs) = content(ui, &pager.page);
    let mut block = pane(ui, &title, area.width).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let lines = flow(&paragraphs, inner.width.into());
    let lower: Vec<String> = lines.iter().map(|line| line.to_string().to_lowercase()).collect();
    let window = pager.scroll.window(lines.len(), inner.height.into());
    if window.len() < lines.len() {
        block = block.title_bottom(
            Line::from(format!(" {}-{} of {} ", window.start + 1, window.end, lines.len())).right_aligned(),
        );
    }
    let needle = pager.search.to_lowercase();
    let marked = |at: usize| {
        let is_match = !needle.is_empty() && lower[at].contains(&needle);
        lines[at].clone().patch_style(if is_match { Style::new().reversed() } else { Style::new() })
    };
    frame.render_widget(Paragraph::new(window.map(marked).collect::<Vec<_>>()).block(block), area);
    pager.drawn.replace(lower);
    pager.text.replace(paragraphs.into_iter().map(|paragraph| paragraph.text).collect());
}

fn find<'a>(ui: &'a Ui, id: &ObjectId) -> Option<(Slot, &'a Item)> {
    let selected = ui.selected().filter(|(_, item)| item.id == *id);
    let mut steps = ui.operation()?.plan.steps.iter().enumerate();
    selected.or_else(|| {
        steps.find_map(|(step, content)| {
            let item = content.items.iter().position(|item| item.id == *id)?;
            Some((Slot { step, item }, &content.items[item]))
        })
    })
}

fn content(ui: &Ui, page: &Page) -> (String, Vec<Prose>) {
    let remark = |words: &str| vec![prose(words, ui.theme().faint)];
    let left_the_plan = || remark("This object is no longer in the plan.");
    match page {
        Page::Why if ui.attached().is_some() => ("Why".into(), chain::of_app(ui)),
        Page::Why => {
            let (chain, mut rest) = (chain::of_app(ui), why::lines(ui));
            rest.retain(|line| {
                line.text.strip_prefix("└ ").is_none_or(|cause| !chain.iter().any(|said| said.text.ends_with(cause)))
            });
            ("Why".into(), [chain, rest].concat())
        }
        Page::Chain(id) => (format!("Why: {id}"), chain::of_object(ui, id)),
        Page::Logs(id) => (format!("Logs of {id}"), logs(ui, id)),
        Page::Help => ("Help".into(), help(ui)),
        Page::Details(id) => {
            (id.to_string(), find(ui, id).map_or_else(left_the_plan, |(slot, _)| details::lines(ui, slot)))
        }
        Page::Yaml(id) => {
            let plain = |json| diff::yaml(json).lines().map(|line| prose(line, Style::new())).collect();
            let nothing = Inventory::default();
            match (ui.cluster_view(&nothing).lookup(id), find(ui, id).and_then(|(_, item)| item.manifest())) {
                (Lookup::Present(live), _)
                    if ui.store().lookup(id).object().is_none() && inventory::detail(&id.kind) == Detail::Metadata =>
                {
                    (format!("YAML of {id}, metadata only"), plain(live.json()))
                }
                (Lookup::Present(live), _) => (format!("YAML of {id}, live"), plain(live.json())),
                (_, Some(manifest)) => (format!("YAML of {id}, from the source"), plain(&manifest.body)),
                (Lookup::Absent, None) => (format!("YAML of {id}"), remark("It is not in the cluster.")),
                (Lookup::Unknown(why), None) => (format!("YAML of {id}"), remark(&format!("Cannot see it: {why}"))),
            }
        }
        Page::Diff(id) => {
            let lines = match find(ui, id).map(|(_, item)| (item, item.diff())) {
                None => left_the_plan(),
                Some((Item { work: Work::Observe(_) | Work::Foreign(Task { rehearsal: None, .. }), .. }, _)) => {
                    remark("A diff needs the source. Start wavedeck with its PATH.")
                }
                Some((_, diff)) if diff.is_empty() => remark("No field differs."),
                Some((_, diff)) => {
                    diff.lines().map(|line| prose(line, ui.theme().tone(Tone::of_diff_line(line)))).collect()
                }
            };
            (format!("Diff of {id}: - live, + source"), lines)
        }
    }
}

fn logs(ui: &Ui, id: &ObjectId) -> Vec<Prose> {
    let is_here = ui.attached().is_none_or(|app| app.other_cluster.is_none());
    let streams: Vec<_> = ui.session.logs.of(id).filter(|_| is_here).collect();
    let mut lines = Vec::new();
    for stream in &streams {
        let (buffer, share) = (stream.buffer(), LINES_KEPT / streams.len());
        let text: Vec<String> = buffer.lines().collect();
        let hidden = text.len().saturating_sub(share);
        lines.push(prose(format!("── {}", stream.label), ui.theme().accent));
        lines.extend((buffer.dropped + hidden > 0).then(|| prose("(earlier lines are not kept)", ui.theme().faint)));
        lines.extend(text.into_iter().skip(hidden).map(|line| prose(line, Style::new())));
        lines.push(match &buffer.flow {
            Flow::Open => prose("(following)", ui.theme().faint),
            Flow::Ended => prose("(the log has ended)", ui.theme().faint),
            Flow::Broken(why) => prose(format!("Cannot see the log: {why}"), ui.theme().busy),
        });
    }
    if lines.is_empty() {
        let store = ui.store();
        let words = match (store.lookup(id), store.visibility(&WatchScope::new(kinds::POD, &id.namespace))) {
            (Lookup::Absent, _) => "It is not in the cluster.".into(),
            (Lookup::Unknown(why), _) => format!("Cannot see it: {why}"),
            (_, Visibility::Lost(why)) => format!("Cannot see its pods: {why}"),
            _ => "It has no container that has started. Its log shows here once it has.".to_owned(),
        };
        lines.push(prose(words, ui.theme().faint));
    }
    lines
}

fn help(ui: &Ui) -> Vec<Prose> {
    let mut bindings: Vec<_> =
        BINDINGS.iter().filter(|binding| ui.guide.is_some() || !binding.action.is_for_lessons()).collect();
    bindings.sort_by_key(|binding| !binding.action.is_for_lessons());
    let entry = |keys: String, help: &str| Prose { hang: 14, ..prose(format!("{keys:<14}{help}"), Style::new()) };
    let commands = COMMANDS.into_iter().map(|(name, help)| entry(format!(":{name}"), help));
    let keys = bindings.into_iter().map(|binding| {
        let names: Vec<String> = binding.keys.iter().map(|key| key.name()).collect();
        entry(names.join(" "), binding.help)
    });
    let promise = prose("No single key changes the cluster. Every dialog opens on Cancel.", ui.theme().accent);
    let legend = [""].into_iter().chain(LEGEND).map(|line| prose(line, ui.theme().faint));
    [promise].into_iter().chain(keys).chain(commands).chain(legend).collect()
}
