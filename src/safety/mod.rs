//! Decides what a write would destroy, and whether that is allowed, needs a name or is forbidden.
//!
//! An [`Assessor`] turns a write into a [`DeletionImpact`]. A [`Consent`] turns that into a [`DeletePermit`] or an
//! [`Approved`], which nothing outside this module can make. The [`Gate`] sends nothing destructive without one.

mod argocd_updates;
mod assess;
mod cascade;
mod consent;
pub mod controller_cascade;
mod deletion;
mod fence;
mod impact;
pub mod keep_marks;
pub mod lease;
pub mod managers;
pub mod namespaces;
pub mod orphans;
mod owners;
pub mod policy;
pub mod state_objects;
mod unhandled_finalizers;
pub mod updates;
mod usage;
mod write_gate;

pub use self::assess::Assessor;
pub use self::consent::{Approved, Confirmation, Consent, DeletePermit, MassPrune, Refusal};
pub use self::deletion::Deletion;
pub use self::impact::{DeletionImpact, Extent, Impacts, Users};
pub use self::owners::{InSource, Owners};
pub use self::policy::DeleteContext;
pub use self::write_gate::{Edit, Gate, scrubbed};
