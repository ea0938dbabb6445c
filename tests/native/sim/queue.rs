//! The queue: at least once, in no order, and sometimes not at all.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde_json::Value;

use super::history::{Event, Label, Seq};
use super::world::World;
use crate::consumer::{self, Payload, QueueMessage};
use crate::delivery::link;
use crate::model::time::Span;

pub const LONGEST_DELAY: i64 = 20_000;

#[derive(Default)]
pub struct Queue {
    /// Copies of envelopes that are still to be acknowledged. The product's notices do not count.
    pub unacknowledged: Cell<usize>,
    sent: Cell<u64>,
    visible: RefCell<Vec<Message>>,
}

#[derive(Clone)]
struct Message {
    id: u64,
    attempts: u32,
    text: Rc<str>,
    /// A `headSeq` has no label.
    envelopes: Rc<[(String, Seq, Option<Label>)]>,
}

/// One delivery of a message, and the consumer's verdict on it.
struct Offer {
    world: Rc<World>,
    message: Message,
    verdict: Cell<Option<Verdict>>,
}

#[derive(Clone, Copy)]
enum Verdict {
    Ack,
    Retry(i64),
}

pub fn send(world: &Rc<World>, text: String) {
    let (queue, faults) = (&world.queue, world.platform());
    queue.sent.update(|count| count + 1);
    let message =
        Message { id: queue.sent.get(), attempts: 1, envelopes: read(&text), text: text.into() };
    if world.strikes("queue drops", faults.queue_drops) {
        for (id, seq, label) in message.envelopes.iter() {
            world.record(id, label.map_or(Event::DroppedHead(*seq), |_| Event::Dropped(*seq)));
        }
        return;
    }
    for _ in 0..=u8::from(world.strikes("queue doubles", faults.queue_doubles)) {
        let is_delayed = world.strikes("queue delays", faults.queue_delays);
        queue.unacknowledged.update(|count| count + message.envelopes.len());
        offer(
            world,
            message.clone(),
            world.between(1..=if is_delayed { LONGEST_DELAY } else { 30 }),
        );
    }
}

fn read(text: &str) -> Rc<[(String, Seq, Option<Label>)]> {
    let json: Value = serde_json::from_str(text).unwrap_or_default();
    let read_one = |it: &Value| {
        let seq = it["seq"].as_i64().or(it["headSeq"].as_i64())?;
        Some((it["conversationId"].as_str()?.into(), seq, it["body"]["n"].as_i64()))
    };
    json.as_array()
        .map_or(std::slice::from_ref(&json), |it| it)
        .iter()
        .filter_map(read_one)
        .collect()
}

fn offer(world: &Rc<World>, message: Message, delay: i64) {
    world.spawn(async move |world| {
        world.sleep(delay).await;
        world.queue.visible.borrow_mut().push(message);
        world.pause(0..=40).await;
        let batch = world.queue.visible.take();
        if !batch.is_empty() {
            consume(world, batch).await;
        }
    });
}

async fn consume(world: &Rc<World>, batch: Vec<Message>) {
    for (id, seq, _) in batch.iter().flat_map(|message| message.envelopes.iter()) {
        world.record(id, Event::Evidence(*seq));
    }
    let offered = |message| Offer { world: world.clone(), message, verdict: Cell::new(None) };
    let offers: Rc<[Offer]> = batch.into_iter().map(offered).collect();
    let batch = offers.clone();
    let invocation = world.main.invoke(world, async move |invocation| {
        link::wake(invocation, consumer::consume(invocation, &batch).await).await;
    });
    let has_died = invocation.await.is_err();

    for Offer { message, verdict, .. } in offers.iter() {
        let again = Message { attempts: message.attempts + 1, ..message.clone() };
        match verdict.get() {
            Some(Verdict::Retry(delay)) => offer(world, again, delay),
            // The acks of an invocation that dies may be forgotten.
            Some(Verdict::Ack) if !has_died || world.chance(0.5) => {
                world.queue.unacknowledged.update(|count| count - message.envelopes.len());
            }
            _ => {
                world.require(has_died, "a queue message was neither acked nor retried");
                offer(world, again, world.between(1..=3_000));
            }
        }
    }
}

impl QueueMessage for Offer {
    fn id(&self) -> String {
        self.message.id.to_string()
    }

    fn attempts(&self) -> u32 {
        self.message.attempts
    }

    fn payload(&self) -> Payload {
        Payload::Bytes(self.message.text.as_bytes().into())
    }

    fn ack(&self) {
        self.verdict.set(self.verdict.get().or(Some(Verdict::Ack)));
        for (id, seq, label) in self.message.envelopes.iter() {
            label.inspect(|&label| self.world.record(id, Event::Accepted(*seq, label)));
        }
    }

    fn retry(&self, delay: Span) {
        self.world.require(self.message.attempts <= 100, "a queue message ran out of retries");
        self.verdict.set(self.verdict.get().or(Some(Verdict::Retry(delay.0))));
    }
}
