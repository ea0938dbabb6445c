//! Senders that do not count as their stream expects: from 0, from the start again, or by the clock.

use serde_json::{Value, json};

use super::column;
use crate::tests::sim::http::text;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, Stage, numbered, play};

pub(super) const ORDERS: (&str, &str) =
    ("INORDER_STREAMS", r#"{"o": {"queue": "q", "keyPath": "/id", "seqPath": "/v"}}"#);
const FROM_ZERO: (&str, &str) = ("START_SEQ", "0");

pub(super) fn versions(key: &str, seqs: &[i64]) -> Vec<Value> {
    seqs.iter().map(|seq| json!({ "id": key, "v": seq })).collect()
}

fn second_run(seqs: &[i64]) -> Vec<Value> {
    seqs.iter().map(|seq| json!({ "id": "k", "v": seq, "run": 2 })).collect()
}

impl Stage {
    pub(super) async fn alert_texts(&self, kind: &str) -> Vec<String> {
        let alerts = self.list(&format!("/v1/alerts?kind={kind}")).await;
        alerts.iter().map(|alert| text(&alert["text"]).into()).collect()
    }

    /// Checks that `id` is listed as paused, and that its reason and its one alert both say `why`.
    async fn assert_held(&self, id: &str, why: &str) {
        let paused = self.list("/v1/conversations?state=paused").await;
        assert_eq!(column(&paused, "conversationId"), [id]);
        assert!(text(&paused[0]["reason"]).contains(why), "{}", paused[0]);
        let alerts = self.alert_texts("numbering").await;
        assert!(alerts.len() == 1 && alerts[0].contains(why), "{alerts:?}");
    }
}

#[test]
fn a_key_that_counts_from_0_waits_for_the_setting_and_then_goes_on_by_itself() {
    let arrivals: [&[&[i64]]; 8] = [
        &[&[0, 1, 2]],
        &[&[1, 2, 0]],
        &[&[2, 1, 0, 0]],
        &[&[0], &[1], &[2]],
        &[&[0], &[2], &[0, 1]],
        &[&[2], &[0], &[1]],
        &[&[2], &[1, 0]],
        &[&[1, 0], &[2]],
    ];
    for (batches, pause) in arrivals.into_iter().flat_map(|it| [(it, 0), (it, MINUTE)]) {
        play(Binding, &[ORDERS], async |stage| {
            for batch in batches {
                stage.take("q", versions("k", batch)).await;
                stage.sleep(pause).await;
            }
            stage.take("q", versions("other", &[1])).await;
            stage.sleep(MINUTE).await;
            assert_eq!([stage.delivered("o:k"), stage.delivered("o:other")], [vec![], vec![1]]);
            stage.assert_held("o:k", "`startSeq: 0`").await;

            stage.deploy(&[FROM_ZERO]);
            stage.sleep(2 * MINUTE).await;
            assert_eq!(stage.delivered("o:k"), [0, 1, 2], "{batches:?}");
            assert_eq!(stage.conversation("o:k").await["state"], "idle");
            assert_eq!([stage.rows_in("rejects"), stage.rows_in("stops")], [0, 0]);
        });
    }
}

#[test]
fn an_appended_0_waits_too_and_resuming_starts_from_it() {
    play(Binding, &[ORDERS], async |stage| {
        for event in versions("k", &[0, 1]) {
            stage.post("/v1/streams/o/messages", event).await;
        }
        stage.sleep(MINUTE).await;
        stage.assert_held("o:k", "`startSeq: 0`").await;
        stage.post("/v1/conversations/o:k/resume", json!({})).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("o:k"), [0, 1]);
    });
}

#[test]
fn a_0_that_comes_after_1_was_applied_is_a_reject_and_stops_its_key_for_a_person() {
    play(Binding, &[ORDERS], async |stage| {
        for seq in [1, 0, 2, 0] {
            stage.take("q", versions("k", &[seq])).await;
        }
        stage.deploy(&[FROM_ZERO]);
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.delivered("o:k"), [1]);
        stage.assert_held("o:k", "`startSeq: 0`").await;
        assert_eq!(column(&stage.rejects().await, "code"), ["seq_before_start"; 2]);
        stage.post("/v1/conversations/o:k/resume", json!({})).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("o:k"), [1, 2]);
    });
}

#[test]
fn the_setting_ends_neither_an_operators_pause_nor_a_conflict() {
    play(Binding, &[ORDERS], async |stage| {
        stage.take("q", versions("before", &[2])).await;
        stage.post("/v1/conversations/o:before/pause", json!({})).await;
        stage.take("q", ["before", "after", "k"].map(|key| json!(versions(key, &[0, 1])))).await;
        stage.post("/v1/conversations/o:after/pause", json!({})).await;
        stage.take("q", second_run(&[1])).await;
        stage.deploy(&[FROM_ZERO]);
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.handler.calls().len(), 0);
    });
}

