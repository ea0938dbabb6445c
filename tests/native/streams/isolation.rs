//! Nothing in one stream delays another, or costs it anything.

use serde_json::{Value, json};

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, echo, ids, play};

const NO_SWEEPS: (&str, &str) = ("SWEEP_INTERVAL", "1d");

/// The round trips and the steps of SQLite that ten lone messages of the default stream take.
async fn cost(stage: &Stage) -> (usize, i64) {
    stage.main.ping(stage).await;
    stage.sleep(20 * SECOND).await;
    let (batches, steps) = (&stage.main.batches, &stage.main.database.steps);
    batches.set(0);
    steps.set(0);
    for seq in 1..=10 {
        stage.say("c").await;
        stage.sleep(60).await;
        assert_eq!(stage.delivered("c").last(), Some(&seq));
        stage.sleep(SECOND).await;
    }
    (batches.get(), steps.get())
}

#[test]
fn the_waiting_turns_of_a_slow_stream_cost_another_nothing() {
    let streams = ("INORDER_STREAMS", r#"{"slow": {"concurrency": 2, "lease": "10m"}}"#);
    let [few, many] = [3, 1_000].map(|waiting| {
        play(Binding, &[streams, NO_SWEEPS], async |stage| {
            stage
                .handler
                .follow(|it| if it["stream"] == "slow" { Reaction::hang() } else { echo(it) });
            stage.say_in(&ids("slow:", waiting)).await;
            let cost = cost(stage).await;
            assert_eq!(stage.handler.calls().len(), 2 + 10);
            cost
        })
    });
    assert!(many.0 <= few.0 && many.1 <= few.1 * 11 / 10, "{few:?}, and then {many:?}");
}

#[test]
fn idle_streams_add_no_round_trip() {
    let [none, many] = [0, 32].map(|count| {
        let streams: Value = ids("s", count).into_iter().map(|name| (name, json!({}))).collect();
        play(Binding, &[("INORDER_STREAMS", &streams.to_string()), NO_SWEEPS], cost)
    });
    assert_eq!(many.0, none.0);
}

#[test]
fn each_stream_has_its_own_slots() {
    play(
        Binding,
        &[("CONCURRENCY", "3"), ("INORDER_STREAMS", r#"{"a": {"concurrency": 7}, "b": {}}"#)],
        async |stage| {
            stage.handler.always(Reaction::hang());
            stage.say_in(&[ids("a:", 10), ids("b:", 10), ids("c", 10)].concat()).await;
            stage.sleep(SECOND).await;
            for (name, slots) in [("a", 7), ("b", 3), ("default", 3)] {
                assert_eq!(
                    stage.handler.calls().iter().filter(|it| it.data["stream"] == name).count(),
                    slots
                );
                let stream = stage.stream(name).await;
                assert_eq!([&stream["running"], &stream["backlog"]], [slots, 10]);
            }
        },
    );
}

#[test]
fn a_paused_stream_takes_messages_and_starts_no_turn_until_it_is_resumed() {
    play(Binding, &[("INORDER_STREAMS", r#"{"a": {}}"#)], async |stage| {
        stage.handler.follow(|turn| echo(turn).after(2 * SECOND));
        stage.say("a:1").await;
        stage.sleep(SECOND).await;
        stage.post("/v1/streams/a/pause", json!({})).await;
        stage.say_in(&["a:1", "a:2", "other"]).await;
        stage.sleep(MINUTE).await;
        stage.deploy(&[]);
        stage.sleep(MINUTE).await;
        assert_eq!(["a:1", "a:2", "other"].map(|id| stage.delivered(id).len()), [1, 0, 1]);
        assert_eq!(stage.conversation("a:1").await["appliedSeq"], 1);
        assert_eq!(stage.stream("a").await["state"], "paused");

        stage.post("/v1/streams/a/resume", json!({})).await;
        stage.sleep(200).await;
        assert_eq!(["a:1", "a:2"].map(|id| stage.delivered(id).len()), [2, 1]);
    });
}

#[test]
fn resuming_a_stream_wakes_its_waiting_claims() {
    play(Pull, &[], async |stage| {
        stage.post("/v1/streams/default/pause", json!({})).await;
        stage.say("c").await;
        let waiting = stage.meanwhile(async |it| (it.claim_one().await, it.now()));
        stage.sleep(2 * SECOND).await;
        let resumed = stage.now();
        stage.post("/v1/streams/default/resume", json!({})).await;
        assert!((0..200).contains(&(waiting.await.1 - resumed)));
    });
}
