//! What an operator can do with one turn, or one conversation.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::tests::sim::http::text;
use crate::tests::sim::script::{Reaction, failing_on, seqs};
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, assert_has, column, echo, play};

const TWO_ATTEMPTS: &[(&str, &str)] = &[("RETRY_DELAYS", "10ms")];

impl Stage {
    /// Has a turn of one message end up `retrying` or `failed`, and then mends the handler. Returns the turn.
    async fn stuck(&self, id: &str, state: &str) -> Value {
        let failure = Reaction::status(500);
        self.handler.always(if state == "retrying" {
            failure.retry_after("3600")
        } else {
            failure
        });
        self.say(id).await;
        self.sleep(SECOND).await;
        self.handler.follow(echo);
        let mut conversation = self.conversation(id).await;
        assert_eq!(conversation["state"], state);
        conversation["turn"].take()
    }

    async fn operate(&self, turn: &Value, action: &str) {
        self.act(turn, action, json!({})).await.ok();
        self.sleep(SECOND).await;
    }
}

#[test]
fn one_list_shows_why_each_conversation_waits_and_each_has_a_remedy() {
    play(Binding, TWO_ATTEMPTS, async |stage| {
        stage.handler.always(Reaction::ok().after(2 * MINUTE));
        stage.say_many("slow", 4).await;
        stage.arrive("gapped", &[3]).await;
        stage.sleep(SECOND).await;
        let failed = stage.stuck("failing", "failed").await;
        stage.say("paused").await;
        stage.sleep(SECOND).await;
        stage.post("/v1/conversations/paused/pause", json!({})).await;
        stage.say_many("paused", 3).await;
        stage.sleep(MINUTE).await;

        let list = stage.list("/v1/conversations?state=gap,failed,paused,running").await;
        assert_eq!(column(&list, "conversationId"), ["slow", "gapped", "failing", "paused"]);
        assert_eq!(column(&list, "state"), ["running", "gap", "failed", "paused"]);
        assert_eq!(column(&list, "blockingSeq"), [1, 1, 1, 2]);
        assert_eq!(column(&list, "backlog"), [4, 1, 1, 3]);
        assert_eq!(BTreeSet::from_iter(list.iter().map(|it| text(&it["reason"]))).len(), 4);
        assert!(list.iter().all(|it| it["oldestWaitingAt"].is_string()));

        stage.post(&format!("/v1/gaps/{}/skip", text(&list[1]["gapId"])), json!({})).await;
        stage.operate(&failed, "skip").await;
        stage.post("/v1/conversations/paused/resume", json!({})).await;
        stage.sleep(2 * MINUTE).await;
        assert_eq!(column(&stage.list("/v1/conversations").await, "state"), ["idle"; 4]);
    });
}

#[test]
fn a_retrying_turn_runs_now() {
    play(Binding, TWO_ATTEMPTS, async |stage| {
        let turn = stage.stuck("c", "retrying").await;
        assert_eq!(
            column(&stage.list("/v1/turns?status=retrying").await, "id"),
            [text(&turn["id"])]
        );
        stage.operate(&turn, "retry").await;
        assert_eq!(stage.given("c", "id"), [text(&turn["id"]); 2]);
        assert_eq!(stage.given("c", "replay"), [false; 2]);
        assert_eq!(stage.conversation("c").await["appliedSeq"], 1);
    });
}

#[test]
fn a_failed_turn_gets_fresh_attempts() {
    play(Binding, TWO_ATTEMPTS, async |stage| {
        let turn = stage.stuck("c", "failed").await;
        for (status, state) in [(500, "failed"), (200, "idle")] {
            stage.handler.always(Reaction::status(status));
            stage.operate(&turn, "retry").await;
            assert_eq!(stage.conversation("c").await["state"], state);
        }
        assert_eq!(stage.given("c", "id"), [text(&turn["id"]); 5]);
    });
}

#[test]
fn a_turn_that_the_cursor_has_passed_comes_back_out_of_order_and_as_no_replay() {
    play(Binding, TWO_ATTEMPTS, async |stage| {
        let turn = stage.stuck("c", "failed").await;
        stage.say("c").await;
        stage.operate(&turn, "skip").await;
        stage.operate(&turn, "retry").await;
        let again = json!({ "id": turn["id"], "replay": false, "outOfOrder": true });
        assert_has(&stage.handler.calls().last().unwrap().data, again);
        assert_eq!(stage.statuses("c", "messages").await, ["applied"; 2]);
        assert_has(&stage.conversation("c").await, json!({ "appliedSeq": 2, "state": "idle" }));
    });
}

