//! The backlog alert, and what a sweep costs beside conversations that are stuck.

use serde_json::{Value, json};

use super::column;
use crate::tests::sim::site::Mode::Pull;
use crate::tests::sim::stage::{HOUR, MINUTE, Stage, play};

impl Stage {
    async fn backlog_alerts(&self) -> Vec<Value> {
        column(&self.list("/v1/alerts?kind=backlog&order=oldest").await, "conversationId")
    }

    /// Adds `count` paused conversations, each with a message waiting or with none.
    async fn stall(&self, count: i64, has_backlog: bool) {
        self.say("seed").await;
        self.post("/v1/conversations/seed/pause", json!({})).await;
        if !has_backlog {
            self.api().delete("/v1/conversations/seed").await.ok();
        }
        self.multiply("p", count);
    }
}

#[test]
fn each_stream_alerts_once_at_its_own_age() {
    let streams = r#"{"quick": {"backlogAlert": "1m"}, "never": {"backlogAlert": "0"}}"#;
    play(Pull, &[("INORDER_STREAMS", streams)], async |stage| {
        stage.say_in(&["quick:1", "quick:2", "never:1", "plain"]).await;
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.backlog_alerts().await, ["quick:1"]);
        stage.api().delete("/v1/conversations/quick%3A1").await.ok();
        stage.sleep(HOUR).await;
        assert_eq!(stage.backlog_alerts().await, ["quick:1", "plain"]);

        stage.api().delete("/v1/conversations/quick%3A2").await.ok();
        stage.say("quick:3").await;
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.backlog_alerts().await, ["quick:1", "plain", "quick:3"]);
    });
}

#[test]
fn a_paused_stream_alerts_only_if_it_does_not_catch_up() {
    play(Pull, &[], async |stage| {
        stage.post("/v1/streams/default/pause", json!({})).await;
        stage.say("c").await;
        stage.sleep(HOUR).await;
        stage.post("/v1/streams/default/resume", json!({})).await;
        stage.sleep(6 * MINUTE).await;
        assert!(stage.backlog_alerts().await.is_empty());
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.backlog_alerts().await, ["c"]);
    });
}

#[test]
fn a_backlog_that_the_first_release_told_of_is_not_told_again() {
    play(Pull, &[("BACKLOG_ALERT", "0")], async |stage| {
        stage.say("c").await;
        stage.sleep(HOUR).await;
        stage.deploy(&[("BACKLOG_ALERT", "7m")]);
        stage.sql(r#"UPDATE inorder_upkeep SET conditions = '["backlog"]'"#);
        stage.sleep(HOUR).await;
        assert!(stage.backlog_alerts().await.is_empty());
    });
}

#[test]
fn a_backlog_behind_more_than_a_sweep_looks_at_is_found_once() {
    play(Pull, &[], async |stage| {
        stage.stall(1_000, false).await;
        stage.sleep(MINUTE).await;
        stage.say("hidden").await;
        stage.post("/v1/conversations/hidden/pause", json!({})).await;
        stage.sleep(9 * MINUTE).await;
        assert_eq!(stage.backlog_alerts().await, ["hidden"]);
        stage.sleep(HOUR).await;
        assert_eq!(stage.backlog_alerts().await, ["hidden"]);
    });
}

#[test]
fn a_sweep_costs_no_more_beside_ten_times_as_many_that_are_stuck() {
    for (has_backlog, retention) in [(true, "0"), (false, "0"), (true, "20s")] {
        let [small, large] = [2_000, 20_000].map(|count| {
            play(Pull, &[("RETENTION", retention)], async |stage| {
                stage.stall(count, has_backlog).await;
                stage.sleep(10 * MINUTE).await;
                stage.cost_of(stage.sleep(21 * MINUTE)).await
            })
        });
        assert!(large < small * 3 / 2, "{small}, and then {large}");
    }
}

#[test]
fn once_acknowledged_it_is_raised_again_when_others_get_stuck() {
    // The second is more than a sweep looks at.
    for stuck in [1, 500] {
        play(Pull, &[], async |stage| {
            stage.stall(stuck, true).await;
            stage.sleep(10 * MINUTE).await;
            stage.post("/v1/alerts/ack", json!({})).await;
            stage.sleep(HOUR).await;
            assert_eq!(stage.backlog_alerts().await.len(), 1);

            for n in 0..50 {
                stage.say(&format!("more{n}")).await;
                stage.post(&format!("/v1/conversations/more{n}/pause"), json!({})).await;
            }
            stage.sleep(9 * MINUTE).await;
            assert_eq!(stage.backlog_alerts().await[1..], ["more0"]);
            stage.sleep(HOUR).await;
            assert_eq!(stage.backlog_alerts().await.len(), 2);
        });
    }
}

#[test]
fn an_alert_that_nobody_acknowledges_hides_others_for_a_day_at_most() {
    play(Pull, &[("SWEEP_INTERVAL", "7m")], async |stage| {
        stage.say("first").await;
        stage.sleep(HOUR).await;
        stage.say("second").await;
        stage.sleep(22 * HOUR).await;
        assert_eq!(stage.backlog_alerts().await, ["first"]);
        stage.sleep(50 * HOUR).await;
        assert_eq!(stage.backlog_alerts().await, ["first", "second"]);
    });
}
