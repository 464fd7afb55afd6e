//! The one way from a key to a change in the cluster.

mod diff;
mod draw;
mod picker;
mod state;

pub use self::draw::draw;
pub use self::state::Dialog;
