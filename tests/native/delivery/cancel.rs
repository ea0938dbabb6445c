//! A cancel gives up the current turn, and keeps the history.

use serde_json::{Value, json};

use crate::tests::sim::script::{Reaction, seqs};
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{SECOND, Stage, echo, play};

async fn cancel(stage: &Stage, fields: Value) -> Value {
    stage.post("/v1/conversations/c/cancel", fields).await
}

/// Seq 1 is applied, 2 is in a call that never ends, and 3 and 4 wait.
async fn get_stuck(stage: &Stage) {
    stage.say("c").await;
    stage.sleep(SECOND).await;
    stage.handler.always(Reaction::hang());
    stage.say("c").await;
    stage.sleep(SECOND).await;
    stage.handler.follow(echo);
    stage.say_in(&["c", "c"]).await;
}

#[test]
fn the_call_is_aborted_and_the_next_turn_is_told() {
    play(Binding, &[("HISTORY_TURNS", "5"), ("CONCURRENCY", "1")], async |stage| {
        get_stuck(stage).await;
        let answer = cancel(stage, json!({})).await;
        stage.sleep(200).await;

        let [_, cancelled, next] = &stage.handler.calls()[..] else { panic!("no next turn") };
        assert_eq!(answer, json!({ "turnId": cancelled.data["id"], "dropped": 0 }));
        assert!(cancelled.is_aborted());
        assert_eq!(seqs(&next.data), [3, 4]);
        assert_eq!(
            [&next.data["skipped"][0]["fromSeq"], &next.data["skipped"][0]["toSeq"]],
            [2, 2]
        );
        assert_eq!(next.data["history"][0]["reply"], json!([1]));

        let record = &stage.transcript("c").await[1];
        assert_eq!((&record["status"], &record["dismissed"]), (&json!("failed"), &json!(true)));
        assert_eq!(stage.get("/v1/stats").await["failedTurns"], 0);
        assert_eq!(stage.alert_kinds().await, [""; 0]);
    });
}

#[test]
fn the_backlog_can_go_too_and_its_messages_are_kept() {
    play(Binding, &[], async |stage| {
        get_stuck(stage).await;
        assert_eq!(cancel(stage, json!({ "dropBacklog": true })).await["dropped"], 2);
        stage.say("c").await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.handler.turns("c"), [[1], [2], [5]]);
        let skipped = stage.handler.calls()[2].data["skipped"].as_array().unwrap().clone();
        assert_eq!([&skipped[0]["fromSeq"], &skipped[skipped.len() - 1]["toSeq"]], [2, 4]);
        let messages = stage.list("/v1/conversations/c/messages").await;
        let is_applied = messages.iter().map(|it| it["status"] == "applied");
        assert_eq!(Vec::from_iter(is_applied), [true, false, false, false, true]);
    });
}

#[test]
fn a_pulled_attempt_can_no_longer_win() {
    play(Pull, &[], async |stage| {
        stage.say("c").await;
        let turn = stage.claim_one().await;
        cancel(stage, json!({})).await;
        assert_eq!(stage.act(&turn, "heartbeat", json!({})).await.status, 409);
        for action in ["commit", "complete"] {
            assert_eq!(
                stage.act(&turn, action, json!({ "reply": 1 })).await.code(),
                "turn_settled"
            );
        }
    });
}

#[test]
fn a_turn_that_has_committed_is_left_to_finish() {
    play(Pull, &[], async |stage| {
        stage.say("c").await;
        let turn = stage.claim_one().await;
        stage.act(&turn, "commit", json!({ "reply": "sent" })).await.ok();
        assert_eq!(cancel(stage, json!({})).await["turnId"], Value::Null);
        stage.act(&turn, "complete", json!({})).await.ok();
    });
}

#[test]
fn a_turn_that_waits_or_has_failed_is_given_up() {
    for permanent in [false, true] {
        play(Pull, &[], async |stage| {
            stage.say("c").await;
            let turn = stage.claim_one().await;
            stage.act(&turn, "fail", json!({ "permanent": permanent })).await.ok();
            assert_eq!(cancel(stage, json!({})).await["turnId"], turn["id"]);
            assert_eq!(stage.conversation("c").await["state"], "idle");
        });
    }
}

#[test]
fn with_no_turn_only_a_backlog_can_go() {
    play(Pull, &[], async |stage| {
        assert_eq!(stage.api().post("/v1/conversations/c/cancel", json!({})).await.status, 404);
        stage.say("c").await;
        assert_eq!(cancel(stage, json!({})).await, json!({ "turnId": null, "dropped": 0 }));
        assert_eq!(cancel(stage, json!({ "dropBacklog": true })).await["dropped"], 1);
        assert_eq!(stage.claim(json!({})).await.len(), 0);
    });
}
