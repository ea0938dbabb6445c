//! Everything that the rules need from the outside world. Cloudflare is one implementation, and
//! the simulation is another.

use std::any::Any;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::LocalBoxStream;
use serde_json::value::RawValue;

use crate::config::{Level, Target};
use crate::model::{Body, Seq, SeqRange, Span, Time};
use crate::store::Store;

/// A call that can fail with the platform's own message.
pub type Call<'a, T> = LocalBoxFuture<'a, Result<T, String>>;
pub type Chunks = LocalBoxStream<'static, Result<Vec<u8>, String>>;

pub trait Host: Store {
    /// The place, in `INORDER_DATABASES`, of the database that its batches and its calls to the
    /// dispatcher go to. A dispatcher's host starts on its own database, and any other on the first.
    fn database(&self) -> usize;

    fn on_database(&self, index: usize) -> Rc<dyn Host>;

    /// The same for every version of one Worker, and different for a Preview or another Worker.
    fn worker_id(&self) -> Option<String>;

    fn now(&self) -> Time;

    /// Unguessable.
    fn random(&self) -> u128;

    fn sleep(&self, span: Span) -> LocalBoxFuture<'static, ()>;

    /// Runs `task` in the background, past the end of the current request.
    fn spawn(&self, task: LocalBoxFuture<'static, ()>);

    fn log(&self, level: Level, line: &str);

    /// Opens a span in the Worker's traces, which ends when this is dropped. `attributes` holds no key and no body.
    fn span(&self, name: &str, attributes: &serde_json::Value) -> Box<dyn Any>;

    /// One `sendBatch` of JSON texts.
    fn send_to_queue<'a>(&'a self, messages: &'a [String]) -> Call<'a, ()>;

    /// When the oldest message that the queue still holds was sent, if it holds any and will say.
    fn oldest_in_queue(&self) -> Call<'_, Option<Time>>;

    /// Returns with the answer's headers, and follows no redirect. Dropping the call, or its
    /// content before the end, aborts it.
    fn post(&self, post: Post) -> Call<'_, Answer>;

    fn call_dispatcher(&self, request: String) -> LocalBoxFuture<'_, Result<String, Unanswered>>;

    /// Returns as soon as the runner has the request; its answers follow as a stream.
    fn call_runner(&self, name: String, request: String) -> Call<'_, Chunks>;

    /// Only the dispatcher has an alarm.
    fn set_alarm(&self, at: Time);

    /// Keeps one time in the dispatcher's own storage, which works while D1 is down.
    fn remember(&self, time: Time) -> Call<'_, ()>;

    /// The time that was last given to [`Self::remember`].
    fn recall(&self) -> Call<'_, Option<Time>>;

    /// The user's functions, if they are in this Worker.
    fn own_code(&self) -> Option<&dyn OwnCode>;
}

/// Functions of the user's that run in process. Each takes a stream's name, and is called only for
/// streams whose [`StreamCode`](crate::config::StreamCode) says that it exists.
pub trait OwnCode {
    /// Handles a turn, which is given as JSON. Dropping the future aborts the attempt.
    fn handle(&self, stream: &str, turn: String) -> LocalBoxFuture<'_, Result<Handled, Failure>>;

    /// What one event does to the user's tables. An error is what the function threw.
    fn apply(&self, stream: &str, event: &Event) -> Result<Handled, String>;

    /// What removes all that the stream has written for a key.
    fn reset(&self, stream: &str, key: &str, database: &str) -> Result<Handled, String>;

    /// A JSON array of the missing messages that the user's code can find, in the stream's shape.
    fn fetch_missing(&self, stream: &str, key: &str, seqs: SeqRange) -> Call<'_, String>;

    /// The last seq that the user's own tables hold for a key, unless the key is new to them too.
    fn start_after(&self, stream: &str, key: &str) -> Call<'_, Option<Seq>>;

    /// The JSON object `{key, seq, id, orderBy}` for one event, of which only `key` is required.
    fn locate(&self, stream: &str, event: &str) -> Result<String, String>;

