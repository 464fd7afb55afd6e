//! One Application, with the parts that are costly to build made only when asked for.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::{Value, json};

use super::application::Application;
use super::driver::{ArgoCdDriver, KnownSource};
use super::index::ApplicationIndex;
use super::{pause, why};
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::diagnose::why::Explanation;

use crate::model::Access;
use crate::model::app::AppName;
use crate::model::id::ObjectId;
use crate::model::record::Record;
use crate::model::text::capitalized;
use crate::plan::AppPlan;

pub struct ArgoCdApp<'a> {
    pub driver: &'a ArgoCdDriver,
    pub index: &'a ApplicationIndex,
    pub name: &'a AppName,
    pub source: Option<&'a KnownSource>,
    /// Only its overview may be read. For the rest there is [`Self::whole`].
    pub(super) listed: &'a Arc<Application>,
    whole: OnceCell<Arc<Application>>,
    board: OnceCell<Arc<AppPlan>>,
}

impl<'a> ArgoCdApp<'a> {
    pub fn new(driver: &'a ArgoCdDriver, name: &AppName) -> Option<Self> {
        let (name, listed) = driver.apps.get_key_value(name)?;
        let (index, source) = (driver.index.as_deref()?, driver.sources.get(name));
        Some(Self { driver, index, name, source, listed, whole: OnceCell::new(), board: OnceCell::new() })
    }

    pub fn whole(&self) -> &Application {
        self.whole.get_or_init(|| self.driver.unpacked(self.name, self.listed))
    }

    pub fn board(&self) -> &Arc<AppPlan> {
        self.board.get_or_init(|| self.driver.board(self.name, self.whole()))
    }

    pub(super) fn history(&self) -> Record {
        self.whole().history_with(self.source.and_then(|source| source.record.as_ref()))
    }

    pub(super) fn explain(&self, inventory: &Inventory) -> Explanation {
        let (store, nothing) = (self.driver.store_of(self.name), Inventory::default());
        let is_its_own =
            inventory.catalog.access == store.access && self.listed.is_shown_by(ClusterView { store: None, inventory });
        let view = ClusterView { store: Some(store), inventory: if is_its_own { inventory } else { &nothing } };
        let mut explanation = why::explain(self.index, self.whole(), self.board(), view, self.driver.api.now());
        if let Some(gap) = self.gap() {
            explanation
                .notes
                .retain(|note| store.access.is_partial() || Some(note) != why::place_note(self.listed, view).as_ref());
            explanation.notes.insert(0, format!("{}.", capitalized(&gap)));
        }
        explanation
    }

    /// Why its cluster cannot be reached through a context, if that is so.
    pub(super) fn gap(&self) -> Option<String> {
        let (cluster, others) = (self.listed.overview.cluster.as_ref()?, &self.driver.others);
        Some(match others.route(self.listed) {
            Some(Ok(_)) => return None,
            Some(Err(unreached)) if self.driver.cluster_of(self.name).is_some() => unreached.why.clone(),
            Some(Err(unreached)) => {
                format!("its objects are in another cluster, {cluster}, and cannot be seen: {}", unreached.why)
            }
            None if others.is_connecting(self.listed) => format!("connecting to its cluster, {cluster}"),
            None if self.driver.settings.is_headless => {
                format!("its objects are in another cluster, {cluster}; name the app, or add --all-clusters")
            }
            None => format!(
                "its objects are in another cluster, {cluster}; {}",
                self.driver.settings.keys.fill("press {blocker} to connect to it")
            ),
        })
    }

    /// The field `argocd` of `status -o json`.
    pub(super) fn details(&self) -> Value {
        let app = self.whole();
        let out_of_sync: Vec<&ObjectId> =
            app.resources().iter().filter(|resource| resource.is_out_of_sync()).map(|resource| &resource.id).collect();
        json!({
        "application": app.object.id(),
        "sync": app.sync_status(),
        "outOfSync": (app.sync_status() != "Unknown").then_some(out_of_sync),
        "errors": app.errors(),
        "revisions": app.revisions(),
        "autoSync": app.has_auto_sync(),
        "hold": pause::of(&app.object),
        "rolledBack": app.overview.is_rolled_back,
        "cluster": app.other_cluster,
        "context": match self.driver.cluster_of(self.name).map(|api| api.access()) {
            Some(Access::Home) => Some(&self.driver.settings.cluster.0),
            Some(Access::Context(context)) => Some(context),
            Some(Access::ArgoCdApi(_)) | None => None,
        },
        })
    }
}
