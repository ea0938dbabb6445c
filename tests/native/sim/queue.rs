//! The queue: at least once, in no order, and sometimes not at all.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::history::{Event, Label, Seq};
use super::objects::Instance;
use super::world::World;
use crate::consumer::{self, Payload, QueueBatch, QueueMessage};
use crate::delivery::link;
use crate::model::{Span, Time};

pub const LONGEST_DELAY: i64 = 20_000;

#[derive(Default)]
pub struct Queue {
    /// Copies of envelopes that are still to be acknowledged. The product's notices do not count.
    pub unacknowledged: Cell<usize>,
    pub metrics: Cell<Metrics>,
    /// Unless it is inorder's own.
    pub name: Cell<Option<&'static str>>,
    /// While it runs behind, each message takes between half of this and all of it.
    pub lag: Cell<i64>,
    sent: Cell<u64>,
    in_flight: Cell<usize>,
    visible: RefCell<Vec<Message>>,
    /// When each copy was sent that is neither acknowledged nor put off.
    listed: RefCell<BTreeMap<u64, i64>>,
}

/// What the queue says of its oldest message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Metrics {
    #[default]
    Absent,
    Given,
    /// The call may fail or hang.
    Flaky,
}

#[derive(Clone)]
struct Message {
    id: u64,
    /// A message that is doubled has two copies.
    copy: u64,
    sent_at: i64,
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
    /// With the delay, and the time at which it ends.
    Retry(i64, i64),
}

pub fn send(world: &Rc<World>, text: String) {
    let (faults, lag) = (world.platform(), world.queue.lag.get());
    let message = Message::new(world, text);
    if world.strikes("queue drops", faults.queue_drops) {
        for (id, seq, label) in message.envelopes.iter() {
            world.record(id, label.map_or(Event::DroppedHead(*seq), |_| Event::Dropped(*seq)));
        }
        return;
    }
    for copy in 0..=u64::from(world.strikes("queue doubles", faults.queue_doubles)) {
        let delay = match world.strikes("queue delays", faults.queue_delays) {
            true => 1..=LONGEST_DELAY,
            false => 1 + lag / 2..=lag.max(30),
        };
        enqueue(
            world,
            Message { copy: message.copy + copy, ..message.clone() },
            world.between(delay),
        );
    }
}

/// For scripts: sends a message that takes this long to come out.
pub fn send_slowly(world: &Rc<World>, text: String, millis: i64) {
    enqueue(world, Message::new(world, text), millis);
}

pub async fn oldest(world: &Rc<World>) -> Result<Option<Time>, String> {
    world.pause(1..=5).await;
    match world.queue.metrics.get() {
        Metrics::Absent => return Ok(None),
        Metrics::Flaky if world.strikes("metrics fail", 0.3) => return Err("No metrics.".into()),
        Metrics::Flaky if world.strikes("metrics hang", 0.2) => world.sleep(600_000).await,
        _ => {}
    }
    Ok(world.queue.listed.borrow().values().min().copied().map(Time))
}

impl Queue {
    /// Whether every message has been acknowledged.
    pub fn is_empty(&self) -> bool {
        self.in_flight.get() == 0
    }
}

impl Message {
    fn new(world: &World, text: String) -> Self {
        world.queue.sent.update(|count| count + 1);
        let (id, sent_at) = (world.queue.sent.get(), world.now());
        Self { id, copy: 2 * id, sent_at, attempts: 1, envelopes: read(&text), text: text.into() }
    }

    /// Records an event for each message in it that has a body.
    fn record(&self, world: &World, event: impl Fn(Seq) -> Event) {
        for (id, seq, _) in self.envelopes.iter().filter(|(.., label)| label.is_some()) {
            world.record(id, event(*seq));
        }
    }
}

fn enqueue(world: &Rc<World>, message: Message, delay: i64) {
    world.queue.unacknowledged.update(|count| count + message.envelopes.len());
    world.queue.in_flight.update(|count| count + 1);
    world.queue.listed.borrow_mut().insert(message.copy, message.sent_at);
    message.record(world, |seq| Event::Queued(message.copy, seq));
    offer(world, message, delay);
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
        world.queue.listed.borrow_mut().insert(message.copy, message.sent_at);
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
    let messages = batch.into_iter().map(offered).collect();
    let oldest = world.queue.listed.borrow().values().min().copied().map(Time);
    let oldest_in_queue = oldest.filter(|_| world.queue.metrics.get() != Metrics::Absent);
    let offers = Rc::new(QueueBatch {
        queue: world.queue.name.get().unwrap_or("inorder").into(),
        oldest_in_queue,
        messages,
    });
    let batch = offers.clone();
    let instance = Instance::new(world);
    let invocation = world.main.invoke_in(world, &instance, async move |invocation| {
        let all = consumer::consume_batch(invocation, &batch).await;
        let wakes =
            all.into_iter().map(|(there, news)| async move { link::wake(&there, news).await });
        futures_util::future::join_all(wakes).await;
    });
    let has_died = invocation.await.is_err();

    for Offer { message, verdict, .. } in &offers.messages {
        let again = Message { attempts: message.attempts + 1, ..message.clone() };
        match verdict.get() {
            Some(Verdict::Retry(delay, until)) => {
                world.queue.listed.borrow_mut().remove(&message.copy);
                message.record(world, |_| Event::PutOff(message.copy));
                if instance.was_heard() {
                    world.see("a put-off is heard");
                    match world.main.settings().databases.len() {
                        1 => world.record("", Event::DelayHeard(until)),
                        // The dispatchers of other databases need not be told.
                        _ => message.record(world, |_| Event::DelayHeard(until)),
                    }
                }
                offer(world, again, delay);
            }
            // The acks of an invocation that dies may be forgotten.
            Some(Verdict::Ack) if !has_died || world.chance(0.5) => {
                world.queue.unacknowledged.update(|count| count - message.envelopes.len());
                world.queue.in_flight.update(|count| count - 1);
                world.queue.listed.borrow_mut().remove(&message.copy);
                message.record(world, |_| Event::Dequeued(message.copy));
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

    fn sent_at(&self) -> Option<Time> {
        Some(Time(self.message.sent_at))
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
        self.verdict
            .set(self.verdict.get().or(Some(Verdict::Retry(delay.0, self.world.now() + delay.0))));
    }
}
