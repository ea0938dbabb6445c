//! A stream: the conversations whose ids start with one prefix, and the rules that they follow.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::require_no_faults;
use super::shape::{Ordering, Shape};
use crate::model::ids::check_name;
use crate::model::{Code, ConversationId, Problem, Result, Span, Time, limits};

/// Where a producer Worker answers for missing messages.
pub const SOURCE_PATH: &str = "/v1/source";

pub struct Stream {
    pub name: String,
    /// Empty for the default stream.
    pub prefix: String,
    pub handler: HandlerPolicy,
    pub turns: TurnPolicy,
    pub retries: RetryPolicy,
    pub gaps: GapPolicy,
    pub start_seq: StartSeq,
    pub on_key_reuse: OnKeyReuse,
    pub retention: Option<Span>,
    pub forget_after: Option<Span>,
    pub backlog_alert: Option<Span>,
    pub queues: Vec<String>,
    /// Set if its events come in their sender's own shape.
    pub shape: Option<Shape>,
    pub ordering: Ordering,
    /// What the Worker's own code does for it.
    pub code: StreamCode,
    pub allows_replay: bool,
    /// Its settings by their camelCase names, without secrets or URLs.
    pub in_force: BTreeMap<String, Value>,
    pub(super) faults: Vec<String>,
    /// Whether one of the faults is about how its events are read and stored.
    pub(super) has_input_fault: bool,
    /// What its prefix may have been meant to be: the values of its unknown settings.
    pub(super) doubtful_prefixes: Vec<String>,
    /// Its prefix is set, and cannot be read.
    pub(super) has_bad_prefix: bool,
}

pub struct HandlerPolicy {
    pub delivery: Delivery,
    /// Where turns are posted, if they are.
    pub endpoint: Option<Endpoint>,
    pub concurrency: usize,
    /// Pull workers bring their own slots, so they are limited only in a stream that says so itself.
    pub limits_pulls: bool,
    pub rate: Option<Rate>,
    pub outage_patience: Option<Span>,
}

pub struct TurnPolicy {
    pub max_messages: i64,
    pub window: Span,
    pub quiet: Span,
    pub history: i64,
    /// `ON_NEW_MESSAGE=restart`.
    pub restarts: bool,
    pub lease: Span,
    pub timeout: Span,
}

pub struct RetryPolicy {
    pub ladder: Ladder,
    pub on_failure: Policy,
    pub split_after: Option<i64>,
}

/// The waits between attempts.
#[derive(Default)]
pub struct Ladder {
    pub delays: Vec<Span>,
    /// Whether the last wait repeats without end.
    pub is_endless: bool,
}

pub struct GapPolicy {
    pub timeout: Span,
    pub patience: Span,
    pub on_gap: Policy,
    pub skip_max: i64,
    /// Who is asked for missing seqs.
    pub source: Option<Source>,
}

pub enum Source {
    Endpoint(Endpoint),
    OwnCode,
}

/// Somewhere that takes signed posts.
#[derive(Clone)]
pub struct Endpoint {
    pub target: Target,
    pub signing_keys: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Url(String),
    Binding { name: String, path: &'static str },
}

/// How a stream's turns reach its handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    Rust,
    JavaScript,
    Webhook,
    Binding,
    Pull,
}

/// At most `count` attempts start in each `period`.
#[derive(Clone, Copy)]
pub struct Rate {
    pub count: i64,
    pub period: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    Skip,
    #[default]
    Block,
}

/// Where a conversation starts if its envelopes do not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StartSeq {
    Zero,
    #[default]
    One,
    Lowest,
}

/// What a known idempotency key with another body is taken for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnKeyReuse {
    #[default]
    Conflict,
    Duplicate,
}

