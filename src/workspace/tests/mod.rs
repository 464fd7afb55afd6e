//! The whole engine on the simulator, on virtual time.

mod commands;
mod guarantees;
mod malformed_input;
mod network;
mod operations;
mod rollback;
mod scenarios;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::state::Workspace;
use crate::cluster::sim::{Sim, SimMode};
use crate::cluster::{Cluster, ClusterHandle, Mode, Write};
use crate::drivers::direct::{ApprovedPlan, Goal};
use crate::drivers::{Action, ActionError, ActionOutcome, Settings};
use crate::engine::{Command, Ending, Operation, Stage};
use crate::model::operation::Outcome;
use crate::model::{AppName, Object};
use crate::testing;
use crate::testing::objects::documents;

/// Longer than any operation may take.
const FOREVER: Duration = Duration::from_secs(24 * 3600);

/// Someone else's hands on the simulated cluster.
#[derive(Clone)]
struct Admin {
    sim: Arc<Sim>,
    api: ClusterHandle,
}

impl Admin {
    fn new() -> Self {
        let sim = Arc::new(Sim::start(SimMode::Strict));
        Self { api: ClusterHandle::new(sim.clone()), sim }
    }

    async fn everything(&self) -> Vec<Object> {
        self.sim.everything()
    }

    async fn find(&self, name: &str) -> Option<Object> {
        self.everything().await.into_iter().find(|object| object.id().name == name)
    }

    async fn write(&self, about: &Value, write: Write) -> Option<Object> {
        testing::write(&self.api, about, write, Mode::Commit).await.ok()
    }

    async fn remove_finalizer(&self, object: &Object) {
        let others: Vec<&str> = object.finalizers().filter(|name| *name != testing::objects::FINALIZER).collect();
        self.write(object.json(), Write::MergePatch(json!({"metadata": {"finalizers": others}}))).await;
    }

    async fn given(&self, objects: &[Value]) {
        let mut operator = Operator::open(self.sim.clone(), objects).await;
        assert_eq!(operator.run_with_full_consent().await, Ending::new(Outcome::Succeeded, ""));
    }
}

struct Operator {
    workspace: Workspace,
    app: AppName,
    /// Kept until the first step starts.
    grants: Vec<Command>,
}

impl Operator {
    async fn open(cluster: Arc<dyn Cluster>, objects: &[Value]) -> Self {
        Self::aiming(cluster, objects, Goal::Sync, Settings::default()).await
    }

    async fn aiming(cluster: Arc<dyn Cluster>, objects: &[Value], goal: Goal, settings: Settings) -> Self {
        let mut workspace = Workspace::new(cluster, Settings { prune: true, ..settings });
        let app: AppName = "shop".parse().unwrap();
        workspace.direct_mut().open_source(testing::source(&documents(objects)));
        while workspace.direct().is_reading() {
            workspace.turn().await;
        }
        workspace.direct_mut().set_goal(&app, goal);
        workspace.until_planned().await;
        Self { workspace, app, grants: Vec::new() }
    }

    fn operation(&self) -> &Operation {
        self.workspace
            .direct()
            .operation(&self.app)
            .unwrap_or_else(|| panic!("{:?}", self.workspace.direct().apps()[&self.app].failure))
    }

    #[track_caller]
    fn command(&mut self, command: Command) {
        match command {
            Command::Run | Command::StartStep(_) => {
                self.release(command, false).unwrap_or_else(|why| panic!("{why}: {:?}", self.operation().plan.problems))
            }
            Command::Grant(_) if !self.workspace.direct().is_busy(&self.app) => self.grants.push(command),
            _ => self.workspace.direct_mut().command(&self.app, command),
        }
    }

    fn release(&mut self, command: Command, supersedes: bool) -> Result<(), String> {
        let approved = ApprovedPlan {
            reviewed: self.operation().plan.clone(),
            commands: self.grants.drain(..).chain([command]).collect(),
        };
        self.workspace.direct_mut().start(vec![approved], supersedes)
    }

    async fn until(&mut self, holds: impl Fn(&Operation) -> bool) {
        while !holds(self.operation()) {
            let turn = tokio::time::timeout(FOREVER, self.workspace.turn()).await;
            assert!(turn.is_ok(), "it hangs {}", self.operation().describe_position());
        }
    }

    async fn wait(&mut self, duration: Duration) {
        tokio::time::timeout(duration, self.until(|_| false)).await.ok();
    }

    async fn finish(&mut self) -> Ending {
        self.until(Operation::has_ended).await;
        let Stage::Ended(ending) = &self.operation().stage else { unreachable!() };
        ending.clone()
    }

    fn consent_to_everything(&mut self) {
        self.operation().plan.confirmations().into_iter().for_each(|ask| self.command(Command::Grant(Box::new(ask))));
    }

    async fn run_with_full_consent(&mut self) -> Ending {
        self.consent_to_everything();
        self.command(Command::Run);
        self.finish().await
    }
}

/// As `wavedeck abort` does it.
async fn abort(cluster: Arc<dyn Cluster>, settings: Settings, app: &AppName) -> Result<ActionOutcome, ActionError> {
    let mut workspace = Workspace::new(cluster, settings);
    let found = workspace.open_app(app).await.map_err(ActionError::failed)?;
    let proposal = workspace.propose(&found.key, Action::Abort).result().await?;
    workspace.execute(proposal.confirm(Vec::new())).result().await
}
