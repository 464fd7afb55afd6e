//! Fits an app's manifests to a cluster: scope, namespace and tracking id.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::lanes::Lanes;
use super::placement::{own_namespace, placed};
use super::siblings::SiblingApps;
use super::{Problem, ProblemKind, config_rollout, hooks};
use crate::model::annotations::{TRACKING_ID, TrackingId};
use crate::model::catalog::KindInfo;
use crate::model::hook::{FOR_ANOTHER_ACTION, HookPhase, Role};
use crate::model::id::ObjectPattern;
use crate::model::operation::{OperationKind, OperationRecord, Verdict};
use crate::model::{
    App, AppName, Catalog, Diagnostic, GroupKind, Manifest, ObjectId, WatchScope, kinds, removed_apis, text,
};

#[derive(Clone, Debug)]
pub struct Targets {
    pub app: Arc<App>,
    pub siblings: Arc<SiblingApps>,
    pub lanes: Lanes,
    /// The operation that the hooks are made for: a new one, or one that is resumed.
    pub operation: OperationRecord,
    /// As written, to be kept for a delete that has no source.
    pub delete_hooks: Vec<Value>,
    /// Ready to send, each with the app's options behind its own.
    pub manifests: Vec<Arc<Manifest>>,
    /// The untracked Namespace that `CreateNamespace` makes if it is missing.
    pub namespace: Option<Arc<Manifest>>,
    /// Everything the source names, applied or not. None of it is pruned.
    pub declared: HashSet<ObjectId>,
    /// Only some manifests were asked for, so nothing is pruned.
    pub is_subset: bool,
    /// The source has changed since the last sync that succeeded.
    pub is_revised: bool,
    pub left_out: Vec<Arc<Manifest>>,
    /// Set for a rollback: what had left the source by its target revision, and was not pruned then.
    pub unpruned_then: Option<HashSet<ObjectId>>,
    /// Set for a diff of an app that Argo CD runs, whose objects are tracked to this name.
    pub name_in_argo_cd: Option<AppName>,
    /// Set for a sync of a revision that someone has rolled back.
    pub rolled_back: Option<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub problems: Vec<Problem>,
}

