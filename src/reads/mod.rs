//! What the read routes show: conversations, messages, turns, gaps, rejects and alerts.

pub mod conversations;
pub mod incidents;
pub mod messages;
pub mod page;
pub mod turns;
