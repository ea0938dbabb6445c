//! Settings, read from Worker variables and secrets. A bad value is remembered as a fault and
//! replaced by its default, so that messages can still be accepted while dispatch stops.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};

use super::problem::{Code, Problem, Result};
use super::time::{Span, split_quantity};

pub struct Settings {
    pub delivery: Delivery,
    pub api_tokens: Vec<String>,
    pub producer_tokens: Vec<String>,
    pub read_tokens: Vec<String>,
    pub cors_origins: Vec<String>,
    pub handler_url: Option<String>,
    pub signing_key: Option<Vec<u8>>,
    pub concurrency: usize,
    pub gap_timeout: Span,
    pub on_gap: Policy,
    pub gap_skip_max: i64,
    pub turn_max_messages: i64,
    pub turn_window: Span,
    pub turn_quiet: Span,
    pub history_turns: i64,
    pub retry_delays: Vec<Span>,
    pub on_failure: Policy,
    pub lease: Span,
    pub turn_timeout: Span,
    pub sweep_interval: Span,
    pub alert_url: Option<String>,
    pub backlog_alert: Option<Span>,
    pub canary_interval: Option<Span>,
    pub retention: Option<Span>,
    pub storage_limit: i64,
    /// A sentence for each bad setting. None quotes a value, which could be a secret.
    faults: Vec<String>,
}

/// Where stored messages go next. Only the Durable Objects know of a Rust handler, so a Worker
/// that needs to tell `Rust` from `Pull` asks the dispatcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    Rust,
    Webhook,
    Binding,
    Pull,
    /// `ROLE=producer`: onto the queue, as whole envelopes.
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Skip,
    Block,
}

/// The handlers that a deployment has besides `HANDLER_URL`.
#[derive(Clone, Copy, Default)]
pub struct Handlers {
    pub rust: bool,
    pub binding: bool,
}

impl Delivery {
    pub fn is_push(self) -> bool {
        matches!(self, Self::Rust | Self::Webhook | Self::Binding)
    }
}

impl Settings {
    pub fn read(variable: &dyn Fn(&str) -> Option<String>, handlers: Handlers) -> Self {
        let mut env = Reader { variable, faults: Vec::new() };
        let is_producer = env.choice("ROLE", ["all", "producer"]) == "producer";
        let handler_url = env.url("HANDLER_URL");
        if handler_url.is_some() && env.text("SIGNING_SECRET").is_none() {
            env.faults.push("SIGNING_SECRET is required with HANDLER_URL.".into());
        }
        let delivery = match handlers {
            _ if is_producer => Delivery::Queue,
            Handlers { rust: true, .. } => Delivery::Rust,
            _ if handler_url.is_some() => Delivery::Webhook,
            Handlers { binding: true, .. } => Delivery::Binding,
            _ => Delivery::Pull,
        };
        Self {
            delivery,
            api_tokens: env.list("API_TOKEN"),
            producer_tokens: env.list("PRODUCER_TOKEN"),
            read_tokens: env.list("READ_TOKEN"),
            cors_origins: env.list("CORS_ORIGINS"),
            handler_url,
            signing_key: env.parse("SIGNING_SECRET", "whsec_ followed by base64", signing_key),
            concurrency: env.integer("CONCURRENCY", 32, 1..=1_000) as usize,
            gap_timeout: env.span("GAP_TIMEOUT", Span::seconds(30)),
            on_gap: env.policy("ON_GAP", ["skip", "block"]),
            gap_skip_max: env.integer("GAP_SKIP_MAX", 100, 0..=1_000_000_000),
            turn_max_messages: env.integer("TURN_MAX_MESSAGES", 100, 1..=10_000),
            turn_window: env.span("TURN_WINDOW", Span::seconds(30)),
            turn_quiet: env.span("TURN_QUIET", Span::ZERO),
            history_turns: env.integer("HISTORY_TURNS", 0, 0..=10_000),
            retry_delays: env
                .parse("RETRY_DELAYS", "durations such as 30s,2m,10m, or none", retry_delays)
                .unwrap_or_else(|| [30, 120, 600, 1_800].map(Span::seconds).into()),
            on_failure: env.policy("ON_FAILURE", ["block", "skip"]),
            lease: env.positive_span("LEASE", Span::seconds(30)),
            turn_timeout: env.positive_span("TURN_TIMEOUT", Span::minutes(10)),
            sweep_interval: env.positive_span("SWEEP_INTERVAL", Span::seconds(30)),
            alert_url: env.url("ALERT_URL"),
            backlog_alert: env.span("BACKLOG_ALERT", Span::minutes(7)).nonzero(),
            // A producer has no consumer for the canary to come back through.
            canary_interval: env
                .span("CANARY_INTERVAL", Span::minutes(5))
                .nonzero()
                .filter(|_| !is_producer),
            retention: env.span("RETENTION", Span::ZERO).nonzero(),
            storage_limit: env
                .parse("STORAGE_LIMIT", "a size such as 500MB or 10GB", size)
                .unwrap_or(10_000_000_000),
            faults: env.faults,
        }
    }

