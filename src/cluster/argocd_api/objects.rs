//! One Application's objects as a cluster that can only be read, for a destination that we cannot reach ourselves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::application::{ApplicationApi, TreeNode};
use crate::cluster::{
    ApiErrorKind, ApiResult, Cluster, Collection, Detail, Listing, LogRequest, Mode, WatchEvent, Write,
};
use crate::model::catalog::KindInfo;
use crate::model::health::Status;
use crate::model::{Catalog, GroupKind, JsonExt, Object, ObjectId, kinds, text};

const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// Argo CD's tree passes over many changes of status, so what is not healthy is read again after this.
const UNWELL_INTERVAL: Duration = Duration::from_secs(9);
/// Each object costs Argo CD's server one request to the cluster.
const PARALLEL_READS: usize = 6;
const MOST_OBJECTS: usize = 2000;
const MOST_UNWELL: usize = 40;
/// The tree holds all of these that the app's workloads have made.
const ALWAYS_SHOWN: [GroupKind; 4] = [kinds::POD, kinds::REPLICA_SET, kinds::JOB, kinds::EVENT];

#[derive(Clone)]
pub struct ApplicationObjects(Arc<Shared>);

struct Shared {
    api: ApplicationApi,
    /// What the Application lists. An older Argo CD leaves a missing object out of the tree.
    declared: Vec<ObjectId>,
    latest: Mutex<Option<(Instant, ApiResult<Arc<Snapshot>>)>>,
}

#[derive(Default)]
struct Snapshot {
    /// Tells it from the others.
    serial: u64,
    entries: BTreeMap<ObjectId, Entry>,
    /// Each with whether it is namespaced.
    kinds: BTreeMap<GroupKind, bool>,
}

#[derive(Clone)]
struct Entry {
    node: TreeNode,
    read_at: Instant,
    object: Option<Object>,
    /// Only for what is not healthy.
    events: ApiResult<Vec<Object>>,
}

impl ApplicationObjects {
    pub fn new(api: ApplicationApi, declared: Vec<ObjectId>) -> Self {
        Self(Arc::new(Shared { api, declared, latest: Mutex::default() }))
    }

    /// On a task of its own, so that a caller who gives up wastes none of the reads.
    async fn snapshot(&self) -> ApiResult<Arc<Snapshot>> {
        let shared = self.0.clone();
        let look = async move {
            let mut latest = shared.latest.lock().await;
            let earlier = match &*latest {
                Some((at, known)) if at.elapsed() < POLL_INTERVAL => return known.clone(),
                Some((_, Ok(known))) => known.clone(),
                _ => Arc::default(),
            };
            let read = shared.read(&earlier).await.map(Arc::new);
            latest.insert((Instant::now(), read)).1.clone()
        };
        tokio::spawn(look).await.map_err(|error| ApiErrorKind::Withheld.error(error.to_string()))?
    }

    async fn listing(&self, Collection { kind, namespace, .. }: &Collection) -> ApiResult<Listing> {
        let snapshot = self.snapshot().await?;
        if !snapshot.kinds.contains_key(kind) {
            return Err(ApiErrorKind::Forbidden.error("Argo CD's API shows only the app's own objects"));
        }
        let mut objects = Vec::new();
        for entry in snapshot.entries.values() {
            objects.extend(if *kind == kinds::EVENT {
                entry.events.clone()?
            } else {
                Vec::from_iter(entry.object.clone())
            });
        }
        objects.retain(|object| {
            object.id().kind == *kind && (namespace.is_empty() || object.id().namespace == *namespace)
        });
        // It is no number, since it cannot be compared with the versions of the objects.
        Ok(Listing { objects, version: format!("snapshot-{}", snapshot.serial) })
    }
}

