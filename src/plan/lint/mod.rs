//! Ordering mistakes that show in the manifests alone.

mod controllers;
mod needs;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Plan, StepRef};
use crate::model::annotations::{self, DEPENDS_ON_APP, DEPENDS_ON_PROJECT, LINT_IGNORE};
use crate::model::app::Rules;
use crate::model::app_definitions::Platform;
use crate::model::hook::{self, HelmAction, Role};
use crate::model::{AppName, Diagnostic, Manifest, ObjectId, Wave, kinds, text};

#[derive(Clone, Debug)]
pub struct Finding {
    pub app: AppName,
    pub rule: &'static str,
    /// False for what is worth knowing, but no mistake.
    pub is_mistake: bool,
    pub diagnostic: Diagnostic,
}

impl Finding {
    pub(super) fn note(app: AppName, rule: &'static str, diagnostic: Diagnostic) -> Self {
        Self { app, rule, is_mistake: false, diagnostic }
    }
}

/// A manifest in its step.
#[derive(Clone, Copy)]
struct Placed<'a> {
    at: &'a StepRef,
    manifest: &'a Manifest,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    /// Or in the same step.
    Before,
    After,
    Unordered,
}

struct LintScan<'a> {
    graph: &'a Plan,
    all: Vec<Placed<'a>>,
    /// In the order they are applied.
    by_id: HashMap<&'a ObjectId, Vec<Placed<'a>>>,
    behind: RefCell<HashMap<&'a StepRef, BTreeSet<&'a StepRef>>>,
}

impl<'a> LintScan<'a> {
    fn order(&self, first: Placed<'a>, second: Placed<'a>) -> Order {
        let leads = |from: &'a StepRef, to: &StepRef| {
            let in_one_lane = from.app == to.app
                && self.graph.step(from).map(|step| &step.lane) == self.graph.step(to).map(|step| &step.lane);
            if in_one_lane {
                from.index <= to.index
            } else {
                self.behind.borrow_mut().entry(from).or_insert_with(|| self.graph.behind(from)).contains(to)
            }
        };
        match () {
            () if leads(first.at, second.at) => Order::Before,
            () if leads(second.at, first.at) => Order::After,
            () => Order::Unordered,
        }
    }

    /// `Wave 1`, or `the app db` when seen from another app.
    fn place(&self, placed: Placed<'_>, seen_from: Placed<'_>) -> String {
        let title = || self.graph.step(placed.at).map(|step| step.title()).unwrap_or_default();
        if placed.at.app == seen_from.at.app { title() } else { format!("the app {}", placed.at.app) }
    }

    fn is_parent(&self, provider: Placed<'_>, user: Placed<'_>) -> bool {
        self.graph.app(&user.at.app).is_some_and(|plan| plan.app.relations.parent.as_ref() == Some(&provider.at.app))
    }

    fn remedy(&self, provider: Placed<'a>, user: Placed<'a>) -> String {
        match () {
            () if self.is_parent(provider, user) => {
                format!("give {} an earlier wave than the Application {}", provider.manifest.id.short(), user.at.app)
            }
            () if provider.at.app != user.at.app && self.order(provider, user) == Order::After => {
                format!(
                    "move {} to the app {}, or reverse the order of the two apps",
                    provider.manifest.id.short(),
                    user.at.app
                )
            }
            () if provider.at.app != user.at.app => {
                format!("have {} depend on {}, with {DEPENDS_ON_APP}", user.at.app, provider.at.app)
            }
            () if provider.manifest.lane != user.manifest.lane => {
                format!("add {} to its sync-wave-depends", provider.manifest.lane)
            }
            () => format!("move {} to {} or earlier", provider.manifest.id.short(), self.place(user, user)),
        }
    }
}

/// A mistake is what the manifests prove. What rests on a guess is a note.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Mistake,
    Note,
}

impl Level {
    fn sure_if(is_sure: bool) -> Self {
        if is_sure { Self::Mistake } else { Self::Note }
    }
}

const RULES: [&str; 8] = [
    "needs-later",
    "ahead-of-controller",
    "controller-deleted-first",
    "claim-as-hook",
    "shared-object",
    "expiring-job",
    "argocd-differs",
    "outside-dependency",
];

impl Placed<'_> {
    fn silences(self, rule: &str) -> bool {
        self.manifest.body.annotation(LINT_IGNORE).is_some_and(|rules| rules.split(',').any(|word| word.trim() == rule))
    }

    /// None if the object silences that rule.
    fn finding(self, level: Level, rule: &'static str, message: String, fix: impl Into<String>) -> Option<Finding> {
        (!self.silences(rule)).then(|| Finding {
            app: self.at.app.clone(),
            rule,
            is_mistake: level == Level::Mistake,
            diagnostic: self.manifest.diagnostic(message).fix(fix),
        })
    }
}

pub fn check(graph: &Plan) -> Vec<Finding> {
    let steps = graph.steps().into_iter().filter_map(|at| Some((at, graph.step(at)?)));
    let all: Vec<Placed<'_>> = steps
        .flat_map(|(at, step)| {
            step.items.iter().filter_map(move |item| Some(Placed { at, manifest: item.manifest()? }))
        })
        .collect();
    let mut by_id: HashMap<&ObjectId, Vec<Placed<'_>>> = HashMap::new();
    for placed in &all {
        by_id.entry(&placed.manifest.id).or_default().push(*placed);
    }
    let scan = LintScan { graph, all, by_id, behind: RefCell::default() };
    let checks = [needs::check, controllers::check, duplicates, claims, expiring_jobs, argo_cd, unknown_rules];
    checks.into_iter().flat_map(|check| check(&scan)).collect()
}

