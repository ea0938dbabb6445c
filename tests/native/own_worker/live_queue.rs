//! Moving a queue that is already live, with `startAfter`.

use serde_json::json;

use super::{events, shop};
use crate::config::StreamCode;
use crate::model::limits;
use crate::tests::sim::queue;
use crate::tests::sim::shop::{APPLIES, HANDLES};
use crate::tests::sim::stage::{HOUR, MINUTE};

#[test]
fn an_old_key_goes_on_where_it_was_and_a_lost_event_is_still_seen() {
    for code in [APPLIES, HANDLES] {
        shop(&[("o", StreamCode { finds_start: true, ..code })], &[], async |stage| {
            stage.shop.starts.replace(Some([("old".into(), 500_000), ("lossy".into(), 7)].into()));
            stage.send(events("old", [500_002, 500_000])).await;
            stage
                .send(
                    [events("old", [499_999, 500_001]), events("lossy", [9]), events("new", [2])]
                        .concat(),
                )
                .await;
            stage.sleep(MINUTE).await;
            assert_eq!(stage.rows("o", "old"), [500_001, 500_002]);
            assert_eq!(stage.gaps().await, [(8, 8), (1, 1)]);
            assert_eq!(stage.get("/v1/stats").await["rejects"], 0);
        });
    }
}

#[test]
fn while_it_fails_the_event_waits_on_the_queue_and_then_in_sight() {
    shop(&[("o", StreamCode { finds_start: true, ..APPLIES })], &[], async |stage| {
        stage.expect_errors();
        stage.send(events("k", [4])).await;
        assert!(!stage.queue.is_empty());
        stage.sleep(HOUR).await;
        assert!(stage.queue.is_empty());
        assert!(stage.list("/v1/rejects").await[0]["message"].to_string().contains("startAfter"));

        stage.shop.starts.replace(Some([("k".into(), 3)].into()));
        stage.sleep(MINUTE).await;
        assert_eq!((stage.rows("o", "k"), stage.list("/v1/rejects").await.len()), (vec![4], 0));
    });
}

#[test]
fn a_queue_with_only_some_of_each_keys_events_gets_one_alert_that_names_order_by() {
    shop(&[("o", APPLIES)], &[], async |stage| {
        // The last two sort after every other key.
        let keys = ["a", "b", "\u{10FFFF}c", "\u{10FFFF}d"];
        stage.send(Vec::from_iter(keys.into_iter().flat_map(|key| events(key, [1, 4, 9])))).await;
        stage.sleep(MINUTE).await;
        stage.send(events("\u{10FFFF}e", [1, 4])).await;
        stage.sleep(MINUTE).await;
        let alerts = stage.list("/v1/alerts?kind=numbering").await;
        assert!(
            alerts.len() == 1 && alerts[0]["text"].to_string().contains("`orderBy`"),
            "{alerts:?}"
        );
    });
}

#[test]
fn more_unseen_keys_than_an_invocation_may_ask_about_are_taken_in_parts() {
    shop(&[("o", StreamCode { finds_start: true, ..APPLIES })], &[], async |stage| {
        stage.expect_errors();
        stage.shop.starts.replace(Some([].into()));
        let keys = || (0..900).map(|n| format!("k{n}"));
        let applied = || keys().filter(|key| stage.rows("o", key) == [1]).count();
        queue::send_slowly(
            stage,
            json!(Vec::from_iter(keys().flat_map(|key| events(&key, [1])))).to_string(),
            1,
        );
        while applied() == 0 {
            stage.sleep(1).await;
        }
        assert!(applied() <= limits::INVOCATION_BUDGET);
        stage.sleep(MINUTE).await;
        assert_eq!(applied(), 900);
    });
}

#[test]
fn a_key_for_which_it_always_fails_does_not_keep_others_waiting() {
    shop(&[("o", StreamCode { finds_start: true, ..APPLIES })], &[], async |stage| {
        stage.expect_errors();
        for n in 1..=101 {
            stage.send(events(if n <= 100 { "unknowable" } else { "k" }, [n])).await;
        }
        stage.sleep(HOUR).await;
        stage.shop.starts.replace(Some([("k".into(), 100)].into()));
        stage.sleep(MINUTE).await;
        assert_eq!(stage.rows("o", "k"), [101]);
    });
}

#[test]
fn a_key_that_was_waiting_when_start_seq_became_0_waits_for_0() {
    for (code, wait) in [(APPLIES, 0), (APPLIES, MINUTE), (HANDLES, 0), (HANDLES, MINUTE)] {
        shop(&[("o", code)], &[], async |stage| {
            stage.send(events("k", [2])).await;
            stage.sleep(wait).await;
            stage.deploy(&[("START_SEQ", "0")]);
            stage.send(events("k", [1])).await;
            stage.sleep(MINUTE).await;
            assert!(stage.rows("o", "k").is_empty());
            assert_eq!(
                stage.list("/v1/gaps?status=open").await[0]["awaiting"],
                json!([{ "fromSeq": 0, "toSeq": 0 }])
            );

            stage.send(events("k", [0])).await;
            assert_eq!(stage.rows("o", "k"), [0, 1, 2]);
            assert!(stage.list("/v1/gaps?status=open").await.is_empty());
        });
    }
}

#[test]
fn its_lost_0_is_flagged_though_it_had_no_hole_just_then() {
    for had_a_gap in [false, true] {
        shop(&[("o", APPLIES)], &[], async |stage| {
            if had_a_gap {
                stage.send(events("k", [2])).await;
                stage.sleep(2 * MINUTE).await;
            }
            stage.post("/v1/streams/o/pause", json!({})).await;
            stage.send(events("k", [1])).await;
            stage.deploy(&[("START_SEQ", "0")]);
            stage.send(events("k", [2, 3])).await;
            stage.post("/v1/streams/o/resume", json!({})).await;
            stage.sleep(2 * MINUTE).await;
            assert_eq!((stage.rows("o", "k"), stage.gaps().await), (vec![], vec![(0, 0)]));
            assert_eq!(stage.list("/v1/alerts?kind=gap").await[0]["seq"], 0);

            stage.send(events("k", [0])).await;
            assert_eq!(stage.rows("o", "k"), [0, 1, 2, 3]);
        });
    }
}
