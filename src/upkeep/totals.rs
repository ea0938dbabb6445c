//! Running totals by the minute.

use crate::invocation::Invocation;
use crate::model::problem::Result;
use crate::model::tally::Tally;
use crate::model::time::{Span, Time};
use crate::model::to_json;
use crate::store::{Query, sql};

const MINUTE: Span = Span::minutes(1);
const KEEP_FOR: Span = Span::minutes(25 * 60);

pub fn minute_of(time: Time) -> i64 {
    time.0 / MINUTE.0
}

/// Not safe to repeat: after an error, the counts are dropped.
pub async fn add(invocation: &Invocation, tally: Tally) -> Result<()> {
    let query = sql!(totals_add, minute = minute_of(invocation.now()), tally = to_json(&tally));
    Ok(invocation.execute(query).await?)
}

/// Reads a [`Tally`] for the start of each of `minutes`.
pub fn before(minutes: &[i64]) -> Query {
    sql!(totals_before, minutes = to_json(minutes))
}

pub(super) async fn prune(invocation: &Invocation) -> Result<()> {
    Ok(invocation
        .execute(sql!(totals_prune, before = minute_of(invocation.now() - KEEP_FOR)))
        .await?)
}
