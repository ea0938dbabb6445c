//! Turns as operators see them: the transcript, and the lists by status.

use serde::{Deserialize, Serialize};

use crate::config::Streams;
use crate::invocation::Invocation;
use crate::log::views::of_conversation;
use crate::model::{
    Body, ConversationId, Problem, Result, Rfc3339, Seq, SeqRange, Time, TurnId, limits,
};
use crate::placement::gather;
use crate::store::page::{Filter, Order, Page, Paging, name_of};
use crate::store::{bit, sql};

/// Where a turn stands. A replay or split turn that has not run yet is `retrying`, with attempt 0.
/// A `superseded` turn was restarted by a newer message, and another turn has its messages.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "TurnStatus"))]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Retrying,
    Done,
    Failed,
    Superseded,
}

/// The statuses that have a list across conversations.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum Listed {
    Running,
    Retrying,
    Failed,
}

/// The SQL part `turn_json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnRow {
    conversation: ConversationId,
    number: i64,
    salt: String,
    status: Status,
    ending: Option<String>,
    from: Seq,
    to: Seq,
    attempt: i64,
    #[serde(deserialize_with = "bit")]
    replay: bool,
    worker: Option<String>,
    started_at: Option<Time>,
    /// Only for a turn that holds its conversation.
    due_at: Option<Rfc3339>,
    updated_at: Option<Time>,
    last_error: Option<String>,
    reply: Option<Body>,
}

/// What is on record of a turn.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TurnRecord {
    id: String,
    conversation_id: ConversationId,
    stream: String,
    #[serde(flatten)]
    pub range: SeqRange,
    status: Status,
    /// The latest attempt's number.
    attempt: i64,
    /// True when the cursor had already passed its messages.
    replay: bool,
    /// True when it is what holds its conversation.
    blocking: bool,
    /// True once it has been skipped or cancelled. Its status stays `failed`, but it is left out of
    /// `failedTurns` and of retrying in bulk.
    dismissed: bool,
    /// True if it was given up by cancelling its conversation.
    cancelled: bool,
    /// The name that the latest claim gave.
    worker: Option<String>,
    /// Why an attempt last failed.
    last_error: Option<String>,
    /// What the handler answered; null for nothing.
    reply: Option<Body>,
    /// When its first attempt began. Null until then.
    started_at: Option<Rfc3339>,
    /// When it last changed.
    updated_at: Rfc3339,
    /// When a retrying turn is next offered.
    next_attempt_at: Option<Rfc3339>,
    /// When a running turn's lease lapses.
    lease_expires_at: Option<Rfc3339>,
}

/// Which turns of a conversation to list.
pub struct Excerpt {
    pub after_seq: Seq,
    pub through_seq: Seq,
    pub with_superseded: bool,
    pub dismissed: Option<bool>,
}

/// Which turns of all conversations to list.
pub struct TurnFilter {
    pub filter: Filter,
    pub status: Listed,
    pub dismissed: Option<bool>,
    pub queued: Option<bool>,
}

impl TurnRow {
    fn id(&self) -> TurnId {
        TurnId::of(&self.conversation, self.number, &self.salt)
    }

    pub fn record(self, streams: &Streams) -> TurnRecord {
        let ending = self.ending.as_deref().filter(|_| self.status == Status::Failed);
        TurnRecord {
            id: self.id().to_string(),
            stream: streams.of(&self.conversation).name.clone(),
            conversation_id: self.conversation,
            range: SeqRange::new(self.from, self.to),
            status: self.status,
            attempt: self.attempt,
            replay: self.replay,
            blocking: self.due_at.is_some(),
            dismissed: ending.is_some(),
            cancelled: ending == Some("cancelled"),
            worker: self.worker,
            last_error: self.last_error,
            reply: self.reply,
            started_at: self.started_at.map(Rfc3339),
            updated_at: Rfc3339(self.updated_at.max(self.started_at).unwrap_or_default()),
            next_attempt_at: self.due_at.filter(|_| self.status == Status::Retrying),
            lease_expires_at: self.due_at.filter(|_| self.status == Status::Running),
        }
    }
}

pub async fn one(invocation: &Invocation, id: &TurnId) -> Result<TurnRecord> {
    let query =
        sql!(turn_shown, id = &id.conversation, number = id.number, bytes = limits::ANSWER_BYTES);
    let row = invocation.first::<TurnRow>(query).await?.filter(|row| row.id() == *id);
    Ok(row.ok_or_else(|| Problem::not_found("turn"))?.record(&invocation.settings.streams))
}

/// A conversation's turns, in the order in which they were made.
pub async fn transcript(
    invocation: &Invocation,
    id: &ConversationId,
    excerpt: &Excerpt,
    order: Order,
    paging: &Paging,
) -> Result<Page<TurnRecord>> {
    let query = sql!(
        turns_of_conversation,
        id,
        after_seq = excerpt.after_seq,
        through_seq = excerpt.through_seq,
        superseded = excerpt.with_superseded,
        dismissed = excerpt.dismissed,
        page = paging.window("transcript", order)?,
        bytes = limits::ANSWER_BYTES
    );
    let (_, rows) = of_conversation::<TurnRow>(invocation, id, query).await?;
    let item = |row: TurnRow| (row.number, row.record(&invocation.settings.streams));
    Ok(paging.page("transcript", rows.into_iter().map(item)))
}

/// The running, retrying or failed turns, by conversation.
pub async fn list(
    invocation: &Invocation,
    wanted: &TurnFilter,
    paging: &Paging,
) -> Result<Page<TurnRecord>> {
    let TurnFilter { ref filter, status, dismissed, queued } = *wanted;
    let streams = &invocation.settings.streams;
    let after: (String, Seq, i64) = paging.position("turns")?.unwrap_or_default();
    let ((lowest, highest), stream, prefixes) =
        (filter.id_bounds(), filter.stream_name(), streams.prefixes());
    let (limit, bytes) = (paging.rows(), gather::bytes_each(invocation));
    let query = if status == Listed::Running {
        // No running turn is dismissed or queued.
        let limit = if [dismissed, queued].contains(&Some(true)) { 0 } else { limit };
        sql!(turns_running, conversation = after.0, lowest, highest, stream, prefixes, limit, bytes)
    } else {
        let (conversation, from_seq, number) = after.max((lowest, Seq(-1), 0));
        sql!(
            turns_unsettled,
            status = name_of(status),
            conversation,
            from_seq,
            number,
            highest,
            stream,
            prefixes,
            dismissed,
            queued,
            limit,
            bytes
        )
    };
    let item =
        |row: TurnRow| ((row.conversation.clone(), row.from, row.number), row.record(streams));
    let read = async |there: &Invocation| {
        Ok(there.all(query.clone()).await?.into_iter().map(item).collect())
    };
    Ok(gather::keyed_page(paging, "turns", gather::rows(invocation, filter, read).await?))
}
