//! `TURN_RATE` paces the attempts of a stream evenly.

use serde_json::json;

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, ids, intervals, play};

/// The way from the dispatcher to the handler takes this much more or less from call to call.
const JITTER: i64 = 30;

fn starts(stage: &Stage) -> Vec<i64> {
    stage.handler.calls().iter().map(|call| call.began).collect()
}

#[test]
fn attempts_are_evenly_paced_and_waiting_costs_none() {
    for (rate, step) in [("10/s", 100), ("120/m", 500), ("60/h", MINUTE)] {
        play(Binding, &[("TURN_RATE", rate), ("RETRY_DELAYS", "none")], async |stage| {
            // Time with nothing to do earns no burst.
            stage.say("first").await;
            stage.sleep(10 * step).await;
            stage.say_in(&ids("c", 30)).await;
            stage.sleep(31 * step).await;
            let waits = intervals(starts(stage).split_off(1));
            assert!(
                waits.len() == 29 && waits.iter().all(|&it| it >= step - JITTER),
                "{rate}: {waits:?}"
            );
            assert!(stage.handler.calls().iter().all(|call| call.data["attempt"] == 1));
        });
    }
}

#[test]
fn a_rate_faster_than_rounds_is_reached_and_not_passed() {
    play(Binding, &[("TURN_RATE", "500/s"), ("CONCURRENCY", "100")], async |stage| {
        stage.say_in(&ids("c", 500)).await;
        stage.sleep(5 * SECOND).await;
        let took: i64 = intervals(starts(stage)).iter().sum();
        assert!((900..1_200).contains(&took), "{took} ms");
    });
}

#[test]
fn retries_count_too() {
    play(Binding, &[("TURN_RATE", "2/s"), ("RETRY_DELAYS", "0,0,0")], async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say_in(&ids("c", 3)).await;
        stage.sleep(10 * SECOND).await;
        let waits = intervals(starts(stage));
        assert!(waits.len() == 11 && waits.iter().all(|&it| it >= 500 - JITTER), "{waits:?}");
    });
}

#[test]
fn a_slow_rate_outlives_the_dispatcher() {
    play(Binding, &[("TURN_RATE", "30/h")], async |stage| {
        stage.say_in(&ids("c", 10)).await;
        for _ in 0..18 {
            stage.sleep(17 * SECOND).await;
            stage.main.evict(stage);
        }
        assert_eq!(stage.handler.calls().len(), 3);
    });
}

#[test]
fn claims_are_paced_as_well() {
    play(Pull, &[("TURN_RATE", "2/s")], async |stage| {
        stage.say_in(&ids("c", 10)).await;
        let (start, mut claimed) = (stage.now(), 0);
        while claimed < 10 {
            let turns = stage.claim(json!({ "max": 10, "waitMs": 5 * SECOND })).await;
            assert_eq!(turns.len(), 1);
            claimed += turns.len();
        }
        assert!((4_400..5_000).contains(&(stage.now() - start)), "{}", stage.now() - start);
    });
}

#[test]
fn each_stream_has_its_own() {
    play(Binding, &[("INORDER_STREAMS", r#"{"slow": {"turnRate": "1/m"}}"#)], async |stage| {
        stage.say_in(&[ids("slow:", 10), ids("fast", 10)].concat()).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.handler.calls().len(), 11);
    });
}
