//! The host, on Cloudflare.

use std::any::Any;
use std::cell::OnceCell;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use futures_channel::oneshot;
use futures_util::future::LocalBoxFuture;
use wasm_bindgen::closure::Closure;
use wasm_bindgen::{JsCast, JsValue};
use worker::wasm_bindgen_futures::{JsFuture, future_to_promise};

use super::js::{self, HttpMessage};
use super::{d1, http, queue};
use crate::config::{Deployment, Level, Settings, StreamCode, Target};
use crate::host::{Answer, Call, Chunks, Host, OwnCode, Post, Unanswered, object_name};
use crate::invocation::{Invocation, Isolate};
use crate::model::{Span, Time, limits};
use crate::store::{Rows, Statement, Store, StoreError};

/// `setTimeout` takes a 32-bit delay, and fires at once beyond that.
const LONGEST_TIMER: Span = Span(i32::MAX as i64);

const REMEMBERED_KEY: &str = "put-off-until";

thread_local! {
    static ISOLATE: Rc<Isolate> = Rc::default();
}

#[derive(Clone)]
pub struct Cloudflare {
    pub env: JsValue,
    pub lifetime: js::Lifetime,
    pub names: Rc<BindingNames>,
    pub code: Option<Rc<dyn WorkerCode>>,
    /// Those of its first invocation. They say where the Durable Objects are.
    pub settings: OnceCell<Rc<Settings>>,
    /// The database that it works on, once that has been worked out.
    pub database: OnceCell<usize>,
}

/// The names of the bindings that a user may choose.
pub struct BindingNames {
    pub database: String,
    pub queue: String,
    /// Whether bindings named `HANDLER` and `GAP_SOURCE` are inorder's. In a Worker that was there
    /// before, they may be for something else.
    pub takes_services: bool,
}

/// The user's functions, and which streams have them.
pub trait WorkerCode: OwnCode {
    fn for_stream(&self, name: &str) -> StreamCode;

    fn hears_alerts(&self) -> bool;

    /// See [`Deployment::streams_in_code`].
    fn streams(&self) -> Vec<(String, Vec<String>)> {
        Vec::new()
    }
}

impl Cloudflare {
    /// `lifetime` is an execution context, or a Durable Object's state.
    pub fn new(env: JsValue, lifetime: JsValue) -> Self {
        super::origins::mark_databases(&env);
        let names = Rc::new(BindingNames {
            database: "DB".into(),
            queue: "QUEUE".into(),
            takes_services: true,
        });
        Self {
            code: super::streams::registered(&env),
            env,
            lifetime: lifetime.unchecked_into(),
            names,
            settings: OnceCell::new(),
            database: OnceCell::new(),
        }
    }

    /// Reads the settings from the Worker's variables.
    pub fn settings(&self) -> Rc<Settings> {
        Rc::new(Settings::read(&|name| js::variable(&self.env, name), self))
    }

    pub fn invocation(self: &Rc<Self>, settings: Rc<Settings>) -> Invocation {
        self.settings.get_or_init(|| settings.clone());
        Invocation::new(self.clone(), settings, ISOLATE.with(Rc::clone))
    }

    /// The database whose dispatcher this Durable Object is. After a change of `OBJECT_LOCATION` or
    /// `OBJECT_JURISDICTION`, an old dispatcher is that of none.
    fn dispatched_database(&self) -> Option<usize> {
        let own = Some(js::property(&self.lifetime, "id")).filter(JsValue::is_object)?;
        let is_own = |&database: &usize| {
            let id = self.object_id("INORDER_DISPATCHER", &object_name("dispatcher", database));
            id.is_ok_and(|(_, id)| js::to_text(&id) == js::to_text(&own))
        };
        (0..limits::DATABASES).find(is_own)
    }

    fn object_id(&self, binding: &str, name: &str) -> Result<(js::Namespace, JsValue), String> {
        let mut namespace: js::Namespace = self.binding(binding)?;
        if let Some(jurisdiction) = self.settings.get().and_then(|it| it.object_jurisdiction) {
            namespace = namespace.jurisdiction(jurisdiction).map_err(js::describe)?;
        }
        // An object never moves, so another location takes another name.
        let name = self.location().map_or_else(|| name.into(), |place| format!("{name}@{place}"));
        let id = namespace.id_from_name(&name).map_err(js::describe)?;
        Ok((namespace, id))
    }

    fn location(&self) -> Option<&'static str> {
        self.settings.get()?.object_location
    }

    fn binding<T: JsCast>(&self, name: &str) -> Result<T, String> {
        let value = js::property(&self.env, name);
        match value.is_undefined() || value.is_null() {
            true => Err(format!(
                "This Worker has no binding {name}. Add it to its Wrangler configuration."
            )),
            false => Ok(value.unchecked_into()),
        }
    }

    /// A new stub for each call, since one that has failed stays broken.
    async fn call_object(
        &self,
        binding: &str,
        name: &str,
        request: String,
    ) -> Result<HttpMessage, JsValue> {
        let (namespace, id) = self.object_id(binding, name)?;
        let hint = self.location().map(|place| js::object([("locationHint", place.into())]));
        let stub = namespace.get(&id, hint);
        let call = stub.and_then(|stub| stub.fetch("https://inorder/", &http::post_init(&request)));
        drop(request);
        Ok(JsFuture::from(call?).await?.unchecked_into())
    }
}

