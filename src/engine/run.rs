//! One run: the graph of its apps, and how far each node of it has come.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::graph_state::{GraphState, HeldBack};
use super::peer::Member;
use super::{Operation, Stage, StepState, View};
use crate::model::AppName;
use crate::plan::{Node, Plan, StepRef};

/// How an app outside the run stands in the cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// The words complete "which ...".
    NotYet(String),
    Never(String),
}

#[derive(Clone, Debug, PartialEq)]
enum Progress {
    /// Holds the number of the node at the head of its queue.
    Queued(usize),
    /// Nothing is left before it.
    Open,
    Passed,
    /// It will never pass, for this reason.
    Dead(Arc<str>),
}

/// What is at the head of a queue.
#[derive(Clone, Debug, PartialEq)]
pub enum Blocker {
    Step(StepRef),
    Outside(AppName),
}

impl Blocker {
    pub fn app(&self) -> &AppName {
        match self {
            Self::Step(StepRef { app, .. }) | Self::Outside(app) => app,
        }
    }
}

pub struct Run {
    pub graph: Plan,
    pub(super) serial: u64,
    pub(super) peers: BTreeSet<AppName>,
    progress: Vec<Progress>,
}

impl Run {
    pub(super) fn new(graph: Plan, serial: u64, peers: BTreeSet<AppName>) -> Self {
        // A node that is never visited is on a cycle.
        Self {
            progress: vec![Progress::Dead("its dependencies form a cycle".into()); graph.node_count()],
            graph,
            serial,
            peers,
        }
    }

    fn member<'a>(
        &self,
        app: &AppName,
        operations: &'a BTreeMap<AppName, Operation>,
        view: &View<'a>,
    ) -> Option<Member<'a>> {
        if self.peers.contains(app) {
            let plan = self.graph.app(app)?;
            return view.peers.get(app).filter(|peer| Arc::ptr_eq(&peer.plan, plan)).map(Member::Peer);
        }
        operations.get(app).filter(|operation| operation.run == Some(self.serial)).map(Member::Own)
    }

    pub(super) fn update(&mut self, operations: &BTreeMap<AppName, Operation>, view: &View<'_>) {
        for (number, node, earlier) in self.graph.nodes() {
            if self.progress[number] == Progress::Passed {
                continue;
            }
            let operation = self.member(node.app(), operations, view);
            let mut open = earlier
                .map(|earlier| (earlier, &self.progress[earlier]))
                .filter(|(_, progress)| **progress != Progress::Passed);
            let inherited = match open
                .clone()
                .find(|(_, progress)| matches!(progress, Progress::Dead(_)))
                .or_else(|| open.next())
            {
                Some((earlier, Progress::Open)) => Some(Progress::Queued(earlier)),
                other => other.map(|(_, progress)| progress.clone()),
            };
            self.progress[number] = own_progress(node, operation, &self.graph, inherited, view);
        }
    }

    fn at(&self, number: Option<usize>) -> Option<&Progress> {
        self.progress.get(number?)
    }

    pub(super) fn outlook(
        &self,
        operation: &Operation,
        operations: &BTreeMap<AppName, Operation>,
        view: &View<'_>,
    ) -> GraphState {
        let app = &operation.plan.app.name;
        let step = |index: usize| self.at(self.graph.number_of(&StepRef { app: app.clone(), index }));
        let end = self.at(self.graph.end_of(app));
        let mut left: Vec<&Progress> = (0..operation.plan.normal_steps().count())
            .filter_map(step)
            .filter(|progress| **progress != Progress::Passed)
            .collect();
        let has_steps_left = !left.is_empty();
        left.extend(end.filter(|end| !has_steps_left && **end != Progress::Passed));
        let reasons: Option<Vec<&Arc<str>>> =
            left.iter().map(|progress| if let Progress::Dead(why) = progress { Some(why) } else { None }).collect();
        let awaits = left.iter().find_map(|progress| match self.head(progress)? {
            Blocker::Outside(other) if let Some(Readiness::NotYet(why)) = view.outside.get(&other) => {
                Some((other, why.clone()))
            }
            _ => None,
        });
        let ready: Vec<usize> =
            (0..operation.steps.len()).filter(|&index| step(index) == Some(&Progress::Open)).collect();
        let held_back = |step: usize| {
            self.graph.ahead_of(&StepRef { app: app.clone(), index: step }).into_iter().find_map(|earlier| {
                let other = self.member(&earlier.app, operations, view)?;
                let (object, regression) = other.regression_in(earlier.index, view)?;
                Some(HeldBack { step, app: earlier.app.clone(), object, regression })
            })
        };
        let starting = ready.iter().copied().filter(|&index| operation.is_about_to_start(index, view));
        GraphState {
            held_back: starting.filter_map(held_back).collect(),
            ready,
            may_end: end == Some(&Progress::Passed),
            blocked_reason: reasons.and_then(|reasons| reasons.first().copied().cloned()),
            awaits,
        }
    }

    fn head(&self, progress: &Progress) -> Option<Blocker> {
        let Progress::Queued(head) = progress else { return None };
        Some(match self.graph.node(*head)? {
            Node::Step(step) => Blocker::Step(step.clone()),
            node => Blocker::Outside(node.app().clone()),
        })
    }

    /// What this step of the app is queued behind; with no step, what the app's end is.
    pub fn blocker(&self, app: &AppName, step: Option<usize>) -> Option<Blocker> {
        let number = step
            .map_or_else(|| self.graph.end_of(app), |index| self.graph.number_of(&StepRef { app: app.clone(), index }));
        self.head(self.at(number)?)
    }
}

/// `inherited` is None when everything before the node has passed.
fn own_progress(
    node: &Node,
    operation: Option<Member<'_>>,
    graph: &Plan,
    inherited: Option<Progress>,
    view: &View<'_>,
) -> Progress {
    let dead = |why: &str| Progress::Dead(format!("{} {why}", node.app()).into());
    let plan = graph.app(node.app());
    match node {
        Node::Step(step) => match operation.map(|operation| operation.step(step.index)) {
            Some((StepState::Done(_), _)) => Progress::Passed,
            Some((StepState::Failed, _)) => dead("failed"),
            _ if matches!(inherited, Some(Progress::Dead(_))) => inherited.unwrap_or(Progress::Open),
            Some((_, Stage::Opening | Stage::Active)) => inherited.unwrap_or(Progress::Open),
            Some((_, Stage::Stopping { ending, .. } | Stage::Closing(ending) | Stage::Ended(ending))) => {
                dead(&format!("has ended ({})", ending.outcome.words()))
            }
            _ => dead("has ended"),
        },
        Node::Gate(_)
            if plan.is_some_and(|plan| plan.app.run_policy.is_unawaited)
                && operation.is_some_and(Member::has_written_all_it_can) =>
        {
            Progress::Passed
        }
        Node::Gate(_) if inherited.is_none() && plan.is_some_and(|plan| plan.pauses_after.is_some()) => {
            dead("stops at --until-wave")
        }
        Node::Gate(_) | Node::Joint(_) => inherited.unwrap_or(Progress::Passed),
        Node::Outside(app) | Node::OutsideParent(app) => match view.outside.get(app) {
            Some(Readiness::Never(why)) => dead(why),
            Some(Readiness::Ready) => Progress::Passed,
            _ if matches!(node, Node::OutsideParent(_)) => Progress::Passed,
            _ => Progress::Open,
        },
    }
}