impl Shared {
    async fn read(&self, earlier: &Snapshot) -> ApiResult<Snapshot> {
        let mut nodes = self.api.tree().await?;
        let ids = nodes.iter().map(|node| &node.id).chain(&self.declared);
        let mut kinds: BTreeMap<_, _> = ids.map(|id| (id.kind.clone(), !id.namespace.is_empty())).collect();
        kinds.extend(ALWAYS_SHOWN.map(|kind| (kind, true)));
        nodes.retain(|node| !node.uid.is_empty());
        if nodes.len() > MOST_OBJECTS {
            let message =
                format!("the app has over {}, which is too many to read", text::count(MOST_OBJECTS, "object"));
            return Err(ApiErrorKind::Denied.error(message));
        } else if nodes.is_empty() && self.api.application().await?.text("/status/sync/status") == "Unknown" {
            // The tree is also empty when Argo CD cannot reach the cluster.
            return Err(ApiErrorKind::ServerError.error("Argo CD cannot compare the app, so its objects are unknown"));
        }
        let is_unwell = |node: &&TreeNode| node.health.as_ref().is_some_and(|health| health.status != Status::Healthy);
        let unwell: BTreeSet<&ObjectId> =
            nodes.iter().filter(is_unwell).take(MOST_UNWELL).map(|node| &node.id).collect();
        let entry = async |(position, node): (usize, &TreeNode)| {
            let is_unwell = unwell.contains(&node.id);
            let is_current = |known: &&Entry| {
                (&known.node.uid, &known.node.resource_version, &known.node.health)
                    == (&node.uid, &node.resource_version, &node.health)
                    && (!is_unwell || known.read_at.elapsed() < UNWELL_INTERVAL)
            };
            // The tree comes from a cache, so one object is always read to prove that the cluster still answers.
            match earlier.entries.get(&node.id).filter(is_current).filter(|_| position > 0) {
                Some(known) => Ok((node.id.clone(), known.clone())),
                None => Ok((node.id.clone(), self.read_entry(node, is_unwell).await?)),
            }
        };
        let reads: Vec<_> = nodes.iter().enumerate().map(entry).collect();
        let entries = stream::iter(reads).buffer_unordered(PARALLEL_READS).try_collect().await?;
        Ok(Snapshot { serial: earlier.serial + 1, entries, kinds })
    }

    async fn read_entry(&self, node: &TreeNode, is_unwell: bool) -> ApiResult<Entry> {
        let object = self.api.object(node).await?.map(|object| match &node.health {
            Some(health) if kinds::is_custom(&node.id.kind) => object.with_health(Some(health.clone())),
            _ => object,
        });
        let events = if is_unwell { self.api.events(node).await } else { Ok(Vec::new()) };
        Ok(Entry { node: node.clone(), read_at: Instant::now(), object, events })
    }
}

#[async_trait]
impl Cluster for ApplicationObjects {
    async fn discover(&self) -> ApiResult<Catalog> {
        let mut catalog = Catalog { assumes_custom_kinds: false, ..Catalog::builtin() };
        for (kind, namespaced) in self.snapshot().await?.kinds.iter().filter(|(kind, _)| kinds::is_custom(kind)) {
            catalog.add(KindInfo { namespaced: *namespaced, ..KindInfo::guess(kind) });
        }
        Ok(catalog)
    }

    async fn version(&self) -> ApiResult<String> {
        self.snapshot().await.map(|_| String::new())
    }

    async fn list(&self, collection: &Collection, _: Detail) -> ApiResult<Listing> {
        self.listing(collection).await
    }

    async fn watch(
        &self,
        collection: &Collection,
        _: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>> {
        let (cluster, collection) = (self.clone(), collection.clone());
        let listed = self.listing(&collection).await?;
        if listed.version != version {
            return Err(ApiErrorKind::Expired.error("the list is out of date"));
        }
        let changes = stream::try_unfold(listed.objects, move |known| {
            let (cluster, collection) = (cluster.clone(), collection.clone());
            async move {
                sleep(POLL_INTERVAL).await;
                let now = cluster.listing(&collection).await?.objects;
                let mut before: BTreeMap<&ObjectId, &Object> =
                    known.iter().map(|object| (object.id(), object)).collect();
                let changed = now.iter().filter(|object| before.remove(object.id()) != Some(object));
                let mut events: Vec<WatchEvent> = changed.cloned().map(WatchEvent::Changed).collect();
                events.extend(before.into_values().cloned().map(WatchEvent::Removed));
                ApiResult::Ok(Some((stream::iter(events).map(Ok), now)))
            }
        });
        Ok(changes.try_flatten().boxed())
    }

    async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Object> {
        let found = self.listing(collection).await?.objects.into_iter().find(|object| object.id().name == name);
        found.ok_or_else(|| ApiErrorKind::Forbidden.error("Argo CD's API shows only the app's own objects"))
    }

    async fn write(&self, _: &Collection, _: &str, _: &Write, _: Mode) -> ApiResult<Object> {
        Err(ApiErrorKind::Withheld.error("nothing is written through Argo CD's API"))
    }

    async fn logs(&self, request: &LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>> {
        self.0.api.logs(request).await
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}
