//! While a stream's prefix is in doubt, no other stream delivers what may be its own.

use serde_json::json;

use crate::tests::sim::http::text;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, play};

const RIGHT: &str = r#"{"chat": {"prefix": "sms:"}}"#;

#[test]
fn what_a_stream_has_stored_waits_while_its_prefix_is_wrong() {
    for wrong in
        [r#"{"chat": {"prefx": "sms:"}}"#, r#"{"chat": {"prefix": "sms:\u0001"}}"#, r#"{"chat": "#]
    {
        play(Binding, &[("INORDER_STREAMS", RIGHT)], async |stage| {
            stage.say("sms:idle").await;
            stage.sleep(SECOND).await;
            stage.post("/v1/streams/chat/pause", json!({})).await;
            stage.say("sms:waiting").await;

            stage.deploy(&[("INORDER_STREAMS", wrong)]);
            for id in ["sms:idle", "sms:new"] {
                stage.say(id).await;
            }
            stage.sleep(HOUR).await;
            assert_eq!(stage.handler.calls().len(), 1, "{wrong}");
            assert_eq!(stage.get("/v1/stats").await["backlog"], 3, "{wrong}");
            assert_eq!(stage.list("/v1/conversations?state=ready").await.len(), 3, "{wrong}");
            assert_eq!(stage.api().get("/healthz").await.code(), "misconfigured", "{wrong}");
            let streams = stage.list("/v1/streams").await;
            assert!(streams.last().unwrap()["fault"].is_string(), "{wrong}");

            stage.deploy(&[("INORDER_STREAMS", RIGHT)]);
            stage.post("/v1/streams/chat/resume", json!({})).await;
            stage.sleep(MINUTE).await;
            let calls = stage.handler.calls();
            assert_eq!(
                Vec::from_iter(calls.iter().map(|it| text(&it.data["stream"]))),
                ["chat"; 4]
            );
            stage.get("/healthz").await;
        });
    }
}

#[test]
fn a_prefix_that_was_never_right_takes_nothing_to_the_default_stream() {
    for (wrong, others) in
        [(r#"{"chat": {"prefx": "sms:"}}"#, 1), (r#"{"chat": {"prefix": "\u0001"}}"#, 0)]
    {
        play(Binding, &[], async |stage| {
            stage.deploy(&[("INORDER_STREAMS", wrong)]);
            stage.say_in(&["sms:1", "plain"]).await;
            stage.sleep(MINUTE).await;
            assert_eq!(
                [stage.delivered("sms:1").len(), stage.delivered("plain").len()],
                [0, others]
            );
            assert_eq!(stage.get("/v1/stats").await["backlog"], 2 - others);
        });
    }
}
