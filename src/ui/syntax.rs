//! Colours for YAML and for diffs of it. Both are as wavedeck prints them: in block style, one entry to a line.

use ratatui::style::Style;
use ratatui::text::Span;

use super::text::{TextBlock, span};
use super::theme::Theme;

struct Palette {
    key: Style,
    text: Style,
    literal: Style,
    rest: Style,
}

/// Remembers the indentation of the key whose block of text it is in.
#[derive(Default)]
struct Reader {
    block: Option<usize>,
}

impl Reader {
    fn spans(&mut self, line: &str, palette: &Palette) -> Vec<Span<'static>> {
        let indent = line.len() - line.trim_start_matches(' ').len();
        if self.block.is_some_and(|outer| indent > outer || line.trim().is_empty()) {
            return vec![span(line, palette.text)];
        }
        let entry = line[indent..].trim_start_matches("- ");
        let lead = &line[..line.len() - entry.len()];
        let (key, value) = entry.split_at(key_length(entry));
        let word = value.trim();
        self.block = word.starts_with(['|', '>']).then_some(if key.is_empty() { indent } else { lead.len() });
        let style = match word {
            _ if word.starts_with('#') || self.block.is_some() => palette.rest,
            "{}" | "[]" | "---" => palette.rest,
            "true" | "false" | "null" => palette.literal,
            _ if word.starts_with(|c: char| c.is_ascii_digit() || c == '-') && word.parse::<f64>().is_ok() => {
                palette.literal
            }
            _ => palette.text,
        };
        vec![span(lead, palette.rest), span(key, palette.key), span(value, style)]
    }
}

/// With its colon. Zero for a line that has none.
fn key_length(entry: &str) -> usize {
    let after_quotes = match entry.chars().next() {
        Some('#') => return 0,
        Some(quote @ ('"' | '\'')) => entry[1..].find(quote).map_or(entry.len(), |end| end + 2),
        _ => 0,
    };
    let rest = &entry[after_quotes..];
    let colon = rest.find(": ").or(rest.strip_suffix(':').map(str::len));
    colon.filter(|at| after_quotes == 0 || *at == 0).map_or(0, |at| after_quotes + at + 1)
}

pub fn yaml(theme: &Theme, text: &str) -> Vec<TextBlock> {
    let palette = Palette { key: theme.accent, text: Style::new(), literal: theme.busy, rest: theme.faint };
    let mut reader = Reader::default();
    text.lines().map(|line| TextBlock::of_spans(reader.spans(line, &palette))).collect()
}

/// A line that comes or goes has one colour, in which its key stands out.
pub fn diff(theme: &Theme, text: &str) -> Vec<TextBlock> {
    let all_in = |style: Style| Palette { key: style.bold(), text: style, literal: style, rest: style };
    let context = Palette { key: theme.accent, text: Style::new(), literal: Style::new(), rest: theme.faint };
    let mut reader = Reader::default();
    let line = |line: &str| {
        let (sign, palette) = match line.split_at_checked(1) {
            Some(("+", _)) => ("+", &all_in(theme.good)),
            Some(("-", _)) => ("-", &all_in(theme.bad)),
            Some((" ", _)) => (" ", &context),
            _ => {
                reader = Reader::default();
                return TextBlock::of_spans(vec![span(
                    line,
                    if line.starts_with('#') { theme.busy } else { theme.faint },
                )]);
            }
        };
        TextBlock::of_spans([vec![span(sign, palette.rest)], reader.spans(&line[1..], palette)].concat())
    };
    text.lines().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_key_has_a_key_s_colour_and_no_text_is_lost() {
        let theme = Theme::load("dark").unwrap();
        let text =
            "a: 1\nlist:\n- url: http://x\n- 'no: key'\n\"é: k\": |\n  inside: text\n\n  - more\nb: 'x: y'\n# c: d";
        let blocks = yaml(&theme, text);
        let keys = blocks
            .iter()
            .flat_map(|block| &block.spans)
            .filter(|it| it.style == theme.accent && !it.content.is_empty());
        assert_eq!(keys.map(|key| &*key.content).collect::<Vec<_>>(), ["a:", "list:", "url:", "\"é: k\":", "b:"]);
        assert_eq!(blocks.iter().map(|block| &*block.text).collect::<Vec<_>>().join("\n"), text);
        let changed = diff(&theme, "@@ -1 +1 @@\n-a: 1\n+a: 2");
        assert_eq!([changed[1].spans[2].style, changed[2].spans[3].style], [theme.bad.bold(), theme.good]);
    }
}
