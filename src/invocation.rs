//! What every rule is handed: the host, the settings, and calls to the database with a time limit.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::rc::Rc;

use futures_util::future::{Either, select};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::config::{Level, Settings};
use crate::host::Host;
use crate::memory::{Budget, WhenFull};
use crate::model::{ConversationId, Problem, Span, Time, Told, limits};
use crate::store::{Batch, Query, Rows, StoreError, sql};

/// How often an isolate makes sure that a database is its Worker's. It costs no round trip.
const OWNER_CHECK_INTERVAL: Span = Span::minutes(1);

/// What the invocations in one isolate share.
pub struct Isolate {
    pub requests: Rc<Budget>,
    pub answers: Rc<Budget>,
    /// Each length that the list of databases has had, once that is known to be sound.
    pub layouts: RefCell<Option<Rc<[usize]>>>,
    /// Conversations that are in no database of an earlier list, and so never will be.
    pub known_newcomers: RefCell<BTreeSet<ConversationId>>,
    /// Each database's size in bytes, as its latest answer gave it.
    pub sizes: RefCell<BTreeMap<usize, i64>>,
    /// When each database was last found to be this Worker's.
    owner_checks: RefCell<BTreeMap<usize, Time>>,
    /// What each database's dispatcher has been told, so that it is not told again.
    pub told: RefCell<BTreeMap<usize, Told>>,
    /// The latest check for `/healthz`.
    pub health: RefCell<Option<HealthCheck>>,
}

impl Default for Isolate {
    fn default() -> Self {
        Self {
            requests: Budget::new(limits::INCOMING_BYTES, WhenFull::Refuse),
            // A handler has done its work, so its answer cannot be turned away.
            answers: Budget::new(limits::ANSWERS_BYTES, WhenFull::Wait),
            health: RefCell::default(),
            sizes: RefCell::default(),
            told: RefCell::default(),
            owner_checks: RefCell::default(),
            layouts: RefCell::default(),
            known_newcomers: RefCell::default(),
        }
    }
}

/// One invocation: the host, the settings, and how much of its allowance it has used.
#[derive(Clone)]
pub struct Invocation {
    pub host: Rc<dyn Host>,
    pub settings: Rc<Settings>,
    pub isolate: Rc<Isolate>,
    /// The place, in `INORDER_DATABASES`, of the one database that it works on.
    pub database: usize,
    spent: Rc<Cell<usize>>,
}

impl Invocation {
    pub fn new(host: Rc<dyn Host>, settings: Rc<Settings>, isolate: Rc<Isolate>) -> Self {
        Self { database: host.database(), host, settings, isolate, spent: Rc::default() }
    }

    /// The same invocation, working on another database.
    pub fn on(&self, database: usize) -> Self {
        match database == self.database {
            true => self.clone(),
            false => Self { host: self.host.on_database(database), database, ..self.clone() },
        }
    }

    pub fn databases(&self) -> impl Iterator<Item = Self> {
        (0..self.settings.databases.len()).map(|index| self.on(index))
    }

    /// The name of its database's binding.
    pub fn binding(&self) -> &str {
        self.settings.databases.get(self.database).map_or("", String::as_str)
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

    pub async fn run(&self, mut batch: Batch) -> Result<Rows, StoreError> {
        if batch.statements.is_empty() {
            return Ok(Rows::default());
        }
        self.spend(1);
        let (sent, checked_at) =
            (self.now(), self.isolate.owner_checks.borrow().get(&self.database).copied());
        let is_check_due = checked_at.is_none_or(|at| sent - at > OWNER_CHECK_INTERVAL);
        if let Some(worker) = is_check_due.then(|| self.host.worker_id()).flatten() {
            batch.add(sql!(claim_database, worker));
        }
        match self.within(limits::BATCH_TIMEOUT, self.host.batch(&batch.statements)).await {
            Some(result) => result.inspect(|rows| {
                self.isolate.sizes.borrow_mut().insert(self.database, rows.database_bytes);
                if is_check_due {
                    self.isolate.owner_checks.borrow_mut().insert(self.database, sent);
                }
            }),
            None => Err(StoreError::Unknown(format!(
                "D1 did not answer within {}",
                limits::BATCH_TIMEOUT
            ))),
        }
    }

    /// Shows whether the database takes writes and has room, and leaves nothing in it.
    pub async fn try_a_write(&self) -> Result<(), StoreError> {
        let mut batch = Batch::of(sql!(try_for_room));
        batch.add(sql!(roll_back));
        match self.run(batch).await {
            Ok(_) | Err(StoreError::Stale) => Ok(()),
            Err(error) => Err(error),
        }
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
    pub fn log(&self, level: Level, event: &str, mut fields: Value) {
        if level > self.settings.log_level {
            return;
        }
        if let Some(fields) = fields.as_object_mut() {
            fields.insert("level".into(), json!(level));
            fields.insert("event".into(), event.into());
        }
        self.host.log(level, &fields.to_string());
    }

    pub fn log_problem(&self, event: &str, problem: &Problem) {
        let fields = json!({ "code": problem.code.name(), "cause": problem.to_string() });
        self.log(Level::Error, event, fields);
    }
}

/// `None` if `deadline` comes first; `work` is then dropped.
pub async fn before<T>(deadline: impl Future, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(deadline)).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}

#[derive(Clone)]
pub enum HealthCheck {
    Running { since: Time },
    Ended { at: Time, finding: Result<(), Problem> },
}
