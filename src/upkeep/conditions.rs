//! Lasting conditions. Each alerts when it begins, and not again until it has ended.

use serde_json::json;

use super::Upkeep;
use super::canary::CanaryStatus;
use crate::alerts::{self, AlertKind, NewAlert};
use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::ids::ConversationId;
use crate::model::problem::Result;
use crate::model::time::Time;
use crate::model::to_json;
use crate::store::{Batch, StoreError, sql};

const STORAGE_WARNING_PERCENT: i64 = 80;

/// Raises the alerts that are due and tends the canary. Returns when the canary next needs it.
pub async fn check(invocation: &Invocation) -> Result<Option<Time>> {
    let mut batch = Batch::default();
    let (upkeep, oldest) = (batch.add(Upkeep::query()), batch.add(sql!(oldest_waiting)));
    let rows = invocation.run(batch).await?;
    let upkeep: Upkeep = rows.one(&upkeep)?;
    let current = [
        backlog(invocation, rows.first(&oldest)?),
        canary(invocation, &upkeep),
        storage(invocation, rows.database_bytes),
    ];

    let kinds: Vec<_> = current.iter().flatten().map(|alert| alert.kind).collect();
    if kinds != upkeep.conditions {
        let begun = || current.iter().flatten().filter(|it| !upkeep.conditions.contains(&it.kind));
        let mut batch = Batch::default();
        batch.add(sql!(conditions_guard, conditions = to_json(&upkeep.conditions)));
        batch.add(sql!(conditions_save, conditions = to_json(&kinds)));
        alerts::raise(&mut batch, begun(), invocation.now());
        match invocation.run(batch).await {
            Ok(_) => begun()
                .for_each(|it| invocation.log(Level::Warn, "alert", json!({ "kind": it.kind }))),
            // Another dispatcher has seen to it.
            Err(StoreError::Stale) => {}
            Err(error) => return Err(error.into()),
        }
    }
    upkeep.canary.tend(invocation).await
}

fn backlog(invocation: &Invocation, oldest: Option<(ConversationId, Time)>) -> Option<NewAlert> {
    let (id, since) = oldest?;
    let age = invocation.now() - since;
    let news = format!("has had a message waiting for {age}, longer than any other.");
    (age > invocation.settings.streams.default.backlog_alert?)
        .then(|| NewAlert::about(&id, AlertKind::Backlog, &news))
}

fn canary(invocation: &Invocation, upkeep: &Upkeep) -> Option<NewAlert> {
    (upkeep.canary.status(&invocation.settings, invocation.now()) == CanaryStatus::Late).then(
        || {
            NewAlert::new(
                AlertKind::Canary,
                "The canary has not come back through the queue. Messages from Queue producers may \
               not be getting through.",
            )
        },
    )
}

fn storage(invocation: &Invocation, bytes: i64) -> Option<NewAlert> {
    let percent = bytes.saturating_mul(100) / invocation.settings.storage_limit;
    (percent >= STORAGE_WARNING_PERCENT).then(|| NewAlert::new(AlertKind::Storage, format!(
            "The database is at {percent}% of STORAGE_LIMIT, and appends fail once it is full. Set \
             or shorten RETENTION.")))
}
