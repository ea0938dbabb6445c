//! Order without a counter. Each event's label is `n`, and it is ordered by `t`.

use serde_json::{Value, json};

use super::shop;
use crate::tests::sim::queue;
use crate::tests::sim::shop::{APPLIES, HANDLES};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND};

fn at(n: i64, t: impl Into<Value>) -> Value {
    json!({ "k": "k", "n": n, "t": t.into() })
}

#[test]
fn an_event_is_released_at_the_end_of_its_window_after_all_that_sort_before_it() {
    for code in [APPLIES, HANDLES] {
        shop(&[("v", code)], &[], async |stage| {
            stage.send(at(2, 20)).await;
            stage.sleep(3 * SECOND).await;
            stage.send(json!([at(1, 10), at(3, 30), at(2, 20)])).await;
            assert_eq!(stage.stream("v").await["heldEvents"], 3);
            assert_eq!(stage.list("/v1/streams/v/upcoming?key=k").await[0]["orderValue"], 20);
            stage.sleep(SECOND).await;
            assert!(stage.rows("v", "k").is_empty());
            stage.sleep(500).await;
            assert_eq!(stage.rows("v", "k"), [1, 2]);
            stage.sleep(4 * SECOND).await;
            assert_eq!(stage.rows("v", "k"), [1, 2, 3]);
            assert_eq!(
                stage.main.database.column::<i64>("SELECT count(*) FROM inorder_windows"),
                [0]
            );
        });
    }
}

#[test]
fn ties_keep_their_order_of_arrival_and_are_counted() {
    for window in ["0", "5s"] {
        shop(&[("v", APPLIES)], &[("REORDER_WINDOW", window)], async |stage| {
            for labels in [[9, 3], [7, 3], [1, 8]] {
                stage.send(Value::from_iter(labels.map(|n| at(n, 1)))).await;
            }
            stage.sleep(MINUTE).await;
            assert_eq!(stage.rows("v", "k"), [9, 3, 7, 1, 8]);
            assert_eq!(stage.stream("v").await["ties"], 4);
        });
    }
}

#[test]
fn a_stale_event_is_kept_with_what_it_lost_to_and_comes_once_the_mark_is_lowered() {
    for window in ["0", "5s"] {
        shop(&[("v", APPLIES)], &[("REORDER_WINDOW", window)], async |stage| {
            stage.send(at(1, 9_000)).await;
            stage.sleep(MINUTE).await;
            for event in [at(3, 30), at(2, 20), at(3, 30), at(1, 9_000)] {
                stage.send(event).await;
            }
            stage.sleep(MINUTE).await;
            let stale = stage.list("/v1/rejects?code=stale").await;
            assert!(
                stale.len() == 2
                    && stale[0]["message"].to_string().contains("30 sorts before 9000")
            );
            assert_eq!(
                (stage.rows("v", "k"), stage.alert_kinds().await),
                (vec![1], vec!["stale".into()])
            );

            let retry = format!("/v1/rejects/{}/retry", stale[0]["id"].as_str().unwrap());
            assert_eq!(stage.api().post(&retry, json!({})).await.code(), "stale");
            assert_eq!(stage.post("/v1/rejects/retry", json!({})).await["count"], 0);
            stage.post("/v1/conversations/v:k/lower-mark", json!({ "to": 15 })).await;
            assert_eq!(stage.post("/v1/rejects/retry", json!({})).await["count"], 2);
            stage.sleep(MINUTE).await;
            assert_eq!(stage.rows("v", "k"), [1, 2, 3]);
        });
    }
}

#[test]
fn on_stale_deliver_hands_it_over_and_says_so() {
    for code in [APPLIES, HANDLES] {
        shop(&[("v", code)], &[("ON_STALE", "deliver"), ("REORDER_WINDOW", "0")], async |stage| {
            for event in [at(1, 20), at(2, 10), at(3, 15), at(4, 30)] {
                stage.send(event).await;
            }
            assert_eq!(stage.main.database.column::<i64>("SELECT stale FROM shop"), [0, 1, 1, 0]);
        });
    }
}

#[test]
fn a_value_that_cannot_be_compared_is_a_reject_that_says_so() {
    shop(&[("v", APPLIES)], &[], async |stage| {
        stage
            .send(json!([
                at(1, 1),
                at(2, "soon"),
                at(3, Value::Null),
                at(4, "2999-01-01T00:00:00Z")
            ]))
            .await;
        let said = Value::from_iter(
            stage.list("/v1/rejects").await.iter().map(|it| it["message"].clone()),
        );
        for cause in ["gave text where", "has no value", "a day ahead"] {
            assert!(said.to_string().contains(cause), "{said}");
        }
    });
}

