//! The guide pane of a lesson.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};

use super::state::{LessonPhase, LessonScreen};
use crate::drivers::Symbol;
use crate::learn::Judgement;
use crate::model::Object;
use crate::ui::context::UiContext;
use crate::ui::text::{TextBlock, fit, flow, text_block};
use crate::ui::widgets::pane;

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, screen: &LessonScreen) {
    let title = format!(
        "Lesson {}/{}, scene {}/{}",
        screen.at.0 + 1,
        screen.lessons.len(),
        screen.at.1 + 1,
        screen.scene_count()
    );
    let clock =
        if screen.is_paused { " clock paused ".into() } else { format!(" {}× ", f64::from(screen.speed()) / 100.0) };
    let mut block = pane(ui, &title, area.width)
        .border_style(ui.theme().accent)
        .padding(Padding::horizontal(1))
        .title_bottom(clock);

    let inner = block.inner(area);
    let lines = flow(&paragraphs(ui, screen), inner.width.into());
    let window = screen.scroll.window(lines.len(), inner.height.into());
    if window.len() < lines.len() {
        block = block.title_bottom(Line::from(ui.fill(" {guide-down} {guide-up} scroll ")).right_aligned());
    }
    frame.render_widget(Paragraph::new(lines[window].to_vec()).block(block), area);
}

fn paragraphs(ui: &UiContext, screen: &LessonScreen) -> Vec<TextBlock> {
    let (theme, scene, predict) = (ui.theme(), screen.scene(), &screen.scene().predict);
    let text = |words: &str, style: Style| TextBlock { hang: 0, ..text_block(ui.fill(words), style) };
    let (plain, key) = (|words: &str| text(words, Style::new()), |words: &str| text(words, theme.accent.bold()));
    let body = match screen.phase {
        LessonPhase::Menu(_) | LessonPhase::Reading => Vec::new(),
        LessonPhase::Predicting => {
            let choices = predict
                .choices
                .iter()
                .zip(1..)
                .map(|(choice, number): (_, usize)| text_block(format!("{number} {choice}"), theme.accent));
            [vec![plain(&scene.say), plain(""), text(&predict.question, Style::new().bold())], choices.collect()]
                .concat()
        }
        LessonPhase::Acting(choice) => [
            vec![
                key(&scene.task),
                plain(""),
                text(&format!("You predicted: {}", predict.choices[choice - 1]), theme.faint),
            ],
            Vec::from_iter(screen.stage.as_ref().and_then(|stage| stage.unmet.as_ref()).map(|goal| {
                text(&format!("Not reached yet: {goal}. Continue, or press {{step-back}} to start again."), theme.busy)
            })),
            comparison(ui, screen),
        ]
        .concat(),
        LessonPhase::Judged(choice, Judgement::Passed) => {
            let verdict = match choice == predict.answer {
                true => vec![text(&format!("{} Done, and as you predicted.", Symbol::Good), theme.good.bold())],
                false => vec![
                    text(&format!("{} Your prediction was wrong.", Symbol::Failed), theme.bad.bold()),
                    text(&format!("The answer: {}", predict.choices[predict.answer - 1]), Style::new().bold()),
                    plain(""),
                ],
            };
            [
                verdict,
                vec![plain(&predict.because)],
                comparison(ui, screen),
                vec![plain(""), key("Press {next} to go on.")],
            ]
            .concat()
        }
        LessonPhase::Judged(_, Judgement::Missed(mistake)) => vec![
            text(&format!("{} Not this way.", Symbol::Failed), theme.bad.bold()),
            plain(&scene.mistakes[mistake].say),
            plain(""),
            key("Press {step-back} to step back."),
        ],
        LessonPhase::Closing => {
            let next = screen
                .lessons
                .get(screen.at.0 + 1)
                .map_or("That was the last lesson. Press {next} for the menu.".into(), |next| {
                    format!("Press {{next}} for: {}.", next.title)
                });
            vec![
                text(&format!("{} Finished: {} right.", Symbol::Good, screen.score()), theme.good.bold()),
                plain(""),
                text("In Argo CD", Style::new().bold()),
                plain(&screen.lesson().argocd),
                plain(""),
                key(&next),
            ]
        }
    };
    [text(&screen.lesson().title, Style::new().bold()), plain("")].into_iter().chain(body).collect()
}

/// The learner's cluster beside the one in which everything is deleted at once.
fn comparison(ui: &UiContext, screen: &LessonScreen) -> Vec<TextBlock> {
    let Some(stage) = screen.stage.as_ref().filter(|_| !screen.scene().compare.is_empty()) else { return Vec::new() };
    let state = |object: Option<Object>| {
        object.map_or("✔ gone", |object| if object.is_terminating() { "◐ blocked" } else { "= there" })
    };
    let row = |name: &str, [ours, theirs]: [&str; 2]| format!("{:<9}{ours:<12}{theirs}", fit(name, 8));
    let rows = screen
        .scene()
        .compare
        .iter()
        .map(|pattern| text_block(row(&pattern.0.to_string(), stage.compare(&pattern.0).map(state)), Style::new()));
    [text_block("", Style::new()), text_block(row("", ["in reverse", "at once"]), ui.theme().faint)]
        .into_iter()
        .chain(rows)
        .collect()
}
