//! Our own engine as a driver: it reads the source, plans, takes the leases, runs operations and keeps the records.

mod abort;
mod actions;
mod app;
mod app_state;
mod app_updates;
mod argocd_comparison;
mod badges;
mod batch;
mod causes;
mod confirmed_work;
mod dependencies;
mod driver;
mod dry_run;
mod executor;
mod hook_cleanup;
mod outside_changes;
mod pending_start;
mod plan_inputs;
mod planning;
mod projects;
mod review;
mod source_reader;
mod starting;
mod status_text;
mod takeovers;
mod task_messages;
mod view;

pub use self::abort::OperationStatus;
pub use self::app_state::AppState;
pub use self::confirmed_work::DirectWork;
pub use self::driver::{Applications, DirectDriver};
pub use self::pending_start::ApprovedPlan;
pub use self::plan_inputs::Goal;
pub use self::review::ON_ABORT;
pub use self::source_reader::SourceReader;
