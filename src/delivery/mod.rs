//! Getting turns to handlers: the dispatcher, which drives the scheduler, the runners, which call
//! handlers, and the calls that reach them.
//!
//! Both are Durable Objects. Wiping them loses no message, and two dispatchers alive at once are
//! safe, because every write is guarded in SQL.

mod answers;
mod appending;
pub mod dispatcher;
mod handling;
pub mod link;
mod pulling;
mod recording;
mod round;
pub mod runner;
mod runner_link;
