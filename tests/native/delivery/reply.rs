//! A caller can wait for the reply to its message.

use serde_json::{Value, json};

use crate::tests::sim::http::Reply;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{SECOND, Stage, echo, play};

/// Starts to wait, and gives the answer with the time at which it came.
fn wait_for(stage: &Stage, seq: i64, millis: i64) -> impl Future<Output = (Reply, i64)> {
    let target = format!("/v1/conversations/c/reply?seq={seq}&waitMs={millis}");
    stage.meanwhile(async move |stage| (stage.api().get(&target).await, stage.now()))
}

async fn entry(waiting: impl Future<Output = (Reply, i64)>) -> Value {
    let (reply, _) = waiting.await;
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.json
}

#[test]
fn it_comes_as_soon_as_the_turn_is_recorded_and_is_the_transcripts_entry() {
    play(Binding, &[], async |stage| {
        stage.handler.follow(|turn| echo(turn).after(3 * SECOND));
        stage.say_in(&["c", "c"]).await;
        let (first, second) = (wait_for(stage, 1, 25 * SECOND), wait_for(stage, 2, 25 * SECOND));
        let (reply, at) = first.await;
        assert!(at - stage.handler.calls()[0].ended.unwrap() < 100);
        let recorded = stage.transcript("c").await.remove(0);
        assert_eq!(recorded["reply"], json!([1, 2]));
        assert_eq!(reply.json, recorded);
        assert_eq!(entry(second).await, recorded);
        assert_eq!(entry(wait_for(stage, 2, 0)).await, recorded);
    });
}

#[test]
fn waiting_does_not_poll_the_database_and_ends_with_a_204() {
    play(Pull, &[("SWEEP_INTERVAL", "1h")], async |stage| {
        stage.say("c").await;
        stage.sleep(20 * SECOND).await;
        let (start, batches) = (stage.now(), stage.main.batches.get());
        let (reply, at) = wait_for(stage, 1, 25 * SECOND).await;
        assert_eq!(reply.status, 204);
        assert!((25_000..25_200).contains(&(at - start)), "{}", at - start);
        assert!(stage.main.batches.get() - batches <= 3);
    });
}

#[test]
fn it_waits_past_earlier_turns_and_failed_attempts() {
    play(Pull, &[("TURN_MAX_MESSAGES", "1"), ("RETRY_DELAYS", "1s")], async |stage| {
        stage.say_in(&["c", "c"]).await;
        let waiting = wait_for(stage, 2, 25 * SECOND);
        for (action, fields) in
            [("complete", json!({})), ("fail", json!({})), ("complete", json!({ "reply": 2 }))]
        {
            stage.sleep(SECOND).await;
            stage.act(&stage.claim_one().await, action, fields).await.ok();
        }
        let completed = stage.now();
        assert_eq!(entry(waiting).await["reply"], 2);
        assert!(stage.now() - completed < 100);
    });
}

#[test]
fn no_completion_slips_between_the_look_and_the_wait() {
    play(Pull, &[], async |stage| {
        for head_start in -15..15 {
            let seq = stage.say("c").await;
            let turn = stage.claim_one().await;
            drop(stage.meanwhile(async move |stage| {
                stage.sleep(head_start).await;
                stage.act(&turn, "complete", json!({})).await.ok();
            }));
            stage.sleep(-head_start).await;
            let start = stage.now();
            entry(wait_for(stage, seq, 5 * SECOND)).await;
            assert!(stage.now() - start < 200);
        }
    });
}

#[test]
fn a_turn_that_is_given_up_is_an_answer_too() {
    play(Binding, &[("RETRY_DELAYS", "1s"), ("ON_FAILURE", "skip")], async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say("c").await;
        assert_eq!(entry(wait_for(stage, 1, 5 * SECOND)).await["status"], "failed");

        stage.handler.always(Reaction::hang());
        stage.say("c").await;
        let waiting = wait_for(stage, 2, 25 * SECOND);
        stage.sleep(SECOND).await;
        stage.post("/v1/conversations/c/cancel", json!({})).await;
        let cancelled = stage.now();
        assert_eq!(entry(waiting).await["dismissed"], true);
        assert!(stage.now() - cancelled < 100);
    });
}

#[test]
fn after_a_restart_it_is_the_new_turns_reply() {
    play(Binding, &[("ON_NEW_MESSAGE", "restart")], async |stage| {
        stage.handler.follow(|turn| echo(turn).after(3 * SECOND));
        stage.say("c").await;
        let waiting = wait_for(stage, 1, 25 * SECOND);
        stage.sleep(SECOND).await;
        stage.say("c").await;
        assert_eq!(entry(waiting).await["reply"], json!([1, 2]));
    });
}
