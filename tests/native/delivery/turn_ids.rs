//! Handlers use a turn's id as an idempotency key, so no two turns may share one.

use serde_json::{Value, json};

use crate::tests::sim::http::text;
use crate::tests::sim::site::{Config, Mode::Pull};
use crate::tests::sim::stage::{Stage, play, play_under};

async fn first_turn(stage: &Stage) -> Value {
    stage.say("c").await;
    stage.claim_one().await
}

#[test]
fn they_differ_between_installations() {
    let [one, other] = [1, 2].map(|seed| play_under(&Config::new(Pull, &[]), seed, first_turn));
    assert_ne!(one["id"], other["id"]);
}

#[test]
fn they_differ_after_a_forget_and_the_old_one_names_nothing() {
    play(Pull, &[], async |stage| {
        let old = first_turn(stage).await;
        stage.api().delete("/v1/conversations/c?forget=true").await.ok();
        let new = first_turn(stage).await;
        assert_ne!(old["id"], new["id"]);
        assert!(!stage.act(&old, "complete", json!({})).await.is_ok());

        stage.act(&new, "fail", json!({ "permanent": true })).await.ok();
        assert_eq!(stage.act(&json!({ "id": old["id"] }), "skip", json!({})).await.status, 404);
        assert_eq!(stage.api().get(&format!("/v1/turns/{}", text(&old["id"]))).await.status, 404);
    });
}

#[test]
fn they_differ_after_a_restore() {
    play(Pull, &[], async |stage| {
        stage.say("c").await;
        let database = &stage.main.database.connection;
        database.execute_batch("SAVEPOINT backup").unwrap();
        let before = stage.claim_one().await;
        database.execute_batch("ROLLBACK TO backup; RELEASE backup").unwrap();
        assert_ne!(stage.claim_one().await["id"], before["id"]);
    });
}

#[test]
fn a_turn_has_one_id_in_every_attempt_and_every_view() {
    play(Pull, &[("RETRY_DELAYS", "0"), ("HISTORY_TURNS", "1")], async |stage| {
        let turn = first_turn(stage).await;
        assert_eq!(stage.conversation("c").await["turn"]["id"], turn["id"]);
        stage.act(&turn, "fail", json!({})).await.ok();
        let again = stage.claim_one().await;
        let completed = stage.act(&again, "complete", json!({})).await.ok();
        let (recorded, next) = (stage.transcript("c").await.remove(0), first_turn(stage).await);
        for shown in [&again, &completed, &recorded, &next["history"][0]] {
            assert_eq!(shown["id"], turn["id"]);
        }
    });
}
