//! The native tests. The crate's internals are private, so `src/lib.rs` mounts this tree.

mod sim;
