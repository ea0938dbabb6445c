//! Queue messages, in every content type.

use std::cell::Cell;
use std::rc::Rc;

use wasm_bindgen::closure::Closure;
use wasm_bindgen::prelude::wasm_bindgen;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Array, ArrayBuffer, Date, JsString, Map, Object, Set, Uint8Array};
use worker::{MessageBatch, MessageExt, QueueRetryOptionsBuilder, RawMessage};

use super::js;
use crate::consumer::{self, Payload, QueueBatch, QueueMessage};
use crate::model::{Span, Time, limits};

/// A v8 value can name one object many times, so 128,000 bytes of it can be any length as JSON.
/// No more than this many characters are copied into Wasm memory, which never shrinks.
const JSON_CHARS: u32 = 4_000_000;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = JSON, js_name = stringify)]
    fn stringify_in_place(value: &JsValue, replacer: &JsValue)
    -> Result<Option<JsString>, JsValue>;
}

/// Reads the argument of a `queue` event.
pub fn read_batch(batch: &JsValue) -> QueueBatch<js::Message> {
    let messages: Array = js::property(batch, "messages").unchecked_into();
    QueueBatch {
        queue: js::property(batch, "queue").as_string().unwrap_or_default(),
        oldest_in_queue: oldest_in(
            &js::property(&js::property(batch, "metadata"), "metrics"),
            messages.length(),
        ),
        messages: messages.iter().map(JsCast::unchecked_into).collect(),
    }
}

/// `worker` hides the batch's metrics.
impl<T> From<&MessageBatch<T>> for QueueBatch<RawMessage> {
    fn from(batch: &MessageBatch<T>) -> Self {
        Self { queue: batch.queue(), oldest_in_queue: None, messages: batch.raw_iter().collect() }
    }
}

impl QueueMessage for js::Message {
    fn id(&self) -> String {
        Self::id(self)
    }

    fn attempts(&self) -> u32 {
        Self::attempts(self).unwrap_or(1)
    }

    fn sent_at(&self) -> Option<Time> {
        js::time(&js::property(self, "timestamp"))
    }

    fn payload(&self) -> Payload {
        payload(&self.body())
    }

    fn ack(&self) {
        Self::ack(self);
    }

    fn retry(&self, delay: Span) {
        Self::retry(self, &js::object([("delaySeconds", (delay.whole_seconds() as f64).into())]));
    }
}

impl QueueMessage for RawMessage {
    fn id(&self) -> String {
        MessageExt::id(self)
    }

    /// `worker` hides the count, so it is worked out from the message's age.
    fn attempts(&self) -> u32 {
        let mut age = worker::Date::now().as_millis().saturating_sub(self.timestamp().as_millis());
        let is_latest = |&attempt: &u32| {
            age = age.saturating_sub(consumer::retry_delay(attempt).0.unsigned_abs());
            age == 0
        };
        (1..100).find(is_latest).unwrap_or(100)
    }

    fn sent_at(&self) -> Option<Time> {
        self.timestamp().as_millis().try_into().ok().map(Time)
    }

    fn payload(&self) -> Payload {
        payload(&self.body())
    }

    fn ack(&self) {
        MessageExt::ack(self);
    }

    fn retry(&self, delay: Span) {
        let options =
            QueueRetryOptionsBuilder::new().with_delay_seconds(delay.whole_seconds() as u32);
        self.retry_with_options(&options.build());
    }
}

/// As text, since the other content types would rebuild the JSON.
pub async fn send(queue: &js::Queue, messages: &[String]) -> Result<(), String> {
    let entry = |text: &String| js::object([("body", text.into()), ("contentType", "text".into())]);
    js::finish::<JsValue>(queue.send_batch(&messages.iter().map(entry).collect())).await.map(drop)
}

pub async fn oldest(queue: &js::Queue) -> Result<Option<Time>, String> {
    Ok(oldest_in(&js::finish(queue.metrics()).await?, 0))
}

/// Reads the metrics that the queue gives when asked, and with each batch. Those may count the
/// messages that are `in_hand`.
fn oldest_in(metrics: &JsValue, in_hand: u32) -> Option<Time> {
    let is_empty =
        js::property(metrics, "backlogCount").as_f64().is_some_and(|it| it <= in_hand.into());
    js::time(&js::property(metrics, "oldestMessageTimestamp")).filter(|_| !is_empty)
}

