//! Watches every kind in the cluster, and keeps the incident views' findings current.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::Settings;
use super::mailbox::{Mailbox, Message};
use super::shelves::Shelves;
use crate::cluster::inventory::{self, Inventory, World};
use crate::cluster::{Api, Backoff, Detail, scan};
use crate::diagnose::terminating::{self, Entry};
use crate::model::{AppName, Catalog, ObjectId, Scope, kinds};
use crate::plan::neighbours::Neighbours;
use crate::safety::namespaces::{self, Report};
use crate::safety::orphans::Verdict;
use crate::safety::{InSource, Owners};

/// Findings are worked out at most this often, and never for more than a quarter of the time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Sightings {
    pub inventory: Inventory,
    pub terminating: Vec<Entry>,
    pub verdicts: Vec<Verdict>,
    pub namespaces: Vec<Report>,
    /// What must be listed in full to tell whether the orphans are in use.
    pub(super) missing_evidence: BTreeSet<Scope>,
}

impl Sightings {
    pub fn of(inventory: Inventory, settings: &Settings, source: &Neighbours) -> Self {
        let look_up = |app: &AppName, id: &ObjectId| match source.declarers(id).next() {
            Some(_) => InSource::Present,
            None if source.unrendered.is_some() => InSource::Unknown,
            None if source.knows(app) => InSource::Absent,
            None => InSource::NotRead,
        };
        let owners = Owners::new(&inventory, &look_up, &settings.state_namespace);
        let (verdicts, namespaces) = (owners.survey(), namespaces::survey(&owners, settings.protected()));
        Self {
            terminating: terminating::tree(World { store: None, inventory: &inventory }),
            missing_evidence: owners.missing_evidence(&verdicts),
            verdicts,
            namespaces,
            inventory,
        }
    }
}

/// Never returns. `fallback` are the namespaces to watch for a user who may not watch them all.
pub(super) async fn run(
    api: Api,
    settings: Arc<Settings>,
    fallback: BTreeSet<String>,
    mut source: watch::Receiver<Arc<Neighbours>>,
    mailbox: Mailbox,
) {
    let mut shelves = Shelves::new(api.clone());
    // Freeing one takes long enough to hold up a key, so the last reference is ours and not the UI's.
    let mut posted: Vec<Arc<Sightings>> = Vec::new();
    let (mut catalog, mut backoff) = (None::<Arc<Catalog>>, Backoff::default());
    loop {
        let known = match catalog.take() {
            Some(known) => known,
            None => match api.reach().await {
                Ok(found) => found,
                Err(error) => {
                    mailbox.post(Message::Sighted(Err(error.message)));
                    sleep(backoff.next(None)).await;
                    continue;
                }
            },
        };
        cover(&mut shelves, &known, &settings, &fallback);
        let began = Instant::now();
        if shelves.are_loaded() {
            let inventory = shelves.inventory(known.clone(), &settings.destinations);
            scan::wanted_in_full(&inventory).into_iter().for_each(|scope| shelves.watch(scope, Detail::Whole));
            // How Argo CD tracks decides what is an orphan, so nothing is reported without that.
            if shelves.are_loaded() {
                let (settings, neighbours) = (settings.clone(), source.borrow_and_update().clone());
                let sightings =
                    tokio::task::spawn_blocking(move || Arc::new(Sightings::of(inventory, &settings, &neighbours)))
                        .await;
                let missing = sightings.iter().flat_map(|sightings| &sightings.missing_evidence);
                let new: Vec<&Scope> = missing.filter(|scope| !shelves.is_watching(scope, Detail::Whole)).collect();
                if !new.is_empty() {
                    // An object that is in use must not show as an orphan even for a moment.
                    for scope in new {
                        shelves.watch(scope.clone(), Detail::Whole);
                    }
                    catalog = Some(known);
                    continue;
                }
                posted.retain(|earlier| Arc::strong_count(earlier) > 1);
                posted.extend(sightings.iter().cloned());
                mailbox.post(Message::Sighted(sightings.map_err(|error| error.to_string())));
                sleep(SHORTEST_PAUSE.max(began.elapsed() * 3)).await;
            }
        }
        tokio::select! {
            () = shelves.changed() => {}
            Ok(()) = source.changed() => {}
        }
        catalog = (!std::mem::take(&mut shelves.has_new_kinds)).then_some(known);
    }
}

fn cover(shelves: &mut Shelves, catalog: &Catalog, settings: &Settings, fallback: &BTreeSet<String>) {
    for info in catalog.kinds.values().filter(|info| scan::is_scanned(info)) {
        let (everywhere, detail) = (Scope::new(info.kind.clone(), ""), inventory::detail(&info.kind));
        if info.namespaced && shelves.is_forbidden(&everywhere, detail) {
            fallback.iter().for_each(|namespace| shelves.watch(Scope::new(info.kind.clone(), namespace), detail));
        }
        shelves.watch(everywhere, detail);
    }
    shelves.watch(Scope::new(kinds::CONFIG_MAP, &settings.state_namespace), Detail::Whole);
}
