//! A simulated cluster. Its clock is tokio's, so on a paused runtime hours pass in no time.

mod admission;
mod controllers;
pub mod faults;
mod fields;
mod garbage_collector;
mod kubelet;
pub mod seed;
mod server;
mod storage;
mod workloads;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

pub use self::storage::SimMode;
use self::storage::World;
use super::{ApiErrorKind, ApiResult, Cluster, Collection, Detail, Listing, LogRequest, Mode, WatchEvent, Write};
use crate::model::catalog::KindInfo;
use crate::model::{Catalog, Object, ObjectId, kinds};

/// How far controllers trail a write, so that stale status can be seen as on a real cluster.
const CONTROLLER_LAG: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Sim {
    shared: Arc<Shared>,
}

struct Shared {
    world: Mutex<World>,
    began: Instant,
    changed_signal: Arc<Notify>,
}

impl Sim {
    /// Starts the controllers on the current runtime. They stop once the last clone is dropped.
    pub fn start(sim_mode: SimMode) -> Self {
        let changed_signal = Arc::new(Notify::new());
        // From a whole second, so that ages on screen do not depend on when it started.
        let epoch = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let world = Mutex::new(World::new(sim_mode, epoch));
        let shared = Arc::new(Shared { world, began: Instant::now(), changed_signal: changed_signal.clone() });
        tokio::spawn(run_controllers(Arc::downgrade(&shared), changed_signal));
        Self { shared }
    }
}

impl Sim {
    /// Each object that has come (true) or gone (false), in order.
    pub fn history(&self) -> Vec<(bool, ObjectId)> {
        self.shared.world().creates_and_deletes.iter().cloned().collect()
    }

    pub fn everything(&self) -> Vec<Object> {
        self.shared.world().all().cloned().collect()
    }
}

impl Shared {
    fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        world.now = self.began.elapsed();
        world
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.changed_signal.notify_one();
    }
}

async fn run_controllers(shared: Weak<Shared>, changed_signal: Arc<Notify>) {
    loop {
        let Some(next_wake) =
            shared.upgrade().map(|shared| controllers::settle(&mut shared.world()).map(|at| shared.began + at))
        else {
            return;
        };
        tokio::select! {
            biased;
            () = changed_signal.notified() => sleep(CONTROLLER_LAG).await,
            () = sleep_until(next_wake.unwrap_or_else(Instant::now)), if next_wake.is_some() => {}
        }
    }
}

#[async_trait]
impl Cluster for Sim {
    async fn discover(&self) -> ApiResult<Catalog> {
        let world = self.shared.world();
        let mut catalog = world.catalog.clone();
        for id in world.all().map(Object::id).filter(|id| world.catalog.get(&id.kind).is_none()) {
            catalog.add(KindInfo { namespaced: !id.namespace.is_empty(), ..KindInfo::guess(&id.kind) });
        }
        Ok(catalog)
    }

    async fn version(&self) -> ApiResult<String> {
        Ok("v1.34.0".into())
    }

    async fn list(&self, collection: &Collection, _: Detail) -> ApiResult<Listing> {
        let world = self.shared.world();
        world.check_served(&collection.kind)?;
        let objects = world.in_scope(&collection.kind, &collection.namespace).cloned().collect();
        Ok(Listing { objects, version: world.version().to_string() })
    }

    async fn watch(
        &self,
        collection: &Collection,
        _: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>> {
        let mut events = self.shared.world().subscribe(collection, version)?;
        Ok(futures::stream::poll_fn(move |context| events.poll_recv(context)).boxed())
    }

    async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Object> {
        let world = self.shared.world();
        world.check_served(&collection.kind)?;
        let id = ObjectId::new(collection.kind.clone(), &collection.namespace, name);
        world.get(&id).cloned().ok_or_else(|| ApiErrorKind::NotFound.error(format!("{id} not found")))
    }

    async fn write(&self, collection: &Collection, name: &str, write: &Write, mode: Mode) -> ApiResult<Object> {
        let id = ObjectId::new(collection.kind.clone(), &collection.namespace, name);
        let answer = faults::around(&mut self.shared.world(), &id, write, mode, server::write);
        if mode == Mode::Commit && id.kind != kinds::LEASE {
            self.shared.changed_signal.notify_one();
        }
        answer
    }

    async fn logs(&self, request: &LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>> {
        let log = kubelet::log(&self.shared.world(), request, 0)?;
        let start = (Arc::downgrade(&self.shared), request.clone(), log.goes_on_from.filter(|_| request.follows));
        let later = futures::stream::unfold(start, async |(shared, request, from)| {
            let from = from?;
            sleep(Duration::from_secs(1)).await;
            let log = kubelet::log(&shared.upgrade()?.world(), &request, from).ok()?;
            Some((log.lines, (shared, request, log.goes_on_from)))
        });
        Ok(futures::stream::iter([log.lines]).chain(later).map(|lines| Ok(lines.concat().into_bytes())).boxed())
    }

    fn now(&self) -> Timestamp {
        self.shared.world().timestamp()
    }
}
