//! What this Worker sends to the queue, and how a producer Worker makes good what the queue lost.

pub mod queue;
pub mod relay;
pub mod source;
