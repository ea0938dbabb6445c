//! `START_SEQ` says where a conversation starts if its envelopes do not.

use serde_json::json;

use crate::tests::sim::queue;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{SECOND, SKIP_GAPS, numbered, play};

const LOWEST: &[(&str, &str)] = &[("START_SEQ", "lowest"), ("GAP_TIMEOUT", "10s")];

#[test]
fn with_zero_seq_0_is_waited_for() {
    play(Binding, &[("START_SEQ", "0")], async |stage| {
        stage.arrive("c", &[1]).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.conversation("c").await["state"], "buffering");
        stage.arrive("c", &[0]).await;
        stage
            .post("/v1/messages", json!({ "conversationId": "own", "seq": 1, "startSeq": 1 }))
            .await;
        stage.sleep(SECOND).await;
        assert_eq!([stage.delivered("c"), stage.delivered("own")], [vec![0, 1], vec![1]]);
    });
}

#[test]
fn with_lowest_a_live_queue_moves_over_with_no_gap_and_no_reject() {
    play(Binding, LOWEST, async |stage| {
        for seq in [7_000_002, 7_000_003, 7_000_000, 7_000_001] {
            queue::send(stage, numbered("c", seq).to_string());
            stage.sleep(2 * SECOND).await;
        }
        assert_eq!(stage.delivered("c"), [0; 0]);
        stage.sleep(3 * SECOND).await;
        assert_eq!(stage.delivered("c"), Vec::from_iter(7_000_000..=7_000_003));
        assert_eq!(stage.handler.calls()[0].data["skipped"], json!([]));
        assert_eq!(stage.conversation("c").await["startSeq"], 7_000_000);
        assert_eq!(stage.alert_kinds().await, [""; 0]);
        assert_eq!(stage.list("/v1/rejects").await.len(), 0);
    });
}

#[test]
fn with_lowest_seq_1_starts_a_conversation_at_once() {
    play(Binding, LOWEST, async |stage| {
        stage.arrive("first", &[1]).await;
        stage.arrive("second", &[2]).await;
        stage.arrive("second", &[1]).await;
        stage.say("stamped").await;
        stage.sleep(SECOND).await;
        let delivered = ["first", "second", "stamped"].map(|id| stage.delivered(id));
        assert_eq!(delivered, [vec![1], vec![1, 2], vec![1]]);
    });
}

#[test]
fn with_lowest_a_hole_above_the_start_is_an_ordinary_gap() {
    play(Binding, &[LOWEST, &[SKIP_GAPS]].concat(), async |stage| {
        stage.arrive("c", &[40, 42]).await;
        stage.sleep(21 * SECOND).await;
        assert_eq!(stage.delivered("c"), [40, 42]);
        assert_eq!(stage.gaps().await, [(41, 41)]);
    });
}

#[test]
fn with_lowest_a_straggler_from_before_the_start_does_not_vanish() {
    play(Binding, LOWEST, async |stage| {
        stage.arrive("c", &[40]).await;
        stage.sleep(11 * SECOND).await;
        queue::send(stage, numbered("c", 39).to_string());
        stage.sleep(11 * SECOND).await;
        assert_eq!(stage.delivered("c"), [40]);
        assert_eq!(stage.alert_kinds().await.len(), 1);
    });
}

#[test]
fn with_lowest_an_envelope_that_names_its_start_is_believed() {
    play(Binding, LOWEST, async |stage| {
        stage.post("/v1/messages", json!({ "conversationId": "c", "seq": 6, "startSeq": 5 })).await;
        stage.sleep(11 * SECOND).await;
        assert_eq!(stage.gaps().await, [(5, 5)]);
    });
}
