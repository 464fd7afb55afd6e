//! Where the learner is in a course, and what the lessons' keys do.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};

use crate::keys::{KeyAction, Motion, View};
use crate::learn::{self, Course, Judgement, Lesson, Progress, Scene, Score, Stage};
use crate::model::Diagnostic;
use crate::model::app::Rules;
use crate::model::text::capitalized;
use crate::ui::context::{Life, UiContext};
use crate::ui::cursor::Cursor;
use crate::ui::pager::Scroll;

/// In percent.
const SPEEDS: [u32; 6] = [25, 50, 100, 200, 400, 1600];
const USUAL_SPEED: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LessonPhase {
    /// With the position of the cursor.
    Menu(usize),
    /// The lesson's terms, before its first question.
    Reading,
    Predicting,
    /// With the choice that was made, counted from 1.
    Acting(usize),
    Judged(usize, Judgement),
    /// The lesson's last page.
    Closing,
}

pub struct LessonScreen {
    pub lessons: Vec<Arc<Lesson>>,
    pub rules: Rules,
    pub progress: Progress,
    /// The lesson and its scene.
    pub at: (usize, usize),
    pub phase: LessonPhase,
    /// None while the scene has yet to be set.
    pub stage: Option<Stage>,
    pub scroll: Scroll,
    pub is_paused: bool,
    speed: usize,
    /// For each scene of this lesson, whether the first prediction was right. Stepping back does not change that.
    predictions: BTreeMap<usize, bool>,
}

impl LessonScreen {
    pub fn new(Course { lessons, rules, first }: Course, progress: Progress) -> Self {
        let (at, phase, stage, scroll, predictions) =
            ((0, 0), LessonPhase::Menu(0), None, Scroll::default(), BTreeMap::new());
        let mut screen = Self {
            lessons,
            rules,
            progress,
            at,
            phase,
            stage,
            scroll,
            is_paused: false,
            speed: USUAL_SPEED,
            predictions,
        };
        match first {
            Some(lesson) => screen.begin_lesson(lesson),
            None => screen.open_menu(),
        }
        screen
    }

    pub fn lesson(&self) -> &Arc<Lesson> {
        &self.lessons[self.at.0]
    }

    pub fn scene_count(&self) -> usize {
        self.lesson().scenes_under(self.rules).len()
    }

    pub fn scene(&self) -> &Scene {
        self.lesson().scenes_under(self.rules)[self.at.1]
    }

    /// Those that the lesson runs by.
    pub fn rules_in_force(&self) -> Rules {
        self.lesson().rules.unwrap_or(self.rules)
    }

    /// In percent. Nothing happens behind a page that is being read.
    pub fn speed(&self) -> u32 {
        if self.is_paused || self.fills_the_screen() { 0 } else { SPEEDS[self.speed] }
    }

    pub fn fills_the_screen(&self) -> bool {
        matches!(self.phase, LessonPhase::Menu(_) | LessonPhase::Reading)
    }

    pub fn covers_the_board(&self) -> bool {
        self.phase == LessonPhase::Predicting && self.scene().predict.covered
    }

    pub fn score(&self) -> Score {
        let mut score = Score::default();
        self.predictions.values().for_each(|is_right| score.count(*is_right));
        score
    }

    pub fn score_of(&self, lesson: &Lesson) -> Option<Score> {
        self.progress.under(self.rules).lessons.get(&lesson.name).copied()
    }

    pub fn go_to(&mut self, lesson: &str) -> Result<(), Diagnostic> {
        learn::position(&self.lessons, lesson).map(|lesson| self.begin_lesson(lesson))
    }

    /// On the first lesson that is not finished.
    fn open_menu(&mut self) {
        self.begin_scene(0);
        self.enter(LessonPhase::Menu(self.lessons.iter().position(|it| self.score_of(it).is_none()).unwrap_or(0)));
    }

    fn begin_lesson(&mut self, lesson: usize) {
        self.at.0 = lesson;
        self.predictions.clear();
        self.begin_scene(0);
        if !self.lesson().terms.is_empty() {
            self.enter(LessonPhase::Reading);
        }
    }

