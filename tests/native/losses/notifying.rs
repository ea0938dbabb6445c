//! Each alert reaches the log, `ALERT_URL` and `onAlert`, whatever becomes of the other two.

use serde_json::Value;

use super::{column, stray};
use crate::tests::sim::http::list;
use crate::tests::sim::script::{Reaction, Script};
use crate::tests::sim::site::Config;
use crate::tests::sim::site::Mode::Pull;
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND, Stage, ids, numbered, play, play_under};

/// The scripted handler answers any address that the simulation does not know.
const POSTED: (&str, &str) = ("ALERT_URL", "https://chat.example/");

impl Stage {
    fn logged(&self) -> Vec<Value> {
        column(&self.logged_alerts.borrow(), "conversationId")
    }
}

fn with_on_alert(settings: &[(&'static str, &str)], test: impl AsyncFnOnce(&Stage)) {
    play_under(&Config { hears_alerts: true, ..Config::new(Pull, settings) }, 0, test);
}

/// The conversations that the alerts in each call were about.
fn heard(script: &Script) -> Vec<Value> {
    let alerts = script.calls().into_iter().flat_map(|call| match call.data.is_array() {
        true => list(&call.data).to_vec(),
        false => vec![call.data],
    });
    column(&Vec::from_iter(alerts), "conversationId")
}

#[test]
fn each_alert_is_one_line_at_error_level_with_nothing_set() {
    play(Pull, &[("LOG_LEVEL", "error"), ("BACKLOG_ALERT", "0")], async |stage| {
        stage.arrive("gapped", &[2]).await;
        stage.take("inorder", [stray("rejected", 1)]).await;
        assert_eq!(stage.logged(), ["rejected"]);
        stage.sleep(MINUTE).await;
        stage.main.evict(stage);
        stage.sleep(HOUR).await;
        assert_eq!(stage.logged(), ["rejected", "gapped"]);
        let lines = stage.logged_alerts.borrow();
        assert_eq!(column(&lines, "level"), ["error"; 2]);
        assert_eq!(column(&lines, "kind"), ["reject", "gap"]);
        assert!(!lines[0].to_string().contains("secret"));
    });
}

#[test]
fn a_listener_that_fails_or_hangs_stops_no_other_and_hears_all_later() {
    for (trouble, is_the_url) in
        [Reaction::status(500), Reaction::hang()].iter().flat_map(|it| [(it, true), (it, false)])
    {
        with_on_alert(&[POSTED], async |stage| {
            stage.expect_errors();
            let (url, hook) = (&stage.handler, &stage.on_alert);
            let (broken, sound) = if is_the_url { (url, hook) } else { (hook, url) };
            broken.always(trouble.clone());
            sound.always(Reaction::ok());
            for id in ["a", "b"] {
                stage.take("inorder", [stray(id, 1)]).await;
                stage.sleep(21 * SECOND).await;
            }
            assert_eq!([heard(sound), stage.logged()], [["a", "b"]; 2]);

            broken.always(Reaction::ok());
            let failed = heard(broken).len();
            stage.sleep(HOUR).await;
            assert_eq!(heard(broken)[failed..], ["a", "b"]);
            assert_eq!([heard(sound), stage.logged()], [["a", "b"]; 2]);
        });
    }
}

#[test]
fn an_alert_that_on_alert_always_throws_for_hides_no_other() {
    with_on_alert(&[("BACKLOG_ALERT", "0")], async |stage| {
        stage.expect_errors();
        stage
            .on_alert
            .follow(|it| Reaction::status(if it["kind"] == "reject" { 500 } else { 200 }));
        stage.take("inorder", [stray("poison", 1)]).await;
        let ids = ids("c", 250);
        stage.api().append_all(ids.iter().map(|id| numbered(id, 2)).collect()).await;
        stage.sleep(HOUR).await;
        let heard = heard(&stage.on_alert);
        assert!(ids.iter().all(|id| heard.contains(&id.as_str().into())));
        assert_eq!(stage.logged().len(), 251);
    });
}
