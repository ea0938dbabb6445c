//! The runtime's objects, with just the members in use. Going to them directly avoids the
//! conversions of `worker`'s wrappers, and the ways in which those can panic.

use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Date, Object, Promise, Reflect, Uint8Array};
use worker::wasm_bindgen_futures::JsFuture;

use crate::model::Time;

#[wasm_bindgen]
extern "C" {
    /// A D1 database.
    pub type Database;
    #[wasm_bindgen(method, catch)]
    pub fn prepare(this: &Database, sql: &JsValue) -> Result<Prepared, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn batch(this: &Database, statements: &Array) -> Result<Promise, JsValue>;

    pub type Prepared;
    #[wasm_bindgen(method, catch, variadic)]
    pub fn bind(this: &Prepared, values: &Array) -> Result<JsValue, JsValue>;

    pub type QueryResult;
    #[wasm_bindgen(method, getter)]
    pub fn results(this: &QueryResult) -> Option<Array>;

    pub type Row;
    #[wasm_bindgen(method, getter)]
    pub fn json(this: &Row) -> JsValue;

    pub type Queue;
    #[wasm_bindgen(method, catch, js_name = sendBatch)]
    pub fn send_batch(this: &Queue, messages: &Array) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn metrics(this: &Queue) -> Result<Promise, JsValue>;

    pub type Message;
    #[wasm_bindgen(method, getter)]
    pub fn id(this: &Message) -> String;
    #[wasm_bindgen(method, getter)]
    pub fn attempts(this: &Message) -> Option<u32>;
    #[wasm_bindgen(method, getter)]
    pub fn body(this: &Message) -> JsValue;
    #[wasm_bindgen(method)]
    pub fn ack(this: &Message);
    #[wasm_bindgen(method)]
    pub fn retry(this: &Message, options: &Object);

    pub type Namespace;
    #[wasm_bindgen(method, catch, js_name = idFromName)]
    pub fn id_from_name(this: &Namespace, name: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn get(this: &Namespace, id: &JsValue, options: Option<Object>)
    -> Result<Fetcher, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn jurisdiction(this: &Namespace, name: &str) -> Result<Namespace, JsValue>;

    /// A stub, a service binding or the global scope.
    pub type Fetcher;
    #[wasm_bindgen(method, catch)]
    pub fn fetch(this: &Fetcher, url: &str, init: &Init) -> Result<Promise, JsValue>;

    /// An execution context or a Durable Object's state.
    #[derive(Clone)]
    pub type Lifetime;
    #[wasm_bindgen(method, catch, js_name = waitUntil)]
    pub fn wait_until(this: &Lifetime, task: &Promise) -> Result<(), JsValue>;
    #[wasm_bindgen(method, getter)]
    pub fn storage(this: &Lifetime) -> Storage;

    pub type Storage;
    #[wasm_bindgen(method, catch, js_name = setAlarm)]
    pub fn set_alarm(
        this: &Storage,
        epoch_millis: f64,
        options: &Object,
    ) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn put(this: &Storage, key: &str, value: f64) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn get(this: &Storage, key: &str) -> Result<Promise, JsValue>;

    /// A request or a response.
    #[wasm_bindgen(js_name = Response)]
    pub type HttpMessage;
    #[wasm_bindgen(constructor, catch, js_class = "Response")]
    pub fn response(body: &JsValue, init: &JsValue) -> Result<HttpMessage, JsValue>;
    #[wasm_bindgen(method, getter, js_class = "Response")]
    pub fn method(this: &HttpMessage) -> String;
    #[wasm_bindgen(method, getter, js_class = "Response")]
    pub fn url(this: &HttpMessage) -> String;
    #[wasm_bindgen(method, getter, js_class = "Response")]
    pub fn status(this: &HttpMessage) -> u16;
    #[wasm_bindgen(method, getter, js_class = "Response")]
    pub fn headers(this: &HttpMessage) -> Headers;
    #[wasm_bindgen(method, getter, js_class = "Response")]
    pub fn signal(this: &HttpMessage) -> JsValue;
    #[wasm_bindgen(method, getter, js_class = "Response")]
    pub fn body(this: &HttpMessage) -> Option<Readable>;
    #[wasm_bindgen(method, catch, js_class = "Response")]
    pub fn text(this: &HttpMessage) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_class = "Response", js_name = arrayBuffer)]
    pub fn array_buffer(this: &HttpMessage) -> Result<Promise, JsValue>;

    /// The options of a request or a response. Setters spare each name a crossing from Wasm.
    #[wasm_bindgen(js_name = Object)]
    pub type Init;
    #[wasm_bindgen(constructor, js_class = "Object")]
    pub fn new() -> Init;
    #[wasm_bindgen(method, setter, js_class = "Object")]
    pub fn set_method(this: &Init, method: &str);
    #[wasm_bindgen(method, setter, js_class = "Object")]
    pub fn set_body(this: &Init, body: &str);
    #[wasm_bindgen(method, setter, js_class = "Object")]
    pub fn set_headers(this: &Init, headers: &JsValue);
    #[wasm_bindgen(method, setter, js_class = "Object")]
    pub fn set_redirect(this: &Init, redirect: &str);
    #[wasm_bindgen(method, setter, js_class = "Object")]
    pub fn set_signal(this: &Init, signal: &JsValue);
    #[wasm_bindgen(method, setter, js_class = "Object")]
    pub fn set_status(this: &Init, status: u16);

    pub type Headers;
    #[wasm_bindgen(method)]
    pub fn get(this: &Headers, name: &str) -> Option<String>;

    pub type AbortController;
    #[wasm_bindgen(constructor)]
    pub fn new() -> AbortController;
    #[wasm_bindgen(method, getter)]
    pub fn signal(this: &AbortController) -> JsValue;
    #[wasm_bindgen(method)]
    pub fn abort(this: &AbortController);

    pub type Readable;
    #[wasm_bindgen(method, catch, js_name = getReader)]
    pub fn reader(this: &Readable) -> Result<Reader, JsValue>;

    pub type Reader;
    #[wasm_bindgen(method, catch)]
    pub fn read(this: &Reader) -> Result<Promise, JsValue>;

    pub type Chunk;
    #[wasm_bindgen(method, getter)]
    pub fn value(this: &Chunk) -> Option<Uint8Array>;

    pub type IdentityTransformStream;
    #[wasm_bindgen(constructor)]
    pub fn new() -> IdentityTransformStream;
    #[wasm_bindgen(method, getter)]
    pub fn readable(this: &IdentityTransformStream) -> JsValue;
    #[wasm_bindgen(method, getter)]
    pub fn writable(this: &IdentityTransformStream) -> Writable;

    pub type Writable;
    #[wasm_bindgen(method, js_name = getWriter)]
    pub fn writer(this: &Writable) -> Writer;

    pub type Writer;
    #[wasm_bindgen(method, catch)]
    pub fn write(this: &Writer, bytes: &Uint8Array) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn close(this: &Writer) -> Result<Promise, JsValue>;

    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    pub fn fill_with_random(bytes: &mut [u8]);

    #[wasm_bindgen(js_namespace = console)]
    pub fn log(line: &str);
    #[wasm_bindgen(js_namespace = console)]
    pub fn error(line: &str);

    #[wasm_bindgen(js_name = setTimeout)]
    pub fn set_timeout(callback: &JsValue, millis: f64) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    pub fn clear_timeout(timer: &JsValue);

    #[wasm_bindgen(catch, js_name = String)]
    pub fn to_text(value: &JsValue) -> Result<String, JsValue>;

    #[wasm_bindgen(catch, js_namespace = JSON)]
    pub fn stringify(value: &JsValue, replacer: &JsValue) -> Result<Option<String>, JsValue>;
    #[wasm_bindgen(catch, js_namespace = JSON, js_name = rawJSON)]
    pub fn raw_json(text: &str) -> Result<JsValue, JsValue>;
}

