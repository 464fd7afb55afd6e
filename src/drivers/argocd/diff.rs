//! The diff of the Application whose diff page is open.

use std::future::pending;

use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::{Application, ArgoClient};
use crate::drivers::diff::{AppDiff, FetchedDiff};
use crate::model::{AppName, Diagnostic};

#[derive(Default)]
pub struct DiffOnScreen {
    /// The app, and all of it that the diff depends on.
    basis: Option<(AppName, Value)>,
    diff: Option<Result<AppDiff, Diagnostic>>,
    fetching: JoinSet<Result<AppDiff, Diagnostic>>,
}

impl DiffOnScreen {
    pub fn want(&mut self, app: Option<(&AppName, &Application)>, client: impl FnOnce(&AppName) -> ArgoClient) {
        let basis = app.map(|(name, app)| {
            let (spec, status) = (&app.json()["spec"], &app.json()["status"]);
            let comparisons: Vec<_> =
                app.resources().iter().map(|resource| (&resource.id, resource.is_out_of_sync())).collect();
            (name.clone(), json!([spec, status["sync"], status["operationState"]["finishedAt"], comparisons]))
        });
        if basis != self.basis {
            *self = Self { basis, ..Self::default() };
            if let Some(mut client) = app.map(|(name, _)| client(name)) {
                self.fetching.spawn(async move { client.diff(&[]).await });
            }
        }
    }

    pub fn of(&self, app: &AppName) -> FetchedDiff<'_> {
        let diff = self.diff.as_ref().filter(|_| self.basis.as_ref().is_some_and(|(name, _)| name == app));
        diff.map_or(FetchedDiff::Pending, FetchedDiff::Done)
    }

    pub async fn turn(&mut self) {
        match self.fetching.join_next().await {
            Some(fetched) => self.diff = Some(fetched.unwrap_or_else(|error| Err(Diagnostic::new(error.to_string())))),
            None => pending().await,
        }
    }
}
