//! The stats in Prometheus's text format. No label holds a user's text, and a stream's name has
//! only letters, digits, hyphens and underscores.

use super::stats::Stats;
use super::streams::StreamView;
use crate::model::to_json;
use crate::turns::gate::Gate;
use crate::upkeep::canary::CanaryStatus;

type Reading = fn(&StreamView) -> f64;

#[rustfmt::skip]
const BY_STREAM: [(&str, &str, Reading); 5] = [
    ("stream_backlog_messages", "Stored messages above their cursor.", |it| it.backlog as f64),
    ("stream_oldest_waiting_seconds", "Age of the oldest waiting message.", |it| seconds(it.oldest_waiting_ms.0)),
    ("stream_running_turns", "Turns under a lease.", |it| it.running as f64),
    ("stream_held", "1 while its handler is taken to be down.", |it| f64::from(it.state == Gate::HandlerDown)),
    ("stream_paused", "1 while an operator has paused it.", |it| f64::from(it.state == Gate::Paused)),
];

#[rustfmt::skip]
pub fn render(stats: &Stats) -> String {
    let Stats { totals, canary, .. } = stats;
    let metrics = [
        ("backlog_messages", "Stored messages above their cursor.", stats.backlog as f64),
        ("oldest_waiting_seconds", "Age of the oldest waiting message.", seconds(stats.oldest_waiting_ms.0)),
        ("running_turns", "Turns under a lease.", stats.running as f64),
        ("failed_turns", "Turns that have failed, and not been retried or dismissed.", stats.failed_turns as f64),
        ("open_gaps", "Gaps that still block their conversation.", stats.open_gaps as f64),
        ("missing_messages", "Messages that are awaited or lost, in gaps that are not dismissed.", stats.missing_messages as f64),
        ("lost_messages", "Missing messages whose gap has closed.", stats.lost_messages as f64),
        ("undelivered_messages", "Late messages that wait for a replay.", stats.undelivered_messages as f64),
        ("kept_rejects", "Rejects not yet corrected or deleted.", stats.rejects as f64),
        ("unacknowledged_alerts", "Alerts that nobody has acknowledged.", stats.unacknowledged_alerts as f64),
        ("conflict_ratio", "Share of the last hour's expectedSeq requests that lost.", stats.conflict_rate),
        ("canary_late", "1 while the canary is late.", f64::from(canary.status == CanaryStatus::Late)),
        ("canary_round_trip_seconds", "Round trip of the last canary.", seconds(canary.round_trip_ms.unwrap_or_default().0)),
        ("storage_bytes", "Size of all the databases.", stats.storage_bytes as f64),
        ("appended_total", "Messages stored.", totals.appended as f64),
        ("applied_total", "Messages applied, replays included.", totals.applied as f64),
        ("duplicates_total", "Duplicates dropped.", totals.duplicates as f64),
        ("gaps_total", "Gaps flagged.", totals.gaps as f64),
        ("late_total", "Messages that arrived after their seq was skipped.", totals.late as f64),
        ("repaired_total", "Missing messages fetched back from their source.", totals.repaired as f64),
        ("superseded_total", "Turns that a newer message restarted.", totals.superseded as f64),
        ("rejects_total", "Queue messages rejected.", totals.rejects as f64),
        ("failed_attempts_total", "Attempts that failed or lapsed.", totals.failed_attempts as f64),
        ("optimistic_appends_total", "Requests with expectedSeq.", totals.optimistic_appends as f64),
        ("conflicts_total", "Requests with expectedSeq that lost.", totals.conflicts as f64),
        ("started_turns_total", "Turns that had a first attempt.", totals.started_turns as f64),
        ("wait_seconds_total", "Summed waits from arrival to first attempt.", seconds(totals.waited_ms)),
    ];

    let mut text = String::new();
    // A sum that lacks a database would read as a counter's reset, and then as a burst.
    let is_whole = stats.databases.iter().all(|database| database.bytes.is_some());
    for (name, help, value) in metrics.into_iter().filter(|it| is_whole || !is_counter(it.0)) {
        text += &format!("{}inorder_{name} {value}\n", preamble(name, help));
    }
    text += &preamble("conversations", "Conversations that are not idle.");
    for (state, count) in &stats.conversations {
        text += &format!("inorder_conversations{{state={}}} {count}\n", to_json(state));
    }
    for (name, help, value) in BY_STREAM {
        text += &preamble(name, help);
        for stream in &stats.streams {
            text += &format!("inorder_{name}{{stream=\"{}\"}} {}\n", stream.name, value(stream));
        }
    }
    if stats.databases.len() > 1 {
        text += &by_database(stats);
    }
    text
}

fn by_database(stats: &Stats) -> String {
    let mut text = preamble("database_healthy", "0 while it is down or failing.");
    for database in &stats.databases {
        let (label, value) = (to_json(&database.binding), u8::from(database.healthy));
        text += &format!("inorder_database_healthy{{database={label}}} {value}\n");
    }
    text += &preamble("database_bytes", "Size of each database.");
    for (binding, bytes) in stats.databases.iter().filter_map(|it| Some((&it.binding, it.bytes?))) {
        text += &format!("inorder_database_bytes{{database={}}} {bytes}\n", to_json(binding));
    }
    text
}

fn is_counter(name: &str) -> bool {
    name.ends_with("_total")
}

fn seconds(millis: i64) -> f64 {
    millis as f64 / 1e3
}

fn preamble(name: &str, help: &str) -> String {
    let kind = if is_counter(name) { "counter" } else { "gauge" };
    format!("# HELP inorder_{name} {help}\n# TYPE inorder_{name} {kind}\n")
}
