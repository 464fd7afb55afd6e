//! The one graph that holds the steps of every app of a run. Waves, lanes and dependencies are all just edges.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use petgraph::Direction::Incoming;
use petgraph::algo::{astar, has_path_connecting, tarjan_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef};

use super::{AppPlan, Phase, Purpose, Step, StepAction};
use crate::model::relations::Need;
use crate::model::{AppName, Diagnostic, Origin, Wave, kinds};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StepRef {
    pub app: AppName,
    pub index: usize,
}

#[derive(Clone, Debug)]
pub enum Node {
    Step(StepRef),
    /// Joins edges inside this app, and takes no time.
    Joint(AppName),
    /// What the app's dependants wait for.
    Gate(AppName),
    /// An app outside this run, which is checked in the cluster.
    Outside(AppName),
    /// A parent outside this run. It holds its children only if it cannot run at all.
    OutsideParent(AppName),
}

/// Why one node waits for another.
#[derive(Clone, Debug, PartialEq)]
pub enum Edge {
    /// Phases, waves and lanes.
    Inside,
    Need(Need),
    /// A child's place among its parent's waves.
    Parent(Option<Origin>),
    /// Deletions go against the dependencies, and a Namespace goes after what is in it.
    Reverse,
}

struct Part {
    plan: Arc<AppPlan>,
    steps: Vec<NodeIndex>,
    start: NodeIndex,
    /// After its applies and PostSync, or all of a delete.
    end: NodeIndex,
    gate: NodeIndex,
    /// Before and after the prunes that follow its applies.
    prunes: (NodeIndex, NodeIndex),
}

#[derive(Default)]
pub struct Plan {
    parts: BTreeMap<AppName, Part>,
    outside: HashMap<AppName, NodeIndex>,
    graph: DiGraph<Node, Edge>,
    /// Leaves out whatever is on or behind a cycle.
    order: Vec<NodeIndex>,
}

impl Node {
    pub fn app(&self) -> &AppName {
        match self {
            Self::Step(StepRef { app, .. })
            | Self::Joint(app)
            | Self::Gate(app)
            | Self::Outside(app)
            | Self::OutsideParent(app) => app,
        }
    }
}

impl Plan {
    pub fn new(apps: impl IntoIterator<Item = Arc<AppPlan>>) -> Self {
        let mut apps: Vec<Arc<AppPlan>> = apps.into_iter().collect();
        apps.sort_by(|a, b| a.app.name.cmp(&b.app.name));
        let mut plan = Self::default();
        apps.iter().for_each(|app| plan.add_app(app));
        for app in &apps {
            if app.purpose == Purpose::Delete { plan.tie_delete(app) } else { plan.tie_sync(app) }
        }
        apps.iter().for_each(|app| plan.hold_namespaces(app));
        plan.sort();
        plan
    }

    fn join(&mut self, from: NodeIndex, to: NodeIndex, edge: Edge) {
        self.graph.add_edge(from, to, edge);
    }

    fn add_app(&mut self, plan: &Arc<AppPlan>) {
        let name = &plan.app.name;
        let [start, end, may_prune, pruned] = [(); 4].map(|()| self.graph.add_node(Node::Joint(name.clone())));
        let gate = self.graph.add_node(Node::Gate(name.clone()));
        let steps: Vec<NodeIndex> = (0..plan.steps.len())
            .map(|index| self.graph.add_node(Node::Step(StepRef { app: name.clone(), index })))
            .collect();
        let normal_steps: Vec<(&Step, NodeIndex)> = plan.normal_steps().zip(steps.iter().copied()).collect();
        let mut before = start;
        for phase in normal_steps.chunk_by(|(a, _), (b, _)| a.phase == b.phase) {
            let after = self.graph.add_node(Node::Joint(name.clone()));
            let mut last_of = HashMap::new();
            for &(step, node) in phase {
                let earlier: Vec<NodeIndex> = match last_of.insert(&step.lane, node) {
                    Some(previous) => vec![previous],
                    None => step.after.iter().filter_map(|lane| last_of.get(lane).copied()).collect(),
                };
                earlier
                    .iter()
                    .chain(earlier.is_empty().then_some(&before))
                    .for_each(|&earlier| self.join(earlier, node, Edge::Inside));
                if !phase.iter().any(|&(other, later)| {
                    later > node && (other.lane == step.lane || other.after.contains(&step.lane))
                }) {
                    self.join(node, after, Edge::Inside);
                }
            }
            if phase[0].0.phase.prunes() && phase[0].0.phase != Phase::PruneFirst {
                phase.iter().for_each(|&(_, node)| self.join(may_prune, node, Edge::Inside));
                self.join(after, pruned, Edge::Inside);
            } else {
                self.join(after, end, Edge::Inside);
            }
            before = after;
        }
        [(start, end), (end, gate), (may_prune, pruned)]
            .into_iter()
            .for_each(|(from, to)| self.join(from, to, Edge::Inside));
        self.parts
            .insert(name.clone(), Part { plan: plan.clone(), steps, start, end, gate, prunes: (may_prune, pruned) });
    }

