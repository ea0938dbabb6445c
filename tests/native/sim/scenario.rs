//! What a seed picks: the deployment, its settings, the conversations and the fault rates.

use fastrand::Rng;
use serde_json::{Value, json};

use super::faults::Faults;
use super::producers::Kind;
use super::queue::Metrics;
use super::site::{ALERT_URL, Config, Mode, SOURCE_URL};
use crate::model::limits::Bounds;

/// Ids that SQL, JSON or a URL could take for something else, and ids in and near the [`STREAMS`].
#[rustfmt::skip]
const IDS: [&str; 13] = [
    "a", "7", "null", "it's \"b\"", "c/d?e%", "会話", "[1]", "x:1", "x:2", "x:", "y%_1", "y%_会", "yes1",
];
/// Each with its prefix.
const STREAMS: [(&str, &str); 2] = [("x", "x:"), ("y", "y%_")];

pub const DATABASES: [&str; 4] = ["DB", "DB_1", "DB_2", "DB_3"];

const INSTALLATION: [(&str, &[&str]); 4] = [
    ("CALLS_PER_RUNNER", &["1", "2", "5", "5"]),
    ("SWEEP_INTERVAL", &["10s", "30s"]),
    ("ALERT_URL", &["", "", ALERT_URL]),
    ("CANARY_INTERVAL", &["0", "1m"]),
];

/// What a stream can have for itself, with its name there.
const POLICY: [(&str, &str, &[&str]); 20] = [
    ("CONCURRENCY", "concurrency", &["1", "2", "2", "4", "7", "32", "32"]),
    ("TURN_RATE", "turnRate", &["none", "none", "none", "none", "none", "5/s", "3000/m"]),
    ("GAP_TIMEOUT", "gapTimeout", &["500ms", "3s", "10s"]),
    ("GAP_PATIENCE", "gapPatience", &["0", "5s", "1h", "1h"]),
    ("GAP_SOURCE_URL", "gapSourceUrl", &["", "", SOURCE_URL]),
    ("ON_GAP", "onGap", &["skip", "skip", "block"]),
    ("GAP_SKIP_MAX", "gapSkipMax", &["1", "100", "100"]),
    ("TURN_MAX_MESSAGES", "turnMaxMessages", &["1", "3", "100"]),
    ("TURN_WINDOW", "turnWindow", &["100ms", "2s", "30s"]),
    ("TURN_QUIET", "turnQuiet", &["0", "0", "0", "500ms"]),
    ("ON_NEW_MESSAGE", "onNewMessage", &["wait", "wait", "restart"]),
    ("HISTORY_TURNS", "historyTurns", &["0", "0", "2"]),
    ("RETRY_DELAYS", "retryDelays", &["none", "0,1s", "200ms,2s,5s", "200ms,2s,forever"]),
    ("ON_FAILURE", "onFailure", &["block", "skip"]),
    ("SPLIT_AFTER", "splitAfter", &["0", "0", "1", "2"]),
    ("OUTAGE_PATIENCE", "outagePatience", &["0", "10s", "24h", "24h"]),
    ("LEASE", "lease", &["1s", "3s", "10s"]),
    ("TURN_TIMEOUT", "turnTimeout", &["8s", "25s"]),
    ("BACKLOG_ALERT", "backlogAlert", &["0", "20s"]),
    ("RETENTION", "retention", &["0", "0", "0", "6s"]),
];

