//! Argo CD's REST API, with the operator's own session. It is only ever read.

mod application;
mod connection;
mod objects;
mod session;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

pub use self::application::{ApplicationApi, ManagedResource};
use self::connection::Connection;
pub use self::objects::ApplicationObjects;
use super::{ApiError, ApiErrorKind};
use crate::model::{JsonExt, Object, Uid};

/// After a failure the session is read again this late, since the operator may have logged in meanwhile.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// A port-forward may come to lead to another Argo CD.
const TRUST_TIME: Duration = Duration::from_secs(30);

/// Cheap to clone. The default is turned off.
#[derive(Clone, Default)]
pub struct ArgoCdApi(Option<Arc<Shared>>);

struct Shared {
    /// Is told each note once.
    on_note: fn(&str),
    /// Held while the session is read.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When the session was last found missing or unusable, with the note on that.
    failure: Option<(Instant, Option<String>)>,
    /// When each Application was last looked up, with the note if the server does not have that one.
    checked: BTreeMap<Uid, (Instant, Option<String>)>,
    told: BTreeSet<String>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tell(&self, why: String) -> Option<String> {
        let note = format!("Argo CD's API is not used: {why}");
        if self.state().told.insert(note.clone()) {
            (self.on_note)(&note);
        }
        Some(note)
    }

    fn fail(&self, why: Option<String>) {
        let note = why.and_then(|why| self.tell(why));
        let mut state = self.state();
        state.failure = Some((Instant::now(), note));
        state.checked.clear();
    }

    /// For an answer that says something of the session as a whole.
    fn observe(&self, error: &ApiError) {
        if error.cause == ApiErrorKind::Unauthorized {
            self.fail(Some(error.message.clone()));
        }
    }

    async fn connection(&self) -> Option<Arc<Connection>> {
        let mut connection = self.connection.lock().await;
        let failed_at = self.state().failure.as_ref().map(|(at, _)| *at);
        if failed_at.is_some_and(|at| at.elapsed() < RETRY_INTERVAL) {
            return None;
        } else if failed_at.is_some() || connection.is_none() {
            let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
            let open = move || session::find(&variable)?.map(Connection::open).transpose();
            let opened = tokio::task::spawn_blocking(open).await.unwrap_or_else(|error| Err(error.to_string()));
            *connection = opened.as_ref().ok().cloned().flatten();
            if connection.is_none() {
                self.fail(opened.err());
            }
        }
        connection.clone()
    }
}

impl ArgoCdApi {
    pub fn new(on_note: fn(&str)) -> Self {
        Self(Some(Arc::new(Shared { on_note, connection: Default::default(), state: Mutex::default() })))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// None without a session, and where its server does not have this very Application. [`Self::note`] says why.
    pub async fn of(&self, application: &Object) -> Option<ApplicationApi> {
        let shared = self.0.as_ref()?;
        let api = ApplicationApi::new(shared.clone(), shared.connection().await?, application.id());
        match shared.state().checked.get(application.uid()) {
            Some((at, None)) if at.elapsed() < TRUST_TIME => return Some(api),
            Some((at, Some(_))) if at.elapsed() < RETRY_INTERVAL => return None,
            _ => {}
        }
        let server = api.server();
        let why = match api.application().await {
            Ok(theirs) if theirs.text("/metadata/uid") == application.uid().0 => None,
            Ok(_) => {
                Some(format!("{server} is another Argo CD, with another Application of this name; see argocd context"))
            }
            // It answers alike for an Application that it lacks and for one that we may not see.
            Err(error) if matches!(error.cause, ApiErrorKind::Forbidden | ApiErrorKind::NotFound) => {
                Some(format!("{server} does not show you this Application; see argocd context, and your role there"))
            }
            Err(error) => {
                shared.fail(Some(error.message));
                return None;
            }
        };
        let note = why.and_then(|why| shared.tell(why));
        let mut state = shared.state();
        state.failure = None;
        state.checked.insert(application.uid().clone(), (Instant::now(), note.clone()));
        note.is_none().then_some(api)
    }

    /// Why the operator's session is of no use for this Application. None also where there is no session.
    pub fn note(&self, application: &Object) -> Option<String> {
        let state = self.0.as_ref()?.state();
        state.failure.as_ref().or(state.checked.get(application.uid()))?.1.clone()
    }
}
