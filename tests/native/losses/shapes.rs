//! Events in their sender's own shape.

use serde_json::{Value, json};

use super::{Offer, column};
use crate::tests::sim::http::text;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::{Mode::Binding, SOURCE_URL};
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, numbered, play};

pub(super) const STREAMS: &str = r#"{
    "orders": { "queue": ["o", "o-dead"], "keyPath": "/order/id", "seqPath": "/version" },
    "chat": { "queue": "c", "keyPath": "/from", "idPath": "/id" },
    "files": { "queue": "f", "keyPath": "/a~1b/0/m~0n" },
    "rows": { "queue": "r", "keyPath": "/0" }
}"#;

pub(super) fn with_streams(test: impl AsyncFnOnce(&Stage)) {
    play(Binding, &[("INORDER_STREAMS", STREAMS)], test);
}

pub(super) fn order(id: impl Into<Value>, version: impl Into<Value>) -> Value {
    json!({ "order": { "id": id.into() }, "version": version.into() })
}

#[test]
fn numbered_events_are_put_in_order_and_are_their_own_bodies() {
    with_streams(async |stage| {
        stage.take("o", [json!([order(7, 3), order("7", "2")]), order(7, 3)]).await;
        stage.take("o-dead", [order(7, 1)]).await;
        assert_eq!(stage.delivered("orders:7"), [1, 2, 3]);
        assert_eq!(stage.stored("orders:7", "body").await[1], order("7", "2"));
        assert_eq!(stage.rows_in("rejects"), 0);
    });
}

#[test]
fn an_event_without_a_seq_is_deduped_by_its_id_whatever_its_body() {
    with_streams(async |stage| {
        let said = |id: &str, tries| json!({ "from": "ann", "id": id, "tries": tries });
        let long = "x".repeat(300);
        stage.take("c", [said("b", 1), said("a", 1), said("b", 2), said(&long, 1)]).await;
        stage.take("c", [said("a", 2), said(&long, 2)]).await;
        let bodies = stage.stored("chat:ann", "body").await;
        assert_eq!(bodies, [said("b", 1), said("a", 1), said(&long, 1)]);
        assert_eq!(stage.rows_in("rejects"), 0);
    });
}

#[test]
fn without_an_id_it_is_deduped_by_the_queue_messages_id() {
    with_streams(async |stage| {
        let event = json!({ "a/b": [{ "m~n": "k" }] });
        let offers = [event.clone(), json!([event, event])].map(|it| stage.offer(it.to_string()));
        stage.take_offers("f", &offers).await;
        stage.take_offers("f", &offers).await;
        assert_eq!(stage.delivered("files:k"), [1, 2, 3]);
    });
}

#[test]
fn an_array_is_one_event_where_the_path_starts_with_an_index() {
    with_streams(async |stage| {
        stage.take("r", [json!(["k", 1])]).await;
        assert_eq!(stage.stored("rows:k", "body").await, [json!(["k", 1])]);
    });
}

#[test]
fn an_event_that_lacks_a_value_is_a_reject_or_a_422_that_names_the_path() {
    for (stream, queue, event, path) in [
        ("orders", "o", json!({ "version": 1 }), "/order/id"),
        ("orders", "o", order("", 1), "/order/id"),
        ("orders", "o", order(json!({}), 1), "/order/id"),
        ("orders", "o", order("x".repeat(256), 1), "/order/id"),
        ("orders", "o", order("k", Value::Null), "/version"),
        ("orders", "o", order("k", 1.5), "/version"),
        ("chat", "c", json!({ "from": "k" }), "/id"),
        ("chat", "c", json!("text"), "/from"),
    ] {
        with_streams(async |stage| {
            stage.take(queue, [&event]).await;
            let rejects = stage.list(&format!("/v1/rejects?stream={stream}")).await;
            assert_eq!(rejects[0]["payload"], event);
            assert!(text(&rejects[0]["message"]).starts_with(&format!("`{path}` ")), "{rejects:?}");
            let reply = stage.api().post(&format!("/v1/streams/{stream}/messages"), event).await;
            assert_eq!((reply.status, text(&reply.json["field"])), (422, path));
        });
    }
}

