//! Delivering messages that the cursor has passed.

use serde_json::{Value, json};

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Rust};
use crate::tests::sim::stage::{SECOND, Stage, echo, play};

const REPLAY: &str = "/v1/conversations/c/replay";

/// Leaves 1 and 3 applied, and 2 late.
async fn apply_around_a_late_message(stage: &Stage) {
    stage.arrive("c", &[1, 3]).await;
    stage.sleep(40 * SECOND).await;
    stage.arrive("c", &[2]).await;
}

/// The `replay` and `outOfOrder` of each call, from the one numbered `first`.
fn flags(stage: &Stage, first: usize) -> Vec<Value> {
    let calls = stage.handler.calls();
    calls[first..].iter().map(|it| json!([it.data["replay"], it.data["outOfOrder"]])).collect()
}

#[test]
fn a_handler_in_process_gets_no_replay_by_any_route() {
    play(Rust, &[("ON_GAP", "skip")], async |stage| {
        apply_around_a_late_message(stage).await;
        let gap = stage.list("/v1/gaps").await[0]["id"].as_str().unwrap().to_owned();
        for (route, content) in [
            (REPLAY.to_owned(), json!({ "fromSeq": 1, "toSeq": 1 })),
            (format!("/v1/gaps/{gap}/replay"), json!({})),
            ("/v1/gaps/replay".into(), json!({})),
            ("/v1/gaps/replay".into(), json!({ "stream": "default" })),
        ] {
            let reply = stage.api().post(&route, content).await;
            assert_eq!((reply.status, reply.code()), (409, "replay_not_allowed"), "{route}");
        }
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("c"), [1, 3]);
    });
}

#[test]
fn a_bulk_replay_passes_over_the_streams_that_allow_none() {
    let streams = r#"{"a": {"allowReplay": false}}"#;
    play(Binding, &[("ON_GAP", "skip"), ("INORDER_STREAMS", streams)], async |stage| {
        stage.arrive("a:1", &[2]).await;
        stage.sleep(SECOND).await;
        apply_around_a_late_message(stage).await;
        stage.arrive("a:1", &[1]).await;
        assert_eq!(stage.post("/v1/gaps/replay", json!({})).await["count"], 1);
        stage.sleep(SECOND).await;
        assert_eq!([stage.delivered("c"), stage.delivered("a:1")], [vec![1, 3, 2], vec![2]]);
    });
}

#[test]
fn replay_means_only_that_the_messages_have_committed_before() {
    play(Rust, &[("ON_GAP", "skip"), ("ALLOW_REPLAY", "true")], async |stage| {
        apply_around_a_late_message(stage).await;
        stage.post(REPLAY, json!({ "fromSeq": 1, "toSeq": 3 })).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.handler.turns("c")[2..], [[1], [2], [3]]);
        assert_eq!(
            flags(stage, 2),
            [json!([true, true]), json!([false, true]), json!([true, true])]
        );
    });
}

#[test]
fn a_turn_that_was_skipped_is_retried_as_no_replay() {
    play(Rust, &[("RETRY_DELAYS", "none")], async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say("c").await;
        stage.sleep(SECOND).await;
        let turn = stage.transcript("c").await.remove(0);
        stage.act(&turn, "skip", json!({})).await.ok();
        stage.handler.follow(echo);
        stage.act(&turn, "retry", json!({})).await.ok();
        stage.sleep(SECOND).await;
        assert_eq!(flags(stage, 0), [json!([false, false]), json!([false, true])]);
    });
}

#[test]
fn a_replay_that_is_given_up_leaves_its_messages_applied() {
    play(Binding, &[("RETRY_DELAYS", "none")], async |stage| {
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.handler.always(Reaction::status(500));
        stage.post(REPLAY, json!({ "fromSeq": 1, "toSeq": 1 })).await;
        stage.sleep(SECOND).await;
        let turn = stage.transcript("c").await.remove(1);
        stage.act(&turn, "skip", json!({})).await.ok();
        stage.act(&turn, "retry", json!({})).await.ok();
        stage.sleep(SECOND).await;
        assert_eq!(flags(stage, 2), [json!([true, true])]);
    });
}

#[test]
fn a_replay_goes_before_the_later_turn_that_has_failed_or_waits_to_retry() {
    for ladder in ["none", "1h"] {
        play(Binding, &[("RETRY_DELAYS", ladder), ("TURN_MAX_MESSAGES", "1")], async |stage| {
            stage.handler.follow(|it| match it["messages"][0]["seq"] == 3 {
                true => Reaction::status(500),
                false => echo(it),
            });
            stage.arrive("c", &[1, 2, 3]).await;
            stage.sleep(SECOND).await;
            let failed = stage.transcript("c").await.remove(2);

            stage.handler.follow(echo);
            stage.post(REPLAY, json!({ "fromSeq": 1, "toSeq": 2 })).await;
            stage.act(&failed, "retry", json!({})).await;
            stage.sleep(SECOND).await;
            assert_eq!(stage.delivered("c")[3..], [1, 2, 3], "with {ladder}");
        });
    }
}