    /// Fails, naming each bad setting, if there is one.
    pub fn check(&self) -> Result<()> {
        if self.faults.is_empty() {
            return Ok(());
        }
        let faults = self.faults.join(" ");
        let detail = format!("{faults} Messages are stored, and wait until this is corrected.");
        Err(Problem::new(Code::Misconfigured, detail))
    }
}

struct Reader<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    faults: Vec<String>,
}

impl Reader<'_> {
    /// Blank counts as unset.
    fn text(&self, name: &str) -> Option<String> {
        let value = (self.variable)(name)?;
        let trimmed = value.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        (!trimmed.is_empty()).then(|| trimmed.into())
    }

    fn parse<T>(&mut self, name: &str, form: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let value = read(&self.text(name)?);
        if value.is_none() {
            self.faults.push(format!("{name} must be {form}."));
        }
        value
    }

    fn list(&self, name: &str) -> Vec<String> {
        let text = self.text(name).unwrap_or_default();
        let items = text.split(',').map(str::trim);
        items.filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// The first option is the default.
    fn choice(&mut self, name: &str, options: [&'static str; 2]) -> &'static str {
        let find = |text: &str| options.into_iter().find(|it| it.eq_ignore_ascii_case(text));
        self.parse(name, &options.join(" or "), find).unwrap_or(options[0])
    }

    fn policy(&mut self, name: &str, options: [&'static str; 2]) -> Policy {
        match self.choice(name, options) {
            "skip" => Policy::Skip,
            _ => Policy::Block,
        }
    }

    fn integer(&mut self, name: &str, default: i64, range: RangeInclusive<i64>) -> i64 {
        let form = format!("a whole number from {} to {}", range.start(), range.end());
        let read = |text: &str| text.parse().ok().filter(|value| range.contains(value));
        self.parse(name, &form, read).unwrap_or(default)
    }

    fn span(&mut self, name: &str, default: Span) -> Span {
        let form = "a duration with its unit, such as 250ms, 30s, 2m, 12h or 7d, or 0";
        self.parse(name, form, |text| text.parse().ok()).unwrap_or(default)
    }

    fn positive_span(&mut self, name: &str, default: Span) -> Span {
        let form = "a duration above 0 with its unit, such as 250ms, 30s or 2m";
        let read = |text: &str| text.parse::<Span>().ok()?.nonzero();
        self.parse(name, form, read).unwrap_or(default)
    }

    fn url(&mut self, name: &str) -> Option<String> {
        self.parse(name, "a URL that starts with https:// or http://", |text| {
            let (scheme, rest) = text.split_once("://")?;
            let is_web = ["https", "http"].iter().any(|it| it.eq_ignore_ascii_case(scheme));
            let has_host = rest.starts_with(|c: char| c.is_alphanumeric() || c == '[');
            (is_web && has_host && !text.contains(char::is_whitespace)).then(|| text.into())
        })
    }
}

fn signing_key(secret: &str) -> Option<Vec<u8>> {
    let encoded = secret.strip_prefix("whsec_")?.trim_end_matches('=');
    STANDARD_NO_PAD.decode(encoded).ok().filter(|key| !key.is_empty())
}

fn retry_delays(text: &str) -> Option<Vec<Span>> {
    if text.eq_ignore_ascii_case("none") {
        return Some(Vec::new());
    }
    text.split(',').map(|delay| delay.parse().ok()).collect()
}

fn size(text: &str) -> Option<i64> {
    let (number, unit) = split_quantity(text)?;
    let units = [("KB", 1e3), ("MB", 1e6), ("GB", 1e9)];
    let (_, scale) = units.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    Some((number * scale) as i64).filter(|&bytes| bytes > 0)
}
