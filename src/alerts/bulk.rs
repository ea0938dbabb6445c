//! Clearing a list in bulk: acknowledging alerts, discarding rejects and dismissing gaps.

use crate::invocation::Invocation;
use crate::model::Result;
use crate::store::Query;

/// Rows that one transaction changes.
const STEP: usize = 1_000;

/// `step` gets an id and a count. It changes up to that many rows above the id, and returns their
/// ids. The result is how many were changed, and whether it had to stop before the end.
pub async fn in_steps(
    invocation: &Invocation,
    step: impl Fn(i64, usize) -> Query,
) -> Result<(usize, bool)> {
    let (mut count, mut after) = (0, 0);
    while !invocation.is_spent() {
        let changed: Vec<i64> = invocation.all(step(after, STEP)).await?;
        count += changed.len();
        if changed.len() < STEP {
            return Ok((count, false));
        }
        after = changed.into_iter().fold(after, i64::max);
    }
    Ok((count, true))
}
