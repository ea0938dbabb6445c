//! The lease of a turn that is pushed.

use serde_json::json;

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Webhook;
use crate::tests::sim::stage::{MINUTE, SECOND, echo, play};

#[test]
fn a_call_of_many_leases_is_one_attempt_that_no_later_turn_overlaps() {
    play(Webhook, &[("LEASE", "2s")], async |stage| {
        stage.handler.always(Reaction::ok().after(20 * SECOND));
        stage.say("c").await;
        stage.sleep(10 * SECOND).await;
        stage.say("c").await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.handler.turns("c"), [[1], [2]]);
        assert_eq!(stage.handler.most_at_once(), 1);
    });
}

#[test]
fn a_deferred_turn_needs_no_heartbeat() {
    play(Webhook, &[], async |stage| {
        stage.handler.always(Reaction::json(json!({ "deferred": true })));
        stage.say("c").await;
        stage.sleep(9 * MINUTE).await;
        assert_eq!(stage.delivered("c"), [1]);
        stage.act(&stage.handler.calls()[0].data, "complete", json!({})).await.ok();
        assert_eq!(stage.conversation("c").await["appliedSeq"], 1);
    });
}

#[test]
fn a_deferred_turn_that_nobody_finishes_is_tried_again() {
    play(Webhook, &[], async |stage| {
        stage.handler.always(Reaction::json(json!({ "deferred": true })));
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.handler.follow(echo);
        stage.sleep(11 * MINUTE).await;
        assert_eq!(stage.delivered("c"), [1, 1]);
        let late = stage.act(&stage.handler.calls()[0].data, "complete", json!({})).await;
        assert_eq!(late.code(), "turn_settled");
    });
}
