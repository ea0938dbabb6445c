//! Streams that are described in Rust, with functions where the settings can only have paths.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasm_bindgen::{JsCast, JsValue};
use worker::{D1Database, Env};

use super::cloudflare::WorkerCode;
use super::handler::{Done, Handler, HandlerError, Turn};
use super::in_rust::InRust;

type Outcome<T> = Result<T, HandlerError>;
type Later<T> = LocalBoxFuture<'static, Outcome<T>>;
type ReadsEvent<E> = Box<dyn Fn(&E) -> serde_json::Result<Value>>;
type HandlesTurn = fn(Turn, Env) -> Later<Done>;
type Function<F> = Option<Box<F>>;

thread_local! {
    static REGISTERED: OnceCell<Rc<Streams>> = const { OnceCell::new() };
}

/// A Worker's streams. Name a function that makes them in [`export!`](crate::export).
///
/// ```
/// use inorder::{Done, Stream, Streams};
/// use worker::query;
///
/// inorder::export!(streams = streams);
///
/// #[derive(serde::Deserialize)]
/// struct OrderEvent { order: String, version: u64, status: String }
///
/// fn streams() -> Streams {
///     let orders = Stream::<OrderEvent>::new("orders")
///         .queue("order-events")
///         .key(|event| event.order.clone())
///         .seq(|event| event.version)
///         .apply(|event, at| {
///             let sql = "UPDATE orders SET status = ?1 WHERE id = ?2";
///             Ok(Done::new().statements([query!(&at.db, sql, event.status, at.key)?]))
///         });
///     Streams::new().with(orders)
/// }
/// # fn main() {}
/// ```
#[derive(Default)]
#[must_use]
pub struct Streams {
    pub(super) named: BTreeMap<String, Functions>,
    /// For every stream that has no handler of its own.
    pub(super) handle: Option<HandlesTurn>,
    pub(super) on_alert: Function<dyn Fn(Value, Env) -> Later<()>>,
}

/// One stream, whose events are read as `E`. Its other settings come from `INORDER_STREAMS`, under its
/// name.
#[must_use]
pub struct Stream<E> {
    name: String,
    /// By their names in [`OwnCode::locate`](crate::host::OwnCode::locate).
    parts: BTreeMap<&'static str, ReadsEvent<E>>,
    functions: Functions,
}

/// What [`Stream::apply`] is told besides the event.
#[non_exhaustive]
pub struct Applying<'a> {
    /// The key's database, which the statements must be prepared on.
    pub db: D1Database,
    /// The conversation's id without the stream's prefix.
    pub key: &'a str,
    /// The event's place in its key.
    pub seq: u64,
    /// Under `onStale: deliver`, whether its key had released a newer event.
    pub stale: bool,
    /// Whether it has been applied before, as in a rebuild.
    pub replay: bool,
}

/// A stream's functions, with events as JSON.
#[derive(Default)]
#[allow(clippy::type_complexity, reason = "each is named by its field")]
pub(super) struct Functions {
    pub queues: Vec<String>,
    pub parts: Vec<&'static str>,
    pub locate: Function<dyn Fn(&str) -> Outcome<String>>,
    pub handle: Option<HandlesTurn>,
    pub apply: Function<dyn Fn(&str, &Applying) -> Outcome<Done>>,
    pub reset: Function<dyn Fn(&str, &D1Database) -> Outcome<Done>>,
    pub fetch_missing: Function<dyn Fn(String, RangeInclusive<u64>, Env) -> Later<String>>,
    pub start_after: Function<dyn Fn(String, Env) -> Later<Option<u64>>>,
}

impl Streams {
    /// With no stream yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a stream.
    pub fn with<E: DeserializeOwned + 'static>(mut self, stream: Stream<E>) -> Self {
        let Stream { name, parts, mut functions } = stream;
        functions.parts = parts.keys().copied().collect();
        functions.locate = Some(Box::new(move |json| {
            let event: E = serde_json::from_str(json)?;
            let found = parts.iter().map(|(part, read)| Ok((part, read(&event)?)));
            Ok(serde_json::to_string(&found.collect::<Outcome<BTreeMap<_, _>>>()?)?)
        }));
        self.named.insert(name, functions);
        self
    }

    /// Gives `H` the turns of every stream that has no handler of its own.
    pub fn handler<H: Handler>(self) -> Self {
        Self { handle: Some(boxed::<H>), ..self }
    }

    /// Is called at least once for each alert, with what `GET /v1/alerts` shows of it.
    pub fn on_alert<F>(self, call: impl Fn(Value, Env) -> F + 'static) -> Self
    where
        F: Future<Output = Outcome<()>> + 'static,
    {
        Self { on_alert: Some(Box::new(move |alert, env| Box::pin(call(alert, env)))), ..self }
    }
}

