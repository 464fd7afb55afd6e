//! The UI on an app that another operator is syncing.

use std::sync::Arc;
use std::time::Duration;

use super::Desk;
use crate::cluster::sim::{Sim, SimMode};
use crate::drivers::Settings;
use crate::model::operation::Outcome;
use crate::source::{Input, Source};
use crate::testing::objects::*;
use crate::ui::state::Ui;
use crate::ui::{DisplaySettings, Location};
use crate::workspace::Workspace;
use crate::workspace::autoplay::play;

/// Gives the rival's session too. Its sync waits for a Job that never ends.
async fn beside_a_hung_sync() -> (Desk, Workspace) {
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
    (Desk::at(ui, 80, 24).await, other_holder)
}

#[tokio::test(start_paused = true)]
async fn an_abort_on_the_first_frame_that_shows_a_refused_release_ends_the_rivals_sync() {
    let (mut desk, mut other_holder) = beside_a_hung_sync().await;
    desk.press("r").await;
    desk.type_keys("y").await;
    while !desk.screen().contains("Nothing was released. Held by") {
        desk.ui.turn().await;
    }
    let dialog = desk.press("a").await;
    assert!(dialog.contains("This is someone else's"), "{dialog}");
    desk.press("y").await;
    play(&mut other_holder, |_| false, Duration::from_secs(2)).await;
    let screen = desk.press("").await;
    assert!(screen.contains("The operation on shop has ended"), "{screen}");
    let ending = desk.ui.context.selected_app().unwrap().operations()[0].outcome;
    assert_eq!(ending, Some(Outcome::Aborted));
}

#[tokio::test(start_paused = true)]
async fn a_dialog_for_giving_up_a_release_does_not_turn_into_one_for_the_rivals_sync() {
    let (mut desk, _rival) = beside_a_hung_sync().await;
    desk.press("r").await;
    desk.type_keys("ya").await;
    assert!(desk.screen().contains("Your release is waiting for the lease"));
    desk.wait(Duration::from_secs(20)).await;
    let dialog = desk.screen();
    assert!(dialog.contains("has ended meanwhile") && !dialog.contains("someone else's"), "{dialog}");
    let screen = desk.press("y").await;
    assert!(screen.contains("nothing was done") && screen.contains("Held by"), "{screen}");
}
