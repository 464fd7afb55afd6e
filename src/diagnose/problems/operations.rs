//! The apps whose operation is stuck or has failed. Those of our own engine are read from their records.

use std::collections::HashMap;
use std::time::Duration;

use crate::diagnose::facts::Facts;
use crate::diagnose::why::Explanation;
use crate::diagnose::why::operation::{Situation, of_app};
use crate::model::lease::{self, Holder};
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{AppName, Object, ObjectId};

/// Far above the lease's lifetime, since the holder's clock is not ours.
const SILENCE: Duration = Duration::from_secs(120);

pub struct AppTrouble {
    pub app: AppName,
    pub destination: String,
    /// The object that defines the app, if there is one.
    pub definition: Option<ObjectId>,
    /// Set when its objects are in another cluster than the one that is looked at.
    pub cluster: Option<String>,
    /// What cannot go on, such as `shop wave 0`, and the apps that wait for that.
    pub blocks: Vec<String>,
    pub explanation: Explanation,
}

fn is_troubled(record: &Record) -> bool {
    // A person chose the other outcomes.
    let is_bad =
        |outcome| matches!(outcome, Outcome::Failed | Outcome::TimedOut | Outcome::Blocked | Outcome::Interrupted);
    record.latest().is_some_and(|latest| latest.outcome.is_none_or(is_bad))
}

pub fn troubles(facts: Facts<'_>, records: &[Record], state_namespace: &str) -> Vec<AppTrouble> {
    let troubled: Vec<&Record> = records.iter().filter(|record| is_troubled(record)).collect();
    let mut tracked: HashMap<&AppName, Vec<&Object>> =
        troubled.iter().map(|record| (&record.app, Vec::new())).collect();
    for object in facts.view.inventory.all().take_while(|_| !troubled.is_empty()) {
        if let Some(objects) = object.app().and_then(|app| tracked.get_mut(app)) {
            objects.extend(facts.get(object.id()).or(object.is_terminating().then_some(object)));
        }
    }
    let trouble = |record: &Record| {
        let operation = record.latest()?;
        let lease = lease::id(&record.app, state_namespace);
        let is_renewed = |holder: Holder| holder.renewed.parse().ok().is_none_or(|at| facts.elapsed(at) < SILENCE);
        let is_being_run = operation.outcome.is_none()
            && (!facts.sees(&lease.kind, state_namespace)
                || facts.get(&lease).and_then(Holder::of).is_some_and(is_renewed));
        let needs_it = |other: &&Record| other.relations.needs.iter().any(|need| need.app == record.app);
        let dependants: Vec<AppName> = records.iter().filter(needs_it).map(|other| other.app.clone()).collect();
        let situation = Situation {
            app: &record.app,
            needs: record.relations.needs.iter().map(|need| need.app.clone()).collect(),
            objects: tracked.get(&record.app)?.iter().map(|object| (None, *object)).collect(),
            operation: Some(operation),
            refusal: None,
            is_being_run,
            dependants: dependants.clone(),
        };
        let step = operation.steps.last().map_or(operation.noun().to_owned(), |step| step.name.to_string());
        Some(AppTrouble {
            app: record.app.clone(),
            destination: record.namespace.clone(),
            definition: None,
            cluster: None,
            blocks: [format!("{} {step}", record.app)]
                .into_iter()
                .chain(dependants.iter().map(AppName::to_string))
                .collect(),
            explanation: of_app(facts.view, &situation, facts.now),
        })
    };
    troubled.iter().filter_map(|record| trouble(record)).collect()
}
