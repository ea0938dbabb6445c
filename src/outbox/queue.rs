//! Sending to the queue, and the product's own notices on it.

use serde::{Deserialize, Serialize};

use crate::invocation::Invocation;
use crate::model::{Problem, Result, Span, Time, limits, parts_within, to_json};

/// A send can hang. One that then gets through after all only makes duplicates.
const SEND_TIMEOUT: Span = Span::seconds(3);

/// A queue message with the reserved field alone. Later versions may add to its content.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notice {
    #[serde(rename = "$inorder")]
    pub content: NoticeContent,
}

#[derive(Serialize, Deserialize)]
pub struct NoticeContent {
    /// When the canary was sent.
    pub canary: Option<Time>,
    /// The place in `INORDER_DATABASES` of the database that waits for it.
    #[serde(default)]
    pub database: usize,
}

/// The log is at hand, so the consumer only has to wake the dispatcher. A canary has its time of sending.
pub async fn send_notice(invocation: &Invocation, canary: Option<Time>) -> Result<()> {
    let content = NoticeContent { canary, database: invocation.database };
    send(invocation, &[to_json(&Notice { content })]).await
}

pub(super) async fn send(invocation: &Invocation, messages: &[String]) -> Result<()> {
    let (most, bytes) = (limits::QUEUE_BATCH_MESSAGES, limits::QUEUE_BATCH_BYTES);
    for batch in parts_within(messages, most, bytes, String::len) {
        invocation.spend(1);
        invocation
            .within(SEND_TIMEOUT, invocation.host.send_to_queue(batch))
            .await
            .unwrap_or_else(|| Err("the queue did not answer".into()))
            .map_err(Problem::unavailable)?;
    }
    Ok(())
}
