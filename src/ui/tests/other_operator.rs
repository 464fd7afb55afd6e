//! The UI on an app that another operator is syncing.

use std::sync::Arc;
use std::time::Duration;

use super::TestUi;
use crate::cluster::sim::{Sim, SimMode};
use crate::drivers::Settings;
use crate::model::operation::Outcome;
use crate::source::{Input, Source};
use crate::testing::objects::*;
use crate::ui::state::Ui;
use crate::ui::{DisplaySettings, Location};
use crate::workspace::Workspace;
use crate::workspace::unattended_sync::play;

/// Also gives the other operator's workspace. Its sync waits for a Job that never ends.
async fn beside_a_hung_sync() -> (TestUi, Workspace) {
    let sim = Arc::new(Sim::start(SimMode::Rehearsal));
    let open = |operator: &str| {
        let settings = Settings { operator: operator.into(), follow: true, ..Settings::default() };
        let mut workspace = Workspace::new(sim.clone(), settings);
        let objects = [job("slow", "app:endless"), config_map("late").wave(1)];
        workspace.direct_mut().open_source(Source {
            inputs: vec![Input::text("shop.yaml", &documents(&objects))],
            name: "shop".parse().ok(),
            namespace: "default".into(),
            ..Source::default()
        });
        workspace
    };
    let mut other_holder = open("pipeline@ci");
    play(&mut other_holder, |_| true, Duration::from_secs(2)).await;
    let ui = Ui::new(open("you@desk"), Location::simulated("demo"), DisplaySettings::new(false, true));
    (TestUi::at(ui, 80, 24).await, other_holder)
}

#[tokio::test(start_paused = true)]
async fn an_abort_on_the_first_frame_that_shows_a_refused_release_ends_the_rivals_sync() {
    let (mut test_ui, mut other_holder) = beside_a_hung_sync().await;
    test_ui.press("r").await;
    test_ui.type_keys("y").await;
    while !test_ui.screen().contains("Nothing was started. Locked by") {
        test_ui.ui.turn().await;
    }
    let dialog = test_ui.press("a").await;
    assert!(dialog.contains("Someone else runs this operation"), "{dialog}");
    test_ui.press("y").await;
    play(&mut other_holder, |_| false, Duration::from_secs(2)).await;
    let screen = test_ui.press("").await;
    assert!(screen.contains("The operation on shop has ended"), "{screen}");
    let ending = test_ui.ui.context.selected_app().unwrap().operations()[0].outcome;
    assert_eq!(ending, Some(Outcome::Aborted));
}

#[tokio::test(start_paused = true)]
async fn a_dialog_for_giving_up_a_release_does_not_turn_into_one_for_the_rivals_sync() {
    let (mut test_ui, _rival) = beside_a_hung_sync().await;
    test_ui.press("r").await;
    test_ui.type_keys("ya").await;
    assert!(test_ui.screen().contains("Your operation is waiting for the lease"));
    test_ui.wait(Duration::from_secs(20)).await;
    let dialog = test_ui.screen();
    assert!(dialog.contains("has ended meanwhile") && !dialog.contains("someone else's"), "{dialog}");
    let screen = test_ui.press("y").await;
    assert!(screen.contains("nothing was done") && screen.contains("Locked by"), "{screen}");
}
