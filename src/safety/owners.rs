//! Which app has which object, by our records and by Argo CD's Applications.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::managers;
use super::usage::Usage;
use crate::cluster::inventory::Inventory;
use crate::model::annotations::CREATED_BY;
use crate::model::record::Record;
use crate::model::relations::OrphanRule;
use crate::model::tracking::{self, Tracking};
use crate::model::{AppName, JsonExt, Object, ObjectId, Uid, WatchScope, fields, kinds};

/// Whether an object is still in the source of the app that tracks it, or in that of another app.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InSource {
    Present,
    Absent,
    /// A part of the source could not be read, and may hold it.
    Unknown,
    /// This run does not have that app's source.
    NotRead,
}

pub type SourceLookup<'a> = &'a (dyn Fn(&AppName, &ObjectId) -> InSource + Sync);

/// What is known of the apps, ours and Argo CD's.
pub struct Owners<'a> {
    pub inventory: &'a Inventory,
    pub(super) usage: Usage<'a>,
    pub(super) source: SourceLookup<'a>,
    /// Each with its destination namespace, where that is known.
    pub(super) apps: BTreeMap<AppName, String>,
    /// False when a record or an Application may be out of sight.
    pub(super) sees_all_apps: bool,
    /// Each with the way that its installation tracks.
    argo_cd_apps: BTreeMap<AppName, Tracking>,
    installations: Vec<Tracking>,
    /// Where the records and the Applications say that each app has objects.
    places: Vec<(AppName, WatchScope)>,
    /// The apps that wavedeck made a namespace for, and so knows the end of.
    once_ours: BTreeSet<AppName>,
    recorded: BTreeSet<AppName>,
    pub(super) unpruned: HashSet<Uid>,
    /// What an Application has in its source, or may have while Argo CD cannot read that.
    pub(super) listed_by: HashMap<ObjectId, AppName>,
    pub created: BTreeMap<Uid, AppName>,
    /// Each with a pattern for the namespaces that it holds in.
    pub(super) ignored: Vec<(String, OrphanRule)>,
}

/// Each AppProject's rules, for each namespace that it or one of its Applications deploys to.
fn ignored_by_projects(inventory: &Inventory) -> Vec<(String, OrphanRule)> {
    let mut projects: Vec<(&Object, Vec<OrphanRule>, BTreeSet<String>)> = Vec::new();
    for project in inventory.of_kind(&kinds::APP_PROJECT, "") {
        let rules = OrphanRule::of_project(project.json());
        if !rules.is_empty() {
            let destinations = project.json().list("/spec/destinations").iter();
            projects.push((project, rules, destinations.map(|it| it.text("/namespace").into()).collect()));
        }
    }
    if projects.is_empty() {
        return Vec::new();
    }
    for application in inventory.of_kind(&kinds::APPLICATION, "").map(Object::unpacked) {
        let spec = &application.json()["spec"];
        for (.., places) in projects.iter_mut().filter(|(project, ..)| spec.text("/project") == project.id().name) {
            places.insert(spec.text("/destination/namespace").into());
        }
    }
    let mut ignored = Vec::new();
    for (_, rules, mut places) in projects {
        places.extend(places.is_empty().then(|| "*".into()));
        for rule in rules {
            ignored.extend(places.iter().map(|place| (place.clone(), rule.clone())));
        }
    }
    ignored
}

impl<'a> Owners<'a> {
    pub fn new(inventory: &'a Inventory, source: SourceLookup<'a>, state_namespace: &str) -> Self {
        let with_hub = || [inventory].into_iter().chain(inventory.hub.as_deref());
        let sees_all_apps = inventory.has_listed(&kinds::CONFIG_MAP, state_namespace)
            && with_hub().all(|listed| listed.has_listed(&kinds::APPLICATION, ""));
        let stored = inventory.of_kind(&kinds::CONFIG_MAP, "").filter(|stored| Record::is_stored_in(stored));
        let recorded: BTreeSet<AppName> = stored.map(Record::app_of).collect();
        let apps = recorded.iter().map(|app| (app.clone(), String::new())).collect();
        let mut installations: Vec<Tracking> =
            with_hub().flat_map(Inventory::argo_cd_settings).map(|settings| Tracking::of(Some(settings))).collect();
        installations.extend(installations.is_empty().then(|| Tracking::of(None)));
        let (argo_cd_apps, unpruned, created, ignored, places) = Default::default();
        let once_ours = inventory
            .of_kind(&kinds::NAMESPACE, "")
            .filter_map(|namespace| namespace.annotation(CREATED_BY))
            .map(AppName::from_cluster)
            .collect();
        let mut owners = Self {
            inventory,
            usage: Usage::new(inventory),
            listed_by: HashMap::new(),
            source,
            apps,
            sees_all_apps,
            argo_cd_apps,
            installations,
            recorded,
            unpruned,
            created,
            ignored,
            places,
            once_ours,
        };
        for record in inventory.records() {
            owners.created.extend(record.created_namespaces.into_values().map(|uid| (uid, record.app.clone())));
            owners
                .ignored
                .extend(record.relations.ignored_orphans.into_iter().map(|rule| (record.namespace.clone(), rule)));
            owners.unpruned.extend(record.unpruned);
            owners.places.extend(record.scopes.into_iter().map(|scope| (record.app.clone(), scope)));
            owners.apps.insert(record.app, record.namespace);
        }
        for listed in with_hub() {
            for application in listed.of_kind(&kinds::APPLICATION, "") {
                owners.add_application(&application.unpacked(), listed);
            }
        }
        let elsewhere: Vec<&AppName> = inventory
            .all()
            .filter(|object| owners.is_managed_from_another_cluster(object))
            .filter_map(Object::app)
            .collect();
        for app in elsewhere {
            owners.apps.entry(app.clone()).or_default();
        }
        owners.ignored.extend(ignored_by_projects(inventory));
        owners
    }

