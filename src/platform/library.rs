//! inorder inside a Worker of your own: its events, and appending from Rust.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use serde::Serialize;
use serde_json::value::RawValue;
use wasm_bindgen::prelude::wasm_bindgen;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::Object;
use worker::{D1PreparedStatement, Env, MessageBatch, Request, Response};

use super::cloudflare::Cloudflare;
use super::error::Error;
use super::{http, js};
use crate::api;
use crate::config::Settings;
use crate::consumer::{self, QueueBatch, QueueMessage};
use crate::delivery::link;
use crate::invocation::Invocation;
use crate::log::{self, Status, shapes};
use crate::model::envelope::{self, Content, Source};
use crate::model::{Body, Code, Problem, Seq, to_raw};
use crate::store::{Batch, StoreError};

// Raw, because otherwise wasm-bindgen reads this crate's package.json, and worker-build then fails.
#[wasm_bindgen(raw_module = "cloudflare:workers")]
extern "C" {
    /// Extends whichever event is running, so that callers need not hand over its context.
    #[wasm_bindgen(thread_local_v2, js_name = waitUntil)]
    static WAIT_UNTIL: JsValue;
}

/// The settings, and the `env` that they were read from.
pub(super) type SettingsCache = RefCell<Option<(JsValue, Rc<Settings>)>>;

thread_local! {
    static SETTINGS: SettingsCache = RefCell::default();
}

/// Appends messages, and answers the events that are inorder's.
///
/// It uses the bindings `DB`, `QUEUE`, `INORDER_DISPATCHER` and `INORDER_RUNNER`, and reads its
/// settings from the Worker's variables.
pub struct Inorder {
    pub(super) invocation: Invocation,
}

impl Inorder {
    /// Cheap: make one in the event or handler that needs it, and do not keep it beyond that.
    pub fn new(env: &Env) -> Self {
        Self::from_raw(env.into(), running_event())
    }

    pub(super) fn from_raw(env: JsValue, context: JsValue) -> Self {
        SETTINGS.with(|cache| Self::on(Cloudflare::new(env, context), cache, Cloudflare::settings))
    }

    pub(super) fn on(
        host: Cloudflare,
        cache: &SettingsCache,
        read_settings: impl FnOnce(&Cloudflare) -> Rc<Settings>,
    ) -> Self {
        let known = cache.take();
        let is_first = known.is_none();
        let known = known.filter(|(env, _)| Object::is(env, &host.env));
        let settings = known.map_or_else(|| read_settings(&host), |(_, settings)| settings);
        cache.replace(Some((host.env.clone(), settings.clone())));

        let invocation = Rc::new(host).invocation(settings);
        if is_first {
            // A fresh install has no alarm yet, and cron never fires under `wrangler dev`.
            let caller = invocation.clone();
            invocation.spawn(async move { link::ping_or_log(&caller).await });
        }
        Self { invocation }
    }

    /// Answers a request to the HTTP API or the dashboard, and any other with 404.
    ///
    /// The API checks its own tokens. With `worker`'s `http` feature, pass `request.try_into()?`.
    pub async fn fetch(&self, request: Request) -> worker::Result<Response> {
        let request: &js::HttpMessage = request.inner().unchecked_ref();
        let response = http::respond(api::handle(&self.invocation, request).await)?;
        Ok(response.unchecked_into::<worker::web_sys::Response>().into())
    }

    /// Consumes a batch from inorder's queue or its dead-letter queue.
    ///
    /// Each message is acknowledged or retried here, so there is no error to handle.
    pub async fn queue<T>(&self, batch: MessageBatch<T>) {
        self.consume_in_span(&QueueBatch::from(&batch)).await;
    }

    pub(super) async fn consume_in_span(&self, batch: &QueueBatch<impl QueueMessage>) {
        let attributes = serde_json::json!({
            "messaging.destination.name": batch.queue,
            "messaging.batch.message_count": batch.messages.len(),
        });
        let _span = self.invocation.host.span("inorder batch", &attributes);
        self.consume(batch).await;
    }

    pub(super) async fn consume(&self, batch: &QueueBatch<impl QueueMessage>) {
        let all = consumer::consume_batch(&self.invocation, batch).await;
        let wakes = all.into_iter().map(async |(there, news)| link::wake(&there, news).await);
        futures_util::future::join_all(wakes).await;
    }

