//! A conversation that SQL refuses to write is parked, and the others go on.

use futures_util::future::join;
use serde_json::json;

use crate::tests::sim::queue;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, SKIP_GAPS, Stage, echo, ids, numbered, play};

fn refuse(stage: &Stage) {
    stage.expect_errors();
    stage.main.database.refuse("bad");
}

async fn assert_parked_alone_until_mended(stage: &Stage) {
    stage.sleep(5 * SECOND).await;
    for id in ids("good", 5) {
        stage.say(&id).await;
        stage.sleep(2 * SECOND).await;
        assert_eq!(stage.conversation(&id).await["appliedSeq"], 1);
        stage.sleep(MINUTE).await;
    }
    assert_eq!(stage.alert_kinds().await, ["parked"]);
    assert_eq!(stage.list("/v1/alerts").await[0]["conversationId"], "bad");
    assert!(
        stage.conversation("bad").await["reason"].to_string().to_lowercase().contains("parked")
    );
    assert_eq!(stage.api().get("/healthz").await.status, 200);

    stage.main.database.stop_refusing();
    stage.sleep(5 * MINUTE).await;
    assert_eq!(stage.conversation("bad").await["state"], "idle");
}

#[test]
fn when_its_turn_cannot_be_claimed() {
    play(Binding, &[("TURN_QUIET", "1s"), ("BACKLOG_ALERT", "0")], async |stage| {
        stage.say("bad").await;
        refuse(stage);
        assert_parked_alone_until_mended(stage).await;
        assert_eq!(stage.delivered("bad"), [1]);
    });
}

#[test]
fn when_its_outcome_cannot_be_recorded() {
    play(Binding, &[("CONCURRENCY", "1"), ("BACKLOG_ALERT", "0")], async |stage| {
        stage.handler.always(Reaction::ok().after(2 * SECOND));
        stage.say("bad").await;
        stage.sleep(SECOND).await;
        stage.handler.follow(echo);
        refuse(stage);
        assert_parked_alone_until_mended(stage).await;
    });
}

#[test]
fn when_its_gap_cannot_be_flagged() {
    play(Binding, &[SKIP_GAPS, ("GAP_TIMEOUT", "1s"), ("BACKLOG_ALERT", "0")], async |stage| {
        stage.arrive("bad", &[2]).await;
        refuse(stage);
        assert_parked_alone_until_mended(stage).await;
        assert_eq!(stage.delivered("bad"), [2]);
    });
}

#[test]
fn pull_workers_get_the_others() {
    play(Pull, &[], async |stage| {
        stage.say("bad").await;
        stage.say("good").await;
        refuse(stage);
        let claim = json!({ "max": 5, "waitMs": 5 * SECOND });
        let claimed = stage.api().insist("/v1/turns/claim", claim).await.ok();
        assert_eq!(claimed["turns"][0]["conversationId"], "good");
    });
}

#[test]
fn an_append_that_shares_its_round_is_stored() {
    play(Pull, &[], async |stage| {
        stage.say("bad").await;
        refuse(stage);
        let append = |id: &str| stage.api().post("/v1/messages", json!({ "conversationId": id }));
        for id in ids("good", 20) {
            let (bad, (good, also)) = join(append("bad"), join(append(&id), append(&id))).await;
            assert_eq!([bad.status, good.status, also.status].map(|it| it / 100), [5, 2, 2]);
        }
    });
}

#[test]
fn a_message_that_shares_its_queue_batch_is_stored() {
    play(Binding, &[], async |stage| {
        stage.arrive("bad", &[1]).await;
        stage.sleep(SECOND).await;
        refuse(stage);
        for envelope in [numbered("bad", 2), numbered("good", 1)] {
            queue::send_slowly(stage, envelope.to_string(), 1);
        }
        stage.sleep(500).await;
        assert_eq!(stage.delivered("good"), [1]);
        stage.main.database.stop_refusing();
        stage.post("/v1/rejects/retry", json!({})).await;
        stage.sleep(5 * MINUTE).await;
        assert_eq!(stage.delivered("bad"), [1, 2]);
    });
}

#[test]
fn its_lapsed_lease_takes_no_slot_from_pull_workers() {
    let streams = r#"{"s": {"prefix": "b", "pull": true, "concurrency": 1}}"#;
    play(Pull, &[("INORDER_STREAMS", streams)], async |stage| {
        stage.say("bad").await;
        assert_eq!(stage.claim(json!({ "leaseMs": SECOND })).await.len(), 1);
        refuse(stage);
        stage.say("beside").await;
        let turns = stage.claim(json!({ "waitMs": 20 * SECOND })).await;
        assert_eq!(turns.first().map(|turn| &turn["conversationId"]), Some(&json!("beside")));
    });
}

#[test]
fn rounds_rest_though_the_database_has_it_parked_for_less_long() {
    play(Binding, &[], async |stage| {
        stage.handler.always(Reaction::ok().after(2 * SECOND));
        stage.say("bad").await;
        stage.sleep(SECOND).await;
        refuse(stage);
        stage.sleep(90 * SECOND).await;
        // As when an earlier parking, which D1 did not answer in time, lands after a later one.
        let connection = &stage.main.database.connection;
        connection.execute("UPDATE inorder_parked SET until = 0", []).unwrap();
        let before = stage.main.batches.get();
        stage.say("good").await;
        stage.sleep(10 * SECOND).await;
        let batches = stage.main.batches.get() - before;
        assert!(batches < 100, "{batches}");
    });
}
