//! Those who write: each kind of conversation, with the writers that it takes.

use std::rc::Rc;

use futures_util::future::{join, join_all};
use serde_json::{Value, json};

use super::history::{Event, Seq};
use super::http::{Client, Reply, conversation_path, list, number, text};
use super::queue;
use super::world::World;
use crate::model::ConversationId;

/// About how long a conversation's writers go on.
pub const TRAFFIC: i64 = 30_000;
/// How many messages a conversation that is numbered by its producer may have.
pub const MOST_OWN_SEQS: i64 = 14;
/// How far past its last message such a producer jumps by mistake.
const WILD_JUMP: i64 = 120;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Stamped here, from two writers.
    Chat,
    /// The same, with dozens of messages at once.
    Flood,
    /// The same, with bodies so large that they go round the dispatcher and fill turns.
    Bulky,
    Optimistic,
    /// Optimistic, with `deliver: false`.
    Log,
    Locked,
    /// Numbered by its producer, from this seq.
    OwnSeq(Seq),
}

struct Writer<'a> {
    world: &'a Rc<World>,
    id: &'a str,
}

pub async fn write(world: &Rc<World>, id: &str, kind: Kind) {
    let start = if let Kind::OwnSeq(start) = kind { start } else { 1 };
    world.record(id, Event::Opened(start, kind == Kind::Log));
    let it = Writer { world, id };
    match kind {
        Kind::Chat => drop(join(it.chat(4, 3, 0), it.chat(3, 1, 0)).await),
        Kind::Flood => it.chat(1, 50, 0).await,
        Kind::Bulky => it.chat(1, 12, 110_000).await,
        Kind::Optimistic => drop(join(it.optimistic(true), it.optimistic(true)).await),
        Kind::Log => drop(join(it.optimistic(false), it.optimistic(false)).await),
        Kind::Locked => drop(join(join(it.locked(), it.locked()), it.chat(4, 1, 0)).await),
        Kind::OwnSeq(start) => it.own_seqs(start).await,
    }
}

