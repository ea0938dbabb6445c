//! A producer that runs apart sends what is above its cursor, and only then moves the cursor. A
//! crash in between sends it again, and the consumer drops the duplicates.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::queue;
use crate::invocation::Invocation;
use crate::model::{ConversationId, Result, Seq, limits, pack_arrays, to_json};
use crate::store::sql;

const CONVERSATIONS: i64 = 200;
/// Messages of one conversation in one step, so that a flood does not hold up the others.
const DEPTH: i64 = 100;
/// Some five sends.
const BYTES: i64 = 1_000_000;
/// The default `GAP_SKIP_MAX`: what one lost queue message leaves is then a gap that can be skipped.
const ENVELOPES_PER_MESSAGE: usize = 100;
const HEADS: i64 = 2_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    conversation_id: ConversationId,
    seq: Seq,
}

/// Sends some of what is unsent, and says whether there was any.
pub async fn send_unsent(invocation: &Invocation) -> Result<bool> {
    let query = sql!(relay_unsent, conversations = CONVERSATIONS, depth = DEPTH, bytes = BYTES);
    let envelopes: Vec<Box<RawValue>> = invocation.all(query).await?;
    if envelopes.is_empty() {
        return Ok(false);
    }
    send_packed(invocation, &envelopes).await?;

    let stamps = envelopes.iter().filter_map(|json| serde_json::from_str::<Sent>(json.get()).ok());
    let last: BTreeMap<_, _> = stamps.map(|sent| (sent.conversation_id.clone(), sent)).collect();
    let sent = to_json(&last.values().collect::<Vec<_>>());
    invocation.execute(sql!(relay_sent, sent, now = invocation.now())).await?;
    Ok(true)
}

/// Follows the last envelope of each quiet conversation with its `headSeq`, and says whether more
/// may be due.
pub async fn send_heads(invocation: &Invocation) -> Result<bool> {
    let before = invocation.now() - invocation.settings.sweep_interval / 2;
    let query = sql!(relay_heads, before, conversations = HEADS);
    let heads: Vec<Box<RawValue>> = invocation.all(query).await?;
    if !heads.is_empty() {
        send_packed(invocation, &heads).await?;
        invocation.execute(sql!(relay_heads_sent, heads = to_json(&heads))).await?;
    }
    Ok(heads.len() as i64 == HEADS)
}

/// Queues bills by the message, so envelopes share one.
async fn send_packed(invocation: &Invocation, envelopes: &[Box<RawValue>]) -> Result<()> {
    let mut texts = envelopes.iter().map(|envelope| envelope.get().to_owned());
    let messages = match envelopes.len() {
        1 => texts.collect(),
        _ => pack_arrays(&mut texts, ENVELOPES_PER_MESSAGE, limits::QUEUE_MESSAGE_BYTES),
    };
    queue::send(invocation, &messages).await
}
