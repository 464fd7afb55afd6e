//! A cluster together with its catalog, so that callers can speak of kinds instead of URLs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

use super::heartbeat::Heartbeat;
use super::{ApiErrorKind, ApiResult, Cluster, Collection, Detail, Listing};
use crate::model::catalog::KindInfo;
use crate::model::{Catalog, GroupKind, Object, ObjectId, WatchScope, kinds};

/// Requests in flight, over all apps.
pub const DEFAULT_CONCURRENCY: u16 = 32;

#[derive(Clone)]
pub struct ClusterHandle {
    cluster: Arc<dyn Cluster>,
    catalog: Arc<Mutex<Arc<Catalog>>>,
    /// The number of the last discovery that finished. Held during one, so that callers share it.
    finished: Arc<tokio::sync::Mutex<u64>>,
    begun: Arc<AtomicU64>,
    turns: Arc<Semaphore>,
    concurrency: usize,
    pub(super) heartbeat: Arc<Heartbeat>,
}

impl ClusterHandle {
    pub fn new(cluster: Arc<dyn Cluster>) -> Self {
        Self {
            cluster,
            catalog: Arc::default(),
            finished: Arc::default(),
            begun: Arc::default(),
            heartbeat: Arc::default(),
            turns: Arc::new(Semaphore::new(DEFAULT_CONCURRENCY.into())),
            concurrency: DEFAULT_CONCURRENCY.into(),
        }
    }

    #[must_use]
    pub fn limited_to(self, requests: u16) -> Self {
        let concurrency = requests.max(1).into();
        Self { turns: Arc::new(Semaphore::new(concurrency)), concurrency, ..self }
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    pub fn cluster(&self) -> &dyn Cluster {
        &*self.cluster
    }

    /// Never returns. See [`Heartbeat::take`].
    pub async fn run_heartbeat(&self, changed: impl Fn()) {
        self.heartbeat.take(self.cluster(), changed).await;
    }

    /// How long ago the server last answered, if it has stopped.
    pub fn silent_for(&self) -> Option<Duration> {
        self.heartbeat.silent_for()
    }

    pub fn now(&self) -> Timestamp {
        self.cluster.now()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Gives a catalog that was asked for after this call began.
    pub async fn discover(&self) -> ApiResult<Arc<Catalog>> {
        let begun_before = self.begun.load(SeqCst);
        let mut finished = self.finished.lock().await;
        if *finished <= begun_before {
            let number = self.begun.fetch_add(1, SeqCst) + 1;
            let catalog = Arc::new(self.cluster.discover().await?);
            *self.catalog.lock().unwrap_or_else(PoisonError::into_inner) = catalog;
            *finished = number;
        }
        Ok(self.catalog())
    }

    /// A discovery that rides out an outage. The first is short, so that a mistyped server address is reported at once.
    pub async fn reach(&self) -> ApiResult<Arc<Catalog>> {
        let retry_timeout = Duration::from_secs(if self.catalog().kinds.is_empty() { 3 } else { 20 });
        retrying(retry_timeout, || self.discover()).await
    }

    /// Looks again if the kind is unknown, since its definition may be new. No `version` means the preferred one.
    pub async fn collection(&self, scope: &WatchScope, version: Option<&str>) -> ApiResult<Collection> {
        if let Some(collection) = locate(&self.catalog(), scope, version) {
            return Ok(collection);
        }
        let catalog = self.discover().await?;
        locate(&catalog, scope, version).ok_or_else(|| {
            if catalog.unavailable.contains(&*scope.kind.group) {
                ApiErrorKind::ServerError.error(format!("the API group {} is unavailable", scope.kind.group))
            } else {
                ApiErrorKind::KindMissing.error(format!("the cluster does not serve the kind {}", scope.kind))
            }
        })
    }

    /// Held for the length of a request. A lease never queues, so our own load cannot cost us one.
    pub async fn turn(&self, kind: &GroupKind) -> Option<SemaphorePermit<'_>> {
        if *kind == kinds::LEASE { None } else { self.turns.acquire().await.ok() }
    }

    pub async fn get(&self, id: &ObjectId, version: Option<&str>) -> ApiResult<Option<Object>> {
        let _turn = self.turn(&id.kind).await;
        let found = async { self.cluster.get(&self.collection(&id.scope(), version).await?, &id.name).await };
        match found.await {
            Ok(object) => Ok(Some(object)),
            Err(error) if matches!(error.cause, ApiErrorKind::NotFound | ApiErrorKind::KindMissing) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn list(&self, scope: &WatchScope, detail: Detail) -> ApiResult<Listing> {
        self.list_at(&self.collection(scope, None).await?, detail).await
    }

    pub async fn list_at(&self, collection: &Collection, detail: Detail) -> ApiResult<Listing> {
        let _turn = self.turn(&collection.kind).await;
        self.cluster.list(collection, detail).await
    }
}

fn locate(catalog: &Catalog, scope: &WatchScope, version: Option<&str>) -> Option<Collection> {
    let guessed = catalog.assumes(&scope.kind).then(|| KindInfo::guess(&scope.kind));
    let info = catalog.get(&scope.kind).or(guessed.as_ref())?;
    let version = version.or(info.versions.first().map(String::as_str)).unwrap_or("v1");
    info.serves(version).then(|| Collection {
        kind: scope.kind.clone(),
        version: version.to_owned(),
        plural: info.plural.clone(),
        namespace: if info.namespaced { scope.namespace.clone() } else { String::new() },
    })
}

/// Waits that double from 0.1 s up to 5 s.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    attempts: u32,
}

impl Backoff {
    pub fn next(&mut self, asked: Option<Duration>) -> Duration {
        let wait = Duration::from_millis(100 << self.attempts.min(6)).min(Duration::from_secs(5));
        self.attempts += 1;
        at_least_retry_after(wait, asked)
    }
}

/// Our own wait, or the server's `Retry-After` if that is longer, up to a minute.
pub fn at_least_retry_after(wait: Duration, asked: Option<Duration>) -> Duration {
    wait.max(asked.unwrap_or_default().min(Duration::from_secs(60)))
}

/// Repeats a call through an outage of up to `retry_timeout`.
pub async fn retrying<T, Call: Future<Output = ApiResult<T>>>(
    retry_timeout: Duration,
    call: impl Fn() -> Call,
) -> ApiResult<T> {
    let (give_up, mut backoff) = (Instant::now() + retry_timeout, Backoff::default());
    loop {
        match call().await {
            Err(error) if error.cause.is_outage() && Instant::now() < give_up => {
                sleep(backoff.next(error.retry_after)).await;
            }
            answer => return answer,
        }
    }
}
