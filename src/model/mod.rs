//! The types every other module shares. Nothing here does I/O.

pub mod annotations;
pub mod app;
pub mod app_definitions;
mod argocd_messages;
pub mod argocd_settings;
pub mod catalog;
pub mod clashes;
pub mod container;
pub mod destination;
pub mod diagnostic;
pub mod diff;
pub mod field_resets;
pub mod fields;
pub mod health;
pub mod hook;
pub mod id;
pub mod ignore;
pub mod jq;
pub mod json;
pub mod kinds;
pub mod lease;
pub mod log_lines;
mod manifest_body;
pub mod masking;
pub mod object;
pub mod operation;
pub mod options;
pub mod pod_spec;
pub mod quantity;
pub mod record;
pub mod relations;
pub mod removed_apis;
pub mod repo_url;
pub mod secret;
pub mod selector;
pub mod step_name;
pub mod text;
pub mod three_way;
pub mod tracking;
pub mod unapplied;
pub mod version_range;
pub mod webhook;

pub use annotations::{Lane, Wave};
pub use app::{App, AppName, Manifest};
pub use catalog::Catalog;
pub use destination::Destinations;
pub use diagnostic::{Diagnostic, Origin};
pub use id::{GroupKind, ObjectId, Uid, WatchScope};
pub use json::JsonExt;
pub use manifest_body::Body;
pub use object::Object;
pub use options::SyncOptions;

/// Time since the program began. Tests and the simulator move it by hand.
pub type Moment = std::time::Duration;
