//! Every screen, whole, in a small terminal and a large one.

use std::time::Duration;

use super::TestUi;

/// The name of the screen, the app to be on, and the keys that lead there from the one before.
const TOUR: [(&str, &str, &str); 28] = [
    ("incidents", "shop", "I"),
    ("board", "shop", "\n"),
    ("diff", "shop", "d"),
    ("details", "shop", "\n"),
    ("logs", "shop", "l"),
    ("yaml", "shop", "\x1bjy"),
    ("help", "shop", "?"),
    ("filter", "shop", "\x1b/ui\n"),
    ("abort_dialog", "shop", "\x1bba"),
    ("dialog_diff", "shop", "d"),
    ("palette", "shop", "\x1b\x1b:roll"),
    ("app_list", "shop", "\x1bAm"),
    ("failed", "reports", "\n"),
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
