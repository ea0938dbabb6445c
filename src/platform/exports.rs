//! What a Worker exports: two Durable Objects and three events. The macros are thin shells over
//! the items here, which are public only so that the macros can name them.

#![allow(missing_docs)]

use std::error::Error;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use futures_util::StreamExt;
use serde_json::json;
pub use wasm_bindgen;
use wasm_bindgen::{JsCast, JsValue};
pub use worker;
use worker::js_sys::Promise;
use worker::wasm_bindgen_futures::future_to_promise;
use worker::{Context, Env, FromRequest, IntoResponse, web_sys};

use super::cloudflare::Cloudflare;
use super::error::with_sources;
use super::http;
use super::js::{self, HttpMessage};
use super::library::Inorder;
pub use super::streams::register;
use crate::api;
use crate::config::{Level, Settings};
use crate::delivery::dispatcher::Dispatcher;
use crate::delivery::runner::Runner;
use crate::invocation::Invocation;

/// Exports all that inorder needs: its Durable Objects and the `fetch`, `queue` and `scheduled`
/// events.
///
/// Both arguments are optional, and come in this order:
///
/// - `streams = function` names what makes your [`Streams`](crate::Streams). In its place, `handler = Type`
///   gives every turn to a [`Handler`](crate::Handler). With neither, turns go to `HANDLER_URL` or the
///   `HANDLER` binding, or wait to be pulled.
/// - `fetch = function` puts your own routes in front. It has the signature of an
///   `#[event(fetch)]` function, and passes the other requests to [`Inorder::fetch`].
///
/// ```
/// use inorder::{Done, Handler, HandlerError, Inorder, Turn};
/// use worker::{Context, Env, Request, Response};
///
/// inorder::export!(handler = Counter, fetch = routes);
///
/// struct Counter;
///
/// impl Handler for Counter {
///     async fn handle(turn: Turn, _: Env) -> Result<Done, HandlerError> {
///         Ok(Done::new().reply(&turn.messages.len())?)
///     }
/// }
///
/// async fn routes(request: Request, env: Env, _: Context) -> worker::Result<Response> {
///     match request.path().as_str() {
///         "/hello" => Response::ok("hello"),
///         _ => Inorder::new(&env).fetch(request).await,
///     }
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! export {
    (streams = $streams:path $(, fetch = $fetch:path)? $(,)?) => {
        $crate::export_objects!(streams = $streams);
        $crate::export!(@events $($fetch)?);
    };
    (handler = $handler:ty $(, fetch = $fetch:path)? $(,)?) => {
        $crate::export_objects!(handler = $handler);
        $crate::export!(@events $($fetch)?);
    };
    ($(fetch = $fetch:path $(,)?)?) => {
        $crate::export_objects!();
        $crate::export!(@events $($fetch)?);
    };
    (@events $($fetch:path)?) => {
        const _: () = {
            use $crate::__exports::wasm_bindgen::{self, JsValue, prelude::wasm_bindgen};
            use $crate::__exports::{self as exports, worker::js_sys::Promise};

            #[wasm_bindgen(wasm_bindgen = wasm_bindgen, js_name = fetch)]
            #[allow(unreachable_code)]
            pub fn inorder_fetch(request: JsValue, env: JsValue, context: JsValue) -> Promise {
                $(return exports::fetch_with($fetch, request, env, context);)?
                exports::fetch(request, env, context)
            }

            #[wasm_bindgen(wasm_bindgen = wasm_bindgen, js_name = queue)]
            pub fn inorder_queue(batch: JsValue, env: JsValue, context: JsValue) -> Promise {
                exports::queue(batch, env, context)
            }

            #[wasm_bindgen(wasm_bindgen = wasm_bindgen, js_name = scheduled)]
            pub fn inorder_scheduled(_event: JsValue, env: JsValue, context: JsValue) -> Promise {
                exports::scheduled(env, context)
            }
        };
    };
}

/// Exports only the Durable Objects, `InorderDispatcher` and `InorderRunner`, for a Worker with
/// `#[event]` functions of its own. Those call [`Inorder::fetch`], [`Inorder::queue`] and
/// [`Inorder::scheduled`].
///
/// It takes `streams = function` or `handler = Type` as [`export!`] does.
///
/// ```
/// use inorder::Inorder;
/// use worker::{Context, Env, MessageBatch, Request, Response, Result, event};
/// use worker::{ScheduleContext, ScheduledEvent};
///
/// inorder::export_objects!();
///
/// #[event(fetch)]
/// async fn fetch(request: Request, env: Env, _: Context) -> Result<Response> {
///     Inorder::new(&env).fetch(request).await
/// }
///
/// #[event(queue)]
/// async fn queue(batch: MessageBatch<()>, env: Env, _: Context) -> Result<()> {
///     Inorder::new(&env).queue(batch).await;
///     Ok(())
/// }
///
/// #[event(scheduled)]
/// async fn scheduled(_: ScheduledEvent, env: Env, _: ScheduleContext) {
///     Inorder::new(&env).scheduled().await;
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! export_objects {
    (handler = $handler:ty $(,)?) => {
        $crate::export_objects!(@with $crate::Streams::new().handler::<$handler>());
    };
    (streams = $streams:path $(,)?) => {
        $crate::export_objects!(@with $streams());
    };
    ($(@with $streams:expr)?) => {
        const _: () = {
            use $crate::__exports::wasm_bindgen::{self, JsValue, prelude::wasm_bindgen};
            use $crate::__exports::{self as exports, worker::js_sys::Promise};

            $(
                #[wasm_bindgen(wasm_bindgen = wasm_bindgen, start, private)]
                pub fn inorder_start() {
                    exports::register($streams);
                }
            )?

            #[wasm_bindgen(wasm_bindgen = wasm_bindgen)]
            pub struct InorderDispatcher(exports::DispatcherObject);

            #[wasm_bindgen(wasm_bindgen = wasm_bindgen)]
            impl InorderDispatcher {
                #[wasm_bindgen(constructor)]
                pub fn new(state: JsValue, env: JsValue) -> Self {
                    Self(exports::Running::of(state, env))
                }

                pub fn fetch(&self, request: JsValue) -> Promise {
                    self.0.fetch(request)
                }

                pub fn alarm(&self) {
                    self.0.alarm();
                }
            }

            #[wasm_bindgen(wasm_bindgen = wasm_bindgen)]
            pub struct InorderRunner(exports::RunnerObject);

            #[wasm_bindgen(wasm_bindgen = wasm_bindgen)]
            impl InorderRunner {
                #[wasm_bindgen(constructor)]
                pub fn new(state: JsValue, env: JsValue) -> Self {
                    Self(exports::Running::of(state, env))
                }

                pub fn fetch(&self, request: JsValue) -> Promise {
                    self.0.fetch(request)
                }
            }
        };
    };
}

