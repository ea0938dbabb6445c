//! Where things stand: each conversation, and the figures of the whole system.

pub mod conversations;
pub mod metrics;
pub mod stats;
