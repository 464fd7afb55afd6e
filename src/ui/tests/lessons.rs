//! Each lesson by keyboard: its right path, and a wrong one.

use std::time::Duration;

use super::TestUi;
use crate::learn;
use crate::learn::{Judgement, Progress};
use crate::model::app::Rules;
use crate::ui::context::Life;
use crate::ui::screens::lesson::LessonPhase;
use crate::ui::{DisplaySettings, Ui};

/// A space lets 20 s pass, and a comma 1 s.
struct Paths {
    /// For each scene, after the prediction.
    right: &'static [&'static str],
    wrong: (usize, &'static str),
}

const PATHS: [Paths; 14] = [
    Paths { right: &["sy sy sy", "j<,<,ry"], wrong: (1, "ry") },
    Paths { right: &["ry", "j<,<,ay"], wrong: (1, "xy") },
    Paths { right: &["ry", "ry"], wrong: (0, "ry,ay") },
    Paths { right: &["ry syold\n", "ry"], wrong: (0, "ry,xy") },
    Paths { right: &["3,1e,ay", "j<,<,ry D,shop\n"], wrong: (0, "3,f,uploads\n") },
    Paths { right: &["e,ay fy"], wrong: (0, "xy") },
    Paths { right: &["D,shop\n"], wrong: (0, "ry") },
    Paths { right: &["ry", "ry"], wrong: (1, "ry,:abort-all\ny") },
    Paths { right: &["4,1D,shop\n", ",\x04,pr-17\n"], wrong: (1, ",/pr-18\n\x04,pr-18\n") },
    Paths { right: &["ry", "ry"], wrong: (0, "ry,ay") },
    Paths { right: &["ry", "ry"], wrong: (0, "ry,ay") },
    Paths { right: &["ry"], wrong: (0, "ry,ay") },
    Paths { right: &["ry", "ry"], wrong: (1, "sy,ay") },
    Paths { right: &["B,yy", "ry"], wrong: (0, "ry") },
];

/// Where a lesson has other scenes by Argo CD's rules.
fn right_path(lesson: usize, rules: Rules) -> &'static [&'static str] {
    match (lesson + 1, rules) {
        (4, Rules::ArgoCd) => &["ry syold\n"],
        (7, Rules::ArgoCd) => &["ay D,shop\n"],
        (8, Rules::ArgoCd) => &["ry"],
        _ => PATHS[lesson].right,
    }
}

impl TestUi {
    async fn learning(rules: Rules, width: u16, height: u16) -> Self {
        let course = learn::course(None, rules).unwrap();
        Self::at(Ui::for_lessons(course, Progress::default(), DisplaySettings::new(false, true)).await, width, height)
            .await
    }

    fn phase(&self) -> LessonPhase {
        self.ui.lesson.as_ref().unwrap().phase
    }

    async fn follow(&mut self, keys: &str) -> String {
        for part in format!("{keys} ").split_inclusive([' ', ',']) {
            self.press(&part[..part.len() - 1]).await;
            for _ in 0..if part.ends_with(' ') { 20 } else { 1 } {
                self.wait(Duration::from_secs(1)).await;
                self.screen();
            }
        }
        self.fitting()
    }

    fn fitting(&mut self) -> String {
        Some(self.screen()).inspect(|screen| assert!(!screen.contains(" scroll "), "{screen}")).unwrap()
    }
}

async fn finish_the_course(rules: Rules) {
    let mut test_ui = TestUi::learning(rules, 80, 24).await;
    test_ui.press("\n").await;
    for lesson in 0..PATHS.len() {
        assert_eq!(test_ui.phase(), LessonPhase::Reading, "{}", test_ui.fitting());
        test_ui.press("n").await;
        for (scene, keys) in right_path(lesson, rules).iter().enumerate() {
            assert_eq!(test_ui.ui.lesson.as_ref().unwrap().at, (lesson, scene));
            test_ui.fitting();
            let screen = test_ui.follow("2").await;
            assert_eq!(test_ui.phase(), LessonPhase::Acting(2), "it must not pass by itself: {screen}");
            let screen = test_ui.follow(keys).await;
            assert_eq!(test_ui.phase(), LessonPhase::Judged(2, Judgement::Passed), "{screen}");
            let is_right = test_ui.ui.lesson.as_ref().unwrap().scene().predict.answer == 2;
            assert_eq!((screen.contains("✔ Done"), screen.contains("was wrong")), (is_right, !is_right), "{screen}");
            test_ui.press("n").await;
        }
        assert!(test_ui.fitting().contains("In Argo CD"));
        test_ui.press("n").await;
    }
    let menu = test_ui.fitting();
    assert!(menu.contains("14 of 14 lessons done") && menu.contains("1 of 2 right"), "{menu}");
    assert!(test_ui.press("\t").await.contains("0 of 14 lessons done"));
}

#[tokio::test(start_paused = true)]
async fn the_whole_course_can_be_finished_and_its_guide_fits_a_small_terminal() {
    finish_the_course(Rules::Wavedeck).await;
}

#[tokio::test(start_paused = true)]
async fn so_it_can_by_the_rules_of_argo_cd() {
    finish_the_course(Rules::ArgoCd).await;
}

#[tokio::test(start_paused = true)]
async fn each_lesson_knows_a_wrong_path_and_can_be_stepped_back_from_it() {
    let mut test_ui = TestUi::learning(Rules::Wavedeck, 80, 24).await;
    for (lesson, Paths { right, wrong: (scene, keys) }) in PATHS.iter().enumerate() {
        test_ui.press(&format!(":lesson {}\nn", lesson + 1)).await;
        for earlier in &right[..*scene] {
            test_ui.follow(&format!("1{earlier} n")).await;
        }
        let screen = test_ui.follow(&format!("1{keys}")).await;
        assert!(matches!(test_ui.phase(), LessonPhase::Judged(_, Judgement::Missed(_))), "{screen}");
        let screen = test_ui.follow(&format!("u1{}", right[*scene])).await;
        assert_eq!(test_ui.phase(), LessonPhase::Judged(1, Judgement::Passed), "{screen}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_ends_beside_the_goal_says_so_and_quitting_in_mid_run_asks() {
    let mut test_ui = TestUi::learning(Rules::Wavedeck, 80, 24).await;
    test_ui.press(":lesson 2\nn2").await;
    assert!(test_ui.follow(">,>,ry ").await.contains("Not reached yet"));
    test_ui.follow("u2ry,q").await;
    assert!(test_ui.ui.dialog.is_some() && test_ui.ui.context.life == Life::Running);
}

#[tokio::test(start_paused = true)]
async fn the_screens_of_a_lesson() {
    for (width, height) in [(80, 24), (200, 50)] {
        let mut test_ui = TestUi::learning(Rules::Wavedeck, width, height).await;
        insta::assert_snapshot!(format!("menu_{width}"), test_ui.screen());
        insta::assert_snapshot!(format!("terms_{width}"), test_ui.press("\n").await);
        insta::assert_snapshot!(format!("predicting_{width}"), test_ui.press("ns").await);
        test_ui.press(":lesson 4\nn").await;
        insta::assert_snapshot!(format!("comparing_{width}"), test_ui.follow("2ry").await);
    }
}
