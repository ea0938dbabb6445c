//! Lasting conditions. Each alerts when it begins, and not again until it has ended.

use serde_json::json;

use super::Upkeep;
use super::canary::CanaryStatus;
use crate::host::App;
use crate::model::ids::ConversationId;
use crate::model::problem::Result;
use crate::model::time::Time;
use crate::model::to_json;
use crate::store::alerts::{self, AlertKind, NewAlert};
use crate::store::{Batch, StoreError, sql};

const STORAGE_WARNING_PERCENT: i64 = 80;

/// Raises the alerts that are due and tends the canary. Returns when the canary next needs it.
pub async fn check(app: &App) -> Result<Option<Time>> {
    let mut batch = Batch::default();
    let (upkeep, oldest) = (batch.add(Upkeep::query()), batch.add(sql!("oldest_waiting")));
    let rows = app.run(batch).await?;
    let upkeep: Upkeep = rows.one(&upkeep)?;
    let current = [
        backlog(app, rows.first(&oldest)?),
        canary(app, &upkeep),
        storage(app, rows.database_bytes),
    ];

    let kinds: Vec<_> = current.iter().flatten().map(|alert| alert.kind).collect();
    if kinds != upkeep.conditions {
        let begun = || current.iter().flatten().filter(|it| !upkeep.conditions.contains(&it.kind));
        let mut batch = Batch::default();
        batch.add(sql!("conditions_guard").bind("conditions", to_json(&upkeep.conditions)));
        batch.add(sql!("conditions_save").bind("conditions", to_json(&kinds)));
        alerts::raise(&mut batch, begun(), app.now());
        match app.run(batch).await {
            Ok(_) => begun().for_each(|it| app.log("warn", "alert", json!({ "kind": it.kind }))),
            // Another dispatcher has seen to it.
            Err(StoreError::Stale) => {}
            Err(error) => return Err(error.into()),
        }
    }
    upkeep.canary.tend(app).await
}

fn backlog(app: &App, oldest: Option<(ConversationId, Time)>) -> Option<NewAlert> {
    let (id, since) = oldest?;
    let age = app.now() - since;
    let news = format!("has had a message waiting for {age}, longer than any other.");
    (age > app.settings.backlog_alert?).then(|| NewAlert::about(&id, AlertKind::Backlog, &news))
}

fn canary(app: &App, upkeep: &Upkeep) -> Option<NewAlert> {
    (upkeep.canary.status(&app.settings, app.now()) == CanaryStatus::Late).then(|| NewAlert {
        kind: AlertKind::Canary,
        conversation: None,
        text: "The canary has not come back through the queue. Messages from Queue producers may \
               not be getting through."
            .into(),
    })
}

fn storage(app: &App, bytes: i64) -> Option<NewAlert> {
    let percent = bytes.saturating_mul(100) / app.settings.storage_limit;
    (percent >= STORAGE_WARNING_PERCENT).then(|| NewAlert {
        kind: AlertKind::Storage,
        conversation: None,
        text: format!(
            "The database is at {percent}% of STORAGE_LIMIT, and appends fail once it is full. Set \
             or shorten RETENTION."
        ),
    })
}
