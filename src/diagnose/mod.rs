//! Explanations drawn from what has been seen of the cluster. Nothing here does I/O.

pub mod cause;
pub mod events;
pub mod live_health;
pub mod narrate;
pub mod terminating;
pub mod wait;
pub mod why;

#[cfg(test)]
mod tests;
