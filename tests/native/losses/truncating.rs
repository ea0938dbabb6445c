//! Undoing a wild seq.

use serde_json::json;

use super::{column, ranges};
use crate::tests::sim::http::{Reply, text};
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, SKIP_GAPS, Stage, numbered, play};

impl Stage {
    async fn truncate(&self, after: i64) -> Reply {
        self.api().post("/v1/conversations/c/truncate", json!({ "afterSeq": after })).await
    }
}

#[test]
fn a_hole_under_a_wild_seq_becomes_an_ordinary_gap() {
    for after in [4, 100] {
        play(Binding, &[SKIP_GAPS], async |stage| {
            stage.arrive("c", &[1, 5_000]).await;
            stage.sleep(MINUTE).await;
            stage.arrive("c", &[2, 4]).await;
            stage.sleep(SECOND).await;

            let conversation = stage.truncate(after).await.ok();
            assert_eq!([&conversation["headSeq"], &conversation["backlog"]], [4, 1]);
            assert_eq!(ranges(&conversation["missing"]), [(3, 3)]);
            assert_eq!(column(&stage.rejects().await, "payload"), [numbered("c", 5_000)]);
            stage.sleep(MINUTE).await;
            assert_eq!(stage.delivered("c"), [1, 2, 4]);
            let gaps = stage.gaps_of("c").await;
            assert_eq!(ranges(&json!(gaps)), [(2, 2), (3, 3)]);
            assert_eq!(column(&gaps, "status"), ["filled", "skipped"]);
        });
    }
}

#[test]
fn with_nothing_else_waiting_it_leaves_no_gap_and_the_message_can_be_renumbered() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1, 5_000]).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.truncate(1).await.ok()["state"], "idle");
        stage.truncate(1).await.ok();
        let retry = format!("/v1/rejects/{}/retry", text(&stage.rejects().await[0]["id"]));
        stage.post(&retry, json!({ "envelope": numbered("c", 2) })).await;
        stage.sleep(MINUTE).await;
        assert_eq!((stage.delivered("c"), stage.gaps().await), (vec![1, 2], vec![]));
    });
}

#[test]
fn a_wild_head_is_undone_and_an_honest_one_stays() {
    play(Binding, &[], async |stage| {
        for head in [3, 9_000] {
            stage.take("inorder", [json!({ "conversationId": "c", "headSeq": head })]).await;
        }
        assert_eq!(ranges(&stage.truncate(10).await.ok()["missing"]), [(1, 3)]);
    });
}

#[test]
fn what_was_given_up_stays_lost() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1, 5_000]).await;
        stage.sleep(MINUTE).await;
        let skip = format!("/v1/gaps/{}/skip", text(&stage.gaps_of("c").await[0]["id"]));
        stage.post(&skip, json!({ "throughSeq": 4 })).await;
        stage.arrive("c", &[3]).await;
        stage.truncate(4).await.ok();
        let gap = &stage.gaps_of("c").await[0];
        assert_eq!(
            [ranges(&gap["lost"]), ranges(&gap["undelivered"])],
            [vec![(2, 2), (4, 4)], vec![(3, 3)]]
        );
        assert_eq!(stage.get("/v1/stats").await["missingMessages"], 2);
    });
}

#[test]
fn it_takes_nothing_that_is_applied_in_a_turn_or_stamped_here() {
    play(Binding, &[], async |stage| {
        assert_eq!(stage.truncate(0).await.status, 404);
        stage.arrive("c", &[1]).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.truncate(0).await.json["field"], "afterSeq");

        stage.handler.always(Reaction::status(500));
        stage.arrive("c", &[2, 3, 4]).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.truncate(3).await.code(), "wrong_state");
        let turn = stage.transcript("c").await.pop().unwrap();
        stage.act(&turn, "retry", json!({ "split": true })).await.ok();
        stage.sleep(SECOND).await;
        assert_eq!(stage.truncate(3).await.code(), "wrong_state");

        stage.say("here").await;
        let reply =
            stage.api().post("/v1/conversations/here/truncate", json!({ "afterSeq": 1 })).await;
        assert_eq!((reply.code(), stage.rows_in("rejects")), ("wrong_state", 0));
    });
}

#[test]
fn many_messages_go_in_steps() {
    play(Binding, &[], async |stage| {
        stage.arrive_all("c", [1].into_iter().chain(5_001..=8_500)).await;
        stage.sleep(MINUTE).await;
        let largest = stage
            .largest_write(async {
                stage
                    .post(
                        "/v1/conversations/c/truncate",
                        json!({ "afterSeq": 1, "maxCount": 3_500 }),
                    )
                    .await
            })
            .await;
        assert_eq!([stage.rows_in("rejects"), stage.rows_in("messages")], [3_500, 1]);
        assert!(largest < 2_100, "{largest}");
        assert_eq!(stage.conversation("c").await["state"], "idle");
    });
}

#[test]
fn a_write_that_read_the_wild_head_does_not_bring_it_back() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1, 5_000]).await;
        stage.sleep(SECOND).await;
        stage.main.hold.set(Some(("INSERT INTO inorder_messages", 2 * SECOND)));
        let slow = stage.meanwhile(async |it| it.take("inorder", [numbered("c", 2)]).await);
        stage.sleep(SECOND).await;
        stage.truncate(1).await.ok();
        slow.await;
        assert_eq!(stage.conversation("c").await["headSeq"], 2);
    });
}

#[test]
fn retrying_all_rejects_undoes_a_truncate_only_if_it_names_the_conversation() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1, 5_000]).await;
        stage.truncate(1).await.ok();
        assert_eq!(stage.post("/v1/rejects/retry", json!({})).await["count"], 0);
        let named = json!({ "conversationId": "c" });
        assert_eq!(stage.post("/v1/rejects/retry", named).await["count"], 1);
    });
}

#[test]
fn it_is_refused_if_it_would_take_more_than_the_operator_saw() {
    play(Binding, &[], async |stage| {
        let truncate = async |stage: &Stage, after: i64| {
            let fields = json!({ "afterSeq": after, "maxCount": 1 });
            stage.api().post("/v1/conversations/c/truncate", fields).await
        };
        stage.arrive("c", &[1, 2, 90_000]).await;
        stage.sleep(SECOND).await;
        // 4 arrives between the request's read and its write.
        stage.main.hold.set(Some(("INSERT INTO inorder_rejects", 2 * SECOND)));
        let slow = stage.meanwhile(async move |it| truncate(it, 2).await);
        stage.sleep(SECOND).await;
        stage.arrive("c", &[4]).await;
        assert_eq!(slow.await.code(), "conversation_changed");
        assert_eq!(truncate(stage, 2).await.code(), "conversation_changed");
        assert_eq!(stage.rows_in("rejects"), 0);
        assert_eq!(truncate(stage, 4).await.ok()["headSeq"], 4);
    });
}
