//! A conversation's holes, why it waits, and the lists of those that wait.

use serde_json::json;

use super::{all_pages, conversation_ids, cost, ranges};
use crate::tests::sim::http::{list, text};
use crate::tests::sim::site::Mode::Pull;
use crate::tests::sim::stage::{SECOND, ids, play};

const PATIENT: &[(&str, &str)] = &[("GAP_TIMEOUT", "1d"), ("SWEEP_INTERVAL", "1d")];

#[test]
fn the_missing_ranges_are_exactly_the_absent_seqs() {
    play(Pull, PATIENT, async |stage| {
        for stored in 1..128 {
            let (id, is_stored) = (format!("c{stored}"), |seq: &i64| stored >> (seq - 1) & 1 == 1);
            let seqs: Vec<_> = (1..=7).filter(is_stored).collect();
            stage.arrive(&id, &seqs).await;
            let missing = ranges(list(&stage.conversation(&id).await["missing"]));
            let shown: Vec<_> = missing.into_iter().flat_map(|(from, to)| from..=to).collect();
            let absent = (1..*seqs.last().unwrap()).filter(|seq| !is_stored(seq));
            assert_eq!(shown, absent.collect::<Vec<_>>(), "with {seqs:?}");
        }
    });
}

#[test]
fn many_holes_cost_no_more_than_those_that_are_shown() {
    let [few, many] = [1_500, 15_000].map(|holes| {
        play(Pull, PATIENT, async |stage| {
            for seqs in Vec::from_iter((1..=holes).map(|n| 2 * n)).chunks(1_000) {
                stage.arrive("c", seqs).await;
            }
            let shown = stage.conversation("c").await;
            assert_eq!(
                (list(&shown["missing"]).len(), &shown["missingCount"]),
                (1_000, &json!(holes))
            );
            assert_eq!(list(&stage.list("/v1/conversations").await[0]["missing"]).len(), 20);
            cost(stage, "/v1/conversations/c").await
        })
    });
    assert!(many <= few * 5 / 4, "{few} steps, and then {many}");
}

#[test]
fn a_deep_buffer_behind_the_last_hole_is_not_read() {
    let [shallow, deep] = [100, 1_000].map(|depth| {
        play(Pull, PATIENT, async |stage| {
            stage.arrive("c", &Vec::from_iter(2..=depth)).await;
            stage.sleep(SECOND).await;
            cost(stage, "/v1/conversations/c").await
        })
    });
    assert!(deep <= shallow * 5 / 4, "{shallow} steps, and then {deep}");
}

#[test]
fn a_conversation_says_that_its_stream_is_paused() {
    play(Pull, &[("INORDER_STREAMS", r#"{"chat": {}}"#)], async |stage| {
        assert_eq!(stage.post("/v1/streams/chat/pause", json!({})).await["state"], "paused");
        stage.say_in(&["chat:1", "other"]).await;
        for (id, stream, is_told) in [("chat:1", "chat", true), ("other", "default", false)] {
            let shown = stage.conversation(id).await;
            assert_eq!(shown["stream"], stream);
            assert_eq!(text(&shown["reason"]).contains("paused its stream"), is_told);
        }
    });
}

#[test]
fn a_long_list_by_state_has_each_once_and_oldest_first_at_a_flat_cost() {
    let settings = [("INORDER_STREAMS", r#"{"chat": {}}"#), ("SWEEP_INTERVAL", "1d")];
    let [short, long] = [600, 6_000].map(|count| {
        play(Pull, &settings, async |stage| {
            let groups = [ids("z", count), ids("chat:", 3), ids("a", 3)];
            for group in &groups {
                stage.say_in(group).await;
                stage.sleep(SECOND).await;
            }
            let listed = all_pages(stage, "/v1/conversations?state=ready,gap&limit=250").await;
            let mut listed = conversation_ids(&listed);
            assert_eq!(listed[count..], groups[1..].concat());
            listed.sort_unstable();
            listed.dedup();
            assert_eq!(listed.len(), count + 6);

            let mut total = cost(stage, "/v1/conversations?state=ready&limit=10").await;
            for (query, expected) in [("stream=chat", &groups[1]), ("prefix=a", &groups[2])] {
                let target = format!("/v1/conversations?state=ready&limit=2&{query}");
                assert_eq!(conversation_ids(&all_pages(stage, &target).await), *expected);
                total += cost(stage, &target).await;
            }
            total
        })
    });
    assert!(long <= short * 5 / 4, "{short} steps, and then {long}");
}

#[test]
fn the_leaves_of_a_long_log_cost_no_more_than_those_of_a_short_one() {
    let [short, long] = [100, 3_000].map(|count| {
        play(Pull, PATIENT, async |stage| {
            stage.say_in(&vec!["c"; count]).await;
            stage.sleep(SECOND).await;
            assert_eq!(stage.list("/v1/conversations/c/leaves").await, [json!({ "seq": count })]);
            cost(stage, "/v1/conversations/c/leaves").await
        })
    });
    assert!(long <= short * 5 / 4, "{short} steps, and then {long}");
}
