//! Shapes that no Rust type has, since they are parsed leniently or written as text around JSON that
//! must not be rebuilt. `tests/e2e/api/openapi.test.mjs` holds them to what the Worker really does.

#![expect(dead_code, reason = "these types are only described")]

use schemars::JsonSchema;

use crate::alerts::views::Alert;
use crate::model::{Body, ConversationId, Rfc3339, Seq, SeqRange, limits};
use crate::turns::claim::TurnView;

/// A message on its way in: one shape over HTTP and on the queue. Field names also match in any
/// letter case, with or without underscores. A null optional field is absent, and numbers may come
/// as decimal text.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("examples" = [{ "conversationId": "c1", "body": { "text": "hi" } }]))]
pub struct Envelope {
    /// 1 to 256 bytes, exact and case-sensitive; no control characters; not `.` or `..`. An integer
    /// means its decimal text.
    conversation_id: ConversationId,
    /// Any JSON, up to 120,000 bytes and 64 levels. Absent means null.
    body: Option<Body>,
    /// The producer's own number. Leave it out to have one stamped, from 1. A conversation's first
    /// message decides which kind it is.
    seq: Option<Seq>,
    /// Only with `seq`: the conversation's first number. The default is `START_SEQ`. Send it on every
    /// envelope, since any may arrive first.
    start_seq: Option<Seq>,
    /// Only without `seq`. Up to 256 bytes, scoped to the conversation. The same key with an equal
    /// body is a duplicate and changes nothing.
    #[schemars(length(min = 1, max = limits::KEY_BYTES))]
    idempotency_key: Option<String>,
    /// Only without `seq`. Append only if this is still the head; 0 for a new conversation.
    expected_seq: Option<Seq>,
    /// Only without `seq`. Append only while this lock is held.
    lock_token: Option<String>,
    /// Only without `seq`. The message that this one extends; 0 for a new root. The default is the
    /// message before it.
    parent_seq: Option<Seq>,
    /// Only without `seq`. False on a conversation's first message makes it a plain log, with no turns.
    deliver: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub struct Envelopes(#[schemars(length(max = limits::BATCH_ENVELOPES))] Vec<Envelope>);

/// Envelopes that are stored all or not at all, and stamped in array order.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Batch {
    messages: Envelopes,
}

#[derive(JsonSchema)]
#[schemars(inline, untagged)]
pub enum Correction {
    One(Envelope),
    Several(Envelopes),
}

/// A pushed turn.
#[derive(JsonSchema)]
pub struct TurnEvent {
    #[schemars(extend("enum" = ["turn"]))]
    r#type: String,
    timestamp: Rfc3339,
    data: TurnView<'static>,
}

/// What a handler may answer a pushed turn with.
#[derive(JsonSchema)]
pub struct TurnAnswer {
    /// Any JSON up to 120,000 bytes, stored with the turn and shown in later turns' `history`.
    reply: Option<Body>,
    /// True leaves the turn leased until `TURN_TIMEOUT`, to be finished by commit, complete or fail.
    deferred: Option<bool>,
}

/// A request for missing messages.
#[derive(JsonSchema)]
pub struct MissingEvent {
    #[schemars(extend("enum" = ["missing"]))]
    r#type: String,
    timestamp: Rfc3339,
    data: MissingSeqs,
}

#[derive(JsonSchema)]
#[schemars(inline, rename_all = "camelCase")]
struct MissingSeqs {
    conversation_id: ConversationId,
    #[schemars(flatten)]
    range: SeqRange,
}

/// Alerts, as posted to `ALERT_URL`.
#[derive(JsonSchema)]
pub struct AlertsEvent {
    #[schemars(extend("enum" = ["alerts"]))]
    r#type: String,
    timestamp: Rfc3339,
    /// A summary that a chat webhook can show as it is.
    text: String,
    data: Vec<Alert>,
}
