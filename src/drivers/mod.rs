//! What runs an app: our own engine, or Argo CD. Screens see either through [`AppView`], [`Action`] and [`Proposal`].

mod action;
mod app_view;
pub mod argocd;
pub mod badge;
pub mod deletion_text;
pub mod diff;
pub mod direct;
pub mod faults;
pub mod history;
mod impacts;
mod proposal;
pub mod records;
pub mod rollback;
mod settings;
mod styled_text;
mod symbol;
pub mod writes;

use std::collections::BTreeSet;

pub use self::action::{
    Action, ActionError, ActionErrorKind, ActionOutcome, AppOutcome, Batch, BatchExtent, Removal, Task,
};
pub use self::app_view::{
    ActivityLine, AppKey, AppView, ClusterId, DriverId, ItemView, StatusReport, StepCount, StepView, SyncState,
};
pub use self::badge::Badge;
pub use self::proposal::{Alternative, Choice, Confirmed, Proposal, Summary, TypedName};
pub use self::settings::{DEFAULT_SETTLE, DEFAULT_STORED_REVISIONS, Settings};
pub use self::styled_text::{StyledLine, explanation_lines, plain, problem_lines, styled};
pub use self::symbol::{LEGEND, Symbol};
use crate::cluster::Store;
use crate::model::app::AppName;
use crate::model::id::WatchScope;

pub trait Driver {
    /// What it needs to carry out one of its proposals.
    type Work;

    fn app<'a>(&'a self, name: &AppName) -> Option<Box<dyn AppView + 'a>>;

    /// Where the objects of this app are looked up.
    fn store(&self, app: &AppName) -> &Store;

    /// Watches the objects of these apps, and these scopes beside them, and no longer those of the call before.
    fn focus_on(&mut self, apps: BTreeSet<AppName>, scopes: BTreeSet<WatchScope>);

    /// Works out what the action would do. It changes nothing that needs consent.
    fn propose(&mut self, app: &AppName, action: Action) -> Task<Proposal<Self::Work>>;

    /// Says so once a proposal no longer applies. Executing it then does nothing.
    fn why_outdated(&self, work: &Self::Work) -> Option<&'static str>;

    fn execute(&mut self, confirmed: Confirmed<Self::Work>) -> Task<ActionOutcome>;

    /// Waits until something happens, and deals with it. Nothing is lost if the future is dropped.
    async fn turn(&mut self);
}
