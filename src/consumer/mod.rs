//! Queue batches: decode, store, and only then ack. Handlers never run here, and a message that
//! is early waits in the reorder buffer, not on the queue.

mod decode;
mod intake;
pub mod rejects;
pub mod releasing;
mod retrying;
pub mod views;
pub mod waiting;
mod write;

pub use self::decode::Payload;
use self::intake::Intake;
use crate::invocation::Invocation;
use crate::model::{News, Span, Time, Urgency};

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

/// Acks or retries every message. Returns each database, with the news for its dispatcher.
pub async fn consume_batch(
    invocation: &Invocation,
    batch: &QueueBatch<impl QueueMessage>,
) -> Vec<(Invocation, News)> {
    let sent = batch.messages.iter().filter_map(QueueMessage::sent_at);
    let oldest_queued = sent.chain(batch.oldest_in_queue).min();
    let (streams, now) = (&invocation.settings.streams, invocation.now());
    let carried = || streams.carried_by(&batch.queue);
    let is_far_behind = |&oldest: &Time| carried().any(|it| it.gaps.is_far_behind(now - oldest));
    let is_own = streams.reading(&batch.queue).next().is_some();

    let mut all = Intake::new(invocation, &batch.queue, None).take(&batch.messages).await;
    for (_, news) in &mut all {
        news.oldest_queued = oldest_queued;
        news.queue =
            is_own.then(|| (batch.queue.clone(), batch.oldest_in_queue.filter(is_far_behind)));
        if oldest_queued.as_ref().is_some_and(is_far_behind) {
            news.hurry(Urgency::SOON);
        }
    }
    all
}

/// Soon at first, so that a short outage causes no gap: ten tries within 22 seconds. Then slowly,
/// so that 100 retries last more than ten hours.
pub fn retry_delay(attempts: u32) -> Span {
    let attempts = i64::from(attempts);
    Span::seconds(1 + attempts.saturating_pow(3) / 250).min(Span::minutes(15))
}