#[test]
fn an_outage_of_hours_and_a_restart_make_nothing_stale() {
    shop(&[("v", APPLIES)], &[], async |stage| {
        stage.send(at(9, 9)).await;
        stage.set_database_down(true);
        for n in 1..9 {
            queue::send_slowly(stage, at(n, n).to_string(), (9 - n) * 7 * SECOND);
        }
        stage.sleep(2 * HOUR).await;
        stage.main.evict(stage);
        stage.set_database_down(false);
        stage.sleep(HOUR).await;
        assert_eq!(stage.rows("v", "k"), Vec::from_iter(1..=9));
    });
}

#[test]
fn a_release_costs_no_more_beside_a_hundred_thousand_held_events() {
    let [few, many] = [200, 100_000].map(|held| {
        let mut steps = 0;
        shop(
            &[("v", APPLIES)],
            &[("REORDER_WINDOW", "20s"), ("SWEEP_INTERVAL", "1h"), ("BACKLOG_ALERT", "0")],
            async |stage| {
                stage.send(at(0, 0)).await;
                let released_at = stage.now() + 20 * SECOND;
                stage.sleep(5 * SECOND).await;
                // As if one write had held each hundred, in the key itself and in others.
let others = format!(
    "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {held})
     INSERT INTO inorder_held SELECT iif(i % 2, 'v:k', 'v:' || i), 'z' || i, i, i, {now}, i, '{{}}' FROM n;
     INSERT INTO inorder_windows (stream, opened_at, events, through)
     SELECT 'v', {now}, 100, json_array(json_array(conversation, sort)) FROM inorder_held WHERE arrival % 100 = 1",
    now = stage.now()
);
stage.main.database.connection.execute_batch(&others).unwrap();
                stage.sleep(released_at - SECOND - stage.now()).await;
                stage.main.database.steps.set(0);
                stage.sleep(2 * SECOND).await;
                steps = stage.main.database.steps.get();
                assert_eq!(stage.rows("v", "k"), [0]);
            },
        );
        steps
    });
    assert!(many < few * 3 / 2, "{few}, and then {many}");
}

#[test]
fn an_erase_takes_held_events_with_it() {
    shop(&[("v", APPLIES)], &[], async |stage| {
        stage.send(json!([at(1, "secret"), { "k": "other", "n": 2, "t": "a" }])).await;
        stage.api().delete("/v1/conversations/v:k").await.ok();
        let windows: Vec<String> =
            stage.main.database.column("SELECT through FROM inorder_windows");
        assert!(!windows.concat().contains("secret"));
        stage.sleep(MINUTE).await;
        assert_eq!([stage.rows("v", "k"), stage.rows("v", "other")], [vec![], vec![2]]);
    });
}

#[test]
fn a_copy_of_an_erased_event_that_was_held_or_stale_does_not_bring_it_back() {
    shop(&[("v", APPLIES)], &[], async |stage| {
        stage.send(at(1, "m secret")).await;
        stage.sleep(MINUTE).await;
        let (stale, held) = (at(2, "a secret"), at(3, "z secret"));
        stage.send(json!([stale, held])).await;
        stage.api().delete("/v1/conversations/v:k").await.ok();
        let marks: Vec<String> =
            stage.main.database.column("SELECT coalesce(value, '') FROM inorder_marks");
        assert!(!marks.concat().contains("secret"));

        stage.send(json!([stale, held])).await;
        stage.sleep(MINUTE).await;
        assert_eq!((stage.rows("v", "k"), stage.list("/v1/rejects").await.len()), (vec![1], 0));
    });
}

#[test]
fn steady_traffic_is_released_in_groups_and_each_event_within_a_second() {
    shop(&[("v", APPLIES)], &[], async |stage| {
        let mut counts = Vec::new();
        for n in 0..100 {
            queue::send_slowly(stage, at(n, n).to_string(), 1);
            stage.sleep(100).await;
            let count = stage.rows("v", "k").len();
            assert!(count as i64 >= n - 60, "{count} of {n}");
            counts.push(count);
        }
        counts.dedup();
        assert!(counts.len() < 15, "{counts:?}");
    });
}