impl<E: DeserializeOwned + 'static> Stream<E> {
    /// Its conversations' ids start with `name` and a colon.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), parts: BTreeMap::new(), functions: Functions::default() }
    }

    /// Adds a queue whose messages are its events.
    pub fn queue(mut self, name: &str) -> Self {
        self.functions.queues.push(name.into());
        self
    }

    /// Events with the same key, a string or an integer, are applied in order.
    pub fn key<T: Serialize>(self, read: impl Fn(&E) -> T + 'static) -> Self {
        self.part("key", read)
    }

    /// The sender's number for the event, counting by one within its key.
    pub fn seq(self, read: impl Fn(&E) -> u64 + 'static) -> Self {
        self.part("seq", read)
    }

    /// Where there is no [`seq`](Self::seq): events with the same id are duplicates.
    pub fn id<T: Serialize>(self, read: impl Fn(&E) -> T + 'static) -> Self {
        self.part("id", read)
    }

    /// In place of [`seq`](Self::seq): a number, a time or other text, or a tuple of these to break ties.
    pub fn order_by<T: Serialize>(self, read: impl Fn(&E) -> T + 'static) -> Self {
        self.part("orderBy", read)
    }

    /// Turns an event into statements, which take effect once, in order, with the cursor. It may be called
    /// more than once for an event. An error is retried, and then blocks that key alone.
    pub fn apply(mut self, call: impl Fn(E, &Applying) -> Outcome<Done> + 'static) -> Self {
        self.functions.apply =
            Some(Box::new(move |json, at| call(serde_json::from_str(json)?, at)));
        self
    }

    /// In place of [`apply`](Self::apply), for work that has to wait for something.
    pub fn handler<H: Handler>(mut self) -> Self {
        self.functions.handle = Some(boxed::<H>);
        self
    }

    /// Gives the statements that remove what the stream has written for a key, so that it can be rebuilt.
    pub fn reset(mut self, call: impl Fn(&str, &D1Database) -> Outcome<Done> + 'static) -> Self {
        self.functions.reset = Some(Box::new(call));
        self
    }

    /// Gives the events of a key that have not arrived, or those of them that it can find.
    pub fn fetch_missing<F>(
        mut self,
        call: impl Fn(String, RangeInclusive<u64>, Env) -> F + 'static,
    ) -> Self
    where
        E: Serialize,
        F: Future<Output = Outcome<Vec<E>>> + 'static,
    {
        self.functions.fetch_missing = Some(Box::new(move |key, seqs, env| {
            let events = call(key, seqs, env);
            Box::pin(async { Ok(serde_json::to_string(&events.await?)?) })
        }));
        self
    }

    /// For a queue that is already live: the last seq that your own tables hold for a key that inorder has
    /// not seen, or `None` if the key is new.
    pub fn start_after<F>(mut self, call: impl Fn(String, Env) -> F + 'static) -> Self
    where
        F: Future<Output = Outcome<Option<u64>>> + 'static,
    {
        self.functions.start_after = Some(Box::new(move |key, env| Box::pin(call(key, env))));
        self
    }

    fn part<T: Serialize>(mut self, part: &'static str, read: impl Fn(&E) -> T + 'static) -> Self {
        self.parts.insert(part, Box::new(move |event| serde_json::to_value(read(event))));
        self
    }
}

fn boxed<H: Handler>(turn: Turn, env: Env) -> Later<Done> {
    Box::pin(H::handle(turn, env))
}

/// Is called as the Wasm instance starts, so that the Worker and its objects all know of the streams.
pub fn register(streams: Streams) {
    REGISTERED.with(|registered| registered.set(Rc::new(streams)).ok());
}

pub(super) fn registered(env: &JsValue) -> Option<Rc<dyn WorkerCode>> {
    let streams = REGISTERED.with(|registered| registered.get().cloned())?;
    Some(Rc::new(InRust { streams, env: env.clone().unchecked_into() }))
}