    /// One for another cluster has no objects here, but a name of its may still be in use.
    fn add_application(&mut self, application: &Object, listed_in: &Inventory) {
        let (json, home) = (application.json(), tracking::home(application));
        let is_here = listed_in.destinations.foreign(&json["spec"]["destination"]).is_none();
        let settings = listed_in.lookup(&ObjectId::new(kinds::CONFIG_MAP, home, tracking::SETTINGS)).object();
        // Until the controller has said where it runs, either name may be the one in use.
        let unsure = json.text("/status/controllerNamespace").is_empty().then_some("");
        for name in [home].into_iter().chain(unsure).map(|home| tracking::app_name(application.id(), home)) {
            let namespace = self.apps.entry(name.clone()).or_default();
            if is_here {
                json.text("/spec/destination/namespace").clone_into(namespace);
            }
            self.argo_cd_apps.extend(is_here.then(|| (name, Tracking::of(settings))));
        }
        let name = tracking::app_name(application.id(), home);
        // When it cannot read the source, Argo CD marks every object as requiring a prune.
        let has_compared = json.text("/status/sync/status") != "Unknown"
            && json.list("/status/conditions").iter().all(|condition| condition["type"] != "ComparisonError");
        for resource in json.list("/status/resources").iter().filter(|_| is_here) {
            let id = tracking::listed_id(resource);
            self.places.push((name.clone(), id.scope()));
            if has_compared && resource.flag("/requiresPruning") && !resource.flag("/hook") {
                self.unpruned.extend(self.inventory.lookup(&id).object().map(|live| live.uid().clone()));
            } else {
                self.listed_by.insert(id, name.clone());
            }
        }
    }

    /// An Argo CD in another cluster tracks it, so its Application is not to be found here.
    fn is_managed_from_another_cluster(&self, object: &Object) -> bool {
        match object.annotation(tracking::INSTALLATION_ID) {
            Some(id) => self.installations.iter().all(|known| known.installation.as_deref() != Some(id)),
            // With no Argo CD here, what we did not write can only have been tracked from elsewhere.
            None => {
                self.inventory.catalog.get(&kinds::APPLICATION).is_none()
                    && !object.app().is_some_and(|app| self.once_ours.contains(app))
                    && !object.metadata().list("/managedFields").iter().any(|entry| entry["manager"] == fields::MANAGER)
            }
        }
    }

    /// An app that cannot be seen is not taken for gone.
    pub fn may_exist(&self, app: &AppName) -> bool {
        self.apps.contains_key(app) || !self.sees_all_apps
    }

    /// The apps that are said to have objects in this namespace, of a kind that cannot be listed.
    pub fn unseen_tenants(&self, namespace: &str) -> impl Iterator<Item = &AppName> {
        self.places
            .iter()
            .filter(move |(_, scope)| {
                scope.namespace == namespace && !self.inventory.has_listed(&scope.kind, namespace)
            })
            .map(|(app, _)| app)
    }

    pub fn deploying_to(&self, namespace: &str) -> Option<&AppName> {
        self.apps.iter().find(|(_, destination)| *destination == namespace).map(|(app, _)| app)
    }

    /// As wavedeck, or the Argo CD that runs the app, would read it.
    pub fn app_of(&self, object: &Object) -> Option<AppName> {
        let is_read = |app: &&AppName| {
            self.recorded.contains(app)
                || self.is_managed_from_another_cluster(object)
                || self.argo_cd_apps.get(app).is_none_or(|tracking| tracking.reads_annotation_of(object))
        };
        // Helm sets the usual label too, so it names a missing app only where it is known to be Argo CD's.
        let labelled = |tracking: &Tracking| {
            tracking.labelled(object).filter(|app| {
                self.argo_cd_apps.get(app).map_or_else(
                    || tracking.method.is_some() && managers::any_sign_of_helm_or_flux(object).is_none(),
                    |own| own.labelled(object).is_some(),
                )
            })
        };
        object.app().filter(is_read).cloned().or_else(|| self.installations.iter().find_map(labelled))
    }

    /// Under label tracking, only its Application tells such an object from an orphan.
    pub(super) fn may_be_labelled_for_unseen_app(&self, object: &Object) -> bool {
        !self.inventory.has_listed(&kinds::APPLICATION, "")
            && self.installations.iter().any(|tracking| tracking.labelled(object).is_some())
    }
}