    /// Call this from a cron trigger. It sets the dispatcher's alarm if that has been lost.
    pub async fn scheduled(&self) {
        link::ping_or_log(&self.invocation).await;
    }

    /// An envelope for `event`, in the conversation that `stream` has for `key`.
    ///
    /// Where the stream has a `seqPath`, the event's own number is used, and nothing is stamped.
    /// Where it has an `idPath`, the event's id is the idempotency key. An event that has a key of its
    /// own must have this one.
    pub fn envelope(
        &self,
        stream: &str,
        key: &str,
        event: &(impl Serialize + ?Sized),
    ) -> Result<Envelope, Error> {
        let mut envelope = Envelope::new(self.conversation_id(stream, key)?, event)?;
        let stream = self.invocation.settings.streams.named(stream).map_err(Error::new)?;
        if stream.shape.is_some() {
            let read = shapes::content_for(&self.invocation, stream, key, &to_raw(&envelope.body));
            match read.map_err(Error::new)? {
                Content::Stamped(event) => envelope.seq = Some(public_seq(event.seq)),
                Content::Unstamped(event) => {
                    envelope.has_own_id = event.key.is_some();
                    envelope.idempotency_key = event.key;
                }
                Content::Head { .. } => {}
            }
        }
        Ok(envelope)
    }

    /// The id of the conversation that `stream` has for `key`: its prefix, then the key.
    pub fn conversation_id(&self, stream: &str, key: &str) -> Result<String, Error> {
        let id = self.invocation.settings.streams.named(stream).and_then(|it| it.conversation(key));
        Ok(id.map_err(Error::new)?.to_string())
    }

    /// The binding of the database that a conversation is in, or would begin in. It is `DB`, unless
    /// `INORDER_DATABASES` lists several.
    pub async fn database(&self, conversation_id: &str) -> Result<String, Error> {
        let (home, _) = self.find(conversation_id).await.map_err(Error::new)?;
        Ok(home.binding().into())
    }

    /// Appends up to 1,000 envelopes, all or none, and stamps them in order. There is one receipt
    /// for each. With several databases it is all or none in each: see [`Error::committed`].
    pub async fn append(
        &self,
        envelopes: impl IntoIterator<Item = Envelope>,
    ) -> Result<Vec<Receipt>, Error> {
        receipts(link::append(&self.invocation, &checked(envelopes)?).await)
    }

    /// As [`append`](Self::append), in one transaction with your own `statements`: both happen,
    /// or neither. They must be prepared on the conversations' [`database`](Self::database), so
    /// envelopes that span several databases are refused.
    ///
    /// If every envelope is a duplicate, the statements have run before, and are left out. If a
    /// statement fails, the error's code is `statement_failed`. One that changes no row has not
    /// failed: use a constraint to refuse an append.
    ///
    /// ```no_run
    /// use inorder::{Envelope, Inorder};
    /// use worker::{Env, query};
    ///
    /// async fn pay(env: &Env, order: &str) -> worker::Result<()> {
    ///     let event = Envelope::new(order, "paid")?.idempotency_key("payment");
    ///     let update = query!(&env.d1("DB")?, "UPDATE orders SET paid = 1 WHERE id = ?1", order)?;
    ///     Inorder::new(env).append_with([event], [update]).await?;
    ///     Ok(())
    /// }
    /// ```
    pub async fn append_with(
        &self,
        envelopes: impl IntoIterator<Item = Envelope>,
        statements: impl IntoIterator<Item = D1PreparedStatement>,
    ) -> Result<Vec<Receipt>, Error> {
        let statements: Vec<Rc<dyn Any>> =
            statements.into_iter().map(|it| Rc::new(it) as _).collect();
        let also = |batch: &mut Batch, receipts: &[log::Receipt]| {
            let is_new =
                |it: &log::Receipt| !matches!(it.status, Status::Duplicate | Status::Stale);
            if receipts.is_empty() || receipts.iter().any(is_new) {
                batch.add_foreign(&statements);
            }
        };
        let appended = link::append_with(&self.invocation, &checked(envelopes)?, &also).await;
        receipts(appended.map_err(blame).flatten())
    }
}

/// The context of whichever event is running.
pub(super) fn running_event() -> JsValue {
    js::object([("waitUntil", WAIT_UNTIL.with(JsValue::clone))]).into()
}

