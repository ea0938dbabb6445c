//! `apply`, where it takes the short cut and where it leaves an event to a turn.

use serde_json::json;

use super::{events, shop};
use crate::tests::sim::queue;
use crate::tests::sim::shop::{APPLIES, HANDLES};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND};

#[test]
fn a_lone_event_in_order_takes_one_trip_with_apply_and_three_with_handle() {
    for (code, trips) in [(APPLIES, 1), (HANDLES, 3)] {
        shop(&[("o", code)], &[], async |stage| {
            for n in 1..=3 {
                let before = stage.trips();
                stage.send(events("k", [n])).await;
                assert_eq!(stage.trips() - before, trips);
            }
            assert_eq!(stage.rows("o", "k"), [1, 2, 3]);
        });
    }
}

#[test]
fn the_event_that_fills_a_hole_applies_those_behind_it_with_no_turn() {
    shop(&[("o", APPLIES)], &[], async |stage| {
        for labels in [vec![4, 2], vec![2, 1, 1], vec![3, 6], vec![5]] {
            stage.send(events("k", labels)).await;
        }
        assert_eq!(stage.rows("o", "k"), [1, 2, 3, 4, 5, 6]);
        assert_eq!(stage.transcript("o:k").await.len(), 0);
        let totals = &stage.get("/v1/stats").await["totals"];
        assert_eq!([&totals["appended"], &totals["applied"], &totals["duplicates"]], [6, 6, 2]);
    });
}

#[test]
fn a_hole_is_flagged_on_time_and_holds_up_its_own_key_alone() {
    shop(&[("o", APPLIES)], &[], async |stage| {
        stage.send([events("lost", [1, 3]), events("other", [1, 2])].concat()).await;
        stage.sleep(30 * SECOND).await;
        assert_eq!(stage.gaps().await, [(2, 2)]);
        assert_eq!([stage.rows("o", "lost"), stage.rows("o", "other")], [vec![1], vec![1, 2]]);
        stage.send(events("lost", [2])).await;
        assert_eq!(stage.rows("o", "lost"), [1, 2, 3]);
        assert_eq!(stage.list("/v1/gaps").await[0]["status"], "filled");
    });
}

#[test]
fn one_bad_event_among_a_hundred_blocks_only_its_key_after_the_events_before_it() {
    for bad in ["throws", "sql"] {
        shop(&[("o", APPLIES)], &[], async |stage| {
            let mut batch: Vec<_> =
                (0..97).flat_map(|key| events(&format!("k{key}"), [1])).collect();
            batch.splice(
                40..40,
                [
                    json!({ "k": "bad", "n": 3 }),
                    json!({ "k": "bad", "n": 2, "bad": bad }),
                    json!({ "k": "bad", "n": 1 }),
                ],
            );
            let before = stage.trips();
            queue::send_slowly(stage, json!(batch).to_string(), 1);
            while !stage.queue.is_empty() {
                stage.sleep(1).await;
            }
            assert!((0..97).all(|key| stage.rows("o", &format!("k{key}")) == [1]));
            assert!(stage.trips() - before <= 40, "{} trips", stage.trips() - before);

            stage.sleep(HOUR).await;
            assert_eq!(stage.rows("o", "bad"), [1]);
            assert_eq!(stage.conversation("o:bad").await["state"], "failed");
            stage.shop.is_mended.set(true);
            stage.post("/v1/turns/retry", json!({ "status": "failed" })).await;
            stage.sleep(SECOND).await;
            assert_eq!(stage.rows("o", "bad"), [1, 2, 3]);
        });
    }
}

#[test]
fn a_batch_of_nothing_but_bad_statements_is_still_stored() {
    shop(&[("o", APPLIES)], &[], async |stage| {
        stage
            .send(Vec::from_iter((0..200).map(|key| json!({ "k": key, "n": 1, "bad": "sql" }))))
            .await;
        stage.sleep(10 * SECOND).await;
        let stats = stage.get("/v1/stats").await;
        assert_eq!([&stats["backlog"], &stats["rejects"]], [200, 0]);
    });
}

#[test]
fn ten_thousand_events_behind_one_hole_drain_within_the_limits() {
    shop(&[("o", APPLIES)], &[], async |stage| {
        for first in (2..10_002).step_by(1_000) {
            stage.send(events("k", first..first + 1_000)).await;
        }
        stage.send(events("k", [1])).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.rows("o", "k"), Vec::from_iter(1..=10_001));
    });
}

#[test]
fn nothing_is_applied_in_a_paused_key_or_stream() {
    for target in ["/v1/conversations/o:k", "/v1/streams/o"] {
        shop(&[("o", APPLIES)], &[], async |stage| {
            stage.send(events("k", [1])).await;
            stage.post(&format!("{target}/pause"), json!({})).await;
            stage.send(events("k", [2])).await;
            stage.send(events("k", [3, 4])).await;
            assert_eq!(stage.rows("o", "k"), [1]);
            stage.post(&format!("{target}/resume"), json!({})).await;
            stage.sleep(SECOND).await;
            assert_eq!(stage.rows("o", "k"), [1, 2, 3, 4]);
        });
    }
}

#[test]
fn an_append_that_is_next_has_been_applied_when_it_returns() {
    shop(&[("o", APPLIES), ("f", APPLIES)], &[], async |stage| {
        stage.post("/v1/streams/o/messages", json!({ "k": "k", "n": 1 })).await;
        for n in [7, 8] {
            stage
                .post("/v1/messages", json!({ "conversationId": "f:k", "body": { "n": n } }))
                .await;
        }
        assert_eq!([stage.rows("o", "k"), stage.rows("f", "k")], [vec![1], vec![7, 8]]);
    });
}

#[test]
fn streams_that_share_a_queue_each_get_every_event_and_fail_alone() {
    shop(&[("o", APPLIES), ("mail", HANDLES)], &[], async |stage| {
        stage.post("/v1/streams/mail/pause", json!({})).await;
        stage.send([events("k", [2, 1]), vec![json!({ "k": "k" })]].concat()).await;
        assert_eq!([stage.rows("o", "k"), stage.rows("mail", "k")], [vec![1, 2], vec![]]);
        let rejects = stage.list("/v1/rejects").await;
        assert_eq!(Vec::from_iter(rejects.iter().map(|it| &it["stream"])), ["mail", "o"]);
        stage.post("/v1/streams/mail/resume", json!({})).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.rows("mail", "k"), [1, 2]);
    });
}

#[test]
fn a_second_worker_on_the_same_database_is_refused_until_it_is_handed_over() {
    shop(&[("o", APPLIES)], &[], async |stage| {
        for (worker, n) in [("production", 1), ("preview", 2)] {
            stage.main.config.borrow_mut().worker_id = Some(worker);
            stage.deploy(&[]);
            stage.send(events("k", [n])).await;
        }
        assert_eq!(stage.rows("o", "k"), [1]);
        assert!(
            stage.api().get("/healthz").await.json["detail"].to_string().contains("another Worker")
        );
        stage
            .main
            .database
            .connection
            .execute_batch("UPDATE inorder_upkeep SET owning_worker = NULL")
            .unwrap();
        stage.sleep(MINUTE).await;
        assert_eq!(stage.rows("o", "k"), [1, 2]);
    });
}