pub(super) fn promise(task: impl Future<Output = Result<JsValue, JsValue>> + 'static) -> Promise {
    console_error_panic_hook::set_once();
    future_to_promise(AssertUnwindSafe(task))
}

pub fn fetch(request: JsValue, env: JsValue, context: JsValue) -> Promise {
    promise(async move {
        let Inorder { invocation } = Inorder::from_raw(env, context);
        let response = api::handle(&invocation, request.unchecked_ref::<HttpMessage>()).await;
        Ok(http::respond(response)?.into())
    })
}

/// Takes what `#[event(fetch)]` takes, and like it turns an error into a log line and a 500.
pub fn fetch_with<Request: FromRequest, Response: IntoResponse, E: Into<Box<dyn Error>>>(
    routes: impl AsyncFn(Request, Env, Context) -> Result<Response, E> + 'static,
    request: JsValue,
    env: JsValue,
    context: JsValue,
) -> Promise {
    promise(async move {
        // Whichever route the isolate's first request takes, it has to start the dispatcher.
        let Inorder { invocation } = Inorder::from_raw(env.clone(), context.clone());
        let answer = async {
            let request = Request::from_raw(request.unchecked_into()).map_err(Into::into)?;
            let context = Context::new(context.unchecked_into());
            let response = routes(request, env.unchecked_into(), context).await;
            response.map_err(Into::into)?.into_raw().map_err(Into::into)
        };
        let answer: Result<web_sys::Response, Box<dyn Error>> = answer.await;
        answer.map(JsValue::from).or_else(|error| {
            invocation.log(Level::Error, "route_failed", json!({ "cause": with_sources(&*error) }));
            let init = js::Init::new();
            init.set_status(500);
            Ok(HttpMessage::response(&"Internal Server Error".into(), &init)?.into())
        })
    })
}

pub fn queue(batch: JsValue, env: JsValue, context: JsValue) -> Promise {
    promise(async move {
        Inorder::from_raw(env, context).consume_in_span(&super::queue::read_batch(&batch)).await;
        Ok(JsValue::UNDEFINED)
    })
}

pub fn scheduled(env: JsValue, context: JsValue) -> Promise {
    promise(async move {
        Inorder::from_raw(env, context).scheduled().await;
        Ok(JsValue::UNDEFINED)
    })
}

/// A Durable Object, with its state machine.
pub struct Running<M> {
    host: Rc<Cloudflare>,
    settings: Rc<Settings>,
    machine: Rc<M>,
}

pub type DispatcherObject = Running<Dispatcher>;
pub type RunnerObject = Running<Runner>;

impl<M: Default> Running<M> {
    pub fn of(state: JsValue, env: JsValue) -> Self {
        console_error_panic_hook::set_once();
        let host = Cloudflare::new(env, state);
        Self::new(host.settings(), host)
    }

    pub(super) fn new(settings: Rc<Settings>, host: Cloudflare) -> Self {
        Self { settings, host: Rc::new(host), machine: Rc::default() }
    }

    fn invocation(&self) -> (Rc<M>, Invocation) {
        (self.machine.clone(), self.host.invocation(self.settings.clone()))
    }
}

impl DispatcherObject {
    pub fn fetch(&self, request: JsValue) -> Promise {
        let (dispatcher, invocation) = self.invocation();
        promise(async move {
            let answer =
                dispatcher.handle(&invocation, &http::text(request.unchecked_ref()).await?).await;
            Ok(HttpMessage::response(&answer.into(), &JsValue::UNDEFINED)?.into())
        })
    }

    /// Cannot fail, so the runtime never stops ringing it. The work goes on in the background.
    pub fn alarm(&self) {
        let (dispatcher, invocation) = self.invocation();
        dispatcher.alarm(&invocation);
    }
}

impl RunnerObject {
    pub fn fetch(&self, request: JsValue) -> Promise {
        let (runner, invocation) = self.invocation();
        promise(async move {
            let mut lines = runner.start(&invocation, &http::text(request.unchecked_ref()).await?);
            let (response, writer) = http::streamed()?;
            invocation.spawn(async move {
                while let Some(ready) = lines.next().await {
                    let written = writer.write(&ready.as_bytes().into());
                    if js::finish::<JsValue>(written).await.is_err() {
                        return;
                    }
                }
                js::finish::<JsValue>(writer.close()).await.ok();
            });
            Ok(response.into())
        })
    }
}
