//! Errors as users see them: a stable code, and a sentence with the cause and the remedy.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::ids::Seq;
use super::time::Span;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

macro_rules! codes {
    ($($code:ident $status:literal $name:literal,)*) => {
        /// The stable name of a refusal.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ProblemCode"))]
        pub enum Code { $(#[serde(rename = $name)] $code,)* }

        impl Code {
            pub fn status(self) -> u16 {
                match self { $(Self::$code => $status,)* }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$code => $name,)* }
            }
        }
    };
}

codes! {
    InvalidJson 400 "invalid_json",
    Unauthorized 401 "unauthorized",
    Forbidden 403 "forbidden",
    BadToken 403 "bad_token",
    NotFound 404 "not_found",
    MethodNotAllowed 405 "method_not_allowed",
    ConversationChanged 409 "conversation_changed",
    ConversationLocked 409 "conversation_locked",
    DeliveryMismatch 409 "delivery_mismatch",
    IdempotencyConflict 409 "idempotency_conflict",
    LeaseLost 409 "lease_lost",
    LockLost 409 "lock_lost",
    PushMode 409 "push_mode",
    ReplayNotAllowed 409 "replay_not_allowed",
    SeqConflict 409 "seq_conflict",
    Stale 409 "stale",
    StampingMismatch 409 "stamping_mismatch",
    TurnSettled 409 "turn_settled",
    WrongState 409 "wrong_state",
    TooLarge 413 "too_large",
    InvalidField 422 "invalid_field",
    SeqBeforeStart 422 "seq_before_start",
    SeqTooFar 422 "seq_too_far",
    StatementFailed 422 "statement_failed",
    UnknownField 422 "unknown_field",
    UnknownParent 422 "unknown_parent",
    CanaryLate 503 "canary_late",
    DatabaseFull 503 "database_full",
    Misconfigured 503 "misconfigured",
    NotCommitting 503 "not_committing",
    NotMigrated 503 "not_migrated",
    OverQuota 503 "over_quota",
    Unavailable 503 "unavailable",
}

/// Boxed, so that a `Result` is no larger than what it holds on success.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem(Box<Details>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    pub code: Code,
    pub detail: String,
    pub field: Option<String>,
    /// What the field must be, without its name.
    rule: Option<String>,
    /// The envelope at fault in a batch.
    pub index: Option<usize>,
    pub head_seq: Option<Seq>,
    pub missed: Option<Box<RawValue>>,
    /// The message that first had a reused idempotency key.
    pub seq: Option<Seq>,
    /// The envelopes that were stored all the same, of a batch that spans databases.
    pub committed: Option<Vec<usize>>,
    pub retry_after: Option<Span>,
    /// For logs and for the Worker's own code; never sent to a client.
    pub cause: Option<String>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self(Box::new(Details {
            code,
            detail: detail.into(),
            field: None,
            rule: None,
            index: None,
            head_seq: None,
            missed: None,
            seq: None,
            committed: None,
            retry_after: (code.status() == 503).then_some(Span::seconds(1)),
            cause: None,
        }))
    }

    /// A bad field. `rule` continues a sentence that starts with the field's name.
    pub fn invalid(field: &str, rule: &str) -> Self {
        let mut problem =
            Self::new(Code::InvalidField, format!("`{field}` {rule}.")).on_field(field);
        problem.0.rule = Some(rule.into());
        problem
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(Code::NotFound, format!("There is no such {what}. Check the id."))
    }

    /// For an action that was asked for on the strength of an older state.
    pub fn has_changed(what: &str) -> Self {
        Self::new(
            Code::ConversationChanged,
            format!("{what} since you looked, so nothing was done."),
        )
    }

    pub fn wrong_state(detail: impl Into<String>) -> Self {
        Self::new(Code::WrongState, detail)
    }

    /// A bound on memory was reached before anything was done.
    pub fn overloaded() -> Self {
        let detail = "Too many requests are under way, so this one was turned away and nothing was \
                      stored. Try again in a moment.";
        Self::new(Code::Unavailable, detail)
    }

    /// Storage or an object did not answer, so a write may or may not have happened.
    pub fn unavailable(cause: impl Into<String>) -> Self {
        let detail = "The database did not answer, and the outcome is unknown. Try again; an \
                      idempotency key makes it safe to repeat an append.";
        Self::new(Code::Unavailable, detail).caused_by(cause)
    }

    pub fn on_field(mut self, field: &str) -> Self {
        self.0.field = Some(field.into());
        self
    }

    /// Blames another field for the same thing, where this came from [`Self::invalid`].
    pub fn restated_for(self, field: &str) -> Self {
        Self::invalid(field, self.rule.as_deref().unwrap_or("is not valid"))
    }

    pub fn at_index(mut self, index: Option<usize>) -> Self {
        self.0.index = index;
        self
    }

    pub fn with_head(mut self, head_seq: Seq, missed: Option<Box<RawValue>>) -> Self {
        self.0.head_seq = Some(head_seq);
        self.0.missed = missed;
        self
    }

    pub fn with_committed(mut self, indexes: Vec<usize>) -> Self {
        self.0.detail += " That is true of only a part of this batch: the envelopes at the indexes in \
                          `committed` are in another database, and were stored.";
        self.0.committed = Some(indexes);
        self
    }

    /// Says which of several databases it is about.
    pub fn in_database(mut self, binding: &str) -> Self {
        self.0.detail = format!("In the database {binding}: {}", self.0.detail);
        self
    }

    pub fn with_seq(mut self, seq: Seq) -> Self {
        self.0.seq = Some(seq);
        self
    }

    pub fn retry_after(mut self, wait: Span) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    pub fn caused_by(mut self, cause: impl Into<String>) -> Self {
        self.0.cause = Some(cause.into());
        self
    }
}

impl Deref for Problem {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

/// The underlying cause where there is one, else the detail.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.as_ref().unwrap_or(&self.detail))
    }
}
