//! Every screen, whole, in a small terminal and a large one.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::TestUi;
use crate::cluster::sim::{Sim, SimMode};
use crate::drivers::Settings;
use crate::source::{Input, Source};
use crate::testing::objects::*;
use crate::ui::state::Ui;
use crate::ui::{DisplaySettings, Location};
use crate::workspace::Workspace;

/// The name of the screen, the app to be on, and the keys that lead there from the one before.
const TOUR: [(&str, &str, &str); 24] = [
    ("board", "shop", ""),
    ("diff", "shop", "d"),
    ("details", "shop", "\n"),
    ("logs", "shop", "l"),
    ("yaml", "shop", "\x1bjy"),
    ("help", "shop", "?"),
    ("filter", "shop", "\x1b/ui\n"),
    ("abort_dialog", "shop", "\x1bba"),
    ("failed", "reports", "\x1b"),
    ("argocd", "wallet", ""),
    ("argocd_dialog", "wallet", "a"),
    ("graph", "shop", "\x1b2"),
    ("graph_folded", "shop", "Z"),
    ("timeline", "shop", "6"),
    ("terminating", "shop", "3"),
    ("orphans", "shop", "4"),
    ("namespaces", "shop", "5*"),
    ("problems", "shop", "0"),
    ("problem_logs", "shop", "/invoices\nl"),
    ("tree", "shop", "\x1b\n"),
    ("pod_dialog", "shop", "\x04"),
    ("restart_dialog", "shop", "\x1bX"),
    ("why", "shop", "\x1b1w"),
    ("run_dialog", "previews", "\x1br"),
];

async fn tour(test_ui: &mut TestUi) -> Vec<(&'static str, String)> {
    let mut screens = Vec::new();
    for (name, app, keys) in TOUR {
        screens.push((name, test_ui.on(app).press(keys).await));
    }
    test_ui.press("y").await;
    test_ui.wait(Duration::from_secs(30)).await;
    screens.push(("namespace_dialog", test_ui.press("sypr-1").await));
    screens
}

#[tokio::test(start_paused = true)]
async fn the_demo() {
    for (width, height) in [(80, 24), (200, 50)] {
        for (name, screen) in tour(&mut TestUi::new(width, height).await).await {
            insta::assert_snapshot!(format!("{name}_{width}"), screen);
        }
    }
    insta::assert_snapshot!("narrow", TestUi::new(50, 20).await.screen());
    insta::assert_snapshot!("low", TestUi::new(80, 12).await.screen());
}

#[tokio::test(start_paused = true)]
async fn ascii_has_a_form_for_every_symbol() {
    let (mut usual, mut plain) = (TestUi::new(120, 70).await, TestUi::new(120, 70).await);
    plain.ui.context.display.is_ascii = true;
    for ((name, usual), (_, plain)) in tour(&mut usual).await.into_iter().zip(tour(&mut plain).await) {
        assert!(plain.is_ascii() && plain.matches('?').count() == usual.matches('?').count(), "{name}\n{plain}");
    }
    insta::assert_snapshot!("ascii", TestUi::new(80, 24).await.press(":ascii\n").await);
}

#[tokio::test(start_paused = true)]
async fn a_graph_of_500_apps_starts_folded_and_a_filter_leads_to_one_app_s_waves() {
    let application = |number: usize| {
        let name = format!("app-{number}");
        let source = json!({"repoURL": "https://git.example.com/apps.git", "path": name});
        let spec = json!({"project": format!("team-{}", number / 100), "source": source, "destination": {"namespace": "default"}});
        object("argoproj.io/v1alpha1", "Application", &name).with("/spec", spec).wave((number / 100) as i64)
    };
    let content =
        |number| (format!("app-{number}"), Input::text("app.yaml", &documents(&[config_map(&format!("of-{number}"))])));
    let mut workspace = Workspace::new(Arc::new(Sim::start(SimMode::Rehearsal)), Settings::default());
    workspace.direct_mut().open_source(Source {
        inputs: vec![Input::text("apps.yaml", &documents(&(0..500).map(application).collect::<Vec<_>>()))],
        embedded: (0..500).map(content).collect(),
        namespace: "default".into(),
        ..Source::default()
    });
    let mut test_ui =
        TestUi::at(Ui::new(workspace, Location::simulated("demo"), DisplaySettings::new(false, true)), 80, 24).await;
    let folded = test_ui.press("2").await;
    assert!(folded.contains("Graph of 500 apps") && folded.contains("team-0 ×100"), "{folded}");
    let filtered = test_ui.press("/app-377\n").await;
    assert!(filtered.contains("team-3/app-377") && !filtered.contains("×100"), "{filtered}");
    let opened = test_ui.press("\n").await;
    assert!(opened.contains("cm/of-377"), "{opened}");
}
