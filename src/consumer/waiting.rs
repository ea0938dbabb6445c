//! Rejects that retry themselves: queue messages that cannot be read while a stream has a bad
//! setting, and events for which `startAfter` keeps failing.
//!
//! Handing them back would lose them once the queue's retries ran out, and reading them by a guess
//! could stamp them wrongly for good. So they wait whole in D1, where operators see them, and each
//! sweep tries them again.

use std::cell::Cell;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::decode::{Encoding, Reader};
use super::intake::Intake;
use super::{Payload, QueueMessage};
use crate::config::Stream;
use crate::invocation::Invocation;
use crate::model::{News, Result, Span, Time, to_json};
use crate::store::{bit, sql};

/// The index `inorder_rejects_waiting` knows these rejects by it.
const SOURCE_PREFIX: &str = "waiting/";
/// Messages, and bytes of them, that one step reads back.
const STEP: i64 = 100;
const STEP_BYTES: i64 = 1_000_000;

#[derive(Deserialize)]
struct Waiting {
    id: i64,
    source: String,
    #[serde(deserialize_with = "bit")]
    is_rounded: bool,
    encoding: Encoding,
    payload: String,
    #[serde(skip)]
    is_consumed: Cell<bool>,
}

pub(super) fn source(message_id: &str) -> String {
    format!("{SOURCE_PREFIX}{message_id}")
}

/// What a reject's source says of the queue message that it came in.
pub(super) fn message_id(source: &str) -> &str {
    let id = source.strip_prefix(SOURCE_PREFIX).unwrap_or(source);
    id.rsplit_once('@').map_or(id, |(id, _stream)| id)
}

/// Whether a bad setting may be why nothing of a message can be read. Where no stream names its
/// queue, it may be any stream's.
pub(super) fn is_in_doubt(Reader { invocation, stream, .. }: Reader) -> bool {
    let is_unsure = |stream: &Stream| stream.check_shape().is_err();
    stream.map_or_else(
        || invocation.settings.streams.iter().any(|it| is_unsure(it)),
        |it| is_unsure(it),
    )
}

/// Consumes some of what can now be stored. Returns the news for each database, unless there was
/// nothing.
pub async fn resume(invocation: &Invocation) -> Result<Vec<(Invocation, News)>> {
    let kinds: Vec<(String, Option<String>)> = invocation.all(sql!(waiting_kinds)).await?;
    let queues: Vec<_> = kinds.iter().map(|(queue, _)| queue.as_str()).collect();
    for (queue, stream) in &kinds {
        let stream = stream.as_deref();
        if Reader::all_of(invocation, queue, stream, false).into_iter().any(is_in_doubt) {
            continue;
        }
        // `startAfter` can fail for one key and not for the next, so what it holds up must not hide the
        // rest. Any other cause holds for all, and their order of arrival must be kept.
        let mut streams = invocation.settings.streams.iter();
        let may_overtake = streams.any(|it| Some(&*it.name) == stream && it.code.finds_start);
        let mut after = 0;
        while !invocation.is_spent() {
            let query = sql!(waiting_read, queue, stream, after, step = STEP, bytes = STEP_BYTES);
            let messages: Vec<Waiting> = invocation.all(query).await?;
            let Some(last) = messages.last() else { break };
            after = last.id;
            let intake = Intake::new(invocation, queue, stream).with_more_behind(&queues);
            let news = intake.take(&messages).await;
            let consumed: Vec<_> =
                messages.iter().filter(|it| it.is_consumed.get()).map(|it| it.id).collect();
            if !consumed.is_empty() {
                invocation.execute(sql!(rejects_delete, ids = to_json(&consumed))).await?;
                return Ok(news);
            }
            if !may_overtake {
                break;
            }
        }
    }
    Ok(Vec::new())
}

impl QueueMessage for Waiting {
    fn id(&self) -> String {
        message_id(&self.source).into()
    }

    fn attempts(&self) -> u32 {
        1
    }

    fn sent_at(&self) -> Option<Time> {
        None
    }

    fn payload(&self) -> Payload {
        match self.encoding {
            Encoding::Base64 => Payload::Bytes(STANDARD.decode(&self.payload).unwrap_or_default()),
            _ if self.is_rounded => Payload::Rounded(self.payload.clone()),
            _ => Payload::Bytes(self.payload.clone().into_bytes()),
        }
    }

    fn ack(&self) {
        self.is_consumed.set(true);
    }

    /// Its row stays, for the next sweep.
    fn retry(&self, _: Span) {}
}
