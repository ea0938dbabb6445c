//! Everything that the rules need from the outside world. Cloudflare is one implementation, and
//! the simulation is another.

use std::any::Any;
use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::LocalBoxStream;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::body::Body;
use crate::model::limits;
use crate::model::problem::Problem;
use crate::model::settings::Settings;
use crate::model::time::{Span, Time};
use crate::store::{Batch, Query, Rows, Store, StoreError};

/// A call that can fail with the platform's own message.
pub type Call<'a, T> = LocalBoxFuture<'a, Result<T, String>>;
pub type Chunks = LocalBoxStream<'static, Result<Vec<u8>, String>>;

pub trait Host: Store {
    fn now(&self) -> Time;

    /// Unguessable.
    fn random(&self) -> u128;

    fn sleep(&self, span: Span) -> LocalBoxFuture<'static, ()>;

    /// Runs `task` in the background, past the end of the current request.
    fn spawn(&self, task: LocalBoxFuture<'static, ()>);

    fn log(&self, line: &str);

    /// One `sendBatch` of JSON texts.
    fn send_to_queue<'a>(&'a self, messages: &'a [String]) -> Call<'a, ()>;

    /// Follows no redirect. Dropping the call aborts it.
    fn post(&self, post: Post) -> Call<'_, Answer>;

    fn call_dispatcher(&self, request: String) -> Call<'_, String>;

    /// Returns as soon as the runner has the request; the outcomes follow as a stream.
    fn call_runner(&self, runner: usize, request: String) -> Call<'_, Chunks>;

    /// Only the dispatcher has an alarm.
    fn set_alarm(&self, at: Time);

    /// Gives a turn's JSON to the Rust handler.
    fn run_handler(&self, turn: String) -> LocalBoxFuture<'_, Result<Handled, Failure>>;
}

pub struct Post {
    /// `None` is the `HANDLER` service binding.
    pub url: Option<String>,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

pub struct Answer {
    pub status: u16,
    pub retry_after: Option<String>,
    /// `None` if it is longer than [`limits::REQUEST_BYTES`].
    pub body: Option<Vec<u8>>,
}

/// What a Rust handler made of a turn.
#[derive(Default)]
pub struct Handled {
    pub reply: Option<Body>,
    pub statements: Vec<Rc<dyn Any>>,
}

/// Why an attempt failed, and what is to follow.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Failure {
    pub error: String,
    /// Replaces the next wait of the ladder.
    pub retry_after: Option<Span>,
    pub permanent: bool,
}

impl Failure {
    pub fn new(error: impl Into<String>) -> Self {
        Self { error: error.into(), ..Self::default() }
    }
}

/// One invocation: the host, the settings, and how much of its allowance it has used.
#[derive(Clone)]
pub struct App {
    pub host: Rc<dyn Host>,
    pub settings: Rc<Settings>,
    spent: Rc<Cell<usize>>,
}

impl App {
    pub fn new(host: Rc<dyn Host>, settings: Rc<Settings>) -> Self {
        Self { host, settings, spent: Rc::default() }
    }

    pub fn now(&self) -> Time {
        self.host.now()
    }

    pub fn nonce(&self) -> String {
        format!("{:032x}", self.host.random())
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.host.spawn(Box::pin(task));
    }

    /// `None` if `work` has not finished within `span`; it is then dropped.
    pub async fn within<T>(&self, span: Span, work: impl Future<Output = T>) -> Option<T> {
        before(self.host.sleep(span), work).await
    }

    pub fn spend(&self, calls: usize) {
        self.spent.set(self.spent.get().saturating_add(calls));
    }

    /// Whether further work belongs in a fresh invocation.
    pub fn is_spent(&self) -> bool {
        self.spent.get() >= limits::INVOCATION_BUDGET
    }

    pub async fn run(&self, batch: Batch) -> Result<Rows, StoreError> {
        if batch.statements.is_empty() {
            return Ok(Rows::default());
        }
        self.spend(batch.statements.len());
        Ok(self.host.batch(&batch.statements).await?)
    }

    pub async fn execute(&self, query: Query) -> Result<(), StoreError> {
        self.all::<serde::de::IgnoredAny>(query).await.map(drop)
    }

    pub async fn all<T: DeserializeOwned>(&self, query: Query) -> Result<Vec<T>, StoreError> {
        let mut batch = Batch::default();
        let slot = batch.add(query);
        self.run(batch).await?.all(&slot)
    }

    pub async fn first<T: DeserializeOwned>(&self, query: Query) -> Result<Option<T>, StoreError> {
        Ok(self.all(query).await?.into_iter().next())
    }

    /// Logs one line of JSON. `fields` must hold no token, body or reply.
    pub fn log(&self, level: &str, event: &str, mut fields: Value) {
        if let Some(fields) = fields.as_object_mut() {
            fields.insert("level".into(), level.into());
            fields.insert("event".into(), event.into());
        }
        self.host.log(&fields.to_string());
    }

    pub fn log_problem(&self, event: &str, problem: &Problem) {
        let fields = json!({ "code": problem.code.name(), "cause": problem.to_string() });
        self.log("error", event, fields);
    }
}

/// `None` if `deadline` comes first; `work` is then dropped.
pub async fn before<T>(deadline: impl Future, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(deadline)).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}