fn duplicates(scan: &LintScan<'_>) -> Vec<Finding> {
    let shared = |&placed: &Placed<'_>| {
        let first = scan.by_id.get(&placed.manifest.id)?.first().filter(|first| {
            first.at.app != placed.at.app
                && !first.silences("shared-object")
                && first.manifest.is_tracked()
                && placed.manifest.is_tracked()
        })?;
        placed.finding(
            Level::Mistake,
            "shared-object",
            format!("{} is in both {} and {}", placed.manifest.id, first.at.app, placed.at.app),
            "remove it from one app's source",
        )
    };
    scan.all.iter().filter_map(shared).collect()
}

fn claims(scan: &LintScan<'_>) -> Vec<Finding> {
    let runs_once = |placed: &Placed<'_>| {
        scan.graph.app(&placed.at.app).is_some_and(|plan| plan.app.is_first_install)
            && matches!(hook::role_in(&placed.manifest.body.metadata_only(), HelmAction::Upgrade), Ok(Role::Skipped(_)))
    };
    let hooks = scan.all.iter().filter(|placed| {
        placed.manifest.id.kind == kinds::CLAIM && placed.manifest.hook().is_some() && !runs_once(placed)
    });
    let finding = |claim: &Placed<'_>| {
        let message =
            format!("{} is a hook, so every run will delete and recreate it, and lose its data", claim.manifest.id);
        claim.finding(
            Level::Mistake,
            "claim-as-hook",
            message,
            "drop the hook annotation and give it a negative sync wave",
        )
    };
    hooks.filter_map(finding).collect()
}

fn expiring_jobs(scan: &LintScan<'_>) -> Vec<Finding> {
    let expires = |placed: &&Placed<'_>| {
        let Manifest { id, body, .. } = placed.manifest;
        id.kind == kinds::JOB
            && placed.manifest.hook().is_none()
            && !body.at(&["spec", "ttlSecondsAfterFinished"]).is_null()
    };
    let finding = |job: &Placed<'_>| {
        let message = format!(
            "{} has a TTL, so it is deleted once it has finished, and the next sync runs it again",
            job.manifest.id
        );
        job.finding(
            Level::Note,
            "expiring-job",
            message,
            "remove ttlSecondsAfterFinished, or make it a hook if it should run every time",
        )
    };
    scan.all.iter().filter(expires).filter_map(finding).collect()
}

fn unknown_rules(scan: &LintScan<'_>) -> Vec<Finding> {
    let finding = |placed: &Placed<'_>| {
        let mut words = placed.manifest.body.annotation(LINT_IGNORE)?.split(',').map(str::trim);
        let unknown = words.find(|word| !RULES.contains(word))?;
        let message = format!("{LINT_IGNORE} names {unknown:?}, which is no rule");
        placed.finding(Level::Note, "unknown-rule", message, format!("use one of {}", RULES.join(", ")))
    };
    scan.all.iter().filter_map(finding).collect()
}

/// Where Argo CD would order these manifests differently. One note for each app and cause.
fn argo_cd(scan: &LintScan<'_>) -> Vec<Finding> {
    let mut told = HashSet::new();
    let difference = |placed: &Placed<'_>| {
        let Manifest { id, body, lane, wave, options, .. } = placed.manifest;
        let (cause, message) = if !lane.is_default() {
            (
                "lane",
                format!(
                    "Argo CD knows no lanes: it reads the wave {lane}/{wave} of {id} as {}",
                    annotations::wave_in_argo_cd(&body.metadata_only())
                ),
            )
        } else if options.prune_first == Some(true) {
            ("prune", format!("Argo CD ignores PruneFirst=true, and would prune {id} among the applies"))
        } else if id.kind == kinds::APPLICATION
            && [DEPENDS_ON_APP, DEPENDS_ON_PROJECT].iter().any(|key| body.annotation(key).is_some())
        {
            (
                "depends",
                format!(
                    "nothing enforces the dependencies of {id} when it is applied as an object; only its wave counts"
                ),
            )
        } else {
            return None;
        };
        let is_ours = scan.graph.app(&placed.at.app)?.app.run_policy.rules == Rules::Wavedeck;
        (is_ours && !placed.silences("argocd-differs") && told.insert((placed.at.app.clone(), cause)))
            .then(|| Finding::note(placed.at.app.clone(), "argocd-differs", placed.manifest.diagnostic(message)))
    };
    scan.all.iter().filter_map(difference).collect()
}

/// One note for all the edges between apps that Argo CD would not keep.
pub(super) fn unenforced(platform: &Platform) -> Vec<Finding> {
    let has_order = |declared: &&crate::model::app_definitions::Declared| {
        (!declared.apps.is_empty() || !declared.projects.is_empty() || declared.wave != Wave(0))
            && !declared.silences("argocd-differs")
    };
    let tied: Vec<_> = platform
        .members
        .iter()
        .filter_map(|(name, member)| {
            Some((name, [&member.declared].into_iter().chain(platform.projects.get(&member.project)).find(has_order)?))
        })
        .collect();
    let Some((first, declared)) = tied.first() else { return Vec::new() };
    let message = format!(
        "Argo CD would not keep the order of {}: it waits for no child Application, and knows neither depends-on nor project waves",
        text::some_of(tied.iter().map(|(name, _)| name), 3)
    );
    vec![Finding::note(
        (*first).clone(),
        "argocd-differs",
        Diagnostic { origin: declared.origin.clone(), ..Diagnostic::new(message) },
    )]
}
