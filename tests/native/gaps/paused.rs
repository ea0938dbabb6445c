//! In a paused stream nothing moves.

use serde_json::json;

use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, play};

#[test]
fn a_paused_stream_flags_and_skips_no_gap_until_it_is_resumed() {
    play(Binding, &[("ON_GAP", "skip")], async |stage| {
        stage.post("/v1/streams/default/pause", json!({})).await;
        stage.arrive("c", &[2]).await;
        stage.arrive("d", &[2]).await;
        stage.sleep(10 * MINUTE).await;
        assert_eq!(stage.gaps().await, []);

        stage.arrive("c", &[1]).await;
        stage.post("/v1/streams/default/resume", json!({})).await;
        stage.sleep(MINUTE).await;
        assert_eq!([stage.delivered("c"), stage.delivered("d")], [vec![1, 2], vec![2]]);
    });
}

#[test]
fn a_pause_stops_a_skip_that_is_on_its_way_to_the_database() {
    play(Binding, &[("ON_GAP", "skip")], async |stage| {
        stage.arrive("c", &[2]).await;
        stage.main.hold.set(Some(("INTO inorder_gaps", 5 * SECOND)));
        stage.sleep(32 * SECOND).await;
        stage.post("/v1/streams/default/pause", json!({})).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.gaps().await, []);
    });
}
