//! What became of a gap's seqs, replaying what came late, and dismissing what never came.

use serde_json::{Value, json};

use super::{column, ranges};
use crate::tests::sim::http::{number, text};
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, SKIP_GAPS, Stage, echo, ids, numbered, play};

const QUICK: (&str, &str) = ("GAP_TIMEOUT", "1s");

impl Stage {
    /// Lets the seqs below `first` be skipped in each conversation, and then brings `late`.
    async fn come_late(&self, ids: &[impl AsRef<str>], first: i64, late: &[i64]) {
        for seqs in [&[first], late] {
            let each = ids.iter().flat_map(|id| seqs.iter().map(|&seq| numbered(id.as_ref(), seq)));
            for batch in Vec::from_iter(each).chunks(1_000) {
                self.api().append_all(json!(batch)).await;
            }
            self.sleep(10 * SECOND).await;
        }
    }

    async fn fates(&self, id: &str) -> [Vec<(i64, i64)>; 3] {
        let gap = &self.gaps_of(id).await[0];
        ["awaiting", "undelivered", "lost"].map(|field| ranges(&gap[field]))
    }

    async fn replay_all(&self, fields: Value) -> i64 {
        let answer = self.post("/v1/gaps/replay", fields).await;
        assert_eq!(answer["more"], false);
        number(&answer["count"])
    }
}

#[test]
fn each_seq_of_a_gap_is_awaited_undelivered_lost_or_none_of_these() {
    play(Binding, &[QUICK, ("ON_GAP", "block")], async |stage| {
        stage.arrive("c", &[1, 10]).await;
        stage.sleep(2 * SECOND).await;
        stage.arrive("c", &[4, 8]).await;
        assert_eq!(stage.fates("c").await, [vec![(2, 3), (5, 7), (9, 9)], vec![], vec![]]);

        let skip = format!("/v1/gaps/{}/skip", text(&stage.gaps_of("c").await[0]["id"]));
        stage.post(&skip, json!({ "throughSeq": 6 })).await;
        stage.sleep(SECOND).await;
        stage.arrive("c", &[3, 5]).await;
        let fates = [vec![(7, 7), (9, 9)], vec![(3, 3), (5, 5)], vec![(2, 2), (6, 6)]];
        assert_eq!(stage.fates("c").await, fates);

        stage.api().delete("/v1/conversations/c").await.ok();
        assert_eq!(stage.fates("c").await, [vec![], vec![], vec![(2, 2), (6, 7), (9, 9)]]);
        assert_eq!(stage.replay_all(json!({})).await, 0);
    });
}

#[test]
fn only_what_came_late_is_replayed_and_only_once() {
    play(Binding, &[SKIP_GAPS, QUICK], async |stage| {
        stage.come_late(&["c"], 7, &[2, 3, 5]).await;
        let gap = &stage.gaps_of("c").await[0];
        stage.post("/v1/conversations/c/pause", json!({})).await;
        assert_eq!(stage.on_gap(gap, "replay").await["count"], 3);
        assert_eq!(stage.on_gap(gap, "replay").await["count"], 0);
        stage.arrive("c", &[4]).await;
        assert_eq!(stage.fates("c").await[1], [(4, 4)]);
        assert_eq!(stage.on_gap(gap, "replay").await["count"], 1);

        stage.post("/v1/conversations/c/resume", json!({})).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.on_gap(gap, "replay").await["count"], 0);
        assert_eq!(stage.delivered("c"), [7, 2, 3, 4, 5]);
        assert!(stage.list("/v1/gaps?undelivered=true").await.is_empty());
    });
}

#[test]
fn what_a_replay_of_a_range_has_taken_is_not_undelivered() {
    for reaction in [Reaction::ok(), Reaction::hang(), Reaction::status(500), Reaction::status(422)]
    {
        play(Binding, &[SKIP_GAPS, QUICK, ("RETRY_DELAYS", "1h")], async |stage| {
            stage.come_late(&["c"], 6, &[1, 3, 5]).await;
            stage.handler.always(reaction);
            stage.post("/v1/conversations/c/replay", json!({ "fromSeq": 1, "toSeq": 3 })).await;
            stage.sleep(SECOND).await;
            assert_eq!(stage.fates("c").await[1], [(5, 5)]);
            assert_eq!(stage.replay_all(json!({})).await, 1);
        });
    }
}

