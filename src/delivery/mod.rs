//! Getting turns to handlers: the dispatcher and the runners, as plain state machines, and the calls
//! that reach them.
//!
//! Both are Durable Objects. Wiping them loses no message, and two dispatchers alive at once are
//! safe, because every write is guarded in SQL.

pub mod dispatcher;
mod handling;
pub mod link;
mod outcome;
mod pulling;
mod recording;
mod requests;
pub mod runner;
mod spanning;