/// What the Worker's own code does for one stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct StreamCode {
    /// [`Delivery::Rust`] or [`Delivery::JavaScript`], if it handles the turns.
    pub handler: Option<Delivery>,
    /// Its handler is `apply`, which whoever stores an event can call.
    pub applies: bool,
    pub resets: bool,
    pub fetches_missing: bool,
    /// `startAfter`.
    pub finds_start: bool,
    /// `key`, `seq` and `orderBy`.
    pub locates_events: bool,
    pub numbers_events: bool,
    pub orders_events: bool,
}

impl TurnPolicy {
    /// As JSON, for the SQL that forms turns.
    pub fn for_sql(&self) -> String {
        let Self { max_messages, window: Span(window), quiet: Span(quiet), .. } = self;
        let (bytes, overhead) = (limits::TURN_BYTES, limits::MESSAGE_OVERHEAD);
        format!(
            r#"{{"maxMessages":{max_messages},"window":{window},"quiet":{quiet},"bytes":{bytes},"overhead":{overhead}}}"#
        )
    }

    /// [`Self::for_sql`], if turns wait for quiet.
    pub fn if_quiet(&self) -> Option<String> {
        self.quiet.nonzero().map(|_| self.for_sql())
    }

    /// [`Self::for_sql`], if a new message restarts a turn.
    pub fn if_restarting(&self) -> Option<String> {
        self.restarts.then(|| self.for_sql())
    }
}

impl HandlerPolicy {
    /// Whether an outage that began at `since` still holds the stream. Past `OUTAGE_PATIENCE`, attempts
    /// count again until one succeeds.
    pub fn is_held(&self, since: Option<Time>, now: Time) -> bool {
        let until = since.zip(self.outage_patience).map(|(since, patience)| since + patience);
        self.delivery.is_push() && until.is_some_and(|until| now < until)
    }
}

impl GapPolicy {
    /// Whether a queue that is this far behind puts deadlines off.
    pub fn is_far_behind(&self, lag: Span) -> bool {
        lag > (self.timeout / 4).max(Span(250))
    }
}

impl Rate {
    /// The pace of each of the dispatchers of this many databases.
    pub fn shared_by(self, databases: usize) -> Self {
        Self { period: self.period * databases as i64, ..self }
    }
}

impl Delivery {
    pub fn is_push(self) -> bool {
        self != Self::Pull
    }

    pub fn is_in_process(self) -> bool {
        matches!(self, Self::Rust | Self::JavaScript)
    }
}

impl Stream {
    pub const DEFAULT: &str = "default";

    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }

    /// Fails, naming each bad setting that stops this stream, if there is one.
    pub fn check(&self) -> Result<()> {
        require_no_faults(&self.faults)
    }

    /// As [`Self::check`], but only if events could be stored wrongly.
    pub fn check_shape(&self) -> Result<()> {
        if self.has_input_fault { self.check() } else { Ok(()) }
    }

    /// Whether storing one of its events may call the user's code or finish with the event, so that
    /// the dispatcher's rounds have nothing to add to the write.
    pub fn is_written_directly(&self) -> bool {
        self.code.applies || self.code.finds_start || self.ordering.is_by_value()
    }

    pub fn require_replays(&self) -> Result<()> {
        let detail = format!(
            "The stream \"{}\" takes no replay, which would run its statements twice or over newer \
             state. Rebuild the key, or set `allowReplay` if its handler is safe to repeat.",
            self.name
        );
        self.allows_replay.then_some(()).ok_or_else(|| Problem::new(Code::ReplayNotAllowed, detail))
    }

    /// The id of the conversation that it has for `key`.
    pub fn conversation(&self, key: &str) -> Result<ConversationId> {
        check_name("key", key, limits::ID_BYTES - self.prefix.len())?;
        ConversationId::new(&format!("{}{key}", self.prefix))
    }

    /// A conversation's id without the prefix.
    pub fn key_of<'a>(&self, id: &'a ConversationId) -> &'a str {
        id.as_str().strip_prefix(&self.prefix).unwrap_or(id.as_str())
    }
}
