//! Order within each conversation, on top of Cloudflare Queues and D1.
//!
//! inorder runs as a Worker of its own, behind an HTTP API. This crate puts the same thing inside
//! your Worker, where it can share transactions with your tables:
//!
//! - [`export!`] wires the events and the Durable Objects.
//! - [`Inorder::append_with`] stamps messages in one batch with your own statements.
//! - A [`Stream`] reads a queue, and turns each event into statements that commit with the cursor.
//! - A [`Handler`] takes turns, and its statements commit with the cursor: exactly once.
//! - [`MIGRATIONS`] is the schema.

// The tree follows a message from the bottom up. Imports point down this list, never up.
//
//   platform      Cloudflare only: events, bindings, Durable Object shells, the public API
//   api           routes, tokens, problem answers
//   dashboard     a static page over the API
//   delivery      the dispatcher that drives the scheduler, the runners that call handlers, the link to both
//   scheduler     what runs next, and when: no I/O, no async and no clock
//   reports       where each conversation and stream stands, stats, metrics
//   upkeep        small services: retention, rebuilds, the canary, running totals; and erasing
//   turns         claiming a turn, its attempts, and operators' actions on it
//   gaps          missing seqs: the clock, asking the source, flagging, skipping
//   conversation  the guarded state that turns and gaps both change; the cursor moves here
//   consumer      queue batches, senders' own shapes, rejects
//   outbox        what a producer Worker sends to the queue
//   log           stamping, the reorder buffer, dropping duplicates, writers' policies
//   placement     which of several databases a conversation lives in
//   alerts        raising, listing and posting them
//   webhook       signed posts
//   invocation    what every rule is handed: the host, the settings and the database
//   memory        reading requests and answers within a budget
//   host          the traits for the outside world
//   store         batches, named statements, the guarded retry loop, pages
//   config        settings and streams
//   model         ids, envelopes, limits, problems
//
// Each part keeps its SQL beside its rules, and its `views` say what the read routes show of it.

#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)
)]

mod alerts;
mod api;
mod config;
mod consumer;
mod conversation;
mod dashboard;
mod delivery;
mod gaps;
mod host;
mod invocation;
mod log;
mod memory;
mod model;
mod outbox;
mod placement;
mod platform;
mod reports;
mod scheduler;
mod store;
#[cfg(test)]
#[path = "../tests/native/mod.rs"]
mod tests;
mod turns;
mod upkeep;
mod webhook;

pub use conversation::state::SkipReason;
pub use log::Status;
pub use platform::conversations::{Cancelled, EndedTurn};
pub use platform::error::Error;
#[doc(hidden)]
pub use platform::exports as __exports;
pub use platform::handler::{Done, EarlierTurn, Handler, HandlerError, Message, Skipped, Turn};
pub use platform::library::{Envelope, Inorder, Receipt};
pub use platform::streams::{Applying, Stream, Streams};

/// inorder's D1 migrations in order, each as a file name and its SQL. Write them into your
/// `migrations` folder. A later release may add to the list, and never changes what is in it.
pub const MIGRATIONS: &[(&str, &str)] = &[
    ("0001_inorder.sql", include_str!("../migrations/0001_inorder.sql")),
    ("0002_streams.sql", include_str!("../migrations/0002_streams.sql")),
    ("0003_losses.sql", include_str!("../migrations/0003_losses.sql")),
    ("0004_order.sql", include_str!("../migrations/0004_order.sql")),
];

#[cfg(feature = "standalone")]
export!();
