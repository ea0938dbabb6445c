//! The diagnosis names what is wrong.

use serde_json::json;

use crate::tests::sim::http::{list, text};
use crate::tests::sim::site::Mode::Pull;
use crate::tests::sim::stage::{SECOND, Stage, play};

async fn failing(stage: &Stage) -> Vec<String> {
    let diagnosis = stage.get("/v1/diagnosis").await;
    let failed = list(&diagnosis["checks"]).iter().filter(|check| check["ok"] == false);
    failed
        .inspect(|it| assert!(it["remedy"].is_string()))
        .map(|it| text(&it["name"]).into())
        .collect()
}

#[test]
fn each_fault_fails_its_own_check() {
    let faults = [
        ("", None),
        ("DROP TABLE inorder_guard; CREATE TABLE inorder_guard (failed)", Some("guard")),
        ("DROP TABLE inorder_counts", Some("schema")),
        ("DROP INDEX inorder_gaps_missing", Some("schema")),
        ("INSERT INTO inorder_streams (name, paused) VALUES ('default', 1)", Some("streams")),
    ];
    for (sql, check) in faults {
        play(Pull, &[], async |stage| {
            stage.expect_errors();
            stage.main.database.connection.execute_batch(sql).unwrap();
            assert_eq!(failing(stage).await, Vec::from_iter(check), "{sql}");
            // The simulation notes each statement that SQLite cannot compile.
            assert_eq!(stage.breaches.take().is_empty(), check != Some("schema"));
        });
    }
}

#[test]
fn a_bad_setting_is_named() {
    play(Pull, &[], async |stage| {
        stage.deploy(&[("INORDER_STREAMS", &json!({ "chat": { "lease": "soon" } }).to_string())]);
        assert_eq!(failing(stage).await, ["settings"]);
        assert!(text(&stage.stream("chat").await["fault"]).contains("lease"));
    });
}

#[test]
fn a_queue_that_is_far_behind_fails_the_canary() {
    play(Pull, &[("CANARY_INTERVAL", "2s")], async |stage| {
        stage.queue.lag.set(60 * SECOND);
        stage.main.ping(stage).await;
        stage.sleep(10 * SECOND).await;
        assert_eq!(failing(stage).await, ["canary"]);
    });
}

#[test]
fn the_canary_is_sent_afresh_though_the_last_one_came_back() {
    play(Pull, &[("CANARY_INTERVAL", "1h")], async |stage| {
        assert_eq!(failing(stage).await, [""; 0]);
        stage.queue.lag.set(60 * SECOND);
        assert_eq!(failing(stage).await, ["canary"]);
    });
}

#[test]
fn a_full_database_fails_the_check_of_writes() {
    play(Pull, &[], async |stage| {
        stage.expect_errors();
        stage.main.database.connection.execute_batch("PRAGMA max_page_count = 1").unwrap();
        let message = json!({ "conversationId": "c", "body": "x".repeat(100_000) });
        assert_eq!(stage.api().post("/v1/messages", message).await.code(), "database_full");
        assert_eq!(failing(stage).await, ["writes"]);
    });
}
