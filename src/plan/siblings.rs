//! What the other apps of a source declare, as far as one app's plan depends on it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::placement::{self, is_provider};
use crate::model::app_definitions::Definition;
use crate::model::catalog::KindInfo;
use crate::model::hook::Role;
use crate::model::{App, AppName, GroupKind, Manifest, ObjectId, kinds};

#[derive(Debug, Default, PartialEq)]
pub struct SiblingApps {
    /// By kind and name, with the namespace that it has if its kind turns out to be namespaced.
    declared: HashMap<(GroupKind, String), Vec<(String, AppName)>>,
    /// Applications, ApplicationSets and AppProjects in the same form, but with no namespace where none is written.
    defined: HashMap<(GroupKind, String), Vec<(String, AppName)>>,
    /// The apps whose manifests hold one of those.
    parents: BTreeSet<AppName>,
    /// The apps whose manifests are known.
    rendered: BTreeSet<AppName>,
    /// The apps that their parent no longer defines.
    pub dropped: BTreeSet<AppName>,
    /// An app of the source that cannot be rendered, in this run or not. Any object may have moved to it, or be in use by it.
    pub unrendered: Option<AppName>,
    users_of_namespaces: BTreeMap<String, BTreeSet<AppName>>,
    users_of_kinds: BTreeMap<GroupKind, BTreeSet<AppName>>,
    /// The kinds that the apps of this run install.
    pub kinds: HashMap<GroupKind, KindInfo>,
    /// What those apps make that another's dry run can depend on.
    pub providers: Vec<(AppName, Arc<Manifest>)>,
}

impl SiblingApps {
    pub fn add(&mut self, app: &App, is_in_the_run: bool) {
        self.rendered.insert(app.name.clone());
        self.users_of_namespaces.entry(app.namespace.clone()).or_default().insert(app.name.clone());
        for manifest in app
            .manifests
            .iter()
            .filter(|manifest| !matches!(manifest.role, Role::Skipped(_)) && !manifest.has_generated_name())
        {
            let ObjectId { kind, namespace, name } = &manifest.id;
            let home = if namespace.is_empty() { &app.namespace } else { namespace };
            self.declared.entry((kind.clone(), name.clone())).or_default().push((home.clone(), app.name.clone()));
            self.users_of_namespaces.entry(home.clone()).or_default().insert(app.name.clone());
            self.users_of_kinds.entry(kind.clone()).or_default().insert(app.name.clone());
            if is_in_the_run && is_provider(manifest) {
                let is_namespaced = kinds::BUILTIN
                    .iter()
                    .any(|builtin| builtin.namespaced && (builtin.group, builtin.kind) == kind.pair());
                self.providers.push((app.name.clone(), Arc::new(placement::placed(manifest, is_namespaced, app))));
                self.kinds.extend(
                    (*kind == kinds::CRD)
                        .then(|| KindInfo::from_crd(&manifest.body.json()))
                        .map(|info| (info.kind.clone(), info)),
                );
            }
        }
        self.providers.extend(
            placement::own_namespace(app)
                .filter(|_| is_in_the_run)
                .map(|namespace| (app.name.clone(), Arc::new(namespace))),
        );
    }

    pub fn add_definition(&mut self, Definition { id, parent }: Definition) {
        self.parents.extend(parent.clone());
        let holder = parent.unwrap_or_else(|| AppName::from_cluster(&id.name));
        self.defined.entry((id.kind, id.name)).or_default().push((id.namespace, holder));
    }

    pub fn declarers<'a>(&'a self, id: &'a ObjectId) -> impl Iterator<Item = &'a AppName> {
        let places = self.declared.get(&(id.kind.clone(), id.name.clone())).into_iter().flatten();
        let places = places.filter(|(namespace, _)| id.namespace.is_empty() || *namespace == id.namespace);
        places.map(|(_, app)| app).chain(self.definers(id))
    }

    fn definers<'a>(&'a self, id: &'a ObjectId) -> impl Iterator<Item = &'a AppName> {
        let places = self.defined.get(&(id.kind.clone(), id.name.clone())).into_iter().flatten();
        places.filter(|(namespace, _)| namespace.is_empty() || *namespace == id.namespace).map(|(_, app)| app)
    }

    /// Whether the source holds this Application, ApplicationSet or AppProject as a definition.
    pub fn defines(&self, id: &ObjectId) -> bool {
        self.definers(id).next().is_some()
    }

    /// Such an app is not empty, though it may have nothing to apply.
    pub fn has_definitions(&self, app: &AppName) -> bool {
        self.parents.contains(app)
    }

    /// Whether an object of this app that nothing declares has really left the source.
    pub fn knows(&self, app: &AppName) -> bool {
        self.rendered.contains(app) && self.unrendered.is_none()
    }

    /// Whether that app's source was read, and no longer holds the object.
    pub fn has_given_up(&self, app: &AppName, id: &ObjectId) -> bool {
        self.dropped.contains(app)
            || (self.rendered.contains(app) && self.declarers(id).all(|declarer| declarer != app))
    }

    pub fn user_of_namespace(&self, name: &str, but: &AppName) -> Option<&AppName> {
        self.users_of_namespaces.get(name)?.iter().find(|app| *app != but)
    }

    pub fn user_of_kind(&self, kind: &GroupKind, but: &AppName) -> Option<&AppName> {
        self.users_of_kinds.get(kind)?.iter().find(|app| *app != but)
    }
}
