//! Queue batches: decode, store, and only then ack. Handlers never run here, and a message that
//! is early waits in the reorder buffer, not on the queue.

mod decode;
pub mod rejects;
pub mod views;

use std::collections::VecDeque;

pub use self::decode::Payload;
use self::decode::{Decoded, Item};
use self::rejects::NewReject;
use crate::invocation::Invocation;
use crate::log::{Facts, Plan};
use crate::model::limits;
use crate::model::news::News;
use crate::model::tally::Tally;
use crate::model::time::Span;
use crate::store::{Batch, StoreError, retry_while_stale};

pub trait QueueMessage {
    fn id(&self) -> String;
    /// From 1.
    fn attempts(&self) -> u32;
    fn payload(&self) -> Payload;
    fn ack(&self);
    fn retry(&self, delay: Span);
}

/// Acks or retries every message.
pub async fn consume(invocation: &Invocation, messages: &[impl QueueMessage]) -> News {
    let mut consumed = News::default();
    let mut rest = messages;
    while !rest.is_empty() && !invocation.is_spent() {
        // Decoded only as needed: a hundred messages can hold 400,000 small envelopes.
        let (mut items, mut taken) = (VecDeque::new(), 0);
        for message in rest {
            if items.len() >= limits::BATCH_ENVELOPES {
                break;
            }
            match decode::decode(&message.id(), message.payload()) {
                Decoded::Notice(notice) => consumed.canary = consumed.canary.max(notice.canary),
                Decoded::Items(decoded) => items.extend(decoded),
            }
            taken += 1;
        }

        if let Err(error) = store_all(invocation, items, &mut consumed.tally).await {
            invocation.log_problem("consume_failed", &error.into());
            rest.iter().for_each(|message| message.retry(retry_delay(message.attempts())));
            return consumed;
        }
        let stored;
        (stored, rest) = rest.split_at(taken);
        stored.iter().for_each(QueueMessage::ack);
    }
    rest.iter().for_each(|message| message.retry(Span::ZERO));
    consumed
}

/// Soon at first, so that a short outage causes no gap: ten tries within 22 seconds. Then slowly,
/// so that 100 retries last more than ten hours.
pub fn retry_delay(attempts: u32) -> Span {
    let attempts = i64::from(attempts);
    Span::seconds(1 + attempts.saturating_pow(3) / 250).min(Span::minutes(15))
}

async fn store_all(
    invocation: &Invocation,
    mut items: VecDeque<Item>,
    tally: &mut Tally,
) -> Result<(), StoreError> {
    while !items.is_empty() {
        let mut bytes = 0;
        let fits = |item: &&Item| {
            bytes += item.payload.len();
            bytes <= limits::REQUEST_BYTES
        };
        let count = items.iter().take(limits::BATCH_ENVELOPES).take_while(fits).count();
        *tally += store(invocation, &items.drain(..count.max(1)).collect::<Vec<_>>()).await?;
    }
    Ok(())
}

/// Each item is judged alone, so that a bad one does not take its neighbours with it.
async fn store(invocation: &Invocation, items: &[Item]) -> Result<Tally, StoreError> {
    retry_while_stale(async |_| {
        let envelopes = items.iter().filter_map(|item| item.envelope.as_ref().ok());
        let facts = Facts::read(invocation, envelopes).await?;
        let mut plan = Plan::new(&facts, &invocation.settings, invocation.now());
        let mut refused = Vec::new();
        for item in items {
            let admitted = item.envelope.as_ref().map_err(Clone::clone);
            if let Err(problem) = admitted.and_then(|it| plan.admit(std::slice::from_ref(it))) {
                refused.push(NewReject::new(item, &problem));
            }
        }

        let mut batch = Batch::default();
        let pending = plan.write(&mut batch);
        rejects::keep(&mut batch, &refused, invocation.now());
        let tally = pending.read(&invocation.run(batch).await?)?.tally;
        rejects::log(invocation, &refused);
        Ok(Tally { rejects: refused.len() as i64, ..tally })
    })
    .await
}
