//! Posting alerts to `ALERT_URL`, acknowledging them, and keeping their number in bounds.

use super::Upkeep;
use crate::dispatch::webhook;
use crate::host::App;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Span, Time};
use crate::model::{limits, to_json};
use crate::reads::incidents::{Alert, alerts_after};
use crate::store::{Batch, sql};

/// Between posts, and between tries of one.
const POST_INTERVAL: Span = Span::seconds(10);
const POST_TIMEOUT: Span = Span::seconds(10);
/// At most 1 KB each.
const ALERTS_PER_POST: i64 = 1_000;
const ALERTS_IN_SUMMARY: usize = 5;

const KEEP: i64 = 10_000;
const KEEP_FOR: Span = Span::days(30);
const PRUNE_STEP: i64 = 100;

/// Posts the alerts that have gathered, if it is time. Returns when to look again.
pub async fn post(app: &App) -> Result<Option<Time>> {
    let Some(url) = &app.settings.alert_url else { return Ok(None) };
    let upkeep = Upkeep::read(app).await?;
    let next_allowed = upkeep.posted_at + POST_INTERVAL;
    if app.now() < next_allowed {
        return Ok(Some(next_allowed));
    }
    let alerts: Vec<Alert> = app.all(alerts_after(upkeep.posted_through, ALERTS_PER_POST)).await?;
    let (Some(first), Some(last)) = (alerts.first(), alerts.last()) else { return Ok(None) };

    let reserve = sql!("alerts_reserve_post").bind("last_try", upkeep.posted_at);
    if app.first::<bool>(reserve.bind("now", app.now())).await?.is_some() {
        let id = format!("alerts_{}_{}", first.id, last.id);
        let (text, data) = (to_json(&summary(&alerts)), to_json(&alerts));
        let fields = format_args!(r#""text":{text},"data":{data}"#);
        let post = webhook::post(&app.settings, Some(url), &id, "alerts", fields, app.now());
        app.spend(1);
        match app.within(POST_TIMEOUT, app.host.post(post)).await {
            Some(Ok(answer)) if (200..300).contains(&answer.status) => {
                app.execute(sql!("alerts_posted").bind("through", last.id)).await?;
            }
            // The platform's message is left out: it may quote the URL, which is a secret.
            outcome => {
                let status = outcome.and_then(Result::ok).map(|answer| answer.status);
                app.log("error", "alert_post_failed", serde_json::json!({ "status": status }));
            }
        }
    }
    Ok(Some(app.now() + POST_INTERVAL))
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

pub async fn acknowledge(app: &App, id: i64) -> Result<Alert> {
    let mut batch = Batch::default();
    batch.add(sql!("alert_acknowledge").bind("id", id).bind("now", app.now()));
    let slot = batch.add(alerts_after(id.saturating_sub(1), 1));
    let alert = app.run(batch).await?.first::<Alert>(&slot)?;
    alert.filter(|alert| alert.id == id).ok_or_else(|| Problem::not_found("alert"))
}

pub async fn acknowledge_all(app: &App) -> Result<usize> {
    Ok(app.all::<bool>(sql!("alerts_acknowledge").bind("now", app.now())).await?.len())
}

/// Drops some old alerts, and says whether there may be more to drop.
pub(super) async fn prune(app: &App, upkeep: &Upkeep) -> Result<bool> {
    let posted = app.settings.alert_url.as_ref().map_or(limits::MAX_SEQ, |_| upkeep.posted_through);
    let query = sql!("alerts_prune")
        .bind("before", app.now() - KEEP_FOR)
        .bind("keep", KEEP)
        .bind("posted", posted)
        .bind("step", PRUNE_STEP);
    Ok(app.all::<bool>(query).await?.len() as i64 == PRUNE_STEP)
}
