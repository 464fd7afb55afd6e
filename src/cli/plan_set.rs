//! The plans of a run, and what stands in the way of each app.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::output;
use crate::model::id::ObjectPattern;
use crate::model::operation::OperationKind;
use crate::model::{AppName, Diagnostic};
use crate::plan::app_selection::Linked;
use crate::plan::{AppPlan, Plan, Problem, ProblemKind};
use crate::workspace::Workspace;

#[derive(Default)]
pub struct PlanSet {
    pub plans: Vec<Arc<AppPlan>>,
    /// Those of the plans, and those of the apps that have none.
    pub problems: Vec<(AppName, Problem)>,
    notes: Vec<Diagnostic>,
    /// The context of each app. Empty offline.
    clusters: BTreeMap<AppName, String>,
}

impl PlanSet {
    pub fn of(workspace: &Workspace, apps: &[AppName]) -> Self {
        let direct = workspace.direct();
        let mut planned = Self { notes: direct.source_notes(), ..Self::default() };
        for app in apps {
            let direct = workspace.direct_for(app);
            let Some(app_state) = direct.apps().get(app) else { continue };
            planned.clusters.insert(app.clone(), direct.cluster().to_owned());
            match direct.operation(app) {
                Some(operation) if app_state.failure.is_none() => {
                    planned.add(operation.plan.clone(), direct.notes(&operation.plan))
                }
                _ if app_state.failure.is_some() => {
                    // "The cluster" would be read as the home cluster.
                    let place = (direct.cluster() != workspace.direct().cluster())
                        .then(|| format!("{app} in {}: ", direct.cluster()));
                    let placed = |failure: &Diagnostic| Diagnostic {
                        message: format!("{}{}", place.clone().unwrap_or_default(), failure.message),
                        ..failure.clone()
                    };
                    planned.refuse(app, ProblemKind::Unseen, app_state.failure.as_ref().map(placed).iter())
                }
                _ => planned.refuse(app, ProblemKind::Input, app_state.source_errors.iter()),
            }
        }
        let holds_back_prunes = direct.prunes() && planned.plans.iter().any(|plan| !plan.kept.is_empty());
        for (app, reason) in direct.source().iter().flat_map(|source| &source.unread) {
            if holds_back_prunes {
                planned.problems.push((app.clone(), ProblemKind::Input.with(reason.clone())));
            } else {
                planned.notes.push(reason.clone());
            }
        }
        planned
    }

    pub fn offline(linked: &Linked, action: OperationKind, only: &[ObjectPattern], state_namespace: &str) -> Self {
        let findings =
            linked.findings.iter().filter(|_| action == OperationKind::Sync).map(|finding| &finding.diagnostic);
        let notes = linked.warnings.iter().chain(linked.unread.iter().map(|(_, reason)| reason)).chain(findings);
        let mut planned = Self { notes: notes.cloned().collect(), ..Self::default() };
        let siblings = if action == OperationKind::Sync { linked.siblings.clone() } else { Arc::default() };
        for (name, entry) in &linked.apps {
            match entry
                .content
                .as_ref()
                .map(|app| AppPlan::offline(app.clone(), &siblings, action, only, state_namespace))
            {
                Ok(plan) => {
                    let notes = plan.notes();
                    planned.add(Arc::new(plan), notes);
                }
                Err(errors) => planned.refuse(name, ProblemKind::Input, errors.iter()),
            }
        }
        planned
    }

    fn add(&mut self, plan: Arc<AppPlan>, notes: Vec<Diagnostic>) {
        self.problems.extend(plan.problems.iter().map(|problem| (plan.app.name.clone(), problem.clone())));
        self.notes.extend(notes);
        self.plans.push(plan);
    }

    fn refuse<'a>(&mut self, app: &AppName, kind: ProblemKind, reasons: impl Iterator<Item = &'a Diagnostic>) {
        self.problems.extend(reasons.map(|reason| (app.clone(), kind.with(reason.clone()))));
    }

    pub fn cluster_of(&self, app: &AppName) -> Option<&str> {
        self.clusters.get(app).map(String::as_str)
    }

    pub fn spans_clusters(&self) -> bool {
        self.clusters.values().collect::<HashSet<_>>().len() > 1
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> + Clone {
        self.problems.iter().map(|(_, problem)| problem)
    }

    /// Someone who may not write, or not yet, can still read the plan.
    pub fn unreadable(&self) -> impl Iterator<Item = &Problem> + Clone {
        self.problems().filter(|problem| !only_stops_writes(problem))
    }

    /// What keeps the plans from being complete, each once.
    pub fn errors(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        self.unreadable()
            .map(|problem| problem.diagnostic.to_string())
            .filter(|error| seen.insert(error.clone()))
            .collect()
    }

    /// Each once, in the order they came up.
    pub fn notes(&self, with_write_problems: bool) -> Vec<String> {
        let obstacles = self
            .problems()
            .filter(|problem| with_write_problems && only_stops_writes(problem))
            .map(|problem| &problem.diagnostic);
        let mut seen = HashSet::new();
        self.notes.iter().chain(obstacles).map(Diagnostic::to_string).filter(|note| seen.insert(note.clone())).collect()
    }

    pub fn warn(&self) {
        self.notes(false).iter().for_each(|note| output::warning(note));
    }

    pub fn graph(&self) -> Plan {
        Plan::new(self.plans.iter().cloned())
    }

    /// The app with a problem that keeps this one from starting, if there is one.
    pub fn blocker<'a>(&'a self, plan: &'a AppPlan) -> Option<&'a AppName> {
        let (mut pending, mut seen): (Vec<&AppName>, _) = (plan.app.relations.upstream().collect(), HashSet::new());
        while let Some(app) = pending.pop().filter(|_| !self.problems.is_empty()) {
            if self.problems.iter().any(|(broken, problem)| broken == app && problem.kind != ProblemKind::Checkout) {
                return Some(app);
            }
            pending.extend(
                self.plans
                    .iter()
                    .filter(|other| other.app.name == *app && seen.insert(app))
                    .flat_map(|other| other.app.relations.upstream()),
            );
        }
        None
    }
}

fn only_stops_writes(problem: &Problem) -> bool {
    matches!(problem.kind, ProblemKind::Permission | ProblemKind::Busy | ProblemKind::Checkout)
}
