//! Turns and gaps: what happens between a stored message and a moved cursor.
//!
//! Picking conversations and forming turns is one statement, `sql/claim.sql`. Every other rule is
//! a method of [`Change`], which works on a conversation as it was read and is saved under a guard
//! on its version. So any number of dispatchers, workers and operators can act at once.

pub mod agenda;
mod attempts;
mod change;
pub mod claim;
mod gaps;
pub mod operations;
pub mod state;
mod storage;
pub mod webhook;

pub use self::attempts::Finish;
pub use self::change::Change;
pub use self::storage::{Wanted, change, load, save};
