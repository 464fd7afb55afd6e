//! One scene in play: its simulated cluster, its source as the learner has changed it, and the verdict.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::check::Facts;
use super::excerpt::{Excerpt, Standing};
use super::lesson::{Act, Lesson, Scene};
use crate::cluster::ClusterHandle;
use crate::cluster::sim::{Sim, SimMode, seed};
use crate::config::yaml::Parsed;
use crate::drivers::Settings;
use crate::model::annotations::{self, SYNC_WAVE};
use crate::model::app::Rules;
use crate::model::id::ObjectPattern;
use crate::model::operation::OperationRecord;
use crate::model::{AppName, Catalog, JsonExt, Object, ObjectId};
use crate::plan::app_selection::Selection;
use crate::source::{Input, Source};
use crate::workspace::Workspace;
use crate::workspace::unattended_sync::play;

const PIPELINE_TIME: Duration = Duration::from_secs(60);
/// Long enough to see that a killed pipeline's lease has run out.
const SETTLING_TIME: Duration = Duration::from_secs(16);

pub struct Stage {
    lesson: Arc<Lesson>,
    sim: Arc<Sim>,
    comparison_cluster: Option<Arc<Sim>>,
    has_comparison_begun: bool,
    manifests: BTreeMap<String, Vec<Value>>,
    open: Option<String>,
    /// How much of the simulator's history came before the scene.
    past: usize,
    operations: BTreeMap<AppName, OperationRecord>,
    /// The first goal that does not hold, once the learner has run something and nothing runs any more.
    pub unmet: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Passed,
    /// With the number of the scene's mistake.
    Missed(usize),
}

impl Stage {
    /// Call this on a paused clock.
    pub async fn set(lesson: Arc<Lesson>, scene: &Scene, rules: Rules) -> (Self, Workspace) {
        let comparison_cluster = match scene.compare.is_empty() {
            true => None,
            false => Some(Self::perform(lesson.clone(), scene, rules).await.0.sim),
        };
        let (stage, workspace) = Self::perform(lesson, scene, rules).await;
        (Self { comparison_cluster, past: stage.sim.history().len(), ..stage }, workspace)
    }

    async fn perform(lesson: Arc<Lesson>, scene: &Scene, rules: Rules) -> (Self, Workspace) {
        let (sim, manifests) = (Arc::new(Sim::start(SimMode::Rehearsal)), lesson.manifests.clone());
        let mut stage = Self {
            lesson,
            sim: sim.clone(),
            comparison_cluster: None,
            has_comparison_begun: false,
            manifests,
            open: None,
            past: 0,
            operations: BTreeMap::new(),
            unmet: None,
        };
        let settings =
            Settings { prune: true, selection: Selection { rules, ..Selection::default() }, ..Settings::default() };
        let own = Settings { operator: "you".into(), hides_source_files: true, follow: true, ..settings.clone() };
        let mut workspace = Workspace::new(sim.clone(), own);
        for Parsed(act) in &scene.stage {
            match act {
                Act::Synced(name) => {
                    let mut pipeline =
                        Workspace::new(sim.clone(), Settings { operator: "pipeline".into(), ..settings.clone() });
                    pipeline.direct_mut().open_source(stage.source(name));
                    play(&mut pipeline, |_| true, PIPELINE_TIME).await;
                }
                Act::Created(name) => {
                    for object in stage.manifests.get(name).into_iter().flatten() {
                        // What the simulator refuses is plainly missing from the scene.
                        seed::apply(&ClusterHandle::new(sim.clone()), object).await.ok();
                    }
                }
                Act::Open(name) => stage.open(name, &mut workspace),
                Act::Run(time) => play(&mut workspace, |_| true, *time).await,
            }
        }
        play(&mut workspace, |_| false, SETTLING_TIME).await;
        (stage, workspace)
    }

    /// An Application's `path` names another source.
    fn source(&self, name: &str) -> Source {
        let input = |objects: &Vec<Value>| {
            Input::text("lesson", &objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>())
        };
        Source {
            inputs: self.manifests.get(name).map(input).into_iter().collect(),
            embedded: self.manifests.iter().map(|(name, objects)| (name.clone(), input(objects))).collect(),
            ..self.lesson.bare_source()
        }
    }

