//! Every Application that can be seen, with the projects, sets and settings around them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::application::{ARGO_CD_KINDS, short};
use super::{Application, badges, declared_relations};
use crate::cluster::Lookup;
use crate::cluster::inventory::Inventory;
use crate::model::{AppName, Diagnostic, GroupKind, JsonExt, Object, ObjectId, WatchScope, kinds, text, tracking};

#[derive(Debug, Default)]
pub struct ApplicationIndex {
    pub inventory: Inventory,
    pub apps: BTreeMap<AppName, Arc<Application>>,
    /// In another cluster: the Applications of the home cluster, where those for this one count as being for here.
    pub hub: Option<Box<ApplicationIndex>>,
    /// For an Application or ApplicationSet, the Application that deploys it.
    parents: HashMap<ObjectId, ObjectId>,
    names: HashMap<ObjectId, AppName>,
    /// By the name of the object, which several namespaces may share.
    namesakes: HashMap<String, Vec<AppName>>,
}

impl ApplicationIndex {
    /// Where the Applications, projects and sets are to be listed, given what has been. `fallback` is for a user who
    /// may not list everywhere.
    pub fn definition_scopes(inventory: &Inventory, fallback: &[String]) -> BTreeSet<WatchScope> {
        let mut scopes = BTreeSet::new();
        for kind in ARGO_CD_KINDS.into_iter().filter(|kind| inventory.catalog.get(kind).is_some()) {
            let everywhere = WatchScope::new(kind.clone(), "");
            scopes.extend(
                fallback
                    .iter()
                    .filter(|_| inventory.unseen.contains(&everywhere))
                    .map(|namespace| WatchScope::new(kind.clone(), namespace)),
            );
            scopes.insert(everywhere);
        }
        scopes
    }

    /// Those, and the settings and pods of each installation.
    pub fn wanted(&self, fallback: &[String]) -> BTreeSet<WatchScope> {
        let mut scopes = Self::definition_scopes(&self.inventory, fallback);
        let homes: BTreeSet<&str> = self.apps.values().map(|app| &*app.overview.controller_namespace).collect();
        scopes.extend(
            homes.into_iter().flat_map(|home| [kinds::CONFIG_MAP, kinds::POD].map(|kind| WatchScope::new(kind, home))),
        );
        scopes
    }

    /// What has not changed is taken over from the `earlier` index, and not read again.
    pub fn new(inventory: Inventory, earlier: &Self) -> Self {
        let (mut index, mut has_new_relations) = (Self::default(), false);
        for object in inventory.of_kind(&kinds::APPLICATION, "") {
            let known = earlier.names.get(object.id()).and_then(|name| earlier.apps.get(name));
            let app = match known {
                Some(known) if known.object.version() == object.version() => known.clone(),
                _ => {
                    let mut whole = Application::new(object.unpacked(), &inventory.destinations);
                    (whole.overview.badge, whole.overview.steps) = (badges::application(&whole), whole.count_waves());
                    whole.overview.states = [format!("{:?}", whole.health()), whole.sync_status().to_owned()];
                    whole.overview.last_sync = whole.started_at().map(|at| (at, short(&whole.operation_revisions())));
                    let mut app = whole.with_object(object.clone());
                    match known.filter(|known| relates_alike(known, &app)) {
                        Some(known) => app.relations.clone_from(&known.relations),
                        None => has_new_relations = true,
                    }
                    Arc::new(app)
                }
            };
            // Two installations may each have an app of one name.
            let name =
                if index.apps.contains_key(&app.name) { tracking::app_name(object.id(), "") } else { app.name.clone() };
            if app.other_cluster.is_none() {
                index.parents.extend(app.overview.children.iter().map(|child| (child.clone(), object.id().clone())));
            }
            index.names.insert(object.id().clone(), name.clone());
            index.namesakes.entry(object.id().name.clone()).or_default().push(name.clone());
            index.apps.insert(name, app);
        }
        for child in ARGO_CD_KINDS.iter().flat_map(|kind| inventory.of_kind(kind, "")) {
            let parent = child.app().and_then(|app| index.apps.get(app));
            if let Some(parent) =
                parent.filter(|parent| parent.other_cluster.is_none() && parent.object.id() != child.id())
            {
                index.parents.insert(child.id().clone(), parent.object.id().clone());
            }
        }
        index.inventory = inventory;
        if has_new_relations || index.apps.len() != earlier.apps.len() || !index.has_same_projects_and_sets(earlier) {
            let parent_of = |app: &Application| {
                index.managing_parents(&app.object).iter().find_map(|parent| index.name_of(parent)).cloned()
            };
            for (name, relations) in declared_relations::resolve(&index.apps, &index.inventory, parent_of) {
                if let Some(app) = index.apps.get_mut(&name).filter(|app| app.relations != relations) {
                    Arc::make_mut(app).relations = relations;
                }
            }
        }
        index
    }

    fn has_same_projects_and_sets(&self, other: &Self) -> bool {
        [kinds::APP_PROJECT, kinds::APPLICATION_SET].iter().all(|kind| {
            let [ours, theirs] = [self, other].map(|index| index.inventory.of_kind(kind, "").collect::<Vec<_>>());
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .zip(theirs)
                    .all(|(ours, theirs)| ours.version() == theirs.version() || ours.same_content(theirs))
        })
    }

    /// By its full name, or by the name of its object where only one has that.
    pub fn find(&self, name: &AppName) -> Option<(&AppName, &Arc<Application>)> {
        let is_called = |id: &ObjectId| id.name == name.as_str() || tracking::app_name(id, "") == *name;
        let mut namesakes = self.apps.iter().filter(|(_, app)| is_called(app.object.id()));
        self.apps.get_key_value(name).or_else(|| namesakes.next().filter(|_| namesakes.next().is_none()))
    }

