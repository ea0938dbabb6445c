//! A pull worker's claims, leases and ways to finish.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::tests::sim::http::text;
use crate::tests::sim::script::seqs;
use crate::tests::sim::site::Mode::Pull;
use crate::tests::sim::stage::{
    HOUR, MINUTE, SECOND, Stage, assert_has, column, ids, millis, play,
};

const SETTINGS: &[(&str, &str)] = &[("TURN_MAX_MESSAGES", "1"), ("RETRY_DELAYS", "1h,1h")];

impl Stage {
    async fn claim_for(&self, lease: i64) -> Value {
        self.claim(json!({ "waitMs": 5 * SECOND, "leaseMs": lease })).await.remove(0)
    }

    async fn begin(&self, id: &str, lease: i64) -> Value {
        self.say(id).await;
        self.claim_for(lease).await
    }

    /// Two attempts at one turn: one whose lease has lapsed, and the current one.
    async fn overtaken(&self, id: &str) -> [Value; 2] {
        let (lapsed, current) = (self.begin(id, SECOND).await, self.claim_one().await);
        assert_has(&current, json!({ "id": lapsed["id"], "attempt": 2 }));
        [lapsed, current]
    }

    async fn code(&self, turn: &Value, action: &str) -> String {
        self.act(turn, action, json!({})).await.code().into()
    }

    async fn on_record(&self, turn: &Value) -> Value {
        self.get(&format!("/v1/turns/{}", text(&turn["id"]))).await
    }
}

#[test]
fn with_nothing_waiting_a_claim_is_empty_at_once_or_after_its_wait() {
    play(Pull, SETTINGS, async |stage| {
        for wait in [0, 3 * SECOND] {
            let began = stage.now();
            assert!(stage.claim(json!({ "waitMs": wait })).await.is_empty());
            assert!((wait..wait + 500).contains(&(stage.now() - began)));
        }
    });
}

#[test]
fn a_claim_takes_one_turn_for_five_minutes_by_default_longest_ready_first() {
    play(Pull, SETTINGS, async |stage| {
        for id in ["c", "a", "b"] {
            stage.say(id).await;
        }
        let first = stage.claim(json!({ "worker": "laptop" })).await;
        assert_eq!(column(&first, "conversationId"), ["c"]);
        assert!((millis(&first[0]["leaseExpiresAt"]) - stage.now() - 5 * MINUTE).abs() < SECOND);
        assert_has(
            &stage.on_record(&first[0]).await,
            json!({ "status": "running", "worker": "laptop" }),
        );
        assert_eq!(column(&stage.claim(json!({ "max": 10 })).await, "conversationId"), ["a", "b"]);
    });
}

#[test]
fn racing_workers_never_hold_one_conversation_twice() {
    play(Pull, SETTINGS, async |stage| {
        let ids = ids("c", 5);
        stage.say_in(&[&ids[..]; 10].concat()).await;
        let (held, seen) =
            (std::cell::RefCell::new(Vec::new()), std::cell::RefCell::new(Vec::new()));
        let deadline = stage.now() + MINUTE;
        let work = async |max: usize| {
            while seen.borrow().len() < 50 {
                assert!(stage.now() < deadline, "only {:?} were offered", seen.borrow());
                let turns = stage.claim(json!({ "max": max, "waitMs": 200 })).await;
                for turn in &turns {
                    assert!(!held.borrow().contains(&turn["conversationId"]));
                    held.borrow_mut().push(turn["conversationId"].clone());
                    seen.borrow_mut().push((turn["conversationId"].clone(), seqs(turn)[0]));
                }
                for turn in &turns {
                    assert_eq!(stage.code(turn, "heartbeat").await, "ok");
                    held.borrow_mut().retain(|id| *id != turn["conversationId"]);
                    assert_eq!(stage.code(turn, "complete").await, "ok");
                }
            }
        };
        join_all((0..10).map(|worker| work(1 + worker % 3))).await;
        for id in ids {
            let order = Vec::from_iter(seen.borrow().iter().filter(|it| it.0 == id).map(|it| it.1));
            assert_eq!(order, Vec::from_iter(1..=10));
        }
    });
}

#[test]
fn a_heartbeat_extends_the_lease_but_not_past_the_turns_time_limit() {
    play(Pull, SETTINGS, async |stage| {
        let turn = stage.begin("c", MINUTE).await;
        for (asked, given) in [(2 * MINUTE, 2 * MINUTE), (HOUR, 10 * MINUTE)] {
            let lease = stage.act(&turn, "heartbeat", json!({ "leaseMs": asked })).await.ok();
            assert!((millis(&lease["leaseExpiresAt"]) - stage.now() - given).abs() < SECOND);
        }
    });
}

#[test]
fn a_lapse_is_a_failed_attempt_and_the_turn_is_offered_again_at_once() {
    play(Pull, SETTINGS, async |stage| {
        let turn = stage.begin("c", SECOND).await;
        stage.sleep(2 * SECOND).await;
        let record = stage.on_record(&turn).await;
        assert!(record["status"] == "retrying" && text(&record["lastError"]).contains("lease"));
        assert_eq!(stage.code(&turn, "heartbeat").await, "lease_lost");

        for attempt in [2, 3] {
            assert_eq!(stage.claim_for(SECOND).await["attempt"], attempt);
        }
        stage.sleep(2 * SECOND).await;
        assert_eq!(stage.conversation("c").await["state"], "failed");
        assert_eq!(stage.code(&turn, "complete").await, "turn_settled");
    });
}

