//! A quiz: objects to put in the order of a sync. The planner says which orders are right.

mod generate;
mod marking;
mod question;

#[cfg(test)]
mod tests;

pub use self::generate::{Generated, generate};
pub use self::question::{Question, letter};
