//! An outage that few conversations meet, so that the dispatcher is evicted between their attempts.

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Webhook;
use crate::tests::sim::stage::{SECOND, ids, play};

#[test]
fn failures_add_up_to_a_hold_across_evictions() {
    for status in [503, 521] {
        play(Webhook, &[], async |stage| {
            stage.handler.always(Reaction::status(status));
            stage.say_in(&ids("c", 4)).await;
            for _ in 0..12 {
                stage.sleep(19 * SECOND).await;
                stage.main.evict(stage);
            }
            assert_eq!(stage.stream("default").await["state"], "held");
            assert_eq!(stage.alert_kinds().await, ["outage"]);
        });
    }
}
