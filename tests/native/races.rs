//! Races that only one seed in thousands comes across, each played out by a script.

use serde_json::json;

use super::sim::queue;
use super::sim::script::Reaction;
use super::sim::site::Mode;
use super::sim::stage::{SECOND, play};
use super::sim::world::Sim;

/// Every guarded write has this in its first statement.
const A_GUARDED_WRITE: &str = "INSERT INTO inorder_guard";
const A_READ_OF_TURNS: &str = "isDismissed";

#[test]
fn a_lock_holders_slow_write_loses_to_one_that_passed_its_lapsed_lock() {
    let world = Sim::sound(Mode::Pull, &[]);
    world.executor.block_on(async {
        let api = world.api();
        let lock = api.post("/v1/conversations/c/lock", json!({ "leaseMs": 1_000 })).await.ok();
        world.main.hold.set(Some((A_GUARDED_WRITE, 3_000)));
        let envelope = json!({ "conversationId": "c", "lockToken": lock["token"] });
        let holder = world.start(async |world| world.api().post("/v1/messages", envelope).await);

        world.sleep(2_000).await;
        // Or the rival would wait behind the round that is held up.
        world.main.objects.seats[0].supplant();
        assert_eq!(api.post("/v1/messages", json!({ "conversationId": "c" })).await.ok()["seq"], 1);
        assert_eq!(holder.await.unwrap().code(), "lock_lost");
    });
}

#[test]
fn a_slow_head_seq_that_the_cursor_has_passed_changes_nothing() {
    let world = Sim::sound(Mode::Binding, &[]);
    world.executor.block_on(async {
        world.main.hold.set(Some((A_GUARDED_WRITE, 5_000)));
        queue::send(&world, json!({ "conversationId": "c", "headSeq": 1 }).to_string());
        world.sleep(1_000).await;
        let envelopes = [1, 2].map(|seq| json!({ "conversationId": "c", "seq": seq }));
        world.api().append_all(json!(envelopes)).await;

        world.sleep(5_000).await;
        let conversation = world.api().get("/v1/conversations/c").await.ok();
        assert_eq!([&conversation["headSeq"], &conversation["appliedSeq"]], [2, 2]);
        assert_eq!(world.breaches.take(), [""; 0]);
    });
}

#[test]
fn a_message_that_shares_a_round_with_its_own_deadline_is_in_time() {
    let world = Sim::sound(Mode::Binding, &[("ON_GAP", "skip"), ("GAP_TIMEOUT", "1s")]);
    world.executor.block_on(async {
        let append = async |seq: i64| {
            let envelope = json!({ "conversationId": "c", "seq": seq });
            world.api().post("/v1/messages", envelope).await.ok()
        };
        append(2).await;
        world.sleep(500).await;
        // The round that finds the gap overdue is held up, so the next has both to deal with.
        world.main.hold.set(Some(("reachedAt", 1_000)));
        world.sleep(1_000).await;
        assert_eq!(append(1).await["status"], "stored");
        assert!(world.api().items("/v1/gaps").await.is_empty());
    });
}

#[test]
fn an_attempt_whose_time_ran_out_before_it_began_is_not_counted() {
    play(Mode::Binding, &[("TURN_TIMEOUT", "2s"), ("RETRY_DELAYS", "none")], async |stage| {
        stage.main.hold.set(Some((A_GUARDED_WRITE, 3 * SECOND)));
        stage.say("c").await;
        stage.sleep(5 * SECOND).await;
        assert_eq!(stage.conversation("c").await["appliedSeq"], 1);
        assert_eq!(stage.delivered("c"), [1]);
    });
}

#[test]
fn a_turn_timeout_too_short_for_any_call_fails_the_turn() {
    play(Mode::Binding, &[("TURN_TIMEOUT", "1ms"), ("RETRY_DELAYS", "none")], async |stage| {
        stage.say("c").await;
        stage.sleep(5 * SECOND).await;
        assert_eq!(stage.conversation("c").await["state"], "failed");
    });
}

#[test]
fn a_success_that_comes_during_a_slow_renewal_is_no_lapse() {
    let settings = [("LEASE", "3s"), ("TURN_TIMEOUT", "9s"), ("SPLIT_AFTER", "1")];
    play(Mode::Binding, &settings, async |stage| {
        stage.handler.follow(|turn| match turn["conversationId"] == "c" {
            true => Reaction::ok().after(7 * SECOND),
            false => Reaction::status(500),
        });
        // The round that records the other's failure takes so long that the lease is overdue.
        stage.main.hold.set(Some((A_READ_OF_TURNS, 4 * SECOND)));
        stage.say_in(&["c", "other"]).await;
        stage.sleep(2 * SECOND).await;
        // The renewal then reads until after the success, and after TURN_TIMEOUT.
        stage.main.hold.set(Some((A_READ_OF_TURNS, 6 * SECOND)));
        stage.sleep(20 * SECOND).await;
        assert_eq!(stage.conversation("c").await["appliedSeq"], 1);
        assert_eq!(stage.delivered("c"), [1]);
    });
}

#[test]
fn a_call_that_stays_open_after_its_turn_holds_up_nothing() {
    play(Mode::Binding, &[("LEASE", "3s")], async |stage| {
        stage.handler.always(Reaction::hang());
        stage.say("c").await;
        stage.sleep(SECOND).await;
        stage.handler.always(Reaction::ok());
        stage.act(&stage.handler.calls()[0].data, "complete", json!({})).await.ok();
        for _ in 0..2 {
            stage.post("/v1/conversations/c/replay", json!({ "fromSeq": 1, "toSeq": 1 })).await;
            stage.sleep(5 * SECOND).await;
        }
        assert_eq!(stage.delivered("c"), [1, 1, 1]);
    });
}
