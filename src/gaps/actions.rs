//! What operators do about gaps.

use crate::conversation::{Change, change};
use crate::invocation::Invocation;
use crate::model::ids::{GapId, Seq};
use crate::model::problem::{Problem, Result};
use crate::store::{Batch, sql};

/// Stops waiting for what an open gap still misses, up to `through` or to its end.
pub async fn skip_gap(invocation: &Invocation, id: &GapId, through: Option<Seq>) -> Result<()> {
    let gap_end = Seq(id.number);
    let query = sql!(gap_to_skip, id = &id.conversation, to_seq = gap_end);
    let (gap_start, status): (Seq, String) =
        invocation.first(query).await?.ok_or_else(|| Problem::not_found("gap"))?;
    let through = through.unwrap_or(gap_end);
    if !(gap_start..=gap_end).contains(&through) {
        let rule = format!("must lie in the gap, from {gap_start} to {gap_end}");
        return Err(Problem::invalid("throughSeq", &rule));
    }
    if status != "open" {
        return Err(Problem::wrong_state(format!(
            "This gap is already {status}, and holds nothing up."
        )));
    }
    let rule = async |change: &mut Change, _: &mut Batch| {
        change.give_up(gap_end, through);
        change.pass_given_up();
        Ok(())
    };
    change(invocation, &id.conversation, None, rule).await.map(drop)
}