/// A message to append.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Envelope {
    conversation_id: String,
    body: Body,
    #[serde(skip_serializing_if = "Option::is_none")]
    seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotency_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected_seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lock_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deliver: Option<bool>,
    /// The key is the event's own id, so it is a duplicate whatever its body, as it is on the queue.
    #[serde(skip)]
    has_own_id: bool,
}

impl Envelope {
    /// Fails if `body` is not JSON of at most 120,000 bytes and 64 levels. The id, of 1 to 256
    /// bytes, is checked by the append.
    pub fn new(
        conversation_id: impl Into<String>,
        body: &(impl Serialize + ?Sized),
    ) -> Result<Self, Error> {
        Ok(Self {
            conversation_id: conversation_id.into(),
            body: to_body("body", body)?,
            seq: None,
            idempotency_key: None,
            expected_seq: None,
            lock_token: None,
            parent_seq: None,
            deliver: None,
            has_own_id: false,
        })
    }

    /// Makes it safe to append again: the same key in this conversation is a duplicate.
    /// An event with a number or an id of its own needs none, and this leaves it as it is.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        if self.seq.is_some() || self.has_own_id {
            return self;
        }
        Self { idempotency_key: Some(key.into()), ..self }
    }

    /// Appends only if the conversation's head is still `seq`, which is 0 for a new one.
    pub fn expected_seq(self, seq: u64) -> Self {
        Self { expected_seq: Some(seq), ..self }
    }

    /// Appends only while `token` holds the conversation's lock.
    pub fn lock_token(self, token: impl Into<String>) -> Self {
        Self { lock_token: Some(token.into()), ..self }
    }

    /// Branches from the message `seq`, or starts a new root with 0.
    pub fn parent_seq(self, seq: u64) -> Self {
        Self { parent_seq: Some(seq), ..self }
    }

    /// `false` on a conversation's first message makes it a plain log, with no turns.
    pub fn deliver(self, deliver: bool) -> Self {
        Self { deliver: Some(deliver), ..self }
    }
}

/// What became of one envelope.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Receipt {
    /// The conversation that it is in.
    pub conversation_id: String,
    /// Its place there; for a duplicate, that of the original.
    pub seq: u64,
    /// Whether it was new.
    pub status: Status,
}

/// No seq is negative.
pub(super) fn public_seq(seq: Seq) -> u64 {
    seq.0.unsigned_abs()
}

fn to_body(field: &str, value: &(impl Serialize + ?Sized)) -> Result<Body, Error> {
    Body::new(field, &to_raw_json(field, value)?).map_err(Error::new)
}

pub(super) fn to_raw_json(
    field: &str,
    value: &(impl Serialize + ?Sized),
) -> Result<Box<RawValue>, Error> {
    let not_json = |error| Problem::invalid(field, &format!("cannot be written as JSON: {error}"));
    serde_json::value::to_raw_value(value).map_err(not_json).map_err(Error::new)
}

/// Goes through the wire format, so that there is one set of checks.
fn checked(
    envelopes: impl IntoIterator<Item = Envelope>,
) -> Result<Vec<envelope::Envelope>, Error> {
    let check = |(index, envelope): (usize, Envelope)| {
        let mut parsed = envelope::Envelope::parse(&to_raw(&envelope), Source::Http)
            .map_err(|it| it.at_index(Some(index)))?;
        if let Content::Unstamped(message) = &mut parsed.content {
            message.is_known_by_key = envelope.has_own_id;
        }
        Ok(parsed)
    };
    let envelopes: Vec<_> = envelopes
        .into_iter()
        .enumerate()
        .map(check)
        .collect::<Result<_, _>>()
        .map_err(Error::new)?;
    envelope::check_batch_length(envelopes.len()).map_err(Error::new)?;
    Ok(envelopes)
}

fn receipts(result: Result<Vec<log::Receipt>, Problem>) -> Result<Vec<Receipt>, Error> {
    let public = |receipt: log::Receipt| Receipt {
        conversation_id: receipt.conversation_id.to_string(),
        seq: public_seq(receipt.seq),
        status: receipt.status,
    };
    Ok(result.map_err(Error::new)?.into_iter().map(public).collect())
}

/// SQLite's own errors roll the batch back, so the outcome is known.
fn blame(error: StoreError) -> Problem {
    match error {
        StoreError::Refused(cause) => {
            Problem::new(Code::StatementFailed, "A statement failed, and nothing was written.")
                .caused_by(cause)
        }
        error => error.into(),
    }
}
