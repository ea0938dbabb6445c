//! Bearer tokens. With no `API_TOKEN`, everything that needs a token is closed.

use serde::Serialize;
use subtle::ConstantTimeEq;

use super::request::Incoming;
use crate::config::Settings;
use crate::model::problem::{Code, Problem, Result};

/// What a route asks of its caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// Any valid token.
    Token,
    Read,
    Append,
    Admin,
}

/// What a caller's token allows.
#[derive(Clone, Copy, Default)]
pub struct Access {
    admin: bool,
    pub read: bool,
    append: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AccessLevel {
    Admin,
    Read,
    Producer,
}

impl Access {
    pub fn level(self) -> AccessLevel {
        match self {
            Self { admin: true, .. } => AccessLevel::Admin,
            Self { read: true, .. } => AccessLevel::Read,
            _ => AccessLevel::Producer,
        }
    }
}

pub fn authorize(settings: &Settings, incoming: &dyn Incoming, need: Need) -> Result<Access> {
    if need == Need::Nothing {
        return Ok(Access::default());
    }
    let access = identify(settings, incoming)?;
    let remedy = match need {
        Need::Read if !access.read => "may only append and lock. Use READ_TOKEN or API_TOKEN",
        Need::Append if !access.append => "may only read. Use PRODUCER_TOKEN or API_TOKEN",
        Need::Admin if !access.admin => "may not work on turns or operate. Use API_TOKEN",
        _ => return Ok(access),
    };
    Err(Problem::new(Code::Forbidden, format!("This token {remedy}.")))
}

fn identify(settings: &Settings, incoming: &dyn Incoming) -> Result<Access> {
    let refuse = |detail| Err(Problem::new(Code::Unauthorized, detail));
    if settings.api_tokens.is_empty() {
        return refuse(
            "API_TOKEN is not set, so every call is refused. Set it with `wrangler secret put API_TOKEN`.",
        );
    }
    let header = incoming.header("authorization").unwrap_or_default();
    let bearer = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let Some((_, token)) = bearer else {
        return refuse(
            "This route needs a token. Send the header `Authorization: Bearer <token>`.",
        );
    };
    let is_among = |tokens: &[String]| {
        tokens.iter().any(|known| known.as_bytes().ct_eq(token.trim().as_bytes()).into())
    };
    let admin = is_among(&settings.api_tokens);
    let read = admin || is_among(&settings.read_tokens);
    let append = admin || is_among(&settings.producer_tokens);
    if !(read || append) {
        return refuse(
            "This token is not valid. Check it against API_TOKEN, READ_TOKEN or PRODUCER_TOKEN.",
        );
    }
    Ok(Access { admin, read, append })
}
