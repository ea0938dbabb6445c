//! The host, on Cloudflare.

use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use futures_channel::oneshot;
use futures_util::future::LocalBoxFuture;
use wasm_bindgen::closure::Closure;
use wasm_bindgen::{JsCast, JsValue};
use worker::wasm_bindgen_futures::future_to_promise;

use super::handler::HandlerFn;
use super::js::{self, HttpMessage};
use super::{d1, http, queue};
use crate::host::{Answer, Call, Chunks, Failure, Handled, Host, Post};
use crate::model::settings::{Handlers, Settings};
use crate::model::time::{Span, Time};
use crate::store::{Rows, Statement, Store};

/// `setTimeout` takes a 32-bit delay, and fires at once beyond that.
const LONGEST_TIMER: Span = Span(i32::MAX as i64);

pub struct Cloudflare {
    pub env: JsValue,
    pub lifetime: js::Lifetime,
    pub handler: Option<HandlerFn>,
}

impl Cloudflare {
    pub fn settings(&self) -> Rc<Settings> {
        // wrangler.toml can give a variable as a number or a list.
        let variable = |name: &str| {
            let value = self.binding::<JsValue>(name).ok()?;
            value.as_string().or_else(|| js::to_text(&value).ok())
        };
        let binding = self.binding::<JsValue>("HANDLER").is_ok();
        Rc::new(Settings::read(&variable, Handlers { rust: self.handler.is_some(), binding }))
    }

    fn binding<T: JsCast>(&self, name: &str) -> Result<T, String> {
        let value = js::property(&self.env, name);
        match value.is_undefined() || value.is_null() {
            true => Err(format!("the binding {name} is missing")),
            false => Ok(value.unchecked_into()),
        }
    }

    /// A new stub for each call, since one that has failed stays broken.
    async fn call_object(
        &self,
        binding: &str,
        name: &str,
        request: String,
    ) -> Result<HttpMessage, String> {
        let namespace: js::Namespace = self.binding(binding)?;
        let stub = namespace.id_from_name(name).and_then(|id| namespace.get(&id));
        let call = stub.and_then(|stub| stub.fetch("https://inorder/", &http::post_init(&request)));
        drop(request);
        js::finish(call).await
    }
}

impl Store for Cloudflare {
    fn batch<'a>(&'a self, statements: &'a [Statement]) -> Call<'a, Rows> {
        Box::pin(async { d1::batch(&self.binding("DB")?, statements).await })
    }
}

impl Host for Cloudflare {
    fn now(&self) -> Time {
        Time(worker::js_sys::Date::now() as i64)
    }

    fn random(&self) -> u128 {
        let mut bytes = [0; 16];
        js::fill_with_random(&mut bytes);
        u128::from_le_bytes(bytes)
    }

    fn sleep(&self, span: Span) -> LocalBoxFuture<'static, ()> {
        struct Timer(JsValue);

        impl Drop for Timer {
            fn drop(&mut self) {
                js::clear_timeout(&self.0);
            }
        }

        Box::pin(async move {
            let (ring, rung) = oneshot::channel();
            let callback = Closure::once(move || ring.send(()).unwrap_or(()));
            let _timer =
                Timer(js::set_timeout(callback.as_ref(), span.min(LONGEST_TIMER).0 as f64));
            rung.await.ok();
        })
    }

    fn spawn(&self, task: LocalBoxFuture<'static, ()>) {
        let task = future_to_promise(AssertUnwindSafe(async {
            task.await;
            Ok(JsValue::UNDEFINED)
        }));
        // If the context has ended, the task still runs for as long as the runtime lets it.
        self.lifetime.wait_until(&task).ok();
    }

    fn log(&self, line: &str) {
        js::log(line);
    }

    fn send_to_queue<'a>(&'a self, messages: &'a [String]) -> Call<'a, ()> {
        Box::pin(async { queue::send(&self.binding("QUEUE")?, messages).await })
    }

    fn post(&self, post: Post) -> Call<'_, Answer> {
        Box::pin(async {
            let fetcher =
                if post.url.is_some() { http::global() } else { self.binding("HANDLER")? };
            http::post(&fetcher, post).await
        })
    }

    fn call_dispatcher(&self, request: String) -> Call<'_, String> {
        Box::pin(async {
            http::text(&self.call_object("INORDER_DISPATCHER", "dispatcher", request).await?).await
        })
    }

    fn call_runner(&self, runner: usize, request: String) -> Call<'_, Chunks> {
        Box::pin(async move {
            let name = format!("runner-{runner}");
            http::chunks(&self.call_object("INORDER_RUNNER", &name, request).await?)
        })
    }

    fn set_alarm(&self, at: Time) {
        let call = self.lifetime.storage().set_alarm(at.0 as f64);
        self.spawn(Box::pin(async {
            if let Err(cause) = js::finish::<JsValue>(call).await {
                let line = serde_json::json!({ "level": "error", "event": "alarm_failed", "cause": cause });
                js::log(&line.to_string());
            }
        }));
    }

    fn run_handler(&self, turn: String) -> LocalBoxFuture<'_, Result<Handled, Failure>> {
        match self.handler {
            Some(handler) => handler(turn, self.env.clone().unchecked_into()),
            None => Box::pin(async { Err(Failure::new("This Worker has no Rust handler.")) }),
        }
    }
}
