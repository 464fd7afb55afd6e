//! Writes the archives, and posts an Event for each action. No action waits long for this, or fails because of it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::records;
use super::settings::Settings;
use crate::cluster::{ApiResult, ClusterHandle, Detail, Mode, Validation};
use crate::model::annotations::CREATED_BY;
use crate::model::archive::{ActionKind, ActionRecord, Archive, RETENTION};
use crate::model::lease::{micro_time, unique_id};
use crate::model::operation::OperationRecord;
use crate::model::{AppName, Diagnostic, Object, ObjectId, WatchScope, kinds, text};
use crate::safety::state_objects::{fetch, is_a_race, swap};
use crate::safety::{Edit, Gate};

const WRITE_TIMEOUT: Duration = Duration::from_secs(4);
/// Beyond this many, those that were written longest ago are removed.
const MOST_ARCHIVES: usize = 200;
/// The server refuses a message of over 1,024 bytes, and a character has up to four.
const LONGEST_MESSAGE: usize = 250;

/// Something that a person has just done to an object.
pub struct Deed {
    pub app: Option<AppName>,
    pub action: ActionKind,
    pub object: Object,
    pub detail: String,
}

impl Deed {
    /// It goes in the history of the object's own app.
    pub fn on(object: &Object, action: ActionKind, detail: &str) -> Self {
        let app = object.app().cloned().or_else(|| object.annotation(CREATED_BY).map(AppName::from_cluster));
        Self { app, action, object: object.clone(), detail: detail.to_owned() }
    }
}

pub async fn read(api: &ClusterHandle, settings: &Settings, app: &AppName) -> Result<Archive, Diagnostic> {
    let stored = fetch(api, &Archive::id(Some(app), &settings.state_namespace)).await?;
    stored.map_or(Ok(Archive::new(Some(app))), |stored| Archive::read(&stored, api.now()))
}

/// Gives a warning for what was not recorded.
pub async fn record_actions(api: &ClusterHandle, settings: &Settings, deeds: Vec<Deed>) -> Vec<String> {
    if deeds.is_empty() {
        return Vec::new();
    }
    let (at, gate) = (api.now(), Gate::new(api.clone(), settings.read_only));
    api.learn_user().await;
    let (mut by_app, mut events) = (BTreeMap::<_, Vec<ActionRecord>>::new(), Vec::new());
    for Deed { app, action, object, detail } in deeds {
        let record =
            ActionRecord { at, operator: settings.operator_on(api), action, object: object.id().clone(), detail };
        events.push(within("the Event was not posted", post_event(&gate, settings, object, record.clone())));
        by_app.entry(app).or_default().push(record);
    }
    let writes = by_app.iter().map(async |(app, actions)| {
        let add_all = |archive: &mut Archive| actions.iter().for_each(|action| archive.add_action(action));
        update(&keeper_of(&gate, settings, app.as_ref()).await, settings, app.as_ref(), add_all).await
    });
    let (written, posted) = futures::join!(join_all(writes.collect::<Vec<_>>()), join_all(events));
    [written.into_iter().flatten().next(), posted.into_iter().flatten().next()].into_iter().flatten().collect()
}

/// In another cluster, an app without a record is one that the home cluster's Argo CD runs, and its history is there.
async fn keeper_of(gate: &Gate, settings: &Settings, app: Option<&AppName>) -> Gate {
    let Some((hub, app)) = gate.api.hub().filter(|hub| !hub.read_only).zip(app) else { return gate.clone() };
    match timeout(WRITE_TIMEOUT, records::read(&gate.api, &settings.state_namespace, app)).await {
        Ok(Ok(Some(_))) => gate.clone(),
        _ => Gate::new(hub.api.clone(), false),
    }
}

/// Gives a warning if they were not recorded.
pub async fn record_operations(
    api: &ClusterHandle,
    settings: &Settings,
    app: &AppName,
    operations: &[OperationRecord],
) -> Option<String> {
    let note_all = |archive: &mut Archive| operations.iter().for_each(|operation| archive.note(operation.clone()));
    update(&Gate::new(api.clone(), settings.read_only), settings, Some(app), note_all).await
}

