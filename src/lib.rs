//! Order within each conversation, on top of Cloudflare Queues and D1.
//!
//! inorder runs as a Worker of its own, behind an HTTP API. This crate puts the same thing inside
//! your Worker, where it can share transactions with your tables:
//!
//! - [`export!`] wires the events and the Durable Objects.
//! - [`Inorder::append_with`] stamps messages in one batch with your own statements.
//! - A [`Handler`] takes turns, and its statements commit with the cursor: exactly once.
//! - [`MIGRATIONS`] is the schema.

// The tree follows a message. Imports point down this list, never up.
//
//   platform    Cloudflare only: events, bindings, Durable Object shells, the public API
//   api         routes, tokens, problem answers
//   dashboard   a static page over the API
//   objects     the dispatcher and the runners, as state machines
//   ops         alerts, canary, stats, retention
//   reads       what the read routes show
//   dispatch    turns and gaps: claim, lease, retry, skip, replay
//   consumer    queue batches: decode, store, reject
//   producer    stamping, buffering, write policies, sending
//   host        the trait for the outside world
//   store       the batch trait; each part above keeps its SQL beside it
//   model       ids, envelope, settings, limits, errors

#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)
)]

mod api;
mod consumer;
mod dashboard;
mod dispatch;
mod host;
mod model;
mod objects;
mod ops;
mod platform;
mod producer;
mod reads;
mod store;
#[cfg(test)]
#[path = "../tests/native/mod.rs"]
mod tests;

pub use dispatch::state::SkipReason;
pub use platform::error::Error;
#[doc(hidden)]
pub use platform::exports as __exports;
pub use platform::handler::{Done, EarlierTurn, Handler, HandlerError, Message, Skipped, Turn};
pub use platform::library::{Envelope, Inorder, Receipt};
pub use producer::Status;

/// inorder's D1 migrations in order, each as a file name and its SQL. Write them into your
/// `migrations` folder. A later release may add to the list, and never changes what is in it.
pub const MIGRATIONS: &[(&str, &str)] =
    &[("0001_inorder.sql", include_str!("../migrations/0001_inorder.sql"))];

#[cfg(feature = "standalone")]
export!();
