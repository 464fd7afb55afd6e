//! Which edges between live Applications Argo CD keeps.

use super::{Application, ApplicationIndex};
use crate::health::application::judge;
use crate::health::gate::Verdict;
use crate::model::relations::{Need, Reason};
use crate::model::{AppName, ObjectId, kinds};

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
