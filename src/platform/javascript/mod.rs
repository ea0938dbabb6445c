//! The entry for the npm package's `inorder/worker`, which runs inorder inside a TypeScript Worker.
//!
//! It is part of the standalone build, so that there is one Wasm to compile and to test. These are
//! classes because `worker-build` makes an RPC method of every exported function. Their TypeScript
//! types are in `package/src/worker/engine.d.ts`.

mod code;
mod in_process;
mod setup;

use serde_json::value::RawValue;
use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Promise};

use self::in_process::InProcess;
use self::setup::Setup;
use super::error::Error;
use super::exports::{DispatcherObject, RunnerObject, promise};
use super::js::{self, HttpMessage};
use super::library::{self, Inorder, SettingsCache};
use super::{http, queue};
use crate::api::{self, Incoming, Response};
use crate::consumer::QueueBatch;
use crate::model::{Field, Fields, Problem, to_json};

/// Takes the Worker's events, and the calls of its own code.
#[wasm_bindgen]
pub struct EmbeddedWorker {
    setup: Setup,
    settings: SettingsCache,
}

#[wasm_bindgen]
impl EmbeddedWorker {
    #[wasm_bindgen(constructor)]
    pub fn new(setup: Setup) -> Self {
        Self { setup, settings: SettingsCache::default() }
    }

    /// The same object for as long as this Wasm instance lives. The call also makes a new instance, if the
    /// runtime has terminated this one.
    pub fn instance() -> JsValue {
        thread_local! {
            static INSTANCE: JsValue = js::object([]).into();
        }
        INSTANCE.with(JsValue::clone)
    }

    #[wasm_bindgen(js_name = markDatabases)]
    pub fn mark_databases(env: &JsValue) {
        super::origins::mark_databases(env);
    }

    /// Not a method, since under Vitest the Worker's entry makes every method async.
    pub fn faults(setup: &Setup) -> Vec<String> {
        setup.faults()
    }

    /// The first invocation in an isolate wakes the dispatcher, and this is such an invocation.
    pub fn start(&self, env: JsValue) {
        self.inorder(env);
    }

    pub fn fetch(&self, request: HttpMessage, env: JsValue) -> Promise {
        self.answer(request, env)
    }

    pub fn call(
        &self,
        method: String,
        target: String,
        body: String,
        signal: JsValue,
        env: JsValue,
    ) -> Promise {
        self.answer(InProcess { method, target, body, signal }, env)
    }

    pub fn queue(&self, queue: String, batch: JsValue, env: JsValue) -> Promise {
        let inorder = self.inorder(env);
        promise(async move {
            inorder.consume(&QueueBatch { queue, ..queue::read_batch(&batch) }).await;
            Ok(JsValue::UNDEFINED)
        })
    }

    pub fn scheduled(&self, env: JsValue) -> Promise {
        let inorder = self.inorder(env);
        promise(async move {
            inorder.scheduled().await;
            Ok(JsValue::UNDEFINED)
        })
    }

    #[wasm_bindgen(js_name = conversationId)]
    pub fn conversation_id(&self, stream: String, request: String, env: JsValue) -> Promise {
        let inorder = self.inorder(env);
        refusable(async move { inorder.conversation_id(&stream, &Request::read(&request)?.key) })
    }

    pub fn database(&self, conversation_id: String, env: JsValue) -> Promise {
        let inorder = self.inorder(env);
        refusable(async move { inorder.database(&conversation_id).await })
    }

    pub fn append(
        &self,
        stream: String,
        request: String,
        statements: Array,
        env: JsValue,
    ) -> Promise {
        let inorder = self.inorder(env);
        refusable(async move {
            let request = Request::read(&request)?;
            let mut envelope = inorder.envelope(&stream, &request.key, request.event)?;
            if let Some(key) = request.idempotency_key {
                envelope = envelope.idempotency_key(key);
            }
            if let Some(seq) = request.expected_seq {
                envelope = envelope.expected_seq(seq);
            }
            let receipts = match statements.length() {
                0 => inorder.append([envelope]).await?,
                _ => inorder.append_with([envelope], code::statements(&statements)).await?,
            };
            Ok(to_json(&receipts.first()))
        })
    }
}

impl EmbeddedWorker {
    fn inorder(&self, env: JsValue) -> Inorder {
        let host = self.setup.host(env, library::running_event());
        Inorder::on(host, &self.settings, |host| self.setup.settings(host))
    }

    fn answer(&self, request: impl Incoming + 'static, env: JsValue) -> Promise {
        let Inorder { invocation } = self.inorder(env);
        promise(async move { Ok(http::respond(api::handle(&invocation, &request).await)?.into()) })
    }
}

/// The dispatcher's Durable Object.
#[wasm_bindgen]
pub struct EmbeddedDispatcher(DispatcherObject);

#[wasm_bindgen]
impl EmbeddedDispatcher {
    #[wasm_bindgen(constructor)]
    pub fn new(setup: &Setup, state: JsValue, env: JsValue) -> Self {
        Self(setup.object(state, env))
    }

    pub fn fetch(&self, request: JsValue) -> Promise {
        self.0.fetch(request)
    }

    pub fn alarm(&self) {
        self.0.alarm();
    }
}

/// A runner's Durable Object.
#[wasm_bindgen]
pub struct EmbeddedRunner(RunnerObject);

#[wasm_bindgen]
impl EmbeddedRunner {
    #[wasm_bindgen(constructor)]
    pub fn new(setup: &Setup, state: JsValue, env: JsValue) -> Self {
        Self(setup.object(state, env))
    }

    pub fn fetch(&self, request: JsValue) -> Promise {
        self.0.fetch(request)
    }
}

/// The arguments of a call on a stream.
struct Request<'a> {
    key: String,
    event: &'a RawValue,
    idempotency_key: Option<String>,
    expected_seq: Option<u64>,
}

impl<'a> Request<'a> {
    fn read(json: &'a str) -> Result<Self, Error> {
        let fields: Fields = serde_json::from_str(json).unwrap_or_default();
        let read = || -> Result<Self, Problem> {
            let options = || "The options are statements, idempotencyKey and expectedSeq.".into();
            fields.allow_only(&["key", "event", "idempotencyKey", "expectedSeq"], options)?;
            Ok(Self {
                key: fields.required("key", Field::string)?,
                event: fields.get("event")?.map_or(RawValue::NULL, |event| event.json),
                idempotency_key: fields.optional("idempotencyKey", Field::name)?,
                expected_seq: fields.optional("expectedSeq", Field::seq)?.map(library::public_seq),
            })
        };
        read().map_err(Error::new)
    }
}

/// Rejects with the JSON that the HTTP API would answer, and the cause that it would only log.
fn refusable(call: impl Future<Output = Result<String, Error>> + 'static) -> Promise {
    promise(async {
        call.await.map(JsValue::from).map_err(|error| {
            let problem = JsValue::from_str(&Response::problem(error.problem()).body);
            js::object([("problem", problem), ("cause", error.problem().cause.clone().into())])
                .into()
        })
    })
}
