//! The waits between attempts, and what follows the last.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use crate::tests::sim::http::text;
use crate::tests::sim::script::{Reaction, failing_on, seqs};
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, assert_has, echo, intervals, millis, play};

const ONE_EACH: (&str, &str) = ("TURN_MAX_MESSAGES", "1");
const LADDER: (&str, &str) = ("RETRY_DELAYS", "5s,30s");
const SKIP: (&str, &str) = ("ON_FAILURE", "skip");

#[test]
fn each_retry_comes_after_its_wait_and_before_the_next_message() {
    play(Binding, &[ONE_EACH, LADDER], async |stage| {
        stage.handler.follow(|turn| match seqs(turn) == [1] && turn["attempt"] != 3 {
            true => Reaction::status(500),
            false => Reaction::ok(),
        });
        stage.say_many("c", 3).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.delivered("c"), [1, 1, 1, 2, 3]);
        assert_eq!(stage.given("c", "attempt"), [1, 2, 3, 1, 1]);
        let waits = intervals(stage.handler.calls().iter().map(|call| call.began));
        assert!(
            (5_000..5_700).contains(&waits[0]) && (30_000..33_200).contains(&waits[1]),
            "{waits:?}"
        );
    });
}

#[test]
fn a_conversation_that_is_asked_to_wait_holds_up_no_other() {
    play(Binding, &[ONE_EACH], async |stage| {
        stage.handler.always(Reaction::status(429).retry_after("3"));
        stage.say("x").await;
        stage.sleep(SECOND).await;
        stage.handler.follow(echo);
        stage.say_in(&["x", "y"]).await;
        stage.sleep(SECOND).await;
        assert_eq!([stage.delivered("x"), stage.delivered("y")], [[1], [1]]);
        stage.sleep(2 * SECOND).await;
        assert_eq!(stage.delivered("x"), [1, 1, 2]);
    });
}

#[test]
fn retry_after_may_be_a_date_is_a_day_at_most_and_is_ignored_if_unreadable() {
    play(Binding, &[("RETRY_DELAYS", "10m")], async |stage| {
        let in_two_hours = UNIX_EPOCH + Duration::from_millis((stage.now() + 2 * HOUR) as u64);
        let date = httpdate::fmt_http_date(in_two_hours);
        for (header, wait) in
            [(&*date, 2 * HOUR), ("999999999999", 24 * HOUR), ("soon", 10 * MINUTE)]
        {
            stage.handler.always(Reaction::status(503).retry_after(header));
            stage.say(header).await;
            stage.sleep(SECOND).await;
            let due_in = millis(&stage.transcript(header).await[0]["nextAttemptAt"]) - stage.now();
            assert!((due_in - wait).abs() <= MINUTE, "{due_in} with {header}");
        }
    });
}

#[test]
fn by_default_a_failed_turn_blocks_what_follows_and_an_alert_names_it() {
    play(Binding, &[ONE_EACH, LADDER], async |stage| {
        stage.handler.follow(failing_on(2));
        stage.say_many("c", 3).await;
        stage.sleep(2 * MINUTE).await;

        assert_eq!(stage.delivered("c"), [1, 2, 2, 2]);
        let standing =
            json!({ "state": "failed", "appliedSeq": 1, "backlog": 2, "blockingSeq": 2 });
        assert_has(&stage.conversation("c").await, standing);
        let turn =
            json!({ "status": "failed", "attempt": 3, "fromSeq": 2, "lastError": "HTTP 500" });
        assert_has(&stage.transcript("c").await[1], turn);
        assert_eq!(stage.statuses("c", "messages").await, ["applied", "failed", "waiting"]);
        assert_eq!(stage.alert_kinds().await, ["turn_failed"]);
        assert!(text(&stage.list("/v1/alerts").await[0]["text"]).contains("seq 2"));
    });
}

#[test]
fn under_skip_the_next_turn_runs_and_is_told() {
    play(Binding, &[ONE_EACH, LADDER, SKIP], async |stage| {
        stage.handler.follow(failing_on(2));
        stage.say_many("c", 3).await;
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.delivered("c"), [1, 2, 2, 2, 3]);
        assert_eq!(
            stage.given("c", "skipped")[4],
            json!([{ "fromSeq": 2, "toSeq": 2, "reason": "failed" }])
        );
        assert_eq!(stage.statuses("c", "turns").await, ["done", "failed", "done"]);
        assert_eq!(stage.alert_kinds().await, ["turn_failed"]);
    });
}

#[test]
fn skips_add_up_until_a_turn_is_applied() {
    play(Binding, &[ONE_EACH, SKIP, ("RETRY_DELAYS", "none")], async |stage| {
        stage.handler.follow(|turn| Reaction::status(if seqs(turn)[0] <= 2 { 500 } else { 200 }));
        stage.say_many("c", 4).await;
        stage.sleep(SECOND).await;
        let both = json!([{ "fromSeq": 1, "toSeq": 2, "reason": "failed" }]);
        assert_eq!(stage.given("c", "skipped")[2..], [both, json!([])]);
    });
}