    pub fn open(&mut self, name: &str, workspace: &mut Workspace) {
        self.open = Some(name.into());
        workspace.direct_mut().open_source(self.source(name));
    }

    /// The source that is open, then what was synced before and has left it, and what was made by hand.
    pub fn excerpts(&self, scene: &Scene) -> Vec<Excerpt> {
        let earlier = scene.stage.iter().rev().filter_map(|Parsed(act)| match act {
            Act::Synced(name) => Some((name, Standing::LeftSource)),
            Act::Created(name) => Some((name, Standing::MadeByHand)),
            Act::Open(_) | Act::Run(_) => None,
        });
        let mut excerpts: Vec<Excerpt> = Vec::new();
        for (name, standing) in self.open.iter().map(|open| (open, Standing::InSource)).chain(earlier) {
            let known = excerpts.len();
            for object in self.manifests.get(name).into_iter().flatten() {
                let excerpt = Excerpt::of(object, &self.lesson.namespace, standing);
                if excerpts[..known].iter().all(|other| other.title() != excerpt.title()) {
                    excerpts.push(excerpt);
                }
            }
        }
        excerpts
    }

    /// Gives its new wave. None for an object that is not in the source.
    pub fn shift(&mut self, id: &ObjectId, by: i64, workspace: &mut Workspace) -> Option<i64> {
        let (open, mut moved) = (self.open.clone()?, None);
        for object in self
            .manifests
            .values_mut()
            .flatten()
            .filter(|object| object["kind"] == *id.kind.kind && object["metadata"]["name"] == id.name)
        {
            let (lane, wave) = annotations::place(object).unwrap_or_default();
            let wave = *moved.insert(wave.0.saturating_add(by));
            object.put(
                &["metadata", "annotations", SYNC_WAVE],
                if lane.is_default() { wave.to_string() } else { format!("{lane}/{wave}") },
            );
        }
        moved.inspect(|_| self.open(&open, workspace))
    }

    /// The same object in the learner's cluster and in the other.
    pub fn compare(&self, pattern: &ObjectPattern) -> [Option<Object>; 2] {
        let (catalog, sims) = (Catalog::builtin(), [Some(&self.sim), self.comparison_cluster.as_ref()]);
        sims.map(|sim| sim?.everything().into_iter().find(|object| pattern.matches(object.id(), &catalog)))
    }

    pub fn judge(&mut self, scene: &Scene, workspace: &Workspace) -> Option<Judgement> {
        let begun = workspace
            .app_names()
            .into_iter()
            .filter_map(|app| workspace.direct().operation(app))
            .filter(|operation| operation.is_under_way() || operation.has_ended());
        self.operations
            .extend(begun.map(|operation| (operation.plan.app.name.clone(), operation.journal.entry.clone())));
        if !self.operations.is_empty() && !std::mem::replace(&mut self.has_comparison_begun, true) {
            self.delete_all_at_once(scene);
        }
        let (objects, history) = (self.sim.everything(), self.sim.history());
        let facts = Facts {
            objects: &objects,
            history: history.get(self.past..).unwrap_or_default(),
            operations: &self.operations,
            catalog: &workspace.catalog(),
        };
        let mistake = scene.mistakes.iter().position(|mistake| mistake.when.iter().all(|check| check.0.holds(&facts)));
        let unmet = scene.goal.iter().find(|goal| !goal.0.check.holds(&facts));
        let is_at_rest = !self.operations.is_empty() && workspace.running_apps().is_empty();
        self.unmet = unmet.filter(|_| is_at_rest).map(|goal| goal.0.words.clone());
        if unmet.is_none() { Some(Judgement::Passed) } else { mistake.map(Judgement::Missed) }
    }

    fn delete_all_at_once(&self, scene: &Scene) {
        let Some(comparison_cluster) = self.comparison_cluster.clone() else { return };
        let to_delete: Vec<Object> =
            scene.compare.iter().filter_map(|pattern| self.compare(&pattern.0)[1].clone()).collect();
        tokio::spawn(async move {
            let api = ClusterHandle::new(comparison_cluster);
            futures::future::join_all(to_delete.iter().map(|object| seed::delete(&api, object))).await;
        });
    }
}
