//! A cluster whose objects arrive with the verdict of their health script, so that no script runs on the UI's thread.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::try_join_all;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use tokio::sync::OnceCell;

use super::{
    ApiErrorKind, ApiResult, Cluster, Collection, ConnectionLimits, Detail, Listing, LogRequest, Mode, WatchEvent,
    Write,
};
use crate::health::script::{Script, Scripts};
use crate::model::{Catalog, GroupKind, Object, kinds};

pub struct Scripted {
    inner: Arc<dyn Cluster>,
    scripts: Arc<ScriptSources>,
}

struct ScriptSources {
    /// They come before Argo CD's.
    own: Scripts,
    /// Where `argocd-cm` may be.
    home: Arc<dyn Cluster>,
    namespaces: Vec<String>,
    argo_cd: OnceCell<Scripts>,
}

impl Scripted {
    pub fn new(inner: Arc<dyn Cluster>, own: Scripts, namespaces: Vec<String>) -> Self {
        let scripts = ScriptSources { own, home: inner.clone(), namespaces, argo_cd: OnceCell::new() };
        Self { inner, scripts: scripts.into() }
    }

    /// Another cluster with the same scripts, since Argo CD judges all its destinations by one set.
    pub fn for_other(&self, inner: Arc<dyn Cluster>) -> Self {
        Self { inner, scripts: self.scripts.clone() }
    }

    /// An outage is an error, so that no wave passes for want of its check.
    pub async fn script(&self, kind: &GroupKind) -> ApiResult<Option<Script>> {
        let read = async |namespace: &String| {
            let collection = Collection {
                kind: kinds::CONFIG_MAP,
                version: "v1".into(),
                plural: "configmaps".into(),
                namespace: namespace.clone(),
            };
            match self.scripts.home.get(&collection, "argocd-cm").await {
                Err(error) if error.cause.is_outage() => Err(error),
                answer => Ok(answer.ok()),
            }
        };
        let load = async || {
            let found = try_join_all(self.scripts.namespaces.iter().map(read)).await?.into_iter().flatten().next();
            ApiResult::Ok(found.map(|config_map| Scripts::from_argocd_cm(config_map.json())).unwrap_or_default())
        };
        let argo_cd = self.scripts.argo_cd.get_or_try_init(load).await?;
        Ok(self.scripts.own.find(kind).or_else(|| argo_cd.find(kind)).cloned())
    }
}

async fn judged(script: Option<Script>, objects: Vec<Object>) -> ApiResult<Vec<Object>> {
    let Some(script) = script else { return Ok(objects) };
    let judge = move || objects.iter().map(|object| object.with_health(Some(script.run(&object.unpacked())))).collect();
    tokio::task::spawn_blocking(judge).await.map_err(|error| ApiErrorKind::Withheld.error(error.to_string()))
}

async fn judged_one(script: Option<Script>, object: Object) -> ApiResult<Object> {
    Ok(judged(script, vec![object.clone()]).await?.pop().unwrap_or(object))
}

#[async_trait]
impl Cluster for Scripted {
    async fn discover(&self) -> ApiResult<Catalog> {
        // Asking for any kind's script loads them all, ahead of the first write.
        let any = kinds::POD;
        Ok(futures::try_join!(self.inner.discover(), self.script(&any))?.0)
    }

    async fn version(&self) -> ApiResult<String> {
        self.inner.version().await
    }

    async fn list(&self, collection: &Collection, detail: Detail) -> ApiResult<Listing> {
        let script = self.script(&collection.kind).await?.filter(|_| detail != Detail::Metadata);
        let listing = self.inner.list(collection, detail).await?;
        Ok(Listing { objects: judged(script, listing.objects).await?, ..listing })
    }

    async fn watch(
        &self,
        collection: &Collection,
        detail: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>> {
        let (script, events) = (
            self.script(&collection.kind).await?.filter(|_| detail != Detail::Metadata),
            self.inner.watch(collection, detail, version).await?,
        );
        let Some(script) = script else { return Ok(events) };
        let judge = move |event| {
            let script = Some(script.clone());
            async move {
                if let WatchEvent::Changed(object) = event {
                    judged_one(script, object).await.map(WatchEvent::Changed)
                } else {
                    Ok(event)
                }
            }
        };
        Ok(events.and_then(judge).boxed())
    }

    async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Object> {
        judged_one(self.script(&collection.kind).await?, self.inner.get(collection, name).await?).await
    }

    #[expect(clippy::disallowed_methods, reason = "it passes on what the gate has sent")]
    async fn write(&self, collection: &Collection, name: &str, write: &Write, mode: Mode) -> ApiResult<Object> {
        let script = self.script(&collection.kind).await?.filter(|_| mode == Mode::Commit);
        judged_one(script, self.inner.write(collection, name, write, mode).await?).await
    }

    async fn logs(&self, request: &LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>> {
        self.inner.logs(request).await
    }

    async fn user(&self) -> ApiResult<Option<String>> {
        self.inner.user().await
    }

    fn limits(&self) -> ConnectionLimits {
        self.inner.limits()
    }

    fn credentials(&self) -> Option<Arc<super::kube::Credentials>> {
        self.inner.credentials()
    }

    fn now(&self) -> Timestamp {
        self.inner.now()
    }
}
