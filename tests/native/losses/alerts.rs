//! Gathering, posting and acknowledging alerts.

use serde_json::{Value, json};

use super::{column, stray};
use crate::alerts::{chat, views};
use crate::model::Time;
use crate::tests::sim::http::{list, text};
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Pull;
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, ids, intervals, numbered, play};

/// The scripted handler answers any address that the simulation does not know.
const POSTED: (&str, &str) = ("ALERT_URL", "https://chat.example/");

#[test]
fn a_reject_has_its_own_alert_once_though_it_is_delivered_twice() {
    play(Pull, &[], async |stage| {
        let offers = [stray("a", 1), stray("b", 1)].map(|it| stage.offer(it.to_string()));
        stage.take_offers("inorder", &offers).await;
        stage.take_offers("inorder", &offers).await;
        stage.sleep(5 * MINUTE).await;
        let alerts = stage.list("/v1/alerts?order=oldest").await;
        assert_eq!(column(&alerts, "rejectId"), column(&stage.rejects().await, "id"));
        assert_eq!(column(&alerts, "conversationId"), ["a", "b"]);
    });
}

#[test]
fn a_flood_of_rejects_is_ten_alerts_a_minute_and_delays_no_other() {
    play(Pull, &[POSTED, ("GAP_TIMEOUT", "20s")], async |stage| {
        stage.handler.always(Reaction::ok());
        stage.arrive("gapped", &[2]).await;
        let flagged = stage.now() + 20 * SECOND;
        for _ in 0..30 {
            stage
                .take("inorder", [Value::from_iter((1..=100).map(|seq| stray("flood", seq)))])
                .await;
        }
        let alerts = async || stage.list("/v1/alerts?kind=reject&order=oldest").await;
        assert_eq!(alerts().await.len(), 10);
        stage.sleep(2 * MINUTE).await;
        let tells_of_gap = |data: &Value| column(list(data), "kind").contains(&json!("gap"));
        let post = stage.handler.calls().into_iter().find(|call| tells_of_gap(&call.data)).unwrap();
        assert!(post.began < flagged + 10 * SECOND + 100);

        let [.., last] = &alerts().await[..] else { panic!() };
        let told = "2000 queue messages for conversation \"flood\" were rejected as unknown_field.";
        assert!(text(&last["text"]).starts_with(told), "{last}");
        let discarded =
            stage.post("/v1/rejects/discard", json!({ "throughId": last["rejectId"] })).await;
        assert_eq!(discarded["count"], 3_000);
    });
}

#[test]
fn a_post_that_is_refused_is_tried_less_and_less_often_until_one_is_taken() {
    play(Pull, &[POSTED], async |stage| {
        stage.expect_errors();
        stage.handler.always(Reaction::status(400));
        stage.take("inorder", [stray("a", 1)]).await;
        stage.sleep(35 * MINUTE).await;
        let waits = intervals(stage.handler.calls().iter().map(|call| call.began));
        let seconds: Vec<_> = waits.iter().map(|wait| (wait + 500) / SECOND).collect();
        assert_eq!(seconds, [10, 20, 40, 80, 160, 320, 600, 600]);

        stage.handler.always(Reaction::ok());
        stage.sleep(HOUR).await;
        let posts = stage.handler.calls().len();
        for id in ["b", "c"] {
            stage.take("inorder", [stray(id, 1)]).await;
        }
        stage.sleep(10 * SECOND).await;
        assert_eq!(stage.handler.calls().len(), posts + 2);
    });
}

#[test]
fn discord_and_google_chat_get_the_form_that_they_take() {
    play(Pull, &[], async |stage| {
        let names = ids(&format!("@everyone[a](https://b){}", "\"".repeat(220)), 9);
        stage.take("inorder", names.iter().map(|id| stray(id, 1))).await;
        stage
            .sql("UPDATE inorder_alerts SET text = text || replace(hex(zeroblob(99)), '00', '😀')");
        let read =
            async |it: &crate::invocation::Invocation| it.all(views::alerts_after(it, 0, 9)).await;
        let alerts = stage.main.invoke(stage, read).await.unwrap().unwrap();
        let body = |url| serde_json::from_str::<Value>(&chat::body(url, &alerts, Time(0))).unwrap();
        let fields = |url| Vec::from_iter(body(url).as_object().unwrap().keys().cloned());

        assert_eq!(fields("https://chat.googleapis.com/v1/spaces/x/messages?key=k"), ["text"]);
        for url in
            ["https://discord.com/api/webhooks/1/t", "https://PTB.discordapp.com/api/webhooks/1/t"]
        {
            assert_eq!(fields(url), ["allowed_mentions", "content"]);
            let content = text(&body(url)["content"]).to_owned();
            assert!((1_900..=2_000).contains(&content.encode_utf16().count()));
            assert!(["@everyone", "](", "://"].iter().all(|it| !content.contains(it)));
        }
        for url in
            ["https://discord.com/api/webhooks/1/t/slack", "https://notdiscord.com/discord.com"]
        {
            assert_eq!(fields(url), ["data", "text", "timestamp", "type"]);
        }
    });
}

#[test]
fn acknowledging_takes_only_what_was_seen_and_named() {
    play(Pull, &[("INORDER_STREAMS", r#"{"s": {}}"#), ("BACKLOG_ALERT", "0")], async |stage| {
        for batch in ids("c", 1_100).chunks(1_000) {
            stage.api().append_all(batch.iter().map(|id| numbered(id, 2)).collect()).await;
        }
        stage.sleep(MINUTE).await;
        stage.take("inorder", ["s:1", "a", "b", "seen", "unseen"].map(|id| stray(id, 1))).await;
        let seen = stage.list("/v1/alerts?conversationId=seen").await[0]["id"].clone();
        let acknowledge = async |fields| stage.post("/v1/alerts/ack", fields).await["count"].take();
        assert_eq!(acknowledge(json!({ "stream": "s" })).await, 1);
        assert_eq!(acknowledge(json!({ "conversationId": "a" })).await, 1);
        assert_eq!(acknowledge(json!({ "kind": "gap" })).await, 1_100);
        assert_eq!(acknowledge(json!({ "throughId": seen })).await, 2);
        assert_eq!(
            column(&stage.list("/v1/alerts?acknowledged=false").await, "conversationId"),
            ["unseen"]
        );
    });
}
