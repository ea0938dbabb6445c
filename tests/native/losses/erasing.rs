//! Erasing a conversation, and forgetting it.

use serde_json::{Value, json};

use super::{column, stray};
use crate::tests::sim::http::text;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, SKIP_GAPS, Stage, echo, ids, play};

impl Stage {
    /// From now on, every insert but the guard's is refused.
    pub(super) fn fill_database(&self) {
        self.expect_errors();
        let tables =
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'inorder_*'";
        for table in
            self.main.database.column::<String>(&format!("{tables} AND name <> 'inorder_guard'"))
        {
            self.sql(&format!(
                "CREATE TEMP TRIGGER full_{table} BEFORE INSERT ON {table}
                 BEGIN SELECT raise(ABORT, 'Exceeded maximum DB size'); END"
            ));
        }
    }

    /// Makes `long` a conversation of applied messages, each with a turn of its own and a reply.
    async fn lengthen(&self, count: i64, has_keys: bool) {
        self.say("long").await;
        self.sleep(SECOND).await;
        let numbers = format!(
            "WITH RECURSIVE s (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM s WHERE n < {count})"
        );
        self.sql(&format!(
            "{numbers} INSERT INTO inorder_messages (conversation, seq, received_at, idempotency_key, body)
             SELECT 'long', n, 1, iif({has_keys}, n, NULL), json_quote('secret' || hex(zeroblob(200))) FROM s;
             {numbers} INSERT INTO inorder_turns (
               conversation, number, status, from_seq, to_seq, bytes, replay, salt, attempt, leases, holder, updated_at, reply
             ) SELECT 'long', n, 'done', n, n, 1, 0, '', 1, 1, 1, 1, '\"secret\"' FROM s;
             UPDATE inorder_conversations SET head_seq = {count}, applied_seq = {count}, turns_made = {count}"
        ));
    }

    fn pages_in_use(&self) -> i64 {
        self.number("PRAGMA page_count") - self.number("PRAGMA freelist_count")
    }

    /// Gives `id` a gap, a late message, a dismissed turn, a reject, a reply and alerts.
    async fn have_an_eventful_life(&self, id: &str) {
        self.handler.always(Reaction::status(500));
        self.arrive(id, &[2]).await;
        self.sleep(MINUTE).await;
        self.handler.follow(echo);
        self.act(&self.transcript(id).await[0], "skip", json!({})).await.ok();
        self.arrive(id, &[1, 3, 9]).await;
        self.take("inorder", [stray(id, 4)]).await;
    }

    async fn is_known(&self, id: &str) -> bool {
        self.api().get(&format!("/v1/conversations/{id}")).await.is_ok()
    }
}

#[test]
fn a_long_conversation_is_cleared_in_steps_before_the_answer() {
    play(Binding, &[("HISTORY_TURNS", "5")], async |stage| {
        stage.lengthen(45_000, false).await;
        let full = stage.pages_in_use();
        let erase = async { stage.api().delete("/v1/conversations/long").await.ok() };
        assert!(stage.largest_write(erase).await < 4_100);
        assert_eq!(stage.tables_holding("secret"), [""; 0]);

        assert_eq!(stage.say("long").await, 45_001);
        stage.sleep(SECOND).await;
        assert_eq!(stage.stored("long", "seq").await, [45_001]);
        assert_eq!(stage.transcript("long").await.len(), 1);
        let replay = json!({ "fromSeq": 44_000, "toSeq": 45_000 });
        assert_eq!(stage.post("/v1/conversations/long/replay", replay).await["count"], 0);
        assert!(!json!(stage.handler.calls_for("long")[1].data).to_string().contains("secret"));
        assert!(stage.pages_in_use() < full / 50);
        assert_eq!(stage.stored("long", "seq").await, [45_001]);
    });
}

