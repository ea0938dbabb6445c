//! With `ON_NEW_MESSAGE=restart`, a newer message supersedes the running turn.

use serde_json::json;

use crate::tests::sim::queue;
use crate::tests::sim::script::seqs;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, echo, numbered, play};

const RESTART: (&str, &str) = ("ON_NEW_MESSAGE", "restart");

fn think_for(stage: &Stage, millis: i64) {
    stage.handler.follow(move |turn| echo(turn).after(millis));
}

#[test]
fn the_call_is_aborted_and_a_new_turn_has_the_old_messages_and_the_new() {
    play(Binding, &[RESTART, ("RETRY_DELAYS", "none"), ("CONCURRENCY", "1")], async |stage| {
        think_for(stage, 10 * SECOND);
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.say("c").await;
        stage.sleep(200).await;
        let [old, new] = &stage.handler.calls()[..] else { panic!("no new turn") };
        assert!(old.is_aborted() && old.data["id"] != new.data["id"]);
        assert_eq!(seqs(&new.data), [1, 2]);
        assert_eq!((&new.data["attempt"], &new.data["skipped"]), (&json!(1), &json!([])));

        stage.sleep(11 * SECOND).await;
        let transcript = stage.transcript("c").await;
        assert_eq!(Vec::from_iter(transcript.iter().map(|it| &it["reply"])), [&json!([1, 2])]);
        let totals = &stage.get("/v1/stats").await["totals"];
        assert_eq!([&totals["superseded"], &totals["failedAttempts"]], [1, 0]);
    });
}

#[test]
fn once_the_append_is_acknowledged_the_old_attempt_cannot_win() {
    // A large append goes round the dispatcher.
    for padding in [0, 100_000] {
        play(Pull, &[RESTART], async |stage| {
            stage.say("c").await;
            let old = stage.claim_one().await;
            let envelope = json!({ "conversationId": "c", "body": "x".repeat(padding) });
            stage.api().append_all(json!([envelope, envelope, envelope])).await;
            for action in ["commit", "complete"] {
                assert_eq!(
                    stage.act(&old, action, json!({ "reply": 1 })).await.code(),
                    "turn_settled"
                );
            }
            assert_eq!(stage.act(&old, "heartbeat", json!({})).await.status, 409);
            assert_eq!(seqs(&stage.claim_one().await), [1, 2, 3, 4]);
        });
    }
}

#[test]
fn a_message_from_the_queue_restarts_once_it_is_next() {
    play(Binding, &[RESTART], async |stage| {
        think_for(stage, 10 * SECOND);
        for seq in [1, 3, 1, 2] {
            queue::send(stage, numbered("c", seq).to_string());
            stage.sleep(SECOND).await;
        }
        assert_eq!(stage.handler.turns("c"), [vec![1], vec![1, 2, 3]]);
        assert!(stage.handler.calls()[0].is_aborted());
    });
}

#[test]
fn a_turn_that_has_committed_is_left_to_finish() {
    play(Pull, &[RESTART], async |stage| {
        stage.say("c").await;
        let turn = stage.claim_one().await;
        stage.act(&turn, "commit", json!({ "reply": "sent" })).await.ok();
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.act(&turn, "complete", json!({})).await.ok();
        assert_eq!(seqs(&stage.claim_one().await), [2]);
    });
}

#[test]
fn so_is_a_replay() {
    play(Pull, &[RESTART], async |stage| {
        stage.say("c").await;
        stage.act(&stage.claim_one().await, "complete", json!({})).await.ok();
        stage.post("/v1/conversations/c/replay", json!({ "fromSeq": 1, "toSeq": 1 })).await;
        let replay = stage.claim_one().await;
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.act(&replay, "complete", json!({})).await.ok();
    });
}

#[test]
fn so_is_a_turn_that_the_message_would_not_have_fitted() {
    let by_count = (("TURN_MAX_MESSAGES", "1"), 1, 0);
    let by_time = (("TURN_WINDOW", "500ms"), 1, 0);
    let by_bytes = (("TURN_WINDOW", "30s"), 9, 105_000);
    for (setting, count, padding) in [by_count, by_time, by_bytes] {
        play(Pull, &[RESTART, setting], async |stage| {
            let envelope = json!({ "conversationId": "c", "body": "x".repeat(padding) });
            stage.api().append_all(json!(vec![&envelope; count])).await;
            let turn = stage.claim_one().await;
            stage.sleep(SECOND).await;
            stage.post("/v1/messages", envelope).await;
            stage.sleep(SECOND).await;
            stage.act(&turn, "complete", json!({})).await.ok();
        });
    }
}

#[test]
fn somebody_who_keeps_talking_is_answered_within_the_window_and_one_attempt() {
    play(Binding, &[RESTART, ("TURN_WINDOW", "10s")], async |stage| {
        think_for(stage, 3 * SECOND);
        let start = stage.now();
        while stage.now() < start + 30 * SECOND {
            stage.say("c").await;
            stage.sleep(SECOND).await;
        }
        let answered = stage.handler.calls().into_iter().find(|call| call.is_answered).unwrap();
        assert!(answered.ended.unwrap() - start <= 13_200);
        stage.sleep(MINUTE).await;
        assert_eq!(stage.conversation("c").await["state"], "idle");
    });
}

#[test]
fn by_default_the_message_waits() {
    play(
        Binding,
        &[("INORDER_STREAMS", r#"{"chat": {"onNewMessage": "restart"}}"#)],
        async |stage| {
            think_for(stage, 3 * SECOND);
            for _ in 0..2 {
                stage.say_in(&["chat:1", "order"]).await;
                stage.sleep(SECOND).await;
            }
            stage.sleep(10 * SECOND).await;
            assert_eq!(stage.handler.turns("chat:1"), [vec![1], vec![1, 2]]);
            assert_eq!(stage.handler.turns("order"), [[1], [2]]);
        },
    );
}
