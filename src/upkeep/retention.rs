//! Deleting what is old, a bounded step at a time. What is waiting, failed or late stays.

use super::{Upkeep, totals};
use crate::alerts;
use crate::invocation::Invocation;
use crate::model::ids::ConversationId;
use crate::model::problem::Result;
use crate::model::time::Time;
use crate::model::to_json;
use crate::store::{Batch, sql};

/// Conversations looked at in a step, at some three rows read each.
const STEP: i64 = 300;
/// Turns, and messages, that a step deletes at most.
const DELETIONS: i64 = 3_000;

/// Takes one step, and says whether the next should follow soon.
pub async fn step(invocation: &Invocation) -> Result<bool> {
    let upkeep = Upkeep::read(invocation).await?;
    totals::prune(invocation).await?;
    let more_alerts = alerts::posting::prune(invocation).await?;
    let more_messages = match invocation.settings.streams.default.retention {
        Some(age) => expire(invocation, &upkeep.retention_after, invocation.now() - age).await?,
        None => false,
    };
    Ok(more_alerts || more_messages)
}

async fn expire(invocation: &Invocation, after: &str, before: Time) -> Result<bool> {
    let query = sql!(retention_find, after, step = STEP, before);
    let page: Vec<(ConversationId, u8)> = invocation.all(query).await?;
    let aged: Vec<_> = page.iter().filter(|(_, is_aged)| *is_aged != 0).map(|(id, _)| id).collect();

    let mut deleted = 0;
    if !aged.is_empty() {
        let (ids, depth) = (to_json(&aged), DELETIONS / aged.len() as i64);
        let mut batch = Batch::default();
        batch.add(sql!(retention_touch, ids = ids.as_str()));
        let ids = &ids;
        batch.add(sql!(retention_turns, ids, depth, before));
        batch.add(sql!(retention_bodies, ids, depth, before));
        batch.add(sql!(retention_messages, ids, depth, before));
        deleted =
            invocation.run(batch).await?.by_statement.iter().map(Vec::len).sum::<usize>() as i64;
        if deleted >= depth {
            // Some conversation may have more, so the same ones come again.
            return Ok(true);
        }
    }

    let is_full = page.len() as i64 == STEP;
    let next = page.last().filter(|_| is_full).map_or("", |(id, _)| id.as_str());
    if next != after {
        invocation.execute(sql!(retention_advance, after = next)).await?;
    }
    Ok(deleted > 0 && is_full)
}
