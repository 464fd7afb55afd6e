//! A cluster together with its catalog, so that callers can speak of kinds instead of URLs.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::heartbeat::Heartbeat;
use super::limiter::Limiter;
use super::retry::retrying;
use super::{ApiErrorKind, ApiResult, Cluster, Collection, Detail, Listing, WatchEvent};
use crate::model::app::AppName;
use crate::model::catalog::KindInfo;
use crate::model::{Access, Catalog, GroupKind, Object, ObjectId, WatchScope, kinds};

/// Requests in flight, over all apps.
pub const DEFAULT_CONCURRENCY: u16 = 32;

/// The user's name is only for the history, so nothing waits long for it.
const USER_TIMEOUT: Duration = Duration::from_secs(2);
const SECRET_RETRY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Client {
    pub(super) cluster: Arc<dyn Cluster>,
    access: Access,
    catalog: Arc<Mutex<Arc<Catalog>>>,
    /// The number of the last discovery that finished. Held during one, so that callers share it.
    finished: Arc<tokio::sync::Mutex<u64>>,
    begun: Arc<AtomicU64>,
    limiter: Arc<Limiter>,
    /// No plan waits for a watch to open, so reads and writes must not queue behind that.
    watch_limiter: Arc<Limiter>,
    needed_secrets: Arc<Mutex<NeededSecrets>>,
    user: Arc<tokio::sync::OnceCell<Option<String>>>,
    pub(super) heartbeat: Arc<Heartbeat>,
}

/// The Secrets whose data is downloaded. Of all others, only the metadata is.
#[derive(Default)]
struct NeededSecrets {
    ids: HashSet<ObjectId>,
    tracked_to: HashSet<AppName>,
}

impl Client {
    pub(super) fn new(cluster: Arc<dyn Cluster>, concurrency: u16, access: Access) -> Self {
        Self {
            cluster,
            catalog: Arc::new(Mutex::new(Catalog { access: access.clone(), ..Catalog::default() }.into())),
            access,
            finished: Arc::default(),
            begun: Arc::default(),
            heartbeat: Arc::default(),
            limiter: Arc::new(Limiter::new(concurrency.max(1).into())),
            watch_limiter: Arc::new(Limiter::new(concurrency.max(1).into())),
            needed_secrets: Arc::default(),
            user: Arc::default(),
        }
    }

    /// How many requests may be in flight now.
    pub fn concurrency(&self) -> usize {
        self.limiter.limit()
    }

    /// The lowered limit, once the server has turned a request away with 429.
    pub fn throttled_to(&self) -> Option<usize> {
        [&self.limiter, &self.watch_limiter]
            .into_iter()
            .find(|limiter| limiter.was_throttled())
            .map(|limiter| limiter.limit())
    }

