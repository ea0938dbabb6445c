//! One database that is down holds up only its own conversations.

use serde_json::{Value, json};

use super::FOUR;
use crate::tests::sim::http::{list, number};
use crate::tests::sim::queue;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, ids, numbered, play};

/// Returns a conversation of the database that is now down, and one of another.
async fn take_down(stage: &Stage, binding: &str) -> [String; 2] {
    stage.api().append_all(ids("c", 20).iter().map(|id| numbered(id, 1)).collect()).await;
    stage.sleep(SECOND).await;
    stage.expect_errors();
    stage.main.d1(binding).is_down.set(true);
    [binding, "DB_3"].map(|binding| stage.ids_in(binding).remove(0))
}

#[test]
fn the_others_go_on_and_its_own_catch_up_in_order() {
    for binding in ["DB", "DB_1"] {
        play(Binding, &[FOUR], async |stage| {
            let [down, up] = take_down(stage, binding).await;
            assert_eq!(stage.api().post("/v1/messages", numbered(&down, 2)).await.status, 503);
            stage.arrive(&up, &[2]).await;
            for (id, seq) in [(&down, 3), (&down, 2), (&up, 3)] {
                queue::send_slowly(stage, numbered(id, seq).to_string(), 1);
            }
            stage.sleep(SECOND).await;
            assert_eq!(stage.delivered(&up), [1, 2, 3]);

            let stats = stage.get("/v1/stats").await;
            let unhealthy = list(&stats["databases"]).iter().filter(|it| it["healthy"] == false);
            assert_eq!(Vec::from_iter(unhealthy.map(|it| &it["binding"])), [binding]);

            stage.sleep(2 * MINUTE).await;
            stage.main.d1(binding).is_down.set(false);
            stage.sleep(2 * MINUTE).await;
            assert_eq!(stage.delivered(&down), [1, 2, 3]);
            assert_eq!(stage.gaps().await, []);
        });
    }
}

#[test]
fn claims_take_from_the_others() {
    play(Pull, &[FOUR], async |stage| {
        take_down(stage, "DB_1").await;
        let claimed = stage.claim(json!({ "max": 100 })).await;
        assert_eq!(claimed.len(), 20 - stage.ids_in("DB_1").len());
    });
}

#[test]
fn a_batch_that_commits_in_only_some_says_which_indexes_did() {
    play(Binding, &[FOUR], async |stage| {
        let [down, up] = take_down(stage, "DB_1").await;
        stage.main.d1("DB_1").is_down.set(false);
        stage.main.d1("DB_1").are_writes_failing.set(true);
        let batch = json!([numbered(&up, 2), numbered(&down, 2), numbered(&up, 3)]);
        let reply = stage.api().post("/v1/messages/batch", batch).await;
        assert_eq!((reply.status, &reply.json["committed"]), (503, &json!([0, 2])));
        assert_eq!(stage.conversation(&up).await["headSeq"], 3);
    });
}

#[test]
fn a_batch_with_a_bad_envelope_is_stored_nowhere() {
    play(Binding, &[FOUR], async |stage| {
        let ids = ids("c", 20);
        stage.api().append_all(ids.iter().map(|id| numbered(id, 1)).collect()).await;
        let conflict = json!({ "conversationId": "c7", "seq": 1, "body": "another" });
        let batch: Value = ids.iter().map(|id| numbered(id, 2)).chain([conflict]).collect();
        let reply = stage.api().post("/v1/messages/batch", batch).await;
        assert_eq!((reply.code(), number(&reply.json["index"])), ("seq_conflict", 20));
        assert!(stage.list("/v1/conversations").await.iter().all(|it| it["headSeq"] == 1));
    });
}
