//! Spans in the Worker's traces. The runtime ends a span when its callback's promise settles.

use wasm_bindgen::prelude::*;
use worker::js_sys::Function;

// Inline, for the reason given in origins.rs. An older runtime has no `tracing`, so it is not imported by name.
#[wasm_bindgen(inline_js = r"
import * as runtime from 'cloudflare:workers';

export function openSpan(name, attributes) {
  const { promise, resolve } = Promise.withResolvers();
  runtime.tracing?.enterSpan?.(name, (span) => {
    for (const [key, value] of Object.entries(JSON.parse(attributes))) span.setAttribute(key, value);
    return promise;
  });
  return resolve;
}
")]
extern "C" {
    /// Gives the function that ends it.
    #[wasm_bindgen(catch, js_name = openSpan)]
    fn open_span(name: &str, attributes: &str) -> Result<Function, JsValue>;
}

pub struct OpenSpan(Option<Function>);

impl OpenSpan {
    pub fn new(name: &str, attributes: &serde_json::Value) -> Self {
        Self(open_span(name, &attributes.to_string()).ok())
    }
}

impl Drop for OpenSpan {
    fn drop(&mut self) {
        if let Some(end) = &self.0 {
            end.call0(&JsValue::UNDEFINED).ok();
        }
    }
}
