//! What `createInorder` hands over: the names of the bindings, the settings and the user's functions.

use std::rc::Rc;

use wasm_bindgen::prelude::*;
use worker::js_sys::Function;

use super::code::InJavaScript;
use crate::config::{Deployment, Settings, StreamCode};
use crate::model::limits;
use crate::platform::cloudflare::{BindingNames, Cloudflare};
use crate::platform::exports::Running;

#[wasm_bindgen]
extern "C" {
    pub type Setup;
    #[wasm_bindgen(method)]
    fn database(this: &Setup) -> String;
    #[wasm_bindgen(method)]
    fn queue(this: &Setup, env: &JsValue) -> String;
    #[wasm_bindgen(method, catch)]
    fn setting(this: &Setup, env: &JsValue, name: &str) -> Result<Option<String>, JsValue>;
    #[wasm_bindgen(method, getter)]
    fn streams(this: &Setup) -> JsValue;
    #[wasm_bindgen(method, getter, js_name = onAlert)]
    fn on_alert(this: &Setup) -> Option<Function>;
}

impl Setup {
    pub fn host(&self, env: JsValue, lifetime: JsValue) -> Cloudflare {
        let (database, queue) = (self.database(), self.queue(&env));
        Cloudflare {
            names: Rc::new(BindingNames { database, queue, takes_services: false }),
            code: Some(Rc::new(InJavaScript {
                streams: self.streams(),
                on_alert: self.on_alert(),
                env: env.clone(),
            })),
            ..Cloudflare::new(env, lifetime)
        }
    }

    pub fn settings(&self, host: &Cloudflare) -> Rc<Settings> {
        Rc::new(Settings::read(&|name| self.setting(&host.env, name).ok().flatten(), host))
    }

    /// What is wrong with the options themselves. Whatever `env` may yet supply is taken to be there.
    pub fn faults(&self) -> Vec<String> {
        let host = self.host(JsValue::UNDEFINED, JsValue::UNDEFINED);
        let setting = |name: &str| {
            let stand_in = match name {
                "SIGNING_SECRET" => Some("whsec_AAAA".into()),
                "CONCURRENCY" => Some(limits::DATABASES.to_string()),
                _ => None,
            };
            self.setting(&host.env, name).ok().flatten().or(stand_in)
        };
        Settings::read(&setting, &AllBound(&host)).faults()
    }

    pub fn object<M: Default>(&self, state: JsValue, env: JsValue) -> Running<M> {
        let host = self.host(env, state);
        Running::new(self.settings(&host), host)
    }
}

/// A deployment that has every binding that a stream may name.
struct AllBound<'a>(&'a Cloudflare);

impl Deployment for AllBound<'_> {
    fn has_binding(&self, _: &str) -> bool {
        true
    }

    fn code_for(&self, stream: &str) -> StreamCode {
        self.0.code_for(stream)
    }
}
