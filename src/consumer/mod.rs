//! Queue batches: decode, store, and only then ack. Handlers never run here, and a message that
//! is early waits in the reorder buffer, not on the queue.

mod decode;
pub mod postponed;
pub mod rejects;
pub mod shapes;
pub mod views;
mod write;

pub use self::decode::Payload;
use self::decode::{Decoded, Reader};
use self::postponed::Postponed;
use self::write::Writer;
use crate::invocation::Invocation;
use crate::model::limits;
use crate::model::news::News;
use crate::model::time::{Span, Time};
use crate::store::StoreError;

/// Messages are decoded until they hold this much, and stored before the next are touched. A full
/// batch is 12.8 MB, and several may be under way in one isolate.
const GROUP_BYTES: usize = 500_000;

pub trait QueueMessage {
    fn id(&self) -> String;
    /// From 1.
    fn attempts(&self) -> u32;
    fn sent_at(&self) -> Option<Time>;
    fn payload(&self) -> Payload;
    fn ack(&self);
    fn retry(&self, delay: Span);
}

pub struct QueueBatch<M> {
    /// The queue's name, which says whether these are envelopes or some stream's own events.
    pub queue: String,
    /// When the oldest message that the queue holds was sent, if the batch's metrics say.
    pub oldest_in_queue: Option<Time>,
    pub messages: Vec<M>,
}

/// Acks or retries every message.
pub async fn consume_batch(invocation: &Invocation, batch: &QueueBatch<impl QueueMessage>) -> News {
    let sent = batch.messages.iter().filter_map(QueueMessage::sent_at);
    let oldest_queued = sent.chain(batch.oldest_in_queue).min();
    News { oldest_queued, ..take(invocation, &batch.queue, &batch.messages).await }
}

/// Soon at first, so that a short outage causes no gap: ten tries within 22 seconds. Then slowly,
/// so that 100 retries last more than ten hours.
pub fn retry_delay(attempts: u32) -> Span {
    let attempts = i64::from(attempts);
    Span::seconds(1 + attempts.saturating_pow(3) / 250).min(Span::minutes(15))
}

async fn take(invocation: &Invocation, queue: &str, mut rest: &[impl QueueMessage]) -> News {
    let mut writer = Writer::new(invocation, queue);
    while !rest.is_empty() && !invocation.is_spent() {
        match take_some(&mut writer, rest).await {
            Ok(taken) => rest = rest.get(taken..).unwrap_or_default(),
            Err(error) => {
                writer.news.is_full = matches!(error, StoreError::Full);
                invocation.log_problem("consume_failed", &error.into());
                rest.iter().for_each(|it| put_off(&mut writer, it, retry_delay(it.attempts())));
                return writer.news;
            }
        }
    }
    rest.iter().for_each(|message| put_off(&mut writer, message, Span::ZERO));
    writer.news
}

/// Deals with the first few of `messages`, and says how many that was.
async fn take_some(
    writer: &mut Writer<'_>,
    messages: &[impl QueueMessage],
) -> Result<usize, StoreError> {
    let Writer { invocation, queue, .. } = *writer;
    let (mut items, mut postponed, mut bytes) = (Vec::new(), Vec::new(), 0);
    // Each message that is taken, with the places of its items.
    let mut taken = Vec::new();
    for message in messages {
        if items.len() >= limits::BATCH_ENVELOPES || bytes >= GROUP_BYTES {
            break;
        }
        let (id, payload, first) = (message.id(), message.payload(), items.len());
        let reader = Reader::of_queue(invocation, queue, matches!(payload, Payload::Rounded(_)));
        match reader.decode(&id, &payload) {
            Decoded::Notice(notice) => writer.news.canary = writer.news.canary.max(notice.canary),
            Decoded::Items(decoded) => {
                bytes += decoded.iter().map(|item| item.payload.len()).sum::<usize>();
                match Postponed::if_in_doubt(invocation, queue, id, &payload, &decoded) {
                    Some(message) => postponed.push(message),
                    None => items.extend(decoded),
                }
            }
        }
        taken.push((message, first..items.len()));
    }

    postponed::keep(invocation, queue, &postponed).await?;
    let unwritten = writer.write(&items).await?;
    for (message, places) in &taken {
        match unwritten.iter().any(|part| part.start < places.end && places.start < part.end) {
            true => put_off(writer, *message, retry_delay(message.attempts())),
            false => message.ack(),
        }
    }
    Ok(taken.len())
}

/// Hands a message back. The dispatcher is told, so that it does not take the wait for a loss.
fn put_off(writer: &mut Writer, message: &impl QueueMessage, delay: Span) {
    message.retry(delay);
    // It may not have been read, so it counts for every stream that its queue can carry.
    let streams = &writer.invocation.settings.streams;
    let own = streams.reading(writer.queue);
    let carried = streams.iter().filter(|stream| own.is_none_or(|own| own.name == stream.name));
    writer.news.streams.extend(carried.map(|stream| stream.name.clone()));
    let comes_again = writer.invocation.now() + delay;
    writer.news.put_off_until = writer.news.put_off_until.max(Some(comes_again));
}
