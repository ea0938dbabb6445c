//! Queue messages that cannot be read while a stream has a bad setting.
//!
//! Handing them back would lose them once the queue's retries ran out, and reading them by a guess
//! could stamp them wrongly for good. So they wait whole in D1, and a sweep consumes them once the
//! setting is corrected.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::decode::Item;
use super::intake::Intake;
use super::{Payload, QueueMessage, shapes};
use crate::config::{Level, Streams};
use crate::invocation::Invocation;
use crate::model::news::News;
use crate::model::problem::Result;
use crate::model::time::{Span, Time};
use crate::model::{documents, limits, to_json};
use crate::store::{Batch, StoreError, bit, sql};

/// Messages, and bytes of them, that one step reads back.
const STEP: i64 = 100;
const STEP_BYTES: i64 = 1_000_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Postponed {
    #[serde(skip_serializing)]
    position: i64,
    id: String,
    #[serde(deserialize_with = "bit")]
    is_rounded: bool,
    content: String,
    #[serde(skip)]
    is_consumed: Cell<bool>,
}

impl Postponed {
    /// `None` if the settings are not why `items` were refused, or if it could never be stored.
    pub fn if_in_doubt(
        invocation: &Invocation,
        queue: &str,
        id: String,
        payload: &Payload,
        items: &[Item],
    ) -> Option<Self> {
        let is_sound = items.iter().all(|item| item.envelope.is_ok());
        if is_sound || !is_in_doubt(&invocation.settings.streams, queue) {
            return None;
        }
        let (content, is_rounded) = match payload {
            Payload::Bytes(bytes) => (documents::decode(bytes).ok()?.into_owned(), false),
            Payload::Rounded(json) => (json.clone(), true),
            Payload::NotJson { .. } => return None,
        };
        let message = Self { position: 0, id, is_rounded, content, is_consumed: Cell::new(false) };
        (to_json(&message).len() < limits::PARAMETER_BYTES).then_some(message)
    }
}

/// Where no stream names the queue, the doubt is the default stream's: `INORDER_STREAMS` itself may
/// be unreadable.
fn is_in_doubt(streams: &Streams, queue: &str) -> bool {
    let named = streams.iter().find(|stream| stream.queues.iter().any(|own| own == queue));
    shapes::is_in_doubt(named.unwrap_or(&streams.default))
}

pub(super) async fn keep(
    invocation: &Invocation,
    queue: &str,
    messages: &[&Postponed],
) -> Result<(), StoreError> {
    if !messages.is_empty() {
        let mut batch = Batch::default();
        batch.add_for_each(messages, |messages| sql!(postponed_keep, queue, messages));
        invocation.run(batch).await?;
        invocation.log(
            Level::Warn,
            "postponed",
            json!({ "queue": queue, "count": messages.len() }),
        );
    }
    Ok(())
}

/// Consumes some of what can now be read. Returns the news for each database, unless there
/// was nothing.
pub async fn resume(invocation: &Invocation) -> Result<Vec<(Invocation, News)>> {
    let queues: Vec<String> = invocation.all(sql!(postponed_queues)).await?;
    let Some(queue) = queues.iter().find(|it| !is_in_doubt(&invocation.settings.streams, it))
    else {
        return Ok(Vec::new());
    };
    let query = sql!(postponed_read, queue, step = STEP, bytes = STEP_BYTES);
    let messages: Vec<Postponed> = invocation.all(query).await?;
    let news = Intake::new(invocation, queue).with_more_behind(&queues).take(&messages).await;

    let consumed = messages.iter().filter(|message| message.is_consumed.get());
    let consumed: Vec<_> = consumed.map(|message| (message.position, &message.id)).collect();
    if consumed.is_empty() {
        return Ok(Vec::new());
    }
    invocation.execute(sql!(postponed_delete, consumed = to_json(&consumed))).await?;
    Ok(news)
}

impl QueueMessage for Postponed {
    fn id(&self) -> String {
        self.id.clone()
    }

    fn attempts(&self) -> u32 {
        1
    }

    fn sent_at(&self) -> Option<Time> {
        None
    }

    fn payload(&self) -> Payload {
        match self.is_rounded {
            true => Payload::Rounded(self.content.clone()),
            false => Payload::Bytes(self.content.clone().into_bytes()),
        }
    }

    fn ack(&self) {
        self.is_consumed.set(true);
    }

    /// Its row stays, for the next sweep.
    fn retry(&self, _: Span) {}
}
