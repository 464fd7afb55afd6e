//! Reads and writes an app's record and its delete hooks in the state namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::settings::Settings;
use super::writes;
use crate::cluster::{ClusterHandle, Detail, Mode, RETRY_TIMEOUT, retrying};
use crate::model::record::{self, Record};
use crate::model::relations::AppRelations;
use crate::model::{App, AppName, Diagnostic, JsonExt, Manifest, Object, ObjectId, WatchScope, kinds};
use crate::safety::state_objects::{failure, fetch, is_a_race, swap};
use crate::safety::{DeletePermit, Edit, Gate};

/// Tries through conflicts with other writers of the same record.
const ATTEMPTS: usize = 10;
const HOOKS_KEY: &str = "hooks.json";

pub async fn read(api: &ClusterHandle, state_namespace: &str, app: &AppName) -> Result<Option<Record>, Diagnostic> {
    fetch(api, &Record::id(app, state_namespace)).await?.as_ref().map(Record::read).transpose()
}

/// Every app that is recorded, with its ties.
pub async fn all(api: &ClusterHandle, state_namespace: &str) -> Result<BTreeMap<AppName, AppRelations>, Diagnostic> {
    let scope = WatchScope::new(kinds::CONFIG_MAP, state_namespace);
    let listing = retrying(RETRY_TIMEOUT, || api.list(&scope, Detail::Whole)).await;
    let listing =
        listing.map_err(|error| failure("list", &ObjectId::new(scope.kind.clone(), state_namespace, ""), &error))?;
    // A record that cannot be read stops its own app, which reports it.
    let stored = listing.objects.iter().filter(|config_map| Record::is_stored_in(config_map));
    Ok(stored
        .map(|stored| (Record::app_of(stored), Record::read(stored).map(|record| record.relations).unwrap_or_default()))
        .collect())
}

/// The ties in the records that can be read.
pub fn relations_in<'a>(config_maps: impl Iterator<Item = &'a Object>) -> BTreeMap<AppName, AppRelations> {
    let records = config_maps.filter(|config_map| Record::is_stored_in(config_map));
    records.filter_map(|stored| Some((Record::app_of(stored), Record::read(stored).ok()?.relations))).collect()
}

/// Fails for a record that cannot be read and may name one of these apps, since its app may depend on that one.
pub fn check_readable<'a>(
    config_maps: impl Iterator<Item = &'a Object>,
    apps: &BTreeSet<&AppName>,
) -> Result<(), Diagnostic> {
    let may_depend = |stored: &&Object| {
        Record::is_stored_in(stored)
            && !apps.contains(&Record::app_of(stored))
            && apps.iter().any(|app| Record::may_name(stored, app))
    };
    config_maps.filter(may_depend).try_for_each(|stored| Record::read(stored).map(drop))
}

/// `change` may run more than once, each time on the record as it then is. `known` is the stored record as it was
/// last seen, which saves a read. Gives it as written.
pub async fn update(
    gate: &Gate,
    state_namespace: &str,
    app: &AppName,
    retry_timeout: Duration,
    mut known: Option<Object>,
    change: impl Fn(&mut Record),
) -> Result<Object, Diagnostic> {
    let id = Record::id(app, state_namespace);
    let mut attempts = 0;
    loop {
        let stored = match known.take() {
            Some(known) => Some(known),
            None => retrying(retry_timeout, || gate.api.get(&id, Some("v1")))
                .await
                .map_err(|error| failure("read", &id, &error))?,
        };
        let mut record = stored.as_ref().map(Record::read).transpose()?.unwrap_or_else(|| Record::new(app.clone()));
        change(&mut record);
        attempts += 1;
        match retrying(retry_timeout, || swap(gate, &id, stored.as_ref(), record.to_config_map(&id))).await {
            Err(error) if is_a_race(&error) && attempts < ATTEMPTS => {}
            result => return result.map_err(|error| failure("write", &id, &error)),
        }
    }
}

/// Removes one of our own state objects, if it exists.
pub async fn remove(gate: &Gate, id: &ObjectId) -> Result<(), Diagnostic> {
    let Some(stored) = fetch(&gate.api, id).await? else { return Ok(()) };
    let not_ours = || Diagnostic::new(format!("{id} lacks wavedeck's label, so it was not removed"));
    let permit = DeletePermit::for_own_state(&stored).ok_or_else(not_ours)?;
    writes::delete(gate, &permit, &stored).await.map_err(|error| failure("remove", id, &error))
}

/// Not if it has been written since it was seen.
pub async fn remove_as_seen(gate: &Gate, stored: &Object) {
    if let Some(permit) = DeletePermit::for_own_state(stored) {
        gate.delete(&permit, stored).await.ok();
    }
}

pub fn hooks_id(app: &AppName, state_namespace: &str) -> ObjectId {
    ObjectId { kind: kinds::SECRET, ..Record::id(app, state_namespace) }
}

/// They go in a Secret because a hook can be one.
pub async fn keep_delete_hooks(
    gate: &Gate,
    state_namespace: &str,
    app: &AppName,
    hooks: &[Value],
) -> Result<(), Diagnostic> {
    let id = hooks_id(app, state_namespace);
    let mut body = record::state_object(&id, app);
    body.put(&["data", HOOKS_KEY], BASE64_STANDARD.encode(json!(hooks).to_string()));
    let write = Edit::Apply(body);
    retrying(RETRY_TIMEOUT, || gate.write(&id, "v1", &write, Mode::Commit))
        .await
        .map(drop)
        .map_err(|error| failure("write", &id, &error))
}

pub async fn delete_hooks(
    api: &ClusterHandle,
    state_namespace: &str,
    app: &AppName,
) -> Result<Vec<Manifest>, Diagnostic> {
    let id = hooks_id(app, state_namespace);
    let parse = |secret: Object| {
        let text = BASE64_STANDARD.decode(secret.json()["data"][HOOKS_KEY].as_str()?).ok()?;
        let bodies: Vec<Value> = serde_json::from_slice(&text).ok()?;
        bodies.into_iter().map(|body| Manifest::new(body, None).ok()).collect()
    };
    let lost = || {
        Diagnostic::new(format!("the app's delete hooks are no longer in {id}"))
            .fix("add --skip-hooks to delete the app without them")
    };
    fetch(api, &id).await?.and_then(parse).ok_or_else(lost)
}

/// A name is not an identity: the record may be that of another source or destination.
pub fn check_identity(record: &Record, app: &App) -> Result<(), Diagnostic> {
    if record.source.is_empty() || (record.source == app.source && record.namespace == app.namespace) {
        return Ok(());
    }
    let message = format!(
        "the app {} was synced from {} into {}, but this is {} into {}",
        app.name, record.source, record.namespace, app.source, app.namespace
    );
    Err(Diagnostic::new(message)
        .fix("if it is the same app in a new place, add --adopt to take over its objects; if it is another, choose a name with --app"))
}

pub fn no_such_app(name: &AppName, settings: &Settings) -> Diagnostic {
    let fix = match settings.other_mapped_contexts().is_empty() {
        true => "run wavedeck status to list the apps",
        false => "run wavedeck status --all-clusters to list the apps; if it is in another cluster, add --context",
    };
    Diagnostic::new(format!("there is no app {name} in the namespace {}", settings.state_namespace)).fix(fix)
}
