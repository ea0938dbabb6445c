//! More work than the dispatcher can take at once is neither lost nor done twice.

use futures_util::future::join_all;
use serde_json::json;

use crate::model::limits::Bounds;
use crate::tests::sim::http::text;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::{Config, Mode::Binding};
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, ids, play, play_under};

async fn assert_one_call_each(stage: &Stage, conversations: usize) {
    assert_eq!(stage.handler.calls().len(), conversations);
    let stats = stage.get("/v1/stats").await;
    assert_eq!([&stats["backlog"], &stats["failedTurns"]], [0, 0]);
}

#[test]
fn outcomes_that_outnumber_a_round_hold_their_slots() {
    let settings = [("CONCURRENCY", "100"), ("LEASE", "300ms"), ("RETRY_DELAYS", "none")];
    let bounds = Bounds { outcomes_per_round: 5, ..Bounds::default() };
    play_under(&Config { bounds, ..Config::new(Binding, &settings) }, 0, async |stage| {
        stage.say_in(&ids("c", 600)).await;
        let running = "SELECT count(*) FROM inorder_conversations WHERE turn_status = 'running'";
        for _ in 0..100 {
            assert!(stage.main.database.column::<i64>(running)[0] <= 100);
            stage.sleep(20).await;
        }
        stage.sleep(MINUTE).await;
        assert_one_call_each(stage, 600).await;
    });
}

#[test]
fn outcomes_that_wait_through_a_database_outage_do_not_lapse() {
    let settings = [("CONCURRENCY", "60"), ("LEASE", "10s"), ("RETRY_DELAYS", "none")];
    let small = Bounds { outcomes_per_round: 10, waiting_outcome_bytes: 500, ..Bounds::default() };
    for bounds in [Bounds::default(), small] {
        play_under(&Config { bounds, ..Config::new(Binding, &settings) }, 0, async |stage| {
            stage
                .handler
                .always(Reaction::json(json!({ "reply": "x".repeat(100) })).after(2 * SECOND));
            stage.say_in(&ids("c", 60)).await;
            stage.sleep(SECOND).await;
            stage.set_database_down(true);
            stage.sleep(12 * SECOND).await;
            stage.set_database_down(false);
            stage.sleep(MINUTE).await;
            assert_one_call_each(stage, 60).await;
        });
    }
}

#[test]
fn an_outcome_outlasts_even_the_turns_time_limit() {
    play(Binding, &[("TURN_TIMEOUT", "5s"), ("RETRY_DELAYS", "none")], async |stage| {
        stage.handler.always(Reaction::ok().after(2 * SECOND));
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.set_database_down(true);
        stage.sleep(2 * MINUTE).await;
        stage.set_database_down(false);
        stage.sleep(MINUTE).await;
        assert_one_call_each(stage, 1).await;
    });
}

#[test]
fn appends_beyond_the_bound_are_told_that_nothing_was_stored() {
    let bounds = Bounds { waiting_append_bytes: 5_000, ..Bounds::default() };
    play_under(&Config { bounds, ..Config::new(Binding, &[]) }, 0, async |stage| {
        stage.expect_errors();
        let envelope = json!({ "conversationId": "c", "body": "x".repeat(1_000) });
        let replies =
            join_all((0..50).map(|_| stage.api().post("/v1/messages", envelope.clone()))).await;
        let (stored, refused): (Vec<_>, Vec<_>) = replies.into_iter().partition(|it| it.is_ok());
        assert!(!stored.is_empty() && !refused.is_empty());
        for refusal in refused {
            assert_eq!((refusal.status, refusal.code()), (503, "unavailable"));
            assert!(text(&refusal.json["detail"]).to_lowercase().contains("nothing was stored"));
        }
        assert_eq!(stage.conversation("c").await["headSeq"], stored.len());
    });
}
