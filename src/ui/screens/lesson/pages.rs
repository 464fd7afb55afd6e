//! The pages that have the screen to themselves: the menu, and a lesson's terms.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};

use super::state::{LessonPhase, LessonScreen};
use crate::drivers::Symbol;
use crate::learn::Score;
use crate::model::text::capitalized;
use crate::ui::context::UiContext;
use crate::ui::text::{TextBlock, fit, flow, padded, span, text_block};
use crate::ui::widgets::{first_visible, pane};

/// Longer lines are hard to read.
const MOST_COLUMNS: u16 = 100;

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, screen: &LessonScreen) {
    let title = match screen.phase {
        LessonPhase::Menu(_) => format!("Lessons, by {}", screen.rules.words()),
        _ => format!("Lesson {}/{}: {}", screen.at.0 + 1, screen.lessons.len(), screen.lesson().title),
    };
    let mut block = pane(ui, &title, area.width).border_style(ui.theme().accent).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let (width, height) = (usize::from(inner.width.min(MOST_COLUMNS)), usize::from(inner.height));
    let lines = match screen.phase {
        LessonPhase::Menu(at) => menu(ui, screen, at, width, height),
        _ => flow(&terms(ui, screen), width),
    };
    let window = screen.scroll.window(lines.len(), height);
    if window.len() < lines.len() {
        block = block.title_bottom(Line::from(" ↑↓ scroll ").right_aligned());
    }
    frame.render_widget(Paragraph::new(lines[window].to_vec()).block(block), area);
}

fn terms(ui: &UiContext, screen: &LessonScreen) -> Vec<TextBlock> {
    let mut blocks = Vec::new();
    for term in &screen.lesson().terms {
        let spans =
            vec![span(format!("{}: ", term.term), ui.theme().accent.bold()), span(ui.fill(&term.means), Style::new())];
        blocks.extend([TextBlock::of_spans(spans), text_block("", Style::new())]);
    }
    blocks.push(text_block(ui.fill("Press {next} for the first question."), ui.theme().accent.bold()));
    blocks
}

fn menu(ui: &UiContext, screen: &LessonScreen, at: usize, width: usize, height: usize) -> Vec<Line<'static>> {
    let theme = ui.theme();
    let scores: Vec<Score> = screen.lessons.iter().filter_map(|lesson| screen.score_of(lesson)).collect();
    let sum = |part: fn(&Score) -> u32| scores.iter().map(part).fold(0, u32::saturating_add);
    let total = Score { right: sum(|score| score.right), asked: sum(|score| score.asked) };
    let quiz =
        screen.progress.under(screen.rules).quiz.map(|score| format!(" Last quiz: {score}.")).unwrap_or_default();
    let mut below = vec![
        text_block("", Style::new()),
        text_block(
            format!(
                "{} of {} lessons done. Score: {total} predictions right.{quiz}",
                scores.len(),
                screen.lessons.len()
            ),
            Style::new().bold(),
        ),
        text_block(format!("To test yourself, run wavedeck learn quiz --rules {}", screen.rules.name()), theme.faint),
    ];
    below.extend(
        screen.progress.problem.iter().map(|problem| text_block(capitalized(&problem.to_string()), theme.busy)),
    );
    let below = flow(&below, width);
    let (room, title_width) = (height.saturating_sub(below.len()).max(1), width.saturating_sub(22).min(44));
    let rows = screen.lessons.iter().enumerate().skip(first_visible(at, screen.lessons.len(), room)).take(room);
    let rows = rows.map(|(index, lesson)| {
        let score = screen.score_of(lesson);
        let title = format!("{:>2}  {}", index + 1, padded(&fit(&lesson.title, title_width), title_width));
        Line::from(vec![
            span(if index == at { "▸" } else { " " }, theme.accent.bold()),
            if score.is_some() { span(Symbol::Good, theme.good) } else { span(Symbol::NotStarted, theme.faint) },
            span(format!(" {title}"), if index == at { theme.accent.bold() } else { Style::new() }),
            span(score.map(|score| format!(" {score} right")).unwrap_or_default(), theme.faint),
        ])
    });
    rows.chain(below).collect()
}
