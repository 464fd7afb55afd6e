//! The demo's incidents, each by the keys that its advice names.

use std::time::Duration;

use super::TestUi;
use crate::demo::INCIDENTS;
use crate::drivers::Symbol;

/// A comma lets 1 s pass, and a semicolon 30 s.
const FIXES: [&str; INCIDENTS.len()] = [
    "ayy;fy;",
    "B,y;",
    "a,y;f,y;",
    "R,y,,y;",
    "ry;sypr-17\n;",
    "jjf,uploads\n;",
    "*\x04,delete 2 namespaces\n;",
    "\x04,y;",
];

impl TestUi {
    async fn fix(&mut self, keys: &str) -> String {
        self.press("I\n").await;
        for part in keys.split_inclusive([',', ';']) {
            self.press(&part[..part.len() - 1]).await;
            for _ in 0..if part.ends_with(';') { 6 } else { 1 } {
                self.wait(Duration::from_secs(if part.ends_with(';') { 5 } else { 1 })).await;
                self.screen();
            }
        }
        self.screen()
    }

    fn listed_apps(&self) -> Vec<String> {
        self.ui.context.listed_apps.iter().map(ToString::to_string).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn every_incident_can_be_fixed_and_then_no_problem_is_left() {
    let mut test_ui = TestUi::new(80, 24).await;
    for (keys, fixed) in FIXES.into_iter().zip(1..) {
        let screen = test_ui.fix(keys).await;
        let progress = if fixed < FIXES.len() { format!("{fixed} of 8 incidents") } else { "All 8".into() };
        assert!(screen.contains(&progress), "{screen}");
    }
    assert!(test_ui.screen().contains("0 Problems 1 Waves 2 Graph 3 Terminating 4 Orphans  5"));
    // It was waiting for the sync of shop that was superseded.
    assert_eq!(test_ui.on("search").ui.context.selected_app().unwrap().badge().symbol, Symbol::Good);
}

#[tokio::test(start_paused = true)]
async fn an_app_that_has_been_fixed_keeps_its_place_in_the_list() {
    let mut test_ui = TestUi::new(80, 24).await;
    test_ui.press("Ijjj\n").await;
    let before = test_ui.listed_apps();
    assert!(test_ui.fix(FIXES[3]).await.contains("▸✔ reports"));
    assert_eq!(test_ui.listed_apps(), before);
}

#[tokio::test(start_paused = true)]
async fn the_diffs_of_a_rollback_a_pause_a_resume_and_a_handover_have_what_those_write() {
    let mut test_ui = TestUi::new(120, 200).await;
    for (app, keys, words) in [
        ("shop", "1B", &["change statefulset/shop/registry", "delete pod/shop/registry-0"][..]),
        ("accounts", "H", &["create application/argocd/accounts", "change deployment/accounts/"]),
        ("wallet", "h", &["change application/argocd/wallet", "+      enabled: false"]),
    ] {
        test_ui.on(app).press(keys).await;
        let diff = test_ui.press("d").await;
        assert!(words.iter().all(|words| diff.contains(words)), "{diff}");
        test_ui.press("\x1b\x1b").await;
    }
    test_ui.press("h").await;
    test_ui.press("y").await;
    test_ui.wait(Duration::from_secs(5)).await;
    test_ui.press("h").await;
    let diff = test_ui.press("d").await;
    assert!(diff.contains("-      enabled: false") && diff.contains("change statefulset/wallet/vault"), "{diff}");
}

#[tokio::test(start_paused = true)]
async fn a_problem_names_the_fix_that_its_app_has_and_a_cause_goes_once_it_is_fixed() {
    let mut test_ui = TestUi::new(120, 35).await;
    assert!(test_ui.press("0").await.contains("Press enter for its board. A newer revision"));
    test_ui.fix("ay;fy,").await;
    for _ in 0..20 {
        let screen = test_ui.press("").await;
        assert!(!(screen.contains("registry-0: Ready") && screen.contains("old revision")), "{screen}");
    }
}
