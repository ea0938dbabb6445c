//! Rebuilds.

use serde_json::{Value, json};

use super::{events, shop};
use crate::config::StreamCode;
use crate::tests::sim::shop::{APPLIES, HANDLES};
use crate::tests::sim::stage::{HOUR, MINUTE, Stage};

impl Stage {
    /// Spoils the table first, so that only a rebuild can make it right.
    async fn rebuild(&self, fields: Value) -> Value {
        self.main
            .database
            .connection
            .execute_batch("UPDATE shop SET n = -n WHERE stream = 'o'")
            .unwrap();
        self.post("/v1/streams/o/rebuild", fields).await;
        self.sleep(MINUTE).await;
        self.stream("o").await["rebuild"].take()
    }
}

#[test]
fn every_key_is_made_again_blocked_ones_included_and_nothing_is_emitted() {
    for code in [APPLIES, HANDLES] {
        shop(&[("o", code), ("f", APPLIES)], &[], async |stage| {
            stage.send(json!({ "k": "a", "n": 1, "emit": ["f", "a", { "n": 1 }, null] })).await;
            stage
                .send(
                    [events("gap", [1, 2, 4]), events("failed", [1]), events("long", 1..=1_500)]
                        .concat(),
                )
                .await;
            stage.send(json!({ "k": "failed", "n": 2, "bad": "throws" })).await;
            stage.sleep(HOUR).await;

            let rebuild = stage.rebuild(json!({})).await;
            assert_eq!(
                [&rebuild["state"], &rebuild["keysRebuilt"], &rebuild["eventsApplied"]],
                [&json!("done"), &json!(4), &json!(1_504)]
            );
            let rows = ["a", "gap", "failed", "long"].map(|key| stage.rows("o", key));
            assert_eq!(rows, [vec![1], vec![1, 2], vec![1], Vec::from_iter(1..=1_500)]);
            assert_eq!(stage.rows("f", "a"), [1]);
            assert_eq!(stage.conversation("o:failed").await["state"], "failed");
            assert_eq!(stage.conversation("o:gap").await["state"], "gap");
        });
    }
}

#[test]
fn a_key_whose_early_events_are_gone_is_left_alone_and_listed() {
    for code in [APPLIES, HANDLES] {
        shop(&[("o", code)], &[("RETENTION", "10m")], async |stage| {
            stage.send(events("old", [1])).await;
            stage.sleep(HOUR).await;
            stage.send([events("old", [2]), events("new", [1])].concat()).await;
            let rebuild = stage.rebuild(json!({})).await;
            assert_eq!(rebuild["leftAlone"], json!([{ "key": "old", "reason": "incomplete" }]));
            assert_eq!([stage.rows("o", "old"), stage.rows("o", "new")], [vec![-1, -2], vec![1]]);
        });
    }
}

#[test]
fn one_key_can_be_rebuilt_alone() {
    shop(&[("o", APPLIES)], &[], async |stage| {
        stage.send([events("a", [1]), events("ab", [1])].concat()).await;
        assert_eq!(stage.rebuild(json!({ "key": "a" })).await["key"], "a");
        assert_eq!([stage.rows("o", "a"), stage.rows("o", "ab")], [[1], [-1]]);
        assert_eq!(
            stage.api().post("/v1/streams/o/rebuild", json!({ "key": "b" })).await.status,
            404
        );
    });
}

#[test]
fn a_stream_without_reset_is_refused() {
    shop(&[("o", StreamCode { resets: false, ..APPLIES })], &[], async |stage| {
        assert_eq!(
            stage.api().post("/v1/streams/o/rebuild", json!({})).await.code(),
            "wrong_state"
        );
    });
}

#[test]
fn a_key_whose_event_0_came_before_inorder_is_left_alone() {
    let code = StreamCode { finds_start: true, ..APPLIES };
    shop(&[("o", code)], &[("START_SEQ", "0")], async |stage| {
        stage.shop.starts.replace(Some([("old".into(), 0)].into()));
        stage.send([events("old", [1]), events("new", [0, 1])].concat()).await;
        let rebuild = stage.rebuild(json!({})).await;
        assert_eq!(rebuild["leftAlone"], json!([{ "key": "old", "reason": "incomplete" }]));
        assert_eq!([stage.rows("o", "old"), stage.rows("o", "new")], [vec![-1], vec![0, 1]]);
    });
}

#[test]
fn a_key_that_starts_with_the_last_character_of_unicode_is_rebuilt_too() {
    shop(&[("o", APPLIES)], &[], async |stage| {
        let key = format!("{}x", char::MAX);
        stage.send(events(&key, [1])).await;
        assert_eq!(stage.rebuild(json!({})).await["keysRebuilt"], 1);
    });
}
