//! What `createInorder` hands over: the names of the bindings, the settings and the user's functions.

use std::rc::Rc;

use wasm_bindgen::prelude::*;

use super::code::InJavaScript;
use crate::config::Settings;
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
}

impl Setup {
    pub fn host(&self, env: JsValue, lifetime: JsValue) -> Cloudflare {
        let (database, queue) = (self.database(), self.queue(&env));
        Cloudflare {
            names: Rc::new(BindingNames { database, queue, takes_services: false }),
            code: Some(Rc::new(InJavaScript { streams: self.streams(), env: env.clone() })),
            ..Cloudflare::new(env, lifetime)
        }
    }

    pub fn settings(&self, host: &Cloudflare) -> Rc<Settings> {
        Rc::new(Settings::read(&|name| self.setting(&host.env, name).ok().flatten(), host))
    }

    pub fn object<M: Default>(&self, state: JsValue, env: JsValue) -> Running<M> {
        let host = self.host(env, state);
        Running::new(self.settings(&host), host)
    }
}