#[test]
fn keys_stay_known_and_the_space_of_their_bodies_is_freed() {
    play(Binding, &[], async |stage| {
        stage.lengthen(5_000, true).await;
        let full = stage.pages_in_use();
        stage.api().delete("/v1/conversations/long").await.ok();
        assert_eq!(stage.tables_holding("secret"), [""; 0]);
        assert!(stage.pages_in_use() < full / 3, "{} of {full}", stage.pages_in_use());
        let again = json!({ "conversationId": "long", "idempotencyKey": "4999" });
        assert_eq!(stage.post("/v1/messages", again).await["seq"], 4_999);
    });
}

#[test]
fn erasing_and_forgetting_work_on_a_full_database() {
    play(Pull, &[], async |stage| {
        for id in ["erased", "forgotten"] {
            stage.post("/v1/messages", json!({ "conversationId": id, "body": "secret" })).await;
        }
        let turns = [stage.claim_one().await, stage.claim_one().await];
        stage.fill_database();
        stage.api().delete("/v1/conversations/erased").await.ok();
        stage.api().delete("/v1/conversations/forgotten?forget=true").await.ok();
        for turn in turns {
            let status = stage.act(&turn, "complete", json!({ "reply": "secret" })).await.status;
            assert!([404, 409].contains(&status), "{status}");
        }
        assert_eq!(stage.tables_holding("secret"), [""; 0]);
    });
}

#[test]
fn an_id_that_has_only_rejects_can_be_erased_or_forgotten_once() {
    for target in ["/v1/conversations/c", "/v1/conversations/c?forget=true"] {
        play(Binding, &[], async |stage| {
            stage.take("inorder", [stray("c", 1)]).await;
            assert_eq!(stage.api().delete(target).await.status, 200);
            assert_eq!(stage.rows_in("rejects"), 0);
            assert_eq!(stage.api().delete(target).await.status, 404);
        });
    }
}

#[test]
fn a_forgotten_conversation_leaves_nothing_and_starts_again() {
    play(Binding, &[SKIP_GAPS, ("RETRY_DELAYS", "none")], async |stage| {
        stage.have_an_eventful_life("kept").await;
        stage.have_an_eventful_life("dropped").await;
        let tables = stage.tables_holding("kept");
        assert!(tables.len() >= 7, "{tables:?}");

        stage.api().delete("/v1/conversations/dropped?forget=true").await.ok();
        assert_eq!(
            (stage.tables_holding("dropped"), stage.tables_holding("kept")),
            (vec![], tables)
        );
        stage.arrive("dropped", &[1]).await;
        stage.sleep(SECOND).await;
        let turn = stage.handler.calls_for("dropped").pop().unwrap().data;
        assert_eq!((&turn["messages"][0]["seq"], &turn["skipped"]), (&json!(1), &json!([])));
    });
}

#[test]
fn a_long_conversation_is_forgotten_in_steps() {
    play(Binding, &[], async |stage| {
        stage.lengthen(7_000, true).await;
        let forget = async { stage.api().delete("/v1/conversations/long?forget=true").await.ok() };
        assert!(stage.largest_write(forget).await < 4_100);
        assert_eq!(stage.tables_holding("long"), [""; 0]);
    });
}

#[test]
fn forget_after_takes_what_is_idle_and_has_no_loss_that_is_not_dismissed() {
    let settings =
        [SKIP_GAPS, ("FORGET_AFTER", "10m"), ("RETRY_DELAYS", "none"), ("ON_FAILURE", "skip")];
    play(Binding, &settings, async |stage| {
        stage.handler.follow(|turn| match turn["conversationId"] == "failed" {
            true => Reaction::status(500),
            false => echo(turn),
        });
        stage.say_in(&["done", "failed", "paused", "talking", "rejected"]).await;
        stage.arrive("lost", &[2]).await;
        stage.arrive("late", &[2]).await;
        stage.take("inorder", [stray("rejected", 1)]).await;
        stage.post("/v1/conversations/paused/pause", json!({})).await;
        stage.sleep(MINUTE).await;
        stage.arrive("late", &[1]).await;
        stage.sleep(8 * MINUTE).await;
        assert!(stage.is_known("done").await);
        stage.say("talking").await;

        stage.sleep(4 * MINUTE).await;
        let known = async || column(&stage.list("/v1/conversations").await, "conversationId");
        assert_eq!(known().await, ["failed", "late", "lost", "paused", "rejected", "talking"]);

        stage.act(&stage.transcript("failed").await[0], "skip", json!({})).await.ok();
        for action in
            ["gaps/dismiss", "gaps/replay", "rejects/discard", "conversations/paused/resume"]
        {
            stage.post(&format!("/v1/{action}"), json!({})).await;
        }
        stage.sleep(HOUR).await;
        assert_eq!(known().await, Vec::<Value>::new());
        for table in ["messages", "turns", "turn_endings", "gaps", "evidence", "alerts"] {
            assert_eq!(stage.rows_in(table), 0, "{table}");
        }
    });
}

