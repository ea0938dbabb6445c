//! Cloudflare, and nothing else: bindings, events, Durable Objects, and the public API that speaks
//! `worker`'s types. No rule lives here.

mod cloudflare;
pub mod conversations;
mod d1;
pub mod error;
pub mod exports;
pub mod handler;
mod http;
mod in_rust;
#[cfg(feature = "standalone")]
mod javascript;
mod js;
pub mod library;
mod origins;
mod queue;
pub mod streams;
mod tracing;