    fn gate_of(&mut self, app: &AppName) -> NodeIndex {
        match self.parts.get(app).filter(|part| part.plan.purpose != Purpose::Delete) {
            Some(part) => part.gate,
            None => *self.outside.entry(app.clone()).or_insert_with(|| self.graph.add_node(Node::Outside(app.clone()))),
        }
    }

    fn tie_sync(&mut self, plan: &AppPlan) {
        let (name, relations) = (&plan.app.name, &plan.app.relations);
        let Some(&Part { start, end, prunes: (_, pruned), .. }) = self.parts.get(name) else { return };
        for need in &relations.needs {
            let gate = self.gate_of(&need.app);
            self.join(gate, start, Edge::Need(need.clone()));
        }
        // Only prunes that follow PostSync can wait for a dependant without closing a cycle.
        let upstream = relations
            .upstream()
            .filter(|app| *app != name)
            .filter_map(|app| self.parts.get(app))
            .filter(|part| part.plan.app.run_policy.has_dependants);
        for may_prune in upstream.map(|part| part.prunes.0).collect::<Vec<_>>() {
            self.join(pruned, may_prune, Edge::Reverse);
        }
        if let Some(parent) = relations.parent.as_ref().filter(|parent| !self.parts.contains_key(parent)) {
            let parent = self.graph.add_node(Node::OutsideParent(parent.clone()));
            self.join(parent, start, Edge::Parent(None));
        }
        for child in &relations.children {
            let (gate, edge) = (self.gate_of(&child.app), Edge::Parent(child.origin.clone()));
            let (earlier, later) = self.around(name, |step| against_child(step, child.wave));
            later.into_iter().chain([end]).for_each(|later| self.join(gate, later, edge.clone()));
            if let Some(child_start) = self.parts.get(&child.app).map(|part| part.start) {
                earlier.into_iter().chain([start]).for_each(|earlier| self.join(earlier, child_start, edge.clone()));
            }
        }
    }

    fn tie_delete(&mut self, plan: &AppPlan) {
        let relations = &plan.app.relations;
        let to_delete = |app: &AppName| self.parts.get(app).filter(|part| part.plan.purpose == Purpose::Delete);
        let Some(&Part { start, end, .. }) = to_delete(&plan.app.name) else { return };
        let mut edges: Vec<(NodeIndex, NodeIndex)> =
            relations.needs.iter().filter_map(|need| Some((end, to_delete(&need.app)?.start))).collect();
        if let Some(parent) = relations.parent.as_ref().and_then(to_delete) {
            let goes_first = |step: &Step| {
                Some(
                    step.phase < Phase::Delete
                        || (step.phase == Phase::Delete && step.lane.is_default() && step.wave > relations.wave),
                )
            };
            let (earlier, later) = self.around(&parent.plan.app.name, goes_first);
            edges.extend(earlier.into_iter().chain([parent.start]).map(|earlier| (earlier, start)));
            edges.extend(later.into_iter().chain([parent.end]).map(|later| (end, later)));
        }
        edges.into_iter().for_each(|(from, to)| self.join(from, to, Edge::Reverse));
    }

    /// The app's steps for which `is_earlier` says yes, and those for which it says no.
    fn around(&self, app: &AppName, is_earlier: impl Fn(&Step) -> Option<bool>) -> (Vec<NodeIndex>, Vec<NodeIndex>) {
        let steps = || {
            self.parts.get(app).into_iter().flat_map(|part| part.plan.normal_steps().zip(part.steps.iter().copied()))
        };
        let side =
            |wanted: bool| steps().filter(|(step, _)| is_earlier(step) == Some(wanted)).map(|(_, node)| node).collect();
        (side(true), side(false))
    }

