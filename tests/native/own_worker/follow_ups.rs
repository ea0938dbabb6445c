//! `emit`.

use serde_json::{Value, json};

use super::shop;
use crate::tests::sim::shop::{APPLIES, HANDLES};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND};

fn emitting(n: i64, stream: &str, delay: impl Into<Value>) -> Value {
    json!({ "k": "k", "n": n, "emit": [stream, "target", { "n": n }, delay.into()] })
}

#[test]
fn a_delayed_event_is_numbered_when_its_time_comes() {
    for code in [APPLIES, HANDLES] {
        shop(&[("o", code), ("f", code)], &[], async |stage| {
            stage
                .send(json!([
                    emitting(1, "f", "30m"),
                    emitting(2, "f", Value::Null),
                    emitting(3, "f", "0")
                ]))
                .await;
            assert_eq!(stage.rows("f", "target"), [2, 3]);
            assert_eq!(stage.stream("f").await["delayedEvents"], 1);
            assert_eq!(stage.list("/v1/streams/f/upcoming").await[0]["source"], "o:k");
            stage.main.evict(stage);
            stage.sleep(30 * MINUTE - SECOND).await;
            assert_eq!(stage.rows("f", "target"), [2, 3]);
            stage.sleep(SECOND).await;
            assert_eq!(stage.rows("f", "target"), [2, 3, 1]);
        });
    }
}

#[test]
fn what_cannot_be_emitted_fails_its_source_and_says_why() {
    for (stream, delay, cause) in
        [("o", "0", "sender's numbers"), ("nowhere", "0", "no stream"), ("f", "400d", "a year")]
    {
        shop(&[("o", APPLIES), ("f", APPLIES)], &[], async |stage| {
            stage.send(emitting(1, stream, delay)).await;
            let error = stage.conversation("o:k").await["turn"]["lastError"].to_string();
            assert!(error.contains(cause) && stage.rows("o", "k").is_empty(), "{error}");
        });
    }
}

#[test]
fn an_erase_of_the_source_or_the_target_removes_a_delayed_event() {
    for id in ["o:k", "f:target"] {
        shop(
            &[("o", APPLIES), ("f", APPLIES)],
            &[("INORDER_DATABASES", "DB,DB_1,DB_2")],
            async |stage| {
                stage.send(emitting(1, "f", "30m")).await;
                stage.api().delete(&format!("/v1/conversations/{id}")).await.ok();
                stage.sleep(HOUR).await;
                assert!(stage.rows("f", "target").is_empty());
            },
        );
    }
}

#[test]
fn a_release_costs_no_more_beside_a_hundred_thousand_delayed_events() {
    let [few, many] = [100, 100_000].map(|waiting| {
        let mut steps = 0;
        let settings = [("SWEEP_INTERVAL", "1h"), ("BACKLOG_ALERT", "0")];
        shop(&[("o", APPLIES), ("f", APPLIES)], &settings, async |stage| {
            stage.send(emitting(1, "f", "20s")).await;
            let others = format!(
                "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {waiting})
                 INSERT INTO inorder_follow_ups (due_at, source, conversation, idempotency_key, body)
                 SELECT {} + i, 'o:k', 'f:' || i, i, '{{}}' FROM n",
                stage.now() + HOUR
            );
            stage.main.database.connection.execute_batch(&others).unwrap();
            stage.sleep(19 * SECOND).await;
            stage.main.database.steps.set(0);
            stage.sleep(2 * SECOND).await;
            steps = stage.main.database.steps.get();
            assert_eq!(stage.rows("f", "target"), [1]);
        });
        steps
    });
    assert!(many < few * 3 / 2, "{few}, and then {many}");
}