#[derive(Debug)]
pub struct Scenario {
    pub config: Config,
    /// The variables that a deploy changes in the middle of the run.
    pub changes: Vec<(&'static str, String)>,
    pub faults: Faults,
    pub metrics: Metrics,
    pub conversations: Vec<(&'static str, Kind)>,
    /// The chance, each second, that the operator acts.
    pub meddling: f64,
}

impl Scenario {
    pub fn pick(rng: &mut Rng) -> Self {
        use {Kind::*, Metrics::*, Mode::*};
        let faults = Faults::pick(rng);
        let growths = [(1, 4), (1, 4), (1, 2), (2, 3), (3, 3)];
        let (databases, later_databases) =
            if rng.u8(..5) == 0 { rng.choice(growths).unwrap() } else { (1, 1) };
        let options =
            INSTALLATION.into_iter().chain(POLICY.map(|(name, _, options)| (name, options)));
        let is_apart = rng.u8(..3) == 0;
        let mut config = Config {
            mode: rng.choice([Webhook, Webhook, Binding, Rust, Rust, Pull, Pull]).unwrap(),
            is_apart,
            asks_producer: is_apart && rng.u8(..3) > 0,
            variables: options
                .map(|(name, it)| (name, one_of(rng, name, it, later_databases).into()))
                .collect(),
            bounds: if rng.u8(..3) == 0 { small_bounds(rng) } else { Bounds::default() },
            ..Config::new(Pull, &[])
        };
        if rng.u8(..3) == 0 {
            config.variables.insert("INORDER_STREAMS", streams(rng, later_databases));
        }
        config.variables.insert("INORDER_DATABASES", DATABASES[..databases].join(","));
        let mut changes = Vec::new();
        if later_databases > databases {
            changes.push(("INORDER_DATABASES", DATABASES[..later_databases].join(",")));
        }
        if rng.u8(..8) == 0 {
            changes.push(("INORDER_STREAMS", streams(rng, later_databases)));
        }

        let kinds = [Chat, Chat, Chat, Optimistic, Log, Locked, OwnSeq(0), OwnSeq(1), OwnSeq(500)];
        let mut ids = IDS;
        rng.shuffle(&mut ids);
        // It takes three conversations to show that the handler is down.
        let fewest = if faults.handlers.outage > 0 && matches!(config.mode, Webhook | Binding) {
            6
        } else {
            2
        };
        let count = rng.choice([2, 2, 3, 3, 4, 7]).unwrap().max(fewest);
        let with_kind = |&id| match rng.u8(..200) {
            0 => (id, Bulky),
            1..12 => (id, Flood),
            _ => (id, rng.choice(kinds).unwrap()),
        };
        Self {
            conversations: ids[..count].iter().map(with_kind).collect(),
            changes,
            metrics: rng.choice([Absent, Given, Given, Flaky]).unwrap(),
            meddling: rng.choice([0.0, 0.3, 1.0]).unwrap(),
            config,
            faults,
        }
    }

    /// The deployments of the run, in order.
    pub fn configs(&self) -> Vec<Config> {
        let mut later = self.config.clone();
        later.variables.extend(self.changes.clone());
        [self.config.clone()]
            .into_iter()
            .chain((!self.changes.is_empty()).then_some(later))
            .collect()
    }
}

fn one_of(
    rng: &mut Rng,
    variable: &str,
    options: &[&'static str],
    databases: usize,
) -> &'static str {
    // Each database needs a slot.
    let is_allowed =
        |it: &&str| variable != "CONCURRENCY" || it.parse::<usize>().unwrap() >= databases;
    rng.choice(Vec::from_iter(options.iter().copied().filter(is_allowed))).unwrap()
}

fn streams(rng: &mut Rng, databases: usize) -> String {
    let mut streams = json!({});
    for (name, prefix) in STREAMS {
        let mut own = json!({ "prefix": prefix, "pull": rng.u8(..4) == 0 });
        for (variable, setting, options) in POLICY {
            if rng.bool() {
                own[setting] = Value::from(one_of(rng, variable, options, databases));
            }
        }
        if rng.u8(..4) > 0 {
            streams[name] = own;
        }
    }
    streams.to_string()
}

/// So small that a few conversations cross them.
fn small_bounds(rng: &mut Rng) -> Bounds {
    Bounds {
        waiting_append_bytes: rng.choice([300, 2_000]).unwrap(),
        waiting_outcome_bytes: rng.choice([1, 400]).unwrap(),
        unsent_turn_bytes: rng.choice([1, 3_000]).unwrap(),
        outcomes_per_round: rng.usize(1..=2),
        overdue_per_step: rng.usize(1..=2),
        row_bytes: 0,
    }
}
