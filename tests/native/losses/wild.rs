//! Erasing a conversation that has a wild seq.

use serde_json::json;

use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, play};

#[test]
fn the_real_messages_that_follow_are_applied() {
    let wild = json!({ "conversationId": "c", "seq": 90_000, "body": "secret" });
    let head = json!({ "conversationId": "c", "headSeq": 90_000 });
    for (stray, wait) in [(&wild, 0), (&wild, MINUTE), (&head, 0), (&head, MINUTE)] {
        play(Binding, &[], async |stage| {
            stage.arrive("c", &[1, 2, 500]).await;
            stage.take("inorder", [stray]).await;
            stage.sleep(wait).await;
            let erased = stage.api().delete("/v1/conversations/c").await.ok();
            assert_eq!([&erased["appliedSeq"], &erased["headSeq"]], [2, 2]);

            assert_eq!(stage.tables_holding("secret"), [""; 0]);
            stage.arrive_all("c", 3..=600).await;
            stage.sleep(MINUTE).await;
            assert_eq!(stage.delivered("c"), Vec::from_iter(1..=600));
            assert_eq!(stage.gaps().await, []);
        });
    }
}

#[test]
fn the_cursor_passes_a_narrow_hole_and_a_long_run_but_stops_at_a_wide_hole() {
    let cases = [
        (vec![1, 102], 102),
        (vec![1, 103], 1),
        (vec![5_000], 0),
        (vec![1, 3, 4, 5_000, 5_001], 4),
        (Vec::from_iter(5_001..=5_999), 0),
        (Vec::from_iter(5_001..=6_001), 6_001),
    ];
    for (seqs, cursor) in cases {
        play(Binding, &[], async |stage| {
            stage.arrive_all("c", seqs).await;
            stage.sleep(MINUTE).await;
            assert_eq!(stage.api().delete("/v1/conversations/c").await.ok()["appliedSeq"], cursor);
            stage.arrive("c", &[cursor + 1]).await;
            stage.sleep(SECOND).await;
            assert_eq!(stage.delivered("c").last(), Some(&(cursor + 1)));
        });
    }
}

#[test]
fn it_needs_no_room() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1, 90_000]).await;
        stage.sleep(MINUTE).await;
        stage.fill_database();
        assert_eq!(stage.api().delete("/v1/conversations/c").await.ok()["headSeq"], 1);
        assert_eq!(stage.rows_in("messages"), 0);
    });
}

#[test]
fn a_straggling_copy_does_not_bring_its_text_back() {
    for (start, real, head) in [("1", &[1][..], 1), ("0", &[], -1)] {
        play(Binding, &[("START_SEQ", start)], async |stage| {
            let wild = json!({ "conversationId": "c", "seq": 90_000, "body": "secret" });
            stage.arrive_all("c", real.to_vec()).await;
            stage.take("inorder", [&wild]).await;
            stage.api().delete("/v1/conversations/c").await.ok();
            stage.take("inorder", [&wild]).await;
            assert_eq!(stage.tables_holding("secret"), [""; 0]);
            assert_eq!(stage.conversation("c").await["headSeq"], head);
        });
    }
}
