//! Missing seqs: waiting for them, asking their source, flagging them as a gap and skipping it.

pub mod actions;
mod flag;
pub mod views;
