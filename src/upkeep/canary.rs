//! The canary: a notice that is recorded in D1, sent through the queue, taken by the consumer and
//! recorded again by the dispatcher. It shows that all four work when there is no traffic to.

use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::invocation::Invocation;
use crate::model::{Result, Rfc3339, Span, Time};
use crate::outbox::queue;
use crate::store::sql;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Canary {
    awaited_since: Option<Time>,
    seen_at: Option<Time>,
    round_trip: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum CanaryStatus {
    Ok,
    /// None has come back yet.
    Pending,
    Late,
    Off,
}

/// The test message that travels producer, queue, consumer and dispatcher.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "camelCase")]
pub struct CanaryView {
    pub status: CanaryStatus,
    last_seen_at: Option<Rfc3339>,
    pub round_trip_ms: Option<Span>,
}

/// How long a canary may be away before it is late.
fn patience(interval: Span) -> Span {
    interval.clamp(Span::seconds(2), Span::minutes(1))
}

impl Canary {
    pub fn status(&self, settings: &Settings, now: Time) -> CanaryStatus {
        match (settings.canary_interval, self.awaited_since, self.seen_at) {
            (None, ..) => CanaryStatus::Off,
            (Some(interval), Some(since), _) if now >= since + patience(interval) => {
                CanaryStatus::Late
            }
            (.., None) => CanaryStatus::Pending,
            _ => CanaryStatus::Ok,
        }
    }

    pub fn view(&self, settings: &Settings, now: Time) -> CanaryView {
        CanaryView {
            status: self.status(settings, now),
            last_seen_at: self.seen_at.map(Rfc3339),
            round_trip_ms: self.round_trip,
        }
    }

    /// Sends a canary if one is due, and returns when to look again. One that is away is sent
    /// again, since the queue may lose a message without being broken.
    pub(super) async fn tend(&self, invocation: &Invocation) -> Result<Option<Time>> {
        let now = invocation.now();
        let Some(interval) = invocation.settings.canary_interval else {
            if self.awaited_since.is_some() {
                invocation.execute(sql!(canary_forget)).await?;
            }
            return Ok(None);
        };
        if self.awaited_since.is_none() {
            if let Some(due) = self.seen_at.map(|at| at + interval).filter(|&due| due > now) {
                return Ok(Some(due));
            }
            invocation.execute(sql!(canary_sent, now)).await?;
        }
        if let Err(problem) = queue::send_notice(invocation, Some(invocation.now())).await {
            invocation.log_problem("canary_send_failed", &problem);
        }
        Ok(Some(now + interval.min(patience(interval) / 4)))
    }
}

/// Sends a canary now, and returns how long it took if it is back within eight seconds.
pub async fn send_and_await(invocation: &Invocation) -> Result<Option<Span>> {
    let last_trip = async || invocation.first::<Canary>(sql!(canary_read)).await;
    let seen_before = last_trip().await?.and_then(|it| it.seen_at);
    queue::send_notice(invocation, Some(invocation.now())).await?;
    for wait in [100, 200, 400, 800, 1_500, 2_000, 3_000] {
        invocation.host.sleep(Span(wait)).await;
        if let Some(canary) = last_trip().await?.filter(|it| it.seen_at != seen_before) {
            return Ok(canary.round_trip);
        }
    }
    Ok(None)
}

pub async fn record_return(invocation: &Invocation, sent_at: Time) -> Result<()> {
    let now = invocation.now();
    Ok(invocation.execute(sql!(canary_seen, now, took = now - sent_at)).await?)
}
