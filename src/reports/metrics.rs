//! The stats in Prometheus's text format. No label holds a user's text.

use super::stats::Stats;
use crate::model::to_json;
use crate::upkeep::canary::CanaryStatus;

#[rustfmt::skip]
pub fn render(stats: &Stats) -> String {
    let Stats { incidents, totals, canary, .. } = stats;
    let seconds = |millis: i64| millis as f64 / 1e3;
    let metrics = [
        ("backlog_messages", "Stored messages above their cursor.", stats.backlog as f64),
        ("oldest_waiting_seconds", "Age of the oldest waiting message.", seconds(stats.oldest_waiting_ms.0)),
        ("running_turns", "Turns under a lease.", stats.running as f64),
        ("failed_turns", "Turns that have failed and not been retried.", incidents.failed_turns as f64),
        ("open_gaps", "Gaps that still block their conversation.", incidents.open_gaps as f64),
        ("kept_rejects", "Rejects not yet corrected or deleted.", incidents.rejects as f64),
        ("unacknowledged_alerts", "Alerts that nobody has acknowledged.", incidents.unacknowledged_alerts as f64),
        ("conflict_ratio", "Share of the last hour's expectedSeq requests that lost.", stats.conflict_rate),
        ("canary_late", "1 while the canary is late.", f64::from(canary.status == CanaryStatus::Late)),
        ("canary_round_trip_seconds", "Round trip of the last canary.", seconds(canary.round_trip_ms.unwrap_or_default().0)),
        ("storage_bytes", "Size of the database.", stats.storage_bytes as f64),
        ("appended_total", "Messages stored.", totals.appended as f64),
        ("applied_total", "Messages applied, replays included.", totals.applied as f64),
        ("duplicates_total", "Duplicates dropped.", totals.duplicates as f64),
        ("gaps_total", "Gaps flagged.", totals.gaps as f64),
        ("late_total", "Messages that arrived after their seq was skipped.", totals.late as f64),
        ("rejects_total", "Queue messages rejected.", totals.rejects as f64),
        ("failed_attempts_total", "Attempts that failed or lapsed.", totals.failed_attempts as f64),
        ("optimistic_appends_total", "Requests with expectedSeq.", totals.optimistic_appends as f64),
        ("conflicts_total", "Requests with expectedSeq that lost.", totals.conflicts as f64),
        ("started_turns_total", "Turns that had a first attempt.", totals.started_turns as f64),
        ("wait_seconds_total", "Summed waits from arrival to first attempt.", seconds(totals.waited_ms)),
    ];

    let mut text = String::new();
    for (name, help, value) in metrics {
        text += &format!("{}inorder_{name} {value}\n", preamble(name, help));
    }
    text += &preamble("conversations", "Conversations that are not idle.");
    for (state, count) in &stats.conversations {
        text += &format!("inorder_conversations{{state={}}} {count}\n", to_json(state));
    }
    text
}

fn preamble(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP inorder_{name} {help}\n# TYPE inorder_{name} {kind}\n")
}
