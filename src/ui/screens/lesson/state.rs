//! Where the learner is in a course, and what the lessons' keys do.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};

use crate::learn;
use crate::learn::{Judgement, Lesson, Scene, Stage};
use crate::model::Diagnostic;
use crate::ui::context::{Life, UiContext};
use crate::ui::cursor::Cursor;
use crate::ui::keys::{KeyAction, Motion, View};
use crate::ui::pager::Scroll;

/// In percent.
const SPEEDS: [u32; 6] = [25, 50, 100, 200, 400, 1600];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LessonPhase {
    Predicting,
    /// With the choice that was made, counted from 1.
    Acting(usize),
    Judged(usize, Judgement),
    /// The lesson's last page.
    Closing,
}

pub struct LessonScreen {
    pub course: Vec<Arc<Lesson>>,
    /// The lesson and its scene.
    pub at: (usize, usize),
    pub phase: LessonPhase,
    /// None while the scene has yet to be set.
    pub stage: Option<Stage>,
    pub scroll: Scroll,
    pub is_paused: bool,
    speed: usize,
}

impl LessonScreen {
    pub fn new(course: Vec<Arc<Lesson>>, first: usize) -> Self {
        Self {
            course,
            at: (first, 0),
            phase: LessonPhase::Predicting,
            stage: None,
            scroll: Scroll::default(),
            is_paused: false,
            speed: 2,
        }
    }

    pub fn lesson(&self) -> &Arc<Lesson> {
        &self.course[self.at.0]
    }

    pub fn scene(&self) -> &Scene {
        &self.lesson().scenes[self.at.1]
    }

    /// In percent.
    pub fn speed(&self) -> u32 {
        if self.is_paused { 0 } else { SPEEDS[self.speed] }
    }

    pub fn covers_the_board(&self) -> bool {
        self.phase == LessonPhase::Predicting && self.scene().predict.covered
    }

    pub fn go_to(&mut self, lesson: &str) -> Result<(), Diagnostic> {
        learn::position(&self.course, lesson).map(|lesson| self.begin((lesson, 0)))
    }

    fn begin(&mut self, at: (usize, usize)) {
        (self.at, self.stage, self.is_paused) = (at, None, false);
        self.enter(LessonPhase::Predicting);
    }

    fn enter(&mut self, phase: LessonPhase) {
        (self.phase, self.scroll) = (phase, Scroll::default());
    }

    /// To the start of this scene, or from there to the one before.
    fn step_back(&mut self) {
        self.begin(match self.at {
            _ if self.phase != LessonPhase::Predicting => self.at,
            (0, 0) => self.at,
            (lesson, 0) => (lesson - 1, self.course[lesson - 1].scenes.len() - 1),
            (lesson, scene) => (lesson, scene - 1),
        });
    }

    pub fn judge(&mut self, ui: &UiContext) {
        let lesson = self.lesson().clone();
        if let (LessonPhase::Acting(choice), Some(stage)) = (self.phase, &mut self.stage)
            && let Some(judgement) = stage.judge(&lesson.scenes[self.at.1], &ui.workspace)
        {
            self.enter(LessonPhase::Judged(choice, judgement));
        }
    }

    /// False for a key that means the same outside a lesson.
    pub fn press(&mut self, ui: &mut UiContext, key: KeyEvent, action: Option<KeyAction>) -> bool {
        let selected = ui.selected().filter(|_| ui.view == View::Waves);
        let (phase, selected) = (
            selected.as_ref().map(|selected| selected.step().phase),
            selected.map(|selected| selected.item().id.clone()),
        );
        let (digit, (lesson, scene)) = (if let KeyCode::Char(c) = key.code { c.to_digit(10) } else { None }, self.at);
        match (self.phase, action) {
            (_, Some(KeyAction::StepBack)) => self.step_back(),
            (_, Some(KeyAction::PauseClock)) => self.is_paused = !self.is_paused,
            (_, Some(KeyAction::Faster)) => {
                (self.speed, self.is_paused) = ((self.speed + 1).min(SPEEDS.len() - 1), false)
            }
            (_, Some(KeyAction::Slower)) => self.speed = self.speed.saturating_sub(1),
            (_, Some(KeyAction::ScrollGuide(motion))) => self.scroll.apply(motion),
            (LessonPhase::Predicting, _)
                if let Some(choice) = digit
                    .map(|digit| digit as usize)
                    .filter(|choice| (1..=self.scene().predict.choices.len()).contains(choice)) =>
            {
                self.enter(LessonPhase::Acting(choice))
            }
            (
                LessonPhase::Predicting,
                Some(
                    KeyAction::Quit
                    | KeyAction::Interrupt
                    | KeyAction::Back
                    | KeyAction::Help
                    | KeyAction::Command
                    | KeyAction::Theme,
                ),
            ) => return false,
            (
                LessonPhase::Predicting,
                Some(KeyAction::Move(_) | KeyAction::Why | KeyAction::Yaml | KeyAction::Details),
            ) if !self.covers_the_board() => {
                return false;
            }
            (LessonPhase::Predicting, _) => ui.say("Predict first: press the number of your answer."),
            (_, Some(KeyAction::NextMatch)) if ui.pager.as_ref().is_some_and(|pager| !pager.search.is_empty()) => {
                return false;
            }
            (LessonPhase::Judged(_, Judgement::Passed), Some(KeyAction::NextMatch))
                if scene + 1 < self.lesson().scenes.len() =>
            {
                self.begin((lesson, scene + 1))
            }
            (LessonPhase::Judged(_, Judgement::Passed), Some(KeyAction::NextMatch)) => self.enter(LessonPhase::Closing),
            (LessonPhase::Closing, Some(KeyAction::NextMatch)) if lesson + 1 < self.course.len() => {
                self.begin((lesson + 1, 0))
            }
            (LessonPhase::Closing, Some(KeyAction::NextMatch)) => ui.life = Life::Leaving,
            (_, Some(KeyAction::NextMatch)) => {
                ui.say("Finish this task first. u starts it again, and :lesson N goes to another lesson.")
            }
            (_, Some(KeyAction::Edit)) => match self.scene().edit.clone().zip(self.stage.as_mut()) {
                Some((source, stage)) => stage.open(&source, &mut ui.workspace),
                None => ui.say("This scene has no edit to make."),
            },
            (_, Some(KeyAction::Shift(motion))) => {
                let by = if motion == Motion::Left { -1 } else { 1 };
                let moved = selected
                    .zip(self.stage.as_mut())
                    .and_then(|(id, stage)| Some((stage.shift(&id, by, &mut ui.workspace)?, id)));
                match moved.zip(phase) {
                    Some(((wave, id), phase)) => {
                        ui.say(format!("In the source, {} is now in wave {wave}.", id.short()));
                        ui.cursor = Cursor::On(phase, id);
                    }
                    None => ui.say("On the board, select an object that is in the source."),
                }
            }
            _ => return false,
        }
        true
    }
}
