//! A list that has not only grown at its end is named as the fault, and splits no conversation.

use serde_json::json;

use super::FOUR;
use crate::tests::sim::http::text;
use crate::tests::sim::queue;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, ids, numbered, play};

fn assert_refused(list: &str, prepare: impl FnOnce(&Stage)) {
    play(Binding, &[FOUR], async |stage| {
        let ids = ids("c", 20);
        stage.api().append_all(ids.iter().map(|id| numbered(id, 1)).collect()).await;
        stage.sleep(SECOND).await;
        let spread = stage.spread();

        prepare(stage);
        stage.deploy(&[("INORDER_DATABASES", list)]);
        let health = stage.api().get("/healthz").await;
        assert_eq!(health.code(), "misconfigured");
        assert!(text(&health.json["detail"]).contains("INORDER_DATABASES"), "{health:?}");
        let newcomer = stage.api().post("/v1/messages", json!({ "conversationId": "new" })).await;
        assert_eq!(newcomer.code(), "misconfigured");
        ids.iter().for_each(|id| queue::send(stage, numbered(id, 2).to_string()));
        stage.sleep(MINUTE).await;

        stage.deploy(&[FOUR]);
        stage.sleep(5 * MINUTE).await;
        assert_eq!(stage.spread(), spread);
        ids.iter().for_each(|id| assert_eq!(stage.delivered(id), [1, 2], "in {id}"));
        assert_eq!(stage.api().get("/healthz").await.status, 200);
    });
}

#[test]
fn one_that_is_shortened() {
    assert_refused("DB,DB_1", |_| {});
}

#[test]
fn one_that_is_unset() {
    assert_refused("", |_| {});
}

#[test]
fn one_in_another_order() {
    assert_refused("DB,DB_2,DB_1,DB_3", |_| {});
}

#[test]
fn one_with_a_new_database_at_its_start() {
    assert_refused("NEW,DB,DB_1,DB_2,DB_3", |_| {});
}

#[test]
fn one_with_a_database_replaced() {
    assert_refused("DB,NEW,DB_2,DB_3", |_| {});
}

#[test]
fn one_with_two_bindings_to_a_database() {
    assert_refused("DB,DB_1,DB_2,DB_3,AGAIN", |stage| {
        stage.main.bind("AGAIN", stage.main.d1("DB_1"))
    });
}

#[test]
fn one_that_adds_a_database_with_conversations() {
    assert_refused("DB,DB_1,DB_2,DB_3,USED", |stage| {
        let insert = "INSERT INTO inorder_conversations (id) VALUES ('stranger')";
        stage.main.d1("USED").database.connection.execute(insert, []).unwrap();
    });
}