    fn begin_scene(&mut self, scene: usize) {
        // At the last scene's speed, a deadline could pass while the learner reads.
        (self.at.1, self.stage, self.is_paused, self.speed) = (scene, None, false, USUAL_SPEED);
        self.enter(LessonPhase::Predicting);
    }

    fn enter(&mut self, phase: LessonPhase) {
        (self.phase, self.scroll) = (phase, Scroll::default());
    }

    /// To the start of this scene, from there to the one before, and then to the terms and the menu.
    fn step_back(&mut self) {
        match (self.phase, self.at.1) {
            (LessonPhase::Predicting, 0) if !self.lesson().terms.is_empty() => self.enter(LessonPhase::Reading),
            (LessonPhase::Predicting | LessonPhase::Reading, 0) => self.open_menu(),
            (LessonPhase::Predicting, scene) => self.begin_scene(scene - 1),
            (_, scene) => self.begin_scene(scene),
        }
    }

    pub fn judge(&mut self, ui: &mut UiContext) {
        let (lesson, rules) = (self.lesson().clone(), self.rules);
        let (LessonPhase::Acting(choice), Some(stage)) = (self.phase, &mut self.stage) else { return };
        let Some(judgement) = stage.judge(lesson.scenes_under(rules)[self.at.1], &ui.workspace) else { return };
        self.enter(LessonPhase::Judged(choice, judgement));
        if judgement == Judgement::Passed && self.at.1 + 1 == self.scene_count() {
            let score = self.score();
            self.progress.update(rules, |results| results.finish(&lesson.name, score));
            self.progress.problem.iter().for_each(|problem| ui.say(format!("{}.", capitalized(&problem.to_string()))));
        }
    }

    /// False for a key that means the same outside a lesson. There is no `key` for an action called by its name.
    pub fn press(&mut self, ui: &mut UiContext, key: Option<KeyEvent>, action: Option<KeyAction>) -> bool {
        use KeyAction::*;
        let digit = key.and_then(|key| key.code.as_char()?.to_digit(10)).map(|digit| digit as usize);
        let is_covered = self.fills_the_screen() || self.phase == LessonPhase::Predicting;
        let goes_on = action == Some(NextMatch)
            || (self.phase != LessonPhase::Predicting
                && key.is_some_and(|key| key.code == KeyCode::Enter)
                && !matches!(self.phase, LessonPhase::Acting(_) | LessonPhase::Judged(_, Judgement::Missed(_))));
        match (self.phase, action) {
            (_, Some(Move(_) | Filter | NextMatch | PreviousMatch | Copy))
                if ui.pager.as_ref().is_some_and(|pager| action != Some(NextMatch) || !pager.search.is_empty()) =>
            {
                return false;
            }
            (_, Some(Back)) if ui.pager.is_none() && self.phase == LessonPhase::Reading => self.open_menu(),
            (_, Some(Quit | Interrupt)) if ui.pager.is_none() && self.fills_the_screen() => ui.life = Life::Leaving,
            (_, Some(Quit | Interrupt | Back | Help | Command | Theme)) => return false,
            (LessonPhase::Menu(at), _) => self.press_in_menu(at, digit, action, goes_on),
            (_, Some(LessonMenu)) => self.open_menu(),
            (_, Some(StepBack)) => self.step_back(),
            (_, Some(PauseClock)) => self.is_paused = !self.is_paused,
            (_, Some(Faster)) => (self.speed, self.is_paused) = ((self.speed + 1).min(SPEEDS.len() - 1), false),
            (_, Some(Slower)) => self.speed = self.speed.saturating_sub(1),
            (_, Some(ScrollGuide(motion))) | (LessonPhase::Reading, Some(Move(motion))) => self.scroll.apply(motion),
            (LessonPhase::Reading, _) if goes_on => self.enter(LessonPhase::Predicting),
            (LessonPhase::Reading, _) => ui.say_with_keys("Read these, and press {next} for the first question."),
            (LessonPhase::Predicting, _)
                if let Some(choice) = digit.filter(|it| (1..=self.scene().predict.choices.len()).contains(it)) =>
            {
                let is_right = choice == self.scene().predict.answer;
                self.predictions.entry(self.at.1).or_insert(is_right);
                self.enter(LessonPhase::Acting(choice));
            }
            (_, Some(Move(_) | Why | Yaml | Details | Maximise)) if is_covered && !self.covers_the_board() => {
                return false;
            }
            (LessonPhase::Predicting, _) => ui.say("Predict first: press the number of your answer."),
            _ if goes_on => self.go_on(ui),
            (_, Some(Edit)) => match self.scene().edit.clone().zip(self.stage.as_mut()) {
                Some((source, stage)) => stage.open(&source, &mut ui.workspace),
                None => ui.say("This scene has no edit to make."),
            },
            (_, Some(Shift(motion))) => self.shift(ui, if motion == Motion::Left { -1 } else { 1 }),
            _ => return false,
        }
        true
    }

