//! Lists and stats by stream and by conversation.

use serde_json::json;

use super::{all_pages, conversation_ids, cost};
use crate::tests::sim::http::number;
use crate::tests::sim::queue;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, SKIP_GAPS, ids, play};

const STREAMS: (&str, &str) = ("INORDER_STREAMS", r#"{"chat": {}, "idle": {}}"#);

#[test]
fn every_list_and_count_keeps_to_its_stream_or_conversation() {
    play(Binding, &[SKIP_GAPS, STREAMS, ("RETRY_DELAYS", "none")], async |stage| {
        // Each gets a gap, a failed turn, a reject and alerts. The default stream lies on both sides.
        stage.handler.always(Reaction::status(500));
        for id in ["a", "chat:1", "chat:2", "chat;"] {
            stage.arrive(id, &[2]).await;
            queue::send(stage, json!({ "conversationId": id, "stray": 1 }).to_string());
        }
        stage.sleep(MINUTE).await;

        let lists = [
            "turns?status=failed",
            "gaps?",
            "gaps?missing=true",
            "rejects?",
            "alerts?kind=gap",
            "conversations?",
            "conversations?state=failed",
        ];
        let filters = [
            ("stream=chat", vec!["chat:1", "chat:2"]),
            ("stream=default", vec!["a", "chat;"]),
            ("stream=idle", vec![]),
            ("conversationId=chat:2", vec!["chat:2"]),
            ("conversationId=chat:2&stream=default", vec![]),
        ];
        for list in lists {
            let takes = if list.starts_with("conversations") { 3 } else { filters.len() };
            for (filter, expected) in &filters[..takes] {
                let items = all_pages(stage, &format!("/v1/{list}&{filter}&limit=1")).await;
                let mut listed = conversation_ids(&items);
                listed.sort_unstable();
                assert_eq!(listed, *expected, "{list}&{filter}");
                let named = filter.strip_prefix("stream=").unwrap_or("chat");
                assert!(items.iter().all(|item| item["stream"] == named), "{list}&{filter}");
            }
            let unknown = stage.api().get(&format!("/v1/{list}&stream=nope")).await;
            assert_eq!((unknown.status, &unknown.json["field"]), (404, &json!("stream")));
        }

        for (query, expected) in [("", 4), ("stream=chat", 2), ("stream=idle", 0)] {
            let stats = stage.get(&format!("/v1/stats?{query}")).await;
            for name in ["backlog", "failedTurns", "missingMessages", "rejects"] {
                assert_eq!(stats[name], expected, "{name} of {query}");
            }
            let alerts = stage.list(&format!("/v1/alerts?acknowledged=false&{query}")).await;
            assert_eq!(stats["unacknowledgedAlerts"], alerts.len());
        }
        let streams = stage.list("/v1/streams").await;
        assert_eq!(Vec::from_iter(streams.iter().map(|it| number(&it["backlog"]))), [2, 2, 0]);
    });
}

#[test]
fn the_retrying_turns_that_are_not_queued_are_those_that_the_stats_count() {
    play(Binding, &[], async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say_in(&["paused", "split", "split"]).await;
        stage.sleep(SECOND).await;
        stage.post("/v1/conversations/paused/pause", json!({})).await;
        stage
            .act(&stage.transcript("split").await[0], "retry", json!({ "split": true }))
            .await
            .ok();
        stage.sleep(SECOND).await;

        assert_eq!(stage.get("/v1/stats").await["retrying"], 1);
        for (queued, expected) in [(false, &["split"][..]), (true, &["paused", "split"])] {
            let turns = stage.list(&format!("/v1/turns?status=retrying&queued={queued}")).await;
            assert_eq!(conversation_ids(&turns), expected);
        }
    });
}

#[test]
fn a_page_of_failed_turns_costs_the_same_however_many_follow() {
    let [few, many] = [30, 300].map(|count| {
        play(Binding, &[("RETRY_DELAYS", "none"), ("SWEEP_INTERVAL", "1d")], async |stage| {
            stage.handler.always(Reaction::status(500));
            stage.say_in(&ids("c", count)).await;
            stage.sleep(MINUTE).await;
            cost(stage, "/v1/turns?status=failed&dismissed=false&limit=10").await
        })
    });
    assert!(many <= few * 5 / 4, "{few} steps, and then {many}");
}

#[test]
fn a_bad_filter_is_refused_by_name() {
    play(Binding, &[], async |stage| {
        for (target, field) in
            [("turns", "status"), ("alerts?kind=x", "kind"), ("gaps?lost=1", "lost")]
        {
            let refusal = stage.api().get(&format!("/v1/{target}")).await;
            assert_eq!((refusal.status, &refusal.json["field"]), (422, &json!(field)));
        }
        let refusal =
            stage.api().post("/v1/gaps/dismiss", json!({ "flaggedThrough": "now" })).await;
        assert_eq!((refusal.status, &refusal.json["field"]), (422, &json!("flaggedThrough")));
    });
}