#[test]
fn a_message_that_comes_as_its_conversation_is_being_forgotten_is_delivered() {
    play(Binding, &[("FORGET_AFTER", "1m")], async |stage| {
        stage.say("c").await;
        stage.main.hold.set(Some(("DELETE FROM inorder_conversations", 5 * SECOND)));
        while stage.main.hold.get().is_some() {
            stage.sleep(SECOND).await;
        }
        stage.handler.follow(|turn| echo(turn).after(10 * SECOND));
        stage.say("c").await;
        stage.sleep(20 * SECOND).await;
        assert_eq!(stage.stored("c", "status").await, ["applied"; 2]);
    });
}

#[test]
fn an_erase_that_is_cut_short_is_an_error_and_upkeep_finishes_it() {
    play(Binding, &[], async |stage| {
        stage.lengthen(5_000, false).await;
        stage.expect_errors();
        stage.sql(
            "CREATE TEMP TRIGGER cut BEFORE DELETE ON inorder_messages WHEN old.seq = 3000
             BEGIN SELECT raise(ABORT, 'refused on purpose'); END",
        );
        assert_eq!(stage.api().delete("/v1/conversations/long").await.status, 503);
        assert!(stage.stored("long", "seq").await.is_empty());
        stage.sql("DROP TRIGGER cut");
        stage.sleep(MINUTE).await;
        assert_eq!(stage.tables_holding("secret"), [""; 0]);
    });
}

#[test]
fn an_outage_keeps_no_text_that_an_erase_would_miss() {
    for target in ["/v1/conversations/c0", "/v1/conversations/c0?forget=true"] {
        play(Binding, &[], async |stage| {
            stage.handler.always(Reaction::status(503));
            stage.say_in(&ids("d", 12)).await;
            stage.sleep(5 * SECOND).await;
            stage.handler.always(Reaction::text("cannot take secret").with_status(503));
            stage.say("c0").await;
            stage.sleep(SECOND).await;
            stage.post("/v1/streams/default/pause", json!({})).await;
            stage.sleep(MINUTE).await;
            assert_eq!(stage.tables_holding("secret"), ["inorder_turns"]);
            stage.api().delete(target).await.ok();
            stage.sleep(MINUTE).await;
            assert_eq!(stage.tables_holding("secret"), [""; 0]);
        });
    }
}

#[test]
fn an_erase_is_an_error_while_a_reject_of_no_conversation_mentions_the_key() {
    play(Binding, &[("INORDER_STREAMS", r#"{"s": {}}"#)], async |stage| {
        stage.say_in(&["s:k1", "s:k"]).await;
        stage.take("inorder", [r#"{"key": "k1", "text": "secret"#]).await;
        stage.api().delete("/v1/conversations/s%3Ak").await.ok();

        let id = stage.rejects().await[0]["id"].take();
        let answer = stage.api().delete("/v1/conversations/s%3Ak1").await;
        assert_eq!(answer.code(), "wrong_state");
        assert!(
            text(&answer.json["detail"]).contains(&format!(": {}.", text(&id))),
            "{}",
            answer.json
        );
        stage.api().delete(&format!("/v1/rejects/{}", text(&id))).await.ok();
        stage.api().delete("/v1/conversations/s%3Ak1").await.ok();
    });
}
