//! A turn that an operator has skipped stays out of the way.

use serde_json::json;

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{SECOND, echo, play};

#[test]
fn retry_all_leaves_out_what_was_skipped_and_a_retry_by_id_does_not() {
    for policy in ["block", "skip"] {
        play(Binding, &[("RETRY_DELAYS", "none"), ("ON_FAILURE", policy)], async |stage| {
            stage.handler.always(Reaction::status(500));
            stage.say_in(&["poison", "unlucky"]).await;
            stage.sleep(SECOND).await;
            let poison = stage.transcript("poison").await.remove(0);
            assert_eq!(poison["dismissed"], false);
            stage.act(&poison, "skip", json!({})).await.ok();
            assert_eq!(stage.get("/v1/stats").await["failedTurns"], 1);

            stage.handler.follow(echo);
            assert_eq!(
                stage.post("/v1/turns/retry", json!({ "status": "failed" })).await["count"],
                1
            );
            stage.sleep(SECOND).await;
            assert_eq!(
                [stage.delivered("poison"), stage.delivered("unlucky")],
                [vec![1], vec![1, 1]]
            );
            assert_eq!(stage.get("/v1/stats").await["failedTurns"], 0);
            assert_eq!(
                stage.list("/v1/turns?status=failed&dismissed=true").await[0]["id"],
                poison["id"]
            );

            stage.act(&poison, "retry", json!({})).await.ok();
            stage.sleep(SECOND).await;
            let retried = &stage.transcript("poison").await[0];
            assert_eq!(
                (&retried["status"], &retried["dismissed"]),
                (&json!("done"), &json!(false))
            );
        });
    }
}

#[test]
fn one_that_is_retried_and_fails_again_counts_again() {
    play(Binding, &[("RETRY_DELAYS", "none")], async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say("c").await;
        stage.sleep(SECOND).await;
        let turn = stage.transcript("c").await.remove(0);
        for action in ["skip", "retry"] {
            stage.act(&turn, action, json!({})).await.ok();
        }
        stage.sleep(SECOND).await;
        assert_eq!(stage.get("/v1/stats").await["failedTurns"], 1);
    });
}
