//! The gap clock counts only time in which the missing message could have got through.

use crate::tests::sim::http::text;
use crate::tests::sim::queue::{self, Metrics};
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, SKIP_GAPS, Stage, ids, numbered, play};

const TIMEOUT: i64 = 30 * SECOND;

/// Fails unless seq 2 of the only conversation is flagged within a second after `wait`.
async fn assert_flagged_after(stage: &Stage, wait: i64) {
    stage.sleep(wait - 200).await;
    assert_eq!(stage.gaps().await, []);
    stage.sleep(SECOND).await;
    assert_eq!(stage.gaps().await, [(2, 2)]);
}

#[test]
fn a_healthy_system_flags_on_time_with_no_further_traffic() {
    for metrics in [Metrics::Absent, Metrics::Given] {
        play(Binding, &[SKIP_GAPS], async |stage| {
            stage.queue.metrics.set(metrics);
            stage.arrive("c", &[1, 3]).await;
            assert_flagged_after(stage, TIMEOUT).await;
            assert_eq!(stage.delivered("c"), [1, 3]);
        });
    }
}

#[test]
fn metrics_that_fail_or_hang_do_not_stop_a_flag() {
    play(Binding, &[SKIP_GAPS], async |stage| {
        stage.expect_errors();
        stage.queue.metrics.set(Metrics::Flaky);
        for id in ids("c", 20) {
            stage.arrive(&id, &[2]).await;
            stage.sleep(TIMEOUT + 5 * SECOND).await;
            assert_eq!(stage.delivered(&id), [2]);
        }
        assert!(
            ["metrics fail", "metrics hang"].iter().all(|it| stage.seen.borrow().contains(*it))
        );
    });
}

#[test]
fn an_eviction_is_not_an_outage() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1, 3]).await;
        stage.sleep(15 * SECOND).await;
        stage.main.evict(stage);
        assert_flagged_after(stage, TIMEOUT - 15 * SECOND).await;
    });
}

#[test]
fn a_steady_queue_with_a_small_backlog_gets_its_gaps_on_time() {
    play(Binding, &[], async |stage| {
        stage.queue.metrics.set(Metrics::Given);
        drop(stage.meanwhile(async |stage| {
            for seq in 1.. {
                queue::send_slowly(stage, numbered("busy", seq).to_string(), 400);
                stage.sleep(200).await;
            }
        }));
        stage.sleep(5 * SECOND).await;
        stage.arrive("c", &[1, 3]).await;
        assert_flagged_after(stage, TIMEOUT).await;
    });
}

#[test]
fn seqs_that_wait_in_the_queue_through_a_database_outage_are_not_skipped() {
    for (outage, is_evicted) in [(35 * SECOND, false), (5 * MINUTE, false), (5 * MINUTE, true)] {
        play(Binding, &[], async |stage| {
            let ids = ids("c", 100);
            let early = ids.iter().flat_map(|id| [numbered(id, 1), numbered(id, 3)]);
            stage.api().append_all(early.collect()).await;
            stage.sleep(SECOND).await;
            stage.set_database_down(true);
            ids.iter().for_each(|id| queue::send(stage, numbered(id, 2).to_string()));
            stage.sleep(outage).await;
            if is_evicted {
                stage.main.evict(stage);
            }
            stage.set_database_down(false);
            stage.sleep(3 * MINUTE).await;
            assert_eq!(stage.gaps().await, []);
            ids.iter().for_each(|id| assert_eq!(stage.delivered(id), [1, 2, 3]));
        });
    }
}

#[test]
fn the_consumers_own_backoff_makes_nothing_late() {
    play(Binding, &[("GAP_TIMEOUT", "5s")], async |stage| {
        for seq in 1..=130 {
            stage.set_database_down((10..100).contains(&seq));
            queue::send(stage, numbered("c", seq).to_string());
            stage.sleep(SECOND).await;
        }
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.gaps().await, []);
        assert_eq!(stage.delivered("c"), Vec::from_iter(1..=130));
    });
}

#[test]
fn a_deadline_that_passed_while_the_runtime_was_stopped_is_no_evidence() {
    play(Binding, &[SKIP_GAPS], async |stage| {
        stage.arrive("c", &[1, 3]).await;
        stage.arrive("lost", &[1, 3]).await;
        stage.sleep(SECOND).await;
        stage.main.stop(stage);
        stage.sleep(2 * TIMEOUT).await;
        stage.main.ping(stage).await;
        stage.sleep(2 * SECOND).await;
        queue::send(stage, numbered("c", 2).to_string());

        stage.sleep(TIMEOUT).await;
        assert_eq!(stage.delivered("c"), [1, 2, 3]);
        assert_eq!(stage.delivered("lost"), [1, 3]);
    });
}

#[test]
fn a_queue_that_runs_behind_and_shuffles_causes_no_gap() {
    play(Binding, &[], async |stage| {
        stage.queue.metrics.set(Metrics::Given);
        for seq in 1..=60 {
            let delay = stage.between(0..=3 * TIMEOUT);
            queue::send_slowly(stage, numbered("c", seq).to_string(), delay);
            stage.sleep(SECOND).await;
        }
        stage.sleep(4 * TIMEOUT).await;
        assert_eq!(stage.gaps().await, []);
        assert_eq!(stage.delivered("c"), Vec::from_iter(1..=60));
    });
}

/// Seq 2 is lost, and the queue holds something older for `delay`.
async fn lose_behind_a_backlog(stage: &Stage, delay: i64) {
    stage.queue.metrics.set(Metrics::Given);
    queue::send_slowly(stage, numbered("other", 1).to_string(), delay);
    stage.sleep(100).await;
    stage.arrive("c", &[1, 3]).await;
}

#[test]
fn while_the_clock_waits_the_conversation_says_why() {
    play(Binding, &[], async |stage| {
        lose_behind_a_backlog(stage, 3 * MINUTE).await;
        stage.sleep(SECOND).await;
        let before = stage.conversation("c").await;
        stage.sleep(2 * MINUTE).await;
        let during = stage.conversation("c").await;
        assert_eq!(during["state"], "buffering");
        assert!(text(&during["reason"]).contains("queue"), "{during}");
        assert!(text(&during["missing"][0]["deadline"]) > text(&before["missing"][0]["deadline"]));

        stage.sleep(MINUTE + TIMEOUT + 5 * SECOND).await;
        assert_eq!(stage.gaps().await, [(2, 2)]);
    });
}

#[test]
fn patience_has_an_end() {
    for (patience, millis) in [("0", 0), ("2m", 2 * MINUTE)] {
        play(Binding, &[("GAP_PATIENCE", patience)], async |stage| {
            lose_behind_a_backlog(stage, HOUR).await;
            assert_flagged_after(stage, TIMEOUT + millis).await;
        });
    }
}

#[test]
fn a_loss_long_after_an_outage_is_flagged_on_time() {
    play(Binding, &[], async |stage| {
        stage.set_database_down(true);
        queue::send(stage, numbered("c", 1).to_string());
        stage.sleep(MINUTE).await;
        stage.set_database_down(false);
        stage.sleep(2 * MINUTE).await;
        stage.arrive("c", &[3]).await;
        assert_flagged_after(stage, TIMEOUT).await;
    });
}
