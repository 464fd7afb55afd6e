//! The requests that this process is carrying out, and how far it has stepped each app.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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

    pub fn under_way(&self, app: &AppName) -> Option<Request> {
        self.state().under_way.get(app).map(|(request, _)| request.clone())
    }

    pub fn stepping(&self, app: &AppName) -> Option<Stepping> {
        self.state().steppings.get(app).cloned()
    }

    /// For each request that quitting would leave half done: that it is, and the command that finishes it.
    pub fn unfinished(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (app, (request, _)) in
            self.state().under_way.iter().filter(|(_, (_, has_written_all))| !has_written_all.is_set())
        {
            let command = match request {
                Request::Refresh { .. } | Request::Terminate | Request::Close | Request::Approve => continue,
                Request::Step(_) => "argocd sync --step".into(),
                Request::Sync { supersedes: true, .. } => "argocd sync --supersede".into(),
                Request::Rollback(_) => "rollback --supersede".into(),
                request => format!("argocd {}", request.noun()),
            };
            let (noun, word) = (request.noun(), text::shell_word(app.as_str()));
            lines.push(format!("Your {noun} of {app} has not finished. To finish it, run wavedeck {command} {word}"));
        }
        lines
    }
}
