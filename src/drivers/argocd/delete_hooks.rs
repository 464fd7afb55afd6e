//! The PreDelete and PostDelete hooks of an Application. Argo CD's status says nothing of how they end.

use std::collections::{BTreeMap, BTreeSet};

use super::Application;
use crate::cluster::inventory::ClusterView;
use crate::health::gate::{self, Verdict};
use crate::model::hook::HookPhase;
use crate::model::{App, GroupKind, Object, ObjectId, WatchScope, kinds};

/// Argo CD keeps one of these on an Application whose source has hooks of that phase.
const FINALIZERS: [(HookPhase, &str); 2] = [
    (HookPhase::PreDelete, "pre-delete-finalizer.argocd.argoproj.io"),
    (HookPhase::PostDelete, "post-delete-finalizer.argocd.argoproj.io"),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeleteHook {
    pub phase: HookPhase,
    pub id: ObjectId,
}

impl std::fmt::Display for DeleteHook {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the {:?} hook {}", self.phase, self.id.short())
    }
}

/// The phases whose hooks have yet to finish.
pub fn phases(app: &Application) -> Vec<HookPhase> {
    let is_set = |finalizer: &str| app.object.finalizers().any(|name| name == finalizer);
    FINALIZERS.into_iter().filter(|(_, finalizer)| is_set(finalizer)).map(|(phase, _)| phase).collect()
}

/// Where hooks are likely to appear. Argo CD lists one only some time after it has made it, if at all.
pub fn scopes(app: &Application) -> Vec<WatchScope> {
    if phases(app).is_empty() || app.destination().is_empty() {
        return Vec::new();
    }
    let kinds = [kinds::JOB, kinds::POD, GroupKind::new("argoproj.io", "Workflow")];
    kinds.into_iter().map(|kind| WatchScope::new(kind, app.destination())).collect()
}

pub fn declared(source: &App) -> BTreeSet<DeleteHook> {
    let mut hooks = BTreeSet::new();
    for manifest in &source.manifests {
        let phases = manifest.hook().into_iter().flat_map(|hook| &hook.phases).filter(|phase| phase.is_for_delete());
        hooks.extend(phases.map(|phase| DeleteHook { phase: *phase, id: manifest.id.clone() }));
    }
    hooks
}

/// Those in these scopes that carry the app's tracking id, or that Argo CD lists.
pub fn live<'a>(
    app: &Application,
    view: ClusterView<'a>,
    scopes: &BTreeSet<WatchScope>,
) -> Vec<(DeleteHook, &'a Object)> {
    let objects =
        scopes.iter().filter(|_| app.is_shown_by(view)).flat_map(|scope| view.objects(&scope.kind, &scope.namespace));
    let is_its_own = |live: &&Object| {
        let is_labelled = live.label("app.kubernetes.io/instance") == Some(app.name.as_str());
        !live.has_owner() && (live.app() == Some(&app.name) || is_labelled || app.names(live.id()))
    };
    let hook = |live: &'a Object| {
        let phase = live.hook()?.phases.into_iter().find(|phase| phase.is_for_delete())?;
        Some((DeleteHook { phase, id: live.id().clone() }, live))
    };
    objects.filter(is_its_own).filter_map(hook).collect()
}

/// What has been seen of the hooks while a deletion was followed.
#[derive(Default)]
pub struct Results(BTreeMap<DeleteHook, Verdict>);

impl Results {
    /// Gives what there is to say of the hook now. A result stands while Argo CD removes the hook.
    pub fn observe(&mut self, hook: DeleteHook, live: &Object) -> String {
        let verdict = gate::judge_hook(live, None);
        let words = sentence(&hook, &verdict);
        if !matches!(verdict, Verdict::Wait { .. }) || !self.0.contains_key(&hook) {
            self.0.insert(hook, verdict);
        }
        words
    }

    pub fn failure(&self) -> Option<String> {
        let (hook, verdict) = self.0.iter().find(|(_, verdict)| matches!(verdict, Verdict::Fail(_)))?;
        Some(sentence(hook, verdict))
    }

    /// One sentence for each hook, and one for each of the `expected` phases of which none was seen.
    pub fn summary(&self, expected: &[HookPhase]) -> Vec<String> {
        let ended = self.0.iter().map(|(hook, verdict)| match verdict {
            Verdict::Wait { .. } => format!("the result of {hook} was not seen"),
            verdict => sentence(hook, verdict),
        });
        let unseen = expected.iter().filter(|phase| self.0.keys().all(|hook| hook.phase != **phase));
        ended.chain(unseen.map(|phase| format!("the result of its {phase:?} hooks was not seen"))).collect()
    }
}

pub fn sentence(hook: &DeleteHook, verdict: &Verdict) -> String {
    match verdict {
        Verdict::Pass(_) | Verdict::Excused(_) => format!("{hook} succeeded"),
        Verdict::Wait { .. } => format!("it waits for {hook}"),
        Verdict::Fail(reason) => format!("{hook} failed: {reason}"),
    }
}