#[test]
fn after_a_conflict_nothing_of_the_new_run_is_applied() {
    let arrivals: [&[&[i64]]; 4] =
        [&[&[1, 2, 3, 4, 5]], &[&[5, 4, 3, 2, 1]], &[&[5], &[3], &[4], &[1, 2]], &[&[1], &[4, 5]]];
    for batches in arrivals {
        play(Binding, &[ORDERS], async |stage| {
            stage.take("q", versions("k", &[1, 2, 3])).await;
            for batch in batches {
                stage.take("q", second_run(batch)).await;
            }
            stage.take("q", versions("other", &[1, 1])).await;
            stage.sleep(HOUR).await;
            assert_eq!(stage.delivered("o:k"), [1, 2, 3], "{batches:?}");
            assert_eq!(stage.delivered("o:other"), [1]);
            stage.assert_held("o:k", "counting again").await;

            stage.api().delete("/v1/conversations/o:k?forget=true").await.ok();
            stage.take("q", second_run(&[1, 2, 3, 4, 5])).await;
            assert_eq!(stage.delivered("o:k"), [1, 2, 3, 1, 2, 3, 4, 5]);
            assert_eq!(stage.rows_in("stops"), 0);
        });
    }
}

#[test]
fn a_conflict_that_was_one_stray_message_is_ended_by_resuming() {
    play(Binding, &[ORDERS], async |stage| {
        stage
            .take("q", [versions("k", &[1]), second_run(&[1]), versions("k", &[2])].concat())
            .await;
        stage.assert_held("o:k", "another body").await;
        stage.post("/v1/conversations/o:k/resume", json!({})).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("o:k"), [1, 2]);
        let paused = stage.post("/v1/conversations/o:k/pause", json!({})).await;
        assert_eq!(paused["reason"], "Paused by an operator.");
    });
}

#[test]
fn an_append_that_goes_back_stops_its_key_and_one_that_loses_a_race_does_not() {
    for databases in ["DB", "DB,DB_1"] {
        play(Pull, &[ORDERS, ("INORDER_DATABASES", databases)], async |stage| {
            let others = (0..8).flat_map(|key| versions(&format!("other{key}"), &[1]));
            let send = async |seq| {
                let events = Value::from_iter(others.clone().chain(second_run(&[seq])));
                stage.api().post("/v1/streams/o/messages", events).await
            };
            stage.post("/v1/streams/o/messages", json!(versions("k", &[1, 2, 3]))).await;
            assert_eq!(send(3).await.code(), "seq_conflict");
            assert_eq!(stage.conversation("o:k").await["state"], "ready");
            assert_eq!(send(1).await.code(), "seq_conflict");
            stage.assert_held("o:k", "counting again").await;
        });
    }
}

#[test]
fn a_timestamp_is_refused_with_a_pointer_to_order_by_wherever_the_stream_starts() {
    for start in ["0", "1", "lowest"] {
        play(Binding, &[ORDERS, ("START_SEQ", start)], async |stage| {
            stage
                .take("q", versions("k", &[1_700_000_000, 1_700_000_060, 1_700_000_000_000]))
                .await;
            stage
                .take("inorder", [json!({ "conversationId": "c", "headSeq": 1_000_000_000 })])
                .await;
            let rejects = stage.rejects().await;
            assert_eq!(column(&rejects, "code"), ["seq_too_far"; 4]);
            assert!(rejects.iter().all(|it| text(&it["message"]).contains("`orderBy`")));
            assert_eq!(stage.rows_in("conversations"), 0);
        });
    }
}

#[test]
fn a_gap_alert_names_the_likely_remedy() {
    play(Binding, &[], async |stage| {
        let far =
            |seq: i64| json!({ "conversationId": "clock", "seq": seq, "startSeq": 1_700_000_000 });
        stage.take("inorder", [far(1_700_000_000), far(1_700_000_060)]).await;
        stage
            .take("inorder", [numbered("moved", 41), numbered("lossy", 1), numbered("lossy", 3)])
            .await;
        stage.sleep(MINUTE).await;
        for (id, expected) in
            [("clock", [false, true]), ("moved", [true, false]), ("lossy", [false; 2])]
        {
            let alerts = stage.list(&format!("/v1/alerts?conversationId={id}")).await;
            let names = |option| text(&alerts[0]["text"]).contains(option);
            assert_eq!(["`startAfter`", "`orderBy`"].map(names), expected, "{id}");
        }
    });
}
