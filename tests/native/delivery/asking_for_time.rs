//! A handler that asks for time gets the whole ladder's worth, and a ladder may have no end.

use serde_json::json;

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, echo, intervals, play};

const LADDER: &[(&str, &str)] = &[("RETRY_DELAYS", "5s,15s")];
const WAITS: [&str; 3] = ["1", "0", "Thu, 01 Jan 2015 00:00:00 GMT"];

fn waits(stage: &Stage) -> Vec<i64> {
    intervals(stage.handler.calls().iter().map(|call| call.began))
}

#[test]
fn a_turn_is_delivered_once_the_handler_is_ready() {
    for wait in WAITS {
        play(Binding, &[], async |stage| {
            stage.handler.always(Reaction::status(429).retry_after(wait));
            stage.say("c").await;
            stage.sleep(9 * SECOND).await;
            stage.handler.follow(echo);
            stage.sleep(2 * SECOND).await;
            assert_eq!(stage.conversation("c").await["appliedSeq"], 1, "with {wait}");
            assert_eq!(stage.alert_kinds().await, [""; 0]);
        });
    }
}

#[test]
fn extra_attempts_are_a_second_apart_and_end_with_the_ladders_sum() {
    for wait in WAITS {
        play(Binding, LADDER, async |stage| {
            stage.handler.always(Reaction::status(429).retry_after(wait));
            stage.say("c").await;
            stage.sleep(MINUTE).await;
            assert_eq!(stage.conversation("c").await["state"], "failed");
            let waits = waits(stage);
            assert!(waits[2..].iter().all(|&wait| wait >= SECOND), "{waits:?}");
            assert!((19_900..22_000).contains(&waits.iter().sum::<i64>()), "{waits:?}");
        });
    }
}

#[test]
fn so_it_is_for_a_pull_worker() {
    play(Pull, LADDER, async |stage| {
        stage.say("c").await;
        let start = stage.now();
        while stage.conversation("c").await["state"] != "failed" {
            let turn = stage.claim_one().await;
            stage.act(&turn, "fail", json!({ "retryAfterMs": 0 })).await.ok();
            assert!(turn["attempt"].as_i64() < Some(25));
        }
        assert!(stage.now() - start >= 20 * SECOND);
    });
}

#[test]
fn a_permanent_failure_gets_no_more_time() {
    play(Pull, LADDER, async |stage| {
        stage.say("c").await;
        let turn = stage.claim_one().await;
        stage.act(&turn, "fail", json!({ "retryAfterMs": 0, "permanent": true })).await.ok();
        assert_eq!(stage.conversation("c").await["state"], "failed");
    });
}

#[test]
fn an_operators_retry_starts_the_time_again() {
    play(Binding, LADDER, async |stage| {
        stage.handler.always(Reaction::status(429).retry_after("0"));
        stage.say("c").await;
        stage.sleep(MINUTE).await;
        stage.post("/v1/turns/retry", json!({ "status": "failed" })).await;
        stage.sleep(15 * SECOND).await;
        assert_ne!(stage.conversation("c").await["state"], "failed");
    });
}

#[test]
fn an_ordinary_error_climbs_the_ladder_and_fails() {
    play(Binding, LADDER, async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say("c").await;
        stage.sleep(MINUTE).await;
        assert!(matches!(waits(stage)[..], [5_000..5_600, 15_000..16_600]), "{:?}", waits(stage));
        assert_eq!(stage.alert_kinds().await, ["turn_failed"]);
    });
}

#[test]
fn forever_repeats_the_last_wait() {
    play(Binding, &[("RETRY_DELAYS", "1s,10s,forever")], async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say("c").await;
        stage.sleep(5 * MINUTE).await;
        let waits = waits(stage);
        assert!(
            waits.len() > 25 && waits[1..].iter().all(|it| (10_000..11_100).contains(it)),
            "{waits:?}"
        );
        stage.handler.follow(echo);
        stage.sleep(12 * SECOND).await;
        assert_eq!(stage.conversation("c").await["appliedSeq"], 1);
    });
}
