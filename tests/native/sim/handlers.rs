//! Those who take turns: a webhook, a Rust handler and pull workers. Any of them may fail, hang or
//! finish late. Each replies with the number of its lease, so a reply shows whose it is.

use std::rc::Rc;

use serde_json::{Value, json};

use super::database::UserSql;
use super::history::{Attempt, Delivery, Ending, Event, Label, Seq};
use super::http::{Reply, list, number, text};
use super::script::Reaction;
use super::world::World;
use crate::config::Target;
use crate::host::{Answer, Failure, Handled, Post};
use crate::model::{ConversationId, Span, TurnId};

pub const LONGEST_RETRY_AFTER: i64 = 5_000;
pub const LONGEST_WORK: i64 = 400;

/// One attempt, from the handler's side.
struct Work {
    world: Rc<World>,
    turn: Value,
    attempt: Attempt,
    duration: i64,
    fails: bool,
    /// A pushed call that is dropped has failed. A worker that vanishes has not said so.
    ending: Option<Ending>,
}

impl Work {
    fn begin(world: &Rc<World>, turn: Value, is_pushed: bool) -> Self {
        let delivery = delivery(&turn, is_pushed);
        let (faults, settings) = (world.faults.get().handlers, world.main.settings());
        let id = ConversationId::new(text(&turn["conversationId"])).unwrap();
        let policy = &settings.streams.of(&id).turns;
        let is_poison = |&(_, label): &(Seq, Label)| {
            ((label * 37).rem_euclid(100) as f64) < faults.poison * 100.0
        };
        let fails =
            delivery.messages.iter().any(is_poison) || world.strikes("handler fails", faults.fail);
        let duration = if world.strikes("handler hangs", faults.hang) {
            policy.timeout.0 + world.between(0..=10_000)
        } else if world.strikes("handler is late", faults.late) {
            world.between(policy.lease.0 / 2..=policy.lease.0 * 2)
        } else {
            world.between(1..=LONGEST_WORK)
        };
        let attempt = delivery.attempt;
        let work = Self { world: world.clone(), turn, attempt, duration, fails, ending: None };
        work.record(Event::Delivered(delivery));
        work
    }

    fn record(&self, event: Event) {
        self.world.record(text(&self.turn["conversationId"]), event);
    }

    /// Runs as a call that its runner may abort, and returns whether it succeeded.
    async fn run_pushed(&mut self) -> bool {
        self.ending = Some(Ending::Failed);
        self.world.sleep(self.duration).await;
        self.ending = Some(if self.fails { Ending::Failed } else { Ending::Succeeded });
        !self.fails
    }

    /// Runs as a worker that finishes the turn over HTTP.
    async fn run_pulled(self, heartbeat: Option<i64>) {
        let world = &self.world;
        let end = world.now() + self.duration;
        while let Some(interval) = heartbeat.filter(|interval| world.now() + interval < end) {
            world.sleep(interval).await;
            if self.call("heartbeat", json!({})).await.status == 409 {
                break;
            }
        }
        world.sleep(end - world.now()).await;

        let reply = json!({ "reply": self.attempt.1 });
        if self.turn.get("reply").is_some() {
            world.see("an attempt finds a committed reply");
        } else if world.chance(0.4) {
            self.record(Event::Committing(self.attempt));
            if !self.call("commit", reply.clone()).await.is_ok() {
                return;
            }
            self.record(Event::WonCommit(self.attempt));
            world.pause(0..=self.duration.min(LONGEST_RETRY_AFTER)).await;
        }

        if !self.fails {
            self.record(Event::Ended(self.attempt, Ending::Succeeded));
            if self.call("complete", reply).await.is_ok() {
                self.record(Event::WonComplete(self.attempt));
            }
        } else if !world.strikes("worker vanishes", 0.2) {
            self.record(Event::Ended(self.attempt, Ending::Failed));
            let Failure { retry_after, permanent, .. } = failure(world);
            self.call("fail", json!({ "retryAfterMs": retry_after, "permanent": permanent })).await;
        }
    }

    async fn call(&self, action: &str, mut fields: Value) -> Reply {
        fields["token"] = self.turn["token"].clone();
        let path = format!("/v1/turns/{}/{action}", text(&self.turn["id"]));
        let reply = self.world.api().insist(&path, fields).await;
        let may_be_gone =
            self.world.forgetful.borrow().contains(text(&self.turn["conversationId"]));
        let is_expected = matches!((reply.status, may_be_gone), (200 | 409, _) | (403 | 404, true));
        self.world.require(is_expected, &format!("{action} is answered {reply:?}"));
        reply
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.ending.inspect(|&ending| self.record(Event::Ended(self.attempt, ending)));
    }
}

