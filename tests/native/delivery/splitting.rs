//! With `SPLIT_AFTER`, one bad message does not take its neighbours with it.

use serde_json::{Value, json};

use crate::tests::sim::http::text;
use crate::tests::sim::script::{Reaction, seqs};
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, Stage, echo, play};

/// Sends five messages of which the third is poison, and returns the status of each.
async fn statuses(stage: &Stage) -> Vec<Value> {
    stage.handler.follow(|it| if seqs(it).contains(&3) { Reaction::status(500) } else { echo(it) });
    stage.say_in(&["c"; 5]).await;
    stage.sleep(MINUTE).await;
    stage.statuses("c", "messages").await
}

#[test]
fn only_the_poison_is_given_up() {
    play(
        Binding,
        &[("SPLIT_AFTER", "2"), ("RETRY_DELAYS", "1s,1s"), ("ON_FAILURE", "skip")],
        async |stage| {
            assert_eq!(
                statuses(stage).await,
                ["applied", "applied", "failed", "applied", "applied"]
            );
            let turns = stage.handler.turns("c");
            assert_eq!(turns[..2], [[1, 2, 3, 4, 5]; 2]);
            assert_eq!(turns[2..], [[1], [2], [3], [3], [3], [4], [5]]);
            assert_eq!(stage.alert_kinds().await, ["turn_failed"]);
        },
    );
}

#[test]
fn a_turn_is_split_after_its_last_attempt_too() {
    play(
        Binding,
        &[("SPLIT_AFTER", "1"), ("RETRY_DELAYS", "none"), ("ON_FAILURE", "skip")],
        async |stage| {
            assert_eq!(
                statuses(stage).await,
                ["applied", "applied", "failed", "applied", "applied"]
            );
        },
    );
}

#[test]
fn under_block_the_conversation_stops_at_the_poison() {
    play(Binding, &[("SPLIT_AFTER", "1"), ("RETRY_DELAYS", "1s")], async |stage| {
        statuses(stage).await;
        let conversation = stage.conversation("c").await;
        assert_eq!(
            (text(&conversation["state"]), conversation["blockingSeq"].as_i64()),
            ("failed", Some(3))
        );
    });
}

#[test]
fn by_default_the_turn_fails_whole() {
    play(Binding, &[("RETRY_DELAYS", "1s"), ("ON_FAILURE", "skip")], async |stage| {
        assert_eq!(statuses(stage).await, ["failed"; 5]);
    });
}

#[test]
fn a_retry_of_all_can_leave_out_the_parts_that_only_wait() {
    play(Binding, &[("SPLIT_AFTER", "1"), ("RETRY_DELAYS", "1h,1h")], async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say_in(&["c"; 5]).await;
        stage.sleep(MINUTE).await;
        let waiting = json!({ "status": "retrying", "queued": false });
        assert_eq!(stage.post("/v1/turns/retry", waiting).await["count"], 1);
    });
}

#[test]
fn the_transcript_tells_the_dismissed_part_from_the_others() {
    play(Binding, &[("SPLIT_AFTER", "1"), ("RETRY_DELAYS", "none")], async |stage| {
        statuses(stage).await;
        stage.post("/v1/turns/skip", json!({})).await;
        stage.sleep(MINUTE).await;
        for (dismissed, count) in [(true, 1), (false, 4)] {
            let turns =
                stage.list(&format!("/v1/conversations/c/turns?dismissed={dismissed}")).await;
            assert_eq!(turns.len(), count);
        }
    });
}
