//! Replaying exactly what came late, once.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;

use crate::config::Stream;
use crate::conversation::queued::runs;
use crate::conversation::{Change, TurnsToLoad, change, load, save};
use crate::invocation::Invocation;
use crate::model::{ConversationId, GapId, Problem, Result, Seq, to_json};
use crate::store::page::Filter;
use crate::store::{Batch, Halving, StoreError, sql};

/// Gaps in one step, and about how many messages. Each message may be a turn of its own.
const STEP_GAPS: i64 = 500;
const STEP_MESSAGES: usize = 2_000;

#[derive(Deserialize)]
struct LateGap {
    position: i64,
    conversation: ConversationId,
    to_seq: Seq,
    /// How many undelivered messages it can have.
    at_most: usize,
}

#[derive(Deserialize)]
struct Undelivered {
    conversation: ConversationId,
    to_seq: Seq,
    late: i64,
    sizes: Vec<(Seq, i64)>,
}

/// Returns how many messages will be delivered.
pub async fn replay_gap(invocation: &Invocation, id: &GapId) -> Result<usize> {
    invocation.settings.streams.of(&id.conversation).require_replays()?;
    let query = sql!(late_gap_one, id = &id.conversation, to_seq = id.number);
    let gap: LateGap = invocation.first(query).await?.ok_or_else(|| Problem::not_found("gap"))?;
    let mut count = 0;
    loop {
        let replayed = replay_in_one(invocation, &gap).await?;
        count += replayed;
        if replayed < STEP_MESSAGES || invocation.is_spent() {
            return Ok(count);
        }
    }
}

/// Returns how many messages will be delivered, and whether it had to stop before the end.
pub async fn replay_gaps(
    invocation: &Invocation,
    filter: &Filter,
    dismissed: Option<bool>,
) -> Result<(usize, bool)> {
    // A stream that takes no replay is passed over, unless no other has anything to replay.
    let (streams, conversation) = (&invocation.settings.streams, filter.conversation.as_ref());
    let is_meant = |it: &&Rc<Stream>| {
        filter.stream_name().is_none_or(|name| it.name == name)
            && conversation.is_none_or(|id| Rc::ptr_eq(streams.of(id), it))
    };
    let (allowed, refused): (Vec<_>, Vec<_>) =
        streams.iter().filter(is_meant).partition(|it| it.allows_replay);
    let names =
        |streams: &[&Rc<Stream>]| to_json(&Vec::from_iter(streams.iter().map(|it| &it.name)));

    let (mut count, mut first) = (0, 0);
    while !invocation.is_spent() {
        let late_in = |streams: &[&Rc<Stream>], first: i64| {
            sql!(
                late_gaps,
                id = conversation,
                streams = names(streams),
                dismissed,
                prefixes = invocation.settings.streams.prefixes(),
                first,
                step = STEP_GAPS
            )
        };
        let mut gaps: Vec<LateGap> = invocation.all(late_in(&allowed, first)).await?;
        let Some(lowest) = gaps.first() else {
            if count == 0 && !refused.is_empty() {
                let late: Option<LateGap> = invocation.first(late_in(&refused, 0)).await?;
                late.iter().try_for_each(|gap| streams.of(&gap.conversation).require_replays())?;
            }
            return Ok((count, false));
        };
        // A gap leaves the list once it has nothing more.
        first = lowest.position;

        let mut messages = 0;
        gaps.retain(|gap| {
            let has_room = messages < STEP_MESSAGES;
            messages += gap.at_most;
            has_room
        });
        count += replay_all_of(invocation, &gaps).await?;
    }
    Ok((count, true))
}

/// A busy conversation would keep spoiling the batch for all, so a batch that fails is halved until
/// that conversation is alone.
async fn replay_all_of(invocation: &Invocation, gaps: &[LateGap]) -> Result<usize> {
    let (mut count, mut parts) = (0, Halving::of([gaps]));
    while let Some(part) = parts.take_next().filter(|_| !invocation.is_spent()) {
        match part {
            [gap] => count += replay_in_one(invocation, gap).await?,
            _ => match replay_together(invocation, part).await {
                Err(StoreError::Stale) => parts.halve(part),
                replayed => count += replayed?,
            },
        }
    }
    Ok(count)
}

/// Gets through even if the conversation is busy.
async fn replay_in_one(invocation: &Invocation, gap: &LateGap) -> Result<usize> {
    let rule = async |change: &mut Change, batch: &mut Batch| {
        let (changes, gaps) = (std::slice::from_mut(change), std::slice::from_ref(gap));
        Ok(queue_replays(invocation, changes, gaps, batch).await?)
    };
    Ok(change(invocation, &gap.conversation, None, rule).await?.0)
}

async fn replay_together(invocation: &Invocation, gaps: &[LateGap]) -> Result<usize, StoreError> {
    let wanted: TurnsToLoad =
        gaps.iter().map(|gap| (gap.conversation.clone(), Vec::new())).collect();
    let mut changes = load(invocation, &wanted).await?;
    let mut batch = Batch::default();
    let count = queue_replays(invocation, &mut changes, gaps, &mut batch).await?;
    save(&mut batch, invocation, &changes);
    invocation.run(batch).await.map(|_| count)
}

/// The messages are read after the conversations, so the guard on their versions fails if another
/// replay has taken any of them since.
async fn queue_replays(
    invocation: &Invocation,
    changes: &mut [Change],
    gaps: &[LateGap],
    batch: &mut Batch,
) -> Result<usize, StoreError> {
    let gaps = to_json(&gaps.iter().map(|gap| (&gap.conversation, gap.to_seq)).collect::<Vec<_>>());
    let found: Vec<Undelivered> =
        invocation.all(sql!(late_messages, gaps, most = STEP_MESSAGES)).await?;
    let mut changes: BTreeMap<_, _> =
        changes.iter_mut().map(|change| (change.conversation.id.clone(), change)).collect();

    let (mut count, mut emptied) = (0, Vec::new());
    for Undelivered { conversation, to_seq, late, mut sizes } in found {
        let Some(change) = changes.get_mut(&conversation) else { continue };
        let max_messages = invocation.settings.streams.of(&conversation).turns.max_messages;
        sizes.sort_unstable();
        change.queue_turns(runs(&sizes, max_messages), true, &invocation.nonce());
        count += sizes.len();
        if sizes.len() < STEP_MESSAGES {
            emptied.push((conversation, to_seq, late));
        }
    }
    batch.add_for_each(emptied, |gaps| sql!(late_replayed, gaps));
    Ok(count)
}
