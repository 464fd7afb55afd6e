//! Stands in front of the simulator for one command. It logs each write, causes the task's trouble,
//! and lets someone else act between two writes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::*;
use futures::stream::BoxStream;
use jiff::Timestamp;
use tokio::sync::Notify;

use super::case::{Act, Interference, Trouble};
use super::others;
use super::referee::{self, Effect, Event};
use crate::cli::test_harness::Output;
use crate::cluster::{ApiErrorKind, ApiResult, Cluster, Collection, Detail, Listing, Mode, WatchEvent, Write};
use crate::model::{Catalog, JsonExt, Object, ObjectId};
use crate::workspace::tests::Admin;

/// How long a write is held up after someone else has acted, so that the watches can report it before the next wave.
const NOTICE_TIME: Duration = Duration::from_secs(5);

pub struct Server {
    pub admin: Admin,
    pub output: Output,
    pub source: Vec<Object>,
    pub trouble: Option<Trouble>,
    /// Taken when it happens.
    pub interference: Mutex<Option<Interference>>,
    pub events: Mutex<Vec<Event>>,
    /// How many requests the trouble has refused.
    pub refusals: AtomicUsize,
    pub kill: Notify,
}

impl Server {
    fn check_listable(&self, collection: &Collection) -> ApiResult<()> {
        match self.trouble {
            Some(Trouble::Unlistable { kind, is_forbidden }) if collection.kind.kind == kind => {
                self.refusals.fetch_add(1, Ordering::Relaxed);
                Err(if is_forbidden {
                    ApiErrorKind::Forbidden
                        .error(format!("{} is forbidden: User \"ann\" cannot list them", collection.plural))
                } else {
                    ApiErrorKind::ServerError.error("etcdserver: request timed out")
                })
            }
            _ => Ok(()),
        }
    }

    fn admit(&self, write: &Write, mode: Mode) -> ApiResult<()> {
        if let Some(Trouble::QuotingWebhook { in_dry_runs }) = self.trouble
            && let Write::Apply(body) | Write::Create(body, _) | Write::Replace(body, _) = write
            && let Some(encoded) = body["data"]["password"].as_str()
            && (in_dry_runs || mode == Mode::Commit)
        {
            self.refusals.fetch_add(1, Ordering::Relaxed);
            let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
            return Err(ApiErrorKind::Denied
                .error(format!("admission webhook \"policy\" denied the request: {decoded} ({encoded}) is too weak")));
        }
        Ok(())
    }

    /// The wave of a manifest that is no hook.
    fn wave_of(&self, id: &ObjectId) -> Option<i64> {
        self.source.iter().find(|manifest| manifest.id() == id && !referee::is_hook(manifest)).map(referee::wave)
    }

    /// What `act` can be done to while this write is on its way. No client can close the gap between its last look and
    /// its write, except by a precondition on the object that it writes, so the rest of this write's wave is left alone.
    fn victims(&self, act: Act, id: &ObjectId, write: &Write) -> Vec<Object> {
        let everything = self.admin.sim.everything();
        let is_delete = matches!(write, Write::Delete { .. });
        let wave = self.wave_of(id).filter(|_| !is_delete);
        let is_between_waves = |object: &Object| {
            referee::is_state(id) || wave.is_some_and(|wave| wave >= 0 && self.wave_of(object.id()) != Some(wave))
        };
        let may_change = |object: &Object| is_between_waves(object) || (is_delete && object.id() == id);
        let is_leaf = |object: &Object| matches!(&*object.id().kind.kind, "ConfigMap" | "Secret" | "Deployment");
        if let Act::Create(_) = act {
            let is_missing = |manifest: &&Object| everything.iter().all(|object| object.id() != manifest.id());
            let goes_with_it = |manifest: &&Object| {
                let (namespace, group) = (&manifest.id().namespace, &manifest.id().kind.group);
                is_delete && (*namespace == id.name || id.name.ends_with(&format!(".{group}")))
            };
            return self.source.iter().filter(is_missing).filter(|it| !goes_with_it(it)).cloned().collect();
        }
        let mut ours = everything;
        ours.retain(|object| referee::tracked_to(object) == Some(referee::APP) && !object.is_terminating());
        ours.retain(|object| match act {
            Act::Create(_) => false,
            Act::Replace(_) => is_leaf(object) && object.finalizers().next().is_none(),
            Act::TakeOver | Act::Mark(_) => may_change(object),
            Act::AddDependant(_) => is_between_waves(object),
            Act::Delete => {
                is_leaf(object) && wave.is_some() && self.wave_of(object.id()).is_some_and(|own| Some(own) < wave)
            }
            Act::Degrade => {
                object.json().text("/kind") == "Deployment"
                    && self.wave_of(object.id()).is_some_and(|own| Some(own) < wave)
            }
        });
        ours
    }

