//! A conversation that SQL refuses to write is parked, and the others go on.

use futures_util::future::join;
use serde_json::json;

use crate::tests::sim::queue;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, echo, ids, numbered, play};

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
    play(Binding, &[("GAP_TIMEOUT", "1s"), ("BACKLOG_ALERT", "0")], async |stage| {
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