/// `undefined` where there is no such property, or no object.
pub fn property(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap_or_default()
}

/// A setting as text. Wrangler can also give a variable as a number, a list or an object.
pub fn variable(variables: &JsValue, name: &str) -> Option<String> {
    let value = property(variables, name);
    if value.is_undefined() || value.is_null() {
        None
    } else if value.is_object() && !value.is_array() {
        stringify(&value, &JsValue::UNDEFINED).ok()?
    } else {
        value.as_string().or_else(|| to_text(&value).ok())
    }
}

/// From a `Date` or a number of milliseconds. The queue gives 0 for no time at all.
pub fn time(value: &JsValue) -> Option<Time> {
    let millis = value.dyn_ref::<Date>().map(Date::get_time).or_else(|| value.as_f64())?;
    (millis > 0.0).then_some(Time(millis as i64))
}

pub fn object<'a>(entries: impl IntoIterator<Item = (&'a str, JsValue)>) -> Object {
    let object = Object::new();
    for (name, value) in entries {
        Reflect::set(&object, &name.into(), &value).ok();
    }
    object
}

/// Waits for a call that can throw at once or reject later.
pub async fn finish<T: JsCast>(call: Result<Promise, JsValue>) -> Result<T, String> {
    let value = JsFuture::from(call.map_err(describe)?).await.map_err(describe)?;
    Ok(value.unchecked_into())
}

pub fn describe(error: JsValue) -> String {
    let message = property(&error, "message").as_string();
    message.or_else(|| to_text(&error).ok()).unwrap_or_default()
}