impl Targets {
    /// For a delete, the manifests are only its hooks.
    pub fn resolve(
        app: Arc<App>,
        siblings: Arc<SiblingApps>,
        catalog: &Catalog,
        only: &[ObjectPattern],
        operation: OperationRecord,
    ) -> Self {
        let crds = app
            .manifests
            .iter()
            .filter(|manifest| manifest.id.kind == kinds::CRD && !matches!(manifest.role, Role::Skipped(_)));
        let defined: HashMap<GroupKind, KindInfo> =
            crds.map(|crd| KindInfo::from_crd(&crd.body.json())).map(|info| (info.kind.clone(), info)).collect();
        let is_sync = operation.action == OperationKind::Sync;
        let (lanes, mistakes) = Lanes::declared(&app.manifests);
        // A delete has only the hooks, so lanes may be missing.
        let mut problems: Vec<Problem> =
            mistakes.into_iter().filter(|_| is_sync).map(|mistake| ProblemKind::Input.with(mistake)).collect();
        problems.extend(app.checkout_problem.clone().map(|problem| ProblemKind::Checkout.with(problem)));
        let mut warnings = Vec::new();
        let mut declared = HashSet::new();
        let mut by_id: BTreeMap<ObjectId, Manifest> = BTreeMap::new();

        for written in &app.manifests {
            let info = defined
                .get(&written.id.kind)
                .or(siblings.kinds.get(&written.id.kind))
                .or_else(|| catalog.get(&written.id.kind));
            let mut manifest = placed(written, info.is_none_or(|info| info.namespaced), &app);
            // Hooks that share a generateName are different hooks.
            while manifest.has_generated_name() && declared.contains(&manifest.id) {
                manifest.id.name.push_str("x-");
            }
            declared.insert(manifest.id.clone());
            if let Role::Skipped(why) = manifest.role {
                if why != FOR_ANOTHER_ACTION {
                    warnings.push(manifest.diagnostic(format!("{} is skipped: {why}", manifest.id)));
                }
                continue;
            }
            match (removed(&manifest), check_kind(&manifest, info, catalog)) {
                // With no cluster to ask, it may be for an older one.
                (Some(removal), _) if catalog.assumes_custom_kinds => warnings.push(removal),
                (removal, Err(problem)) => {
                    problems.push(removal.map_or(problem, |removal| ProblemKind::Input.with(removal)));
                    continue;
                }
                (_, Ok(())) => {}
            }
            if let Some(Manifest { id, origin: Some(first), .. }) = by_id.get(&manifest.id) {
                warnings.push(manifest.diagnostic(format!("{id} is also defined at {first}, and this one wins")));
                by_id.insert(manifest.id.clone(), manifest);
            } else {
                by_id.insert(manifest.id.clone(), manifest);
            }
        }
        // A rollback has no Secrets, which would make these warnings wrong.
        warnings.extend(config_rollout::stamp(&mut by_id).into_iter().filter(|_| operation.rollback.is_none()));
        mark_autoscaled(&mut by_id);
        let runs_on_delete = |manifest: &&Manifest| {
            manifest.hook().is_some_and(|hook| hook.phases.iter().any(|phase| phase.is_for_delete()))
        };
        let delete_hooks = by_id.values().filter(runs_on_delete).map(|manifest| manifest.body.json()).collect();

        // As in Argo CD, a partial sync runs no hooks.
        let is_chosen = |manifest: &Manifest, pattern: &ObjectPattern| {
            manifest.hook().is_none() && pattern.matches(&manifest.id, catalog)
        };
        for pattern in only.iter().filter(|pattern| !by_id.values().any(|manifest| is_chosen(manifest, pattern))) {
            let unmatched = Diagnostic::new(format!("--resource {pattern} matches no manifest other than a hook"));
            problems.push(ProblemKind::Input.with(unmatched.fix("see wavedeck plan for the names")));
        }
        let left_out = by_id
            .extract_if(.., |_, manifest| !only.is_empty() && !only.iter().any(|pattern| is_chosen(manifest, pattern)));
        let left_out = left_out.map(|(_, manifest)| Arc::new(manifest)).collect();

        let namespace = own_namespace(&app).filter(|namespace| is_sync && !by_id.contains_key(&namespace.id));
        declared.extend(namespace.iter().map(|namespace| namespace.id.clone()));
        let sent = by_id.into_values().flat_map(|manifest| match manifest.hook() {
            Some(_) => hooks::instances(&manifest, &operation),
            None => is_sync.then_some(manifest).into_iter().collect(),
        });
        Self {
            namespace: namespace.map(Arc::new),
            siblings,
            lanes,
            manifests: sent.map(|manifest| Arc::new(tracked(manifest, &app))).collect(),
            is_subset: !only.is_empty(),
            left_out,
            is_revised: false,
            rolled_back: None,
            unpruned_then: None,
            name_in_argo_cd: None,
            app,
            operation,
            delete_hooks,
            declared,
            warnings,
            problems,
        }
    }

    /// Takes over the results of the hooks that did their work in `earlier`. Those that only serve them are made again.
    pub fn inherit(&mut self, earlier: &OperationRecord) {
        let workers = self.manifests.iter().filter(|manifest| kinds::runs_to_completion(&manifest.id.kind));
        let results = workers
            .filter(|manifest| manifest.hook().is_some_and(|hook| hook.phases != [HookPhase::SyncFail]))
            .filter_map(|manifest| earlier.hooks.get_key_value(manifest.hook_key()?));
        let done = results.filter(|(_, hook)| hook.result == Some(Verdict::Succeeded));
        self.operation.hooks.extend(done.map(|(key, hook)| (key.clone(), hook.clone())));
    }

