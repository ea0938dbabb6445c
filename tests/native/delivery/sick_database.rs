//! A database that hangs, is down or is full says so, and holds things up no longer than it must.

use serde_json::json;

use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, play};

/// Every append has this in its batch.
const AN_APPEND: &str = "INTO inorder_messages";

#[test]
fn a_call_that_hangs_is_an_unknown_outcome_and_others_get_past_it() {
    play(Binding, &[], async |stage| {
        stage.expect_errors();
        stage.main.hold.set(Some((AN_APPEND, 20 * SECOND)));
        let start = stage.now();
        let keyed = json!({ "conversationId": "hung", "idempotencyKey": "k" });
        let hung = stage.meanwhile(async |stage| stage.api().insist("/v1/messages", keyed).await);
        stage.sleep(SECOND).await;
        stage.api().insist("/v1/messages", json!({ "conversationId": "other" })).await.ok();
        assert!(stage.now() - start < 15 * SECOND);

        assert_eq!(hung.await.ok()["seq"], 1);
        stage.sleep(2 * MINUTE).await;
        assert_eq!([stage.delivered("hung"), stage.delivered("other")], [[1], [1]]);
    });
}

#[test]
fn what_a_hung_call_stores_in_the_end_is_delivered() {
    play(Binding, &[], async |stage| {
        stage.expect_errors();
        stage.main.hold.set(Some((AN_APPEND, 20 * SECOND)));
        let reply = stage.api().post("/v1/messages", json!({ "conversationId": "c" })).await;
        assert_eq!((reply.status, reply.code()), (503, "unavailable"));
        assert!(!reply.json.to_string().contains("nothing was stored"), "{reply:?}");
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.delivered("c"), [1]);
    });
}

#[test]
fn health_says_when_rounds_are_not_committing() {
    play(Binding, &[("TURN_QUIET", "1s")], async |stage| {
        stage.expect_errors();
        stage.say("c").await;
        stage.main.are_writes_failing.set(true);
        stage.sleep(2 * MINUTE).await;
        let health = stage.api().get("/healthz").await;
        assert_eq!((health.status, health.code()), (503, "not_committing"));
        stage.main.are_writes_failing.set(false);
        stage.sleep(MINUTE).await;
        assert_eq!(stage.api().get("/healthz").await.status, 200);
    });
}

#[test]
fn rounds_back_off_while_writes_fail_though_reads_work() {
    play(Binding, &[("TURN_QUIET", "1s")], async |stage| {
        stage.expect_errors();
        stage.say("c").await;
        stage.main.are_writes_failing.set(true);
        stage.sleep(MINUTE).await;
        let before = stage.main.batches.get();
        stage.sleep(MINUTE).await;
        let batches = stage.main.batches.get() - before;
        assert!(batches < 120, "{batches}");
        stage.main.are_writes_failing.set(false);
    });
}

#[test]
fn a_full_database_says_so_and_space_can_be_freed() {
    play(Binding, &[], async |stage| {
        stage.expect_errors();
        let append = |id: &str| {
            let envelope = json!({ "conversationId": id, "body": "x".repeat(100_000) });
            stage.api().post("/v1/messages", envelope)
        };
        for _ in 0..3 {
            append("old").await.ok();
        }
        stage.sleep(SECOND).await;
        // It cannot go below the pages that are in use.
        stage.main.database.column::<i64>("PRAGMA max_page_count = 1");
        assert_eq!(append("new").await.code(), "database_full");
        assert_eq!(stage.api().get("/healthz").await.code(), "database_full");

        stage.api().delete("/v1/conversations/old").await.ok();
        stage.sleep(5 * SECOND).await;
        append("new").await.ok();
        stage.sleep(MINUTE).await;
        assert_eq!(stage.delivered("new"), [1]);
        assert_eq!(stage.api().get("/healthz").await.status, 200);
    });
}
