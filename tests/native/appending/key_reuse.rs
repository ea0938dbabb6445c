//! A provider's retry may have the same idempotency key and another body.

use serde_json::{Value, json};

use crate::tests::sim::http::text;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{SECOND, play};

fn keyed(id: &str, sent_at: i64) -> Value {
    json!({ "conversationId": id, "idempotencyKey": "k", "body": { "sentAt": sent_at } })
}

#[test]
fn by_default_it_is_a_conflict_that_names_the_first_seq_and_the_setting() {
    play(Binding, &[], async |stage| {
        stage.say("c").await;
        stage.post("/v1/messages", keyed("c", 1)).await;
        let refusal = stage.api().post("/v1/messages", keyed("c", 2)).await;
        assert_eq!((refusal.status, refusal.code()), (409, "idempotency_conflict"));
        assert_eq!(refusal.json["seq"], 2);
        assert!(text(&refusal.json["detail"]).contains("ON_KEY_REUSE"), "{refusal:?}");
    });
}

#[test]
fn as_a_duplicate_only_the_first_body_is_delivered() {
    play(Binding, &[("ON_KEY_REUSE", "duplicate")], async |stage| {
        let together = stage.api().append_all(json!([keyed("c", 1), keyed("c", 2)])).await;
        let later = stage.post("/v1/messages", keyed("c", 3)).await;
        for receipt in [&together[1], &later] {
            assert_eq!((text(&receipt["status"]), &receipt["seq"]), ("duplicate", &json!(1)));
        }
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("c"), [1]);
        assert_eq!(stage.handler.calls()[0].data["messages"][0]["body"]["sentAt"], 1);
    });
}

#[test]
fn each_stream_has_its_own_rule() {
    play(
        Binding,
        &[("INORDER_STREAMS", r#"{"sms": {"onKeyReuse": "duplicate"}}"#)],
        async |stage| {
            for (id, code) in [("sms:1", "ok"), ("other", "idempotency_conflict")] {
                stage.post("/v1/messages", keyed(id, 1)).await;
                assert_eq!(stage.api().post("/v1/messages", keyed(id, 2)).await.code(), code);
            }
        },
    );
}
