//! Lays out one frame: the header, the screen in front, the footer, and a dialog over them.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::screens::lesson::{self, LessonScreen};
use super::state::Ui;
use super::text::span;
use super::widgets::NARROW;
use super::{dialog, footer, header};

pub fn draw(frame: &mut Frame<'_>, root: &Ui) {
    let ui = &root.context;
    let has_progress = root.demo.is_some() && frame.area().height >= 20;
    let [header, strip, progress, mut body, footer] =
        Layout::vertical([Length(1), Length(1), Length(has_progress.into()), Fill(1), Length(1)]).areas(frame.area());
    let mut rest = body;
    ui.targets.borrow_mut().clear();
    if let Some(lesson) = &root.lesson {
        (rest, body) = lesson::draw(frame, body, ui, lesson);
    }
    if !root.lesson.as_ref().is_some_and(LessonScreen::fills_the_screen) {
        header::draw(frame, header, ui);
        header::tabs(frame, strip, ui, root.incidents.counts);
    } else {
        frame.render_widget(span(" wavedeck learn", ui.theme().accent.bold()), header);
    }
    root.demo.iter().for_each(|demo| demo.draw_progress(frame, progress, ui));
    if !rest.is_empty() {
        root.screen().draw(frame, rest, ui);
    }
    footer::draw(frame, footer, root);
    if let Some(open) = &root.dialog {
        frame.buffer_mut().set_style(body, ui.theme().faint);
        let area = if body.width >= NARROW { body } else { strip.union(body) };
        dialog::draw(frame, area.union(Rect { width: body.width, ..strip }), ui, open);
    }
    ui.display.finish(frame.buffer_mut());
    // The diagnoses on screen have noted what they lack.
    let needs = ui.inventory().evidence.take_needs();
    ui.cluster().inspect(|cluster| cluster.ask_for(needs));
}
