//! Requests in, answers out, and posts to handlers.

use std::collections::BTreeMap;

use futures_util::stream::{self, StreamExt};
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{JSON, Uint8Array};

use super::js::{self, HttpMessage};
use crate::api::{Incoming, Response};
use crate::host::{Answer, Call, Chunks, Post};
use crate::model::{limits, to_json};

impl Incoming for HttpMessage {
    fn method(&self) -> String {
        HttpMessage::method(self)
    }

    fn target(&self) -> String {
        let url = self.url();
        let after_host = url.splitn(4, '/').nth(3).unwrap_or_default();
        format!("/{}", after_host.split('#').next().unwrap_or_default())
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers().get(name)
    }

    fn content(&self) -> Call<'_, Option<Vec<u8>>> {
        Box::pin(read_limited(self))
    }

    fn has_hung_up(&self) -> bool {
        js::property(&self.signal(), "aborted").is_truthy()
    }
}

pub fn respond(Response { status, headers, body }: Response) -> Result<HttpMessage, JsValue> {
    let init = js::Init::new();
    init.set_status(status);
    init.set_headers(&header_object(&headers)?);
    HttpMessage::response(&JsValue::from_str(&body), &init)
}

pub fn post_init(body: &str) -> js::Init {
    let init = js::Init::new();
    init.set_method("POST");
    init.set_body(body);
    init
}

/// As one JSON text, since each string that leaves Wasm is a call to the runtime's decoder.
fn header_object(headers: &[(&str, impl AsRef<str>)]) -> Result<JsValue, JsValue> {
    let headers = headers.iter().map(|(name, value)| (*name, value.as_ref()));
    JSON::parse(&to_json(&BTreeMap::from_iter(headers)))
}

pub async fn post(fetcher: &js::Fetcher, post: Post) -> Result<Answer, String> {
    struct AbortOnDrop(Option<js::AbortController>);

    impl Drop for AbortOnDrop {
        fn drop(&mut self) {
            self.0.iter().for_each(js::AbortController::abort);
        }
    }

    let controller = js::AbortController::new();
    let init = post_init(&post.body);
    init.set_headers(&header_object(&post.headers).map_err(js::describe)?);
    init.set_redirect("manual");
    init.set_signal(&controller.signal());
    let mut guard = AbortOnDrop(Some(controller));
    let call = fetcher.fetch(post.url.as_deref().unwrap_or("https://handler/"), &init);
    drop((post, init));

    let response: HttpMessage = js::finish(call).await?;
    let body = read_limited(&response).await?;
    if body.is_some() {
        guard.0 = None;
    }
    let status = response.status();
    let retry_after = (status >= 300).then(|| response.header("retry-after")).flatten();
    Ok(Answer { status, retry_after, body })
}

/// Stops as soon as the content is known to be over the limit.
async fn read_limited(message: &HttpMessage) -> Result<Option<Vec<u8>>, String> {
    if message.body().is_none() {
        return Ok(Some(Vec::new()));
    }
    let fits = |length: usize| length <= limits::REQUEST_BYTES;
    if let Some(length) = message.header("content-length").and_then(|it| it.parse::<u64>().ok()) {
        if !usize::try_from(length).is_ok_and(fits) {
            return Ok(None);
        }
        let bytes = Uint8Array::new(&js::finish::<JsValue>(message.array_buffer()).await?);
        return Ok(fits(bytes.length() as usize).then(|| bytes.to_vec()));
    }
    let (mut bytes, mut chunks) = (Vec::new(), chunks(message)?);
    while let Some(chunk) = chunks.next().await {
        bytes.extend(chunk?);
        if !fits(bytes.len()) {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

pub fn chunks(message: &HttpMessage) -> Result<Chunks, String> {
    let reader = message.body().ok_or("no content")?.reader().map_err(js::describe)?;
    let next = async |reader: js::Reader| {
        let chunk = js::finish::<js::Chunk>(reader.read()).await;
        let bytes = chunk.map(|chunk| chunk.value().map(|bytes| bytes.to_vec())).transpose()?;
        Some((bytes, reader))
    };
    Ok(stream::unfold(reader, next).boxed_local())
}

pub async fn text(message: &HttpMessage) -> Result<String, String> {
    let text: JsValue = js::finish(message.text()).await?;
    Ok(text.as_string().unwrap_or_default())
}

/// An answer whose headers go at once, and the writer of its content.
pub fn streamed() -> Result<(HttpMessage, js::Writer), JsValue> {
    let pipe = js::IdentityTransformStream::new();
    Ok((HttpMessage::response(&pipe.readable(), &JsValue::UNDEFINED)?, pipe.writable().writer()))
}

pub fn global() -> js::Fetcher {
    worker::js_sys::global().unchecked_into()
}
