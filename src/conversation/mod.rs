//! One conversation's state, which turns and gaps both change.
//!
//! A rule is a method of [`Change`]. It works on the conversation as it was read, and is saved
//! under a guard on its version. So any number of dispatchers, workers and operators can act at
//! once. The cursor moves in [`Change::release`] past a turn, and in [`Change::pass_given_up`] past
//! a gap. Only erasing, and a start that is found under `START_SEQ=lowest`, move it otherwise.

pub mod change;
pub mod parking;
pub mod queued;
pub mod state;
mod storage;

pub use self::change::Change;
pub use self::storage::{TurnsToLoad, change, change_turn, load, save, try_change};
