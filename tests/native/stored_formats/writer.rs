//! Writes a release's fixture: a database with a conversation in every state.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use super::{Release, checksums, config, root};
use crate::tests::sim::database::Database;
use crate::tests::sim::executor::EPOCH;
use crate::tests::sim::http::{conversation_path, text};
use crate::tests::sim::queue;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::stage::{SECOND, Stage, ids, play_under};

/// How far the clock has run when the answers are taken.
pub const DURATION: i64 = 20_000;

const STREAMS: &str = r#"{
  "sms": {"onNewMessage": "restart"},
  "shop": {},
  "counted": {"keyPath": "/k", "seqPath": "/n"},
  "held": {"keyPath": "/k", "orderByPath": "/t", "reorderWindow": "1h"},
  "stale": {"keyPath": "/k", "orderByPath": "/t", "reorderWindow": "0", "onStale": "deliver"},
  "hook": {"handlerUrl": "https://handler.example/", "retryDelays": "0,forever"}
}"#;

const LISTS: [&str; 6] =
    ["conversations", "gaps", "rejects", "alerts", "turns?status=failed", "turns?status=retrying"];

/// One is always empty, and the other only saves counting.
const MAY_BE_EMPTY: [&str; 2] = ["inorder_guard", "inorder_counts"];

#[test]
#[ignore = "writes files"]
fn write_fixture() {
    let Ok(version) = std::env::var("INORDER_WRITE_FIXTURE") else { panic!("name the version") };
    let (release, dump) = fixture();
    let folder = root().join(version);
    fs::create_dir(&folder).expect("a released fixture is never written again");
    fs::write(folder.join("database.sql"), dump).unwrap();
    fs::write(folder.join("release.json"), format!("{:#}\n", json!(release))).unwrap();
}

/// What this version would leave, and the dump of its database.
pub fn fixture() -> (Release, String) {
    play_under(&config(STREAMS), 0, async |stage| {
        fill_orders(stage).await;
        fill_streams(stage).await;
        let running = fill(stage).await;
        stage.sleep(EPOCH + DURATION - stage.now()).await;
        let answers = answers(stage).await;
        hold_an_event(stage).await;
        let release =
            Release { migrations: checksums(), streams: STREAMS.into(), running, answers };
        (release, dump(&stage.main.database))
    })
}

/// A delayed follow-up, a rebuild, a stopped key, and an erased, a held and a stale event.
async fn fill_orders(stage: &Stage) {
    let body = json!({ "n": 1, "emit": ["shop", "k", { "n": 2 }, "1h"] });
    stage.post("/v1/messages", json!({ "conversationId": "shop:k", "body": body })).await;
    stage.post("/v1/streams/shop/rebuild", json!({})).await;
    stage.post("/v1/streams/stale/pause", json!({})).await;
    stage.post("/v1/streams/held/messages", json!({ "k": "erased", "t": 1 })).await;
    stage.api().delete("/v1/conversations/held:erased").await.ok();
    for (stream, t) in [("counted", 0), ("held", 1), ("stale", 2), ("stale", 1)] {
        stage
            .post(&format!("/v1/streams/{stream}/messages"), json!({ "k": "k", "n": 0, "t": t }))
            .await;
    }
}

/// Leaves both streams paused, so that nothing in them moves when the fixture is opened.
async fn fill_streams(stage: &Stage) {
    stage.say("sms:superseded").await;
    stage.claim_one().await;
    stage.say("sms:superseded").await;
    stage.claim_one().await;
    stage.post("/v1/conversations/sms%3Asuperseded/cancel", json!({})).await;

    stage.say("sms:skipped").await;
    let turn = stage.claim_one().await;
    stage.act(&turn, "fail", json!({ "permanent": true })).await.ok();
    stage.act(&json!({ "id": turn["id"] }), "skip", json!({})).await.ok();

    stage.arrive("sms:dismissed", &[2]).await;
    stage.act(&stage.claim_one().await, "complete", json!({})).await.ok();
    stage.post("/v1/gaps/dismiss", json!({})).await;

    stage.say("sms:parked").await;
    stage.expect_errors();
    stage.main.database.refuse("sms:parked");
    stage.api().post("/v1/turns/claim", json!({ "waitMs": SECOND })).await;

    stage.handler.always(Reaction::status(503));
    stage.say_in(&ids("hook:", 3)).await;
    stage.sleep(SECOND).await;
    for name in ["sms", "hook"] {
        stage.post(&format!("/v1/streams/{name}/pause"), json!({})).await;
    }
}