    /// Why a rollback leaves this object alone, although its revision does not have it.
    pub fn kept_by_rollback(&self, id: &ObjectId) -> Option<&'static str> {
        match self.unpruned_then.as_ref()? {
            _ if id.kind == kinds::SECRET => Some("a rollback leaves Secrets as they are"),
            unpruned => unpruned.contains(id).then_some("the sync of that revision left it too"),
        }
    }

    /// They stay declared, so none is pruned.
    pub fn skip_hooks(&mut self) {
        let hooks: Vec<_> = self.manifests.extract_if(.., |manifest| manifest.hook().is_some()).collect();
        if !hooks.is_empty() {
            let names = text::some_of(hooks.iter().map(|hook| hook.id.short()), 5);
            self.warnings.push(Diagnostic::new(format!("--skip-hooks leaves out {names}")));
        }
    }

    /// Each scope that a manifest is in, with the version to read it at.
    pub fn scopes(&self) -> BTreeMap<WatchScope, String> {
        self.manifests.iter().map(|manifest| (manifest.id.scope(), manifest.version().to_owned())).collect()
    }
}

fn mark_autoscaled(manifests: &mut BTreeMap<ObjectId, Manifest>) {
    let scalers = manifests.values().filter(|manifest| manifest.body.at(&["spec"]).has("scaleTargetRef"));
    let scalers: Vec<(String, Value)> =
        scalers.map(|scaler| (scaler.id.namespace.clone(), scaler.body.at(&["spec"]).json())).collect();
    for manifest in manifests.values_mut() {
        manifest.is_autoscaled =
            scalers.iter().any(|(namespace, spec)| *namespace == manifest.id.namespace && manifest.is_target_of(spec));
    }
}

fn removed(manifest: &Manifest) -> Option<Diagnostic> {
    let (version, kind) = (manifest.api_version(), &manifest.id.kind.kind);
    let removal = removed_apis::removal(version, kind)?;
    let message =
        format!("{} is a {kind} of {version}, which Kubernetes {} removed", manifest.id.name, removal.release);
    Some(manifest.diagnostic(message).fix(removal.fix()))
}

fn tracked(mut manifest: Manifest, app: &App) -> Manifest {
    let tracking = TrackingId::new(&app.name, &manifest.id, &app.namespace);
    manifest.body.put(&["metadata", "annotations", TRACKING_ID], tracking.to_string());
    manifest
}

fn check_kind(manifest: &Manifest, info: Option<&KindInfo>, catalog: &Catalog) -> Result<(), Problem> {
    let kind = &manifest.id.kind;
    let input = |message: String, fix: String| Err(ProblemKind::Input.with(manifest.diagnostic(message).fix(fix)));
    match info {
        Some(info) if info.serves(manifest.version()) => Ok(()),
        Some(info) => input(
            format!("{kind} is not served at version {}", manifest.version()),
            format!("use apiVersion {}", kind.api_version(info.versions.first().map_or("", String::as_str))),
        ),
        None if catalog.assumes(kind) || manifest.options.skip_missing_kind == Some(true) => Ok(()),
        None if catalog.unavailable.contains(&*kind.group) => {
            let message = format!("cannot see {kind}: the API group {} is unavailable", kind.group);
            Err(ProblemKind::Unseen.with(manifest.diagnostic(message).fix("check its APIService")))
        }
        None => input(format!("the kind {kind} is unknown to the cluster"), unknown_kind_fix(kind, catalog)),
    }
}

fn unknown_kind_fix(kind: &GroupKind, catalog: &Catalog) -> String {
    let same_group = catalog.kinds.keys().filter(|known| known.group == kind.group).map(|known| &*known.kind);
    if let Some(near) = text::nearest(&kind.kind, same_group) {
        return format!("did you mean {near}?");
    }
    let install = "add its CRD to the source, or set the sync option SkipDryRunOnMissingResource=true if an earlier wave installs it";
    let Some(known) = catalog.kinds.values().find(|known| known.kind.kind == kind.kind) else { return install.into() };
    let other = known.kind.api_version(known.versions.first().map_or("v1", String::as_str));
    format!(
        "did you mean apiVersion {other}?{}",
        if kinds::is_custom(&known.kind) { format!(" If not, {install}") } else { String::new() }
    )
}
