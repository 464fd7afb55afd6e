//! The wave engine. Commands, replies and the time go in; effects, events and a deadline come out.
//! It does no I/O, so the real cluster, the simulator and the tests all drive the same code.

mod graph_state;
mod item;
mod journal;
mod messages;
mod operation;
mod peer;
mod run;
mod step;
mod verify;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use self::graph_state::Applied;
pub use self::item::{ItemRun, ItemState};
pub use self::messages::*;
pub use self::operation::{Operation, Stage};
pub use self::peer::Peer;
pub use self::run::{Blocker, Readiness, Run};
pub use self::step::Pace;
pub use self::step::{LONG_WAIT, StepState};
use crate::cluster::Store;
use crate::model::operator::Operator;
use crate::model::{AppName, Catalog, Moment};
use crate::plan::{AppPlan, Plan};

/// What the engine may look at while it decides.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub store: &'a Store,
    pub catalog: &'a Catalog,
    pub now: Moment,
    /// For the journal only. Nothing is decided by it.
    pub time: Timestamp,
    pub operator: &'a Operator,
    /// Writes in flight for one step. The rest are not yet effects, so a stop holds them back.
    pub window: usize,
    /// How long a changed workload must run without a restart, unless its manifest says otherwise.
    pub settle: Duration,
    /// The apps that a run waits for and does not include.
    pub outside: &'a BTreeMap<AppName, Readiness>,
    /// The apps that a run includes, and that another cluster's engine runs.
    pub peers: &'a BTreeMap<AppName, Peer>,
}

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

pub struct Engine {
    runs: Vec<Run>,
    operations: BTreeMap<AppName, Operation>,
    timeout: Option<Duration>,
    serials: u64,
}

impl Engine {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self { runs: Vec::new(), operations: BTreeMap::new(), timeout, serials: 0 }
    }

    /// The run that the app's operation is part of, while any of that is under way.
    pub fn run_of(&self, app: &AppName) -> Option<&Run> {
        let serial = self.operation(app)?.run?;
        self.runs.iter().find(|run| run.serial == serial)
    }

    pub fn outside(&self) -> impl Iterator<Item = &AppName> {
        self.runs.iter().flat_map(|run| run.graph.outside())
    }

    pub fn operation(&self, app: &AppName) -> Option<&Operation> {
        self.operations.get(app)
    }

    pub fn is_busy(&self, app: &AppName) -> bool {
        self.operation(app).is_some_and(Operation::is_under_way)
    }

    /// Makes this the app's plan, unless an operation is under way: that one keeps the plan it was started with.
    pub fn install(&mut self, plan: Arc<AppPlan>) {
        if !self.is_busy(&plan.app.name) {
            self.serials += 1;
            let timeout = self.timeout.into_iter().chain(plan.app.timeout).min().unwrap_or(DEFAULT_TIMEOUT);
            self.operations.insert(plan.app.name.clone(), Operation::new(plan, self.serials, timeout));
        }
    }

    pub fn forget(&mut self, app: &AppName) {
        self.operations.remove(app);
    }

    /// The apps of its runs that have no operation here.
    pub fn peers(&self) -> impl Iterator<Item = &AppName> {
        self.runs.iter().flat_map(|run| &run.peers)
    }

    /// Begins the operations of these apps as one run. Their leases are ours. `peers` begin with them, in other clusters.
    pub fn start(&mut self, apps: &[AppName], peers: &[Arc<AppPlan>], view: &View<'_>) {
        self.serials += 1;
        let graph = Plan::new(
            apps.iter().filter_map(|app| Some(self.operation(app)?.plan.clone())).chain(peers.iter().cloned()),
        );
        self.runs.push(Run::new(graph, self.serials, peers.iter().map(|plan| plan.app.name.clone()).collect()));
        for (_, operation) in self.operations.iter_mut().filter(|(app, _)| apps.contains(app)) {
            operation.open(self.serials, view);
        }
    }

    pub fn command(&mut self, app: &AppName, command: Command, view: &View<'_>) {
        if let Some(operation) = self.operations.get_mut(app) {
            operation.command(command, view);
        }
    }

    pub fn observe(&mut self, key: &OperationKey, reply: Reply, view: &View<'_>) {
        if let Some(operation) = self.operations.get_mut(&key.app).filter(|operation| operation.key() == *key) {
            operation.observe(reply, view);
        }
    }

    /// Does everything that can be done now. Gives the time by which it must be called again.
    pub fn advance(&mut self, view: &View<'_>) -> Option<Moment> {
        self.runs.retain(|run| {
            self.operations.values().any(|operation| operation.run == Some(run.serial) && operation.is_under_way())
        });
        for run in &mut self.runs {
            let mut has_moved = true;
            while std::mem::take(&mut has_moved) {
                run.update(&self.operations, view);
                let is_due = |operation: &&Operation| operation.run == Some(run.serial) && operation.is_under_way();
                let outlooks: Vec<_> = (self.operations.values().filter(is_due))
                    .map(|operation| (operation.plan.app.name.clone(), run.outlook(operation, &self.operations, view)))
                    .collect();
                for (app, outlook) in outlooks {
                    has_moved |=
                        self.operations.get_mut(&app).is_some_and(|operation| operation.advance(&outlook, view));
                }
            }
        }
        self.operations.values().filter_map(Operation::deadline).min()
    }

    pub fn take_output(&mut self) -> (Vec<(OperationKey, Effect)>, Vec<Event>) {
        let (mut effects, mut events) = (Vec::new(), Vec::new());
        for operation in self.operations.values_mut() {
            let (key, outbox) = (operation.key(), std::mem::take(&mut operation.outbox));
            effects.extend(outbox.effects.into_iter().map(|effect| (key.clone(), effect)));
            events.extend(outbox.notices.into_iter().map(|(at, notice)| Event {
                at,
                plan: operation.plan.clone(),
                notice,
            }));
        }
        (effects, events)
    }

    /// What keeps the app from its next step, when that is in another app.
    pub fn awaited(&self, app: &AppName) -> Option<Blocker> {
        let operation =
            self.operation(app).filter(|operation| operation.stage == Stage::Active && !operation.is_at_work())?;
        self.run_of(app)?
            .blocker(app, operation.current_step())
            .filter(|blocker| !matches!(blocker, Blocker::Step(step) if step.app == *app))
    }
}
