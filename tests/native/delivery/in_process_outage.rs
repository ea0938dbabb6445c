//! The service that a handler calls is down, so the handler throws or hangs. At default settings
//! nobody has to do anything afterwards.

use serde_json::json;

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Rust};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, echo, ids, play};

#[test]
fn throws_and_time_outs_hold_the_stream_until_the_service_is_back() {
    for mode in [Rust, Binding] {
        for reaction in [Reaction::unreachable(), Reaction::hang()] {
            play(mode, &[], async |stage| {
                let ids = ids("c", 12);
                stage.handler.always(reaction.clone());
                stage.say_in(&ids).await;
                stage.sleep(11 * MINUTE).await;
                assert_eq!(stage.stream("default").await["state"], "held", "{reaction:?}");

                stage.handler.follow(echo);
                stage.sleep(11 * MINUTE).await;
                assert_eq!(stage.get("/v1/stats").await["backlog"], 0);
                let alerts = stage.alert_kinds().await;
                assert_eq!(
                    alerts.iter().filter(|kind| *kind != "backlog").collect::<Vec<_>>(),
                    ["outage"]
                );
            });
        }
    }
}

#[test]
fn a_lone_key_outlasts_an_outage_of_a_day() {
    play(Rust, &[("SWEEP_INTERVAL", "10m")], async |stage| {
        stage.handler.always(Reaction::unreachable());
        stage.say("c").await;
        stage.sleep(24 * HOUR).await;
        let calls = stage.handler.calls().len();
        assert!(calls < 28 * 60, "a lone key is tried about once a minute, not {calls} times");

        stage.handler.follow(echo);
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.conversation("c").await["state"], "idle");
        assert!(!stage.alert_kinds().await.contains(&"turn_failed".into()));
    });
}

#[test]
fn a_new_key_ends_the_hold_that_a_bad_event_began() {
    play(Rust, &[], async |stage| {
        stage
            .handler
            .follow(|it| if it["key"] == "bad" { Reaction::unreachable() } else { echo(it) });
        stage.say("bad").await;
        stage.sleep(HOUR).await;
        stage.say("good").await;
        stage.sleep(2 * SECOND).await;
        assert_eq!(stage.delivered("good"), [1]);
        stage.sleep(HOUR).await;
        assert_eq!(stage.conversation("bad").await["state"], "failed");
    });
}

#[test]
fn many_bad_events_do_not_keep_holding_up_the_good_ones() {
    play(Rust, &[("RETRY_DELAYS", "10s,10s")], async |stage| {
        stage.handler.follow(|it| match it["key"].as_str().unwrap().starts_with("bad") {
            true => Reaction::unreachable(),
            false => echo(it),
        });
        stage.say_in(&ids("bad", 20)).await;
        stage.sleep(SECOND).await;
        stage.say("good").await;
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.stream("default").await["state"], "active");
        assert_eq!(stage.get("/v1/stats").await["failedTurns"], json!(20));
    });
}

#[test]
fn permanent_failures_and_refused_statements_are_no_outage() {
    let refused = Reaction::ok().with_statements(&["INSERT INTO effects VALUES (1)"]);
    for reaction in [Reaction::permanent_failure(), refused] {
        play(Rust, &[("RETRY_DELAYS", "1s")], async |stage| {
            stage.handler.always(reaction);
            stage.say_in(&ids("c", 12)).await;
            stage.sleep(MINUTE).await;
            assert_eq!(stage.alert_kinds().await, ["turn_failed"; 12]);
        });
    }
}
