//! The watch cache: subscribers share watches, and see every change whatever the limit on watches.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde_json::json;

use super::sim::{Sim, SimMode, seed};
use super::*;
use crate::model::id::WatchScope;
use crate::model::{Catalog, Object, kinds};
use crate::testing::on_virtual_time;

/// The simulator, behind a connection that carries only so many watches.
struct Server {
    sim: Sim,
    most_watches: usize,
    allows_all_namespaces: bool,
    /// The namespace of each watch, for as long as it is open.
    watches: Mutex<Vec<Weak<String>>>,
}

impl Server {
    fn start(most_watches: usize, allows_all_namespaces: bool) -> (Arc<Self>, ClusterHandle) {
        let sim = Sim::start(SimMode::Rehearsal);
        let server = Arc::new(Self { sim, most_watches, allows_all_namespaces, watches: Mutex::default() });
        (server.clone(), ClusterHandle::new(server))
    }

    fn open_watches(&self) -> Vec<String> {
        self.watches.lock().unwrap().iter().filter_map(Weak::upgrade).map(|name| name.to_string()).collect()
    }
}

#[async_trait::async_trait]
impl Cluster for Server {
    async fn discover(&self) -> ApiResult<Catalog> {
        self.sim.discover().await
    }

    async fn version(&self) -> ApiResult<String> {
        self.sim.version().await
    }

    async fn list(&self, collection: &Collection, detail: Detail) -> ApiResult<Listing> {
        if collection.namespace.is_empty() && !self.allows_all_namespaces {
            return Err(ApiErrorKind::Forbidden.error("not in all namespaces"));
        }
        self.sim.list(collection, detail).await
    }

    async fn watch(
        &self,
        collection: &Collection,
        detail: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>> {
        let open = Arc::new(collection.namespace.to_string());
        self.watches.lock().unwrap().push(Arc::downgrade(&open));
        let events = self.sim.watch(collection, detail, version).await?;
        Ok(events.inspect(move |_| drop(open.clone())).boxed())
    }

    async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Object> {
        self.sim.get(collection, name).await
    }

    #[expect(clippy::disallowed_methods, reason = "it passes on what the test has sent")]
    async fn write(&self, collection: &Collection, name: &str, write: &Write, mode: Mode) -> ApiResult<Object> {
        self.sim.write(collection, name, write, mode).await
    }

    async fn logs(&self, request: &crate::cluster::LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>> {
        self.sim.logs(request).await
    }

    fn limits(&self) -> ConnectionLimits {
        ConnectionLimits { watches: self.most_watches, ..ConnectionLimits::MULTIPLEXED }
    }

    fn now(&self) -> Timestamp {
        self.sim.now()
    }
}

async fn create(api: &ClusterHandle, namespace: &str) -> Object {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": namespace}});
    seed::apply(api, &object).await.unwrap()
}

fn watching(api: &ClusterHandle, namespaces: &[String]) -> LiveStore {
    let mut store = LiveStore::new(api.clone());
    for namespace in namespaces {
        store.watch(&WatchScope::new(kinds::CONFIG_MAP, namespace), None);
    }
    store
}

/// Takes in ten seconds of virtual time.
async fn settle(store: &mut LiveStore) {
    let updates = async {
        loop {
            store.update().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), updates).await.ok();
}

fn namespaces(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("team-{number}")).collect()
}

/// Creates an object in each namespace and deletes it again, and checks that the store follows.
async fn assert_follows(api: &ClusterHandle, store: &mut LiveStore, namespaces: &[String]) {
    let mut objects = Vec::new();
    for namespace in namespaces {
        objects.push(create(api, namespace).await);
    }
    settle(store).await;
    for object in &objects {
        assert_eq!(store.lookup(object.id()).object().map(Object::uid), Some(object.uid()));
        seed::delete(api, object).await.unwrap();
    }
    settle(store).await;
    assert!(objects.iter().all(|object| matches!(store.lookup(object.id()), store::Lookup::Absent)));
}

#[test]
fn two_stores_share_one_watch_which_ends_with_the_last_of_them() {
    on_virtual_time(async {
        let ((server, api), names) = (Server::start(100, true), namespaces(1));
        let (mut first, mut second) = (watching(&api, &names), watching(&api, &names));
        settle(&mut first).await;
        assert_eq!(server.open_watches(), names);

        drop(first);
        assert_follows(&api, &mut second, &names).await;
        second.retain(&BTreeSet::new());
        settle(&mut second).await;
        assert_eq!(server.open_watches(), [""; 0]);
    });
}

#[test]
fn a_kind_in_many_namespaces_is_watched_once_and_shows_only_those_namespaces() {
    on_virtual_time(async {
        let ((server, api), names) = (Server::start(16, true), namespaces(40));
        let mut store = watching(&api, &names);
        let other = create(&api, "other").await;
        assert_follows(&api, &mut store, &names).await;
        assert_eq!(server.open_watches(), [""]);
        assert!(matches!(store.lookup(other.id()), store::Lookup::Unknown(_)));
    });
}

#[test]
fn without_access_to_all_namespaces_those_past_the_limit_are_listed_in_rotation() {
    on_virtual_time(async {
        let ((server, api), names) = (Server::start(16, false), namespaces(40));
        let mut store = watching(&api, &names);
        settle(&mut store).await;
        assert_follows(&api, &mut store, &names).await;
        assert_eq!(server.open_watches().len(), 16);
    });
}
