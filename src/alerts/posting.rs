//! Posting alerts to `ALERT_URL`, acknowledging them, and keeping their number in bounds.

use serde::Deserialize;

use super::views::{Alert, alerts_after};
use super::{AlertKind, bulk, chat};
use crate::config::{Endpoint, Level, Target};
use crate::invocation::Invocation;
use crate::model::{Problem, Result, Span, Time, limits, to_json};
use crate::store::page::Filter;
use crate::store::{Batch, sql};
use crate::webhook;

/// Between posts. It doubles with each further failure in a row, up to [`LONGEST_WAIT`].
const POST_INTERVAL: Span = Span::seconds(10);
const LONGEST_WAIT: Span = Span::minutes(10);
const POST_TIMEOUT: Span = Span::seconds(10);
/// At most 1 KB each.
const ALERTS_PER_POST: i64 = 1_000;

const KEEP: i64 = 10_000;
const KEEP_FOR: Span = Span::days(30);
const PRUNE_STEP: i64 = 100;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    posted_through: i64,
    posted_at: Time,
    failures: u32,
}

impl Progress {
    fn next_post(&self) -> Time {
        let doublings = self.failures.saturating_sub(1).min(10);
        self.posted_at + (POST_INTERVAL * (1 << doublings)).min(LONGEST_WAIT)
    }
}

async fn progress(invocation: &Invocation) -> Result<Progress> {
    Ok(invocation.first(sql!(alerts_progress)).await?.unwrap_or_default())
}

/// Posts the alerts that have gathered, if it is time. Returns when to look again.
pub async fn post(invocation: &Invocation) -> Result<Option<Time>> {
    if invocation.settings.alert_url.is_none() {
        return Ok(None);
    }
    let progress = progress(invocation).await?;
    let next_allowed = progress.next_post();
    if invocation.now() < next_allowed {
        return Ok(Some(next_allowed));
    }
    let alerts: Vec<Alert> =
        invocation.all(alerts_after(invocation, progress.posted_through, ALERTS_PER_POST)).await?;
    let (Some(first), Some(last)) = (alerts.first(), alerts.last()) else { return Ok(None) };

    let tried_at = invocation.now();
    let reserve = sql!(alerts_reserve_post, last_try = progress.posted_at, now = tried_at);
    let id = format!("alerts_{}_{}", first.id, last.id);
    if invocation.first::<bool>(reserve).await?.is_some() && send(invocation, &id, &alerts).await {
        invocation.execute(sql!(alerts_posted, through = last.id)).await?;
    }
    Ok(Some(tried_at + POST_INTERVAL))
}

/// Says whether `ALERT_URL` has taken them.
pub(super) async fn send(invocation: &Invocation, id: &str, alerts: &[Alert]) -> bool {
    let (settings, now) = (&invocation.settings, invocation.now());
    let Some(url) = &settings.alert_url else { return false };
    let endpoint =
        Endpoint { target: Target::Url(url.clone()), signing_keys: settings.signing_keys.clone() };
    let post = webhook::post(&endpoint, id, chat::body(url, alerts, now), now);
    invocation.spend(1);
    // The platform's message is left out: it may quote the URL, which is a secret.
    let answer =
        invocation.within(POST_TIMEOUT, invocation.host.post(post)).await.and_then(Result::ok);
    let status = answer.map(|answer| answer.status);
    let is_taken = matches!(status, Some(200..300));
    if !is_taken {
        invocation.log(Level::Error, "alert_post_failed", serde_json::json!({ "status": status }));
    }
    is_taken
}

pub async fn acknowledge(invocation: &Invocation, id: i64) -> Result<Alert> {
    let mut batch = Batch::default();
    batch.add(sql!(alert_acknowledge, id, now = invocation.now()));
    let slot = batch.add(alerts_after(invocation, id.saturating_sub(1), 1));
    let alert = invocation.run(batch).await?.first::<Alert>(&slot)?;
    alert.filter(|alert| alert.id == id).ok_or_else(|| Problem::not_found("alert"))
}

/// Acknowledges the alerts that match all that is given, and returns how many that was.
pub async fn acknowledge_through(
    invocation: &Invocation,
    through_id: Option<i64>,
    filter: &Filter,
    kind: Option<AlertKind>,
) -> Result<usize> {
    let (kind, prefixes) = (&to_json(&kind), &invocation.settings.streams.prefixes());
    let (now, id, stream) = (invocation.now(), filter.conversation.as_ref(), filter.stream_name());
    let step = |after, step| {
        sql!(alerts_acknowledge, through_id, stream, prefixes, kind, id, after, step, now)
    };
    Ok(bulk::in_steps(invocation, step).await?.0)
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
