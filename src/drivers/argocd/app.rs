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
use crate::drivers::app_view::AppView;
use crate::model::app::AppName;
use crate::model::id::ObjectId;
use crate::model::record::Record;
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
        let nothing = Inventory::default();
        let inventory = if self.is_in_other_cluster() { &nothing } else { inventory };
        let view = ClusterView { store: Some(self.driver.store_of(self.name)), inventory };
        why::explain(self.index, self.whole(), self.board(), view, self.driver.api.now())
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
        })
    }
}
