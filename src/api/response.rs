//! Answers: JSON, problems by RFC 9457, and the dashboard's files.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::dashboard;
use crate::model::ids::Seq;
use crate::model::problem::{Code, Problem, Result};
use crate::model::to_json;

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, Cow<'static, str>)>,
    pub body: Cow<'static, str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProblemView<'a> {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    code: Code,
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    head_seq: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missed: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seq: Option<Seq>,
}

pub fn ok(value: &impl Serialize) -> Result<Response> {
    Ok(Response::json(200, value))
}

impl Response {
    pub(super) fn new(
        status: u16,
        content_type: &'static str,
        body: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
            .header("content-type", content_type)
            .header("cache-control", "no-store")
            .header("x-content-type-options", "nosniff")
    }

    pub(super) fn json(status: u16, value: &impl Serialize) -> Self {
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
