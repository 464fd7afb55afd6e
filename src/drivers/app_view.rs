//! One app as the UI and the commands see it, whichever driver runs it.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::action::Action;
use super::badge::Badge;
use super::diff::FetchedDiff;
use super::styled_text::StyledLine;
use crate::cluster::inventory::Inventory;
use crate::diagnose::why::Explanation;
use crate::engine::Slot;
use crate::health::{Health, Status};
use crate::model::Object;
use crate::model::app::AppName;
use crate::model::diagnostic::Diagnostic;
use crate::model::id::ObjectId;
use crate::model::operation::OperationRecord;
use crate::model::record::Record;
use crate::model::relations::AppRelations;
use crate::plan::{AppPlan, Item};
use crate::safety::DeletionImpact;

/// The name of the kubeconfig context.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterId(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DriverId {
    Direct,
    ArgoCd,
}

impl DriverId {
    /// For the header and the dialogs. Our own engine needs none.
    pub fn badge(self) -> Option<&'static str> {
        (self == Self::ArgoCd).then_some("ARGO CD")
    }
}

/// An action goes to the driver that the key names, even if another has taken the app over since.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AppKey {
    pub cluster: ClusterId,
    pub driver: DriverId,
    pub name: AppName,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StepCount {
    pub all: usize,
    /// Of an operation under way, or of a plan that would change something.
    pub left: usize,
}

#[derive(Default)]
pub struct StepView {
    pub badge: Badge,
    /// It is at work, has failed, or is the next to be approved.
    pub is_active: bool,
    pub is_done: bool,
    /// The item that it waits for.
    pub blocker: Option<usize>,
}

#[derive(Default)]
pub struct ItemView {
    pub badge: Badge,
    /// Of the live object. None where the board has no such item.
    pub health: Option<Health>,
    pub is_gone: bool,
}

pub struct ActivityLine {
    pub time: Option<Timestamp>,
    pub line: StyledLine,
}

/// What `wavedeck status` prints of an app.
pub struct StatusReport {
    pub history: Option<Record>,
    pub health: Status,
    /// Its objects against its source. None where nothing compares them.
    pub sync: Option<SyncState>,
    pub run_by: String,
    pub notes: Vec<Diagnostic>,
    /// What could not be seen or read.
    pub unknown: Vec<Diagnostic>,
    /// The driver's own part of the JSON.
    pub details: Value,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum SyncState {
    Synced,
    OutOfSync,
    Unknown,
}

pub trait AppView {
    fn name(&self) -> &AppName;
    fn relations(&self) -> &AppRelations;
    fn badge(&self) -> Badge;
    /// An operation is under way on it, whoever runs that.
    fn is_busy(&self) -> bool;
    fn is_planning(&self) -> bool;
    /// Whether its manifests are at hand.
    fn has_source(&self) -> bool;
    /// Where its objects are: a context, else what its Application calls the destination.
    fn cluster(&self) -> &str;
    /// Nothing that the home cluster holds says anything of its objects.
    fn is_in_other_cluster(&self) -> bool;
    /// Nothing may be done to it.
    fn is_read_only(&self) -> bool;
    /// Its health and its sync status, where those are known at no cost. The badge shows only the worse.
    fn states(&self) -> &[String] {
        &[]
    }
    /// Of its Application.
    fn label(&self, key: &str) -> Option<&str>;
    fn has_diff(&self) -> bool {
        self.has_source() || !matches!(self.fetched_diff(), FetchedDiff::Never)
    }
    /// For an app whose board has no diff of its own.
    fn fetched_diff(&self) -> FetchedDiff<'_> {
        FetchedDiff::Never
    }

    /// The board. None until there is one.
    fn plan(&self) -> Option<Arc<AppPlan>>;
    fn step(&self, index: usize) -> StepView;
    fn item(&self, slot: Slot) -> ItemView;
    fn health_of(&self, id: &ObjectId) -> Health;
    /// What the deletion of this item takes with it, as last assessed.
    fn impact_of(&self, _item: &Item) -> Option<&DeletionImpact> {
        None
    }
    /// The object that it waits for, or the first that its next step would change.
    fn blocker(&self) -> Option<Slot>;
    fn steps(&self) -> StepCount;

    /// The app at the head of the queue that it is in.
    fn waits_for(&self) -> Option<AppName> {
        None
    }
    /// Whether it really waits for this app, which it depends on.
    fn enforces(&self, _dependency: &AppName) -> bool {
        true
    }
    /// Its last sync began before a dependency had finished.
    fn has_overtaken(&self) -> bool {
        false
    }
    /// The ApplicationSet that made it.
    fn generated_by(&self) -> Option<String> {
        None
    }

    /// Short facts for the top of the screen, the most important first. The first one ends in the revision.
    fn header_facts(&self) -> Vec<StyledLine>;
    /// The same for the board's lower border.
    fn board_facts(&self) -> Vec<StyledLine>;
    /// What it is doing or waiting for, and what the operator can do about that.
    fn status_lines(&self, inventory: &Inventory) -> Vec<StyledLine>;
    /// From the blocked step down to the root cause.
    fn explanation(&self, inventory: &Inventory) -> Option<Explanation>;
    /// Both of those, with nothing said twice.
    fn full_explanation(&self, inventory: &Inventory) -> Vec<StyledLine>;
    /// The latest of what has been done to it, oldest first.
    fn activity(&self, lines: usize) -> Vec<ActivityLine>;
    /// Newest first.
    fn operations(&self) -> Vec<OperationRecord>;
    fn status_report(&self) -> StatusReport;
    /// None for an object that is not compared.
    fn sync_state_of(&self, _id: &ObjectId) -> Option<SyncState> {
        None
    }

    /// Those that make sense just now, each with its label.
    fn available_actions(&self) -> Vec<(Action, &'static str)>;
    /// Whether [`Action::Batch`] can include it.
    fn can_join_batch(&self) -> bool {
        false
    }
    /// Its board shows a plan to delete it, which Esc puts away.
    fn is_delete_planned(&self) -> bool {
        false
    }
    fn stranded_pod(&self) -> Option<&Object>;
}
