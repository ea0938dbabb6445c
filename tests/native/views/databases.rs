//! Several databases read as one installation.

use serde_json::{Value, json};

use super::{all_pages, conversation_ids};
use crate::tests::sim::http::{list, number, text};
use crate::tests::sim::queue;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{SECOND, SKIP_GAPS, Stage, ids, play};

const FOUR: (&str, &str) = ("INORDER_DATABASES", "DB,DB_1,DB_2,DB_3");
const HASTY: [(&str, &str); 2] = [("RETRY_DELAYS", "none"), ("GAP_TIMEOUT", "1s")];
/// The lists that go by time.
const BY_TIME: [&str; 3] = ["gaps?", "rejects?", "alerts?kind=gap"];

/// Gives each conversation in turn a gap, a failed turn, a reject and alerts.
async fn trouble(stage: &Stage, ids: &[String]) {
    stage.handler.always(Reaction::status(500));
    for id in ids {
        stage.arrive(id, &[2]).await;
        queue::send_slowly(stage, json!({ "conversationId": id, "stray": 1 }).to_string(), 1);
        stage.sleep(3 * SECOND).await;
    }
}

async fn pages(stage: &Stage, list: &str) -> Vec<Value> {
    all_pages(stage, &format!("/v1/{list}&limit=3")).await
}

#[test]
fn lists_are_merged_in_their_order_and_counts_are_summed() {
    play(Binding, &[SKIP_GAPS, FOUR, HASTY[0], HASTY[1]], async |stage| {
        let by_time = ids("c", 14);
        trouble(stage, &by_time).await;
        let (mut by_id, mut newest_first) = (by_time.clone(), by_time.clone());
        by_id.sort();
        newest_first.reverse();

        for list in BY_TIME {
            for (order, expected) in [("oldest", &by_time), ("newest", &newest_first)] {
                let items = pages(stage, &format!("{list}&order={order}")).await;
                assert_eq!(conversation_ids(&items), *expected, "{list} {order}");
            }
        }
        assert_eq!(conversation_ids(&pages(stage, "conversations?state=failed").await), by_time);
        for list in ["conversations?", "turns?status=failed"] {
            assert_eq!(conversation_ids(&pages(stage, list).await), by_id, "{list}");
        }
        for noun in ["gaps?", "rejects?", "turns?status=failed"] {
            for item in pages(stage, noun).await {
                let (path, id) = (noun.split('?').next().unwrap(), text(&item["id"]));
                assert_eq!(stage.get(&format!("/v1/{path}/{id}")).await, item);
            }
        }

        let stats = stage.get("/v1/stats").await;
        for name in ["backlog", "failedTurns", "missingMessages", "rejects"] {
            assert_eq!(stats[name], 14, "{name}");
        }
        assert_eq!(
            [&stats["totals"]["appended"], &stage.stream("default").await["backlog"]],
            [14, 14]
        );
        let parts =
            Vec::from_iter(list(&stats["databases"]).iter().map(|it| number(&it["backlog"])));
        assert!(parts.iter().sum::<i64>() == 14 && !parts.contains(&0), "{parts:?}");
        let series = stage.get("/v1/stats/series").await;
        assert_eq!(
            list(&series["points"]).iter().map(|it| number(&it["appended"])).sum::<i64>(),
            14
        );
        assert_eq!(
            stage.post("/v1/turns/skip", json!({})).await,
            json!({ "count": 14, "more": false })
        );
    });
}

#[test]
fn a_cursor_from_before_the_list_grew_goes_on() {
    play(Binding, &HASTY, async |stage| {
        let (old, new) = (ids("old", 3), ids("new", 6));
        trouble(stage, &old).await;
        let mut targets = Vec::new();
        for list in BY_TIME {
            for order in ["oldest", "newest"] {
                let target = format!("/v1/{list}&order={order}");
                let cursor = stage.get(&format!("{target}&limit=2")).await["nextCursor"].take();
                targets.push((order, format!("{target}&cursor={}", text(&cursor))));
            }
        }
        stage.deploy(&[FOUR]);
        trouble(stage, &new).await;
        for (order, target) in targets {
            let rest =
                if order == "oldest" { [&old[2..], &new].concat() } else { old[..1].to_vec() };
            assert_eq!(conversation_ids(&stage.list(&target).await), rest, "{target}");
        }
    });
}

#[test]
fn through_id_spares_what_came_later_in_any_database() {
    play(Binding, &[FOUR, HASTY[0], HASTY[1]], async |stage| {
        let ids = ids("c", 10);
        trouble(stage, &ids).await;
        let seen = json!({ "throughId": stage.list("/v1/rejects").await[5]["id"] });
        assert_eq!(stage.post("/v1/rejects/discard", seen.clone()).await["count"], 6);
        assert_eq!(stage.post("/v1/rejects/discard", seen).await["count"], 0);
        assert_eq!(conversation_ids(&stage.list("/v1/rejects").await), ids[6..]);

        let open = "/v1/alerts?kind=gap&order=oldest&acknowledged=false";
        let seen = json!({ "kind": "gap", "throughId": stage.list(open).await[5]["id"] });
        assert_eq!(stage.post("/v1/alerts/ack", seen).await["count"], 6);
        assert_eq!(conversation_ids(&stage.list(open).await), ids[6..]);
    });
}

#[test]
fn a_page_ends_where_one_database_has_given_its_share_of_bytes() {
    play(Binding, &[FOUR], async |stage| {
        let sent = [vec!["large"; 12], vec!["a", "b", "c", "d"]].concat();
        for id in &sent {
            let reject = json!({ "conversationId": id, "stray": "x".repeat(110_000) });
            queue::send_slowly(stage, reject.to_string(), 1);
            stage.sleep(SECOND).await;
        }
        assert!(stage.list("/v1/rejects").await.len() < 12);
        assert_eq!(conversation_ids(&all_pages(stage, "/v1/rejects?").await), sent);
    });
}

#[test]
fn a_database_that_is_down_is_named_and_never_left_out_in_silence() {
    play(Binding, &[FOUR], async |stage| {
        stage.say_in(&ids("c", 10)).await;
        stage.expect_errors();
        stage.main.d1("DB_2").is_down.set(true);
        for target in ["/v1/conversations", "/v1/gaps", "/v1/alerts", "/healthz"] {
            let refusal = stage.api().get(target).await;
            assert!(
                refusal.status == 503 && text(&refusal.json["detail"]).contains("DB_2"),
                "{target}"
            );
        }
        let down = json!({ "binding": "DB_2", "bytes": null, "backlog": null, "healthy": false });
        assert_eq!(stage.get("/v1/stats").await["databases"][2], down);
        let diagnosis = stage.get("/v1/diagnosis").await;
        let failed = list(&diagnosis["checks"]).iter().find(|check| check["ok"] == false).unwrap();
        assert!(text(&failed["detail"]).starts_with("DB_2: "));
    });
}
