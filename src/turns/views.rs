//! Turns as operators see them: the transcript, and the lists by status.

use serde::{Deserialize, Serialize};

use crate::conversation::state::TurnStatus;
use crate::invocation::Invocation;
use crate::log::views::of_conversation;
use crate::model::body::Body;
use crate::model::ids::{ConversationId, Seq, SeqRange, TurnId};
use crate::model::limits;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Rfc3339, Time};
use crate::store::page::{Order, Page, Paging};
use crate::store::{bit, sql};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnRow {
    conversation: ConversationId,
    number: i64,
    salt: String,
    status: TurnStatus,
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnRecord {
    id: String,
    conversation_id: ConversationId,
    #[serde(flatten)]
    pub range: SeqRange,
    status: TurnStatus,
    attempt: i64,
    replay: bool,
    blocking: bool,
    worker: Option<String>,
    last_error: Option<String>,
    reply: Option<Body>,
    started_at: Option<Rfc3339>,
    updated_at: Option<Rfc3339>,
    next_attempt_at: Option<Rfc3339>,
    lease_expires_at: Option<Rfc3339>,
}

impl From<TurnRow> for TurnRecord {
    fn from(row: TurnRow) -> Self {
        Self {
            id: TurnId::of(&row.conversation, row.number, &row.salt).to_string(),
            conversation_id: row.conversation,
            range: SeqRange::new(row.from, row.to),
            status: row.status,
            attempt: row.attempt,
            replay: row.replay,
            blocking: row.due_at.is_some(),
            worker: row.worker,
            last_error: row.last_error,
            reply: row.reply,
            started_at: row.started_at.map(Rfc3339),
            updated_at: row.updated_at.max(row.started_at).map(Rfc3339),
            next_attempt_at: row.due_at.filter(|_| row.status == TurnStatus::Retrying),
            lease_expires_at: row.due_at.filter(|_| row.status == TurnStatus::Running),
        }
    }
}

pub async fn one(invocation: &Invocation, id: &TurnId) -> Result<TurnRecord> {
    let query =
        sql!(turn_one, id = &id.conversation, number = id.number, bytes = limits::ANSWER_BYTES);
    let row: Option<TurnRow> = invocation.first(query).await?;
    row.map(TurnRecord::from).ok_or_else(|| Problem::not_found("turn"))
}

/// The turns that end above `after_seq`, in the order in which they were made.
pub async fn transcript(
    invocation: &Invocation,
    id: &ConversationId,
    after_seq: Seq,
    order: Order,
    paging: &Paging,
) -> Result<Page> {
    let page = paging.window("transcript", order)?;
    let query = sql!(turns_of_conversation, id, after_seq, page, bytes = limits::ANSWER_BYTES);
    let (_, rows) = of_conversation::<TurnRow>(invocation, id, query).await?;
    Ok(paging.page("transcript", rows.into_iter().map(|row| (row.number, TurnRecord::from(row)))))
}

/// The running, retrying or failed turns, by conversation.
pub async fn with_status(
    invocation: &Invocation,
    status: TurnStatus,
    paging: &Paging,
) -> Result<Page> {
    let (conversation, from_seq, number): (String, Seq, i64) =
        paging.position("turns")?.unwrap_or_default();
    let (limit, bytes) = (paging.rows(), limits::ANSWER_BYTES);
    let query = match status {
        TurnStatus::Running => sql!(turns_running, conversation, limit, bytes),
        _ => sql!(
            turns_unsettled,
            status = status.name(),
            conversation,
            from_seq,
            number,
            limit,
            bytes
        ),
    };

    let item =
        |row: TurnRow| ((row.conversation.clone(), row.from, row.number), TurnRecord::from(row));
    Ok(paging.page("turns", invocation.all(query).await?.into_iter().map(item)))
}
