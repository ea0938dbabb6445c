//! Missing seqs: waiting for them, asking their source, flagging them as a gap and skipping it.

pub mod actions;
pub mod clock;
mod flag;
pub mod overdue;
pub mod repair;
pub mod views;