    /// Is given an alert as JSON, where [`Settings::hears_alerts`](crate::config::Settings).
    fn on_alert(&self, alert: String) -> Call<'_, ()>;
}

/// An event, as `apply` gets it.
pub struct Event<'a> {
    pub key: &'a str,
    pub seq: Seq,
    pub body: &'a Body,
    /// The binding of its key's database.
    pub database: &'a str,
    pub is_stale: bool,
    /// It has been applied before.
    pub is_replay: bool,
}

/// Why a call to the dispatcher failed, in the platform's words.
pub enum Unanswered {
    /// It was turned away before it got there.
    Overloaded(String),
    /// It may have got through.
    Lost(String),
}

pub struct Post {
    pub target: Target,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

pub struct Answer {
    pub status: u16,
    pub retry_after: Option<String>,
    pub content: Content,
}

/// The body of a request or an answer. None of it is read until `chunks` is polled.
pub struct Content {
    /// As its sender declares it.
    pub length: Option<usize>,
    pub chunks: Chunks,
}

/// What the user's code made of a turn or an event.
#[derive(Default)]
pub struct Handled {
    /// Not yet checked against the limits on a body.
    pub reply: Option<Box<RawValue>>,
    pub statements: Vec<Rc<dyn Any>>,
    pub emitted: Vec<Emitted>,
}

/// The arguments of a call to `emit`, not yet checked.
#[derive(serde::Deserialize)]
pub struct Emitted {
    pub stream: String,
    pub key: String,
    pub event: Box<RawValue>,
    pub delay: Option<String>,
}

/// Why an attempt failed, and what is to follow.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Failure {
    pub error: String,
    /// Replaces the next wait of the ladder.
    pub retry_after: Option<Span>,
    pub permanent: bool,
    #[serde(default)]
    pub cause: Cause,
}

/// The kind of a failure. Unlike its text, this is safe to log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The handler threw, or its worker reported a failure.
    #[default]
    Handler,
    Status(u16),
    Unreachable,
    TimedOut,
    Lapsed,
    /// What it gave could not be committed, or `apply` threw.
    Statements,
    /// Its statements ran into D1's limit on time, memory or the size of a result.
    TooHeavy,
}

impl Cause {
    /// For people. Unlike a handler's own words, this can quote no message.
    pub fn describe(self) -> String {
        match self {
            Self::Status(status) => return format!("HTTP {status}"),
            Self::Handler => "The handler threw.",
            Self::Unreachable => "The call failed.",
            Self::TimedOut | Self::Lapsed => "The attempt timed out.",
            Self::Statements => "The handler's statements failed.",
            Self::TooHeavy => {
                "D1 found the handler's statements too heavy. Make them touch fewer rows, or add \
                 an index."
            }
        }
        .into()
    }
}

impl Failure {
    pub fn new(error: impl Into<String>) -> Self {
        Self::of(Cause::Handler, error)
    }

    pub fn of(cause: Cause, error: impl Into<String>) -> Self {
        Self { error: error.into(), cause, ..Self::default() }
    }

    /// Whether it speaks of the handler as a whole, and not of this turn.
    pub fn shows_outage(&self) -> bool {
        // Deployed, a host that cannot be reached is answered for by Cloudflare, with 520 or above.
        let is_down = match self.cause {
            Cause::Status(status) => {
                matches!(status, 429 | 502..=504 | 520..=523 | 525 | 526 | 530)
            }
            cause => cause == Cause::Unreachable,
        };
        is_down && !self.permanent
    }

    /// A handler throws or hangs both when a service that it calls is down and over a bad event.
    pub fn may_be_outage(&self) -> bool {
        self.shows_outage()
            || matches!(self.cause, Cause::Handler | Cause::TimedOut) && !self.permanent
    }
}

/// Each database has Durable Objects of its own. Those of the first have no suffix.
pub fn object_name(name: &str, database: usize) -> String {
    if database == 0 { name.into() } else { format!("{name}/{database}") }
}
