//! Where things stand: each conversation and stream, and the figures of the whole system.

pub mod conversation_lists;
pub mod conversations;
pub mod counts;
pub mod fates;
pub mod metrics;
mod rebuilds;
pub mod series;
pub mod stats;
pub mod streams;
pub mod upcoming;

use crate::invocation::Invocation;
use crate::model::{Problem, Result, Span};
use crate::placement::gather;

/// How long the figures of the other databases wait for one that hangs.
const PATIENCE: Span = Span::seconds(5);

/// What `read` gives in each database.
async fn answers<T>(
    invocation: &Invocation,
    read: impl AsyncFn(&Invocation) -> Result<T>,
) -> Vec<Result<T>> {
    gather::each(invocation, async |there| match there.settings.databases.len() {
        1 => read(there).await,
        _ => (there.within(PATIENCE, read(there)).await)
            .unwrap_or_else(|| Err(Problem::unavailable("its figures took too long"))),
    })
    .await
}

/// Adds up the databases that have answered, and fails only if none has. The stats say which have not.
fn sum<T>(answers: Vec<Result<T>>, add: impl Fn(&mut T, T)) -> Result<T> {
    let join = |all: Result<T>, one: Result<T>| match (all, one) {
        (Ok(mut all), Ok(one)) => {
            add(&mut all, one);
            Ok(all)
        }
        (Err(_), Ok(one)) => Ok(one),
        (all, Err(_)) => all,
    };
    answers.into_iter().reduce(join).unwrap_or_else(|| Err(Problem::not_found("database")))
}
