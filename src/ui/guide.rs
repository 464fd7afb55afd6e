//! Where the learner is in a course, and what the lessons' keys do.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};

use super::cursor::Cursor;
use super::display::DisplaySettings;
use super::keys::{KeyAction, Motion, View};
use super::pager::Scroll;
use super::state::{Life, Place, Ui};
use crate::cluster::sim::{Sim, SimMode};
use crate::learn::{self, Judgement, Lesson, Scene, Stage};
use crate::model::Diagnostic;
use crate::runner::{Session, Settings};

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

pub struct Guide {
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

impl Guide {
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
}

impl Ui {
    pub async fn for_lessons(course: Vec<Arc<Lesson>>, first: usize, display: DisplaySettings) -> Self {
        let blank = Session::new(Arc::new(Sim::start(SimMode::Rehearsal)), Settings::default());
        let mut ui = Self::new(blank, Place::simulated("lesson"), display);
        ui.guide = Some(Guide {
            course,
            at: (first, 0),
            phase: LessonPhase::Predicting,
            stage: None,
            scroll: Scroll::default(),
            is_paused: false,
            speed: 2,
        });
        ui.set_stage().await;
        ui
    }

    pub fn awaits_stage(&self) -> bool {
        self.guide.as_ref().is_some_and(|guide| guide.stage.is_none())
    }

    /// Call this on a paused clock that is free to leap.
    pub async fn set_stage(&mut self) {
        let Some(mut guide) = self.guide.take() else { return };
        let (stage, session) = Stage::set(guide.lesson().clone(), guide.scene()).await;
        guide.stage = Some(stage);
        *self = Self::new(session, Place::simulated("lesson"), self.display.clone());
        self.view = match self.session.defined_apps().len() {
            0 => View::Namespaces,
            1 => View::Waves,
            _ => View::Graph,
        };
        self.guide = Some(guide);
    }

    pub(super) fn judge_learner(&mut self) {
        if let Some(guide @ Guide { phase: LessonPhase::Acting(_), .. }) = &mut self.guide
            && let (LessonPhase::Acting(choice), lesson) = (guide.phase, guide.lesson().clone())
            && let Some(judgement) =
                guide.stage.as_mut().and_then(|stage| stage.judge(&lesson.scenes[guide.at.1], &self.session))
        {
            guide.enter(LessonPhase::Judged(choice, judgement));
        }
    }

    /// False for a key that means the same outside a lesson.
    pub(super) fn press_in_lesson(&mut self, key: KeyEvent, action: Option<KeyAction>) -> bool {
        let selected = self.selected().filter(|_| self.view == View::Waves).map(|(slot, item)| (slot, item.id.clone()));
        let phase =
            selected.as_ref().zip(self.operation()).map(|((slot, _), operation)| operation.plan.steps[slot.step].phase);
        let Some(guide) = &mut self.guide else { return false };
        let (digit, (lesson, scene)) = (if let KeyCode::Char(c) = key.code { c.to_digit(10) } else { None }, guide.at);
        match (guide.phase, action) {
            (_, Some(KeyAction::StepBack)) => guide.step_back(),
            (_, Some(KeyAction::PauseClock)) => guide.is_paused = !guide.is_paused,
            (_, Some(KeyAction::Faster)) => {
                (guide.speed, guide.is_paused) = ((guide.speed + 1).min(SPEEDS.len() - 1), false)
            }
            (_, Some(KeyAction::Slower)) => guide.speed = guide.speed.saturating_sub(1),
            (_, Some(KeyAction::ScrollGuide(motion))) => guide.scroll.apply(motion),
            (LessonPhase::Predicting, _)
                if let Some(choice) = digit
                    .map(|digit| digit as usize)
                    .filter(|choice| (1..=guide.scene().predict.choices.len()).contains(choice)) =>
            {
                guide.enter(LessonPhase::Acting(choice))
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
            ) if !guide.covers_the_board() => {
                return false;
            }
            (LessonPhase::Predicting, _) => self.say("Predict first: press the number of your answer."),
            (_, Some(KeyAction::NextMatch)) if self.pager.as_ref().is_some_and(|pager| !pager.search.is_empty()) => {
                return false;
            }
            (LessonPhase::Judged(_, Judgement::Passed), Some(KeyAction::NextMatch))
                if scene + 1 < guide.lesson().scenes.len() =>
            {
                guide.begin((lesson, scene + 1))
            }
            (LessonPhase::Judged(_, Judgement::Passed), Some(KeyAction::NextMatch)) => {
                guide.enter(LessonPhase::Closing)
            }
            (LessonPhase::Closing, Some(KeyAction::NextMatch)) if lesson + 1 < guide.course.len() => {
                guide.begin((lesson + 1, 0))
            }
            (LessonPhase::Closing, Some(KeyAction::NextMatch)) => self.life = Life::Leaving,
            (_, Some(KeyAction::NextMatch)) => {
                self.say("Finish this task first. u starts it again, and :lesson N goes to another lesson.")
            }
            (_, Some(KeyAction::Edit)) => match guide.scene().edit.clone().zip(guide.stage.as_mut()) {
                Some((source, stage)) => stage.open(&source, &mut self.session),
                None => self.say("This scene has no edit to make."),
            },
            (_, Some(KeyAction::Shift(motion))) => {
                let by = if motion == Motion::Left { -1 } else { 1 };
                let moved = selected
                    .zip(guide.stage.as_mut())
                    .and_then(|((_, id), stage)| Some((stage.shift(&id, by, &mut self.session)?, id)));
                match moved.zip(phase) {
                    Some(((wave, id), phase)) => {
                        self.say(format!("In the source, {} is now in wave {wave}.", id.short()));
                        self.cursor = Cursor::On(phase, id);
                    }
                    None => self.say("On the board, select an object that is in the source."),
                }
            }
            _ => return false,
        }
        true
    }
}
