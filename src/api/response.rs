//! Answers: JSON, problems by RFC 9457, and the dashboard's files.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::dashboard;
use crate::model::{Code, Problem, Seq, to_json};

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, Cow<'static, str>)>,
    pub body: Cow<'static, str>,
}

/// What a route's function returns.
pub trait Answer {
    fn response(self) -> Response;
}

impl<T: Serialize> Answer for T {
    fn response(self) -> Response {
        Response::json(200, &self)
    }
}

/// 201 if the request stored something, and 200 if that was there already.
pub struct Stored<T> {
    pub is_new: bool,
    pub value: T,
}

impl<T: Serialize> Answer for Stored<T> {
    fn response(self) -> Response {
        Response::json(if self.is_new { 201 } else { 200 }, &self.value)
    }
}

/// 200 if it came in time, and 204 if not.
pub struct Awaited<T>(pub Option<T>);

impl<T: Serialize> Answer for Awaited<T> {
    fn response(self) -> Response {
        self.0.map_or_else(|| Response::new(204, "text/plain", ""), Answer::response)
    }
}

/// In Prometheus's text format.
pub struct Metrics(pub String);

impl Answer for Metrics {
    fn response(self) -> Response {
        Response::new(200, "text/plain; version=0.0.4; charset=utf-8", self.0)
    }
}

/// JSON that is already text.
pub struct Document(pub &'static str);

impl Answer for Document {
    fn response(self) -> Response {
        Response::new(200, "application/json", self.0)
    }
}

/// The dashboard's page.
pub struct Dashboard;

impl Answer for Dashboard {
    fn response(self) -> Response {
        Response::asset("/").unwrap_or_else(|| Response::problem(&Problem::not_found("page")))
    }
}

/// A refusal, by RFC 9457.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Problem"))]
#[serde(rename_all = "camelCase")]
pub struct ProblemView<'a> {
    r#type: &'static str,
    title: &'static str,
    /// The HTTP status.
    #[cfg_attr(test, schemars(range(min = 400, max = 599)))]
    status: u16,
    code: Code,
    /// The cause and the remedy. For a writer's conflict, a sentence that its user can be shown.
    detail: &'a str,
    /// The field at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'a str>,
    /// The place in the batch of the envelope at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    /// With `conversation_changed`: the head as it is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    head_seq: Option<Seq>,
    /// With `conversation_changed`, for a token that may read: up to 100 messages above
    /// `expectedSeq`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<Vec<crate::log::views::Message>>"))]
    missed: Option<&'a RawValue>,
    /// With `idempotency_conflict`: the message that first had the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    seq: Option<Seq>,
    /// For a batch that spans databases: the places of the envelopes that were stored all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    committed: Option<&'a [usize]>,
}

impl Response {
    fn new(status: u16, content_type: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
            .header("content-type", content_type)
            .header("cache-control", "no-store")
            .header("x-content-type-options", "nosniff")
    }

    fn json(status: u16, value: &impl Serialize) -> Self {
        Self::new(status, "application/json", to_json(value))
    }

    pub fn problem(problem: &Problem) -> Self {
        let status = problem.code.status();
        let view = ProblemView {
            r#type: "about:blank",
            title: title(status),
            status,
            code: problem.code,
            detail: &problem.detail,
            field: problem.field.as_deref(),
            index: problem.index,
            head_seq: problem.head_seq,
            missed: problem.missed.as_deref(),
            seq: problem.seq,
            committed: problem.committed.as_deref(),
        };
        let response = Self::new(status, "application/problem+json", to_json(&view));
        match problem.retry_after {
            Some(wait) => response.header("retry-after", wait.whole_seconds().to_string()),
            None if status == 401 => response.header("www-authenticate", "Bearer"),
            None => response,
        }
    }

    pub(super) fn asset(path: &str) -> Option<Self> {
        let (content_type, content) = dashboard::asset(path)?;
        let response =
            Self::new(200, content_type, content).header("referrer-policy", "no-referrer");
        Some(response.header("content-security-policy", dashboard::CONTENT_SECURITY_POLICY))
    }

    pub(super) fn preflight() -> Self {
        Self::new(200, "text/plain", "")
            .header("access-control-allow-methods", "GET, POST, DELETE")
            .header("access-control-allow-headers", "authorization, content-type, idempotency-key")
            .header("access-control-max-age", "7200")
    }

    /// Lets a page from `origin` read this answer.
    pub(super) fn shared_with(self, origin: Option<String>) -> Self {
        let Some(origin) = origin else { return self };
        self.header("access-control-allow-origin", origin)
            .header("access-control-expose-headers", "retry-after")
            .header("vary", "origin")
    }

    pub(super) fn header(
        mut self,
        name: &'static str,
        value: impl Into<Cow<'static, str>>,
    ) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

/// With `about:blank` as its type, a problem's title is its status phrase.
fn title(status: u16) -> &'static str {
    match status {
        400 => "Bad Request",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "Not Found",
        405 => "Method Not Allowed",
        409 => "Conflict",
        413 => "Content Too Large",
        422 => "Unprocessable Content",
        _ => "Service Unavailable",
    }
}
