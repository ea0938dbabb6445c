//! The limits on what a worker or an operator may ask for, each at its edge.

use serde_json::{Value, json};

use crate::tests::sim::http::{list, number, text};
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SKIP_GAPS, assert_has, ids, play};

#[test]
fn a_workers_name_holds_256_bytes_and_its_error_2_000_characters() {
    play(Pull, &[], async |stage| {
        stage.say("c").await;
        let refused =
            stage.api().post("/v1/turns/claim", json!({ "worker": "w".repeat(257) })).await;
        assert_has(&refused.json, json!({ "code": "invalid_field", "field": "worker" }));
        let (worker, kept) = ("w".repeat(256), "é".repeat(2_000));
        let turn = stage.claim(json!({ "worker": worker })).await.remove(0);
        stage.act(&turn, "fail", json!({ "error": format!("{kept}lost") })).await.ok();
        assert_has(
            &stage.transcript("c").await[0],
            json!({ "worker": worker, "lastError": kept + "…" }),
        );
    });
}

#[test]
fn a_claim_takes_1_000_turns_at_most() {
    play(Pull, &[], async |stage| {
        stage.say_in(&ids("c", 1_001)).await;
        assert_eq!(stage.claim(json!({ "max": 1_001 })).await.len(), 1_000);
    });
}

#[test]
fn a_replay_takes_100_000_seqs_and_10_000_turns() {
    play(Binding, &[("TURN_MAX_MESSAGES", "1000")], async |stage| {
        let (first, last) = (100_001, 110_001);
        stage.handler.always(Reaction::ok());
        let envelope = |&seq: &i64| json!({ "conversationId": "c", "seq": seq, "startSeq": first });
        for seqs in Vec::from_iter(first..=last).chunks(1_000) {
            stage.api().append_all(seqs.iter().map(envelope).collect()).await;
        }
        stage.sleep(MINUTE).await;
        stage.post("/v1/conversations/c/pause", json!({})).await;
        stage.deploy(&[("TURN_MAX_MESSAGES", "1")]);

        let replay = async |from: i64, to: i64| {
            let range = json!({ "fromSeq": from, "toSeq": to });
            stage.api().post("/v1/conversations/c/replay", range).await
        };
        for (from, to, bound) in [(1, first, "100000 seqs"), (first, last, "10000 turns")] {
            let refusal = replay(from, to).await;
            assert_eq!((refusal.status, refusal.code()), (422, "invalid_field"));
            assert!(text(&refusal.json["detail"]).contains(bound));
        }
        assert_eq!(replay(2, first).await.ok(), json!({ "count": 1 }));
        assert_eq!(replay(first + 1, last).await.ok(), json!({ "count": 10_000 }));
    });
}

#[test]
fn a_turn_is_told_of_200_skipped_ranges_which_still_cover_all_that_was_skipped() {
    play(Binding, &[SKIP_GAPS, ("GAP_TIMEOUT", "0"), ("ON_FAILURE", "skip")], async |stage| {
        stage.handler.always(Reaction::permanent_failure());
        stage.arrive("c", &Vec::from_iter((1..=101).map(|n| 2 * n))).await;
        stage.sleep(2 * MINUTE).await;

        let skipped = &stage.given("c", "skipped")[100];
        let seqs = |range: &Value| number(&range["fromSeq"])..=number(&range["toSeq"]);
        assert_eq!(list(skipped).len(), 200);
        assert_eq!(Vec::from_iter(list(skipped).iter().flat_map(seqs)), Vec::from_iter(1..=201));
    });
}
