//! Posting alerts to `ALERT_URL`, acknowledging them, and keeping their number in bounds.

use crate::config::Level;
use serde::Deserialize;

use super::views::{Alert, alerts_after};
use crate::config::{Endpoint, Target};
use crate::invocation::Invocation;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Span, Time};
use crate::model::{limits, to_json};
use crate::store::{Batch, sql};
use crate::webhook;

/// Between posts, and between tries of one.
const POST_INTERVAL: Span = Span::seconds(10);
const POST_TIMEOUT: Span = Span::seconds(10);
/// At most 1 KB each.
const ALERTS_PER_POST: i64 = 1_000;
const ALERTS_IN_SUMMARY: usize = 5;

const KEEP: i64 = 10_000;
const KEEP_FOR: Span = Span::days(30);
const PRUNE_STEP: i64 = 100;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    posted_through: i64,
    posted_at: Time,
}

async fn progress(invocation: &Invocation) -> Result<Progress> {
    Ok(invocation.first(sql!(alerts_progress)).await?.unwrap_or_default())
}

/// Posts the alerts that have gathered, if it is time. Returns when to look again.
pub async fn post(invocation: &Invocation) -> Result<Option<Time>> {
    let Some(url) = &invocation.settings.alert_url else { return Ok(None) };
    let progress = progress(invocation).await?;
    let next_allowed = progress.posted_at + POST_INTERVAL;
    if invocation.now() < next_allowed {
        return Ok(Some(next_allowed));
    }
    let alerts: Vec<Alert> =
        invocation.all(alerts_after(progress.posted_through, ALERTS_PER_POST)).await?;
    let (Some(first), Some(last)) = (alerts.first(), alerts.last()) else { return Ok(None) };

    let reserve = sql!(alerts_reserve_post, last_try = progress.posted_at, now = invocation.now());
    if invocation.first::<bool>(reserve).await?.is_some() {
        let id = format!("alerts_{}_{}", first.id, last.id);
        let (text, data) = (to_json(&summary(&alerts)), to_json(&alerts));
        let fields = format_args!(r#""text":{text},"data":{data}"#);
        let endpoint = Endpoint {
            target: Target::Url(url.clone()),
            signing_keys: invocation.settings.signing_keys.clone(),
        };
        let now = invocation.now();
        let post = webhook::post(&endpoint, &id, webhook::event("alerts", fields, now), now);
        invocation.spend(1);
        match invocation.within(POST_TIMEOUT, invocation.host.post(post)).await {
            Some(Ok(answer)) if (200..300).contains(&answer.status) => {
                invocation.execute(sql!(alerts_posted, through = last.id)).await?;
            }
            // The platform's message is left out: it may quote the URL, which is a secret.
            outcome => {
                let status = outcome.and_then(Result::ok).map(|answer| answer.status);
                invocation.log(
                    Level::Error,
                    "alert_post_failed",
                    serde_json::json!({ "status": status }),
                );
            }
        }
    }
    Ok(Some(invocation.now() + POST_INTERVAL))
}

/// Text for a chat webhook. Ids are users' text, so they must not become mentions or links there.
fn summary(alerts: &[Alert]) -> String {
    let mut lines: Vec<_> =
        alerts.iter().take(ALERTS_IN_SUMMARY).map(|it| it.text.clone()).collect();
    if alerts.len() > 1 {
        lines.insert(0, format!("{} alerts", alerts.len()));
    }
    if alerts.len() > ALERTS_IN_SUMMARY {
        lines.push(format!("…and {} more.", alerts.len() - ALERTS_IN_SUMMARY));
    }
    let text = lines.join("\n").replace('<', "‹").replace('>', "›");
    let defuse = |text: String, mention: &str| text.replace(mention, &mention.replace('@', "＠"));
    let text = ["@everyone", "@here", "@channel", "@all"].into_iter().fold(text, defuse);
    format!("inorder: {text}")
}

pub async fn acknowledge(invocation: &Invocation, id: i64) -> Result<Alert> {
    let mut batch = Batch::default();
    batch.add(sql!(alert_acknowledge, id, now = invocation.now()));
    let slot = batch.add(alerts_after(id.saturating_sub(1), 1));
    let alert = invocation.run(batch).await?.first::<Alert>(&slot)?;
    alert.filter(|alert| alert.id == id).ok_or_else(|| Problem::not_found("alert"))
}

pub async fn acknowledge_all(invocation: &Invocation) -> Result<usize> {
    Ok(invocation.all::<bool>(sql!(alerts_acknowledge, now = invocation.now())).await?.len())
}

/// Drops some old alerts, and says whether there may be more to drop.
pub async fn prune(invocation: &Invocation) -> Result<bool> {
    let progress = progress(invocation).await?;
    let posted =
        invocation.settings.alert_url.as_ref().map_or(limits::MAX_SEQ, |_| progress.posted_through);
    let query = sql!(
        alerts_prune,
        before = invocation.now() - KEEP_FOR,
        keep = KEEP,
        posted,
        step = PRUNE_STEP
    );
    Ok(invocation.all::<bool>(query).await?.len() as i64 == PRUNE_STEP)
}