    /// These edges are inferred, so they give way where they would close a cycle.
    fn hold_namespaces(&mut self, plan: &AppPlan) {
        let Some(part) = self.parts.get(&plan.app.name) else { return };
        let mut edges = Vec::new();
        for (step, &node) in plan
            .steps
            .iter()
            .zip(&part.steps)
            .filter(|(step, _)| matches!(step.phase, Phase::PruneNamespaces | Phase::DeleteNamespaces))
        {
            let to_delete: Vec<&String> =
                step.items.iter().filter(|item| item.id.kind == kinds::NAMESPACE).map(|item| &item.id.name).collect();
            let others = self
                .parts
                .values()
                .filter(|other| other.plan.app.name != plan.app.name)
                .flat_map(|other| other.plan.normal_steps().zip(&other.steps));
            let inside =
                others.filter(|(step, _)| step.items.iter().any(|item| to_delete.contains(&&item.id.namespace)));
            edges.extend(inside.map(|(_, &earlier)| (earlier, node)));
        }
        for (earlier, node) in edges {
            if !has_path_connecting(&self.graph, node, earlier, None) {
                self.join(earlier, node, Edge::Reverse);
            }
        }
    }

    /// Of the nodes that could come next, always the one that was added first: by app, then by step.
    fn sort(&mut self) {
        let mut waiting: Vec<usize> =
            self.graph.node_indices().map(|node| self.graph.neighbors_directed(node, Incoming).count()).collect();
        let key = |node: NodeIndex| (matches!(self.graph[node], Node::Step(_)), node);
        let mut free: BTreeSet<_> =
            self.graph.node_indices().filter(|node| waiting[node.index()] == 0).map(key).collect();
        while let Some((_, node)) = free.pop_first() {
            self.order.push(node);
            for later in self.graph.neighbors(node) {
                waiting[later.index()] -= 1;
                free.extend((waiting[later.index()] == 0).then(|| key(later)));
            }
        }
    }

    /// One cycle, with the file behind each of its edges.
    pub fn cycle(&self) -> Option<Diagnostic> {
        if self.order.len() == self.graph.node_count() {
            return None;
        }
        let cycle_members: BTreeSet<NodeIndex> =
            tarjan_scc(&self.graph).into_iter().find(|cycle_members| cycle_members.len() > 1)?.into_iter().collect();
        let closing = self.graph.edge_references().find(|edge| {
            *edge.weight() != Edge::Inside
                && cycle_members.contains(&edge.source())
                && cycle_members.contains(&edge.target())
        })?;
        let (_, mut path) = astar(&self.graph, closing.target(), |node| node == closing.source(), |_| 1, |_| 0)?;
        path.push(closing.target());
        let line = |pair: &[NodeIndex]| {
            let (why, origin) = match &self.graph[self.graph.find_edge(pair[0], pair[1])?] {
                Edge::Inside => return None,
                Edge::Need(need) => (need.reason.words(), &need.origin),
                Edge::Parent(origin) => ("a child's place in its parent's waves", origin),
                Edge::Reverse => ("the reverse of a dependency", &None),
            };
            let origin = origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
            Some((
                self.graph[pair[1]].app().as_str(),
                format!("\n{} waits for {}, by {why}{origin}", self.graph[pair[1]].app(), self.graph[pair[0]].app()),
            ))
        };
        let (apps, lines): (Vec<&str>, String) = path.windows(2).rev().filter_map(line).unzip();
        Some(
            Diagnostic::new(format!("the apps form a cycle: {} -> {}{lines}", apps.join(" -> "), apps.first()?))
                .fix("remove one of these edges"),
        )
    }

    pub fn app(&self, app: &AppName) -> Option<&Arc<AppPlan>> {
        self.parts.get(app).map(|part| &part.plan)
    }

    pub fn apps(&self) -> impl Iterator<Item = &Arc<AppPlan>> {
        self.parts.values().map(|part| &part.plan)
    }

    pub fn step(&self, step: &StepRef) -> Option<&Step> {
        self.app(&step.app)?.steps.get(step.index)
    }

    pub fn id(&self, step: &StepRef) -> String {
        self.app(&step.app).map(|plan| plan.step_id(step.index)).unwrap_or_default()
    }

    pub fn node_count(&self) -> usize {
        self.graph.node_count()
    }