impl Writer<'_> {
    /// Waits for one of a few moments that all writers share, so that they collide.
    async fn wait_for_cue(&self, times: i64) {
        let world = self.world;
        let beat = TRAFFIC / times / 2;
        world.sleep(world.between(1..=2) * beat - world.now() % beat).await;
        world.pause(0..=*world.choose(&[10, 500, beat]).unwrap()).await;
    }

    fn envelope(&self, padding: usize) -> Value {
        let body = json!({ "n": self.world.new_label(), "text": "x".repeat(padding) });
        json!({ "conversationId": self.id, "body": body })
    }

    fn keyed(&self, padding: usize) -> Value {
        let mut envelope = self.envelope(padding);
        envelope["idempotencyKey"] = envelope["body"]["n"].clone();
        envelope
    }

    /// Sends again after a failure only what is safe to.
    async fn append(&self, api: Client<'_>, envelopes: &[Value]) -> Reply {
        let (path, content) = ("/v1/messages/batch", json!(envelopes));
        let reply = match ["idempotencyKey", "seq"].iter().any(|it| envelopes[0].get(it).is_some())
        {
            true => api.insist(path, content).await,
            false => api.post(path, content).await,
        };
        let is_expected = reply.is_ok() || reply.is_unsure() || reply.status == 409;
        self.world.require(is_expected, &format!("an append is answered {reply:?}"));
        if reply.is_ok() {
            for (receipt, envelope) in list(&reply.json["results"]).iter().zip(envelopes) {
                self.world.see(&format!("a message is {}", text(&receipt["status"])));
                let (seq, label) = (number(&receipt["seq"]), number(&envelope["body"]["n"]));
                self.world.record(self.id, Event::Accepted(seq, label));
            }
        }
        reply
    }

    async fn chat(&self, requests: i64, most: i64, padding: usize) {
        let world = self.world;
        for _ in 0..requests {
            self.wait_for_cue(requests).await;
            let make = if world.chance(0.7) { Self::keyed } else { Self::envelope };
            let count = world.between((most + 1) / 2..=most);
            let envelopes: Vec<_> = (0..count).map(|_| make(self, padding)).collect();
            let send = || self.append(world.stamping_api(), &envelopes);
            // A provider that redelivers.
            let is_doubled = envelopes[0].get("idempotencyKey").is_some() && world.chance(0.15);
            join_all((0..=u8::from(is_doubled)).map(|_| send())).await;
        }
    }

    /// Appends a question and its answer right after `head`.
    async fn append_after(&self, head: Seq, fields: impl Fn(Seq) -> Value) {
        let pair = [head, head + 1].map(|before| {
            let mut envelope = self.keyed(0);
            self.world.record(self.id, Event::Expects(number(&envelope["body"]["n"]), before + 1));
            envelope.as_object_mut().unwrap().append(fields(before).as_object_mut().unwrap());
            envelope
        });
        self.append(self.world.stamping_api(), &pair).await;
    }

    async fn optimistic(&self, deliver: bool) {
        let world = self.world;
        for _ in 0..3 {
            self.wait_for_cue(3).await;
            let read = world.stamping_api().get(&conversation_path(self.id)).await;
            let head = read.json["headSeq"].as_i64().unwrap_or(0);
            world.pause(0..=500).await;
            let parent = world.chance(0.3).then(|| world.between(0..=head));
            let fields = |at| json!({ "expectedSeq": at, "deliver": deliver, "parentSeq": parent });
            self.append_after(head, fields).await;
        }
    }

    async fn locked(&self) {
        let (world, api) = (self.world, self.world.stamping_api());
        let path = conversation_path(self.id) + "/lock";
        for _ in 0..3 {
            self.wait_for_cue(3).await;
            let lock = api.post(&path, json!({ "leaseMs": 1_500 })).await;
            if !lock.is_ok() {
                continue;
            }
            let token = &lock.json["token"];
            world.pause(0..=2_000).await;
            if world.chance(0.4) {
                api.post(&format!("{path}/heartbeat"), json!({ "token": token })).await;
                world.pause(0..=2_000).await;
            }
            let head = number(&lock.json["headSeq"]);
            self.append_after(head, |_| json!({ "lockToken": token })).await;
            api.post(&format!("{path}/release"), json!({ "token": token })).await;
        }
    }

    /// Some messages are sent out of turn, some twice with different bodies, and some never.
    async fn own_seqs(&self, start: Seq) {
        let world = self.world;
        let (count, mischief) =
            (world.between(4..=MOST_OWN_SEQS), *world.choose(&[0.0, 0.15, 0.4]).unwrap());
        let id = ConversationId::new(self.id).unwrap();
        let timeout = world.main.settings().streams.of(&id).gaps.timeout.0;
        let send_head = |head: Seq| {
            let envelope = json!({ "conversationId": self.id, "headSeq": head, "startSeq": start });
            queue::send(world, envelope.to_string());
        };
        let send = async |seq: Seq| {
            world.sleep((seq - start) / 3 * 3 * TRAFFIC / 2 / count).await;
            match world.chance(mischief).then(|| world.between(1..=6)) {
                Some(1) if world.chance(0.5) => return,
                // Only the producer's table has it.
                Some(1) => return drop(self.produce(seq, start)),
                // Close to its deadline, counted from the message after it.
                Some(2) => world.pause(timeout - 30..=timeout + 90).await,
                Some(3) => world.pause(0..=3 * timeout).await,
                Some(4) => self.send_own(seq, start).await,
                // The head alone, which gives one hole several deadlines.
                Some(5) => {
                    send_head(seq);
                    world.pause(0..=timeout).await;
                    return send_head((seq + 3).min(start + count - 1));
                }
                _ => {}
            }
            self.send_own(seq, start).await;
        };
        join_all((start..start + count).map(send)).await;
        send_head(start + count - 1);
        if world.strikes("a seq is wild", mischief / 2.0) {
            self.send_own(start + count + WILD_JUMP, start).await;
        }
        if world.chance(mischief) {
            queue::send(world, json!({ "conversationId": self.id, "stray": true }).to_string());
        }
    }

    fn produce(&self, seq: Seq, start: Seq) -> Value {
        let mut envelope = self.envelope(0);
        (envelope["seq"], envelope["startSeq"]) = (seq.into(), start.into());
        self.world.produced.borrow_mut().insert((self.id.into(), seq), envelope.clone());
        envelope
    }

    async fn send_own(&self, seq: Seq, start: Seq) {
        let envelope = self.produce(seq, start);
        if self.world.chance(0.7) {
            return queue::send(self.world, envelope.to_string());
        }
        self.world.record(self.id, Event::Evidence(seq));
        self.append(self.world.api(), &[envelope]).await;
    }
}
