//! The consumer, rejects and the canary, with several databases.

use serde_json::{Value, json};

use super::{Verdict, column, stray};
use crate::consumer::{self, QueueBatch};
use crate::invocation::Invocation;
use crate::model::{ConversationId, Time};
use crate::placement;
use crate::store::sql;
use crate::tests::sim::http::{list, text};
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, ids, numbered, play};

const THREE: (&str, &str) = ("INORDER_DATABASES", "DB,DB_1,DB_2");

impl Stage {
    /// The result of `query` in each database.
    fn in_each(&self, query: &str) -> Vec<i64> {
        THREE.1.split(',').map(|it| self.main.d1(it).database.column(query)[0]).collect()
    }
}

#[test]
fn a_database_that_is_down_puts_off_only_its_own_messages_and_only_it_is_told() {
    play(Binding, &[THREE], async |stage| {
        let ids = ids("c", 20);
        stage.take("inorder", ids.iter().map(|id| numbered(id, 1))).await;
        let in_first: Vec<String> =
            stage.main.database.column("SELECT id FROM inorder_conversations");
        stage.set_database_down(true);

        let contents = ids.iter().map(|id| numbered(id, 2)).chain([json!("no envelope")]);
        let offers: Vec<_> = contents.map(|it| stage.offer(it.to_string())).collect();
        let (oldest_in_queue, messages) = (Some(Time(5)), offers.clone());
        let batch = QueueBatch { queue: "inorder".into(), oldest_in_queue, messages };
        let consume = async move |it: &_| consumer::consume_batch(it, &batch).await;
        let all = stage.main.invoke(stage, consume).await.unwrap();

        for (id, offer) in ids.iter().zip(&offers) {
            assert_eq!(offer.verdict.get() != Some(Verdict::Acked), in_first.contains(id));
        }
        assert_eq!(stage.in_each("SELECT count(*) FROM inorder_rejects"), [0, 1, 0]);
        let told = all.iter().map(|(_, news)| (news.put_off_until.is_some(), news.oldest_queued));
        assert_eq!(Vec::from_iter(told), [true, false, false].map(|it| (it, oldest_in_queue)));
    });
}

#[test]
fn while_a_database_is_being_added_every_dispatcher_is_told_of_what_is_put_off() {
    play(Binding, &[THREE], async |stage| {
        stage.expect_errors();
        let offer = stage.offer(numbered("new", 2).to_string());
        let batch =
            QueueBatch { queue: "inorder".into(), oldest_in_queue: None, messages: vec![offer] };
        let consume = async move |it: &Invocation| {
            // This Worker has learnt the list, and then newer code adds to it.
            placement::home_of(it, &ConversationId::new("old").unwrap()).await.unwrap();
            for there in it.databases() {
                there
                    .execute(sql!(add_layout, count = 4_usize, bindings = "DB,DB_1,DB_2,DB_3"))
                    .await
                    .unwrap();
            }
            consumer::consume_batch(it, &batch).await
        };
        let all = stage.main.invoke(stage, consume).await.unwrap();
        let told = all.iter().map(|(_, news)| news.put_off_until.is_some());
        assert_eq!(Vec::from_iter(told), [true; 3]);
    });
}

#[test]
fn a_canary_returns_to_the_database_that_sent_it() {
    play(Binding, &[THREE, ("CANARY_INTERVAL", "5m")], async |stage| {
        stage.say_in(&ids("c", 20)).await;
        stage.sleep(2 * MINUTE).await;
        let has_returned = "SELECT canary_seen_at NOT NULL AND canary_awaited_since IS NULL";
        assert_eq!(stage.in_each(&format!("{has_returned} FROM inorder_upkeep")), [1; 3]);
    });
}

#[test]
fn a_correction_for_other_databases_is_checked_whole_and_answered_in_order() {
    play(Binding, &[THREE], async |stage| {
        stage.take("inorder", ["[oops"]).await;
        let target = format!("/v1/rejects/{}/retry", text(&stage.rejects().await[0]["id"]));
        let ids = ids("c", 9);
        let mut envelopes: Vec<_> = ids.iter().map(|id| json!({ "conversationId": id })).collect();
        envelopes.push(numbered("bad", 0));
        let refusal = stage.api().post(&target, json!({ "envelope": envelopes })).await;
        assert_eq!(refusal.json["index"], 9);
        assert_eq!(stage.in_each("SELECT count(*) FROM inorder_messages"), [0; 3]);

        let answer = stage.post(&target, json!({ "envelope": envelopes[..9] })).await;
        assert_eq!(column(list(&answer["results"]), "conversationId"), ids);
        assert!(!stage.in_each("SELECT count(*) FROM inorder_messages").contains(&0));
        stage.sleep(MINUTE).await;
        assert!(ids.iter().all(|id| stage.delivered(id) == [1]) && stage.rows_in("rejects") == 0);
    });
}

#[test]
fn rejected_and_held_events_find_their_homes() {
    play(Binding, &[THREE], async |stage| {
        let events = || ids("", 9).into_iter().map(|key| json!({ "key": key }));
        stage.take("q", events()).await;
        stage.deploy(&[("INORDER_STREAMS", r#"{"s": {"queue": "q", "keyPath": "key"}}"#)]);
        stage.take("q", [Value::from_iter(events())]).await;
        stage.deploy(&[("INORDER_STREAMS", r#"{"s": {"queue": "q", "keyPath": "/key"}}"#)]);
        assert_eq!(stage.post("/v1/rejects/retry", json!({})).await["count"], 10);
        stage.sleep(MINUTE).await;
        assert!(ids("s:", 9).iter().all(|id| stage.delivered(id) == [1, 2]));
        assert_eq!(stage.in_each("SELECT count(*) FROM inorder_rejects"), [0; 3]);
    });
}

#[test]
fn an_erase_reaches_a_reject_that_was_kept_before_a_database_was_added() {
    play(Binding, &[], async |stage| {
        let ids = ids("c", 9);
        stage.take("inorder", ids.iter().map(|id| stray(id, 1))).await;
        stage.deploy(&[THREE]);
        stage.sleep(SECOND).await;
        for id in &ids {
            stage.api().delete(&format!("/v1/conversations/{id}?forget=true")).await.ok();
        }
        assert_eq!([stage.rows_in("rejects"), stage.rows_in("alerts")], [0, 0]);
    });
}

#[test]
fn an_erase_is_an_error_while_any_database_is_down() {
    play(Binding, &[THREE], async |stage| {
        stage.say_in(&ids("c", 9)).await;
        let id: String =
            stage.main.database.column("SELECT id FROM inorder_conversations").remove(0);
        let target = format!("/v1/conversations/{id}");
        stage.expect_errors();
        stage.main.d1("DB_2").is_down.set(true);
        let answer = stage.api().delete(&target).await;
        assert_eq!(answer.status, 503);
        assert!(text(&answer.json["detail"]).contains("DB_2"), "{}", answer.json);
        assert!(stage.stored(&id, "seq").await.is_empty());

        stage.main.d1("DB_2").is_down.set(false);
        stage.api().delete(&target).await.ok();
    });
}
