//! Missing seqs: how long they are waited for, and how they are fetched back.

mod blocking;
mod clock;
mod paused;
mod repair;
mod skipping;
mod start_seq;