fn payload(body: &JsValue) -> Payload {
    if let Some(text) = body.as_string() {
        return Payload::Bytes(text.into_bytes());
    }
    if let Some(bytes) = bytes(body) {
        return Payload::Bytes(bytes.to_vec());
    }
    // Where plain JSON loses a value, it leaves one of these marks.
    let may_have_lost =
        |json: &str| ["{}", "null", r#"{"0":"#].iter().any(|mark| json.contains(mark));
    match stringify(body, &JsValue::UNDEFINED) {
        Ok(json) if !may_have_lost(&json) || is_too_deep_to_inspect(&json) => {
            Payload::Rounded(json)
        }
        Err(Payload::NotJson { reason, rendering }) if !reason.contains("BigInt") => {
            Payload::NotJson { reason, rendering }
        }
        _ => inspect(body),
    }
}

/// The error is the payload that says why there is no JSON.
fn stringify(body: &JsValue, replacer: &JsValue) -> Result<String, Payload> {
    match stringify_in_place(body, replacer) {
        Ok(Some(json)) if json.length() > JSON_CHARS => Err(Payload::NotJson {
            reason: format!("as JSON it would have over {JSON_CHARS} characters"),
            rendering: json.slice(0, limits::BODY_BYTES as u32).into(),
        }),
        Ok(Some(json)) => Ok(json.into()),
        Ok(None) => Err(not_json("it is undefined".into(), body)),
        Err(error) => Err(not_json(js::describe(error), body)),
    }
}

/// Such a value is refused anyway, and walking it could exhaust the stack.
fn is_too_deep_to_inspect(json: &str) -> bool {
    serde_json::from_str(json).is_ok_and(|json| crate::model::body::compact(json).1 > 100)
}

/// Turns a v8 value into JSON, noticing what JSON would drop in silence.
fn inspect(body: &JsValue) -> Payload {
    let (lost, is_rounded) = (Rc::new(Cell::new(None)), Rc::new(Cell::new(false)));
    let (noted, noted_rounding) = (lost.clone(), is_rounded.clone());
    let replacer = Closure::<dyn Fn(JsValue, JsValue) -> JsValue>::new(
        move |name: JsValue, value: JsValue| {
            if value.is_bigint() {
                return js::to_text(&value)
                    .and_then(|digits| js::raw_json(&digits))
                    .unwrap_or(value);
            }
            if value.as_f64().is_some_and(|number| number.abs() > limits::MAX_SEQ as f64) {
                noted_rounding.set(true);
            }
            if let Some(name) = invalid_date_in(&value) {
                noted.set(Some(format!("an invalid Date in `{name}`")));
            }
            let Some((kind, rendering)) = beyond_json(&value) else { return value };
            let name = name.as_string().filter(|name| !name.is_empty());
            noted.set(Some(name.map_or(kind.into(), |name| format!("{kind} in `{name}`"))));
            rendering
        },
    );
    match (stringify(body, replacer.as_ref()), lost.take()) {
        (Ok(json), None) if is_rounded.get() => Payload::Rounded(json),
        (Ok(json), None) => Payload::Bytes(json.into_bytes()),
        (Ok(rendering), Some(kind)) => {
            Payload::NotJson { reason: format!("it holds {kind}"), rendering }
        }
        (Err(refused), _) => refused,
    }
}

/// The name of such a member. A replacer is given a `Date` only after it has become `null`.
fn invalid_date_in(value: &JsValue) -> Option<String> {
    let is_invalid =
        |entry: &Array| entry.get(1).dyn_ref::<Date>().is_some_and(|it| it.get_time().is_nan());
    let entries = Object::entries(
        Some(value).filter(|it| it.is_object() && bytes(it).is_none())?.unchecked_ref::<Object>(),
    );
    entries.into_iter().map(JsCast::unchecked_into).find(is_invalid)?.get(0).as_string()
}

/// What kind of value this is, and the nearest thing to it that JSON has.
fn beyond_json(value: &JsValue) -> Option<(&'static str, JsValue)> {
    let as_text = || js::to_text(value).unwrap_or_default().into();
    if value.as_f64().is_some_and(|number| !number.is_finite()) {
        Some(("a number that is not finite", as_text()))
    } else if !value.is_object() || value.is_array() {
        None
    } else if value.is_instance_of::<Map>() || value.is_instance_of::<Set>() {
        Some(("a Map or a Set", Array::from(value).into()))
    } else if let Some(bytes) = bytes(value) {
        Some(("binary data", Array::from(&bytes).into()))
    } else {
        let is_plain = Object::get_prototype_of(value) == Object::get_prototype_of(&Object::new());
        (!is_plain).then(|| ("an object that is not plain", as_text()))
    }
}

fn bytes(value: &JsValue) -> Option<Uint8Array> {
    if value.is_instance_of::<ArrayBuffer>() {
        return Some(Uint8Array::new(value));
    }
    ArrayBuffer::is_view(value).then(|| {
        let view: &Uint8Array = value.unchecked_ref();
        Uint8Array::new_with_byte_offset_and_length(
            &view.buffer(),
            view.byte_offset(),
            view.byte_length(),
        )
    })
}

fn not_json(reason: String, body: &JsValue) -> Payload {
    let reason = reason.lines().next().unwrap_or_default().into();
    Payload::NotJson { reason, rendering: js::to_text(body).unwrap_or_default() }
}
