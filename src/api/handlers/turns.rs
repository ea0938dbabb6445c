//! Turns, for operators.

use serde::{Deserialize, Serialize};

use super::after_action;
use super::bulk::{BulkOutcome, everywhere};
use crate::api::input::{Word, input};
use crate::api::request::Request;
use crate::conversation::state::TurnStatus;
use crate::model::{ConversationId, News, Result, Time, TurnId};
use crate::store::page::{Filter, Page, Paging};
use crate::turns::actions;
use crate::turns::bulk::{self, Scope};
use crate::turns::views::{self, Listed, TurnFilter, TurnRecord};

input! {
    struct TurnsQuery {
        /// Which turns.
        "status" status: Word<Listed>,
        /// Only turns that are, or are not, dismissed.
        "dismissed" dismissed: Option<bool>,
        /// Splits the retrying turns. False: those that wait for their next attempt, which the stats
        /// count. True: those that have not run yet, or wait behind another turn or a pause.
        "queued" queued: Option<bool>,
    }

    /// How to run a turn again.
    struct RetryRequest {
        /// Replace it by one turn per message, to isolate a poison message.
        "split" split: bool = false,
    }

    /// Which turns to run again. Dismissed ones are left out.
    struct RetryAllRequest {
        "status" status: Word<Stalled>,
        /// Only turns that are, or are not, queued, as in the list of turns.
        "queued" queued: Option<bool>,
        /// Only those of this stream.
        "stream" stream: Option<String>,
        /// Only those of this conversation.
        "conversationId" conversation: Option<ConversationId>,
        /// Leaves out turns whose `updatedAt` is later, which you have not seen.
        "updatedThrough" updated_through: Option<Time>,
    }

    /// Which failed turns to give up.
    struct SkipAllRequest {
        "status" _status: Option<Word<OnlyFailed>>,
        /// Only those of this stream.
        "stream" stream: Option<String>,
        /// Only those of this conversation.
        "conversationId" conversation: Option<ConversationId>,
        /// Leaves out turns whose `updatedAt` is later, which you have not seen.
        "updatedThrough" updated_through: Option<Time>,
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum Stalled {
    Retrying,
    Failed,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum OnlyFailed {
    Failed,
}

/// A turn's status after an action.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TurnOutcome {
    id: String,
    /// `replaced` follows a split.
    status: NewStatus,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
enum NewStatus {
    Running,
    Retrying,
    Done,
    Failed,
    Replaced,
}

/// How many turns will run again.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RetryAllOutcome(BulkOutcome);

impl TurnOutcome {
    pub fn new(id: &TurnId, status: TurnStatus) -> Self {
        let status = match status {
            TurnStatus::Running => NewStatus::Running,
            TurnStatus::Retrying => NewStatus::Retrying,
            TurnStatus::Done => NewStatus::Done,
            TurnStatus::Failed => NewStatus::Failed,
            TurnStatus::Void => NewStatus::Replaced,
        };
        Self { id: id.to_string(), status }
    }
}

pub async fn list_turns(
    request: &Request<'_>,
    query: TurnsQuery,
    filter: Filter,
    page: Paging,
) -> Result<Page<TurnRecord>> {
    let TurnsQuery { status: Word(status), dismissed, queued } = query;
    views::list(request.invocation(), &TurnFilter { filter, status, dismissed, queued }, &page)
        .await
}

pub async fn get_turn(request: &Request<'_>, id: TurnId) -> Result<TurnRecord> {
    views::one(request.invocation(), &id).await
}

pub async fn retry_turn(
    request: &Request<'_>,
    id: TurnId,
    body: RetryRequest,
) -> Result<TurnOutcome> {
    let (result, status) = match body.split {
        true => (actions::split(request.invocation(), &id).await, TurnStatus::Void),
        false => (actions::retry(request.invocation(), &id).await, TurnStatus::Retrying),
    };
    after_action(request.invocation(), News::about(&id.conversation), result).await?;
    Ok(TurnOutcome::new(&id, status))
}

pub async fn skip_turn(request: &Request<'_>, id: TurnId) -> Result<TurnOutcome> {
    let result = actions::skip(request.invocation(), &id).await;
    after_action(request.invocation(), News::about(&id.conversation), result).await?;
    Ok(TurnOutcome::new(&id, TurnStatus::Failed))
}

pub async fn retry_turns(request: &Request<'_>, body: RetryAllRequest) -> Result<RetryAllOutcome> {
    let RetryAllRequest { status: Word(status), queued, stream, conversation, updated_through } =
        body;
    let status = match status {
        Stalled::Retrying => TurnStatus::Retrying,
        Stalled::Failed => TurnStatus::Failed,
    };
    let scope =
        &Scope { filter: request.narrowed_to(stream, conversation)?, updated_through, queued };
    let outcome = everywhere(request, async |there, _| bulk::retry_all(there, status, scope).await);
    outcome.await.map(RetryAllOutcome)
}

pub async fn skip_turns(request: &Request<'_>, body: SkipAllRequest) -> Result<BulkOutcome> {
    let SkipAllRequest { stream, conversation, updated_through, .. } = body;
    let scope = &Scope {
        filter: request.narrowed_to(stream, conversation)?,
        updated_through,
        queued: None,
    };
    everywhere(request, async |there, _| bulk::skip_all(there, scope).await).await
}
