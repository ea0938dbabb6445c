//! Calls to the HTTP API from the Worker's own code. They need no token and no network.

use futures_util::stream::{self, StreamExt};
use wasm_bindgen::JsValue;

use crate::api::Incoming;
use crate::host::Content;
use crate::platform::js;

pub struct InProcess {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub body: String,
    /// The caller's `AbortSignal`, if it has one.
    pub signal: JsValue,
}

impl Incoming for InProcess {
    fn method(&self) -> String {
        self.method.clone()
    }

    fn target(&self) -> String {
        self.target.clone()
    }

    fn header(&self, _: &str) -> Option<String> {
        None
    }

    fn content(&self) -> Content {
        let chunks = stream::iter([Ok(self.body.as_bytes().to_vec())]).boxed_local();
        Content { length: Some(self.body.len()), chunks }
    }

    fn has_hung_up(&self) -> bool {
        js::property(&self.signal, "aborted").is_truthy()
    }

    fn is_in_process(&self) -> bool {
        true
    }
}
