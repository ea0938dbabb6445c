//! Retrying or skipping many turns at once.

use crate::conversation::parking::{hold_still_if_losing, let_go_if_held};
use crate::conversation::state::TurnStatus;
use crate::conversation::{Change, TurnsToLoad, load, save};
use crate::invocation::Invocation;
use crate::model::{ConversationId, Result, Seq, Time, limits};
use crate::store::page::Filter;
use crate::store::{Batch, StoreError, retry_while_stale, sql};

const STEP: i64 = 1_000;
/// Batches that a step is counted as, so that one call reaches some 40,000 turns and then answers.
const STEP_COST: usize = 7;

/// Which turns an action is for. Dismissed ones never are.
pub struct Scope {
    pub filter: Filter,
    /// Leaves out turns that have changed since, which whoever asks cannot have seen.
    pub updated_through: Option<Time>,
    pub queued: Option<bool>,
}

type Action<'a> = &'a dyn Fn(&mut Change, i64) -> Result<()>;

/// Retries every turn with `status`. Returns how many, and whether it had to stop before the end.
pub async fn retry_all(
    invocation: &Invocation,
    status: TurnStatus,
    scope: &Scope,
) -> Result<(usize, bool)> {
    for_each(invocation, status, scope, &|change, number| change.retry(number, invocation.now()))
        .await
}

/// Gives up and dismisses every failed turn. Returns as [`retry_all`] does.
pub async fn skip_all(invocation: &Invocation, scope: &Scope) -> Result<(usize, bool)> {
    for_each(invocation, TurnStatus::Failed, scope, &Change::skip).await
}

async fn for_each(
    invocation: &Invocation,
    status: TurnStatus,
    scope: &Scope,
    action: Action<'_>,
) -> Result<(usize, bool)> {
    let (first_id, last_id) = scope.filter.id_bounds();
    let (mut count, mut after) = (0, (first_id, Seq(-1), 0_i64));
    while !invocation.is_spent() {
        invocation.spend(STEP_COST);
        let query = sql!(
            unsettled,
            status = status.name(),
            conversation = after.0,
            from_seq = after.1,
            number = after.2,
            last_id = &last_id,
            updated_through = scope.updated_through.unwrap_or(Time(limits::MAX_SEQ)),
            queued = scope.queued,
            stream = scope.filter.stream_name(),
            prefixes = invocation.settings.streams.prefixes(),
            limit = STEP
        );
        let turns: Vec<(ConversationId, Seq, i64)> = invocation.all(query).await?;
        let mut wanted = TurnsToLoad::new();
        for (id, _, number) in &turns {
            wanted.entry(id.clone()).or_default().push(*number);
        }
        count += act_on(invocation, wanted, status, action).await?;
        match turns.last().filter(|_| turns.len() as i64 == STEP) {
            Some((id, from_seq, number)) => after = (id.to_string(), *from_seq, *number),
            None => return Ok((count, false)),
        }
    }
    Ok((count, true))
}

/// Turns that are due already are not written, so claims seldom spoil the batch.
async fn act_on(
    invocation: &Invocation,
    wanted: TurnsToLoad,
    status: TurnStatus,
    action: Action<'_>,
) -> Result<usize, StoreError> {
    retry_while_stale(async |tries| {
        hold_still_if_losing(invocation, wanted.keys(), tries).await?;
        let (mut changes, mut count) = (load(invocation, &wanted).await?, 0);
        for change in &mut changes {
            for &number in wanted.get(&change.conversation.id).into_iter().flatten() {
                let is_meant =
                    change.turn(number).is_ok_and(|it| it.status == status && !it.is_dismissed);
                count += usize::from(is_meant && action(change, number).is_ok());
            }
        }
        let mut batch = Batch::default();
        save(&mut batch, invocation, &changes);
        let_go_if_held(&mut batch, wanted.keys(), tries);
        invocation.run(batch).await.map(|_| count)
    })
    .await
}
