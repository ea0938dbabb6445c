//! Bearer tokens. With no `API_TOKEN`, everything that needs a token is closed.

use serde::Serialize;
use subtle::ConstantTimeEq;

use super::incoming::Incoming;
use crate::config::Settings;
use crate::model::{Code, Problem, Result};

/// What a route asks of its caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// Any valid token.
    Token,
    Read,
    Append,
    Pull,
    Admin,
}

/// What a caller's token allows.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Access {
    admin: bool,
    pub read: bool,
    append: bool,
    pull: bool,
}

/// `admin` for `API_TOKEN`, `read` for `READ_TOKEN`, `producer` for `PRODUCER_TOKEN`, and `pull`
/// for `PULL_TOKEN`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum AccessLevel {
    Admin,
    Read,
    Producer,
    Pull,
}

impl Access {
    const FULL: Self = Self { admin: true, read: true, append: true, pull: true };

    pub fn is_anonymous(self) -> bool {
        self == Self::default()
    }

    pub fn level(self) -> AccessLevel {
        match self {
            Self { admin: true, .. } => AccessLevel::Admin,
            Self { read: true, .. } => AccessLevel::Read,
            Self { append: true, .. } => AccessLevel::Producer,
            _ => AccessLevel::Pull,
        }
    }
}

pub fn authorize(settings: &Settings, incoming: &dyn Incoming, need: Need) -> Result<Access> {
    if need == Need::Nothing {
        return Ok(Access::default());
    }
    let access = identify(settings, incoming)?;
    let remedy = match need {
        Need::Read if !access.read => "read. Use READ_TOKEN or API_TOKEN",
        Need::Append if !access.append => "append or lock. Use PRODUCER_TOKEN or API_TOKEN",
        Need::Pull if !access.pull => "work on turns. Use PULL_TOKEN or API_TOKEN",
        Need::Admin if !access.admin => "operate. Use API_TOKEN",
        _ => return Ok(access),
    };
    Err(Problem::new(Code::Forbidden, format!("This token may not {remedy}.")))
}

fn identify(settings: &Settings, incoming: &dyn Incoming) -> Result<Access> {
    if incoming.is_in_process() {
        return Ok(Access::FULL);
    }
    let refuse = |detail| Err(Problem::new(Code::Unauthorized, detail));
    if settings.api_tokens.is_empty() {
        return refuse(
            "API_TOKEN is not set, so every call is refused. Set it with `wrangler secret put \
             API_TOKEN` (with inorder/worker: INORDER_API_TOKEN).",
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
    if is_among(&settings.api_tokens) {
        return Ok(Access::FULL);
    }
    let [read, append, pull] =
        [&settings.read_tokens, &settings.producer_tokens, &settings.pull_tokens]
            .map(|tokens| is_among(tokens));
    if !(read || append || pull) {
        return refuse(
            "This token is not valid. Check it against API_TOKEN, READ_TOKEN, PRODUCER_TOKEN or \
             PULL_TOKEN.",
        );
    }
    Ok(Access { admin: false, read, append, pull })
}