#[test]
fn replays_at_the_same_moment_deliver_each_message_once() {
    play(Binding, &[SKIP_GAPS, QUICK], async |stage| {
        stage.come_late(&ids("c", 5), 3, &[1, 2]).await;
        let replays = [(); 3].map(|()| stage.meanwhile(async |it| it.replay_all(json!({})).await));
        let counts = futures_util::future::join_all(replays).await;
        stage.sleep(MINUTE).await;
        assert_eq!(counts.iter().sum::<i64>(), 10);
        assert!(ids("c", 5).iter().all(|id| stage.delivered(id) == [3, 1, 2]));
    });
}

#[test]
fn one_call_replays_more_gaps_and_more_messages_than_a_step_takes() {
    play(
        Binding,
        &[SKIP_GAPS, QUICK, ("GAP_SKIP_MAX", "5000"), ("CONCURRENCY", "200")],
        async |stage| {
            stage.come_late(&["wide", "wider"], 2_600, &Vec::from_iter(1..=2_500)).await;
            stage.come_late(&ids("c", 600), 2, &[1]).await;
            assert_eq!(
                stage.on_gap(&stage.gaps_of("wide").await[0], "replay").await["count"],
                2_500
            );
            assert_eq!(stage.replay_all(json!({})).await, 3_100);
            stage.sleep(MINUTE).await;
            assert_eq!(stage.delivered("wider")[1..], Vec::from_iter(1..=2_500));
            assert_eq!(stage.delivered("c599"), [2, 1]);
        },
    );
}

#[test]
fn a_busy_conversation_stops_neither_its_own_replay_nor_the_others() {
    play(Binding, &[SKIP_GAPS, QUICK, ("TURN_MAX_MESSAGES", "1")], async |stage| {
        stage.come_late(&["a", "busy", "z"], 2, &[1]).await;
        stage.handler.follow(|turn| echo(turn).after(0));
        stage.arrive_all("busy", 3..=1_000).await;
        assert_eq!(stage.replay_all(json!({})).await, 3);
        assert!(stage.delivered("busy").len() < 900);
    });
}

#[test]
fn a_bulk_replay_takes_only_the_stream_or_conversation_that_it_names() {
    play(Binding, &[SKIP_GAPS, QUICK, ("INORDER_STREAMS", r#"{"s": {}}"#)], async |stage| {
        stage.come_late(&["s:1", "s:2", "a", "b"], 2, &[1]).await;
        assert_eq!(stage.replay_all(json!({ "conversationId": "b" })).await, 1);
        assert_eq!(stage.replay_all(json!({ "stream": "s" })).await, 2);
        assert_eq!(column(&stage.list("/v1/gaps?undelivered=true").await, "conversationId"), ["a"]);
    });
}

#[test]
fn a_bulk_dismissal_leaves_what_is_open_whole_or_newer_than_what_was_seen() {
    play(Binding, &[SKIP_GAPS, QUICK], async |stage| {
        stage.come_late(&["open"], 500, &[]).await;
        stage.come_late(&["whole"], 2, &[1]).await;
        stage.come_late(&["lost"], 3, &[1]).await;
        stage.come_late(&["newer"], 2, &[]).await;
        let seen = json!({ "flaggedThrough": stage.gaps_of("lost").await[0]["flaggedAt"] });
        assert_eq!(
            stage.post("/v1/gaps/dismiss", seen).await,
            json!({ "count": 1, "more": false })
        );
        assert_eq!(
            column(&stage.list("/v1/gaps?dismissed=true").await, "conversationId"),
            ["lost"]
        );

        assert_eq!(
            stage.on_gap(&stage.gaps_of("newer").await[0], "dismiss").await["dismissed"],
            true
        );
        assert_eq!(stage.get("/v1/stats").await["missingMessages"], 499);
    });
}

#[test]
fn a_replay_of_all_can_leave_out_dismissed_gaps() {
    play(Binding, &[SKIP_GAPS, QUICK], async |stage| {
        stage.come_late(&["kept", "dismissed"], 3, &[1]).await;
        stage.post("/v1/gaps/dismiss", json!({ "conversationId": "dismissed" })).await;
        assert_eq!(stage.replay_all(json!({ "dismissed": false })).await, 1);
        assert_eq!(stage.fates("dismissed").await[1], [(1, 1)]);
    });
}
