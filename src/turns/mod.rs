//! Turns: one conversation's next messages, leased to one handler at a time.
//!
//! Picking conversations and forming their turns is one statement, `claim` in `turns.sql`.

pub mod actions;
mod attempts;
pub mod bulk;
pub mod cancel;
pub mod claim;
pub mod due_work;
pub mod gate;
mod retries;
pub mod streams;
pub mod views;
pub mod working;

pub use self::attempts::Finish;
