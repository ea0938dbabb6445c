//! What is taken for a duplicate.

mod key_reuse;
mod stale;
