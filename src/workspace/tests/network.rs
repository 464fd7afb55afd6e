//! Stands between the workspace and the simulator. It delays and fails requests by a seed,
//! and keeps the state of the cluster at the instant of each write.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use super::Admin;
use crate::cluster::{
    ApiErrorKind, ApiResult, Cluster, Collection, Detail, Listing, Mode, Validation, WatchEvent, Write,
};
use crate::model::annotations::TRACKING_ID;
use crate::model::options::Propagation;
use crate::model::{Catalog, Object, ObjectId, kinds};
use crate::testing::objects::Manifest;

pub struct Committed {
    pub id: ObjectId,
    pub is_delete: bool,
    pub write: Write,
    pub before: Vec<Object>,
}

/// A time in which writes do not get through.
pub struct Partition {
    pub during: Range<Instant>,
    /// The worst kind: the holder could go on writing while its lease runs out.
    pub cuts_only_leases: bool,
}

pub struct Network {
    admin: Admin,
    /// Where requests go: the simulator, unless a test puts something in front of it.
    pub server: Arc<dyn Cluster>,
    /// Changes an object's hands just as its delete is on the way.
    meddles: bool,
    dice: Mutex<fastrand::Rng>,
    pub committed: Mutex<Vec<Committed>>,
    /// Writes to records and leases.
    pub noted: Mutex<Vec<Committed>>,
    pub partition: Option<Partition>,
}

impl Network {
    pub fn new(admin: &Admin, seed: u64, meddles: bool) -> Self {
        Self {
            admin: admin.clone(),
            server: admin.sim.clone(),
            meddles,
            dice: Mutex::new(fastrand::Rng::with_seed(seed)),
            committed: Mutex::default(),
            noted: Mutex::default(),
            partition: None,
        }
    }

    fn roll(&self, sides: u64) -> u64 {
        self.dice.lock().unwrap().u64(..sides)
    }

    async fn network(&self) -> ApiResult<()> {
        tokio::time::sleep(Duration::from_millis(self.roll(40))).await;
        match self.roll(40) {
            0 => Err(ApiErrorKind::Throttled.error("slow down")),
            1 => Err(ApiErrorKind::ServerError.error("leader changed")),
            _ => Ok(()),
        }
    }

    async fn meddle(&self, id: &ObjectId) -> Option<Object> {
        let live = self.admin.api.get(id, None).await.unwrap()?;
        let annotate = |key: &str, value: &str| Write::MergePatch(json!({}).annotated(key, value));
        let write = match self.roll(8) {
            0 => annotate(TRACKING_ID, &live.annotation(TRACKING_ID)?.replacen("shop", "other", 1)),
            1 => annotate("argocd.argoproj.io/sync-options", "Prune=false"),
            2 => annotate("example.com/touched", &self.roll(1000).to_string()),
            3 => {
                let delete = Write::Delete {
                    uid: live.uid().clone(),
                    version: live.version().into(),
                    propagation: Propagation::Background,
                };
                self.admin.write(live.json(), delete).await;
                Write::Create(live.json().clone(), Validation::Strict)
            }
            _ => return None,
        };
        self.admin.write(live.json(), write).await
    }
}

#[async_trait]
impl Cluster for Network {
    async fn discover(&self) -> ApiResult<Catalog> {
        self.network().await?;
        self.server.discover().await
    }

    async fn version(&self) -> ApiResult<String> {
        self.server.version().await
    }

    async fn list(&self, collection: &Collection, detail: Detail) -> ApiResult<Listing> {
        self.network().await?;
        self.server.list(collection, detail).await
    }

    async fn watch(
        &self,
        collection: &Collection,
        detail: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>> {
        let (lag, lifetime) = (Duration::from_millis(self.roll(300)), self.roll(12) as usize + 1);
        let events = self.server.watch(collection, detail, version).await?.then(move |event| async move {
            tokio::time::sleep(lag).await;
            event
        });
        let end = (self.roll(2) == 0).then(|| Err(ApiErrorKind::Unreachable.error("connection reset")));
        Ok(events.take(lifetime).chain(futures::stream::iter(end)).boxed())
    }

    async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Object> {
        self.network().await?;
        self.server.get(collection, name).await
    }

    #[expect(clippy::disallowed_methods, reason = "it passes on what the gate has sent")]
    async fn write(&self, collection: &Collection, name: &str, write: &Write, mode: Mode) -> ApiResult<Object> {
        self.network().await?;
        let id = ObjectId::new(collection.kind.clone(), &collection.namespace, name);
        let is_delete = matches!(write, Write::Delete { .. });
        let cuts = |partition: &Partition| {
            partition.during.contains(&Instant::now()) && (!partition.cuts_only_leases || id.kind == kinds::LEASE)
        };
        if mode == Mode::DryRun {
            return self.server.write(collection, name, write, mode).await;
        } else if self.partition.as_ref().is_some_and(cuts) {
            return Err(ApiErrorKind::Unreachable.error("no route"));
        }
        let is_state = [&id.namespace, &id.name].iter().any(|name| *name == "wavedeck-system");
        if is_delete && self.meddles && !is_state {
            self.meddle(&id).await;
        }
        let before = self.admin.everything().await;
        let written = self.server.write(collection, name, write, mode).await?;
        if is_state { &self.noted } else { &self.committed }.lock().unwrap().push(Committed {
            id,
            is_delete,
            write: write.clone(),
            before,
        });
        tokio::time::sleep(Duration::from_millis(self.roll(20))).await;
        if self.roll(15) == 0 { Err(ApiErrorKind::Unreachable.error("the reply was lost")) } else { Ok(written) }
    }

    async fn logs(&self, request: &crate::cluster::LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>> {
        self.server.logs(request).await
    }

    fn now(&self) -> Timestamp {
        self.server.now()
    }
}
