//! A conversation's log: in seq order, or along one branch.

use serde::{Deserialize, Serialize};

use crate::invocation::Invocation;
use crate::model::{Body, ConversationId, Problem, Result, Rfc3339, Seq, limits, to_json};
use crate::store::page::{self, Page, Paging};
use crate::store::{Batch, Query, sql};

/// A path is found from its leaf but shown from its root. A cursor therefore carries up to this
/// many places along the rest of it, so that later pages do not walk it all again.
const WAYPOINTS: i64 = 100;

/// A stored message.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// Its place in the conversation.
    seq: Seq,
    /// The JSON that was appended.
    body: Body,
    /// When it was stored.
    received_at: Rfc3339,
    /// The message that this one extends; 0 for a root.
    parent_seq: Option<Seq>,
    /// How far it has got.
    status: MessageStatus,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
enum MessageStatus {
    Waiting,
    Running,
    Applied,
    Failed,
    Late,
}

/// The tip of a branch.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Leaf {
    seq: Seq,
}

/// The conversation's head, and its messages above `after`.
pub async fn after(
    invocation: &Invocation,
    id: &ConversationId,
    after: Seq,
    paging: &Paging,
) -> Result<(Seq, Page<Message>)> {
    let after = paging.position("messages")?.unwrap_or(after);
    let query = in_ranges(id, &[(after + 1, Seq(limits::MAX_SEQ))], paging);
    let (head, messages) = of_conversation::<Message>(invocation, id, query).await?;
    Ok((head, paging.page("messages", messages.into_iter().map(|message| (message.seq, message)))))
}

pub async fn leaves(
    invocation: &Invocation,
    id: &ConversationId,
    paging: &Paging,
) -> Result<Page<Leaf>> {
    let after = paging.position("leaves")?.unwrap_or(Seq(-1));
    let query = sql!(leaves, id, after, limit = paging.rows());
    let (_, leaves) = of_conversation::<Seq>(invocation, id, query).await?;
    Ok(paging.page("leaves", leaves.into_iter().map(|seq| (seq, Leaf { seq }))))
}

/// The messages above `after` on the path from the root to `leaf`.
pub async fn path(
    invocation: &Invocation,
    id: &ConversationId,
    leaf: Seq,
    after: Seq,
    paging: &Paging,
) -> Result<Page<Message>> {
    // The nearest waypoint is the last.
    let (floor, mut waypoints): (Seq, Vec<Seq>) = match paging.position("path")? {
        Some(position) => position,
        None => {
            let query = sql!(path_floor, id, seq = leaf);
            let floor: Seq =
                invocation.first(query).await?.ok_or_else(|| Problem::not_found("leaf"))?;
            (after.max(floor), vec![leaf])
        }
    };
    let top = waypoints.last().copied().unwrap_or(leaf);
    let query = sql!(path, id, top, floor);
    let mut stretches: Vec<(Seq, Seq)> = invocation.all(query).await?;
    stretches.sort_unstable();
    waypoints.extend(waypoints_along(&stretches, paging.limit).into_iter().rev());

    // Each stretch holds a message, unless it has expired; the cursor then passes it all the same.
    let nearest = stretches.get(..paging.rows() as usize).unwrap_or(&stretches);
    let messages: Vec<Message> = invocation.all(in_ranges(id, nearest, paging)).await?;
    let seqs: Vec<_> = messages.iter().map(|message| message.seq).collect();
    let mut page = paging.page("path", messages.into_iter().map(|message| ((), message)));
    let reached = match page.next_cursor {
        Some(_) => page.items.len().checked_sub(1).and_then(|last| seqs.get(last)).copied(),
        None => nearest.last().map(|&(_, to)| to),
    };
    let reached = reached.unwrap_or(top);
    waypoints.retain(|&waypoint| waypoint > reached);
    page.next_cursor = (!waypoints.is_empty()).then(|| page::cursor("path", &(reached, waypoints)));
    Ok(page)
}

/// Seqs on the path, a whole number of pages apart, short of its end.
fn waypoints_along(stretches: &[(Seq, Seq)], limit: i64) -> Vec<Seq> {
    if stretches.len() as i64 <= limit {
        return Vec::new();
    }
    let length = stretches.iter().fold(0_i64, |sum, &(from, to)| sum.saturating_add(to - from + 1));
    let spacing = (length / limit / WAYPOINTS + 1).saturating_mul(limit);
    let (mut waypoints, mut walked, mut next) = (Vec::new(), 0_i64, spacing);
    for &(from, to) in stretches {
        let count = to - from + 1;
        while next <= walked.saturating_add(count) && next < length {
            waypoints.push(from + (next - walked - 1));
            next = next.saturating_add(spacing);
        }
        walked = walked.saturating_add(count);
    }
    waypoints
}

fn in_ranges(id: &ConversationId, ranges: &[(Seq, Seq)], paging: &Paging) -> Query {
    sql!(
        messages,
        id,
        ranges = to_json(ranges),
        limit = paging.rows(),
        bytes = limits::ANSWER_BYTES
    )
}

/// The head and the rows of `query`, or 404 if there is no such conversation.
pub async fn of_conversation<T: serde::de::DeserializeOwned>(
    invocation: &Invocation,
    id: &ConversationId,
    query: Query,
) -> Result<(Seq, Vec<T>)> {
    let mut batch = Batch::default();
    let (head, items) = (batch.add(sql!(head, id)), batch.add(query));
    let rows = invocation.run(batch).await?;
    let head = rows.first(&head)?.ok_or_else(|| Problem::not_found("conversation"))?;
    Ok((head, rows.all(&items)?))
}
