//! A stream's own queue says how far behind it is with each batch, and in no other way.

use serde_json::json;

use super::{Offer, Stage, link};
use crate::model::Time;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, play};

const STREAMS: (&str, &str) = (
    "INORDER_STREAMS",
    r#"{"a": {"queue": ["a", "a2"], "keyPath": "/k", "seqPath": "/n"},
        "b": {"queue": "b", "keyPath": "/k", "seqPath": "/n"}}"#,
);

async fn take(stage: &Stage, queue: &str, seq: i64, behind_by: Option<i64>) {
    let event = stage.offer(json!({ "k": "key", "n": seq }).to_string());
    let offer = Offer { sent_at: Some(Time(stage.now())), ..event };
    let oldest = behind_by.map(|lag| Time(stage.now() - lag));
    let news = stage.hand_over(queue, &[offer], oldest).await;
    stage.main.invoke(stage, async |it| link::wake(it, news).await).await.unwrap();
}

#[test]
fn no_gap_is_flagged_until_the_streams_own_queue_has_caught_up() {
    play(Binding, &[STREAMS], async |stage| {
        take(stage, "a", 3, Some(10 * MINUTE)).await;
        take(stage, "a2", 4, None).await;
        take(stage, "b", 2, None).await;
        for _ in 0..10 {
            stage.sleep(MINUTE).await;
            stage.main.evict(stage);
        }
        assert_eq!(stage.gaps().await, [(1, 1)], "only the other stream has one");

        take(stage, "a", 5, None).await;
        stage.sleep(1_000).await;
        stage.main.evict(stage);
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.gaps().await.len(), 2);
    });
}

#[test]
fn a_queue_that_is_never_heard_from_again_is_waited_for_as_long_as_it_was_behind() {
    play(Binding, &[STREAMS], async |stage| {
        take(stage, "a", 2, Some(10 * MINUTE)).await;
        stage.sleep(10 * MINUTE).await;
        assert_eq!(stage.gaps().await, []);
        stage.sleep(2 * MINUTE).await;
        assert_eq!(stage.gaps().await, [(1, 1)]);
    });
}
