//! A handler that is down holds its stream, which spends no attempts and resumes by itself.

use serde_json::json;

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::{Binding, Webhook};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, Stage, echo, ids, intervals, play};

async fn fail_in(stage: &Stage, ids: &[String], reaction: Reaction) {
    stage.handler.always(reaction);
    stage.say_in(ids).await;
    stage.sleep(5 * SECOND).await;
}

async fn state(stage: &Stage) -> String {
    stage.stream("default").await["state"].as_str().unwrap().into()
}

#[test]
fn an_outage_longer_than_the_ladder_ends_with_one_alert_and_no_operator() {
    play(Binding, &[("RETRY_DELAYS", "30s,2m"), ("BACKLOG_ALERT", "2m")], async |stage| {
        let ids = ids("c", 200);
        fail_in(stage, &ids, Reaction::status(503)).await;
        assert_eq!(state(stage).await, "held");
        assert!(stage.conversation("c199").await["reason"].to_string().contains("held"));
        let before = stage.handler.calls().len();
        stage.say_in(&ids).await;
        stage.sleep(10 * MINUTE).await;
        let probes = intervals(stage.handler.calls()[before..].iter().map(|call| call.began));
        assert!(probes.len() > 5 && probes.iter().all(|&wait| wait >= 980), "{probes:?}");

        stage.handler.follow(echo);
        stage.sleep(MINUTE).await;
        assert_eq!(state(stage).await, "active");
        for id in &ids {
            assert_eq!(stage.conversation(id).await["appliedSeq"], 2, "in {id}");
        }
        assert_eq!(stage.alert_kinds().await, ["outage"]);
    });
}

#[test]
fn only_answers_that_speak_of_the_whole_handler_hold_it() {
    let statuses =
        [429, 502, 503, 504, 400, 500].map(|it| (Reaction::status(it), it != 400 && it != 500));
    for (reaction, holds) in statuses.into_iter().chain([(Reaction::unreachable(), true)]) {
        play(Webhook, &[], async |stage| {
            fail_in(stage, &ids("c", 12), reaction.clone()).await;
            assert_eq!(state(stage).await == "held", holds, "after {reaction:?}");
        });
    }
}

#[test]
fn it_takes_ten_attempts_in_three_conversations() {
    for (conversations, ladder, holds) in [
        (9, "1h", false),
        (10, "1h", true),
        (2, "100ms,forever", false),
        (3, "100ms,forever", true),
    ] {
        play(Binding, &[("RETRY_DELAYS", ladder)], async |stage| {
            fail_in(stage, &ids("c", conversations), Reaction::status(503)).await;
            assert_eq!(state(stage).await == "held", holds, "in {conversations}");
        });
    }
}

#[test]
fn a_success_in_between_starts_the_count_again() {
    play(Binding, &[], async |stage| {
        fail_in(stage, &ids("a", 6), Reaction::status(503)).await;
        fail_in(stage, &ids("b", 1), Reaction::ok()).await;
        fail_in(stage, &ids("c", 6), Reaction::status(503)).await;
        assert_eq!(state(stage).await, "active");
    });
}

#[test]
fn the_newest_untried_conversation_is_probed_first() {
    play(Binding, &[("CONCURRENCY", "4")], async |stage| {
        fail_in(stage, &ids("poison", 200), Reaction::status(503)).await;
        stage.handler.follow(|turn| match turn["conversationId"] == "sound" {
            true => Reaction::ok().after(0),
            false => Reaction::status(503),
        });
        let before = stage.handler.calls().len();
        stage.say("sound").await;
        stage.sleep(MINUTE).await;
        let probes = &stage.handler.calls()[before..][..2];
        assert!(probes.iter().any(|call| call.data["conversationId"] == "sound"));
    });
}

#[test]
fn a_hold_outlives_the_dispatcher() {
    play(Binding, &[("RETRY_DELAYS", "10s")], async |stage| {
        fail_in(stage, &ids("c", 50), Reaction::status(503)).await;
        let before = stage.handler.calls().len();
        for _ in 0..6 {
            stage.deploy(&[]);
            stage.sleep(10 * SECOND).await;
        }
        assert!(stage.handler.calls().len() - before <= 61);
        assert_eq!(stage.alert_kinds().await, ["outage"]);
    });
}

#[test]
fn once_patience_is_over_attempts_count_again() {
    play(Binding, &[("OUTAGE_PATIENCE", "2m"), ("RETRY_DELAYS", "10s")], async |stage| {
        fail_in(stage, &ids("c", 12), Reaction::status(503)).await;
        stage.sleep(100 * SECOND).await;
        assert_eq!(stage.get("/v1/stats").await["failedTurns"], 0);
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.get("/v1/stats").await["failedTurns"], 12);
        assert_eq!(stage.alert_kinds().await.iter().filter(|it| *it == "outage").count(), 1);
    });
}

#[test]
fn a_second_outage_is_held_and_alerted_like_the_first() {
    play(Binding, &[("OUTAGE_PATIENCE", "30m")], async |stage| {
        for _ in 0..2 {
            fail_in(stage, &ids("c", 12), Reaction::status(503)).await;
            assert_eq!(state(stage).await, "held");
            stage.handler.follow(echo);
            stage.sleep(HOUR).await;
        }
        assert_eq!(stage.alert_kinds().await, ["outage", "outage"]);
    });
}

#[test]
fn with_no_patience_nothing_is_held() {
    play(Binding, &[("OUTAGE_PATIENCE", "0"), ("RETRY_DELAYS", "1s")], async |stage| {
        fail_in(stage, &ids("c", 12), Reaction::status(503)).await;
        assert_eq!(stage.alert_kinds().await, ["turn_failed"; 12]);
    });
}

#[test]
fn a_held_stream_delays_no_other() {
    play(Binding, &[("INORDER_STREAMS", r#"{"down": {}}"#)], async |stage| {
        stage
            .handler
            .follow(|it| if it["stream"] == "down" { Reaction::status(503) } else { echo(it) });
        stage.say_in(&ids("down:", 12)).await;
        stage.sleep(SECOND).await;
        stage.say_in(&ids("up", 12)).await;
        stage.sleep(200).await;
        assert_eq!(stage.get("/v1/stats?stream=default").await["backlog"], 0);
        assert_eq!(stage.stream("down").await["state"], "held");
        assert_eq!(stage.list("/v1/alerts").await[0]["stream"], json!("down"));
    });
}

#[test]
fn a_stream_that_is_no_longer_held_says_so_and_alerts_of_its_backlog() {
    for change in [("INORDER_STREAMS", r#"{"default": {"pull": true}}"#), ("OUTAGE_PATIENCE", "0")]
    {
        play(Binding, &[("RETRY_DELAYS", "1h"), ("BACKLOG_ALERT", "2m")], async |stage| {
            fail_in(stage, &ids("c", 12), Reaction::status(503)).await;
            stage.deploy(&[change]);
            stage.sleep(10 * MINUTE).await;
            assert_eq!(state(stage).await, "active", "after {change:?}");
            assert!(stage.alert_kinds().await.contains(&"backlog".into()), "after {change:?}");
        });
    }
}