/// An event waits whole while its stream's settings cannot be read.
async fn hold_an_event(stage: &Stage) {
    let mut streams: Value = serde_json::from_str(STREAMS).unwrap();
    streams["events"] = json!({ "queue": "inorder", "keyPath": "not a pointer" });
    stage.deploy(&[("INORDER_STREAMS", &streams.to_string())]);
    queue::send(stage, json!({ "order": 1 }).to_string());
    stage.sleep(200).await;
}

/// Returns the turn that is left running.
async fn fill(stage: &Stage) -> Value {
    let api = stage.api();
    let start = async |envelope: Value| {
        api.append_all(envelope).await;
        let claim = json!({ "waitMs": 5_000, "worker": "w" });
        api.post("/v1/turns/claim", claim).await.ok()["turns"][0].take()
    };
    let end = async |turn: Value, action: &str, fields: Value| {
        stage.act(&turn, action, fields).await.ok();
    };

    let first = json!({ "conversationId": "chat", "idempotencyKey": "k1", "body": "one?" });
    end(start(first).await, "complete", json!({ "reply": "one" })).await;
    let kept_apart = json!({ "conversationId": "long", "body": "b".repeat(1_000) });
    end(start(kept_apart).await, "complete", json!({ "reply": "r".repeat(1_000) })).await;
    let running = start(json!({ "conversationId": "chat", "body": "two?" })).await;
    for (id, permanent) in [("retrying", false), ("failed", true), ("erased", true)] {
        let turn = start(json!({ "conversationId": id, "body": { "text": "it's 😀" } })).await;
        end(turn, "fail", json!({ "error": "broken", "permanent": permanent })).await;
    }
    api.delete("/v1/conversations/erased").await.ok();
    end(start(json!({ "conversationId": "late", "seq": 2 })).await, "complete", json!({})).await;
    api.append_all(json!([
        { "conversationId": "late", "seq": 1 },
        { "conversationId": "blocked", "seq": 3 },
        { "conversationId": "paused" },
        { "conversationId": "log", "deliver": false },
        { "conversationId": "log", "parentSeq": 1 },
        { "conversationId": "log", "parentSeq": 1 },
    ]))
    .await;
    api.post("/v1/conversations/paused/pause", json!({})).await.ok();
    api.post("/v1/conversations/log/lock", json!({ "leaseMs": 60_000 })).await.ok();
    queue::send(stage, "not JSON".into());
    running
}

async fn answers(stage: &Stage) -> BTreeMap<String, Value> {
    let mut targets = LISTS.map(|list| format!("/v1/{list}")).to_vec();
    for conversation in stage.list("/v1/conversations").await {
        let path = conversation_path(text(&conversation["conversationId"]));
        targets.extend(["messages", "turns", "leaves"].map(|list| format!("{path}/{list}")));
    }
    let mut answers = BTreeMap::new();
    for target in targets {
        answers.insert(target.clone(), stage.get(&target).await);
    }
    // The rest of what is said of a stream follows the clock and the defaults.
    let lasting = |it: &Value| json!({ "name": it["name"], "state": it["state"], "heldSince": it["heldSince"] });
    let streams: Value = stage.list("/v1/streams").await.iter().map(lasting).collect();
    answers.insert("/v1/streams".into(), json!({ "items": streams }));
    answers
}

fn dump(database: &Database) -> String {
    let own = "FROM sqlite_schema WHERE name LIKE 'inorder%'";
    let mut statements = database.column::<String>(&format!("SELECT sql {own}"));
    for table in database.column::<String>(&format!("SELECT name {own} AND type = 'table'")) {
        let columns: Vec<String> = database
            .column(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')"));
        let values = columns.join(" || ', ' || ");
        let inserts =
            format!("SELECT 'INSERT INTO {table} VALUES (' || {values} || ')' FROM {table}");
        let rows = database.column::<String>(&inserts);
        assert!(!rows.is_empty() || MAY_BE_EMPTY.contains(&&*table), "nothing is put in {table}");
        statements.extend(rows);
    }
    statements.join(";\n") + ";\n"
}