#[test]
fn a_long_number_is_a_key_only_if_it_has_not_been_rounded() {
    with_streams(async |stage| {
        let event = |id: &str| format!(r#"{{"order": {{"id": {id}}}, "version": 1}}"#);
        let rounded = |id| Offer { is_rounded: true, ..stage.offer(event(id)) };
        let exact = stage.offer(event("123456789012345678901"));
        let ids = ["9007199254740991", "9007199254740992", "-1e+21", r#""9007199254740993""#];
        stage.take_offers("o", &[&[exact], &ids.map(rounded)[..]].concat()).await;
        assert_eq!(stage.post("/v1/rejects/retry", json!({})).await["count"], 0);

        let kept = column(&stage.list("/v1/conversations").await, "conversationId");
        let keys = ["123456789012345678901", "9007199254740991", "9007199254740993"];
        assert_eq!(kept, keys.map(|key| format!("orders:{key}")));
        let reasons = column(&stage.rejects().await, "message");
        assert!(reasons.len() == 2 && reasons.iter().all(|it| text(it).contains("rounded")));
    });
}

#[test]
fn a_reject_is_corrected_as_an_event_or_as_an_envelope() {
    with_streams(async |stage| {
        stage.take("o", [order("k", "one"), order("k", "two")]).await;
        let rejects = stage.rejects().await;
        assert_eq!(column(&rejects, "conversationId"), ["orders:k"; 2]);
        for (reject, envelope) in rejects.iter().zip([order("k", 1), numbered("orders:k", 2)]) {
            let target = format!("/v1/rejects/{}/retry", text(&reject["id"]));
            stage.post(&target, json!({ "envelope": envelope })).await;
        }
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("orders:k"), [1, 2]);
    });
}

#[test]
fn events_that_came_before_their_stream_existed_can_be_retried() {
    play(Binding, &[], async |stage| {
        stage.take("o", [order("k", 2), order("k", 1)]).await;
        stage.deploy(&[("INORDER_STREAMS", STREAMS)]);
        assert_eq!(stage.post("/v1/rejects/retry", json!({})).await["count"], 2);
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("orders:k"), [1, 2]);
    });
}

#[test]
fn events_that_take_long_to_read_back_are_not_taken_for_lost() {
    play(Binding, &[("INORDER_STREAMS", STREAMS), ("GAP_TIMEOUT", "1s")], async |stage| {
        stage.deploy(&[("INORDER_STREAMS", &STREAMS.replace("/version", "version"))]);
        stage.take("o", (2..=3_000).chain([1]).map(|version| order("k", version))).await;
        stage.deploy(&[("INORDER_STREAMS", STREAMS)]);
        stage.sleep(MINUTE).await;
        assert_eq!(stage.gaps().await, []);
        assert_eq!(stage.delivered("orders:k"), Vec::from_iter(1..=3_000));
    });
}

#[test]
fn events_that_wait_behind_those_of_another_queue_are_not_taken_for_lost() {
    play(Binding, &[("INORDER_STREAMS", STREAMS), ("GAP_TIMEOUT", "1s")], async |stage| {
        stage.deploy(&[("INORDER_STREAMS", "{")]);
        stage.take("c", (1..=3_000).map(|id| json!({ "from": "ann", "id": id }))).await;
        stage.take("o", [order("k", 1)]).await;
        stage.deploy(&[("INORDER_STREAMS", STREAMS)]);
        stage.take("o", [order("k", 2)]).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.gaps().await, []);
        assert_eq!(stage.delivered("orders:k"), [1, 2]);
    });
}

#[test]
fn a_source_may_answer_with_events_or_with_envelopes() {
    play(Binding, &[("INORDER_STREAMS", STREAMS), ("GAP_SOURCE_URL", SOURCE_URL)], async |stage| {
        let messages = [order("k", 1), numbered("orders:k", 2), order("other", 1)];
        stage.source.always(Reaction::json(json!({ "messages": messages })));
        stage.take("o", [order("k", 3)]).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.delivered("orders:k"), [1, 2, 3]);
        assert_eq!(stage.rows_in("conversations"), 1);
    });
}

#[test]
fn the_settings_in_force_include_the_queues_and_the_paths() {
    with_streams(async |stage| {
        let settings = &stage.stream("orders").await["settings"];
        assert_eq!([&settings["queue"], &settings["keyPath"]], ["o,o-dead", "/order/id"]);
    });
}
