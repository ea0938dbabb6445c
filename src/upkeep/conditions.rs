//! Lasting conditions. Each alerts when it begins, and not again until it has ended.

use super::canary::CanaryStatus;
use super::{Upkeep, backlog};
use crate::alerts::{self, AlertKind, NewAlert};
use crate::invocation::Invocation;
use crate::model::{Result, Time, limits, to_json};
use crate::store::{Batch, StoreError, sql};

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
    let mut lasting = Vec::from_iter(canary(invocation, &upkeep));
    lasting.extend(storage(invocation, rows.database_bytes));
    for alert in lasting {
        kinds.push(alert.kind);
        let count = |kinds: &[AlertKind]| kinds.iter().filter(|&&it| it == alert.kind).count();
        begun.extend((count(&kinds) > count(&upkeep.conditions)).then_some(alert));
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
        // If it is stale, another dispatcher has seen to it.
        Ok(_) | Err(StoreError::Stale) => {}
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

/// One alert for each threshold that the database has passed.
fn storage(invocation: &Invocation, bytes: i64) -> Vec<NewAlert> {
    let percent = bytes.saturating_mul(100) / invocation.settings.storage_limit;
    let database = match invocation.settings.databases.len() {
        1 => "The database".into(),
        _ => format!("The database {}", invocation.binding()),
    };
    let alert = |(_, news)| {
        let remedy = "Set or shorten RETENTION, or add a database to INORDER_DATABASES.";
        NewAlert::new(AlertKind::Storage, format!("{database} {news} {remedy}"))
    };
    let thresholds = [
        (
            limits::STORAGE_WARNING_PERCENT,
            format!("is at {percent}% of STORAGE_LIMIT, and from 90% it takes no new message."),
        ),
        (
            limits::STORAGE_STOP_PERCENT,
            "has passed 90% of STORAGE_LIMIT, and takes no new message.".into(),
        ),
    ];
    thresholds.into_iter().filter(|(from, _)| percent >= *from).map(alert).collect()
}
