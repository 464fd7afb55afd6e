//! The edges between live Applications, and which of them Argo CD keeps.

use std::collections::BTreeMap;

use super::{Application, ApplicationIndex};
use crate::health::application::judge;
use crate::health::gate::Verdict;
use crate::model::app_definitions::{Declared, Member, Platform};
use crate::model::relations::{AppRelations, Need, Reason};
use crate::model::selector::Selector;
use crate::model::{AppName, JsonExt, Manifest, Object, ObjectId, kinds};

pub fn resolve(index: &ApplicationIndex) -> BTreeMap<AppName, AppRelations> {
    let declared = |object: &Object| {
        let outline = serde_json::json!({"metadata": object.metadata()});
        Manifest::new(outline, None).map(|manifest| Declared::of(&manifest)).unwrap_or_default()
    };
    let member = |app: &Application| Member {
        project: app.overview.project.clone(),
        parent: index.managing_parents(&app.object).iter().find_map(|parent| index.name_of(parent)).cloned(),
        declared: declared(&app.object),
        content: Err(Vec::new()),
        other_cluster: None,
    };
    let platform = Platform {
        members: index.apps.iter().map(|(name, app)| (name.clone(), member(app))).collect(),
        projects: index
            .inventory
            .of_kind(&kinds::APP_PROJECT, "")
            .map(|project| (project.id().name.clone(), declared(project)))
            .collect(),
        ..Platform::default()
    };
    let mut relations = crate::plan::relations::resolve(&platform, None).relations;
    for set in index.inventory.of_kind(&kinds::APPLICATION_SET, "").filter(|set| is_rolling(set)) {
        let steps: Vec<Selector> =
            set.json().list("/spec/strategy/rollingSync/steps").iter().map(Selector::of).collect();
        let mut levels: BTreeMap<usize, Vec<&AppName>> = BTreeMap::new();
        for (name, app) in index.apps.iter().filter(|(_, app)| app.object.owners().any(|owner| owner == *set.uid())) {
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

impl ApplicationIndex {
    /// A parent waits between its children's waves only if a script gives Applications a health.
    pub fn enforces(&self, app: &Application, need: &Need) -> bool {
        need.reason == Reason::RollingSync
            || (need.reason == Reason::Wave
                && app.relations.parent.is_some()
                && self.installation(app).judges_applications())
    }

    /// The dependencies that had not finished when this app's last sync began.
    pub fn overtaken<'a>(&self, app: &'a Application) -> Vec<&'a AppName> {
        let Some(began) = app.relations.needs.first().and_then(|_| app.started_at()) else { return Vec::new() };
        let was_behind = |other: &Application| match other.operation() {
            Some(theirs)
                if theirs.started_at <= began && (!theirs.has_succeeded() || theirs.finished_at > Some(began)) =>
            {
                true
            }
            theirs => (app.is_busy() || theirs.is_none()) && !matches!(judge(other.json()), Verdict::Pass(_)),
        };
        let unenforced = app.relations.needs.iter().filter(|need| !self.enforces(app, need));
        unenforced
            .filter(|need| self.apps.get(&need.app).is_some_and(|other| was_behind(other)))
            .map(|need| &need.app)
            .collect()
    }

    pub fn set_of(&self, app: &Application) -> Option<ObjectId> {
        self.managing_parents(&app.object).into_iter().next().filter(|parent| parent.kind == kinds::APPLICATION_SET)
    }
}
