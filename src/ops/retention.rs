//! Deleting what is old, a bounded step at a time. What is waiting, failed or late stays.

use super::{Upkeep, alerts, totals};
use crate::host::App;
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
pub async fn step(app: &App) -> Result<bool> {
    let upkeep = Upkeep::read(app).await?;
    totals::prune(app).await?;
    let more_alerts = alerts::prune(app, &upkeep).await?;
    let more_messages = match app.settings.retention {
        Some(age) => expire(app, &upkeep.retention_after, app.now() - age).await?,
        None => false,
    };
    Ok(more_alerts || more_messages)
}

async fn expire(app: &App, after: &str, before: Time) -> Result<bool> {
    let query = sql!("expirable", "retention_find").bind("after", after).bind("step", STEP);
    let page: Vec<(ConversationId, u8)> = app.all(query.bind("before", before)).await?;
    let aged: Vec<_> = page.iter().filter(|(_, is_aged)| *is_aged != 0).map(|(id, _)| id).collect();

    let mut deleted = 0;
    if !aged.is_empty() {
        let (ids, depth) = (to_json(&aged), DELETIONS / aged.len() as i64);
        let mut batch = Batch::default();
        batch.add(sql!("retention_touch").bind("ids", ids.as_str()));
        for query in [
            sql!("expirable", "retention_turns"),
            sql!("expirable", "expired", "retention_bodies"),
            sql!("expirable", "expired", "retention_messages"),
        ] {
            batch.add(query.bind("ids", ids.as_str()).bind("depth", depth).bind("before", before));
        }
        deleted = app.run(batch).await?.by_statement.iter().map(Vec::len).sum::<usize>() as i64;
        if deleted >= depth {
            // Some conversation may have more, so the same ones come again.
            return Ok(true);
        }
    }

    let is_full = page.len() as i64 == STEP;
    let next = page.last().filter(|_| is_full).map_or("", |(id, _)| id.as_str());
    if next != after {
        app.execute(sql!("retention_advance").bind("after", next)).await?;
    }
    Ok(deleted > 0 && is_full)
}