#[test]
fn after_a_split_and_a_skip_the_messages_around_a_bad_one_are_applied_in_order() {
    play(Binding, &[("RETRY_DELAYS", "none")], async |stage| {
        stage.handler.follow(failing_on(2));
        stage.say_many("c", 3).await;
        stage.sleep(SECOND).await;
        stage
            .act(&stage.conversation("c").await["turn"], "retry", json!({ "split": true }))
            .await
            .ok();
        stage.sleep(SECOND).await;
        stage.operate(&stage.conversation("c").await["turn"], "skip").await;

        assert_eq!(stage.handler.turns("c"), [vec![1, 2, 3], vec![1], vec![2], vec![3]]);
        assert_eq!(
            stage.given("c", "skipped")[3],
            json!([{ "fromSeq": 2, "toSeq": 2, "reason": "failed" }])
        );
        assert_eq!(stage.statuses("c", "turns").await, ["done", "failed", "done"]);
        assert_eq!(stage.statuses("c", "messages").await, ["applied", "failed", "applied"]);
    });
}

#[test]
fn retrying_all_failed_turns_leaves_the_retrying_ones_waiting() {
    play(Binding, TWO_ATTEMPTS, async |stage| {
        for (id, state) in [("a", "failed"), ("b", "failed"), ("waits", "retrying")] {
            stage.stuck(id, state).await;
        }
        assert_eq!(stage.post("/v1/turns/retry", json!({ "status": "failed" })).await["count"], 2);
        stage.sleep(SECOND).await;
        assert_eq!(
            column(&stage.list("/v1/conversations").await, "state"),
            ["idle", "idle", "retrying"]
        );
    });
}

#[test]
fn a_running_or_finished_turn_can_be_neither_retried_nor_skipped() {
    play(Binding, &[], async |stage| {
        stage.handler.always(Reaction::ok().after(5 * SECOND));
        stage.say("c").await;
        for status in ["running", "done"] {
            stage.sleep(3 * SECOND).await;
            let turn = &stage.transcript("c").await[0];
            assert_eq!(turn["status"], status);
            for action in ["retry", "skip"] {
                assert_eq!(stage.act(turn, action, json!({})).await.code(), "wrong_state");
            }
        }
    });
}

#[test]
fn a_skipped_retrying_turn_stays_listed_as_failed_and_the_next_turn_is_told() {
    play(Binding, TWO_ATTEMPTS, async |stage| {
        let turn = stage.stuck("c", "retrying").await;
        stage.say("c").await;
        stage.operate(&turn, "skip").await;
        assert_eq!(
            stage.given("c", "skipped")[1],
            json!([{ "fromSeq": 1, "toSeq": 1, "reason": "failed" }])
        );
        assert_eq!(column(&stage.list("/v1/turns?status=failed").await, "id"), [text(&turn["id"])]);
    });
}

#[test]
fn a_replay_makes_new_turns_that_run_one_at_a_time_and_the_cursor_stays() {
    play(Binding, &[], async |stage| {
        stage.say_many("c", 250).await;
        stage.sleep(SECOND).await;
        stage.handler.always(Reaction::ok().after(5 * SECOND));
        stage.post("/v1/conversations/c/replay", json!({ "fromSeq": 11, "toSeq": 240 })).await;
        stage.say("c").await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.conversation("c").await["appliedSeq"], 250);
        stage.sleep(MINUTE).await;

        let calls = stage.handler.calls();
        let replays = calls.iter().filter(|it| it.data["replay"] == true).map(|it| seqs(&it.data));
        assert_eq!(Vec::from_iter(replays), [11..=110, 111..=210, 211..=240].map(Vec::from_iter));
        assert_eq!(BTreeSet::from_iter(calls.iter().map(|it| text(&it.data["id"]))).len(), 7);
        assert_eq!(stage.handler.most_at_once(), 1);
        assert_has(&stage.conversation("c").await, json!({ "appliedSeq": 251, "state": "idle" }));
    });
}

#[test]
fn a_replay_that_is_backwards_or_above_the_cursor_is_refused() {
    play(Binding, &[], async |stage| {
        stage.say_many("c", 2).await;
        stage.sleep(SECOND).await;
        let range = |from: i64, to: i64| json!({ "fromSeq": from, "toSeq": to });
        for body in [range(1, 3), range(2, 1), json!({})] {
            assert_eq!(
                stage.api().post("/v1/conversations/c/replay", body).await.code(),
                "invalid_field"
            );
        }
        assert_eq!(
            stage.api().post("/v1/conversations/none/replay", range(1, 1)).await.code(),
            "not_found"
        );
    });
}

#[test]
fn a_pause_lets_the_running_turn_finish_and_appends_go_on_while_turns_wait() {
    play(Binding, &[], async |stage| {
        stage.handler.always(Reaction::ok().after(5 * SECOND));
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.post("/v1/conversations/c/pause", json!({})).await;
        stage.say_many("c", 2).await;
        stage.sleep(MINUTE).await;
        assert_has(
            &stage.conversation("c").await,
            json!({ "state": "paused", "appliedSeq": 1, "backlog": 2 }),
        );
        assert_eq!(stage.delivered("c"), [1]);

        stage.post("/v1/conversations/c/resume", json!({})).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.delivered("c"), [1, 2, 3]);
    });
}
