//! Answers that are odd, and attempts that nobody waits for any more.

use serde_json::{Value, json};

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull, Webhook};
use crate::tests::sim::stage::{SECOND, echo, play};

#[test]
fn a_200_that_cannot_be_read_is_done_with_a_note() {
    for reaction in [Reaction::text(r#"{"reply": "hel"#), Reaction::text(r#"{"re"#).cut_off()] {
        play(Binding, &[], async |stage| {
            stage.handler.always(reaction);
            stage.say("c").await;
            stage.sleep(SECOND).await;
            let turn = &stage.transcript("c").await[0];
            assert_eq!((&turn["status"], &turn["reply"]), (&json!("done"), &Value::Null));
            assert!(turn["lastError"].is_string(), "{turn}");
        });
    }
}

#[test]
fn an_empty_200_needs_no_note() {
    play(Binding, &[], async |stage| {
        stage.handler.always(Reaction::text(""));
        stage.say("c").await;
        stage.sleep(SECOND).await;
        let turn = &stage.transcript("c").await[0];
        assert_eq!((&turn["status"], &turn["lastError"]), (&json!("done"), &Value::Null));
    });
}

#[test]
fn an_erase_aborts_the_call_and_its_attempt_is_told_that_it_cannot_win() {
    play(Binding, &[], async |stage| {
        stage.handler.always(Reaction::hang());
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.handler.follow(echo);
        stage.api().delete("/v1/conversations/c").await.ok();
        stage.say("c").await;
        stage.sleep(SECOND).await;

        let calls = stage.handler.calls();
        assert!(calls[0].is_aborted() && calls[1].is_answered);
        assert_eq!(stage.handler.most_at_once(), 1);
        let heartbeat = stage.act(&calls[0].data, "heartbeat", json!({})).await;
        assert_eq!(heartbeat.status, 409);
        assert!(!heartbeat.json.to_string().contains("may still"), "{heartbeat:?}");
    });
}

#[test]
fn long_polls_whose_workers_have_gone_cost_one_lease_at_most() {
    play(Pull, &[], async |stage| {
        let claim = || json!({ "waitMs": 25 * SECOND, "leaseMs": 2 * SECOND });
        (0..8).for_each(|_| drop(stage.meanwhile(async move |it| it.claim(claim()).await)));
        stage.sleep(SECOND).await;
        stage.say("c").await;
        stage.sleep(30 * SECOND).await;
        let turn = stage.claim_one().await;
        assert!(turn["attempt"].as_i64() <= Some(2), "{turn}");
    });
}

#[test]
fn a_post_is_signed_with_each_secret() {
    play(Webhook, &[("SIGNING_SECRET", "whsec_bmV3,whsec_b2xk")], async |stage| {
        stage.say("c").await;
        stage.sleep(SECOND).await;
        let headers = &stage.handler.calls()[0].headers;
        let (_, value) = headers.iter().find(|(name, _)| *name == "webhook-signature").unwrap();
        let (new, old) = value.split_once(' ').unwrap();
        assert!(new.starts_with("v1,") && old.starts_with("v1,") && new != old);
    });
}

#[test]
fn a_claim_waits_25_seconds_at_most() {
    play(crate::tests::sim::site::Mode::Pull, &[], async |stage| {
        let start = stage.now();
        assert!(stage.claim(json!({ "waitMs": 3_600_000 })).await.is_empty());
        assert!((25_000..25_200).contains(&(stage.now() - start)));
    });
}
