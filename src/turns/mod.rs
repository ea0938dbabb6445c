//! Turns: one conversation's next messages, leased to one handler at a time.
//!
//! Picking conversations and forming their turns is one statement, `claim` in `turns.sql`. Every attempt
//! ends in [`Change::settle`](crate::conversation::Change::settle).

pub mod actions;
mod attempts;
pub mod bulk;
pub mod cancel;
pub mod claim;
pub mod due_work;
pub mod gate;
mod retries;
mod settle;
pub mod streams;
pub mod views;
pub mod working;

pub use self::settle::{Attempt, Outcome, Settled};
