//! The guide beside the board in `wavedeck learn`.

mod clock;
mod draw;
mod state;

pub use self::clock::Clock;
pub use self::draw::{draw, width};
pub use self::state::{LessonPhase, LessonScreen};
