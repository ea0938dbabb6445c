//! A message that is taken for a duplicate with no body to compare it with raises an alert.

use crate::tests::sim::http::text;
use crate::tests::sim::queue;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, numbered, play};

#[test]
fn a_counter_that_restarts_after_an_erase_is_alerted_once_a_day() {
    play(Binding, &[("SWEEP_INTERVAL", "1h")], async |stage| {
        stage.arrive("c", &[1, 2, 3]).await;
        stage.api().delete("/v1/conversations/c").await.ok();
        stage.arrive("c", &[1, 2]).await;
        stage.sleep(23 * HOUR).await;
        stage.arrive("c", &[3]).await;
        let alerts = stage.list("/v1/alerts").await;
        assert_eq!(stage.alert_kinds().await, ["stale"]);
        assert_eq!((text(&alerts[0]["conversationId"]), alerts[0]["seq"].as_i64()), ("c", Some(1)));
        assert!(alerts[0].to_string().contains("forget"), "{}", alerts[0]);

        stage.sleep(2 * HOUR).await;
        stage.arrive("c", &[3]).await;
        assert_eq!(stage.alert_kinds().await, ["stale", "stale"]);
    });
}

#[test]
fn so_is_one_that_restarts_on_the_queue_after_an_expiry() {
    play(Binding, &[("RETENTION", "10s")], async |stage| {
        stage.arrive("c", &[1, 2]).await;
        stage.sleep(2 * MINUTE).await;
        queue::send(stage, numbered("c", 1).to_string());
        stage.sleep(SECOND).await;
        assert_eq!(stage.alert_kinds().await, ["stale"]);
    });
}

#[test]
fn a_duplicate_that_can_be_compared_is_not() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1]).await;
        stage.sleep(SECOND).await;
        stage.arrive("c", &[1]).await;
        assert_eq!(stage.alert_kinds().await, [""; 0]);
    });
}
