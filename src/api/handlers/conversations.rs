//! One conversation: reading it, and operators' actions on it.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Count, after_action};
use crate::api::input::{AfterSeq, Whole, Word, Words, input};
use crate::api::request::Request;
use crate::api::response::Awaited;
use crate::delivery::link;
use crate::gaps::actions::{Truncation, truncate};
use crate::log;
use crate::log::views::{self as messages, Leaf, Message};
use crate::model::{
    Code, ConversationId, News, Problem, Result, Seq, SeqRange, Span, limits, order,
};
use crate::reports::conversation_lists;
use crate::reports::conversations::{ConversationView, State, one};
use crate::reports::fates::{self, Fate};
use crate::store::page::{Order, Page, Paging};
use crate::turns::views::{self as turns, Excerpt, TurnRecord};
use crate::turns::{actions, cancel};
use crate::upkeep::erase;

const LAST_SEQ: Seq = Seq(limits::MAX_SEQ);

input! {
    struct ConversationsQuery {
        /// Only those in these states, with commas between. `idle` can only be asked for alone.
        "state" states: Option<Words<State>>,
        /// Only those whose id starts with this.
        "prefix" prefix: Option<String>,
        /// Only those of this stream.
        "stream" stream: Option<String>,
    }

    struct MessagesQuery {
        /// Only messages above this seq.
        "afterSeq" after: AfterSeq = Whole::<-1>(-1),
        /// Only the path from the root to this message.
        "leaf" leaf: Option<AfterSeq>,
    }

    struct TranscriptQuery {
        /// Only turns that end above this seq.
        "afterSeq" after: AfterSeq = Whole::<-1>(-1),
        /// Only turns that start at or below this seq.
        "throughSeq" through: Option<Seq>,
        /// Also the turns that a newer message restarted.
        "superseded" superseded: bool = false,
        /// Only turns that are, or are not, dismissed.
        "dismissed" dismissed: Option<bool>,
        /// Which end to start from.
        "order" order: Word<Order> = Word(Order::Oldest),
    }

    struct FatesQuery {
        /// The first seq. The default is the conversation's first.
        "fromSeq" from: Option<Seq>,
        /// The last seq, included. The default is the head.
        "toSeq" to: Option<Seq>,
    }

    struct ReplyQuery {
        /// The message whose turn is waited for.
        "seq" seq: Seq,
        /// How long to wait, up to 25 s.
        "waitMs" wait: Span = Span::ZERO,
    }

    struct EraseQuery {
        /// Also forget its id, seqs, keys, gaps and alerts, so that the next message starts a new
        /// conversation.
        "forget" forget: bool = false,
        /// How many waiting messages you saw. If there are more, the answer is `conversation_changed`.
        "maxBacklog" most_waiting: Option<Whole<0>>,
    }

    /// A range at or below the cursor, of at most 100,000 seqs and 10,000 turns.
    struct ReplayRequest {
        /// The first seq.
        "fromSeq" from: Seq,
        /// The last seq, included.
        "toSeq" to: Seq,
    }

    /// How much to give up.
    struct CancelRequest {
        /// Also give up the messages that wait behind the current turn.
        "dropBacklog" drop_backlog: bool = false,
        /// The turn that you saw. If it is no longer the current one, the answer is `conversation_changed`.
        "turnId" turn_id: Option<String>,
        /// How many messages you saw behind it. If more would be dropped, the answer is the same.
        "maxDropped" most_dropped: Option<Whole<0>>,
    }

    /// Where to cut a conversation off.
    struct TruncateRequest {
        /// The highest seq to keep.
        "afterSeq" after: AfterSeq,
        /// How many messages you saw above it. If there are more, the answer is `conversation_changed`.
        "maxCount" most: Option<Whole<0>>,
    }

    /// How far to lower a key's mark.
    struct LowerMarkRequest {
        /// A value as `orderBy` gives it. Without one, the key forgets its mark, and any event is next.
        "to" to: Option<Box<RawValue>>,
    }
}

/// What a cancel gave up.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct CancelOutcome {
    /// Null if there was no turn, or it had committed.
    turn_id: Option<String>,
    /// How many waiting messages were given up with `dropBacklog`.
    dropped: i64,
}

/// The conversation, erased; or that it is forgotten.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(untagged)]
pub enum Erased {
    Kept(Box<ConversationView>),
    Forgotten(Forgotten),
}

/// A conversation of which nothing is left.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Forgotten {
    conversation_id: ConversationId,
    forgotten: bool,
}

pub async fn list_conversations(
    request: &Request<'_>,
    query: ConversationsQuery,
    page: Paging,
) -> Result<Page<ConversationView>> {
    let mut states = query.states.map(|Words(states)| states).unwrap_or_default();
    states.sort_unstable();
    states.dedup();
    let filter = request.narrowed_to(query.stream, None)?;
    let prefix = query.prefix.unwrap_or_default();
    conversation_lists::list(request.invocation(), &states, &prefix, &filter, &page).await
}

pub async fn get_conversation(
    request: &Request<'_>,
    id: ConversationId,
) -> Result<ConversationView> {
    one(request.invocation(), &id).await
}

