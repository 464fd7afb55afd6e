//! The edges that live Applications, AppProjects and ApplicationSets declare.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Application;
use crate::cluster::inventory::Inventory;
use crate::model::app_definitions::{Declared, Member, Platform};
use crate::model::relations::{AppRelations, Need, Reason};
use crate::model::selector::Selector;
use crate::model::{AppName, JsonExt, Manifest, Object, kinds};

pub fn resolve(
    apps: &BTreeMap<AppName, Arc<Application>>,
    inventory: &Inventory,
    parent_of: impl Fn(&Application) -> Option<AppName>,
) -> BTreeMap<AppName, AppRelations> {
    let declared = |object: &Object| {
        let outline = serde_json::json!({"metadata": object.metadata()});
        Manifest::new(outline, None).map(|manifest| Declared::of(&manifest)).unwrap_or_default()
    };
    let member = |app: &Application| Member {
        project: app.overview.project.clone(),
        parent: parent_of(app),
        declared: declared(&app.object),
        content: Err(Vec::new()),
        other_cluster: None,
        context: None,
    };
    let platform = Platform {
        members: apps.iter().map(|(name, app)| (name.clone(), member(app))).collect(),
        projects: inventory
            .of_kind(&kinds::APP_PROJECT, "")
            .map(|project| (project.id().name.clone(), declared(project)))
            .collect(),
        ..Platform::default()
    };
    let mut relations = crate::plan::relations::resolve(&platform, None).relations;
    for set in inventory.of_kind(&kinds::APPLICATION_SET, "").filter(|set| is_rolling(set)) {
        let steps: Vec<Selector> =
            set.json().list("/spec/strategy/rollingSync/steps").iter().map(Selector::of).collect();
        let mut levels: BTreeMap<usize, Vec<&AppName>> = BTreeMap::new();
        for (name, app) in apps.iter().filter(|(_, app)| app.object.owners().any(|owner| owner == *set.uid())) {
            steps
                .iter()
                .position(|step| step.matches(|key| app.object.label(key)))
                .into_iter()
                .for_each(|step| levels.entry(step).or_default().push(name));
        }
        for (earlier, later) in levels.values().zip(levels.values().skip(1)) {
            let needs = earlier.iter().map(|&app| Need { app: app.clone(), reason: Reason::RollingSync, origin: None });
            later.iter().for_each(|&app| relations.entry(app.clone()).or_default().needs.extend(needs.clone()));
        }
    }
    relations
}

pub(super) fn is_rolling(set: &Object) -> bool {
    set.json().text("/spec/strategy/type") == "RollingSync"
}
