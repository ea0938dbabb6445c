//! Windows on a conversation's turns.

use serde_json::json;

use super::{all_pages, ranges};
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, play};

#[test]
fn every_window_has_exactly_the_turns_that_touch_it() {
    play(Binding, &[("TURN_MAX_MESSAGES", "2")], async |stage| {
        for replayed in [(1, 1), (2, 5), (1, 2)] {
            stage.say_in(&["c"; 5]).await;
            stage.sleep(MINUTE).await;
            let range = json!({ "fromSeq": replayed.0, "toSeq": replayed.1 });
            stage.post("/v1/conversations/c/replay", range).await;
        }
        stage.sleep(MINUTE).await;
        let all = ranges(&stage.transcript("c").await);
        assert_eq!(all.len(), 13);
        for (after, through) in (0..=16).flat_map(|after| [(after, after + 2), (after, 99)]) {
            let mut touching = all.clone();
            touching.retain(|&(from, to)| to > after && from <= through);
            for order in ["oldest", "newest"] {
                let query = format!("afterSeq={after}&throughSeq={through}&order={order}&limit=3");
                let window = all_pages(stage, &format!("/v1/conversations/c/turns?{query}")).await;
                assert_eq!(ranges(&window), touching, "{query}");
                touching.reverse();
            }
        }
    });
}
