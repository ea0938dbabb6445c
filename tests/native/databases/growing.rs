//! The list grows, and no conversation moves.

use serde_json::json;

use super::FOUR;
use crate::tests::sim::queue;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{MINUTE, SECOND, ids, numbered, play};

#[test]
fn old_conversations_stay_and_new_ones_are_spread_evenly() {
    play(Binding, &[], async |stage| {
        let (old, new) = (ids("old", 40), ids("new", 400));
        stage.say_in(&old).await;
        stage.sleep(SECOND).await;
        stage.deploy(&[FOUR]);
        stage.say_in(&[&old[..], &new].concat()).await;
        stage.sleep(10 * SECOND).await;

        let mut spread = stage.spread();
        spread[0] -= old.len();
        assert!(spread.iter().all(|count| (70..130).contains(count)), "{spread:?}");
        assert_eq!(spread.iter().sum::<usize>(), new.len());
        old.iter().for_each(|id| assert_eq!(stage.delivered(id), [1, 2]));
        new.iter().for_each(|id| assert_eq!(stage.delivered(id), [1]));
    });
}

#[test]
fn old_code_beside_new_makes_no_second_home_and_no_reject() {
    play(Binding, &[], async |stage| {
        stage.expect_errors();
        stage.say("first").await;
        stage.main.start_rollout(&[FOUR]);
        drop(stage.meanwhile(async |stage| {
            stage.sleep(20 * SECOND).await;
            stage.main.finish_rollout(stage);
        }));
        let ids = ids("c", 20);
        for seq in 1..=4 {
            for id in &ids {
                match seq % 2 {
                    0 => queue::send(stage, numbered(id, seq).to_string()),
                    _ => drop(stage.api().insist("/v1/messages", numbered(id, seq)).await.ok()),
                }
            }
        }
        stage.sleep(5 * MINUTE).await;
        assert_eq!(stage.spread().iter().sum::<usize>(), 1 + ids.len());
        assert_eq!(stage.get("/v1/stats").await["backlog"], 0);
        assert_eq!(stage.alert_kinds().await, [""; 0]);
    });
}

#[test]
fn a_forgotten_conversation_begins_again_in_one_place() {
    play(Binding, &[], async |stage| {
        let ids = ids("c", 20);
        stage.say_in(&ids).await;
        stage.deploy(&[FOUR]);
        for id in &ids {
            assert_eq!(stage.say(id).await, 2);
            stage.api().delete(&format!("/v1/conversations/{id}?forget=true")).await.ok();
            assert_eq!([stage.say(id).await, stage.say(id).await], [1, 2]);
        }
        assert_eq!(stage.spread().iter().sum::<usize>(), ids.len());
        assert!(stage.spread()[0] < ids.len());
    });
}

#[test]
fn a_stream_that_was_paused_is_paused_in_the_new_databases_too() {
    play(Binding, &[], async |stage| {
        stage.say("first").await;
        stage.post("/v1/streams/default/pause", json!({})).await;
        stage.sleep(SECOND).await;
        let before = stage.handler.calls().len();
        stage.deploy(&[FOUR]);
        stage.say_in(&ids("c", 20)).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.handler.calls().len(), before);
        stage.post("/v1/streams/default/resume", json!({})).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.handler.calls().len(), before + 20);
    });
}

#[test]
fn old_code_does_not_deny_a_turn_in_a_database_that_it_lacks() {
    play(Pull, &[FOUR], async |stage| {
        stage.expect_errors();
        // It hashes to the third.
        stage.say("a").await;
        let turn = stage.claim_one().await;
        stage.deploy(&[("INORDER_DATABASES", "DB")]);
        assert_eq!(stage.act(&turn, "complete", json!({})).await.status, 503);
    });
}
