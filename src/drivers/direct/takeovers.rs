//! Finds the objects of other tools that a plan would write to.

use std::collections::{BTreeMap, HashMap};

use super::plan_inputs::PlanInputs;
use crate::cluster::ClusterHandle;
use crate::drivers::settings::Settings;
use crate::model::{Diagnostic, Object, ObjectId, text};
use crate::plan::{AppPlan, Change, ProblemKind};
use crate::safety::managers::{ArgoCdClaims, Manager};

/// Without `--adopt` each such tool is a problem. With it, the plan says how to make that tool let go.
pub async fn check(api: &ClusterHandle, settings: &Settings, inputs: &PlanInputs, plan: &mut AppPlan) {
    let written = plan.items().filter(|item| item.change() != Change::Unchanged);
    let written: HashMap<ObjectId, Object> =
        written.filter_map(|item| Some((item.id.clone(), item.overwritten()?.clone()))).collect();
    let claims = if written.values().any(ArgoCdClaims::may_claim) {
        ArgoCdClaims::read(api, &inputs.applications).await
    } else {
        ArgoCdClaims::default()
    };
    let mut managed: BTreeMap<Manager, Vec<&ObjectId>> = BTreeMap::new();
    for item in plan.steps.iter_mut().flat_map(|step| &mut step.items) {
        let live = written.get(&item.id);
        if let Some((live, manager)) = live.and_then(|live| Some((live, claims.manager(live)?))) {
            item.note_takeover_from(&manager.to_string());
            managed.entry(manager).or_default().push(live.id());
        }
    }
    for (manager, ids) in managed {
        let ids = text::some_of(ids, 5);
        if settings.adopt {
            plan.warnings
                .push(Diagnostic::new(format!("this takes {ids} over from {manager}")).fix(manager.retirement()));
        } else {
            let problem = Diagnostic::new(format!("{manager} manages {ids}"));
            plan.problems
                .push(ProblemKind::Identity.with(problem.fix("change it there, or add --adopt to take it over")));
        }
    }
}
