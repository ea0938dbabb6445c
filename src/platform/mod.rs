//! Cloudflare, and nothing else: bindings, events, Durable Objects, and the public API that speaks
//! `worker`'s types. No rule lives here.

mod cloudflare;
mod d1;
pub mod error;
pub mod exports;
pub mod handler;
mod http;
mod js;
pub mod library;
mod queue;
