//! What operators do about gaps.

mod replay;
mod truncate;

pub use self::replay::{replay_gap, replay_gaps};
pub use self::truncate::{Truncation, below_wild_seqs, truncate};
use crate::alerts::bulk::in_steps;
use crate::conversation::{Change, change};
use crate::invocation::Invocation;
use crate::model::{GapId, Problem, Result, Seq, Time};
use crate::store::page::Filter;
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

/// Notes that somebody has seen this loss, and accepts it.
pub async fn dismiss_gap(invocation: &Invocation, id: &GapId) -> Result<()> {
    let query = sql!(gap_dismiss, id = &id.conversation, to_seq = id.number);
    invocation.first::<bool>(query).await?.map(drop).ok_or_else(|| Problem::not_found("gap"))
}

/// Dismisses the skipped gaps that have lost a message. Returns how many, and whether it had to
/// stop before the end.
pub async fn dismiss_gaps(
    invocation: &Invocation,
    filter: &Filter,
    flagged_through: Option<Time>,
) -> Result<(usize, bool)> {
    let prefixes = &invocation.settings.streams.prefixes();
    let (id, stream) = (filter.conversation.as_ref(), filter.stream_name());
    let step = |after, step| sql!(gaps_dismiss, id, stream, prefixes, flagged_through, after, step);
    in_steps(invocation, step).await
}
