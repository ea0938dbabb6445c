//! Each workload has its own rules, and delays no other.

mod isolation;
mod relabelling;
mod settings;
