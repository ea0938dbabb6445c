//! What has expired is gone in time, at a cost that follows what is deleted.

use serde_json::json;

use crate::tests::sim::script::{Reaction, seqs};
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, SKIP_GAPS, Stage, echo, ids, play};

impl Stage {
    fn messages_older_than(&self, age: i64) -> i64 {
        let before = self.now() - age;
        self.number(&format!("SELECT count(*) FROM inorder_messages WHERE received_at < {before}"))
    }

    /// Adds `count` conversations, each with one message that has just been applied.
    async fn finish(&self, prefix: &str, count: i64) {
        self.say("seed").await;
        self.sleep(SECOND).await;
        self.multiply(prefix, count);
        self.api().delete("/v1/conversations/seed?forget=true").await.ok();
    }
}

#[test]
fn each_stream_keeps_its_messages_for_its_own_time() {
    let streams = r#"{"short": {"retention": "1m"}, "ever": {"retention": "0"}}"#;
    play(Binding, &[("RETENTION", "1h"), ("INORDER_STREAMS", streams)], async |stage| {
        stage.say_in(&["ever:1", "plain", "short:1", "shorter"]).await;
        let kept =
            || stage.main.database.column::<String>("SELECT conversation FROM inorder_messages");
        stage.sleep(3 * MINUTE).await;
        assert_eq!(kept(), ["ever:1", "plain", "shorter"]);
        stage.sleep(HOUR).await;
        assert_eq!(kept(), ["ever:1"]);
    });
}

#[test]
fn a_key_that_starts_with_the_last_character_of_unicode_expires_too() {
    play(Binding, &[("RETENTION", "1m"), ("INORDER_STREAMS", r#"{"s": {}}"#)], async |stage| {
        stage.say_in(&[format!("{}x", char::MAX), format!("s:{}x", char::MAX)]).await;
        assert_eq!(stage.rows_in("messages"), 2);
        stage.sleep(3 * MINUTE).await;
        assert_eq!(stage.rows_in("messages"), 0);
    });
}

#[test]
fn a_young_turn_hides_no_old_messages() {
    play(Binding, &[("RETENTION", "20s")], async |stage| {
        let ids = ids("c", 310);
        stage.say_in(&ids.iter().flat_map(|id| [id; 30]).collect::<Vec<_>>()).await;
        for _ in 0..5 {
            stage.sleep(15 * SECOND).await;
            stage.say_in(&ids).await;
        }
        // Its age, and two sweeps.
        assert_eq!(stage.messages_older_than(60 * SECOND), 0);
        assert!(stage.rows_in("messages") >= 2 * 310);
    });
}

#[test]
fn a_turn_that_was_retried_lately_hides_no_older_ones() {
    play(
        Binding,
        &[("RETENTION", "10m"), ("RETRY_DELAYS", "none"), ("ON_FAILURE", "skip")],
        async |stage| {
            for reaction in [Reaction::status(500), Reaction::ok()] {
                stage.handler.always(reaction);
                stage.say("c").await;
                stage.sleep(SECOND).await;
            }
            stage.sleep(9 * MINUTE).await;
            stage.post("/v1/turns/retry", json!({ "status": "failed" })).await;
            stage.sleep(3 * MINUTE).await;
            assert_eq!([stage.rows_in("turns"), stage.rows_in("messages")], [1, 0]);
        },
    );
}

#[test]
fn what_is_waiting_failed_late_or_to_be_replayed_stays() {
    let settings = [
        SKIP_GAPS,
        ("RETENTION", "5m"),
        ("RETRY_DELAYS", "none"),
        ("ON_FAILURE", "skip"),
        ("TURN_MAX_MESSAGES", "1"),
    ];
    play(Binding, &settings, async |stage| {
        stage
            .handler
            .follow(|turn| if seqs(turn) == [2] { Reaction::status(500) } else { echo(turn) });
        stage.arrive("c", &[1, 2, 3, 5, 6, 7]).await;
        stage.sleep(MINUTE).await;
        stage.post("/v1/conversations/c/pause", json!({})).await;
        stage.arrive("c", &[4, 8]).await;
        stage.post("/v1/conversations/c/replay", json!({ "fromSeq": 6, "toSeq": 6 })).await;
        stage.sleep(HOUR).await;
        assert_eq!(stage.stored("c", "seq").await, [2, 4, 6, 8]);

        stage.post("/v1/conversations/c/resume", json!({})).await;
        stage.post("/v1/gaps/replay", json!({})).await;
        stage.sleep(HOUR).await;
        assert_eq!(stage.stored("c", "seq").await, [2]);
        assert_eq!(stage.gaps_of("c").await[0]["lost"], json!([]));
    });
}

#[test]
fn a_filled_gap_goes_with_its_messages() {
    play(Binding, &[("RETENTION", "5m"), ("ON_GAP", "block")], async |stage| {
        stage.arrive("c", &[2]).await;
        stage.sleep(10 * MINUTE).await;
        stage.arrive("c", &[1]).await;
        stage.sleep(4 * MINUTE).await;
        assert_eq!(stage.gaps().await, [(1, 1)]);
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.gaps().await, []);
    });
}

