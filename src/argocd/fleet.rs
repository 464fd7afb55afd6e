//! Every Application that can be seen, with the projects, sets and settings around them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{Application, ties};
use crate::cluster::Sight;
use crate::cluster::inventory::Inventory;
use crate::model::{AppName, Diagnostic, GroupKind, JsonExt, Object, ObjectId, Scope, kinds, text, tracking};

const KINDS: [GroupKind; 3] = [kinds::APPLICATION, kinds::APP_PROJECT, kinds::APPLICATION_SET];

#[derive(Debug, Default)]
pub struct Fleet {
    pub inventory: Inventory,
    pub apps: BTreeMap<AppName, Arc<Application>>,
    /// For an Application or ApplicationSet, the Application that deploys it.
    parents: HashMap<ObjectId, ObjectId>,
    names: HashMap<ObjectId, AppName>,
}

impl Fleet {
    /// What to list, given what has been. `fallback` is for a user who may not list everywhere.
    pub fn wanted(inventory: &Inventory, fallback: &[String]) -> BTreeSet<Scope> {
        let mut scopes = BTreeSet::new();
        for kind in KINDS.into_iter().filter(|kind| inventory.catalog.get(kind).is_some()) {
            let everywhere = Scope::new(kind.clone(), "");
            scopes.extend(
                fallback
                    .iter()
                    .filter(|_| inventory.unseen.contains(&everywhere))
                    .map(|namespace| Scope::new(kind.clone(), namespace)),
            );
            scopes.insert(everywhere);
        }
        let homes: BTreeSet<&str> = inventory.of_kind(&kinds::APPLICATION, "").map(tracking::home).collect();
        scopes.extend(
            homes.into_iter().flat_map(|home| [kinds::CONFIG_MAP, kinds::POD].map(|kind| Scope::new(kind, home))),
        );
        scopes
    }

    pub fn new(inventory: Inventory) -> Self {
        let mut fleet = Self::default();
        for object in inventory.of_kind(&kinds::APPLICATION, "") {
            let app = Application::new(object.clone(), &inventory.destinations);
            // Two installations may each have an app of one name.
            let name =
                if fleet.apps.contains_key(&app.name) { tracking::app_name(object.id(), "") } else { app.name.clone() };
            let children = app.resources.iter().filter(|resource| {
                app.elsewhere.is_none() && KINDS.contains(&resource.id.kind) && resource.id != *object.id()
            });
            fleet.parents.extend(children.map(|child| (child.id.clone(), object.id().clone())));
            fleet.names.insert(object.id().clone(), name.clone());
            fleet.apps.insert(name, Arc::new(app));
        }
        for child in inventory.all().filter(|object| KINDS.contains(&object.id().kind)) {
            if let Some(parent) = child
                .app()
                .and_then(|app| fleet.apps.get(app))
                .filter(|parent| parent.elsewhere.is_none() && parent.object.id() != child.id())
            {
                fleet.parents.insert(child.id().clone(), parent.object.id().clone());
            }
        }
        fleet.inventory = inventory;
        for (name, ties) in ties::resolve(&fleet) {
            fleet.apps.entry(name).and_modify(|app| Arc::make_mut(app).ties = ties);
        }
        fleet
    }

    /// By its full name, or by the name of its object where only one has that.
    pub fn find(&self, name: &AppName) -> Option<(&AppName, &Arc<Application>)> {
        let is_called = |id: &ObjectId| id.name == name.as_str() || tracking::app_name(id, "") == *name;
        let mut namesakes = self.apps.iter().filter(|(_, app)| is_called(app.object.id()));
        self.apps.get_key_value(name).or_else(|| namesakes.next().filter(|_| namesakes.next().is_none()))
    }

    /// The Application that manages, in this cluster, what we would run under this name.
    pub fn claimant(&self, name: &AppName, destination: &str) -> Option<&Arc<Application>> {
        let is_it = |app: &&Arc<Application>| {
            app.name == *name || (app.object.id().name == name.as_str() && app.destination() == destination)
        };
        self.apps.values().filter(|app| app.elsewhere.is_none()).find(is_it)
    }

    /// Why we may not write that app ourselves just now.
    pub fn objection_to_direct(&self, name: &AppName, destination: &str) -> Option<Diagnostic> {
        let claimant = self.claimant(name, destination);
        let has_keepers = claimant.is_some_and(|app| !self.keepers(&app.object).is_empty());
        let outage = self.outage(&kinds::APPLICATION).or(self.outage(&kinds::APPLICATION_SET).filter(|_| has_keepers));
        match outage {
            Some(why) => {
                Some(Diagnostic::new(format!("cannot tell whether Argo CD manages {name}: {why}")).fix("try again"))
            }
            None => self.contention(claimant?),
        }
    }

    /// A list that failed for another reason than a missing permission, which would last.
    pub fn outage(&self, kind: &GroupKind) -> Option<String> {
        let is_undiscovered = self.inventory.catalog.unavailable.contains(&*kind.group);
        let mut errors = self.inventory.errors.iter();
        let failure = errors.find(|(scope, error)| scope.kind == *kind && !error.cause.is_refusal());
        let why = match failure {
            Some((_, error)) => error.gist(),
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

    pub fn project(&self, app: &Application) -> Sight<'_> {
        self.inventory.see(&ObjectId::new(
            kinds::APP_PROJECT,
            tracking::home(&app.object),
            app.json().text("/spec/project"),
        ))
    }

    /// The ApplicationSet or the parent that writes this object, whatever writes that, and so on.
    pub fn keepers(&self, object: &Object) -> Vec<ObjectId> {
        let keeper = |id: &ObjectId| {
            let owners = self
                .inventory
                .see(id)
                .object()
                .map(|object| object.json().list("/metadata/ownerReferences"))
                .unwrap_or_default();
            let set = owners.iter().find(|owner| owner.text("/kind") == "ApplicationSet");
            set.map(|set| ObjectId::new(kinds::APPLICATION_SET, &id.namespace, set.text("/name")))
                .or_else(|| self.parents.get(id).cloned())
        };
        let mut seen = BTreeSet::from([object.id().clone()]);
        std::iter::successors(keeper(object.id()), keeper).take_while(|id| seen.insert(id.clone())).collect()
    }

    pub fn no_such_app(&self, name: &AppName) -> Diagnostic {
        let namesakes: Vec<&AppName> =
            self.apps.iter().filter(|(_, app)| app.object.id().name == name.as_str()).map(|(name, _)| name).collect();
        let fix = match text::nearest(name.as_str(), self.apps.keys().map(AppName::as_str)) {
            _ if !namesakes.is_empty() => format!("use one of {}", text::some_of(namesakes, 5)),
            Some(near) => format!("did you mean {near}?"),
            None => self.blind_spot().unwrap_or("run wavedeck status to list the apps".into()),
        };
        Diagnostic::new(format!("no Application {name} can be seen")).fix(fix)
    }

    /// Says so when some Applications may be out of sight.
    pub fn blind_spot(&self) -> Option<String> {
        let is_partial = self.inventory.unseen.contains(&Scope::new(kinds::APPLICATION, ""));
        self.outage(&kinds::APPLICATION).or(is_partial.then(|| {
            "cannot see Argo CD's Applications in every namespace; -n or --argocd-namespace names one to look in".into()
        }))
    }
}
