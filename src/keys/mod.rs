//! What each key does. The footer, the help, the `:` palette and every message that names a key read it from here.

mod action;
mod bindings;
mod key;
mod keymap;

pub use self::action::{KeyAction, Motion, View};
pub use self::bindings::{BINDINGS, Binding, Group};
pub use self::key::Key;
pub use self::keymap::Keymap;
