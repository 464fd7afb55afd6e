//! What `wavedeck demo` adds to the screen: a line with its progress, and the list of its incidents.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::{Hint, Screen};
use crate::demo::{Demo, INCIDENTS, Place};
use crate::drivers::Symbol;
use crate::keys::KeyAction;
use crate::ui::context::UiContext;
use crate::ui::text::{TextBlock, fit, span, text_block};
use crate::ui::widgets::{first_visible, list_above_details, pane, text_pane};

pub struct DemoScreen {
    demo: Demo,
    fixed: [bool; INCIDENTS.len()],
    at: usize,
}

impl DemoScreen {
    pub fn new(demo: Demo) -> Self {
        Self { demo, fixed: Default::default(), at: 0 }
    }

    /// Once the selected incident is fixed, the cursor goes to the first that is not.
    pub fn refresh(&mut self, ui: &UiContext) {
        let before = std::mem::replace(&mut self.fixed, self.demo.fixed(&ui.workspace));
        if self.fixed[self.at] && before != self.fixed {
            self.at = self.fixed.iter().position(|is_fixed| !is_fixed).unwrap_or(self.at);
        }
    }

    pub fn selected(&self) -> Place {
        INCIDENTS[self.at].place
    }

    pub fn draw_progress(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let (fixed, all) = (self.fixed.iter().filter(|is_fixed| **is_fixed).count(), INCIDENTS.len());
        let (words, style) = match fixed == all {
            true => (format!(" All {all} incidents are fixed. For the lessons, run wavedeck learn."), ui.theme().good),
            false => {
                let advice = ui.fill("Press {incidents} to list them, with how to fix each.");
                (format!(" Demo: {fixed} of {all} incidents fixed. {advice}"), ui.theme().accent)
            }
        };
        frame.render_widget(span(fit(&words, area.width.into()), style), area);
    }
}

impl Screen for DemoScreen {
    /// It takes every key, so that none acts on an app that is out of sight.
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        match action {
            KeyAction::Move(motion) => self.at = motion.along(self.at, INCIDENTS.len() - 1, INCIDENTS.len()),
            _ => ui.say_with_keys("Press {details} to go to the incident first."),
        }
        true
    }

    fn hints(&self, _: &UiContext) -> Vec<Hint> {
        vec![(KeyAction::Details, Some("go there")), (KeyAction::Back, None)]
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let (theme, [top, bottom]) = (ui.theme(), list_above_details(ui, area, INCIDENTS.len() - 1));
        let height = usize::from(top.height.saturating_sub(2));
        let rows =
            INCIDENTS.iter().enumerate().skip(first_visible(self.at, INCIDENTS.len(), height)).map(|(at, incident)| {
                Line::from(vec![
                    span(if at == self.at { "▸" } else { " " }, theme.accent.bold()),
                    if self.fixed[at] { span(Symbol::Good, theme.good) } else { span(Symbol::NotStarted, theme.busy) },
                    span(
                        format!(" {}", incident.title),
                        if at == self.at { theme.accent.bold() } else { Style::new() },
                    ),
                ])
            });
        frame.render_widget(Paragraph::new(rows.collect::<Vec<_>>()).block(pane(ui, "Incidents", top.width)), top);
        let lines = [
            text_block(
                ui.fill(if self.fixed[self.at] { "It is fixed." } else { "Press {details} to go there. Then:" }),
                theme.accent,
            ),
            TextBlock { hang: 0, ..text_block(ui.fill(INCIDENTS[self.at].advice), Style::new()) },
            text_block("", Style::new()),
            text_block(
                "Both clusters are simulated. Problems lists only the incidents in which something is broken.",
                theme.faint,
            ),
        ];
        text_pane(frame, bottom, ui, "How to fix it", &lines, KeyAction::Maximise);
    }
}