pub async fn list_messages(
    request: &Request<'_>,
    id: ConversationId,
    query: MessagesQuery,
    page: Paging,
) -> Result<Page<Message>> {
    let (invocation, after) = (request.invocation(), Seq(query.after.0));
    match query.leaf {
        Some(Whole(leaf)) => messages::path(invocation, &id, Seq(leaf), after, &page).await,
        None => Ok(messages::after(invocation, &id, after, &page).await?.1),
    }
}

pub async fn list_leaves(
    request: &Request<'_>,
    id: ConversationId,
    page: Paging,
) -> Result<Page<Leaf>> {
    messages::leaves(request.invocation(), &id, &page).await
}

pub async fn list_transcript(
    request: &Request<'_>,
    id: ConversationId,
    query: TranscriptQuery,
    page: Paging,
) -> Result<Page<TurnRecord>> {
    let excerpt = Excerpt {
        after_seq: Seq(query.after.0),
        through_seq: query.through.unwrap_or(LAST_SEQ),
        with_superseded: query.superseded,
        dismissed: query.dismissed,
    };
    turns::transcript(request.invocation(), &id, &excerpt, query.order.0, &page).await
}

pub async fn list_fates(
    request: &Request<'_>,
    id: ConversationId,
    query: FatesQuery,
    page: Paging,
) -> Result<Page<Fate>> {
    let seqs = SeqRange::new(query.from.unwrap_or_default(), query.to.unwrap_or(LAST_SEQ));
    fates::list(request.invocation(), &id, seqs, &page).await
}

pub async fn get_reply(
    request: &Request<'_>,
    id: ConversationId,
    query: ReplyQuery,
) -> Result<Awaited<TurnRecord>> {
    link::reply(request.invocation(), &id, query.seq, query.wait).await.map(Awaited)
}

pub async fn cancel_conversation(
    request: &Request<'_>,
    id: ConversationId,
    body: CancelRequest,
) -> Result<CancelOutcome> {
    // Users cancel, and often, so this leaves the kept counts alone.
    let seen =
        cancel::Seen { turn_id: body.turn_id, most_dropped: body.most_dropped.map(|it| it.0) };
    let cancelled = link::cancel(request.invocation(), &id, body.drop_backlog, &seen).await?;
    Ok(CancelOutcome {
        turn_id: cancelled.turn_id.map(|id| id.to_string()),
        dropped: cancelled.dropped,
    })
}

pub async fn replay_messages(
    request: &Request<'_>,
    id: ConversationId,
    body: ReplayRequest,
) -> Result<Count> {
    let result =
        actions::replay(request.invocation(), &id, SeqRange::new(body.from, body.to)).await;
    Ok(Count { count: after_action(request.invocation(), News::about(&id), result).await? })
}

pub async fn pause_conversation(
    request: &Request<'_>,
    id: ConversationId,
) -> Result<ConversationView> {
    shown_after(request, &id, actions::set_paused(request.invocation(), &id, true).await).await
}

pub async fn resume_conversation(
    request: &Request<'_>,
    id: ConversationId,
) -> Result<ConversationView> {
    shown_after(request, &id, actions::set_paused(request.invocation(), &id, false).await).await
}

pub async fn truncate_conversation(
    request: &Request<'_>,
    id: ConversationId,
    body: TruncateRequest,
) -> Result<ConversationView> {
    let (after, most, mut news) = (Seq(body.after.0), body.most.map(|it| it.0), News::about(&id));
    let result = truncate(
        request.invocation(),
        &id,
        Truncation { after, most, keeps_rejects: true },
        &mut news,
    )
    .await;
    after_action(request.invocation(), news, result).await?;
    one(request.invocation(), &id).await
}

pub async fn lower_mark(
    request: &Request<'_>,
    id: ConversationId,
    body: LowerMarkRequest,
) -> Result<ConversationView> {
    let invocation = request.invocation();
    let to = body.to.map(|json| order::Order::read("to", &json, invocation.now())).transpose()?;
    shown_after(request, &id, log::order::lower_mark(invocation, &id, to).await).await
}

pub async fn erase_conversation(
    request: &Request<'_>,
    id: ConversationId,
    query: EraseQuery,
) -> Result<Erased> {
    let invocation = request.invocation();
    if let Some(Whole(most)) = query.most_waiting
        && one(invocation, &id).await?.backlog > most
    {
        return Err(Problem::has_changed("More messages have come"));
    }
    if query.forget {
        after_action(request.invocation(), News::about(&id), erase::forget(invocation, &id).await)
            .await?;
        return Ok(Erased::Forgotten(Forgotten { conversation_id: id, forgotten: true }));
    }
    after_action(request.invocation(), News::about(&id), erase::erase(invocation, &id).await)
        .await?;
    let view = match one(invocation, &id).await {
        // Only rejects had this id.
        Err(problem) if problem.code == Code::NotFound => {
            ConversationView::empty(id.clone(), invocation.settings.streams.of(&id))
        }
        view => view?,
    };
    Ok(Erased::Kept(Box::new(view)))
}

async fn shown_after(
    request: &Request<'_>,
    id: &ConversationId,
    result: Result<()>,
) -> Result<ConversationView> {
    after_action(request.invocation(), News::about(id), result).await?;
    one(request.invocation(), id).await
}
