//! Requests in, answers out, and posts to handlers.

use std::collections::BTreeMap;
use std::task::Poll;

use futures_util::stream::{self, StreamExt};
use url::{Position, Url};
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{JSON, Uint8Array};

use super::js::{self, HttpMessage};
use crate::api::{Incoming, Response};
use crate::host::{Answer, Chunks, Content, Post};
use crate::model::to_json;

impl Incoming for HttpMessage {
    fn method(&self) -> String {
        HttpMessage::method(self)
    }

    fn target(&self) -> String {
        Url::parse(&self.url())
            .map(|url| url[Position::BeforePath..Position::AfterQuery].into())
            .unwrap_or_default()
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers().get(name)
    }

    fn content(&self) -> Content {
        content(self)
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

/// Aborts its signal when it is dropped, unless the work has ended by then.
pub struct AbortOnDrop(pub Option<js::AbortController>);

impl AbortOnDrop {
    pub fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(js::AbortController::abort);
    }
}

pub async fn post(fetcher: &js::Fetcher, url: &str, post: Post) -> Result<Answer, String> {
    let controller = js::AbortController::new();
    let init = post_init(&post.body);
    init.set_headers(&header_object(&post.headers).map_err(js::describe)?);
    init.set_redirect("manual");
    init.set_signal(&controller.signal());
    let mut guard = AbortOnDrop(Some(controller));
    let call = fetcher.fetch(url, &init);
    drop((post, init));

    let response: HttpMessage = js::finish(call).await?;
    let status = response.status();
    let retry_after = (status >= 300).then(|| response.header("retry-after")).flatten();
    let Content { length, mut chunks } = content(&response);
    let until_the_end = stream::poll_fn(move |context| {
        let next = chunks.poll_next_unpin(context);
        if matches!(next, Poll::Ready(None)) {
            guard.disarm();
        }
        next
    });
    Ok(Answer {
        status,
        retry_after,
        content: Content { length, chunks: until_the_end.boxed_local() },
    })
}

fn content(message: &HttpMessage) -> Content {
    if message.body().is_none() {
        return Content { length: Some(0), chunks: stream::empty().boxed_local() };
    }
    let declared = message.header("content-length").and_then(|it| it.parse::<u64>().ok());
    let length = declared.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    let chunks = match length {
        // In one piece, which takes far fewer calls into JavaScript.
        Some(_) => {
            let message: HttpMessage = JsValue::from(message).unchecked_into();
            let whole = async move {
                Ok(Uint8Array::new(&js::finish::<JsValue>(message.array_buffer()).await?).to_vec())
            };
            stream::once(whole).boxed_local()
        }
        None => chunks(message).unwrap_or_else(|error| stream::iter([Err(error)]).boxed_local()),
    };
    Content { length, chunks }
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
