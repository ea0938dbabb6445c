//! Retrying and discarding rejects.

use serde_json::{Value, json};

use super::{column, stray};
use crate::tests::sim::http::text;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{SECOND, numbered, play};

#[test]
fn a_correction_of_several_envelopes_is_taken_whole_or_not_at_all() {
    play(Binding, &[], async |stage| {
        stage.take("inorder", ["[oops"]).await;
        let target = format!("/v1/rejects/{}/retry", text(&stage.rejects().await[0]["id"]));
        let retry = async |envelope: Value| {
            stage.api().post(&target, json!({ "envelope": envelope })).await
        };
        assert_eq!(retry(json!([])).await.status, 422);
        assert_eq!(retry(json!([numbered("a", 1), stray("b", 1)])).await.json["index"], 1);
        assert_eq!(
            retry(json!([numbered("a", 1), numbered("b", 0)])).await.code(),
            "seq_before_start"
        );
        assert_eq!([stage.rows_in("rejects"), stage.rows_in("messages")], [1, 0]);

        let answer = retry(json!([numbered("a", 1), { "conversationId": "b" }])).await.ok();
        assert_eq!(
            answer["results"][1],
            json!({ "conversationId": "b", "seq": 1, "status": "stored" })
        );
        assert_eq!([stage.rows_in("rejects"), stage.rows_in("messages")], [0, 2]);
    });
}

#[test]
fn a_bulk_retry_gets_past_more_than_a_step_of_rejects_that_are_still_bad() {
    play(Binding, &[("ON_GAP", "block")], async |stage| {
        let still_bad = Value::from_iter((1..=1_200).map(|seq| stray("bad", seq)));
        let too_far = Value::from_iter((100_001..=101_500).map(|seq| numbered("far", seq)));
        stage.take("inorder", [still_bad, too_far, json!("text")]).await;
        stage.arrive("far", &[5_000]).await;

        let retry = async || stage.post("/v1/rejects/retry", json!({})).await;
        assert_eq!(retry().await, json!({ "count": 1_500, "more": false }));
        assert_eq!(retry().await, json!({ "count": 0, "more": false }));
        assert_eq!([stage.rows_in("rejects"), stage.rows_in("messages")], [1_201, 1_501]);
    });
}

#[test]
fn two_bulk_retries_at_once_append_each_reject_once() {
    play(Binding, &[], async |stage| {
        stage.take("q", (0..20).map(|n| json!({ "key": "k", "n": n }))).await;
        stage.deploy(&[("INORDER_STREAMS", r#"{"s": {"queue": "q", "keyPath": "/key"}}"#)]);
        let retry = || stage.meanwhile(async |it| it.post("/v1/rejects/retry", json!({})).await);
        let (first, second) = (retry(), retry());
        let counts = [first.await, second.await].map(|it| it["count"].as_i64().unwrap());
        stage.sleep(SECOND).await;
        assert_eq!((counts[0] + counts[1], stage.delivered("s:k").len()), (20, 20));
    });
}

#[test]
fn a_bulk_discard_takes_only_what_it_names() {
    play(Binding, &[("INORDER_STREAMS", r#"{"a": {}}"#)], async |stage| {
        stage
            .take("inorder", [stray("x", 1), stray("y", 1), numbered("y", 0), stray("a:1", 1)])
            .await;
        stage.take("inorder", [Value::from_iter((1..=2_500).map(|seq| stray("z", seq)))]).await;
        stage.take("inorder", [json!(1), stray("last", 1)]).await;
        let discard =
            async |fields| stage.post("/v1/rejects/discard", fields).await["count"].take();
        assert_eq!(discard(json!({ "conversationId": "y", "code": "unknown_field" })).await, 1);
        assert_eq!(discard(json!({ "stream": "a" })).await, 1);
        assert_eq!(discard(json!({ "conversationId": "z" })).await, 2_500);

        let through = stage.rejects().await[2]["id"].clone();
        assert_eq!(discard(json!({ "throughId": through })).await, 3);
        assert_eq!(column(&stage.rejects().await, "conversationId"), ["last"]);
    });
}
