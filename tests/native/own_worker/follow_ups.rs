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
