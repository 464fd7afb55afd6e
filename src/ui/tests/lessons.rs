//! Each lesson by keyboard: its right path, and a wrong one.

use std::time::Duration;

use super::TestUi;
use crate::learn;
use crate::learn::Judgement;
use crate::ui::context::Life;
use crate::ui::screens::lesson::LessonPhase;
use crate::ui::{DisplaySettings, Ui};

/// A space lets 20 s pass, and a comma 1 s.
struct Paths {
    /// For each scene, after the prediction.
    right: &'static [&'static str],
    wrong: (usize, &'static str),
}

const PATHS: [Paths; 9] = [
    Paths { right: &["sy sy sy", "j<,<,ry"], wrong: (1, "ry") },
    Paths { right: &["ry", "j<,<,ay"], wrong: (1, "xy") },
    Paths { right: &["ry", "ry"], wrong: (0, "ry,ay") },
    Paths { right: &["ry syold\n"], wrong: (0, "ry,xy") },
    Paths { right: &["3,1e,ay", "G<,<,ry D,shop\n"], wrong: (0, "3,f,uploads\n") },
    Paths { right: &["e,ay fy"], wrong: (0, "xy") },
    Paths { right: &["D,shop\n"], wrong: (0, "ry") },
    Paths { right: &["ry", "ry"], wrong: (1, "ry,ay") },
    Paths { right: &["4,1D,shop\n", ",/pr-17\n\x04,pr-17\n"], wrong: (1, ",/pr-18\n\x04,pr-18\n") },
];

impl TestUi {
    async fn learning(width: u16, height: u16) -> Self {
        Self::at(
            Ui::for_lessons(
                learn::course(None, Default::default()).unwrap(),
                Default::default(),
                DisplaySettings::new(false, true),
            )
            .await,
            width,
            height,
        )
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
        Some(self.screen()).inspect(|screen| assert!(!screen.contains("J K scroll"), "{screen}")).unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn the_whole_course_can_be_finished_and_its_guide_fits_a_small_terminal() {
    let mut test_ui = TestUi::learning(80, 24).await;
    for (lesson, paths) in PATHS.iter().enumerate() {
        for (scene, keys) in paths.right.iter().enumerate() {
            assert_eq!(test_ui.ui.lesson.as_ref().unwrap().at, (lesson, scene));
            test_ui.fitting();
            let screen = test_ui.follow("2").await;
            assert_eq!(test_ui.phase(), LessonPhase::Acting(2), "it must not pass by itself: {screen}");
            let screen = test_ui.follow(keys).await;
            assert_eq!(test_ui.phase(), LessonPhase::Judged(2, Judgement::Passed), "{screen}");
            test_ui.press("n").await;
        }
        assert!(test_ui.fitting().contains("In Argo CD"));
        test_ui.press("n").await;
    }
    assert_eq!(test_ui.ui.context.life, Life::Leaving);
}

#[tokio::test(start_paused = true)]
async fn each_lesson_knows_a_wrong_path_and_can_be_stepped_back_from_it() {
    let mut test_ui = TestUi::learning(80, 24).await;
    for (lesson, Paths { right, wrong: (scene, keys) }) in PATHS.iter().enumerate() {
        test_ui.press(&format!(":lesson {}\n", lesson + 1)).await;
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
    let mut test_ui = TestUi::learning(80, 24).await;
    test_ui.press(":lesson 2\n2").await;
    assert!(test_ui.follow(">,>,ry ").await.contains("Not reached yet"));
    test_ui.follow("u2ry,q").await;
    assert!(test_ui.ui.dialog.is_some() && test_ui.ui.context.life == Life::Running);
}

#[tokio::test(start_paused = true)]
async fn the_screens_of_a_lesson() {
    for (width, height) in [(80, 24), (200, 50)] {
        let mut test_ui = TestUi::learning(width, height).await;
        insta::assert_snapshot!(format!("predicting_{width}"), test_ui.press("s").await);
        test_ui.press(":lesson 4\n").await;
        insta::assert_snapshot!(format!("comparing_{width}"), test_ui.follow("2ry").await);
    }
}
