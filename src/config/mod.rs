//! Settings, read from Worker variables and secrets. Those of the whole installation are here, and
//! those that each stream can have for itself are in [`Stream`].
//!
//! A bad value is remembered as a fault and replaced by its default. Messages are then still
//! accepted, and wait until the fault is corrected.

mod reader;
mod shape;
mod stream;
mod stream_settings;
mod streams;

use self::reader::{Reader, Variables};
pub use self::shape::{OnStale, Ordering, Paths, Shape};
pub use self::stream::*;
pub use self::streams::Streams;
use crate::model::limits::{self, Bounds};
use crate::model::time::split_quantity;
use crate::model::{Code, Problem, Result, Span};

const LOCATIONS: [&str; 11] =
    ["wnam", "enam", "sam", "weur", "eeur", "apac", "apac-ne", "apac-se", "oc", "afr", "me"];
const JURISDICTIONS: [&str; 3] = ["eu", "us", "fedramp"];

pub struct Settings {
    pub role: Role,
    pub streams: Streams,
    /// The names of the D1 bindings. There is at least one.
    pub databases: Vec<String>,
    pub api_tokens: Vec<String>,
    pub producer_tokens: Vec<String>,
    pub read_tokens: Vec<String>,
    pub pull_tokens: Vec<String>,
    pub cors_origins: Vec<String>,
    pub signing_keys: Vec<Vec<u8>>,
    pub sweep_interval: Span,
    pub alert_url: Option<String>,
    /// Whether the Worker's own code has `onAlert`.
    pub hears_alerts: bool,
    pub canary_interval: Option<Span>,
    pub storage_limit: i64,
    pub log_level: Level,
    pub object_location: Option<&'static str>,
    pub object_jurisdiction: Option<&'static str>,
    pub calls_per_runner: usize,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Takes messages in, and delivers them as turns.
    #[default]
    All,
    /// Stamps messages, and sends them to the queue for another Worker to deliver.
    Producer,
}

/// How much is logged. Each level takes in those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

/// What a deployment has besides its variables.
pub trait Deployment {
    fn has_binding(&self, name: &str) -> bool;

    /// The binding of the database, where `INORDER_DATABASES` is not set.
    fn only_database(&self) -> &str {
        "DB"
    }

    fn hears_alerts(&self) -> bool {
        false
    }

    /// The streams that the Worker's Rust code names, each with the queues that it reads.
    fn streams_in_code(&self) -> Vec<(String, Vec<String>)> {
        Vec::new()
    }

    /// What the Worker's own code does for a stream.
    fn code_for(&self, stream: &str) -> StreamCode;
}

impl Settings {
    pub fn read(variables: Variables, deployment: &dyn Deployment) -> Self {
        let mut env = Reader::new(variables, None);
        let role = env.choice("ROLE", &[("all", Role::All), ("producer", Role::Producer)]);
        let levels = [
            ("info", Level::Info),
            ("error", Level::Error),
            ("warn", Level::Warn),
            ("debug", Level::Debug),
        ];
        let most_calls = limits::CALLS_PER_RUNNER as i64;
        let form = format!("a list of up to {} D1 bindings, such as DB,DB_1", limits::DATABASES);
        let names = |text: &str| {
            reader::list(text).filter(|it| (1..=limits::DATABASES).contains(&it.len()))
        };
        let databases = env.optional("INORDER_DATABASES", &form, names);
        let databases = databases.unwrap_or_else(|| vec![deployment.only_database().into()]);
        Self {
            role,
            api_tokens: env.list("API_TOKEN"),
            producer_tokens: env.list("PRODUCER_TOKEN"),
            read_tokens: env.list("READ_TOKEN"),
            pull_tokens: env.list("PULL_TOKEN"),
            cors_origins: env.list("CORS_ORIGINS"),
            signing_keys: env.signing_keys(),
            sweep_interval: env.positive_span("SWEEP_INTERVAL", "30s"),
            alert_url: env.url("ALERT_URL"),
            hears_alerts: deployment.hears_alerts(),
            // A producer has no consumer for the canary to come back through.
            canary_interval: env
                .span("CANARY_INTERVAL", "5m")
                .nonzero()
                .filter(|_| role == Role::All),
            storage_limit: env.or_default(
                "STORAGE_LIMIT",
                "10GB",
                "a size such as 500MB or 10GB",
                size,
            ),
            log_level: env.choice("LOG_LEVEL", &levels),
            object_location: one_of(&mut env, "OBJECT_LOCATION", &LOCATIONS),
            object_jurisdiction: one_of(&mut env, "OBJECT_JURISDICTION", &JURISDICTIONS),
            calls_per_runner: env.integer("CALLS_PER_RUNNER", most_calls, 1..=most_calls) as usize,
            bounds: Bounds::default(),
            // Last, since a fault in any of the above stops every stream.
            streams: Streams::read(variables, deployment, databases.len(), env.faults),
            databases,
        }
    }

    /// The part of `total` that falls to one database's dispatcher.
    pub fn share(&self, total: usize, database: usize) -> usize {
        let count = self.databases.len().max(1);
        total / count + usize::from(database < total % count)
    }

    /// Fails, naming each bad setting of any stream, if there is one.
    pub fn check(&self) -> Result<()> {
        require_no_faults(&self.faults())
    }

    /// A sentence for each bad setting.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for fault in self.streams.iter().flat_map(|stream| &stream.faults) {
            if !faults.contains(fault) {
                faults.push(fault.clone());
            }
        }
        faults
    }
}

fn require_no_faults(faults: &[String]) -> Result<()> {
    if faults.is_empty() {
        return Ok(());
    }
    let detail = format!(
        "{} Messages that are taken meanwhile wait until this is corrected.",
        faults.join(" ")
    );
    Err(Problem::new(Code::Misconfigured, detail))
}

fn one_of(env: &mut Reader, name: &str, words: &[&'static str]) -> Option<&'static str> {
    let find = |text: &str| words.iter().copied().find(|word| word.eq_ignore_ascii_case(text));
    env.optional(name, &format!("one of {}", words.join(", ")), find)
}

fn size(text: &str) -> Option<i64> {
    let (number, unit) = split_quantity(text)?;
    let units = [("KB", 1e3), ("MB", 1e6), ("GB", 1e9)];
    let (_, scale) = units.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    Some((number * scale) as i64).filter(|&bytes| bytes > 0)
}
