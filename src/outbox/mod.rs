//! What this Worker sends to the queue.

pub mod queue;
pub mod relay;
