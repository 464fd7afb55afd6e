//! The demo's Argo CD, which syncs one app in its own cluster and one in another.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::controller::Pass;
use super::documents;
use super::repository::pushes;
use crate::cluster::sim::seed;
use crate::cluster::{ApiResult, ClusterHandle, Detail, Write};
use crate::model::{JsonExt, Object, ObjectId, WatchScope, kinds};

const INSTALLATION: &str = include_str!("argocd.yaml");

/// `other` is the cluster of the app that is not at home.
pub async fn install(api: ClusterHandle, other: ClusterHandle) -> ApiResult<()> {
    for object in documents(INSTALLATION) {
        seed::apply(&api, &object).await?;
    }
    for (app, destination) in [("wallet", api.clone()), ("invoices", other)] {
        let (api, pushes) = (api.clone(), pushes().into_iter().filter(|push| push.app == app));
        let (times, history): (Vec<u64>, Vec<_>) =
            pushes.map(|push| (push.at, (push.commit.sha, documents(&push.manifests)))).unzip();
        tokio::spawn(async move {
            let began = Instant::now();
            loop {
                let pushed = times.iter().filter(|at| began.elapsed().as_secs() >= **at).count();
                // What fails is tried again in the next pass.
                reconcile(&api, &destination, app, &history[..pushed]).await.ok();
                sleep(Duration::from_millis(500)).await;
            }
        });
    }
    Ok(())
}

async fn reconcile(
    home: &ClusterHandle,
    api: &ClusterHandle,
    app: &str,
    history: &[(String, Vec<Value>)],
) -> ApiResult<()> {
    let Some(application) = home.get(&ObjectId::new(kinds::APPLICATION, "argocd", app), None).await? else {
        return Ok(());
    };
    let (namespace, mut live) = (application.json().text("/spec/destination/namespace"), Vec::new());
    for kind in [kinds::CONFIG_MAP, kinds::STATEFUL_SET, kinds::DEPLOYMENT] {
        live.extend(
            api.list(&WatchScope::new(kind, namespace), Detail::Whole)
                .await?
                .objects
                .iter()
                .map(|object| object.json().clone()),
        );
    }
    let now = format!("{:.0}", api.now());
    let writes = Pass { application: application.json(), history, live: &live, now: &now }.run();
    if let Some(patch) = writes.patch {
        seed::write(home, application.json(), Write::MergePatch(patch)).await?;
    }
    for to_delete in writes.deletes.into_iter().map(Object::new) {
        seed::delete(api, &to_delete).await?;
    }
    for target in writes.applies {
        seed::apply(api, &target).await?;
    }
    Ok(())
}