    async fn interfere(&self, id: &ObjectId, write: &Write) {
        // Of the writes to the lease and the record, only the first is a chance: it follows the plan at once.
        if referee::is_state(id) && !self.events.lock().unwrap().is_empty() {
            return;
        }
        let (act, victim) = {
            let mut slot = self.interference.lock().unwrap();
            let Some(interference) = slot.as_mut() else { return };
            let (act, victims) = (interference.act, self.victims(interference.act, id, write));
            if victims.is_empty() {
                return;
            } else if interference.delay > 0 && !matches!(act, Act::Delete | Act::Degrade) {
                interference.delay -= 1;
                return;
            }
            let victim = victims[interference.victim % victims.len()].clone();
            *slot = None;
            (act, victim)
        };
        let effect = Effect::Interfered { act, wave: self.wave_of(id) };
        let (printed, before) = (self.output.position(), self.admin.sim.everything());
        self.events.lock().unwrap().push(Event { effect, id: victim.id().clone(), printed, before });
        others::interfere(&self.admin, act, &victim).await;
        if !referee::is_state(id) {
            tokio::time::sleep(NOTICE_TIME).await;
        }
    }
}

#[async_trait]
impl Cluster for Server {
    async fn discover(&self) -> ApiResult<Catalog> {
        self.admin.sim.discover().await
    }

    async fn version(&self) -> ApiResult<String> {
        self.admin.sim.version().await
    }

    async fn list(&self, collection: &Collection, detail: Detail) -> ApiResult<Listing> {
        self.check_listable(collection)?;
        self.admin.sim.list(collection, detail).await
    }

    async fn watch(
        &self,
        collection: &Collection,
        detail: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>> {
        self.check_listable(collection)?;
        self.admin.sim.watch(collection, detail, version).await
    }

    async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Object> {
        self.admin.sim.get(collection, name).await
    }

    #[expect(clippy::disallowed_methods, reason = "it passes on a write that has been through the gate")]
    async fn write(&self, collection: &Collection, name: &str, write: &Write, mode: Mode) -> ApiResult<Object> {
        self.admit(write, mode)?;
        if mode == Mode::DryRun {
            return self.admin.sim.write(collection, name, write, mode).await;
        }
        let id = ObjectId::new(collection.kind.clone(), &collection.namespace, name);
        self.interfere(&id, write).await;
        let (printed, before) = (self.output.position(), self.admin.sim.everything());
        let written = self.admin.sim.write(collection, name, write, mode).await?;
        let effect =
            if matches!(write, Write::Delete { .. }) { Effect::Deleted } else { Effect::Wrote(written.clone()) };
        let count = {
            let mut events = self.events.lock().unwrap();
            events.push(Event { effect, id, printed, before });
            events.len()
        };
        if self.trouble == Some(Trouble::Killed(count - 1)) {
            self.kill.notify_one();
            std::future::pending::<()>().await;
        }
        Ok(written)
    }

    async fn logs(&self, request: &crate::cluster::LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>> {
        self.admin.sim.logs(request).await
    }

    fn now(&self) -> Timestamp {
        self.admin.sim.now()
    }
}
