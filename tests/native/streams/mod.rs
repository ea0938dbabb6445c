//! Each workload has its own rules, and delays no other.

mod isolation;
mod prefixes;
mod relabelling;
mod settings;
