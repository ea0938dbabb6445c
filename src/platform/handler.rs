//! Handlers that are written in Rust, and run in the same Worker.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use worker::{D1PreparedStatement, Env};

use super::error::{Error, with_sources};
use super::library::to_raw_json;
use crate::conversation::state::SkipReason;
use crate::host::{Emitted, Failure, Handled};
use crate::model::Span;

/// Takes the turns of all conversations, one at a time for each, in every stream that does not set
/// `pull`, `handlerUrl` or `handlerBinding`.
///
/// Name the type in [`export!`](crate::export). A turn can be handled more than once, so whatever
/// the handler does itself happens at least once. What [`Done`] carries takes effect exactly once.
///
/// ```
/// use inorder::{Done, Handler, HandlerError, Turn};
/// use worker::{Env, query};
///
/// struct Balances;
///
/// impl Handler for Balances {
///     async fn handle(turn: Turn, env: Env) -> Result<Done, HandlerError> {
///         let db = env.d1("DB")?;
///         let mut done = Done::new();
///         for message in &turn.messages {
///             let cents: i32 = message.body()?;
///             let sql = "UPDATE accounts SET cents = cents + ?2 WHERE id = ?1";
///             done = done.statements([query!(&db, sql, turn.conversation_id, cents)?]);
///         }
///         Ok(done)
///     }
/// }
/// ```
pub trait Handler: 'static {
    /// Handles one attempt at a turn. An error fails the attempt, and the turn is tried again.
    ///
    /// The future is dropped at `TURN_TIMEOUT`, and when the turn is cancelled or superseded. Do not
    /// panic: that resets the Wasm instance, under every other turn and request in it.
    fn handle(turn: Turn, env: Env) -> impl Future<Output = Result<Done, HandlerError>>;
}

/// Consecutive messages of one conversation.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Turn {
    /// The same at every attempt, as are the messages.
    pub id: String,
    /// The conversation that it belongs to.
    pub conversation_id: String,
    /// The stream that the conversation is in: `default`, unless `INORDER_STREAMS` names another.
    pub stream: String,
    /// The conversation's id without the stream's prefix.
    pub key: String,
    /// The binding of the conversation's database: `DB`, unless `INORDER_DATABASES` lists several.
    pub database: String,
    /// From 1.
    pub attempt: u32,
    /// Whether these messages have been applied before, as in a replay or a rebuild.
    pub replay: bool,
    /// Whether the cursor has passed them: in a replay, and where they came late or had been skipped.
    pub out_of_order: bool,
    /// In seq order, and never empty.
    pub messages: Vec<Message>,
    /// What the cursor has passed unapplied since the last applied turn.
    pub skipped: Vec<Skipped>,
    /// Up to `HISTORY_TURNS` earlier turns, oldest first.
    pub history: Vec<EarlierTurn>,
}

/// One message of a turn.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Message {
    /// Its place in the conversation.
    pub seq: u64,
    /// The message that it extends; 0 for a root.
    pub parent_seq: u64,
    /// When it was stored, in RFC 3339.
    pub received_at: String,
    /// Under `onStale: deliver`, whether its key had released a newer event.
    #[serde(default)]
    pub stale: bool,
    body: Box<RawValue>,
}

/// A turn that has been applied.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct EarlierTurn {
    /// The id that it was handled under.
    pub id: String,
    /// In seq order.
    pub messages: Vec<Message>,
    reply: Box<RawValue>,
}

/// Seqs that the cursor passed without applying them.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Skipped {
    /// The first of them.
    pub from_seq: u64,
    /// The last of them.
    pub to_seq: u64,
    /// Why they were passed.
    pub reason: SkipReason,
}

impl Message {
    /// Reads the body. `&serde_json::value::RawValue` gives its JSON text as it was sent.
    pub fn body<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.body.get())
    }
}

impl EarlierTurn {
    /// Reads the reply, if the turn had one.
    pub fn reply<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<Option<T>> {
        serde_json::from_str(self.reply.get())
    }
}

/// A handled turn, with what is to commit together with the cursor.
#[derive(Default)]
#[must_use]
pub struct Done(pub(super) Handled);

impl Done {
    /// With no reply and no statements.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stores `reply` with the turn. One of over 120,000 bytes of JSON is not kept, and the turn's last
    /// error says so.
    pub fn reply(mut self, reply: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        self.0.reply = Some(to_raw_json("reply", reply)?);
        Ok(self)
    }

    /// Adds `event` to `stream` under `key`, exactly once if this commits and never if it does not. With a
    /// `delay`, of a year at most, it is numbered when its time comes.
    pub fn emit(
        mut self,
        stream: &str,
        key: &str,
        event: &(impl Serialize + ?Sized),
        delay: Option<Duration>,
    ) -> Result<Self, Error> {
        let (event, delay) =
            (to_raw_json("event", event)?, delay.map(|it| format!("{}ms", it.as_millis())));
        self.0.emitted.push(Emitted { stream: stream.into(), key: key.into(), event, delay });
        Ok(self)
    }

    /// Adds statements, which must be prepared on the turn's [`database`](Turn::database). They run in
    /// order, in the transaction that moves the cursor. If one fails, none has any effect and the attempt
    /// fails.
    pub fn statements(mut self, statements: impl IntoIterator<Item = D1PreparedStatement>) -> Self {
        self.0.statements.extend(statements.into_iter().map(|it| Rc::new(it) as _));
        self
    }
}

/// A failed attempt. Any [`std::error::Error`] converts into one, so `?` works in a handler.
#[derive(Debug)]
#[must_use]
pub struct HandlerError(pub(super) Failure);

impl HandlerError {
    /// Operators see `message` as the turn's last error.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Failure::new(message))
    }

    /// Waits this long, a day at most, in place of the next of `RETRY_DELAYS`.
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait.as_millis().try_into().map_or(Span::MAX, Span));
        self
    }

    /// Gives up the remaining attempts.
    pub fn permanent(mut self) -> Self {
        self.0.permanent = true;
        self
    }
}

impl<E: std::error::Error> From<E> for HandlerError {
    fn from(error: E) -> Self {
        Self::new(with_sources(&error))
    }
}
