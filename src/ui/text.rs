//! Fits text to terminal cells.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::text::printable;

pub fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(printable(text.as_ref()).into_owned(), style)
}

/// How many of these characters' bytes fit in `width` cells.
fn bytes_within(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fitting = characters.take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= width
    });
    fitting.map(char::len_utf8).sum()
}

pub fn fit(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into_owned();
    }
    width.checked_sub(1).map(|room| format!("{}…", &text[..bytes_within(text.chars(), room)])).unwrap_or_default()
}

/// Names often differ only at their end, so the middle gives way.
pub fn fit_name(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width || width < 8 {
        return fit(&text, width);
    }
    let tail = &text[text.len() - bytes_within(text.chars().rev(), width / 3)..];
    format!("{}{tail}", fit(&text, width - width / 3))
}

pub fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// Breaks at spaces where it can. Later lines start with `hang` spaces.
pub fn wrap(text: &str, width: usize, hang: usize) -> Vec<String> {
    let text = printable(text);
    let (mut rest, mut lines) = (&*text, Vec::new());
    loop {
        let indent = if lines.is_empty() { 0 } else { hang.min(width / 2) };
        let end = bytes_within(rest.chars(), width.saturating_sub(indent).max(2));
        if end == rest.len() || end == 0 {
            lines.push(format!("{}{rest}", " ".repeat(indent)));
            return lines;
        }
        let space = if rest[end..].starts_with(' ') { Some(end) } else { rest[..end].rfind(' ') };
        let cut = space.filter(|at| *at > end / 3).unwrap_or(end);
        lines.push(format!("{}{}", " ".repeat(indent), &rest[..cut]));
        rest = rest[cut..].trim_start_matches(' ');
        if rest.is_empty() {
            return lines;
        }
    }
}

/// Breaks at the edge, since a log's columns matter more than its words.
pub fn wrap_spans(spans: Vec<Span<'static>>, width: usize) -> Vec<Line<'static>> {
    let (mut lines, mut line, mut room) = (Vec::new(), Line::default(), width.max(2));
    for Span { content, style } in spans {
        let mut rest = &*content;
        loop {
            let (fitting, more) = rest.split_at(bytes_within(rest.chars(), room));
            line.spans.push(Span::styled(fitting.to_owned(), style));
            if more.is_empty() || (fitting.is_empty() && room == width.max(2)) {
                room = room.saturating_sub(fitting.width());
                break;
            }
            lines.push(std::mem::take(&mut line));
            (rest, room) = (more, width.max(2));
        }
    }
    lines.push(line);
    lines
}

/// A line of prose that is wrapped when it is drawn.
#[derive(Clone, Debug)]
pub struct TextBlock {
    pub text: String,
    pub style: Style,
    /// How much further in its later lines start.
    pub hang: usize,
    /// The same text in several styles. Empty if it has one.
    pub spans: Vec<Span<'static>>,
}

impl TextBlock {
    pub fn of_spans(spans: Vec<Span<'static>>) -> Self {
        let text: String = spans.iter().map(|span| &*span.content).collect();
        Self { spans, ..text_block(text.trim_end(), Style::new()) }
    }

    /// One of its wrapped lines. `styles` has one for each character that is left, other than the spaces.
    fn styled(line: &str, styles: &mut impl Iterator<Item = Style>) -> Line<'static> {
        let mut spans = Vec::<Span<'static>>::new();
        for c in line.chars() {
            let style = if c == ' ' { None } else { styles.next() };
            match spans.last_mut().filter(|last| style.is_none_or(|style| style == last.style)) {
                Some(last) => last.content.to_mut().push(c),
                None => spans.push(Span::styled(c.to_string(), style.unwrap_or_default())),
            }
        }
        spans.into()
    }
}

pub fn text_block(text: impl Into<String>, style: Style) -> TextBlock {
    TextBlock { text: text.into(), style, hang: 2, spans: Vec::new() }
}

pub fn flow(paragraphs: &[TextBlock], width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for paragraph in paragraphs {
        let indent = paragraph.text.len() - paragraph.text.trim_start_matches(' ').len();
        let wrapped = wrap(&paragraph.text, width, indent + paragraph.hang).into_iter();
        let mut styles =
            paragraph.spans.iter().flat_map(|span| span.content.chars().filter(|c| *c != ' ').map(|_| span.style));
        lines.extend(wrapped.map(|line| match paragraph.spans.is_empty() {
            true => Line::styled(line, paragraph.style),
            false => TextBlock::styled(&line, &mut styles),
        }));
    }
    lines
}

/// What was typed after `/`. A leading `!` inverts it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Filter {
    needle: String,
    is_inverted: bool,
}

impl Filter {
    pub fn new(typed: &str) -> Self {
        let typed = typed.trim().to_lowercase();
        Self { is_inverted: typed.starts_with('!'), needle: typed.strip_prefix('!').unwrap_or(&typed).to_owned() }
    }

    pub fn passes(&self, text: impl FnOnce() -> String) -> bool {
        self.needle.is_empty() || text().to_lowercase().contains(&self.needle) != self.is_inverted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_measured_in_cells() {
        assert_eq!(fit("日本語の名前", 7), "日本語…");
        assert_eq!(fit_name("deploy/checkout-worker-eu", 15), "deploy/ch…er-eu");
        assert_eq!(
            wrap("blocked by finalizer example.com/drain", 20, 2),
            ["blocked by finalizer", "  example.com/drain"]
        );
        assert_eq!(wrap("abcdefgh", 3, 0), ["abc", "def", "gh"]);
    }
}
