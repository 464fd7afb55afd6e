//! The order among the lanes of one app.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::{astar, has_path_connecting, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::Value;

use super::{Step, StepAction};
use crate::model::annotations::{self, SYNC_WAVE_DEPENDS};
use crate::model::{Diagnostic, Lane, Manifest, Object, Origin, text};

/// An edge runs from a lane to one that waits for it.
#[derive(Clone, Debug, Default)]
pub struct Lanes {
    graph: DiGraph<Lane, Option<Origin>>,
    nodes: BTreeMap<Lane, NodeIndex>,
}

impl Lanes {
    fn node(&mut self, lane: &Lane) -> NodeIndex {
        *self.nodes.entry(lane.clone()).or_insert_with(|| self.graph.add_node(lane.clone()))
    }

    /// The error describes the cycle that one of the object's edges would close.
    fn add(&mut self, lane: &Lane, object: &Value, origin: Option<&Origin>) -> Result<(), String> {
        let later = self.node(lane);
        for name in annotations::names(object, SYNC_WAVE_DEPENDS) {
            let earlier = self.node(&Lane::named(name));
            if let Some((_, mut path)) = astar(&self.graph, later, |node| node == earlier, |_| 1, |_| 0) {
                path.reverse();
                let wait = |waiter: NodeIndex, awaited: NodeIndex, origin: Option<&Origin>| {
                    format!(
                        "\n{} waits for {}{}",
                        self.graph[waiter],
                        self.graph[awaited],
                        origin.map(|origin| format!(" ({origin})")).unwrap_or_default()
                    )
                };
                let known = path.windows(2).map(|pair| {
                    wait(
                        pair[0],
                        pair[1],
                        self.graph.find_edge(pair[1], pair[0]).and_then(|edge| self.graph[edge].as_ref()),
                    )
                });
                return Err([wait(later, earlier, origin)].into_iter().chain(known).collect());
            }
            if !self.graph.contains_edge(earlier, later) {
                self.graph.add_edge(earlier, later, origin.cloned());
            }
        }
        Ok(())
    }

    pub fn declared(manifests: &[Manifest]) -> (Self, Vec<Diagnostic>) {
        let known: BTreeSet<&str> =
            manifests.iter().map(|manifest| manifest.lane.as_str()).chain(["default"]).collect();
        let (mut lanes, mut problems) = (Self::default(), Vec::new());
        for manifest in manifests {
            let metadata = manifest.body.metadata_only();
            for name in annotations::names(&metadata, SYNC_WAVE_DEPENDS).filter(|name| !known.contains(name)) {
                let fix = text::nearest(name, known.iter().copied()).map_or_else(
                    || format!("use one of {}", text::some_of(&known, 10)),
                    |near| format!("did you mean {near}?"),
                );
                problems.push(
                    manifest
                        .diagnostic(format!(
                            "{} waits for the lane {name}, which no object of this app is in",
                            manifest.id
                        ))
                        .fix(fix),
                );
            }
            if let Err(cycle) = lanes.add(&manifest.lane, &metadata, manifest.origin.as_ref()) {
                problems.push(
                    manifest
                        .diagnostic(format!("the lanes form a cycle{cycle}"))
                        .fix("remove one of these from sync-wave-depends"),
                );
            }
        }
        (lanes, problems)
    }

    /// From live annotations, which no file can fix.
    pub fn live(objects: &[Object]) -> Result<Self, Diagnostic> {
        let mut lanes = Self::default();
        for object in objects.iter().filter(|object| !object.has_owner()) {
            let cyclic = |cycle: String| {
                Diagnostic::new(format!(
                    "the live objects' lanes form a cycle ({}), so deletions go by descending wave alone",
                    cycle.trim().replace('\n', ", ")
                ))
            };
            lanes.add(&object.lane(), object.json(), None).map_err(cyclic)?;
        }
        Ok(lanes)
    }

    /// Says which lanes each step comes after, and sorts the steps into an order that is valid to run.
    pub fn arrange(&self, steps: &mut [Step]) {
        let present: BTreeSet<Lane> = steps.iter().map(|step| step.lane.clone()).collect();
        let order = toposort(&self.graph, None).unwrap_or_default();
        let mut depth: BTreeMap<&Lane, i64> =
            BTreeMap::from_iter(present.iter().filter(|lane| lane.is_shared()).map(|lane| (lane, -1)));
        for node in order {
            let earlier = self.graph.neighbors_directed(node, petgraph::Direction::Incoming);
            depth.insert(
                &self.graph[node],
                earlier.map(|earlier| depth.get(&self.graph[earlier]).unwrap_or(&0) + 1).max().unwrap_or(0),
            );
        }
        let ends = |from: &Lane, to: &Lane| self.nodes.get(from).copied().zip(self.nodes.get(to).copied());
        for step in steps.iter_mut() {
            let comes_first = |other: &&Lane| match step.action {
                _ if **other == step.lane => false,
                StepAction::Apply => {
                    other.is_shared()
                        || ends(other, &step.lane).is_some_and(|(from, to)| self.graph.contains_edge(from, to))
                }
                // A lane with nothing to delete must not let its two neighbours go at once.
                StepAction::Delete => {
                    step.lane.is_shared()
                        || ends(&step.lane, other)
                            .is_some_and(|(from, to)| has_path_connecting(&self.graph, from, to, None))
                }
            };
            step.after = present.iter().filter(comes_first).cloned().collect();
        }
        let sign = |step: &Step| if step.action == StepAction::Apply { 1 } else { -1 };
        steps.sort_by_cached_key(|step| {
            (step.phase, sign(step) * depth.get(&step.lane).unwrap_or(&0), !step.lane.is_default(), step.lane.clone())
        });
    }
}