    fn press_in_menu(&mut self, at: usize, digit: Option<usize>, action: Option<KeyAction>, goes_on: bool) {
        let last = self.lessons.len() - 1;
        match (digit, action) {
            _ if goes_on => self.begin_lesson(at),
            // A second digit makes a number of two.
            (Some(digit), _) => {
                let number = Some((at + 1) * 10 + digit).filter(|number| *number <= last + 1).unwrap_or(digit);
                self.phase = LessonPhase::Menu(number.saturating_sub(1).min(last));
            }
            (_, Some(KeyAction::Move(motion))) => self.phase = LessonPhase::Menu(motion.along(at, last, 5)),
            (_, Some(KeyAction::NextApp | KeyAction::PreviousApp)) => {
                self.rules = if self.rules == Rules::ArgoCd { Rules::Wavedeck } else { Rules::ArgoCd };
                self.open_menu();
            }
            _ => {}
        }
    }

    fn go_on(&mut self, ui: &mut UiContext) {
        let (lesson, scene) = self.at;
        match self.phase {
            LessonPhase::Judged(_, Judgement::Passed) if scene + 1 < self.scene_count() => self.begin_scene(scene + 1),
            LessonPhase::Judged(_, Judgement::Passed) => self.enter(LessonPhase::Closing),
            LessonPhase::Closing if lesson + 1 < self.lessons.len() => self.begin_lesson(lesson + 1),
            LessonPhase::Closing => self.open_menu(),
            _ => ui.say_with_keys("Finish this task first. {step-back} starts it again, and {lessons} opens the menu."),
        }
    }

    fn shift(&mut self, ui: &mut UiContext, by: i64) {
        let selected = ui.selected().filter(|_| ui.view == View::Waves);
        let moved = selected
            .zip(self.stage.as_mut())
            .and_then(|(selected, stage)| Some((stage.shift(&selected.item().id, by, &mut ui.workspace)?, selected)));
        let Some((wave, selected)) = moved else {
            return ui.say("On the board, select an object that is in the source.");
        };
        ui.say(format!("In the source, {} is now in wave {wave}.", selected.item().id.short()));
        ui.cursor = Cursor::On(selected.step().phase, selected.item().id.clone());
    }

    /// The keys of the lesson itself, for the footer.
    pub fn hints(&self) -> Vec<(KeyAction, Option<&'static str>)> {
        use KeyAction::*;
        match self.phase {
            LessonPhase::Menu(_) => vec![(Details, Some("start")), (NextApp, Some("other rules")), (Quit, None)],
            LessonPhase::Reading => vec![(NextMatch, Some("first question")), (LessonMenu, None), (Quit, None)],
            LessonPhase::Predicting if self.at.1 == 0 && !self.lesson().terms.is_empty() => {
                vec![(StepBack, Some("terms")), (LessonMenu, None), (Quit, None)]
            }
            LessonPhase::Predicting => vec![(StepBack, None), (LessonMenu, None), (Quit, None)],
            LessonPhase::Acting(_) => vec![(StepBack, None), (PauseClock, self.is_paused.then_some("start clock"))],
            LessonPhase::Judged(_, Judgement::Missed(_)) => vec![(StepBack, None), (LessonMenu, None)],
            LessonPhase::Judged(..) | LessonPhase::Closing => {
                vec![(NextMatch, Some("go on")), (StepBack, None), (LessonMenu, None)]
            }
        }
    }
}
