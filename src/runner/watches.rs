//! The running watches, one for each scope in use.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};

use super::mailbox::{Mailbox, Message};
use crate::cluster::{ClusterHandle, Detail, watcher};
use crate::model::WatchScope;

pub struct Watches {
    api: ClusterHandle,
    mailbox: Mailbox,
    running: HashMap<WatchScope, Watch>,
    tasks: JoinSet<()>,
}

struct Watch {
    /// Its messages carry this very allocation, which tells them from those of a watch that it replaced.
    scope: Arc<WatchScope>,
    version: Option<String>,
    has_reported: bool,
    /// It runs only for as long as someone looks at it.
    is_lent: bool,
    waker: Arc<Notify>,
    task: AbortHandle,
}

impl Watches {
    pub fn new(api: ClusterHandle, mailbox: Mailbox) -> Self {
        Self { api, mailbox, running: HashMap::new(), tasks: JoinSet::new() }
    }

    pub fn ensure(&mut self, scope: &WatchScope, version: Option<String>) {
        if let Some(watch) = self.running.get_mut(scope) {
            return watch.is_lent = false;
        }
        let (api, mailbox, waker, scope) =
            (self.api.clone(), self.mailbox.clone(), Arc::new(Notify::new()), Arc::new(scope.clone()));
        let (wake, watched, at_version) = (waker.clone(), scope.clone(), version.clone());
        let task = self.tasks.spawn(async move {
            let report = |update| mailbox.post(Message::Seen(watched.clone(), update));
            watcher::follow(api, WatchScope::clone(&watched), Detail::Whole, at_version, &wake, report).await;
        });
        self.running.insert(
            WatchScope::clone(&scope),
            Watch { scope, version, has_reported: false, is_lent: false, waker, task },
        );
    }

    /// Runs these for now. Ends the others that were only lent, and gives their scopes.
    pub fn lend(&mut self, scopes: &BTreeSet<WatchScope>) -> Vec<WatchScope> {
        while self.tasks.try_join_next().is_some() {}
        for scope in scopes.iter().filter(|scope| !self.running.contains_key(scope)).collect::<Vec<_>>() {
            self.ensure(scope, None);
            self.running.entry(scope.clone()).and_modify(|watch| watch.is_lent = true);
        }
        let ended = self.running.extract_if(|scope, watch| watch.is_lent && !scopes.contains(scope));
        ended.inspect(|(_, watch)| watch.task.abort()).map(|(scope, _)| scope).collect()
    }

    /// For when a watch that lags could hide what another operator has just done.
    pub fn list_again(&mut self, scope: &WatchScope) {
        while self.tasks.try_join_next().is_some() {}
        if let Some(watch) = self.running.remove(scope) {
            watch.task.abort();
            self.ensure(scope, watch.version);
        }
    }

    /// False for a message from a watch that has been replaced.
    pub fn accept(&mut self, scope: &Arc<WatchScope>) -> bool {
        let watch = self.running.get_mut(&**scope).filter(|watch| Arc::ptr_eq(&watch.scope, scope));
        watch.map(|watch| watch.has_reported = true).is_some()
    }

    pub fn has_reported(&self, scope: &WatchScope) -> bool {
        self.running.get(scope).is_some_and(|watch| watch.has_reported)
    }

    /// Has a watch that is waiting to retry do so now.
    pub fn wake(&self, scope: &WatchScope) {
        self.running.get(scope).into_iter().for_each(|watch| watch.waker.notify_one());
    }

    pub fn wake_all(&self) {
        self.running.values().for_each(|watch| watch.waker.notify_one());
    }
}