pub async fn webhook(world: &Rc<World>, post: Post) -> Result<Answer, String> {
    let turn = serde_json::from_str::<Value>(&post.body).unwrap()["data"].take();
    let mut work = Work::begin(world, turn, true);
    let reaction = if world.is_handler_down.get() {
        work.ending = Some(Ending::Unavailable);
        // Over a binding, a call that fails is the handler throwing.
        let is_bound = matches!(post.target, Target::Binding { .. });
        if is_bound || world.chance(0.5) { Reaction::status(503) } else { Reaction::unreachable() }
    } else if world.strikes("handler defers", world.faults.get().handlers.defer) {
        work.record(Event::Deferred(work.attempt));
        world.spawn(async |_| work.run_pulled(None).await);
        Reaction::json(json!({ "deferred": true }))
    } else if work.run_pushed().await {
        Reaction::json(json!({ "reply": work.attempt.1 }))
    } else {
        match failure(world).retry_after {
            Some(wait) => Reaction::status(429).retry_after(&(wait.0 / 1_000).to_string()),
            None if world.chance(0.5) => Reaction::status(500),
            None => Reaction::unreachable(),
        }
    };
    reaction.into_answer()
}

pub async fn rust(world: &Rc<World>, turn: &str) -> Result<Handled, Failure> {
    let mut work = Work::begin(world, serde_json::from_str(turn).unwrap(), true);
    let Attempt(number, lease) = work.attempt;
    let id = text(&work.turn["conversationId"]).replace('\'', "''");
    let effect = UserSql(format!("INSERT INTO effects VALUES ('{id}', {number}, {lease})"));
    let mut handled = Handled {
        reply: Some(serde_json::from_str(&lease.to_string()).unwrap()),
        ..Handled::default()
    };
    if !work.run_pushed().await {
        if !world.strikes("handler's SQL is bad", 0.3) {
            return Err(failure(world));
        }
        let bad = UserSql("INSERT INTO effects VALUES (NULL, NULL, NULL)".into());
        handled.statements = vec![Rc::new(effect), Rc::new(bad)];
    } else if world.chance(0.8) {
        work.ending = Some(Ending::SucceededWithEffect);
        handled.statements.push(Rc::new(effect));
    }
    Ok(handled)
}

/// Claims for ever. Its lease is the `LEASE` setting, which has no other use in pull mode.
pub async fn pull(world: &Rc<World>) {
    let lease = world.main.settings().streams.default.turns.lease.0;
    let claim = json!({ "max": world.between(1..=3), "leaseMs": lease, "waitMs": 25_000 });
    loop {
        let claimed = world.api().insist("/v1/turns/claim", claim.clone()).await;
        if claimed.code() == "push_mode" {
            // A deploy may yet add a stream that is pulled.
            world.sleep(LONGEST_RETRY_AFTER).await;
            continue;
        }
        for turn in list(&claimed.ok()["turns"]) {
            let (work, beats) = (Work::begin(world, turn.clone(), false), world.chance(0.5));
            world.spawn(async move |_| work.run_pulled(beats.then_some(lease / 2)).await);
        }
        world.pause(0..=LONGEST_WORK).await;
    }
}

fn failure(world: &World) -> Failure {
    Failure {
        retry_after: world.chance(0.2).then(|| Span(world.between(0..=LONGEST_RETRY_AFTER))),
        permanent: world.chance(0.1),
        ..Failure::new("broken")
    }
}

pub fn turn_number(id: &Value) -> i64 {
    TurnId::parse(text(id)).unwrap().number
}

fn delivery(turn: &Value, is_pushed: bool) -> Delivery {
    let (lease, _) = text(&turn["token"]).split_once('_').unwrap();
    let message = |it: &Value| (number(&it["seq"]), it["body"]["n"].as_i64().unwrap_or(-1));
    let seqs = |range: &Value| number(&range["fromSeq"])..=number(&range["toSeq"]);
    Delivery {
        attempt: Attempt(turn_number(&turn["id"]), lease.parse().unwrap()),
        messages: list(&turn["messages"]).iter().map(message).collect(),
        is_replay: turn["outOfOrder"] == true,
        skipped: list(&turn["skipped"]).iter().flat_map(seqs).collect(),
        is_pushed,
    }
}
