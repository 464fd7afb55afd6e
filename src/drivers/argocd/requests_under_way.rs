//! The requests that this process is carrying out, and how far it has stepped each app.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::client::{ArgoClient, Flag};
use super::request::{PreparedRequest, Request, Stepping};
use crate::model::app::AppName;
use crate::model::text;

#[derive(Clone, Default)]
pub struct Requests(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Each with the flag that says when all of its writes are done.
    under_way: BTreeMap<AppName, (Request, Flag)>,
    steppings: BTreeMap<AppName, Stepping>,
    /// For each rollback among them, the flag that ends its wait.
    aborts: BTreeMap<AppName, Flag>,
    /// The apps of a batch that have yet to begin, each with what stops that batch.
    queued: BTreeMap<AppName, Arc<Notify>>,
}

impl Requests {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, app: &AppName, request: &Request, client: &ArgoClient) {
        let mut state = self.state();
        state.under_way.insert(app.clone(), (request.clone(), client.has_written_all.clone()));
        state.aborts.extend(matches!(request, Request::Rollback(_)).then(|| (app.clone(), client.is_aborted.clone())));
    }

    /// False if this process runs no rollback of the app.
    pub fn abort_rollback(&self, app: &AppName) -> bool {
        self.state().aborts.get(app).inspect(|flag| flag.set()).is_some()
    }

    pub fn end(&self, prepared: &PreparedRequest, has_succeeded: bool) {
        let mut state = self.state();
        state.under_way.remove(&prepared.app);
        state.aborts.remove(&prepared.app);
        match (&prepared.request, &prepared.selection) {
            _ if !has_succeeded => {}
            (Request::Step(stepping), Some(selection)) => {
                let mut stepping = stepping.clone();
                stepping.sent.extend(selection.ids().to_vec());
                state.steppings.insert(prepared.app.clone(), stepping);
            }
            (Request::PauseAutoSync, _) => {}
            _ => drop(state.steppings.remove(&prepared.app)),
        }
    }

    pub fn queue<'a>(&self, apps: impl Iterator<Item = &'a AppName>, stop: &Arc<Notify>) {
        self.state().queued.extend(apps.map(|app| (app.clone(), stop.clone())));
    }

    pub fn dequeue(&self, app: &AppName) {
        self.state().queued.remove(app);
    }

    /// For an app of a batch that has ended or was stopped.
    pub fn forget(&self, app: &AppName) {
        let mut state = self.state();
        state.queued.remove(app);
        state.under_way.remove(app);
    }

    pub fn is_queued(&self, app: &AppName) -> bool {
        self.state().queued.contains_key(app)
    }

    /// False if the app waits in no batch.
    pub fn stop_batch_of(&self, app: &AppName) -> bool {
        self.state().queued.get(app).inspect(|stop| stop.notify_one()).is_some()
    }

    pub fn under_way(&self, app: &AppName) -> Option<Request> {
        self.state().under_way.get(app).map(|(request, _)| request.clone())
    }

    pub fn stepping(&self, app: &AppName) -> Option<Stepping> {
        self.state().steppings.get(app).cloned()
    }

    /// For each request that quitting would leave half done: that it is, and the command that finishes it.
    pub fn unfinished(&self) -> Vec<String> {
        let queued = text::some_of(self.state().queued.keys(), 10);
        let mut lines = Vec::from_iter(
            (!queued.is_empty()).then(|| format!("Of the apps that you marked, these have not begun: {queued}")),
        );
        for (app, (request, _)) in
            self.state().under_way.iter().filter(|(_, (_, has_written_all))| !has_written_all.is_set())
        {
            let command = match request {
                Request::Refresh { .. } | Request::Terminate | Request::Close | Request::Approve => continue,
                Request::Step(_) => "argocd sync --step".into(),
                Request::Sync { supersedes: true, .. } => "argocd sync --supersede".into(),
                Request::Rollback(_) => "rollback --supersede".into(),
                Request::DeleteOnly => "argocd delete --keep-objects".into(),
                request => format!("argocd {}", request.noun()),
            };
            let (noun, word) = (request.noun(), text::shell_word(app.as_str()));
            lines.push(format!("Your {noun} of {app} has not finished. To finish it, run wavedeck {command} {word}"));
        }
        lines
    }
}
