//! The stats are exact in a small installation, and cheap in a large one.

use serde_json::{Value, json};

use super::cost;
use crate::tests::sim::site::Mode::Pull;
use crate::tests::sim::stage::{HOUR, SECOND, Stage, ids, play};

const LARGE: usize = 10_001;
const QUIET: &[(&str, &str)] =
    &[("SWEEP_INTERVAL", "1d"), ("BACKLOG_ALERT", "0"), ("GAP_TIMEOUT", "1d")];

async fn stats(stage: &Stage) -> Value {
    stage.get("/v1/stats").await
}

#[test]
fn a_small_installation_is_counted_at_every_request() {
    play(Pull, QUIET, async |stage| {
        stage.say_in(&ids("c", LARGE - 2)).await;
        assert_eq!(stats(stage).await["backlog"], LARGE - 2);
        stage.say("one more").await;
        let stats = stats(stage).await;
        assert_eq!((&stats["backlog"], &stats["countedAt"]), (&json!(LARGE - 1), &stats["now"]));
    });
}

#[test]
fn a_large_count_is_kept_until_time_or_traffic_has_paid_for_another() {
    play(Pull, QUIET, async |stage| {
        stage.say_in(&ids("c", LARGE)).await;
        let first = cost(stage, "/v1/stats").await;
        stage.say("one more").await;
        stage.arrive("holed", &[2]).await;
        stage.sleep(3 * SECOND).await;
        assert!(cost(stage, "/v1/stats").await < first / 20);
        let kept = stats(stage).await;
        assert_eq!(kept["conversations"]["ready"], LARGE);
        assert_eq!(kept["conversations"]["buffering"], 1, "a small count is always current");
        assert_ne!(kept["countedAt"], kept["now"]);

        stage.sleep(HOUR).await;
        assert_eq!(stats(stage).await["conversations"]["ready"], LARGE + 1);

        stage.say_in(&ids("burst", 1_000)).await;
        stage.sleep(3 * SECOND).await;
        assert_eq!(stats(stage).await["conversations"]["ready"], LARGE + 1_001);
        stage.say("the end of the burst").await;
        stage.sleep(3 * SECOND).await;
        assert_eq!(stats(stage).await["conversations"]["ready"], LARGE + 1_002);
    });
}

#[test]
fn an_operator_sees_an_action_at_once() {
    play(Pull, QUIET, async |stage| {
        stage.say_in(&ids("c", LARGE)).await;
        stats(stage).await;
        stage.post("/v1/conversations/c0/pause", json!({})).await;
        assert_eq!(stats(stage).await["conversations"]["ready"], LARGE - 1);
    });
}

#[test]
fn a_kept_count_that_has_become_small_is_noticed_at_once() {
    play(Pull, QUIET, async |stage| {
        stage.say_in(&ids("c", LARGE)).await;
        stats(stage).await;
        let remove = "DELETE FROM inorder_conversations WHERE id <> 'c0'";
        stage.main.database.connection.execute(remove, []).unwrap();
        assert_eq!(stats(stage).await["backlog"], 1);
        assert_eq!(stage.main.database.column::<i64>("SELECT count(*) FROM inorder_counts"), [0]);
    });
}

#[test]
fn the_stats_are_given_while_nothing_can_be_written() {
    play(Pull, QUIET, async |stage| {
        stage.say_in(&ids("c", LARGE)).await;
        stage.expect_errors();
        stage.main.are_writes_failing.set(true);
        assert_eq!(stats(stage).await["backlog"], LARGE);
    });
}