    /// Every node with its number and those of the nodes that it waits for, in an order that is valid to run.
    pub fn nodes(&self) -> impl Iterator<Item = (usize, &Node, impl Iterator<Item = usize> + Clone)> {
        self.order.iter().map(|&node| {
            (node.index(), &self.graph[node], self.graph.neighbors_directed(node, Incoming).map(NodeIndex::index))
        })
    }

    pub fn node(&self, number: usize) -> Option<&Node> {
        self.graph.node_weight(NodeIndex::new(number))
    }

    pub fn number_of(&self, step: &StepRef) -> Option<usize> {
        Some(self.parts.get(&step.app)?.steps.get(step.index)?.index())
    }

    /// The node that is passed once the app and its children have been applied.
    pub fn end_of(&self, app: &AppName) -> Option<usize> {
        Some(self.parts.get(app)?.end.index())
    }

    pub fn outside(&self) -> impl Iterator<Item = &AppName> {
        self.graph
            .node_weights()
            .filter(|node| matches!(node, Node::Outside(_) | Node::OutsideParent(_)))
            .map(Node::app)
    }

    /// Every step, in an order that is valid to run. Those that run only after a failure come last.
    pub fn steps(&self) -> Vec<&StepRef> {
        let mut steps: Vec<&StepRef> = self
            .nodes()
            .filter_map(|(_, node, _)| if let Node::Step(step) = node { Some(step) } else { None })
            .collect();
        steps.sort_by_key(|at| self.step(at).is_some_and(|step| step.phase == Phase::SyncFail));
        steps
    }

    /// The steps that `step` waits for with no other step in between.
    pub fn before(&self, step: &StepRef) -> Vec<&StepRef> {
        let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut pending: Vec<NodeIndex> = self.number_of(step).map(NodeIndex::new).into_iter().collect();
        while let Some(node) = pending.pop() {
            // An app's end follows each of its phases and its start, but only the last of those is next to it.
            let is_an_end = self.parts.get(self.graph[node].app()).is_some_and(|part| part.end == node);
            let edges = || self.graph.edges_directed(node, Incoming);
            let last_inside = edges().filter(|edge| *edge.weight() == Edge::Inside).map(|edge| edge.source()).max();
            for edge in edges()
                .filter(|edge| !is_an_end || *edge.weight() != Edge::Inside || Some(edge.source()) == last_inside)
            {
                match &self.graph[edge.source()] {
                    Node::Step(earlier) => drop(found.insert(earlier)),
                    Node::Gate(app) if self.app(app).is_some_and(|plan| plan.app.run_policy.is_unawaited) => {}
                    _ => pending.extend(seen.insert(edge.source()).then_some(edge.source())),
                }
            }
        }
        found.into_iter().collect()
    }

    /// Every step that must be done before `step` starts. An app that is not waited for ends the search.
    pub fn ahead_of(&self, step: &StepRef) -> Vec<&StepRef> {
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        let mut pending: Vec<NodeIndex> = self.number_of(step).map(NodeIndex::new).into_iter().collect();
        while let Some(node) = pending.pop() {
            for earlier in self.graph.neighbors_directed(node, Incoming).filter(|earlier| seen.insert(*earlier)) {
                match &self.graph[earlier] {
                    Node::Gate(app)
                        if *app != step.app && self.app(app).is_some_and(|plan| plan.app.run_policy.is_unawaited) =>
                    {
                        continue;
                    }
                    Node::Step(earlier) => found.push(earlier),
                    _ => {}
                }
                pending.push(earlier);
            }
        }
        found
    }

    /// Every step that cannot start until `step` is done.
    pub fn behind(&self, step: &StepRef) -> BTreeSet<&StepRef> {
        let Some(start) = self.number_of(step) else { return BTreeSet::new() };
        let mut walk = Dfs::new(&self.graph, NodeIndex::new(start));
        let nodes = std::iter::from_fn(|| walk.next(&self.graph)).skip(1);
        nodes.filter_map(|node| if let Node::Step(step) = &self.graph[node] { Some(step) } else { None }).collect()
    }
}

/// Whether a parent's step comes before a child in this wave. None when they run side by side.
fn against_child(step: &Step, wave: Wave) -> Option<bool> {
    match step.phase {
        Phase::Sync if step.lane.is_shared() => Some(true),
        Phase::Sync if step.action == StepAction::Apply && step.lane.is_default() && step.wave != wave => {
            Some(step.wave < wave)
        }
        Phase::Sync => None,
        phase => Some(phase < Phase::Sync),
    }
}
