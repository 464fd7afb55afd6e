//! A rollback that is killed at any time, over a network that fails, ends where an undisturbed one does.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use serde_json::Value;
use tokio::time::timeout;

use super::network::Network;
use super::{Admin, FOREVER, Operator};
use crate::cluster::Cluster;
use crate::drivers::rollback::RollbackOptions;
use crate::drivers::{Action, ActionError, ActionErrorKind, Settings};
use crate::model::JsonExt;
use crate::testing::objects::*;
use crate::testing::{on_virtual_time, seeded};
use crate::workspace::Workspace;

fn source(version: &str, image: &str) -> Vec<Value> {
    let own = config_map(&format!("only-{version}"));
    let settings = config_map("settings").with("/data/version", version);
    vec![job("migrate", "app").hook("PreSync"), own, settings, workload("StatefulSet", "db", image).wave(1)]
}

/// As `wavedeck rollback --supersede` does it.
async fn roll_back(cluster: Arc<dyn Cluster>) -> Result<(), ActionError> {
    let mut workspace = Workspace::new(cluster, Settings { prune: true, ..Settings::default() });
    let app = workspace.open_app(&"shop".parse().unwrap()).await.map_err(ActionError::failed)?.key;
    let task = workspace.propose(&app, Action::Rollback(RollbackOptions::USUAL));
    let proposal = workspace.finish(task).await?;
    let granted = proposal.confirmations.clone();
    let task = workspace.execute(proposal.confirm(granted));
    workspace.finish(task).await?;
    while workspace.direct().is_busy(&app.name) {
        workspace.turn().await;
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn it_converges_after_any_kills(hang in 9000..20_000u64, kills in prop::collection::vec((0..25_000u64, any::<u64>()), 1..4)) {
        on_virtual_time(async {
            let admin = Admin::new();
            admin.given(&source("older", "app")).await;
            admin.given(&source("good", "app")).await;
            let mut bad = Operator::open(admin.sim.clone(), &source("bad", "app:unpullable")).await;
            timeout(Duration::from_millis(hang), bad.run_with_full_consent()).await.unwrap_err();
            drop(bad);
            let migration = admin.find("migrate").await.unwrap();

            for (after, seed) in kills {
                timeout(Duration::from_millis(after), roll_back(Arc::new(Network::new(&admin, seed, false)))).await.ok();
            }
            let last = timeout(FOREVER, roll_back(admin.sim.clone())).await.unwrap();
            assert!(last.as_ref().err().is_none_or(|error| error.kind == ActionErrorKind::NothingToDo), "{last:?}");
            assert_eq!(roll_back(admin.sim.clone()).await.unwrap_err().kind, ActionErrorKind::NothingToDo);
            assert_eq!(admin.find("settings").await.unwrap().json()["data"]["version"], "good");
            assert_eq!(admin.find("db-0").await.unwrap().json().text("/spec/containers/0/image"), "app");
            assert_eq!(admin.find("migrate").await.unwrap().uid(), migration.uid());
            assert!(admin.find("only-bad").await.is_none() && admin.find("only-good").await.is_some());
        });
    }
}
