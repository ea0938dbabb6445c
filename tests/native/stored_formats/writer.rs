//! Writes a release's fixture: a database with a conversation in every state.

use std::collections::BTreeMap;
use std::fs;
use std::rc::Rc;

use serde_json::{Value, json};

use super::{Release, SETTINGS, checksums, root};
use crate::tests::sim::database::Database;
use crate::tests::sim::executor::EPOCH;
use crate::tests::sim::http::text;
use crate::tests::sim::queue;
use crate::tests::sim::site::Mode;
use crate::tests::sim::world::{Sim, World};

/// How far the clock has run when the database is dumped.
pub const DURATION: i64 = 20_000;

const LISTS: [&str; 6] =
    ["conversations", "gaps", "rejects", "alerts", "turns?status=failed", "turns?status=retrying"];

#[test]
#[ignore = "writes files"]
fn write_fixture() {
    let Ok(version) = std::env::var("INORDER_WRITE_FIXTURE") else { panic!("name the version") };
    let world = Sim::sound(Mode::Pull, SETTINGS);
    let release = world.executor.block_on(async {
        let running = fill(&world).await;
        world.sleep(EPOCH + DURATION - world.now()).await;
        Release { migrations: checksums(), running, answers: answers(&world).await }
    });
    let folder = root().join(version);
    fs::create_dir(&folder).expect("a released fixture is never written again");
    fs::write(folder.join("database.sql"), dump(&world.main.database)).unwrap();
    fs::write(folder.join("release.json"), format!("{:#}\n", json!(release))).unwrap();
}

/// Returns the turn that is left running.
async fn fill(world: &Rc<World>) -> Value {
    let api = world.api();
    let start = async |envelope: Value| {
        api.append_all(envelope).await;
        let claim = json!({ "waitMs": 5_000, "worker": "w" });
        api.post("/v1/turns/claim", claim).await.ok()["turns"][0].take()
    };
    let end = async |turn: Value, action: &str, mut fields: Value| {
        fields["token"] = turn["token"].clone();
        api.post(&format!("/v1/turns/{}/{action}", text(&turn["id"])), fields).await.ok();
    };

    let first = json!({ "conversationId": "chat", "idempotencyKey": "k1", "body": "one?" });
    end(start(first).await, "complete", json!({ "reply": "one" })).await;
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
    queue::send(world, "not JSON".into());
    running
}

async fn answers(world: &Rc<World>) -> BTreeMap<String, Value> {
    let mut targets = LISTS.map(|list| format!("/v1/{list}")).to_vec();
    for conversation in world.api().items("/v1/conversations").await {
        let path = format!("/v1/conversations/{}", text(&conversation["conversationId"]));
        targets.extend(["messages", "turns", "leaves"].map(|list| format!("{path}/{list}")));
    }
    let mut answers = BTreeMap::new();
    for target in targets {
        answers.insert(target.clone(), world.api().get(&target).await.ok());
    }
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
        statements.extend(database.column::<String>(&inserts));
    }
    statements.join(";\n") + ";\n"
}
