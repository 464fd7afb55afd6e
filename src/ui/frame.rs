//! Lays out one frame: the header, the screen in front, the footer, and a dialog over them.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::screens::lesson::{self, LessonScreen};
use super::state::Ui;
use super::text::text_block;
use super::widgets::{NARROW, text_pane};
use super::{dialog, footer, header};

pub fn draw(frame: &mut Frame<'_>, root: &Ui) {
    let ui = &root.context;
    let [header, strip, body, footer] =
        Layout::vertical([Length(1), Length(1), Fill(1), Length(1)]).areas(frame.area());
    let guide_width = if root.lesson.is_some() { lesson::width(body.width) } else { 0 };
    let [body, guide] = Layout::horizontal([Fill(1), Length(guide_width)]).areas(body);
    ui.targets.borrow_mut().clear();
    if let Some(lesson) = &root.lesson {
        lesson::draw(frame, guide, ui, lesson);
    }
    header::draw(frame, header, ui);
    header::tabs(frame, strip, ui, root.incidents.counts);
    if ui.pager.is_none() && root.lesson.as_ref().is_some_and(LessonScreen::covers_the_board) {
        text_pane(
            frame,
            body,
            ui,
            "Waves",
            &[text_block("The board shows once you have predicted.", ui.theme().faint)],
            "?",
        );
    } else {
        root.screen().draw(frame, body, ui);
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
