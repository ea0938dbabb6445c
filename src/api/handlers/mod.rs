//! A function for each route. Each takes what the route table lists for it, and returns its answer.

pub mod alerts;
pub mod appending;
mod bulk;
pub mod conversations;
pub mod diagnosis;
pub mod gaps;
pub mod health;
pub mod rejects;
pub mod streams;
pub mod turns;
pub mod watching;
pub mod working;

use serde::Serialize;

use crate::delivery::link;
use crate::invocation::Invocation;
use crate::model::{News, Result};
use crate::reports::counts;

/// How many things an action touched.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Count {
    count: usize,
}

/// Follows an operator's action, even one that reported an error, since it may have committed.
/// The dispatcher looks for new work, and the stats show the action at once.
async fn after_action<T>(invocation: &Invocation, news: News, result: Result<T>) -> Result<T> {
    link::wake_soon(invocation, news);
    counts::discard_kept(invocation).await;
    result
}
