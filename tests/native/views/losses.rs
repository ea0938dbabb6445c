//! A loss stays in sight, in gaps, fates and stats alike, until it is dealt with.

use serde_json::{Value, json};

use super::{all_pages, ranges};
use crate::tests::sim::http::{list, number, text};
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, SKIP_GAPS, Stage, play, range_of};

/// Such as `1 applied, 2-4 lost`. A star marks a range that names its gap.
async fn fates(stage: &Stage, query: &str) -> String {
    let describe = |it: &Value| {
        let (from, to) = range_of(it);
        let seqs = if from == to { from.to_string() } else { format!("{from}-{to}") };
        format!("{seqs} {}{}", text(&it["fate"]), if it["gapId"].is_null() { "" } else { "*" })
    };
    let fates = all_pages(stage, &format!("/v1/conversations/c/fates?{query}")).await;
    fates.iter().map(describe).collect::<Vec<_>>().join(", ")
}

async fn counts(stage: &Stage) -> [i64; 3] {
    let stats = stage.get("/v1/stats").await;
    ["missingMessages", "lostMessages", "undeliveredMessages"].map(|name| number(&stats[name]))
}

async fn is_listed(stage: &Stage, query: &str) -> bool {
    !stage.list(&format!("/v1/gaps?{query}")).await.is_empty()
}

#[test]
fn a_gap_that_is_skipped_in_part_and_then_gets_a_late_message() {
    play(Pull, &[("ON_GAP", "block")], async |stage| {
        stage.arrive("c", &[1, 10, 12]).await;
        let first = stage.claim_one().await;
        assert_eq!(
            fates(stage, "").await,
            "1 running, 2-9 missing, 10 waiting, 11 missing, 12 waiting"
        );
        stage.act(&first, "complete", json!({})).await.ok();
        stage.sleep(MINUTE).await;
        let gap = format!("/v1/gaps/{}", text(&stage.conversation("c").await["gapId"]));
        stage.post(&format!("{gap}/skip"), json!({ "throughSeq": 5 })).await;
        stage.arrive("c", &[3, 7]).await;

        let shown = stage.get(&gap).await;
        assert_eq!(ranges(list(&shown["awaiting"])), [(6, 6), (8, 9)]);
        assert_eq!(ranges(list(&shown["lost"])), [(2, 2), (4, 5)]);
        assert_eq!(ranges(list(&shown["undelivered"])), [(3, 3)]);
        let middle = "2 lost*, 3 late*, 4-5 lost*, 6 missing*, 7 waiting, 8-9 missing*";
        assert_eq!(fates(stage, "fromSeq=2&toSeq=9&limit=2").await, middle);
        assert_eq!(fates(stage, "fromSeq=5&toSeq=5").await, "5 lost*");
        assert_eq!(fates(stage, "fromSeq=13").await, "");
        assert_eq!(counts(stage).await, [6, 0, 1]);

        stage.post(&format!("{gap}/replay"), json!({})).await;
        assert_eq!(fates(stage, "toSeq=3").await, "1 applied, 2 lost*, 3 replaying*");
        assert_eq!(counts(stage).await, [6, 0, 0]);
        stage.act(&stage.claim_one().await, "fail", json!({ "permanent": true })).await.ok();
        assert_eq!(fates(stage, "toSeq=3").await, "1 applied, 2 lost*, 3 failed");
    });
}

#[test]
fn each_count_has_its_list_and_returns_to_zero() {
    play(Binding, &[SKIP_GAPS], async |stage| {
        stage.arrive("c", &[4]).await;
        stage.sleep(MINUTE).await;
        stage.arrive("c", &[2]).await;
        assert_eq!(counts(stage).await, [2, 2, 1]);
        for filter in ["missing", "lost", "undelivered"] {
            assert!(is_listed(stage, &format!("{filter}=true&dismissed=false")).await, "{filter}");
            assert!(!is_listed(stage, &format!("{filter}=false")).await, "{filter}");
        }

        assert_eq!(stage.post("/v1/gaps/replay", json!({})).await["count"], 1);
        stage.sleep(SECOND).await;
        assert_eq!(fates(stage, "").await, "1 lost*, 2 applied, 3 lost*, 4 applied");
        assert!(!is_listed(stage, "undelivered=true").await);

        let before = json!({ "flaggedThrough": "2001-01-01T00:00:00+02:00" });
        assert_eq!(stage.post("/v1/gaps/dismiss", before).await["count"], 0);
        let seen = json!({ "flaggedThrough": stage.list("/v1/gaps").await[0]["flaggedAt"] });
        assert_eq!(stage.post("/v1/gaps/dismiss", seen).await["count"], 1);
        assert_eq!(counts(stage).await, [0, 0, 0]);
        assert!(!is_listed(stage, "missing=true").await);
        assert!(is_listed(stage, "lost=true&dismissed=true").await);
    });
}

#[test]
fn fates_go_on_past_what_one_page_looks_at() {
    play(Pull, &[("GAP_TIMEOUT", "1d")], async |stage| {
        for seqs in Vec::from_iter((1..=5_010).chain([5_020])).chunks(1_000) {
            stage.arrive("c", seqs).await;
        }
        let expected = "1-5000 waiting, 5001-5010 waiting, 5011-5019 missing, 5020 waiting";
        assert_eq!(fates(stage, "").await, expected);
    });
}

#[test]
fn a_gap_shows_a_bounded_number_of_ranges() {
    play(Pull, &[("ON_GAP", "block")], async |stage| {
        stage.arrive("c", &[3_000]).await;
        stage.sleep(MINUTE).await;
        for seqs in Vec::from_iter((1..1_200).map(|n| 2 * n)).chunks(1_000) {
            stage.arrive("c", seqs).await;
        }
        let listed = stage.list("/v1/gaps").await.remove(0);
        let alone = stage.get(&format!("/v1/gaps/{}", text(&listed["id"]))).await;
        assert_eq!([listed, alone].map(|gap| list(&gap["awaiting"]).len()), [20, 1_000]);
    });
}
