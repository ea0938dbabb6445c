//! Deleting what is old, a bounded step at a time. What is waiting, failed or late stays.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::walk::Walk;
use super::{erase, totals};
use crate::alerts;
use crate::config::Stream;
use crate::invocation::Invocation;
use crate::model::{ConversationId, Result, Time, to_json};
use crate::store::page::prefix_bounds;
use crate::store::{Batch, Halving, Query, StoreError, sql};

/// Conversations looked at in a step, at some five rows read each. The streams share them.
const PAGE: usize = 300;
const HURRIED_PAGE: usize = 1_000;
/// Turns, and messages, that a step deletes in one stream.
const DELETIONS: usize = 3_000;

#[derive(Default, Deserialize)]
struct State {
    walks: BTreeMap<String, Walk>,
    last_busy_minute: Option<i64>,
}

/// A conversation, with the times of what would be the first of it to go.
#[derive(Deserialize)]
struct Found {
    id: ConversationId,
    turn_at: Option<Time>,
    message_at: Option<Time>,
    idle_since: Option<Time>,
}

/// One stream's part in a step.
struct Visit<'a> {
    stream: &'a Stream,
    walk: Walk,
    is_hurried: bool,
    page: usize,
    now: Time,
}

#[derive(Clone, Copy)]
enum Removal {
    Expire { before: Time },
    Forget { before: Time },
}

/// Takes one step, and says whether the next should follow soon.
pub async fn step(invocation: &Invocation) -> Result<bool> {
    let mut batch = Batch::default();
    let (state, erasing) = (batch.add(sql!(retention_state)), batch.add(sql!(next_to_clear)));
    let rows = invocation.run(batch).await?;
    totals::prune(invocation).await?;
    let more_alerts = alerts::posting::prune(invocation).await?;
    let more_expired = walk_on(invocation, rows.one(&state)?).await?;
    let erasing: Option<ConversationId> = rows.one(&erasing)?;
    if let Some(id) = &erasing {
        erase::go_on(invocation, id).await?;
    }
    Ok(more_alerts || more_expired || erasing.is_some())
}

async fn walk_on(invocation: &Invocation, state: State) -> Result<bool> {
    let (streams, now) = (&invocation.settings.streams, invocation.now());
    // A bad setting has been replaced by another value, and nothing is deleted on such a guess.
    let removing = streams
        .iter()
        .filter(|it| it.retention.or(it.forget_after).is_some() && it.check().is_ok());
    let count = removing.clone().count();
    let mut batch = Batch::default();
    let mut visits = Vec::new();
    for stream in removing {
        let ages = [stream.retention, stream.forget_after];
        let walk = Walk::resume(state.walks.get(&stream.name), ages, now);
        let is_hurried = walk.is_hurried(now, state.last_busy_minute);
        let page = if is_hurried { HURRIED_PAGE } else { PAGE } / count;
        let visit = Visit { stream, walk, is_hurried, page, now };
        visits.push((batch.add(visit.query(streams.prefixes())), visit));
    }
    let rows = invocation.run(batch).await?;

    let (mut walks, mut goes_on) = (BTreeMap::new(), false);
    for (slot, visit) in visits {
        let name = visit.stream.name.clone();
        let (walk, has_more) = visit.deal_with(invocation, rows.all(&slot)?).await?;
        walks.extend(walk.map(|walk| (name, walk)));
        goes_on |= has_more;
    }
    if walks != state.walks {
        invocation.execute(sql!(retention_save, walks = to_json(&walks))).await?;
    }
    Ok(goes_on)
}

