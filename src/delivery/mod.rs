//! The two Durable Objects, as plain state machines, and the calls that reach them.
//!
//! Neither stores anything but the dispatcher's alarm. Wiping them loses nothing, and two
//! dispatchers alive at once are safe, because every write is guarded in SQL.

pub mod dispatcher;
pub mod link;
mod outcome;
pub mod runner;