#[test]
fn only_the_current_lease_can_heartbeat_or_fail() {
    play(Pull, SETTINGS, async |stage| {
        let [lapsed, current] = stage.overtaken("c").await;
        for action in ["heartbeat", "fail"] {
            assert_eq!(stage.code(&lapsed, action).await, "lease_lost");
            assert_eq!(stage.code(&current, action).await, "ok");
        }
    });
}

#[test]
fn a_token_that_was_never_issued_for_the_turn_is_refused() {
    play(Pull, SETTINGS, async |stage| {
        let (mine, theirs) =
            (stage.begin("mine", MINUTE).await, stage.begin("theirs", MINUTE).await);
        for action in ["heartbeat", "commit", "complete", "fail"] {
            for token in [&theirs["token"], &json!("made-up")] {
                assert_eq!(
                    stage.code(&json!({ "id": mine["id"], "token": token }), action).await,
                    "bad_token"
                );
            }
            assert_eq!(
                stage.code(&json!({ "id": "none", "token": mine["token"] }), action).await,
                "not_found"
            );
        }
    });
}

#[test]
fn the_first_attempt_to_finish_wins_even_with_a_lapsed_lease() {
    play(Pull, SETTINGS, async |stage| {
        let [lapsed, current] = stage.overtaken("c").await;
        stage.act(&lapsed, "complete", json!({ "reply": "first" })).await.ok();
        for action in ["complete", "commit"] {
            assert_eq!(
                stage.act(&current, action, json!({ "reply": "second" })).await.code(),
                "turn_settled"
            );
        }
        assert_eq!(stage.code(&current, "heartbeat").await, "lease_lost");
        assert_eq!(stage.code(&lapsed, "complete").await, "ok");
        assert_has(&stage.on_record(&lapsed).await, json!({ "status": "done", "reply": "first" }));
    });
}

#[test]
fn of_two_attempts_that_finish_at_once_exactly_one_wins() {
    play(Pull, SETTINGS, async |stage| {
        for action in ["complete", "commit"] {
            let attempts = stage.overtaken(action).await;
            let finish = |turn| stage.act(turn, action, json!({ "reply": turn["attempt"] }));
            let statuses = Vec::from_iter(
                join_all(attempts.iter().map(finish)).await.iter().map(|it| it.status),
            );
            assert!(statuses == [200, 409] || statuses == [409, 200], "{statuses:?}");
            let winner = &attempts[usize::from(statuses[1] == 200)];
            assert_eq!(stage.code(winner, "complete").await, "ok");
            assert_eq!(stage.on_record(winner).await["reply"], winner["attempt"]);
        }
    });
}

#[test]
fn a_commit_gives_a_lapsed_winner_the_lease_so_the_next_turn_cannot_overtake_its_send() {
    play(Pull, SETTINGS, async |stage| {
        let [lapsed, current] = stage.overtaken("c").await;
        stage.say("c").await;
        for _ in 0..2 {
            stage.act(&lapsed, "commit", json!({ "reply": "text" })).await.ok();
        }
        assert_eq!(stage.code(&lapsed, "heartbeat").await, "ok");
        for action in ["commit", "complete"] {
            assert_eq!(stage.code(&current, action).await, "turn_settled");
        }
        assert!(stage.claim(json!({})).await.is_empty());

        assert_eq!(stage.code(&lapsed, "complete").await, "ok");
        assert_eq!(stage.on_record(&lapsed).await["reply"], "text");
        assert_eq!(seqs(&stage.claim_one().await), [2]);
    });
}

#[test]
fn when_a_worker_dies_after_its_commit_the_next_attempt_finds_the_reply_and_alone_can_complete() {
    play(Pull, SETTINGS, async |stage| {
        let died = stage.begin("c", SECOND).await;
        assert!(died.get("reply").is_none());
        stage.act(&died, "commit", json!({ "reply": "hello" })).await.ok();

        let heir = stage.claim_one().await;
        assert_has(&heir, json!({ "id": died["id"], "reply": "hello" }));
        assert_eq!(stage.code(&died, "complete").await, "turn_settled");
        assert_eq!(stage.code(&heir, "complete").await, "ok");
        assert_has(&stage.on_record(&died).await, json!({ "status": "done", "reply": "hello" }));
    });
}

#[test]
fn a_failure_keeps_its_error_and_waits_its_place_on_the_ladder_with_up_to_a_tenth_more() {
    play(Pull, SETTINGS, async |stage| {
        let (turn, before) = (stage.begin("c", MINUTE).await, stage.now());
        stage.act(&turn, "fail", json!({ "error": "model is down" })).await.ok();
        let record = stage.on_record(&turn).await;
        assert_has(&record, json!({ "status": "retrying", "lastError": "model is down" }));
        assert!(
            (before + HOUR..stage.now() + 66 * MINUTE).contains(&millis(&record["nextAttemptAt"]))
        );
        assert!(stage.claim(json!({})).await.is_empty());
    });
}

#[test]
fn retry_after_ms_replaces_that_wait() {
    play(Pull, SETTINGS, async |stage| {
        let (turn, before) = (stage.begin("c", MINUTE).await, stage.now());
        stage.act(&turn, "fail", json!({ "retryAfterMs": 3 * SECOND })).await.ok();
        assert_has(&stage.claim_one().await, json!({ "id": turn["id"], "attempt": 2 }));
        assert!(stage.now() - before >= 3 * SECOND);
    });
}

#[test]
fn a_turn_that_has_been_erased_cannot_be_finished() {
    play(Pull, SETTINGS, async |stage| {
        let turn = stage.begin("c", MINUTE).await;
        stage.api().delete("/v1/conversations/c").await.ok();
        for action in ["commit", "complete"] {
            assert_eq!(
                stage.act(&turn, action, json!({ "reply": "private" })).await.code(),
                "turn_settled"
            );
        }
    });
}
