//! The driver's ways to the other clusters that are in use, and the objects that it watches there.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::select_all;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};

use super::route::{self, Destination, Route};
use super::{Application, ApplicationIndex};
use crate::cluster::{ClusterHandle, LiveStore};
use crate::drivers::settings::Settings;
use crate::model::{Access, WatchScope};

const CHECK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct OtherClusters {
    wanted: BTreeSet<Destination>,
    /// Each with when it is due to be checked again.
    routes: BTreeMap<Destination, (Route, Instant)>,
    searches: BTreeMap<Destination, AbortHandle>,
    tasks: JoinSet<(Destination, Route)>,
    stores: BTreeMap<Access, LiveStore>,
}

pub enum News {
    /// One has been found, or is due to be checked.
    Route,
    Objects,
}

impl OtherClusters {
    /// Finds the way to the clusters of these apps, and gives up the others.
    pub fn want<'a>(
        &mut self,
        apps: impl Iterator<Item = &'a Arc<Application>>,
        home: &ClusterHandle,
        settings: &Arc<Settings>,
        index: &Arc<ApplicationIndex>,
    ) {
        let wanted: BTreeMap<_, _> = apps.filter_map(|app| Some((Destination::of(app)?, app))).collect();
        self.wanted = wanted.keys().cloned().collect();
        self.searches
            .extract_if(.., |destination, _| !wanted.contains_key(destination))
            .for_each(|(_, search)| search.abort());
        for (destination, app) in wanted {
            let known = self.routes.get(&destination);
            if self.searches.contains_key(&destination) || known.is_some_and(|(_, due)| Instant::now() < *due) {
                continue;
            }
            let delay = if known.is_none() { settings.selection_time() } else { Duration::ZERO };
            let (home, settings, index, app, key) =
                (home.clone(), settings.clone(), index.clone(), app.clone(), destination.clone());
            let search = self.tasks.spawn(async move {
                sleep(delay).await;
                (key, route::find(&home, &settings, &index, &app).await)
            });
            self.searches.insert(destination, search);
        }
    }

    /// None until the first search has ended, and for a cluster that is not in use.
    pub fn route(&self, app: &Application) -> Option<&Route> {
        let destination = Destination::of(app).filter(|destination| self.wanted.contains(destination))?;
        self.routes.get(&destination).map(|(route, _)| route)
    }

    pub fn is_connecting(&self, app: &Application) -> bool {
        Destination::of(app).is_some_and(|destination| self.wanted.contains(&destination))
    }

    fn in_use(&self) -> impl Iterator<Item = (&Destination, &(Route, Instant))> {
        self.routes.iter().filter(|(destination, _)| self.wanted.contains(destination))
    }

    pub fn reached(&self) -> impl Iterator<Item = (&Destination, &ClusterHandle)> {
        self.in_use().filter_map(|(destination, (route, _))| Some((destination, route.as_ref().ok()?)))
    }

    pub fn unreached(&self) -> impl Iterator<Item = (&Destination, &str)> {
        self.wanted.iter().filter_map(|destination| match self.routes.get(destination) {
            Some((route, _)) => Some((destination, &*route.as_ref().err()?.why)),
            None => Some((destination, "it is being connected to")),
        })
    }

    pub fn is_loading(&self) -> bool {
        self.wanted.iter().any(|destination| !self.routes.contains_key(destination))
            || self.stores.values().any(|store| !store.is_loaded())
    }

    pub fn store(&self, access: &Access) -> Option<&LiveStore> {
        self.stores.get(access)
    }

    /// Watches these, and no longer those of the call before.
    pub fn watch(&mut self, scopes: BTreeMap<Access, (ClusterHandle, BTreeSet<WatchScope>)>) {
        self.stores.retain(|access, _| scopes.contains_key(access));
        for (access, (api, scopes)) in scopes {
            self.stores.entry(access).or_insert_with(|| LiveStore::new(api)).watch_for_now(&scopes);
        }
    }

    /// Has whatever waits to try again do so now.
    pub fn wake(&mut self) {
        self.routes.values_mut().for_each(|(_, due)| *due = Instant::now());
        self.stores.values().for_each(LiveStore::wake_all);
    }

    /// Nothing is lost if the future is dropped.
    pub async fn turn(&mut self) -> News {
        let idle = self.in_use().filter(|(destination, _)| !self.searches.contains_key(destination));
        let due = idle.map(|(_, (_, due))| *due).min();
        let updates: Vec<_> = self.stores.values_mut().map(|store| store.update().boxed()).collect();
        let update = async { if updates.is_empty() { pending().await } else { drop(select_all(updates).await) } };
        tokio::select! {
            biased;
            Some(found) = self.tasks.join_next() => {
                if let Ok((destination, route)) = found {
                    self.searches.remove(&destination);
                    self.routes.insert(destination, (route, Instant::now() + CHECK_INTERVAL));
                }
                News::Route
            }
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => News::Route,
            () = update => News::Objects,
        }
    }
}