    pub fn cluster(&self) -> &dyn Cluster {
        &*self.cluster
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Never returns. See [`Heartbeat::take`].
    pub async fn run_heartbeat(&self, changed: impl Fn()) {
        self.heartbeat.take(self.cluster(), changed).await;
    }

    /// How long ago the server last answered, if it has stopped.
    pub fn silent_for(&self) -> Option<Duration> {
        self.heartbeat.silent_for()
    }

    pub fn needs_login(&self) -> bool {
        self.cluster.credentials().is_some_and(|credentials| credentials.needs_login())
    }

    /// Asks the server who we are, unless that is known.
    pub async fn learn_user(&self) {
        tokio::time::timeout(USER_TIMEOUT, self.user.get_or_try_init(|| self.cluster.user())).await.ok();
    }

    /// None until [`Self::learn_user`] has had an answer.
    pub fn user(&self) -> Option<&str> {
        self.user.get()?.as_deref()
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
            let catalog = Arc::new(Catalog { access: self.access.clone(), ..self.cluster.discover().await? });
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

    /// The last catalog, for a caller to whom a kind that was installed a moment ago makes no difference.
    pub async fn known_catalog(&self) -> ApiResult<Arc<Catalog>> {
        // A discovery under way may be the first.
        drop(self.finished.lock().await);
        let known = self.catalog();
        if known.kinds.is_empty() { self.reach().await } else { Ok(known) }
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

    /// Waits for room, and then sends the request. A lease never waits, so our own load cannot cost us one.
    pub async fn limited<T>(&self, kind: &GroupKind, request: impl Future<Output = ApiResult<T>>) -> ApiResult<T> {
        if *kind == kinds::LEASE {
            request.await
        } else {
            self.limiter.run(self.cluster.limits().requests, request).await
        }
    }

    pub async fn get(&self, id: &ObjectId, version: Option<&str>) -> ApiResult<Option<Object>> {
        let found = async {
            let collection = self.collection(&id.scope(), version).await?;
            self.limited(&id.kind, self.cluster.get(&collection, &id.name)).await
        };
        match found.await {
            Ok(object) => Ok(Some(object)),
            Err(error) if matches!(error.cause, ApiErrorKind::NotFound | ApiErrorKind::KindMissing) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn list(&self, scope: &WatchScope, detail: Detail) -> ApiResult<Listing> {
        self.list_at(&self.collection(scope, None).await?, detail).await
    }

    /// Secrets are listed as metadata, apart from those that [`Self::need_secrets`] has named.
    pub async fn list_at(&self, collection: &Collection, detail: Detail) -> ApiResult<Listing> {
        let asked = detail_to_ask_for(collection, detail);
        let Listing { objects, version } = self.limited(&collection.kind, self.cluster.list(collection, asked)).await?;
        if asked == detail || detail != Detail::Whole {
            return Ok(Listing { objects: objects.into_iter().map(|object| detail.trim(object)).collect(), version });
        }
        let reads: Vec<_> = objects.into_iter().map(|secret| self.with_data_if_needed(secret)).collect();
        Ok(Listing { objects: try_join_all(reads).await?.into_iter().flatten().collect(), version })
    }

    pub(super) async fn watch(
        &self,
        collection: &Collection,
        detail: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>> {
        let asked = detail_to_ask_for(collection, detail);
        // A watch takes one of the server's seats only while it opens. Once those are scarce, it shares the one limit.
        let opening = async {
            let request = self.cluster.watch(collection, asked, version);
            if self.throttled_to().is_some() { self.limited(&collection.kind, request).await } else { request.await }
        };
        let events = self.watch_limiter.run(self.cluster.limits().watches, opening).await?;
        let (client, reads_secrets) = (self.clone(), asked != detail && detail == Detail::Whole);
        let complete = move |event| {
            let client = client.clone();
            async move {
                Ok(match event {
                    WatchEvent::Changed(secret) if reads_secrets => {
                        // A newer version has its own event, and must not be shown ahead of the changes in between.
                        let whole = client.with_data_if_needed(secret.clone()).await?;
                        whole.filter(|whole| whole.version() == secret.version()).map(WatchEvent::Changed)
                    }
                    WatchEvent::Changed(object) => Some(WatchEvent::Changed(detail.trim(object))),
                    other => Some(other),
                })
            }
        };
        Ok(events.try_filter_map(complete).boxed())
    }

    /// From now on lists and watches give these Secrets, and those tracked to the app, with their data. True if that
    /// adds any.
    pub fn need_secrets<'a>(&self, app: &AppName, ids: impl Iterator<Item = &'a ObjectId>) -> bool {
        let mut needed = self.needed_secrets.lock().unwrap_or_else(PoisonError::into_inner);
        let known = needed.ids.len();
        needed.ids.extend(ids.filter(|id| id.kind == kinds::SECRET).cloned());
        needed.tracked_to.insert(app.clone()) || needed.ids.len() > known
    }

    /// None if it has been deleted since.
    async fn with_data_if_needed(&self, secret: Object) -> ApiResult<Option<Object>> {
        let is_needed = {
            let needed = self.needed_secrets.lock().unwrap_or_else(PoisonError::into_inner);
            needed.ids.contains(secret.id()) || secret.app().is_some_and(|app| needed.tracked_to.contains(app))
        };
        if !is_needed {
            return Ok(Some(secret.slimmed()));
        }
        retrying(SECRET_RETRY_TIMEOUT, || self.get(secret.id(), None)).await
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

fn detail_to_ask_for(collection: &Collection, detail: Detail) -> Detail {
    if collection.kind == kinds::SECRET { Detail::Metadata } else { detail }
}
