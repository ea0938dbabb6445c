//! The native tests. The crate's internals are private, so `src/lib.rs` mounts this tree.

mod appending;
mod arrival_orders;
mod client_sql;
mod databases;
mod delivery;
mod gaps;
mod growth;
mod losses;
mod manual;
mod own_worker;
mod parsers;
mod query_plans;
mod races;
mod sim;
mod stored_formats;
mod streams;
mod texts;
mod views;
