//! Missing seqs: waiting for them, asking their source, flagging them as a gap and skipping it.

pub mod actions;
pub mod clock;
mod flag;
pub mod overdue;
pub mod repair;
pub mod views;

use crate::model::{Seq, SeqRange, limits};

/// Whether a hole is so wide, beside the messages that wait above it, that one of their seqs is likely to
/// be a mistake. A hole at the very `start` is more likely a queue that was live before inorder came.
pub fn looks_wild(hole: SeqRange, start: Seq, waiting: i64) -> bool {
    hole.from_seq > start && hole.count() > limits::WIDEST_TAME_HOLE * waiting.max(1)
}

pub const WILD_ADVICE: &str = "The seq beyond that looks wild. If it is a mistake, truncate the conversation, and do not skip.";
