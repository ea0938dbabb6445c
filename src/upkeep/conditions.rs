//! Lasting conditions. Each alerts when it begins, and not again until it has ended.

use serde_json::json;

use super::canary::CanaryStatus;
use super::{Upkeep, backlog};
use crate::alerts::{self, AlertKind, NewAlert};
use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::problem::Result;
use crate::model::time::Time;
use crate::model::to_json;
use crate::store::{Batch, StoreError, sql};

const STORAGE_WARNING_PERCENT: i64 = 80;

/// Raises the alerts that are due and tends the canary. Returns when the canary next needs it.
pub async fn check(invocation: &Invocation) -> Result<Option<Time>> {
    let mut batch = Batch::default();
    let (upkeep, seen) = (batch.add(Upkeep::query()), batch.add(backlog::query(invocation)));
    let rows = invocation.run(batch).await?;
    let upkeep: Upkeep = rows.one(&upkeep)?;
    let (backlogs, mut begun) =
        backlog::judge(invocation, &upkeep.backlogs, rows.all(&seen)?).await?;
    // Release 0.1.0 noted only that there was a backlog, and has told of it.
    if upkeep.conditions.contains(&AlertKind::Backlog) && !backlog::is_alerted(&upkeep.backlogs) {
        begun.clear();
    }

    let mut kinds = Vec::from_iter(backlog::is_alerted(&backlogs).then_some(AlertKind::Backlog));
    let lasting = [canary(invocation, &upkeep), storage(invocation, rows.database_bytes)];
    for alert in lasting.into_iter().flatten() {
        kinds.push(alert.kind);
        begun.extend((!upkeep.conditions.contains(&alert.kind)).then_some(alert));
    }

    let mut batch = Batch::default();
    if kinds != upkeep.conditions || backlogs != upkeep.backlogs {
        let (conditions, known) = (to_json(&upkeep.conditions), to_json(&upkeep.backlogs));
        batch.add(sql!(conditions_guard, conditions, backlogs = known));
        batch.add(sql!(
            conditions_save,
            conditions = to_json(&kinds),
            backlogs = to_json(&backlogs)
        ));
        alerts::raise(&mut batch, &begun, invocation.now());
    }
    if upkeep.has_untold_rejects {
        alerts::rejects::raise(&mut batch, invocation.now());
    }
    match invocation.run(batch).await {
        Ok(_) => {
            for alert in &begun {
                invocation.log(Level::Warn, "alert", json!({ "kind": alert.kind }));
            }
        }
        // Another dispatcher has seen to it.
        Err(StoreError::Stale) => {}
        Err(error) => return Err(error.into()),
    }
    upkeep.canary.tend(invocation).await
}

fn canary(invocation: &Invocation, upkeep: &Upkeep) -> Option<NewAlert> {
    let text = "The canary has not come back through the queue. Messages from Queue producers may \
                not be getting through.";
    let status = upkeep.canary.status(&invocation.settings, invocation.now());
    (status == CanaryStatus::Late).then(|| NewAlert::new(AlertKind::Canary, text))
}

fn storage(invocation: &Invocation, bytes: i64) -> Option<NewAlert> {
    let percent = bytes.saturating_mul(100) / invocation.settings.storage_limit;
    let database = match invocation.settings.databases.len() {
        1 => "The database".into(),
        _ => format!("The database {}", invocation.binding()),
    };
    let text = format!(
        "{database} is at {percent}% of STORAGE_LIMIT, and appends to it fail once it is full. Set or \
         shorten RETENTION, or add a database to INORDER_DATABASES."
    );
    (percent >= STORAGE_WARNING_PERCENT).then(|| NewAlert::new(AlertKind::Storage, text))
}
