//! A handler in process can take its runner down, and with it the calls of other keys.

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Rust;
use crate::tests::sim::stage::{MINUTE, SECOND, echo, play};

#[test]
fn only_the_key_that_crashes_a_runner_pays() {
    play(Rust, &[("RETRY_DELAYS", "none")], async |stage| {
        stage.expect_errors();
        stage.handler.follow(|turn| match turn["key"] == "bad" {
            true => Reaction::crash(),
            false => echo(turn).after(SECOND),
        });
        stage.say_in(&["a", "b", "bad", "c", "d"]).await;
        stage.sleep(5 * MINUTE).await;

        for id in ["a", "b", "c", "d"] {
            let turn = &stage.transcript(id).await[0];
            assert!(turn["status"] == "done" && turn["attempt"] == 1, "{turn}");
        }
        assert_eq!(stage.conversation("bad").await["state"], "failed");
    });
}
