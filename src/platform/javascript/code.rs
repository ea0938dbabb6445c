//! The user's JavaScript functions, as the rules call them.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use serde_json::value::RawValue;
use wasm_bindgen::prelude::*;
use worker::D1PreparedStatement;
use worker::js_sys::{Array, Function, Promise};

use crate::config::{Delivery, StreamCode};
use crate::host::{Call, Event, Failure, Handled, OwnCode};
use crate::model::{Seq, SeqRange, Span};
use crate::platform::cloudflare::WorkerCode;
use crate::platform::http::AbortOnDrop;
use crate::platform::js;

#[wasm_bindgen]
extern "C" {
    /// One stream's functions.
    type Functions;
    #[wasm_bindgen(method, catch)]
    fn handle(
        this: &Functions,
        turn: String,
        env: &JsValue,
        signal: &JsValue,
    ) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn apply(
        this: &Functions,
        event: &str,
        key: &str,
        seq: f64,
        is_stale: bool,
        is_replay: bool,
        db: &JsValue,
    ) -> Result<Outcome, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn reset(this: &Functions, key: &str, db: &JsValue) -> Result<Outcome, JsValue>;
    #[wasm_bindgen(method, catch, js_name = startAfter)]
    fn start_after(this: &Functions, key: &str, env: &JsValue) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_name = fetchMissing)]
    fn fetch_missing(
        this: &Functions,
        key: &str,
        from_seq: f64,
        to_seq: f64,
        env: &JsValue,
    ) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn locate(this: &Functions, event: &str) -> Result<String, JsValue>;

    /// How an attempt ended: with `error` and the two after it, or with the others.
    type Outcome;
    #[wasm_bindgen(method, getter)]
    fn error(this: &Outcome) -> Option<String>;
    #[wasm_bindgen(method, getter, js_name = retryAfterMs)]
    fn retry_after_ms(this: &Outcome) -> JsValue;
    #[wasm_bindgen(method, getter)]
    fn permanent(this: &Outcome) -> JsValue;
    #[wasm_bindgen(method, getter)]
    fn reply(this: &Outcome) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn statements(this: &Outcome) -> Array;
    #[wasm_bindgen(method, getter)]
    fn emitted(this: &Outcome) -> Option<String>;
}

pub struct InJavaScript {
    /// Each stream's [`Functions`], by its name.
    pub streams: JsValue,
    pub on_alert: Option<Function>,
    pub env: JsValue,
}

impl InJavaScript {
    fn functions(&self, stream: &str) -> Functions {
        js::property(&self.streams, stream).unchecked_into()
    }
}

impl WorkerCode for InJavaScript {
    fn for_stream(&self, name: &str) -> StreamCode {
        let functions = self.functions(name);
        let has = |name| js::property(&functions, name).is_truthy();
        StreamCode {
            handler: (has("handle") || has("apply")).then_some(Delivery::JavaScript),
            applies: has("apply"),
            resets: has("reset"),
            fetches_missing: has("fetchMissing"),
            finds_start: has("startAfter"),
            locates_events: has("locate"),
            numbers_events: has("hasSeq"),
            orders_events: has("hasOrder"),
        }
    }

    fn hears_alerts(&self) -> bool {
        self.on_alert.is_some()
    }
}

impl OwnCode for InJavaScript {
    fn handle(&self, stream: &str, turn: String) -> LocalBoxFuture<'_, Result<Handled, Failure>> {
        let functions = self.functions(stream);
        Box::pin(async move {
            let controller = js::AbortController::new();
            let call = functions.handle(turn, &self.env, &controller.signal());
            let mut guard = AbortOnDrop(Some(controller));
            let outcome = js::finish::<Outcome>(call).await;
            guard.disarm();
            outcome.map_err(Failure::new)?.read()
        })
    }

    fn apply(&self, stream: &str, event: &Event) -> Result<Handled, String> {
        let Event { key, seq, body, database, is_stale, is_replay } = *event;
        let db = js::property(&self.env, database);
        let outcome = self.functions(stream).apply(
            body.as_str(),
            key,
            seq.0 as f64,
            is_stale,
            is_replay,
            &db,
        );
        outcome.map_err(js::describe)?.read().map_err(|failure| failure.error)
    }

    fn reset(&self, stream: &str, key: &str, database: &str) -> Result<Handled, String> {
        let outcome = self.functions(stream).reset(key, &js::property(&self.env, database));
        outcome.map_err(js::describe)?.read().map_err(|failure| failure.error)
    }

    fn start_after(&self, stream: &str, key: &str) -> Call<'_, Option<Seq>> {
        let call = self.functions(stream).start_after(key, &self.env);
        Box::pin(async {
            Ok(js::finish::<JsValue>(call).await?.as_f64().map(|seq| Seq(seq as i64)))
        })
    }

    fn on_alert(&self, alert: String) -> Call<'_, ()> {
        Box::pin(async {
            let Some(function) = &self.on_alert else { return Ok(()) };
            let call = function.call2(&JsValue::UNDEFINED, &alert.into(), &self.env);
            js::finish::<JsValue>(call.map(JsCast::unchecked_into)).await.map(drop)
        })
    }

    fn fetch_missing(&self, stream: &str, key: &str, seqs: SeqRange) -> Call<'_, String> {
        let (from, to) = (seqs.from_seq.0 as f64, seqs.to_seq.0 as f64);
        let call = self.functions(stream).fetch_missing(key, from, to, &self.env);
        Box::pin(async { Ok(js::finish::<JsValue>(call).await?.as_string().unwrap_or_default()) })
    }

    fn locate(&self, stream: &str, event: &str) -> Result<String, String> {
        self.functions(stream).locate(event).map_err(js::describe)
    }
}

impl Outcome {
    fn read(&self) -> Result<Handled, Failure> {
        if let Some(error) = self.error() {
            let retry_after = self.retry_after_ms().as_f64().map(|ms| Span(ms.max(0.0) as i64));
            let permanent = self.permanent().is_truthy();
            return Err(Failure { retry_after, permanent, ..Failure::new(error) });
        }
        let emitted = self.emitted().map(|json| serde_json::from_str(&json)).transpose();
        let unreadable =
            |_| Failure::new("`emit` takes a stream's name, a key, an event and `{ delay }`.");
        Ok(Handled {
            reply: self.reply().and_then(|json| RawValue::from_string(json).ok()),
            emitted: emitted.map_err(unreadable)?.unwrap_or_default(),
            statements: statements(&self.statements()).map(|it| Rc::new(it) as _).collect(),
        })
    }
}

pub fn statements(list: &Array) -> impl Iterator<Item = D1PreparedStatement> + use<> {
    let statement =
        |value: JsValue| value.unchecked_into::<worker::worker_sys::D1PreparedStatement>();
    list.to_vec().into_iter().map(statement).map(D1PreparedStatement::from)
}
