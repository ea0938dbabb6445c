//! Which messages make a turn, and the history that comes with it.

use serde_json::json;

use crate::tests::sim::http::list;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, assert_has, column, echo, millis, play};

const QUIET: &[(&str, &str)] = &[("TURN_QUIET", "500ms"), ("TURN_WINDOW", "2s")];

async fn say_every_200_ms(stage: &Stage, count: usize) {
    for _ in 0..count {
        drop(stage.meanwhile(async |stage| stage.say("c").await));
        stage.sleep(200).await;
    }
    stage.sleep(5 * SECOND).await;
}

#[test]
fn what_comes_during_a_turn_gets_one_turn_with_the_last_reply_in_view() {
    play(Binding, &[("HISTORY_TURNS", "2")], async |stage| {
        stage.handler.follow(|turn| echo(turn).after(5 * SECOND));
        stage.say("c").await;
        stage.sleep(SECOND).await;
        for _ in 0..3 {
            stage.say("c").await;
        }
        stage.sleep(MINUTE).await;

        assert_eq!(stage.handler.turns("c"), [vec![1], vec![2, 3, 4]]);
        let (ids, messages) = (stage.given("c", "id"), stage.given("c", "messages"));
        let earlier = json!({ "id": ids[0], "messages": messages[0], "reply": [1] });
        assert_eq!(stage.given("c", "history"), [json!([]), json!([earlier])]);
        let last =
            json!({ "id": ids[1], "fromSeq": 2, "toSeq": 4, "status": "done", "reply": [2, 3, 4] });
        assert_has(&stage.transcript("c").await[1], last);
    });
}

#[test]
fn a_turn_has_its_most_messages_and_the_last_turns_as_history_oldest_first() {
    play(Binding, &[("TURN_MAX_MESSAGES", "2"), ("HISTORY_TURNS", "2")], async |stage| {
        stage.say_many("c", 7).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.handler.turns("c"), [vec![1, 2], vec![3, 4], vec![5, 6], vec![7]]);
        let history = &stage.given("c", "history")[3];
        assert_eq!(column(list(history), "reply"), [json!([3, 4]), json!([5, 6])]);
    });
}

/// A claim forms its turn in SQL, and a replay's turns are cut in Rust.
#[test]
fn a_replay_is_cut_where_the_first_delivery_was_by_count_and_by_size() {
    play(Binding, &[("TURN_MAX_MESSAGES", "10")], async |stage| {
        // With its overhead, a message of `size` takes a ninth of a turn, to the byte or one over.
        for (id, size) in [("fits", 111_001), ("over", 111_002), ("small", 9)] {
            let envelope = json!({ "conversationId": id, "body": "x".repeat(size - 2) });
            stage.api().append_all(json!(vec![envelope; 11])).await;
            stage.sleep(SECOND).await;
            let range = json!({ "fromSeq": 1, "toSeq": 11 });
            stage.post(&format!("/v1/conversations/{id}/replay"), range).await;
        }
        stage.sleep(SECOND).await;
        let lengths = |id| Vec::from_iter(stage.handler.turns(id).iter().map(Vec::len));
        assert_eq!(
            ["fits", "over", "small"].map(lengths),
            [[9, 2, 9, 2], [8, 3, 8, 3], [10, 1, 10, 1]]
        );
    });
}

#[test]
fn a_turn_keeps_its_id_and_its_messages_between_attempts() {
    play(Binding, &[], async |stage| {
        stage.handler.always(Reaction::status(500));
        stage.say_many("c", 2).await;
        stage.sleep(SECOND).await;
        stage.handler.follow(echo);
        stage.say("c").await;
        stage.sleep(MINUTE).await;

        assert_eq!(stage.handler.turns("c"), [vec![1, 2], vec![1, 2], vec![3]]);
        let is_same = |field| stage.given("c", field)[0] == stage.given("c", field)[1];
        assert_eq!(["id", "messages", "token"].map(is_same), [true, true, false]);
    });
}

#[test]
fn a_turn_waits_for_quiet() {
    play(Binding, QUIET, async |stage| {
        say_every_200_ms(stage, 3).await;
        assert_eq!(stage.handler.turns("c"), [[1, 2, 3]]);
        let call = &stage.handler.calls()[0];
        let waited = call.began - millis(&call.data["messages"][2]["receivedAt"]);
        assert!((500..700).contains(&waited), "{waited}");
    });
}

#[test]
fn somebody_who_never_pauses_gets_a_turn_for_each_window() {
    play(Binding, QUIET, async |stage| {
        say_every_200_ms(stage, 25).await;
        assert_eq!(stage.delivered("c"), Vec::from_iter(1..=25));
        assert_eq!(stage.handler.turns("c").len(), 3);
        let call = &stage.handler.calls()[0];
        let waited = call.began - millis(&call.data["messages"][0]["receivedAt"]);
        assert!((2_000..2_200).contains(&waited), "{waited}");
    });
}

#[test]
fn waiting_messages_that_came_over_a_window_apart_get_separate_turns() {
    play(Binding, QUIET, async |stage| {
        stage.post("/v1/streams/default/pause", json!({})).await;
        for _ in 0..2 {
            stage.say_many("c", 2).await;
            stage.sleep(2_100).await;
        }
        stage.post("/v1/streams/default/resume", json!({})).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.handler.turns("c"), [[1, 2], [3, 4]]);
    });
}

#[test]
fn a_full_turn_waits_for_no_quiet() {
    let settings = [("TURN_QUIET", "1h"), ("TURN_WINDOW", "2h"), ("TURN_MAX_MESSAGES", "3")];
    play(Binding, &settings, async |stage| {
        for expected in [vec![], vec![vec![1, 2, 3]]] {
            stage.say_many("c", 2).await;
            stage.sleep(SECOND).await;
            assert_eq!(stage.handler.turns("c"), expected);
        }
        stage.say_many("at once", 3).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("at once"), [1, 2, 3]);
    });
}
