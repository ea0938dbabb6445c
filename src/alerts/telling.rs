//! Telling the Worker's log of each alert, and its `onAlert`. Each has its own place among the alerts,
//! so an `onAlert` that fails holds nothing back from the log.

use serde_json::json;

use super::views::{Alert, alerts_after};
use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::{Result, Span, Time, to_json};
use crate::store::sql;

const LOGGED_PER_STEP: i64 = 500;
/// An invocation may make only so many calls, and `onAlert` is likely to make one.
const HANDED_PER_STEP: i64 = 20;
const CALL_TIMEOUT: Span = Span::seconds(10);
/// After a failure, the wait is as long as the alert is old, within these bounds.
const RETRY_WAIT: (Span, Span) = (Span::seconds(1), Span::minutes(10));

/// Returns when to look again.
pub async fn log(invocation: &Invocation) -> Result<Option<Time>> {
    let (logged, _, newest) = told(invocation).await?;
    if logged >= newest {
        return Ok(None);
    }
    let alerts: Vec<Alert> =
        invocation.all(alerts_after(invocation, logged, LOGGED_PER_STEP)).await?;
    alerts.iter().for_each(|alert| invocation.log(Level::Error, "alert", json!(alert)));
    let logged = alerts.last().map_or(newest, |alert| alert.id);
    // An `onAlert` that is added later hears only of what comes after it.
    let handed = if invocation.settings.hears_alerts { 0 } else { logged };
    invocation.execute(sql!(alerts_note_told, logged, handed)).await?;
    Ok((logged < newest).then(|| invocation.now()))
}

/// Returns when to look again.
pub async fn hand_over(invocation: &Invocation) -> Result<Option<Time>> {
    if !invocation.settings.hears_alerts {
        return Ok(None);
    }
    let (_, before, newest) = told(invocation).await?;
    if before >= newest {
        return Ok(None);
    }
    let (mut handed, mut wait) = (before, Span::ZERO);
    for alert in invocation.all::<Alert>(alerts_after(invocation, before, HANDED_PER_STEP)).await? {
        if call_on_alert(invocation, &alert).await {
            (handed, wait) = (alert.id, Span::ZERO);
            continue;
        }
        invocation.log(Level::Error, "on_alert_failed", json!({ "id": alert.id.to_string() }));
        // One that has failed for long must not hide the rest. It is passed over if the next gets through.
        let (is_second, age) = (wait > Span::ZERO, invocation.now() - alert.raised_at.0);
        wait = age.clamp(RETRY_WAIT.0, RETRY_WAIT.1);
        if is_second || age < RETRY_WAIT.1 {
            break;
        }
    }
    if handed > before {
        invocation.execute(sql!(alerts_note_told, logged = 0_i64, handed)).await?;
    }
    Ok((handed < newest).then(|| invocation.now() + wait))
}

/// Says whether it has taken the alert.
pub(super) async fn call_on_alert(invocation: &Invocation, alert: &Alert) -> bool {
    let Some(code) = invocation.host.own_code().filter(|_| invocation.settings.hears_alerts) else {
        return false;
    };
    invocation.spend(1);
    matches!(invocation.within(CALL_TIMEOUT, code.on_alert(to_json(alert))).await, Some(Ok(())))
}

/// The ids of the last alert that the log has, the last that `onAlert` has, and the newest.
async fn told(invocation: &Invocation) -> Result<(i64, i64, i64)> {
    Ok(invocation.first(sql!(alerts_told)).await?.unwrap_or_default())
}
