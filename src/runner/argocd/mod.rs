//! Reads Argo CD's Applications, and carries out the orders that steer them.

mod assessing;
mod deleting;
mod following;
mod handing;
mod holding;
mod pilot;
mod radar;
mod terminating;

pub use self::pilot::{Done, Flag, Pilot};
pub(super) use self::radar::{glance, keep_posting};
