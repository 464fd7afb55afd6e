//! Ordering mistakes that show in the manifests alone.

mod controllers;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Plan, StepRef};
use crate::model::annotations::{self, DEPENDS_ON_APP, DEPENDS_ON_PROJECT};
use crate::model::app::Rules;
use crate::model::app_definitions::Platform;
use crate::model::{AppName, Diagnostic, GroupKind, JsonExt, Manifest, ObjectId, Wave, kinds, pod_spec, text};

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
    by_id: HashMap<&'a ObjectId, Placed<'a>>,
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

    fn remedy(&self, provider: Placed<'a>, user: Placed<'a>) -> String {
        match () {
            () if provider.at.app != user.at.app && self.order(provider, user) == Order::After => {
                format!(
                    "move {} to the app {}, or reverse the order of the two apps",
                    provider.manifest.id.short(),
                    user.at.app
                )
            }
            () if provider.at.app != user.at.app => {
                format!("have {} depend on {}, with depends-on-app", user.at.app, provider.at.app)
            }
            () if provider.manifest.lane != user.manifest.lane => {
                format!("add {} to its sync-wave-depends", provider.manifest.lane)
            }
            () => format!("move {} to {} or earlier", provider.manifest.id.short(), self.place(user, user)),
        }
    }
}

impl Placed<'_> {
    fn mistake(self, rule: &'static str, message: String, fix: impl Into<String>) -> Finding {
        Finding {
            app: self.at.app.clone(),
            rule,
            is_mistake: true,
            diagnostic: self.manifest.diagnostic(message).fix(fix),
        }
    }
}

pub fn check(graph: &Plan) -> Vec<Finding> {
    let steps = graph.steps().into_iter().filter_map(|at| Some((at, graph.step(at)?)));
    let all: Vec<Placed<'_>> = steps
        .flat_map(|(at, step)| {
            step.items.iter().filter_map(move |item| Some(Placed { at, manifest: item.manifest()? }))
        })
        .collect();
    let by_id = all.iter().rev().map(|placed| (&placed.manifest.id, *placed)).collect();
    let scan = LintScan { graph, all, by_id, behind: RefCell::default() };
    [needs(&scan), controllers::check(&scan), duplicates(&scan), claims(&scan), argo_cd(&scan)].concat()
}

/// What must exist for the object to be accepted or to start.
fn requirements(manifest: &Manifest, crds: &HashMap<GroupKind, &ObjectId>) -> Vec<ObjectId> {
    let id = &manifest.id;
    let mut needed: Vec<ObjectId> = crds.get(&id.kind).map(|crd| (*crd).clone()).into_iter().collect();
    needed.extend((!id.namespace.is_empty()).then(|| ObjectId::of_namespace(&id.namespace)));
    if let Some(template) = pod_spec::template_of(manifest).filter(|_| id.kind.kind != "CronJob") {
        let spec = &template["spec"];
        needed.extend(pod_spec::config_uses(manifest).into_iter().filter(|used| !used.is_optional).map(|used| used.id));
        needed.push(ObjectId::new(kinds::SERVICE_ACCOUNT, &id.namespace, spec.text("/serviceAccountName")));
        needed.extend(
            spec.list("/volumes").iter().map(|volume| {
                ObjectId::new(kinds::CLAIM, &id.namespace, volume.text("/persistentVolumeClaim/claimName"))
            }),
        );
    }
    needed
}

fn needs(scan: &LintScan<'_>) -> Vec<Finding> {
    let crds = scan
        .all
        .iter()
        .filter(|placed| placed.manifest.id.kind == kinds::CRD)
        .map(|crd| (crd.manifest.defined_kind(), &crd.manifest.id))
        .collect();
    let (mut findings, mut told) = (Vec::new(), HashSet::new());
    for &user in &scan.all {
        let makes_its_namespace = |needed: &ObjectId| {
            scan.graph.app(&user.at.app).is_some_and(|plan| {
                plan.app.options.create_namespace == Some(true)
                    && *needed == ObjectId::of_namespace(&plan.app.namespace)
            })
        };
        for provider in requirements(user.manifest, &crds)
            .iter()
            .filter(|needed| !makes_its_namespace(needed))
            .filter_map(|needed| scan.by_id.get(needed).copied())
        {
            let fate = match scan.order(provider, user) {
                Order::Before => continue,
                Order::After => "so it will wait forever",
                Order::Unordered => "which it does not wait for",
            };
            if told.insert((&user.at.app, &provider.manifest.id)) {
                let message = format!(
                    "{} in {} needs {} from {}, {fate}",
                    user.manifest.id,
                    scan.place(user, user),
                    provider.manifest.id,
                    scan.place(provider, user)
                );
                findings.push(user.mistake("needs-later", message, scan.remedy(provider, user)));
            }
        }
    }
    findings
}

fn duplicates(scan: &LintScan<'_>) -> Vec<Finding> {
    let comparison_cluster = |&placed: &Placed<'_>| {
        let first = scan.by_id.get(&placed.manifest.id).filter(|first| {
            first.at.app != placed.at.app && first.manifest.is_tracked() && placed.manifest.is_tracked()
        })?;
        Some(placed.mistake(
            "shared-object",
            format!("{} is in both {} and {}", placed.manifest.id, first.at.app, placed.at.app),
            "remove it from one app's source",
        ))
    };
    scan.all.iter().filter_map(comparison_cluster).collect()
}

fn claims(scan: &LintScan<'_>) -> Vec<Finding> {
    let hooks =
        scan.all.iter().filter(|placed| placed.manifest.id.kind == kinds::CLAIM && placed.manifest.hook().is_some());
    let finding = |claim: &Placed<'_>| {
        let message =
            format!("{} is a hook, so every run will delete and recreate it, and lose its data", claim.manifest.id);
        claim.mistake("claim-as-hook", message, "drop the hook annotation and give it a negative sync wave")
    };
    hooks.map(finding).collect()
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
        (is_ours && told.insert((placed.at.app.clone(), cause)))
            .then(|| Finding::note(placed.at.app.clone(), "argocd-differs", placed.manifest.diagnostic(message)))
    };
    scan.all.iter().filter_map(difference).collect()
}

/// One note for all the edges between apps that Argo CD would not keep.
pub(super) fn unenforced(platform: &Platform) -> Vec<Finding> {
    let confirmations = |declared: &&crate::model::app_definitions::Declared| {
        !declared.apps.is_empty() || !declared.projects.is_empty() || declared.wave != Wave(0)
    };
    let tied: Vec<_> = platform
        .members
        .iter()
        .filter_map(|(name, member)| {
            Some((
                name,
                [&member.declared].into_iter().chain(platform.projects.get(&member.project)).find(confirmations)?,
            ))
        })
        .collect();
    let Some((first, declared)) = tied.first() else { return Vec::new() };
    let message = format!(
        "Argo CD would not keep the order of {}: it ignores depends-on and project waves, and waits for no child Application",
        text::some_of(tied.iter().map(|(name, _)| name), 3)
    );
    vec![Finding::note(
        (*first).clone(),
        "argocd-differs",
        Diagnostic { origin: declared.origin.clone(), ..Diagnostic::new(message) },
    )]
}
