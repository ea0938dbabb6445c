//! What makes one gap, and how it is given up: by `ON_GAP=skip`, or by an operator.

use serde_json::json;

use crate::tests::sim::http::{list, text};
use crate::tests::sim::queue;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{
    MINUTE, SECOND, SKIP_GAPS, Stage, assert_has, column, millis, play, ranges,
};

/// The sweep is too rare to help: each deadline needs a timer of its own.
const SKIPPING: &[(&str, &str)] = &[SKIP_GAPS, ("GAP_SKIP_MAX", "10"), ("SWEEP_INTERVAL", "1h")];

/// What each turn of `c` was told had been skipped.
fn told(stage: &Stage) -> Vec<Vec<(i64, i64)>> {
    stage.given("c", "skipped").iter().map(ranges).collect()
}

async fn skip_path(stage: &Stage, id: &str) -> String {
    format!("/v1/gaps/{}/skip", text(&stage.conversation(id).await["gapId"]))
}

#[test]
fn several_missing_seqs_are_one_gap_and_the_handler_is_told() {
    play(Binding, SKIPPING, async |stage| {
        stage.arrive("c", &[1, 9]).await;
        stage.sleep(MINUTE).await;
        let gaps = stage.list("/v1/gaps").await;
        assert_eq!(gaps.len(), 1);
        assert_has(
            &gaps[0],
            json!({ "conversationId": "c", "fromSeq": 2, "toSeq": 8, "status": "skipped", "late": 0 }),
        );
        assert_eq!(
            stage.given("c", "skipped")[1],
            json!([{ "fromSeq": 2, "toSeq": 8, "reason": "gap" }])
        );
        assert_eq!(stage.alert_kinds().await, ["gap"]);
    });
}

#[test]
fn the_handler_is_told_of_each_skip_once() {
    play(Binding, SKIPPING, async |stage| {
        for seqs in [&[2, 4][..], &[5]] {
            stage.arrive("c", seqs).await;
            stage.sleep(MINUTE).await;
        }
        assert_eq!(told(stage), [vec![(1, 1)], vec![(3, 3)], vec![]]);
    });
}

#[test]
fn head_seq_gets_a_lost_last_message_flagged_and_one_that_is_met_changes_nothing() {
    play(Binding, SKIPPING, async |stage| {
        stage.arrive("c", &[1, 2]).await;
        for (head, gaps) in [(1, vec![]), (2, vec![]), (4, vec![(3, 4)])] {
            queue::send(stage, json!({ "conversationId": "c", "headSeq": head }).to_string());
            stage.sleep(MINUTE).await;
            assert_eq!(stage.gaps().await, gaps);
            assert_has(
                &stage.conversation("c").await,
                json!({ "state": "idle", "headSeq": head.max(2) }),
            );
        }
        stage.arrive("c", &[5]).await;
        stage.sleep(SECOND).await;
        assert_eq!(told(stage), [vec![], vec![(3, 4)]]);
    });
}

#[test]
fn a_missing_seq_is_not_flagged_while_a_turn_holds_the_conversation() {
    play(Binding, SKIPPING, async |stage| {
        stage.handler.always(Reaction::ok().after(2 * MINUTE));
        stage.arrive("c", &[1, 3]).await;
        stage.sleep(MINUTE).await;
        stage.arrive("c", &[2]).await;
        stage.sleep(5 * MINUTE).await;
        assert_eq!(stage.gaps().await, []);
        assert_eq!(stage.delivered("c"), [1, 2, 3]);
    });
}

#[test]
fn a_gap_that_is_wider_than_gap_skip_max_waits_for_an_operator() {
    play(Binding, SKIPPING, async |stage| {
        stage.arrive("at", &[11]).await;
        stage.arrive("over", &[12]).await;
        stage.sleep(MINUTE).await;
        assert_eq!([stage.delivered("at"), stage.delivered("over")], [vec![11], vec![]]);
        assert_eq!(
            stage.post(&skip_path(stage, "over").await, json!({})).await["status"],
            "skipped"
        );
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("over"), [12]);
    });
}

#[test]
fn later_traffic_moves_no_deadline_and_several_holes_wait_side_by_side() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[5, 8]).await;
        stage.sleep(MINUTE).await;
        let first = stage.conversation("c").await["missing"].take();
        assert_eq!(ranges(&first), [(1, 4), (6, 7)]);

        stage.arrive("c", &[3, 10]).await;
        let missing = stage.conversation("c").await["missing"].take();
        assert_eq!(ranges(&missing), [(1, 2), (4, 4), (6, 7), (9, 9)]);
        let deadlines = Vec::from_iter(column(list(&missing), "deadline").iter().map(millis));
        assert_eq!(deadlines[..3], [millis(&first[0]["deadline"]); 3]);
        assert!(deadlines[3] > deadlines[0]);
        assert_eq!(stage.gaps().await, [(1, 4)]);
    });
}

#[test]
fn a_partly_filled_gap_keeps_its_id_and_range_and_a_skip_passes_only_what_is_still_missing() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1, 7]).await;
        stage.sleep(MINUTE).await;
        let skip = skip_path(stage, "c").await;
        stage.arrive("c", &[2, 4]).await;
        stage.sleep(MINUTE).await;
        assert_eq!(skip_path(stage, "c").await, skip);

        assert_eq!(stage.post(&skip, json!({})).await["status"], "skipped");
        stage.sleep(SECOND).await;
        assert_eq!(stage.gaps().await, [(2, 6)]);
        assert_eq!(stage.delivered("c"), [1, 2, 4, 7]);
        assert_eq!(told(stage).concat(), [(3, 3), (5, 6)]);
    });
}

#[test]
fn a_skip_of_an_unknown_gap_or_beyond_its_end_is_refused() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[3, 9]).await;
        stage.sleep(MINUTE).await;
        let beyond =
            stage.api().post(&skip_path(stage, "c").await, json!({ "throughSeq": 8 })).await;
        assert_eq!(beyond.code(), "invalid_field");
        assert_eq!(stage.api().post("/v1/gaps/999999/skip", json!({})).await.code(), "not_found");
        assert_eq!(stage.conversation("c").await["appliedSeq"], 0);
    });
}