#[test]
fn beside_failed_turns_the_cost_is_linear() {
    let settings = [("RETRY_DELAYS", "none"), ("ON_FAILURE", "skip"), ("TURN_MAX_MESSAGES", "1")];
    let [small, large] = [50, 500].map(|count| {
        play(Binding, &settings, async |stage| {
            for reaction in [Reaction::status(500), Reaction::ok()] {
                stage.handler.always(reaction);
                stage.say_in(&vec!["c"; count]).await;
                stage.sleep(2 * MINUTE).await;
            }
            stage.deploy(&[("RETENTION", "1m")]);
            let cost = stage.cost_of(stage.sleep(MINUTE)).await;
            assert_eq!(stage.rows_in("messages"), count as i64);
            cost
        })
    });
    assert!(large < 11 * small, "{small}, and then {large}");
}

#[test]
fn many_finished_conversations_expire_within_two_sweeps_wherever_they_are() {
    play(Binding, &[("RETENTION", "5m")], async |stage| {
        // These come first, and have nothing left to expire.
        stage.finish("a", 4_000).await;
        stage.sleep(10 * MINUTE).await;
        stage.finish("b", 4_000).await;
        stage.sleep(4 * MINUTE).await;
        assert_eq!(stage.rows_in("messages"), 4_000);
        let largest = stage.largest_write(stage.sleep(2 * MINUTE + 5 * SECOND)).await;
        assert_eq!(stage.rows_in("messages"), 0);
        assert!(largest <= 3_000, "{largest}");
    });
}

#[test]
fn expiry_keeps_up_with_ids_that_grow_faster_than_a_page_a_sweep() {
    play(Binding, &[("FORGET_AFTER", "5m")], async |stage| {
        for minute in 10..25 {
            stage.finish(&format!("t{minute}"), 1_000).await;
            stage.sleep(MINUTE).await;
            assert_eq!(stage.messages_older_than(7 * MINUTE), 0);
        }
        stage.sleep(7 * MINUTE).await;
        assert_eq!(stage.rows_in("conversations"), 0);
    });
}

#[test]
fn one_long_conversation_expires_in_steps() {
    play(Binding, &[("RETENTION", "1m")], async |stage| {
        stage.arrive_all("c", 1..=10_000).await;
        stage.sleep(30 * SECOND).await;
        let largest = stage.largest_write(stage.sleep(2 * MINUTE)).await;
        assert_eq!(stage.rows_in("messages"), 0);
        assert!(largest < 3_200, "{largest}");
    });
}

#[test]
fn a_conversation_that_cannot_be_written_keeps_no_other_from_expiring() {
    play(Binding, &[("RETENTION", "1m")], async |stage| {
        stage.say_in(&ids("c", 20)).await;
        stage.sleep(SECOND).await;
        stage.expect_errors();
        stage.main.database.refuse("c7");
        stage.sleep(3 * MINUTE).await;
        assert_eq!(stage.rows_in("messages"), 1);
    });
}