async fn within(failure: &str, write: impl Future<Output = Result<(), String>>) -> Option<String> {
    let answer = timeout(WRITE_TIMEOUT, write).await.unwrap_or_else(|_| Err("the API server did not answer".into()));
    answer.err().map(|why| format!("{failure}: {why}"))
}

async fn update(
    gate: &Gate,
    settings: &Settings,
    app: Option<&AppName>,
    change: impl Fn(&mut Archive),
) -> Option<String> {
    let id = Archive::id(app, &settings.state_namespace);
    let write = async {
        loop {
            let (stored, now) = (gate.api.get(&id, Some("v1")).await.map_err(|error| error.summary())?, gate.api.now());
            let archive = stored.as_ref().map(|stored| Archive::read(stored, now)).transpose();
            let mut archive = archive.map_err(|problem| problem.to_string())?.unwrap_or_else(|| Archive::new(app));
            change(&mut archive);
            match swap(gate, &id, stored.as_ref(), archive.into_config_map(&id, now)).await {
                Err(error) if is_a_race(&error) => {}
                written => return written.map(drop).map_err(|error| error.summary()),
            }
        }
    };
    let warning = within("the history was not written", write).await;
    if warning.is_none() {
        // What this misses goes with the next write.
        timeout(WRITE_TIMEOUT, remove_old_archives(gate, &id.scope())).await.ok();
    }
    warning
}

async fn remove_old_archives(gate: &Gate, scope: &WatchScope) -> ApiResult<()> {
    let mut archives = gate.api.list(scope, Detail::Metadata).await?.objects;
    archives.retain(Archive::is_stored_in);
    archives.sort_by_cached_key(|archive| std::cmp::Reverse(Archive::written_at(archive)));
    let now = gate.api.now();
    let has_expired =
        |archive: &Object| Archive::written_at(archive).is_some_and(|at| text::elapsed(now, at) >= RETENTION);
    let old = archives.iter().enumerate().filter(|(at, archive)| *at >= MOST_ARCHIVES || has_expired(archive));
    join_all(old.map(|(_, archive)| records::remove_as_seen(gate, archive)).collect::<Vec<_>>()).await;
    Ok(())
}

/// A namespace that is being deleted takes no new Event, so the state namespace stands in.
async fn post_event(gate: &Gate, settings: &Settings, subject: Object, action: ActionRecord) -> Result<(), String> {
    let post = async |namespace: &str| {
        let id =
            ObjectId::new(kinds::EVENT, namespace, &format!("wavedeck.{}", unique_id(&settings.operator, action.at)));
        gate.write(&id, "v1", &Edit::Create(event(&id, &subject, &action), Validation::Strict), Mode::Commit).await
    };
    let posted = match &*subject.id().namespace {
        "" => post("default").await,
        namespace => match post(namespace).await {
            Err(error) if !error.cause.is_outage() => post(&settings.state_namespace).await.or(Err(error)),
            posted => posted,
        },
    };
    posted.map(drop).map_err(|error| error.summary())
}

fn event(id: &ObjectId, subject: &Object, action: &ActionRecord) -> Value {
    let (ObjectId { kind, namespace, name }, reason) = (subject.id(), action.action.event_reason());
    let (api_version, second) = (kind.api_version(subject.kind_version()), format!("{:.0}", action.at));
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": id.name, "namespace": id.namespace},
        "involvedObject": {"apiVersion": api_version, "kind": kind.kind, "namespace": namespace, "name": name, "uid": subject.uid()},
        "type": "Normal",
        "reason": reason,
        "action": reason,
        "message": text::clipped(&action.sentence(), LONGEST_MESSAGE),
        "eventTime": micro_time(action.at),
        "firstTimestamp": second,
        "lastTimestamp": second,
        "count": 1,
        "source": {"component": "wavedeck"},
        "reportingComponent": "wavedeck",
        "reportingInstance": "wavedeck",
    })
}
