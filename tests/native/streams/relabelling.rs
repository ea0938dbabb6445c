//! Adding, changing or removing a stream applies to its existing conversations, and strands none.

use serde_json::json;

use crate::tests::sim::script::seqs;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, SKIP_GAPS, Stage, ids, play};

async fn deploy(stage: &Stage, streams: &str) {
    stage.deploy(&[("INORDER_STREAMS", streams)]);
    stage.main.ping(stage).await;
}

#[test]
fn a_new_stream_takes_over_what_is_waiting() {
    play(Pull, &[], async |stage| {
        let ids = ids("a:", 1_200);
        stage.say_in(&ids).await;
        stage.say("other").await;
        deploy(stage, r#"{"a": {"handlerUrl": "https://a.example/", "concurrency": 200}}"#).await;
        stage.sleep(5 * SECOND).await;
        assert_eq!(stage.handler.calls().len(), ids.len());
        assert_eq!(stage.claim(json!({ "max": 9 })).await.len(), 1);
    });
}

#[test]
fn a_conversation_is_never_handed_to_the_stream_that_it_has_left() {
    play(Pull, &[], async |stage| {
        stage.say("a:1").await;
        stage.deploy(&[("INORDER_STREAMS", r#"{"a": {}}"#)]);
        assert_eq!(stage.claim(json!({ "stream": "default" })).await.len(), 0);
        assert_eq!(stage.claim_one().await["stream"], "a");
    });
}

#[test]
fn a_stream_that_is_removed_renamed_or_moved_leaves_nothing_behind() {
    for later in ["{}", r#"{"b": {"prefix": "a:"}}"#, r#"{"a": {"prefix": "z:", "pull": true}}"#] {
        let streams = ("INORDER_STREAMS", r#"{"a": {"pull": true}}"#);
        play(
            Binding,
            &[SKIP_GAPS, streams, ("RETRY_DELAYS", "10s"), ("GAP_TIMEOUT", "10s")],
            async |stage| {
                stage.say("a:retrying").await;
                stage.act(&stage.claim_one().await, "fail", json!({})).await.ok();
                stage.say("a:running").await;
                stage.claim(json!({ "leaseMs": 10 * SECOND })).await;
                stage.arrive("a:buffering", &[2]).await;
                stage.say_in(&["a:ready", "a:paused"]).await;
                stage.post("/v1/conversations/a%3Apaused/pause", json!({})).await;
                stage.post("/v1/streams/a/pause", json!({})).await;

                deploy(stage, later).await;
                stage.sleep(MINUTE).await;
                stage.post("/v1/conversations/a%3Apaused/resume", json!({})).await;
                stage.sleep(SECOND).await;
                for id in ["a:retrying", "a:running", "a:buffering", "a:ready", "a:paused"] {
                    assert_eq!(stage.conversation(id).await["state"], "idle", "{id} after {later}");
                }
            },
        );
    }
}

#[test]
fn an_idle_conversation_is_in_its_new_stream_whatever_wakes_it() {
    play(Binding, &[SKIP_GAPS, ("GAP_TIMEOUT", "1h")], async |stage| {
        for id in ["a:appended", "a:replayed", "a:gapped"] {
            stage.arrive(id, &[1]).await;
        }
        stage.sleep(SECOND).await;
        deploy(stage, r#"{"a": {"pull": true, "gapTimeout": "1s"}}"#).await;
        stage.sleep(60 * MINUTE).await;
        assert_eq!(stage.conversation("a:appended").await["stream"], "a");

        stage.arrive("a:appended", &[2]).await;
        assert_eq!(seqs(&stage.claim_one().await), [2]);
        stage
            .post("/v1/conversations/a%3Areplayed/replay", json!({ "fromSeq": 1, "toSeq": 1 }))
            .await;
        assert_eq!(seqs(&stage.claim_one().await), [1]);
        stage.arrive("a:gapped", &[3]).await;
        assert_eq!(seqs(&stage.claim_one().await), [3]);
        assert_eq!(stage.handler.calls().len(), 3);
    });
}

#[test]
fn what_old_code_stores_after_the_deploy_is_found() {
    play(Binding, &[("INORDER_STREAMS", r#"{"a": {"pull": true}}"#)], async |stage| {
        stage.expect_errors();
        stage.main.hold.set(Some(("INTO inorder_messages", 8 * SECOND)));
        let envelope = json!({ "conversationId": "a:1" });
        drop(stage.meanwhile(async |stage| stage.api().post("/v1/messages", envelope).await));
        stage.sleep(SECOND).await;
        deploy(stage, "{}").await;
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.delivered("a:1"), [1]);
    });
}
