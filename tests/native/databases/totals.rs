//! `CONCURRENCY`, `TURN_RATE`, an outage's probes and a claim's `max` are totals over the databases.

use serde_json::json;

use super::FOUR;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{SECOND, ids, play};

#[test]
fn concurrency() {
    play(Binding, &[FOUR, ("CONCURRENCY", "10")], async |stage| {
        stage.handler.always(Reaction::hang());
        stage.say_in(&ids("c", 100)).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.handler.calls().len(), 10);
    });
}

#[test]
fn turn_rate() {
    play(Binding, &[FOUR, ("TURN_RATE", "10/s")], async |stage| {
        stage.say_in(&ids("c", 200)).await;
        stage.sleep(10 * SECOND).await;
        let calls = stage.handler.calls().len();
        assert!((95..=104).contains(&calls), "{calls}");
    });
}

#[test]
fn a_claim_takes_no_more_than_it_asked_for_and_is_woken_by_any_database() {
    play(Pull, &[FOUR], async |stage| {
        for id in ids("c", 12) {
            let waiting = stage.meanwhile(async |it| (it.claim_one().await, it.now()));
            stage.sleep(SECOND).await;
            stage.say(&id).await;
            let said = stage.now();
            let (turn, at) = waiting.await;
            assert!(turn["conversationId"] == id && at - said < 200);
        }
        stage.say_in(&ids("d", 20)).await;
        assert_eq!(stage.claim(json!({ "max": 15 })).await.len(), 15);
        assert_eq!(stage.claim(json!({ "max": 15 })).await.len(), 5);
    });
}

#[test]
fn the_probes_of_a_handler_that_is_down() {
    play(Binding, &[FOUR], async |stage| {
        stage.handler.always(Reaction::status(503));
        stage.say_in(&ids("c", 400)).await;
        stage.sleep(5 * SECOND).await;
        let before = stage.handler.calls().len();
        stage.sleep(20 * SECOND).await;
        let probes = stage.handler.calls().len() - before;
        assert!((16..=20).contains(&probes), "{probes}");
    });
}
