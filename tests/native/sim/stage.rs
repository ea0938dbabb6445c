//! Where scripted tests play: a sound world, a handler that does as it is told, and short ways to
//! say what users do.

use std::ops::Deref;
use std::rc::Rc;

use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::database::Database;
use super::history::Seq;
use super::http::{Reply, conversation_path, list, number, text};
use super::script::{Reaction, seqs};
use super::site::{Config, Mode};
use super::world::{Sim, World};

pub const SECOND: i64 = 1_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const SKIP_GAPS: (&str, &str) = ("ON_GAP", "skip");

#[derive(Clone)]
pub struct Stage(Rc<World>);

/// Until the test says otherwise, the handler replies at once with the seqs that it was given.
pub fn play<T>(
    mode: Mode,
    settings: &[(&'static str, &str)],
    test: impl AsyncFnOnce(&Stage) -> T,
) -> T {
    play_under(&Config::new(mode, settings), 0, test)
}

pub fn play_under<T>(config: &Config, seed: u64, test: impl AsyncFnOnce(&Stage) -> T) -> T {
    let world = Sim::new(seed, config, Database::new());
    world.handler.follow(echo);
    let output = world.executor.block_on(test(&Stage(world.clone())));
    assert_eq!(world.breaches.take(), [""; 0]);
    output
}

pub fn echo(turn: &Value) -> Reaction {
    Reaction::json(json!({ "reply": seqs(turn) }))
}

/// A message that its producer has numbered.
pub fn numbered(id: &str, seq: Seq) -> Value {
    json!({ "conversationId": id, "seq": seq, "body": { "n": seq } })
}

pub fn ids(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|n| format!("{prefix}{n}")).collect()
}

pub fn column(items: &[Value], field: &str) -> Vec<Value> {
    items.iter().map(|item| item[field].clone()).collect()
}

/// The first and last seq of a gap, a turn or the like.
pub fn range_of(item: &Value) -> (Seq, Seq) {
    (number(&item["fromSeq"]), number(&item["toSeq"]))
}

pub fn ranges(json: &Value) -> Vec<(Seq, Seq)> {
    list(json).iter().map(range_of).collect()
}

/// Fails unless `actual` has each field of `expected`.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[name], value, "{name} of {actual}");
    }
}

/// A time of the API's, in milliseconds.
pub fn millis(time: &Value) -> i64 {
    let at = OffsetDateTime::parse(text(time), &Rfc3339).unwrap();
    (at.unix_timestamp_nanos() / 1_000_000) as i64
}

/// The milliseconds from each time to the next.
pub fn intervals(times: impl IntoIterator<Item = i64>) -> Vec<i64> {
    Vec::from_iter(times).windows(2).map(|pair| pair[1] - pair[0]).collect()
}

impl Deref for Stage {
    type Target = Rc<World>;

    fn deref(&self) -> &Rc<World> {
        &self.0
    }
}

impl Stage {
    /// Appends a message to be stamped, and returns its seq.
    pub async fn say(&self, id: &str) -> Seq {
        number(&self.post("/v1/messages", json!({ "conversationId": id })).await["seq"])
    }

    /// Appends one message for each id, all together.
    pub async fn say_in(&self, ids: &[impl AsRef<str>]) {
        for batch in ids.chunks(1_000) {
            let envelopes = batch.iter().map(|id| json!({ "conversationId": id.as_ref() }));
            self.api().append_all(envelopes.collect()).await;
        }
    }

    /// Appends `count` messages to be stamped, all together.
    pub async fn say_many(&self, id: &str, count: usize) {
        self.say_in(&vec![id; count]).await;
    }

    /// Appends these seqs together.
    pub async fn arrive(&self, id: &str, seqs: &[Seq]) {
        self.api().append_all(seqs.iter().map(|&seq| numbered(id, seq)).collect()).await;
    }

    /// The call must succeed.
    pub async fn get(&self, target: &str) -> Value {
        self.api().get(target).await.ok()
    }

    /// The call must succeed.
    pub async fn post(&self, target: &str, content: Value) -> Value {
        self.api().post(target, content).await.ok()
    }

    /// The call must succeed.
    pub async fn list(&self, target: &str) -> Vec<Value> {
        list(&self.get(target).await["items"]).to_vec()
    }

    pub async fn conversation(&self, id: &str) -> Value {
        self.get(&conversation_path(id)).await
    }

    pub async fn stream(&self, name: &str) -> Value {
        self.list("/v1/streams").await.into_iter().find(|it| it["name"] == name).unwrap()
    }

    pub async fn transcript(&self, id: &str) -> Vec<Value> {
        self.list(&format!("{}/turns", conversation_path(id))).await
    }

    /// The status of each of a conversation's `turns` or `messages`.
    pub async fn statuses(&self, id: &str, of: &str) -> Vec<Value> {
        column(&self.list(&format!("{}/{of}", conversation_path(id))).await, "status")
    }

    /// The first and last seq of each gap.
    pub async fn gaps(&self) -> Vec<(Seq, Seq)> {
        self.list("/v1/gaps").await.iter().map(range_of).collect()
    }

    pub async fn alert_kinds(&self) -> Vec<String> {
        self.list("/v1/alerts").await.iter().map(|it| text(&it["kind"]).into()).collect()
    }

    pub async fn claim(&self, fields: Value) -> Vec<Value> {
        list(&self.post("/v1/turns/claim", fields).await["turns"]).to_vec()
    }

    pub async fn claim_one(&self) -> Value {
        self.claim(json!({ "waitMs": 5 * SECOND })).await.pop().expect("no turn came")
    }

    /// Calls one of a turn's routes, with its token if it has one.
    pub async fn act(&self, turn: &Value, action: &str, mut fields: Value) -> Reply {
        if let Some(token) = turn.get("token") {
            fields["token"] = token.clone();
        }
        self.api().post(&format!("/v1/turns/{}/{action}", text(&turn["id"])), fields).await
    }

    /// Every seq that the handler has been given, in order.
    pub fn delivered(&self, id: &str) -> Vec<Seq> {
        self.handler.turns(id).concat()
    }

    /// One field of each turn that the handler has been given.
    pub fn given(&self, id: &str, field: &str) -> Vec<Value> {
        self.handler.calls_for(id).iter().map(|call| call.data[field].clone()).collect()
    }

    /// From now on, errors in the log do not fail the test.
    pub fn expect_errors(&self) {
        self.has_had_faults.set(true);
    }

    pub fn set_database_down(&self, is_down: bool) {
        self.expect_errors();
        self.main.is_down.set(is_down);
    }

    pub fn deploy(&self, changes: &[(&'static str, &str)]) {
        self.expect_errors();
        self.main.deploy(self, changes);
    }

    /// Runs `task` beside the test.
    pub fn meanwhile<T: 'static>(
        &self,
        task: impl AsyncFnOnce(&Self) -> T + 'static,
    ) -> impl Future<Output = T> {
        let stage = self.clone();
        let output = self.start(async move |_| task(&stage).await);
        async { output.await.unwrap() }
    }
}
