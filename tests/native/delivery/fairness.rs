//! No conversation can keep the others from their slots.

use serde_json::json;

use crate::tests::sim::http::text;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, ids, play};

const FOUR_SLOTS: &[(&str, &str)] =
    &[("CONCURRENCY", "4"), ("TURN_MAX_MESSAGES", "1"), ("RETRY_DELAYS", "1h")];

#[test]
fn a_flood_that_fails_or_is_slow_gets_one_call_and_takes_one_slot() {
    for reaction in [Reaction::status(500), Reaction::ok().after(5 * MINUTE)] {
        play(Binding, FOUR_SLOTS, async |stage| {
            stage.handler.always(reaction);
            stage.say_many("flood", 2_000).await;
            stage.sleep(SECOND).await;
            stage.handler.always(Reaction::ok().after(SECOND));
            stage.say_in(&ids("c", 50)).await;
            stage.sleep(MINUTE).await;
            assert_eq!(stage.get("/v1/stats").await["backlog"], 2_000);
            assert_eq!(stage.delivered("flood"), [1]);
            assert_eq!(stage.handler.most_at_once(), 4);
        });
    }
}

#[test]
fn retries_leave_half_of_the_slots_to_first_attempts_that_are_waiting() {
    play(Binding, FOUR_SLOTS, async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say_in(&ids("retried", 8)).await;
        stage.sleep(SECOND).await;

        // With every slot taken, the retries come due first and the first attempts queue behind them.
        stage.handler.always(Reaction::ok().after(10 * SECOND));
        stage.say_in(&ids("blocker", 4)).await;
        stage.post("/v1/turns/retry", json!({ "status": "retrying" })).await;
        stage.sleep(SECOND).await;
        stage.say_in(&ids("fresh", 8)).await;
        stage.sleep(12 * SECOND).await;
        let next = &stage.handler.calls()[12..];
        let retries = next.iter().filter(|call| call.data["attempt"] == 2).count();
        assert_eq!((next.len(), retries), (4, 2));

        stage.sleep(HOUR).await;
        assert_eq!(stage.get("/v1/stats").await["backlog"], 0);
    });
}

#[test]
fn after_its_turn_a_flooded_conversation_goes_to_the_back() {
    play(Binding, &[("CONCURRENCY", "1"), ("TURN_MAX_MESSAGES", "1")], async |stage| {
        stage.handler.always(Reaction::ok().after(SECOND));
        stage.say_many("hot", 3).await;
        for id in ["c", "a", "b"] {
            stage.say(id).await;
        }
        stage.sleep(MINUTE).await;
        let calls = stage.handler.calls();
        let order = Vec::from_iter(calls.iter().map(|call| text(&call.data["conversationId"])));
        assert_eq!(order, ["hot", "c", "a", "b", "hot", "hot"]);
    });
}
