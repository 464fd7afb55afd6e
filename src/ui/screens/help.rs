//! The help: the legend, and then the keys by where they work. What is typed after `/` filters it.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::drivers::LEGEND;
use crate::keys::{BINDINGS, Binding, Group};
use crate::ui::context::UiContext;
use crate::ui::palette::COMMANDS;
use crate::ui::text::{Filter, TextBlock, padded, span, text_block};

const LEGEND_WIDTH: usize = 25;
const KEYS_WIDTH: usize = 12;
const NAME_WIDTH: usize = 19;
const LINES: [(&str, &str); 2] = [
    ("━", "in the graph: the critical path, with the most steps left"),
    ("╌", "in the graph: an edge that Argo CD does not enforce"),
];

pub fn lines(ui: &UiContext, width: usize) -> Vec<TextBlock> {
    let typed = ui.typing.as_ref().map(|input| input.value()).or(ui.pager.as_ref().map(|pager| &*pager.search));
    let (theme, filter) = (ui.theme(), Filter::new(typed.unwrap_or_default()));
    let entry = |title: &str, keys: String, name: &str, help: &str| {
        let spans = vec![
            span(padded(&keys, KEYS_WIDTH - 1) + " ", theme.accent.bold()),
            span(padded(name, NAME_WIDTH), theme.faint),
            span(help, Style::new()),
        ];
        let block = TextBlock { hang: KEYS_WIDTH + NAME_WIDTH, ..TextBlock::of_spans(spans) };
        filter.passes(|| format!("{title} {}", block.text)).then_some(block)
    };
    let keys = |group: Group, binding: &Binding| {
        let keys: Vec<String> = ui.keys().keys(binding).iter().map(ToString::to_string).collect();
        entry(group.title(), keys.join(" "), binding.name, binding.help)
    };
    let mut groups: Vec<_> = BINDINGS.into_iter().filter(|(group, _)| ui.has_group(*group)).collect();
    groups.sort_by_key(|(group, _)| {
        !(ui.front_groups().contains(group) || matches!(group, Group::Lessons | Group::Demo))
    });
    let mut sections = vec![("Symbols", legend(ui, &filter, width))];
    sections.extend(
        groups.into_iter().map(|(group, all)| (group.title(), all.iter().filter_map(|it| keys(group, it)).collect())),
    );
    let commands = COMMANDS.into_iter().filter_map(|(name, help)| entry("Commands", ui.fill("{command}"), name, help));
    sections.push(("Commands", commands.collect()));

    let mut lines = Vec::new();
    for (title, entries) in sections.into_iter().filter(|(_, entries)| !entries.is_empty()) {
        lines.push(text_block(title, Style::new().bold()));
        lines.extend(entries.into_iter().chain([text_block("", Style::new())]));
    }
    let closing = match lines.is_empty() {
        true => "Nothing matches. Esc clears the search.".into(),
        false => ui.fill("No single key changes the cluster, and every dialog opens on Cancel. The names in the middle work after {command}, and under keys in the config."),
    };
    lines.push(TextBlock { hang: 0, ..text_block(closing, theme.accent) });
    lines
}

/// In as many columns as fit.
fn legend(ui: &UiContext, filter: &Filter, width: usize) -> Vec<TextBlock> {
    let passes = |glyph: &str, words: &str| filter.passes(|| format!("symbols legend {glyph} {words}"));
    let entry = |glyph: &str, style: Style, words: &str| {
        [span(format!("{glyph} "), style), span(padded(words, LEGEND_WIDTH - 2), Style::new())]
    };
    let symbols = LEGEND.iter().filter(|it| passes(it.glyph, it.words));
    let symbols: Vec<[Span<'static>; 2]> =
        symbols.map(|it| entry(it.glyph, ui.theme().tone(it.tone), it.words)).collect();
    let lines = LINES.into_iter().filter(|(glyph, words)| passes(glyph, words));
    let rows = symbols.chunks((width / LEGEND_WIDTH).clamp(1, 5)).map(<[_]>::concat);
    rows.chain(lines.map(|(glyph, words)| entry(glyph, Style::new(), words).to_vec()))
        .map(TextBlock::of_spans)
        .collect()
}
