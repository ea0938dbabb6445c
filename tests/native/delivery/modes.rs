//! One table of cases, with the same result whether a function, a webhook or a puller runs the turn.

use serde_json::{Value, json};

use crate::config::Target;
use crate::tests::sim::d1::ODD_STATEMENT;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode;
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, play};

const SETTINGS: [(&str, &str); 2] = [("RETRY_DELAYS", "1s,1s"), ("TURN_TIMEOUT", "5s")];

/// What an operator sees once the dust has settled.
#[derive(Debug, PartialEq)]
struct Ending {
    state: &'static str,
    status: &'static str,
    attempts: usize,
    reply: Value,
    /// What the turn's last error says among other things, if it has one.
    error: Option<&'static str>,
    alerts: &'static [&'static str],
}

const DONE: Ending = Ending {
    state: "idle",
    status: "done",
    attempts: 1,
    reply: Value::Null,
    error: None,
    alerts: &[],
};

const FAILED: Ending = Ending {
    state: "failed",
    status: "failed",
    attempts: 3,
    reply: Value::Null,
    error: Some(""),
    alerts: &["turn_failed"],
};

#[test]
fn success() {
    let reaction = Reaction::json(json!({ "reply": "hello" }));
    in_every_mode(|_| reaction.clone(), false, &Ending { reply: json!("hello"), ..DONE });
}

#[test]
fn failure() {
    in_every_mode(|_| Reaction::status(500), false, &FAILED);
}

#[test]
fn permanent_failure() {
    in_every_mode(|_| Reaction::permanent_failure(), false, &Ending { attempts: 1, ..FAILED });
}

#[test]
fn time_out() {
    in_every_mode(
        |_| Reaction::hang(),
        false,
        &Ending { error: Some("within TURN_TIMEOUT"), ..FAILED },
    );
}

#[test]
fn oversize_reply() {
    let reaction = Reaction::json(json!({ "reply": "x".repeat(120_000) }));
    in_every_mode(|_| reaction.clone(), false, &Ending { error: Some("reply"), ..DONE });
}

/// A handler elsewhere runs its own statements, and reports that they failed.
#[test]
fn refused_statement() {
    for sql in ["INSERT INTO effects VALUES (1)", ODD_STATEMENT] {
        let reaction = |mode| match mode {
            Mode::Rust => Reaction::ok().with_statements(&[sql]),
            _ => Reaction::status(500),
        };
        in_every_mode(reaction, false, &FAILED);
    }
}

#[test]
fn cancel() {
    in_every_mode(|_| Reaction::ok().after(2 * SECOND), true, &Ending { status: "failed", ..DONE });
}

#[test]
fn statements_that_meet_failing_writes_spend_no_attempt() {
    play(Mode::Rust, &[], async |stage| {
        stage.expect_errors();
        stage
            .handler
            .always(Reaction::ok().with_statements(&["DELETE FROM inorder_counts"]).after(SECOND));
        stage.say("c").await;
        stage.sleep(100).await;
        stage.main.are_writes_failing.set(true);
        stage.sleep(2 * MINUTE).await;
        stage.main.are_writes_failing.set(false);
        stage.sleep(20 * SECOND).await;
        assert_eq!(stage.transcript("c").await[0]["status"], "done");
        assert_eq!(stage.delivered("c"), [1]);
    });
}

/// The first try is the batch that turns share, and the next five are the turn's own.
#[test]
fn statements_are_blamed_only_for_the_fifth_lost_connection_of_their_own() {
    for (losses, attempts) in [(5, 1), (6, 2)] {
        play(Mode::Rust, &[], async |stage| {
            stage.expect_errors();
            stage.handler.always(Reaction::ok().with_statements(&["DELETE FROM inorder_counts"]));
            stage.main.foreign_losses.set(losses);
            stage.say("c").await;
            stage.sleep(2 * MINUTE).await;
            assert_eq!(stage.transcript("c").await[0]["status"], "done");
            assert_eq!(stage.handler.calls().len(), attempts, "after {losses}");
        });
    }
}

fn in_every_mode(reaction: impl Fn(Mode) -> Reaction, cancels: bool, expected: &Ending) {
    for mode in [Mode::Rust, Mode::Webhook, Mode::Binding, Mode::Pull] {
        play(mode, &SETTINGS, async |stage| {
            stage.expect_errors();
            stage.handler.always(reaction(mode));
            if mode == Mode::Pull {
                drop(stage.meanwhile(pull));
            }
            stage.say("c").await;
            stage.sleep(SECOND).await;
            if cancels {
                stage.post("/v1/conversations/c/cancel", json!({})).await;
            }
            stage.sleep(MINUTE).await;

            let turn = &stage.transcript("c").await[0];
            assert_eq!(stage.conversation("c").await["state"], expected.state, "{mode:?}");
            assert_eq!(turn["status"], expected.status, "{mode:?}");
            assert_eq!(stage.handler.calls().len(), expected.attempts, "{mode:?}");
            assert_eq!(turn["reply"], expected.reply, "{mode:?}");
            match (turn["lastError"].as_str(), expected.error) {
                (Some(error), Some(words)) => assert!(error.contains(words), "{mode:?}: {error}"),
                (error, expected) => assert_eq!(error, expected, "{mode:?}"),
            }
            assert_eq!(stage.alert_kinds().await, expected.alerts, "{mode:?}");
        });
    }
}

/// A worker that runs the scripted handler, and reports what it did.
async fn pull(stage: &Stage) {
    loop {
        for turn in stage.claim(json!({ "waitMs": 25 * SECOND })).await {
            drop(stage.meanwhile(async move |stage| {
                let nowhere = Target::Url(String::new());
                let reaction = stage.handler.react(stage, nowhere, Vec::new(), turn.clone()).await;
                match reaction.is_success() {
                    true => stage.act(&turn, "complete", reaction.fields()).await,
                    false => {
                        let report = json!({ "permanent": reaction.is_permanent() });
                        stage.act(&turn, "fail", report).await
                    }
                }
            }));
        }
    }
}
