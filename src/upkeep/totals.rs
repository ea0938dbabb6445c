//! Running totals by the minute.

use crate::invocation::Invocation;
use crate::model::{Result, Span, to_json};
use crate::store::totals::minute_of;
use crate::store::{Query, sql};

const KEEP_FOR: Span = Span::minutes(25 * 60);

/// Reads a tally for the start of each of `minutes`.
pub fn before(minutes: &[i64]) -> Query {
    sql!(totals_before, minutes = to_json(minutes))
}

pub(super) async fn prune(invocation: &Invocation) -> Result<()> {
    Ok(invocation
        .execute(sql!(totals_prune, before = minute_of(invocation.now() - KEEP_FOR)))
        .await?)
}
