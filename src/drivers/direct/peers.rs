//! What the direct drivers of several clusters tell each other, so that one run can span them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::driver::DirectDriver;
use super::pending_start::{PendingStart, StartStage};
use crate::drivers::action::ActionError;
use crate::engine::{Peer, Readiness};
use crate::model::relations::AppRelations;
use crate::model::{AppName, Diagnostic};
use crate::plan::AppPlan;

/// The apps of the other clusters' drivers.
#[derive(Clone, Default, PartialEq)]
pub struct Peers {
    pub apps: BTreeSet<AppName>,
    /// These two hold only those that a run waits for.
    pub readiness: BTreeMap<AppName, Readiness>,
    pub operations: BTreeMap<AppName, Peer>,
}

/// What their records say, by which the dependants of an app are found.
pub type PeerRecords = Result<BTreeMap<AppName, AppRelations>, Diagnostic>;

/// How far this driver is with its part of a start in several clusters.
pub enum SharedStart {
    Waiting,
    /// It has its leases, and these plans still hold.
    Ready(Vec<Arc<AppPlan>>),
    Failed(ActionError),
}

impl DirectDriver {
    /// The apps that its runs wait for, and that may be in another cluster.
    pub fn awaited_peers(&self) -> impl Iterator<Item = &AppName> {
        self.engine.outside().filter(|app| !self.apps.contains_key(app)).chain(self.engine.peers())
    }

    /// Adds its own apps, and the state of the `awaited` among them.
    pub fn report_to(&mut self, peers: &mut Peers, awaited: &BTreeSet<AppName>) {
        peers.apps.extend(self.apps.keys().cloned());
        let own: Vec<&AppName> = awaited.iter().filter(|app| self.apps.contains_key(app)).collect();
        peers.readiness.extend(own.iter().map(|&app| (app.clone(), self.readiness(app))));
        self.with_engine(|engine, view| {
            peers
                .operations
                .extend(own.iter().filter_map(|&app| Some((app.clone(), Peer::of(engine.operation(app)?, view)))));
        });
    }

    /// True if that was news.
    pub fn hear_from(&mut self, peers: &Peers) -> bool {
        let is_news = self.peers != *peers;
        if is_news {
            self.peers = peers.clone();
            self.advance();
        }
        is_news
    }

    pub fn set_peer_records(&mut self, records: PeerRecords) {
        self.peer_records = records;
    }

    /// The next start is one with these apps, which include its own. It then waits for [`Self::begin_shared_start`].
    pub fn share_next_start(&mut self, apps: Option<Vec<AppName>>) {
        self.next_start_is_with = apps;
    }

    fn shared(&self) -> Option<(u64, &PendingStart)> {
        let mut starts = self.pending_starts.iter().map(|(number, start)| (*number, start));
        starts.find(|(_, start)| {
            start.is_shared && !matches!(start.stage, StartStage::Withdrawing) && !start.is_withdrawn.load(SeqCst)
        })
    }

    /// The apps of its shared start. Empty if it has none.
    pub fn apps_of_shared_start(&self) -> Vec<AppName> {
        self.shared().iter().flat_map(|(_, start)| start.plans.keys().cloned()).collect()
    }

    /// `apps` are those that it had when the start was made.
    pub fn shared_start(&self, apps: &[AppName]) -> SharedStart {
        let Some((_, start)) = self.shared() else {
            let error = apps.iter().find_map(|app| self.apps.get(app)?.start_error.clone());
            return SharedStart::Failed(error.unwrap_or_else(ActionError::withdrawn));
        };
        if !self.is_checked(start) {
            return SharedStart::Waiting;
        }
        match start.plans.iter().find_map(|(app, approved)| self.carried_over(app, approved).err()) {
            Some(error) => SharedStart::Failed(error),
            None => SharedStart::Ready(
                start.plans.keys().filter_map(|app| Some(self.engine.operation(app)?.plan.clone())).collect(),
            ),
        }
    }

    /// Nothing moves until it has heard from its peers again, since they begin only now.
    pub fn begin_shared_start(&mut self, all: &[Arc<AppPlan>]) {
        if let Some((number, start)) = self.shared() {
            let peers: Vec<_> = all.iter().filter(|plan| !start.plans.contains_key(&plan.app.name)).cloned().collect();
            self.begin_operations(number, &peers);
        }
    }

    pub fn withdraw_shared_start(&mut self, error: &ActionError) {
        if let Some(app) = self.apps_of_shared_start().first() {
            self.withdraw(app, error.clone());
        }
    }
}