impl Deployment for Cloudflare {
    fn has_binding(&self, name: &str) -> bool {
        let is_ours = self.names.takes_services || !["HANDLER", "GAP_SOURCE"].contains(&name);
        is_ours && self.binding::<JsValue>(name).is_ok()
    }

    fn only_database(&self) -> &str {
        &self.names.database
    }

    fn hears_alerts(&self) -> bool {
        self.code.as_ref().is_some_and(|code| code.hears_alerts())
    }

    fn streams_in_code(&self) -> Vec<(String, Vec<String>)> {
        self.code.as_ref().map(|code| code.streams()).unwrap_or_default()
    }

    fn code_for(&self, stream: &str) -> StreamCode {
        self.code.as_ref().map(|code| code.for_stream(stream)).unwrap_or_default()
    }
}

impl Store for Cloudflare {
    fn batch<'a>(
        &'a self,
        statements: &'a [Statement],
    ) -> LocalBoxFuture<'a, Result<Rows, StoreError>> {
        Box::pin(async {
            let name = self.settings.get().and_then(|it| it.databases.get(self.database()));
            let unlisted = || {
                StoreError::Unbound(
                    "This Worker has no binding for this database in INORDER_DATABASES.".into(),
                )
            };
            let name = name.ok_or_else(unlisted)?;
            d1::batch(&self.binding(name).map_err(StoreError::Unbound)?, statements).await
        })
    }
}

impl Host for Cloudflare {
    fn database(&self) -> usize {
        *self.database.get_or_init(|| self.dispatched_database().unwrap_or(0))
    }

    fn on_database(&self, index: usize) -> Rc<dyn Host> {
        Rc::new(Self { database: index.into(), ..self.clone() })
    }

    /// Each Worker, and each Preview, has Durable Objects of its own, whose ids differ for the same name.
    fn worker_id(&self) -> Option<String> {
        let namespace: js::Namespace = self.binding("INORDER_DISPATCHER").ok()?;
        js::to_text(&namespace.id_from_name("dispatcher").ok()?).ok()
    }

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

    fn log(&self, level: Level, line: &str) {
        if level == Level::Error { js::error(line) } else { js::log(line) }
    }

    fn span(&self, name: &str, attributes: &serde_json::Value) -> Box<dyn Any> {
        Box::new(super::tracing::OpenSpan::new(name, attributes))
    }

    fn send_to_queue<'a>(&'a self, messages: &'a [String]) -> Call<'a, ()> {
        Box::pin(async { queue::send(&self.binding(&self.names.queue)?, messages).await })
    }

    fn oldest_in_queue(&self) -> Call<'_, Option<Time>> {
        Box::pin(async { queue::oldest(&self.binding(&self.names.queue)?).await })
    }

    fn post(&self, post: Post) -> Call<'_, Answer> {
        Box::pin(async {
            let (fetcher, url) = match &post.target {
                Target::Url(url) => (http::global(), url.clone()),
                Target::Binding { name, path } => {
                    (self.binding(name)?, format!("https://handler{path}"))
                }
            };
            http::post(&fetcher, &url, post).await
        })
    }

    fn call_dispatcher(&self, request: String) -> LocalBoxFuture<'_, Result<String, Unanswered>> {
        Box::pin(async {
            let name = object_name("dispatcher", self.database());
            match self.call_object("INORDER_DISPATCHER", &name, request).await {
                Ok(answer) => http::text(&answer).await.map_err(Unanswered::Lost),
                Err(error) if js::property(&error, "overloaded").is_truthy() => {
                    Err(Unanswered::Overloaded(js::describe(error)))
                }
                Err(error) => Err(Unanswered::Lost(js::describe(error))),
            }
        })
    }

    fn call_runner(&self, name: String, request: String) -> Call<'_, Chunks> {
        Box::pin(async move {
            http::chunks(
                &self.call_object("INORDER_RUNNER", &name, request).await.map_err(js::describe)?,
            )
        })
    }

    fn set_alarm(&self, at: Time) {
        if self.dispatched_database().is_none() {
            return;
        }
        // Otherwise calls to D1 would wait for this write. The cron trigger sets a lost alarm again.
        let options = js::object([("allowUnconfirmed", JsValue::TRUE)]);
        let call = self.lifetime.storage().set_alarm(at.0 as f64, &options);
        self.spawn(Box::pin(async {
            if let Err(cause) = js::finish::<JsValue>(call).await {
                let line = serde_json::json!({ "level": "error", "event": "alarm_failed", "cause": cause });
                js::error(&line.to_string());
            }
        }));
    }

    fn remember(&self, time: Time) -> Call<'_, ()> {
        let call = self.lifetime.storage().put(REMEMBERED_KEY, time.0 as f64);
        Box::pin(async { js::finish::<JsValue>(call).await.map(drop) })
    }

    fn recall(&self) -> Call<'_, Option<Time>> {
        let call = self.lifetime.storage().get(REMEMBERED_KEY);
        Box::pin(async { Ok(js::time(&js::finish(call).await?)) })
    }

    fn own_code(&self) -> Option<&dyn OwnCode> {
        self.code.as_deref().map(|code| code as _)
    }
}
