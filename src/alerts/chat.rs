//! What is posted to `ALERT_URL`. Slack and most others show its `text` and ignore the rest, but two
//! services take only a form of their own.

use serde_json::json;
use url::Url;

use super::AlertKind;
use super::views::Alert;
use crate::model::{Time, excerpt, to_json};
use crate::webhook;

const ALERTS_IN_SUMMARY: usize = 5;
/// Discord takes 2,000 characters, and counts an emoji as two.
const DISCORD_UNITS: usize = 1_990;

pub fn body(url: &str, alerts: &[Alert], now: Time) -> String {
    let text = summary(alerts);
    let url = Url::parse(url).ok();
    let (host, path) =
        url.as_ref().and_then(|it| Some((it.host_str()?, it.path()))).unwrap_or_default();
    let is_at =
        |domain| host.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'));
    // Discord also has an address for each webhook that takes Slack's form.
    let is_like_slack = path.ends_with("/slack");

    if (is_at("discord.com") || is_at("discordapp.com")) && !is_like_slack {
        let mut units = 0;
        let fits = |character: &char| {
            units += character.len_utf16();
            units <= DISCORD_UNITS
        };
        let content = excerpt(&text, text.chars().take_while(fits).count());
        json!({ "content": content, "allowed_mentions": { "parse": [] } }).to_string()
    } else if is_at("chat.googleapis.com") {
        json!({ "text": text }).to_string()
    } else {
        let (text, data) = (to_json(&text), to_json(alerts));
        webhook::event("alerts", format_args!(r#""text":{text},"data":{data}"#), now)
    }
}

/// Ids are users' text, so they must not become mentions or links in a chat. Rejects come last, so
/// that they do not push out an alert about a loss.
fn summary(alerts: &[Alert]) -> String {
    let (rejects, others): (Vec<_>, Vec<_>) =
        alerts.iter().partition(|alert| alert.kind == AlertKind::Reject);
    let shown = others.into_iter().chain(rejects).take(ALERTS_IN_SUMMARY);
    let mut lines: Vec<_> = shown.map(|alert| alert.text.clone()).collect();
    if alerts.len() > 1 {
        lines.insert(0, format!("{} alerts", alerts.len()));
    }
    if alerts.len() > ALERTS_IN_SUMMARY {
        lines.push(format!("…and {} more.", alerts.len() - ALERTS_IN_SUMMARY));
    }
    let text = lines.join("\n").replace('<', "‹").replace('>', "›");
    let text = text.replace("](", "] (").replace("://", "：//");
    let defuse = |text: String, mention: &str| text.replace(mention, &mention.replace('@', "＠"));
    let text = ["@everyone", "@here", "@channel", "@all"].into_iter().fold(text, defuse);
    format!("inorder: {text}")
}
