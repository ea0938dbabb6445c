//! A client of the HTTP API.

use std::rc::Rc;

use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::site::{Site, TOKEN};
use super::world::World;
use crate::api::{self, Incoming};
use crate::host::Content;

#[derive(Clone, Copy)]
pub struct Client<'a> {
    world: &'a Rc<World>,
    site: &'a Rc<Site>,
}

#[derive(Debug, Default)]
pub struct Reply {
    /// 0 if none came.
    pub status: u16,
    pub json: Value,
}

struct Request {
    method: &'static str,
    target: String,
    headers: Vec<(&'static str, String)>,
    content: String,
}

impl World {
    pub fn api<'a>(self: &'a Rc<Self>) -> Client<'a> {
        Client { world: self, site: &self.main }
    }

    pub fn stamping_api<'a>(self: &'a Rc<Self>) -> Client<'a> {
        Client { world: self, site: &self.stamping }
    }
}

impl Client<'_> {
    pub async fn get(self, target: &str) -> Reply {
        self.send("GET", target, String::new()).await
    }

    pub async fn post(self, target: &str, content: Value) -> Reply {
        self.send("POST", target, content.to_string()).await
    }

    pub async fn delete(self, target: &str) -> Reply {
        self.send("DELETE", target, String::new()).await
    }

    /// Appends envelopes that must be accepted, and returns their receipts.
    pub async fn append_all(self, envelopes: Value) -> Value {
        self.post("/v1/messages/batch", envelopes).await.ok()["results"].take()
    }

    /// Posts until the outcome is known, with growing waits.
    pub async fn insist(self, target: &str, content: Value) -> Reply {
        let (mut wait, start) = (200, self.world.now());
        loop {
            let reply = self.post(target, content.clone()).await;
            if !reply.is_unsure() {
                return reply;
            }
            assert!(self.world.now() - start < 3_600_000, "an hour of {reply:?}");
            self.world.pause(0..=wait).await;
            wait = (wait * 2).min(30_000);
        }
    }

    /// One page, or nothing if the request fails.
    pub async fn items(self, target: &str) -> Vec<Value> {
        serde_json::from_value(self.get(target).await.json["items"].take()).unwrap_or_default()
    }

    pub async fn send(self, method: &'static str, target: &str, content: String) -> Reply {
        let headers = vec![("authorization", format!("Bearer {TOKEN}"))];
        self.ask(Request { method, target: target.into(), headers, content }).await
    }

    /// Posts with these headers, and so with no token.
    pub async fn forward(
        self,
        target: &str,
        headers: Vec<(&'static str, String)>,
        content: String,
    ) -> Reply {
        self.ask(Request { method: "POST", target: target.into(), headers, content }).await
    }

    async fn ask(self, request: Request) -> Reply {
        let Self { world, site } = self;
        let (method, target) = (request.method, request.target.clone());
        world.trace(format_args!("{method} {target} {:.200}", request.content));
        world.pause(1..=5).await;
        let response = site
            .invoke(world, async move |invocation| api::handle(invocation, &request).await)
            .await;
        let Ok(response) = response else { return Reply::default() };

        world.trace(format_args!("{} to {target} {:.200}", response.status, response.body));
        let json = serde_json::from_str(&response.body).unwrap_or_default();
        let reply = Reply { status: response.status, json };
        if method != "GET" {
            let mut words = target.split('/').skip(2);
            let (noun, verb) = (words.next().unwrap(), words.last().unwrap_or_default());
            let verb = match method {
                "DELETE" if target.ends_with("forget=true") => "forget",
                "DELETE" => "delete",
                _ => verb,
            };
            world.seen.borrow_mut().insert(format!("{noun} {verb}: {}", reply.code()));
        }
        reply
    }
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_unsure(&self) -> bool {
        self.status == 0 || self.status >= 500
    }

    /// The problem's code, or `ok`.
    pub fn code(&self) -> &str {
        if self.is_ok() { "ok" } else { self.json["code"].as_str().unwrap_or("no answer") }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.is_ok(), "{self:?}");
        self.json
    }
}

impl Incoming for Request {
    fn method(&self) -> String {
        self.method.into()
    }

    fn target(&self) -> String {
        self.target.clone()
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone())
    }

    fn content(&self) -> Content {
        content(self.content.clone())
    }

    fn has_hung_up(&self) -> bool {
        false
    }
}

pub fn content(text: String) -> Content {
    Content {
        length: Some(text.len()),
        chunks: stream::iter([Ok(text.into_bytes())]).boxed_local(),
    }
}

pub fn conversation_path(id: &str) -> String {
    format!("/v1/conversations/{}", utf8_percent_encode(id, NON_ALPHANUMERIC))
}

#[track_caller]
pub fn text(json: &Value) -> &str {
    json.as_str().unwrap()
}

#[track_caller]
pub fn number(json: &Value) -> i64 {
    json.as_i64().unwrap()
}

#[track_caller]
pub fn list(json: &Value) -> &[Value] {
    json.as_array().unwrap()
}
