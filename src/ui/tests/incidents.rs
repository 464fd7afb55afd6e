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
