//! A gap source is asked for what is missing, before the flag and while the gap is open.

use serde_json::{Value, json};

use crate::tests::sim::faults::{Faults, Platform};
use crate::tests::sim::http::{number, text};
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::{Config, Mode::Binding, SOURCE_URL};
use crate::tests::sim::stage::{
    MINUTE, SECOND, SKIP_GAPS, ids, intervals, numbered, play, play_under,
};

const TIMEOUT: i64 = 30 * SECOND;
const SOURCE: (&str, &str) = ("GAP_SOURCE_URL", SOURCE_URL);

fn giving(id: &str, seqs: impl IntoIterator<Item = i64>) -> Reaction {
    let messages: Value = seqs.into_iter().map(|seq| numbered(id, seq)).collect();
    Reaction::json(json!({ "messages": messages }))
}

fn all_of(ask: &Value) -> Reaction {
    giving(text(&ask["conversationId"]), number(&ask["fromSeq"])..=number(&ask["toSeq"]))
}

#[test]
fn what_the_source_has_is_applied_in_order_with_no_gap() {
    play(Binding, &[SOURCE], async |stage| {
        stage.source.follow(all_of);
        stage.arrive("c", &[1, 4, 6]).await;
        stage.sleep(TIMEOUT + 2 * SECOND).await;
        assert_eq!(stage.delivered("c"), [1, 2, 3, 4, 5, 6]);
        assert_eq!(stage.gaps().await, []);
        assert_eq!(stage.alert_kinds().await, [""; 0]);
        assert_eq!(stage.get("/v1/stats").await["totals"]["repaired"], 3);

        let ask = &stage.source.calls()[0];
        assert_eq!([&ask.data["conversationId"], &ask.data["fromSeq"]], [&json!("c"), &json!(2)]);
        assert!(ask.headers.iter().any(|(name, _)| *name == "webhook-signature"));
    });
}

#[test]
fn nothing_is_asked_for_that_comes_by_itself() {
    play(Binding, &[SOURCE], async |stage| {
        stage.source.follow(all_of);
        stage.arrive("c", &[2]).await;
        stage.sleep(SECOND).await;
        stage.arrive("c", &[1]).await;
        stage.sleep(3 * TIMEOUT).await;
        assert_eq!(stage.source.calls().len(), 0);
    });
}

#[test]
fn of_a_partial_answer_only_the_rest_is_flagged() {
    play(Binding, &[SKIP_GAPS, SOURCE], async |stage| {
        stage.source.follow(|ask| giving("c", Some(2).filter(|_| ask["fromSeq"] == 2)));
        stage.arrive("c", &[1, 4]).await;
        stage.sleep(2 * TIMEOUT + SECOND).await;
        assert_eq!(stage.delivered("c"), [1, 2, 4]);
        assert_eq!(stage.gaps().await, [(3, 3)]);
    });
}

#[test]
fn envelopes_outside_the_range_are_refused() {
    play(Binding, &[SKIP_GAPS, SOURCE], async |stage| {
        stage.expect_errors();
        let unnumbered = json!({ "conversationId": "c" });
        let strays = json!([numbered("c", 4), numbered("other", 2), unnumbered]);
        stage.source.always(Reaction::json(json!({ "messages": strays })));
        stage.arrive("c", &[1, 3]).await;
        stage.sleep(3 * TIMEOUT).await;
        assert_eq!(stage.delivered("c"), [1, 3]);
        assert_eq!(stage.api().get("/v1/conversations/other").await.status, 404);
    });
}

#[test]
fn a_bad_source_delays_the_flag_by_one_more_time_out_at_most() {
    let nonsense = [Reaction::text("<html>"), Reaction::json(json!({ "messages": [1, null] }))];
    let broken = [Reaction::status(500), Reaction::unreachable(), Reaction::hang()];
    for reaction in broken.into_iter().chain(nonsense) {
        play(Binding, &[SOURCE], async |stage| {
            stage.expect_errors();
            stage.source.always(reaction.clone());
            let ids = ids("c", 40);
            stage.api().append_all(ids.iter().map(|id| numbered(id, 2)).collect()).await;
            stage.sleep(2 * TIMEOUT + SECOND).await;
            assert_eq!(stage.gaps().await.len(), ids.len(), "after {reaction:?}");
        });
    }
}

#[test]
fn an_open_gap_is_asked_for_again_with_growing_waits_until_it_is_filled() {
    play(Binding, &[SOURCE, ("ON_GAP", "block"), ("BACKLOG_ALERT", "0")], async |stage| {
        stage.source.always(giving("c", []));
        stage.arrive("c", &[1, 3]).await;
        stage.sleep(20 * MINUTE).await;
        let waits = intervals(stage.source.calls().iter().map(|call| call.began));
        assert!((3..15).contains(&waits.len()), "{waits:?}");
        assert!(waits[waits.len() - 1] > 2 * waits[0], "{waits:?}");

        stage.source.follow(all_of);
        stage.sleep(40 * MINUTE).await;
        assert_eq!(stage.delivered("c"), [1, 2, 3]);
        assert_eq!(stage.list("/v1/gaps").await[0]["status"], "filled");
        let asks = stage.source.calls().len();
        stage.sleep(60 * MINUTE).await;
        assert_eq!(stage.source.calls().len(), asks);
    });
}

#[test]
fn many_holes_at_once_neither_flood_the_source_nor_hold_up_a_round() {
    play(Binding, &[SOURCE], async |stage| {
        stage.source.follow(|ask| all_of(ask).after(100));
        let ids = ids("c", 500);
        stage.api().append_all(ids.iter().map(|id| numbered(id, 2)).collect()).await;
        while stage.source.calls().is_empty() {
            stage.sleep(100).await;
        }
        stage.say("bystander").await;
        stage.sleep(200).await;
        assert_eq!(stage.delivered("bystander"), [1]);

        stage.sleep(2 * TIMEOUT).await;
        assert!(stage.source.most_at_once() <= 6);
        assert_eq!(stage.gaps().await, []);
        ids.iter().for_each(|id| assert_eq!(stage.delivered(id), [1, 2]));
    });
}

#[test]
fn a_producer_worker_gives_back_what_the_queue_dropped() {
    let config = Config { is_apart: true, asks_producer: true, ..Config::new(Binding, &[]) };
    play_under(&config, 0, async |stage| {
        for queue_drops in [1.0, 0.0, 1.0, 1.0, 0.0] {
            let platform = Platform { queue_drops, ..Platform::default() };
            stage.faults.set(Faults { platform, ..Faults::default() });
            stage
                .stamping_api()
                .append_all(json!([{ "conversationId": "c", "body": { "n": stage.new_label() } }]))
                .await;
            stage.sleep(SECOND).await;
        }
        stage.sleep(2 * TIMEOUT).await;
        assert_eq!(stage.delivered("c"), [1, 2, 3, 4, 5]);
        assert_eq!(stage.gaps().await, []);
    });
}

#[test]
fn a_source_is_asked_only_for_its_own_stream() {
    let streams = json!({ "orders": { "gapSourceUrl": SOURCE_URL } }).to_string();
    play(Binding, &[SKIP_GAPS, ("INORDER_STREAMS", &streams)], async |stage| {
        stage.source.follow(all_of);
        stage.arrive("orders:1", &[2]).await;
        stage.arrive("chat", &[2]).await;
        stage.sleep(TIMEOUT + 2 * SECOND).await;
        assert_eq!([stage.delivered("orders:1"), stage.delivered("chat")], [vec![1, 2], vec![2]]);
    });
}
