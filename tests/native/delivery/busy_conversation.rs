//! An operator's action goes through on a conversation that takes turns without rest.

use serde_json::json;

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, play};

const MESSAGES: usize = 600;

fn while_busy(test: impl AsyncFnOnce(&Stage)) {
    play(Binding, &[("TURN_MAX_MESSAGES", "1")], async |stage| {
        stage.handler.always(Reaction::ok().after(0));
        stage.say_in(&["c"; MESSAGES]).await;
        stage.sleep(200).await;
        test(stage).await;
        let cursor = stage.conversation("c").await["appliedSeq"].as_u64();
        assert!(cursor < Some(MESSAGES as u64), "it ran out of work first");
        stage.sleep(MINUTE).await;
        assert_eq!(stage.conversation("c").await["appliedSeq"], MESSAGES);
        assert_eq!(stage.alert_kinds().await, [""; 0]);
    });
}

#[test]
fn a_replay() {
    while_busy(async |stage| {
        for _ in 0..10 {
            stage.post("/v1/conversations/c/replay", json!({ "fromSeq": 1, "toSeq": 2 })).await;
        }
        stage.sleep(SECOND).await;
        assert_eq!(stage.handler.calls().iter().filter(|it| it.data["replay"] == true).count(), 20);
    });
}

#[test]
fn a_pause() {
    while_busy(async |stage| {
        for _ in 0..10 {
            assert_eq!(stage.post("/v1/conversations/c/pause", json!({})).await["paused"], true);
            stage.post("/v1/conversations/c/resume", json!({})).await;
            stage.sleep(100).await;
        }
    });
}

#[test]
fn a_cancel() {
    while_busy(async |stage| {
        for _ in 0..10 {
            stage.post("/v1/conversations/c/cancel", json!({})).await;
            stage.sleep(100).await;
        }
    });
}
