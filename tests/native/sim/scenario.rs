//! What a seed picks: the deployment, its settings, the conversations and the fault rates.

use fastrand::Rng;

use super::faults::Faults;
use super::producers::Kind;
use super::site::{ALERT_URL, Config, Mode};

/// Ids that SQL, JSON or a URL could take for something else.
const IDS: [&str; 7] = ["a", "7", "null", "it's \"b\"", "c/d?e%", "会話", "[1]"];

const SETTINGS: [(&str, &[&str]); 17] = [
    ("CONCURRENCY", &["1", "2", "7", "32", "32"]),
    ("GAP_TIMEOUT", &["500ms", "3s", "10s"]),
    ("ON_GAP", &["skip", "skip", "block"]),
    ("GAP_SKIP_MAX", &["1", "100", "100"]),
    ("TURN_MAX_MESSAGES", &["1", "3", "100"]),
    ("TURN_WINDOW", &["100ms", "2s"]),
    ("TURN_QUIET", &["0", "0", "0", "500ms"]),
    ("HISTORY_TURNS", &["0", "0", "2"]),
    ("RETRY_DELAYS", &["none", "0,1s", "200ms,2s,5s"]),
    ("ON_FAILURE", &["block", "skip"]),
    ("LEASE", &["1s", "3s", "10s"]),
    ("TURN_TIMEOUT", &["8s", "25s"]),
    ("SWEEP_INTERVAL", &["10s", "30s"]),
    ("ALERT_URL", &["", "", ALERT_URL]),
    ("BACKLOG_ALERT", &["0", "20s"]),
    ("CANARY_INTERVAL", &["0", "1m"]),
    ("RETENTION", &["0", "0", "0", "6s"]),
];

#[derive(Debug)]
pub struct Scenario {
    pub config: Config,
    pub faults: Faults,
    pub conversations: Vec<(&'static str, Kind)>,
    /// The chance, each second, that the operator acts.
    pub meddling: f64,
}

impl Scenario {
    pub fn pick(rng: &mut Rng) -> Self {
        use {Kind::*, Mode::*};
        let config = Config {
            mode: rng.choice([Webhook, Webhook, Binding, Rust, Rust, Pull, Pull, Pull]).unwrap(),
            is_apart: rng.u8(..3) == 0,
            variables: SETTINGS.map(|(name, it)| (name, it[rng.usize(..it.len())].into())).into(),
        };
        let kinds = [Chat, Chat, Chat, Optimistic, Log, Locked, OwnSeq(0), OwnSeq(1), OwnSeq(500)];
        let mut ids = IDS;
        rng.shuffle(&mut ids);
        let count = rng.choice([2, 2, 3, 3, 4, IDS.len()]).unwrap();
        let with_kind = |&id| match rng.u8(..200) {
            0 => (id, Bulky),
            1..16 => (id, Flood),
            _ => (id, rng.choice(kinds).unwrap()),
        };
        let conversations = ids[..count].iter().map(with_kind).collect();
        let meddling = rng.choice([0.0, 0.2, 0.8]).unwrap();
        Self { config, conversations, meddling, faults: Faults::pick(rng) }
    }
}
