//! The guide pane of a lesson.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};

use super::pane;
use crate::learn::Judgement;
use crate::model::Object;
use crate::ui::guide::{Guide, LessonPhase};
use crate::ui::state::Ui;
use crate::ui::text::{Prose, fit, flow, prose};

pub fn width(screen_width: u16) -> u16 {
    (screen_width * 2 / 5 + 2).min(52)
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &Ui, guide: &Guide) {
    let title = format!(
        "Lesson {}/{}, scene {}/{}",
        guide.at.0 + 1,
        guide.course.len(),
        guide.at.1 + 1,
        guide.lesson().scenes.len()
    );
    let clock =
        if guide.is_paused { " ‖ paused ".into() } else { format!(" {}× ", f64::from(guide.speed()) / 100.0) };
    let mut block = pane(ui, &title, area.width)
        .border_style(ui.theme().accent)
        .padding(Padding::horizontal(1))
        .title_bottom(clock);
    let inner = block.inner(area);
    let lines = flow(&paragraphs(ui, guide), inner.width.into());
    let window = guide.scroll.window(lines.len(), inner.height.into());
    if window.len() < lines.len() {
        block = block.title_bottom(Line::from(" J K scroll ").right_aligned());
    }
    frame.render_widget(Paragraph::new(lines[window].to_vec()).block(block), area);
}

fn paragraphs(ui: &Ui, guide: &Guide) -> Vec<Prose> {
    let (theme, scene, predict) = (ui.theme(), guide.scene(), &guide.scene().predict);
    let text = |words: &str, style: Style| Prose { hang: 0, ..prose(words, style) };
    let (plain, key) = (|words: &str| text(words, Style::new()), |words: &str| text(words, theme.accent.bold()));
    let body = match guide.phase {
        LessonPhase::Predicting => {
            let choices = predict
                .choices
                .iter()
                .zip(1..)
                .map(|(choice, number): (_, usize)| prose(format!("{number} {choice}"), theme.accent));
            [vec![plain(&scene.say), plain(""), text(&predict.question, Style::new().bold())], choices.collect()]
                .concat()
        }
        LessonPhase::Acting(choice) => [
            vec![
                key(&scene.task),
                plain(""),
                text(&format!("You predicted: {}", predict.choices[choice - 1]), theme.faint),
            ],
            Vec::from_iter(guide.stage.as_ref().and_then(|stage| stage.unmet.as_ref()).map(|goal| {
                text(&format!("Not reached yet: {goal}. Carry on, or press u to start again."), theme.busy)
            })),
            comparison(ui, guide),
        ]
        .concat(),
        LessonPhase::Judged(choice, Judgement::Passed) => {
            let verdict = match choice == predict.answer {
                true => text("✔ Done, and as you predicted.", theme.good.bold()),
                false => text(
                    &format!(
                        "✔ Done. Not “{}”, but “{}”.",
                        predict.choices[choice - 1],
                        predict.choices[predict.answer - 1]
                    ),
                    theme.busy.bold(),
                ),
            };
            [vec![verdict, plain(&predict.because)], comparison(ui, guide), vec![plain(""), key("Press n to go on.")]]
                .concat()
        }
        LessonPhase::Judged(_, Judgement::Missed(mistake)) => vec![
            text("✖ Not this way.", theme.bad.bold()),
            plain(&scene.mistakes[mistake].say),
            plain(""),
            key("Press u to step back."),
        ],
        LessonPhase::Closing => {
            let next =
                guide.course.get(guide.at.0 + 1).map_or("That was the last lesson. Press n to leave.".into(), |next| {
                    format!("Press n for: {}.", next.title)
                });
            vec![
                text("✔ Lesson finished.", theme.good.bold()),
                plain(""),
                text("In Argo CD", Style::new().bold()),
                plain(&guide.lesson().argocd),
                plain(""),
                key(&next),
            ]
        }
    };
    [text(&guide.lesson().title, Style::new().bold()), plain("")].into_iter().chain(body).collect()
}

/// The learner's cluster beside the one in which everything is deleted at once.
fn comparison(ui: &Ui, guide: &Guide) -> Vec<Prose> {
    let Some(stage) = guide.stage.as_ref().filter(|_| !guide.scene().compare.is_empty()) else { return Vec::new() };
    let state = |object: Option<Object>| {
        object.map_or("✔ gone", |object| if object.is_terminating() { "◐ held" } else { "○ there" })
    };
    let row = |name: &str, [ours, theirs]: [&str; 2]| format!("{:<9}{ours:<12}{theirs}", fit(name, 8));
    let rows = guide
        .scene()
        .compare
        .iter()
        .map(|pattern| prose(row(&pattern.0.to_string(), stage.compare(&pattern.0).map(state)), Style::new()));
    [prose("", Style::new()), prose(row("", ["in reverse", "at once"]), ui.theme().faint)]
        .into_iter()
        .chain(rows)
        .collect()
}