impl Visit<'_> {
    /// Reads one more than the page, to learn whether another follows.
    fn query(&self, prefixes: String) -> Query {
        let (first_id, last_id) = prefix_bounds(&self.stream.prefix);
        sql!(
            retention_find,
            stream = &self.stream.name,
            first_id,
            last_id,
            prefixes,
            after = &self.walk.after,
            step = self.page + 1,
            before = self.stream.retention.map(|age| self.now - age),
            forget_before = self.stream.forget_after.map(|age| self.now - age)
        )
    }

    /// Returns where the walk then stands, and whether it should go on soon.
    async fn deal_with(
        mut self,
        invocation: &Invocation,
        mut page: Vec<Found>,
    ) -> Result<(Option<Walk>, bool)> {
        let (Stream { retention, forget_after, .. }, now) = (self.stream, self.now);
        let is_last_page = page.len() <= self.page;
        page.truncate(self.page);

        let (mut aged, mut idle) = (Vec::new(), Vec::new());
        for found in &page {
            let oldest = found.turn_at.into_iter().chain(found.message_at).min();
            let expires = oldest.zip(*retention).map(|(at, age)| at + age);
            let ends = found.idle_since.zip(*forget_after).map(|(at, age)| at + age);
            if ends.is_some_and(|at| at <= now) {
                idle.push(&found.id);
            } else if expires.is_some_and(|at| at <= now) {
                aged.push(&found.id);
            }
            // Where some has just expired, younger messages may be behind it.
            let is_forgotten = idle.last() == Some(&&found.id);
            let due = expires.into_iter().chain(ends).min().filter(|_| !is_forgotten);
            due.inspect(|&at| self.walk.note_due(at));
        }

        let has_found = !aged.is_empty() || !idle.is_empty();
        let mut is_unfinished = false;
        if let Some(before) = retention.map(|age| now - age) {
            is_unfinished |= Removal::Expire { before }.apply(invocation, &aged).await?;
        }
        if let Some(before) = forget_after.map(|age| now - age) {
            is_unfinished |= Removal::Forget { before }.apply(invocation, &idle).await?;
        }
        Ok(match page.last() {
            _ if is_unfinished => (Some(self.walk), true),
            Some(last) if !is_last_page => {
                self.walk.after = last.id.to_string();
                (Some(self.walk), has_found || self.is_hurried)
            }
            _ => {
                let is_small = self.walk.after.is_empty() && !self.is_hurried;
                (self.walk.next_pass(now, is_small), false)
            }
        })
    }
}

impl Removal {
    /// Says whether any of `ids` may have more to remove. A part that SQL refuses is halved, so
    /// that one conversation which cannot be written keeps no other from expiring.
    async fn apply(self, invocation: &Invocation, ids: &[&ConversationId]) -> Result<bool> {
        let (mut parts, mut has_more) = (Halving::of([ids]), false);
        let depth = DELETIONS / ids.len().max(1);
        while let Some(part) = parts.take_next().filter(|_| !invocation.is_spent()) {
            let result = match self {
                Self::Expire { before } => expire(invocation, &to_json(part), before, depth).await,
                Self::Forget { before } => forget(invocation, &to_json(part), before).await,
            };
            match result {
                // One of them has just been written to. The next read will leave it out.
                Err(StoreError::Stale) => has_more = true,
                Err(StoreError::Refused(_)) if part.len() > 1 => parts.halve(part),
                Err(refusal @ StoreError::Refused(_)) => {
                    invocation.log_problem("upkeep_failed", &refusal.into());
                }
                result => has_more |= result?,
            }
        }
        Ok(has_more)
    }
}

/// Deletes up to `depth` turns and messages of each conversation.
async fn expire(
    invocation: &Invocation,
    ids: &str,
    before: Time,
    depth: usize,
) -> Result<bool, StoreError> {
    let mut batch = Batch::default();
    batch.add(sql!(retention_touch, ids));
    batch.add(sql!(retention_endings, ids, depth, before));
    let slots = [
        (sql!(retention_replies, ids, depth, before), sql!(retention_turns, ids, depth, before)),
        (
            sql!(retention_texts_in_gaps, ids, depth, before),
            sql!(retention_bodies, ids, depth, before),
        ),
        (sql!(retention_texts, ids, depth, before), sql!(retention_messages, ids, depth, before)),
    ]
    .map(|(their_texts, rows)| {
        batch.add(their_texts);
        batch.add(rows)
    });
    batch.add(sql!(retention_gaps, ids, before));
    let rows = invocation.run(batch).await?;

    let mut deleted = BTreeMap::<ConversationId, usize>::new();
    for slot in &slots {
        rows.all(slot)?.into_iter().for_each(|id| *deleted.entry(id).or_default() += 1);
    }
    Ok(deleted.into_values().any(|count| count >= depth))
}

async fn forget(invocation: &Invocation, ids: &str, before: Time) -> Result<bool, StoreError> {
    let mut batch = Batch::default();
    batch.add(sql!(retention_forget_guard, ids, forget_before = before));
    let left = erase::forget_some(&mut batch, ids);
    Ok(invocation.run(batch).await?.first::<bool>(&left)?.is_some())
}
