//! Rejects that retry themselves.

use serde_json::{Value, json};

use super::shapes::{STREAMS, order, with_streams};
use super::{column, stray};
use crate::tests::sim::stage::{MINUTE, Stage, numbered};

impl Stage {
    fn misspell(&self, right: &str, wrong: &str) {
        self.deploy(&[("INORDER_STREAMS", &STREAMS.replace(right, wrong))]);
    }

    fn correct(&self) {
        self.deploy(&[("INORDER_STREAMS", STREAMS)]);
    }
}

fn said(id: i64) -> Value {
    json!({ "from": "ann", "id": id })
}

#[test]
fn events_that_wait_for_a_setting_are_counted_and_listed_and_go_on_by_themselves() {
    for (right, wrong, stream) in [
        ("/order/id", "order.id", "orders"),
        ("/version", "version", "orders"),
        ("seqPath", "sequencePath", "orders"),
        ("keyPath\": \"/order", "keyPat\": \"/order", "orders"),
        ("queue\": [", "queu\": [", "default"),
        ("\"orders\": {", "\"orders\" {", "default"),
    ] {
        with_streams(async |stage| {
            stage.misspell(right, wrong);
            // More than one step reads back.
            stage.take("o", (1..=150).rev().map(|version| order("k", version))).await;
            stage.sleep(5 * MINUTE).await;
            assert_eq!(stage.get("/v1/stats").await["rejects"], 150, "{wrong}");
            let first = &stage.list(&format!("/v1/rejects?stream={stream}")).await[0];
            assert_eq!(
                [&first["code"], &first["payload"]],
                [&json!("misconfigured"), &order("k", 150)]
            );
            assert!(stage.alert_kinds().await.contains(&"reject".into()));

            stage.correct();
            stage.sleep(MINUTE).await;
            assert_eq!(stage.delivered("orders:k"), Vec::from_iter(1..=150), "{wrong}");
            assert_eq!(stage.rows_in("rejects"), 0);
        });
    }
}

#[test]
fn a_held_message_that_the_queue_delivers_again_is_stored_once() {
    with_streams(async |stage| {
        let offers = [stage.offer(json!({ "a/b": [{ "m~n": "k" }] }).to_string())];
        stage.misspell("\"files\": {", "\"files\": { \"gapTimout\": \"1s\",");
        stage.take_offers("f", &offers).await;
        stage.take_offers("f", &offers).await;
        assert_eq!(stage.rows_in("rejects"), 1);
        stage.correct();
        stage.sleep(MINUTE).await;
        stage.take_offers("f", &offers).await;
        assert_eq!(stage.delivered("files:k"), [1]);
    });
}

#[test]
fn a_held_message_that_turns_out_to_be_bad_waits_for_a_person() {
    with_streams(async |stage| {
        stage.misspell("/version", "version");
        stage
            .take("o", ["not JSON".into(), json!([order("k", 1), order("k", "two")]).to_string()])
            .await;
        stage.correct();
        stage.sleep(MINUTE).await;
        assert_eq!(stage.delivered("orders:k"), [1]);
        let rejects = stage.rejects().await;
        assert_eq!(column(&rejects, "code"), ["invalid_json", "invalid_field"]);
    });
}

#[test]
fn a_bad_setting_holds_no_message_that_has_a_sound_envelope() {
    with_streams(async |stage| {
        stage.misspell("/version", "version");
        stage.take("inorder", [json!([numbered("c", 1), stray("c", 2)])]).await;
        assert_eq!(stage.delivered("c"), [1]);
    });
}

#[test]
fn an_erase_is_an_error_while_held_messages_may_be_the_keys() {
    with_streams(async |stage| {
        stage.take("o", [order("k", 1)]).await;
        stage.take("c", [said(1)]).await;
        stage.misspell("/version", "version");
        stage.take("o", [order("k", 2), order("new", 1)]).await;
        for id in ["orders%3Ak", "orders%3Ak?forget=true", "orders%3Anew"] {
            let answer = stage.api().delete(&format!("/v1/conversations/{id}")).await;
            assert_eq!(answer.code(), "wrong_state", "{id}");
        }
        stage.api().delete("/v1/conversations/chat%3Aann").await.ok();

        stage.correct();
        stage.sleep(MINUTE).await;
        stage.api().delete("/v1/conversations/orders%3Ak").await.ok();
        assert!(stage.stored("orders:k", "seq").await.is_empty());
    });
}
