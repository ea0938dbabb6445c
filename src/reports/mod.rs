//! Where things stand: each conversation and stream, and the figures of the whole system.

pub mod conversation_lists;
pub mod conversations;
pub mod counts;
pub mod fates;
pub mod metrics;
pub mod series;
pub mod stats;
pub mod streams;
