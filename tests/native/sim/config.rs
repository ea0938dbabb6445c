//! What is deployed: the variables, the bindings and the kind of handler.

use std::collections::BTreeMap;

use crate::config::{Delivery, Deployment, Settings, StreamCode};
use crate::model::limits::Bounds;

pub const TOKEN: &str = "admin";
pub const ALERT_URL: &str = "https://alerts.example/";
pub const SOURCE_URL: &str = "https://source.example/";
/// A service binding that every deployment has, for a stream to name.
pub const SPARE_BINDING: &str = "SPARE_HANDLER";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Webhook,
    Binding,
    Rust,
    Pull,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub is_apart: bool,
    /// Whether the binding `GAP_SOURCE` leads to the producer that runs apart.
    pub asks_producer: bool,
    pub variables: BTreeMap<&'static str, String>,
    pub bounds: Bounds,
    /// The streams that the [shop](super::shop) has functions for.
    pub code: BTreeMap<&'static str, StreamCode>,
    pub hears_alerts: bool,
    /// Tells this Worker from another.
    pub worker_id: Option<&'static str>,
}

/// What a deployment has besides its variables.
#[derive(Clone, Default)]
pub struct Handlers {
    pub code: BTreeMap<&'static str, StreamCode>,
    pub hears_alerts: bool,
    pub rust: bool,
    pub binding: bool,
    pub producer: bool,
}

impl Deployment for Handlers {
    fn has_binding(&self, name: &str) -> bool {
        match name {
            "HANDLER" => self.binding,
            "GAP_SOURCE" => self.producer,
            _ => name == SPARE_BINDING,
        }
    }

    fn hears_alerts(&self) -> bool {
        self.hears_alerts
    }

    fn code_for(&self, stream: &str) -> StreamCode {
        let plain =
            StreamCode { handler: self.rust.then_some(Delivery::Rust), ..StreamCode::default() };
        self.code.get(stream).copied().unwrap_or(plain)
    }
}

impl Config {
    /// One Worker, with no canary.
    pub fn new(mode: Mode, settings: &[(&'static str, &str)]) -> Self {
        let settings = [("CANARY_INTERVAL", "0")].iter().chain(settings);
        let variables = settings.map(|&(name, value)| (name, value.into())).collect();
        Self {
            mode,
            is_apart: false,
            asks_producer: false,
            variables,
            bounds: Bounds::default(),
            code: BTreeMap::new(),
            hears_alerts: false,
            worker_id: None,
        }
    }

    /// Those of the deployment that delivers.
    pub fn settings(&self) -> Settings {
        self.read(false)
    }

    pub fn read(&self, is_producer: bool) -> Settings {
        let variable = |name: &str| match name {
            _ if self.variables.contains_key(name) => self.variables.get(name).cloned(),
            "API_TOKEN" => Some(TOKEN.into()),
            "SIGNING_SECRET" => Some("whsec_c2ltdWxhdGlvbg==".into()),
            "ROLE" if is_producer => Some("producer".into()),
            "HANDLER_URL" if self.mode == Mode::Webhook => Some("https://handler.example/".into()),
            _ => None,
        };
        let deployment = Handlers {
            code: self.code.clone(),
            hears_alerts: self.hears_alerts,
            rust: self.mode == Mode::Rust,
            binding: self.mode == Mode::Binding,
            producer: self.asks_producer && !is_producer,
        };
        Settings { bounds: self.bounds, ..Settings::read(&variable, &deployment) }
    }
}
