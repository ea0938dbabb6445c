//! `emit`.

use serde_json::{Value, json};

use super::shop;
use crate::model::ConversationId;
use crate::placement::begin_permit;
use crate::tests::sim::shop::{APPLIES, HANDLES};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, ids};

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

#[test]
fn one_that_is_on_its_way_does_not_land_after_an_erase() {
    for code in [APPLIES, HANDLES] {
        shop(&[("o", APPLIES), ("f", code)], &[], async |stage| {
            stage.send(emitting(1, "f", "20s")).await;
            stage.main.hold.set(Some(("INSERT INTO inorder_messages", 5 * SECOND)));
            stage.sleep(22 * SECOND).await;
            assert!(stage.main.hold.get().is_none());
            stage.api().delete("/v1/conversations/f:target").await.ok();
            stage.sleep(MINUTE).await;
            assert!(stage.rows("f", "target").is_empty());
            assert_eq!(stage.stream("f").await["emittedEvents"], 0);
            stage.api().delete("/v1/conversations/f:target?forget=true").await.ok();
        });
    }
}

#[test]
fn an_event_that_its_stream_cannot_order_fails_its_source() {
    shop(&[("o", APPLIES), ("v", APPLIES)], &[], async |stage| {
        stage.post("/v1/streams/o/messages", emitting(1, "v", "0")).await;
        stage.sleep(SECOND).await;
        let error = stage.conversation("o:k").await["turn"]["lastError"].to_string();
        assert!(error.contains("`/t` has no value") && stage.rows("o", "k").is_empty(), "{error}");
    });
}

/// A key of the stream `f` that lives in this one of two databases.
fn key_in(database: usize) -> String {
    let is_there = |key: &String| {
        begin_permit(&ConversationId::new(&format!("f:{key}")).unwrap(), database, 2) > 0
    };
    ids("k", 9).into_iter().find(is_there).unwrap()
}

#[test]
fn a_database_that_hangs_is_not_waited_for_again_at_each_step() {
    shop(&[("f", APPLIES)], &[("INORDER_DATABASES", "DB,DB_1")], async |stage| {
        let (up, down) = (key_in(0), key_in(1));
        stage.get("/healthz").await;
        let due = format!(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5001)
             INSERT INTO inorder_follow_ups (due_at, source, conversation, idempotency_key, body)
             SELECT 0, 'o:k', iif(i = 1, 'f:{down}', 'f:{up}'), i, json_object('n', i) FROM n"
        );
        stage.main.database.connection.execute_batch(&due).unwrap();
        stage.expect_errors();
        let mut counts = Vec::new();
        for _ in 0..100 {
            stage.main.d1("DB_1").hold.set(Some(("INSERT INTO inorder_messages", HOUR)));
            stage.sleep(SECOND).await;
            counts.push(stage.rows("f", &up).len());
        }
        let seconds_taken = counts.iter().filter(|count| (1..5_000).contains(*count)).count();
        assert!(counts.ends_with(&[5_000]) && seconds_taken < 30, "{counts:?}");
    });
}

#[test]
fn more_than_a_step_of_them_for_a_database_that_is_down_hold_up_none_for_another() {
    shop(&[("f", APPLIES)], &[("INORDER_DATABASES", "DB,DB_1")], async |stage| {
        let (up, down) = (key_in(0), key_in(1));
        stage.get("/healthz").await;
        let due = format!(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i <= 1500)
             INSERT INTO inorder_follow_ups (due_at, source, conversation, idempotency_key, body)
             SELECT 0, 'o:k', iif(i <= 1500, 'f:{down}', 'f:{up}'), i, json_object('n', i) FROM n"
        );
        stage.main.database.connection.execute_batch(&due).unwrap();
        stage.expect_errors();
        stage.main.d1("DB_1").is_down.set(true);
        stage.sleep(MINUTE).await;
        assert_eq!(stage.rows("f", &up), [1_501]);

        stage.main.d1("DB_1").is_down.set(false);
        stage.sleep(MINUTE).await;
        assert_eq!(stage.rows("f", &down), Vec::from_iter(1..=1_500));
    });
}
