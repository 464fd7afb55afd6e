//! The demo's Argo CD, and its one app: a sync hangs on an image, and the revert is stuck behind it.

use std::time::Duration;

use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};

use super::controller::Pass;
use super::documents;
use crate::cluster::sim::seed;
use crate::cluster::{ApiResult, ClusterHandle, Detail, Write};
use crate::model::{Object, ObjectId, WatchScope, kinds};

const INSTALLATION: &str = include_str!("argocd.yaml");
const WALLET: &str = include_str!("wallet.yaml");
/// When each revision is pushed, in seconds.
const PUSHES: [u64; 3] = [0, 20, 150];

pub async fn install(api: ClusterHandle) -> ApiResult<()> {
    for object in documents(INSTALLATION) {
        seed::apply(&api, &object).await?;
    }
    let newer = WALLET.replace("wallet:4.1", "wallet:4.2");
    let texts = [WALLET.to_owned(), newer.replace("vault:4.1", "vault:4.2-unpullable"), newer];
    let history = texts.map(|text| (format!("{:.40x}", Sha256::digest(&text)), documents(&text)));
    tokio::spawn(async move {
        let began = Instant::now();
        loop {
            let pushed = PUSHES.iter().filter(|at| began.elapsed().as_secs() >= **at).count();
            // What fails is tried again in the next pass.
            reconcile(&api, &history[..pushed]).await.ok();
            sleep(Duration::from_millis(500)).await;
        }
    });
    Ok(())
}

async fn reconcile(api: &ClusterHandle, history: &[(String, Vec<Value>)]) -> ApiResult<()> {
    let Some(application) = api.get(&ObjectId::new(kinds::APPLICATION, "argocd", "wallet"), None).await? else {
        return Ok(());
    };
    let mut live = Vec::new();
    for kind in [kinds::CONFIG_MAP, kinds::STATEFUL_SET, kinds::DEPLOYMENT] {
        live.extend(
            api.list(&WatchScope::new(kind, "wallet"), Detail::Whole)
                .await?
                .objects
                .iter()
                .map(|object| object.json().clone()),
        );
    }
    let now = format!("{:.0}", api.now());
    let writes = Pass { application: application.json(), history, live: &live, now: &now }.run();
    if let Some(patch) = writes.patch {
        seed::write(api, application.json(), Write::MergePatch(patch)).await?;
    }
    for to_delete in writes.deletes.into_iter().map(Object::new) {
        seed::delete(api, &to_delete).await?;
    }
    for target in writes.applies {
        seed::apply(api, &target).await?;
    }
    Ok(())
}
