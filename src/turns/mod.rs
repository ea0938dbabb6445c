//! Turns: one conversation's next messages, leased to one handler at a time.
//!
//! Picking conversations and forming their turns is one statement, `claim` in `turns.sql`.

pub mod actions;
mod attempts;
pub mod claim;
pub mod due_work;
pub mod views;

pub use self::attempts::Finish;