    /// The Application that manages, in this cluster, what we would run under this name.
    pub fn application_managing(&self, name: &AppName, destination: &str) -> Option<&Arc<Application>> {
        self.with_hub().find_map(|index| index.own_application_managing(name, destination))
    }

    pub fn with_hub(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.hub.as_deref())
    }

    fn own_application_managing(&self, name: &AppName, destination: &str) -> Option<&Arc<Application>> {
        let is_it = |app: &&Arc<Application>| {
            app.name == *name || (app.object.id().name == name.as_str() && app.destination() == destination)
        };
        let mut candidates: Vec<&AppName> =
            self.namesakes.get(name.as_str()).into_iter().flatten().chain([name]).collect();
        candidates.sort();
        candidates
            .into_iter()
            .filter_map(|name| self.apps.get(name))
            .filter(|app| app.other_cluster.is_none())
            .find(is_it)
    }

    /// Why we may not write that app ourselves just now.
    pub fn direct_sync_conflict(&self, name: &AppName, destination: &str) -> Option<Diagnostic> {
        self.with_hub().find_map(|index| index.own_conflict(name, destination))
    }

    fn own_conflict(&self, name: &AppName, destination: &str) -> Option<Diagnostic> {
        let application_managing = self.own_application_managing(name, destination);
        let has_parents = application_managing.is_some_and(|app| !self.managing_parents(&app.object).is_empty());
        let outage = self.outage(&kinds::APPLICATION).or(self.outage(&kinds::APPLICATION_SET).filter(|_| has_parents));
        match outage {
            Some(why) => {
                Some(Diagnostic::new(format!("cannot tell whether Argo CD manages {name}: {why}")).fix("try again"))
            }
            None => self.conflict(application_managing?),
        }
    }

    /// A list that failed for another reason than a missing permission, which would last.
    pub fn outage(&self, kind: &GroupKind) -> Option<String> {
        let is_undiscovered = self.inventory.catalog.unavailable.contains(&*kind.group);
        let mut errors = self.inventory.errors.iter();
        let failure = errors.find(|(scope, error)| scope.kind == *kind && !error.cause.is_refusal());
        let why = match failure {
            Some((_, error)) => error.summary(),
            None if is_undiscovered => format!("the API group {} is unavailable", kind.group),
            None => return None,
        };
        Some(format!("Argo CD's {}s cannot be listed ({why})", kind.kind))
    }

    pub(super) fn name_of(&self, id: &ObjectId) -> Option<&AppName> {
        self.names.get(id)
    }

    pub fn app_at(&self, id: &ObjectId) -> Option<&Application> {
        self.apps.get(self.name_of(id)?).map(|app| &**app)
    }

    pub fn project(&self, app: &Application) -> Lookup<'_> {
        self.inventory.lookup(&ObjectId::new(
            kinds::APP_PROJECT,
            &app.overview.controller_namespace,
            app.json().text("/spec/project"),
        ))
    }

    /// The ApplicationSet or the parent that writes this object, whatever writes that, and so on.
    pub fn managing_parents(&self, object: &Object) -> Vec<ObjectId> {
        let parent = |id: &ObjectId| {
            let owners = self
                .inventory
                .lookup(id)
                .object()
                .map(|object| object.metadata().list("/ownerReferences"))
                .unwrap_or_default();
            let set = owners.iter().find(|owner| owner.text("/kind") == "ApplicationSet");
            set.map(|set| ObjectId::new(kinds::APPLICATION_SET, &id.namespace, set.text("/name")))
                .or_else(|| self.parents.get(id).cloned())
        };
        let mut seen = BTreeSet::from([object.id().clone()]);
        std::iter::successors(parent(object.id()), parent).take_while(|id| seen.insert(id.clone())).collect()
    }

    pub fn no_such_app(&self, name: &AppName) -> Diagnostic {
        let namesakes: Vec<&AppName> =
            self.apps.iter().filter(|(_, app)| app.object.id().name == name.as_str()).map(|(name, _)| name).collect();
        let fix = match text::nearest(name.as_str(), self.apps.keys().map(AppName::as_str)) {
            _ if !namesakes.is_empty() => format!("use one of {}", text::some_of(namesakes, 5)),
            Some(near) => format!("did you mean {near}?"),
            None => self.visibility_warning().unwrap_or("run wavedeck status to list the apps".into()),
        };
        Diagnostic::new(format!("no Application {name} can be seen")).fix(fix)
    }

    /// Says so when some Applications may be out of sight.
    pub fn visibility_warning(&self) -> Option<String> {
        let is_partial = self.inventory.unseen.contains(&WatchScope::new(kinds::APPLICATION, ""));
        self.outage(&kinds::APPLICATION).or(is_partial.then(|| {
            "cannot see Argo CD's Applications in every namespace; -n or --argocd-namespace names one to look in".into()
        }))
    }
}

/// Whether two versions of an Application say the same of its project, its parent and its dependencies.
fn relates_alike(before: &Application, after: &Application) -> bool {
    let is_same = |field: &str| before.object.metadata()[field] == after.object.metadata()[field];
    (&before.name, &before.other_cluster) == (&after.name, &after.other_cluster)
        && (&before.overview.project, &before.overview.children) == (&after.overview.project, &after.overview.children)
        && ["uid", "annotations", "labels", "ownerReferences"].into_iter().all(is_same)
}
