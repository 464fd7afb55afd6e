//! The requests that this process is carrying out, and how far it has stepped each app.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::client::Flag;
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
}

impl Requests {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, app: &AppName, request: &Request, has_written_all: Flag) {
        self.state().under_way.insert(app.clone(), (request.clone(), has_written_all));
    }

    pub fn end(&self, prepared: &PreparedRequest, has_succeeded: bool) {
        let mut state = self.state();
        state.under_way.remove(&prepared.app);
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
                Request::Step(_) => "sync --step",
                Request::Sync { supersedes: true, .. } => "sync --supersede",
                request => request.noun(),
            };
            let (noun, word) = (request.noun(), text::shell_word(app.as_str()));
            lines.push(format!(
                "Your {noun} of {app} has not finished. To finish it, run wavedeck argocd {command} {word}"
            ));
        }
        lines
    }
}
