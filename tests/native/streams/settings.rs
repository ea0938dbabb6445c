//! A stream's own settings, those that it takes from the top level, and its faults.

use serde_json::{Value, json};

use crate::config::Target;
use crate::tests::sim::http::text;
use crate::tests::sim::site::Mode::{Binding, Pull, Webhook};
use crate::tests::sim::site::SPARE_BINDING;
use crate::tests::sim::stage::{MINUTE, SECOND, SKIP_GAPS, play};

#[test]
fn each_stream_follows_its_own_policy_and_otherwise_the_top_levels() {
    let streams = json!({
        "orders": { "onGap": "block" },
        "chat": { "prefix": "sms:", "turnQuiet": "2s" },
    });
    play(
        Binding,
        &[SKIP_GAPS, ("GAP_TIMEOUT", "5s"), ("INORDER_STREAMS", &streams.to_string())],
        async |stage| {
            let ids = ["orders:1", "sms:1", "chat:1", "ORDERS:1"];
            for id in ids {
                stage.arrive(id, &[1, 3]).await;
            }
            stage.sleep(SECOND).await;
            assert_eq!(ids.map(|id| stage.delivered(id).len()), [1, 0, 1, 1]);
            stage.sleep(10 * SECOND).await;
            assert_eq!(ids.map(|id| stage.delivered(id).len()), [1, 2, 2, 2]);

            for (id, stream) in ids.into_iter().zip(["orders", "chat", "default", "default"]) {
                assert_eq!(stage.conversation(id).await["stream"], stream);
                assert_eq!(stage.handler.calls_for(id)[0].data["stream"], stream);
            }
            let settings = &stage.stream("orders").await["settings"];
            assert_eq!([&settings["onGap"], &settings["gapTimeout"]], ["block", "5s"]);
        },
    );
}

#[test]
fn each_stream_has_its_own_handler_or_is_pulled() {
    let streams = json!({
        "hook": { "handlerUrl": "https://other.example/" },
        "bound": { "handlerBinding": SPARE_BINDING },
        "pulled": { "pull": true },
    });
    play(Webhook, &[("INORDER_STREAMS", &streams.to_string())], async |stage| {
        stage.say_in(&["hook:1", "bound:1", "pulled:1", "plain"]).await;
        stage.sleep(SECOND).await;
        let target = |id| stage.handler.calls_for(id).pop().map(|call| call.target);
        assert_eq!(target("hook:1"), Some(Target::Url("https://other.example/".into())));
        assert_eq!(target("plain"), Some(Target::Url("https://handler.example/".into())));
        assert!(
            matches!(target("bound:1"), Some(Target::Binding { name, .. }) if name == SPARE_BINDING)
        );
        assert_eq!(target("pulled:1"), None);

        let pushed = stage.api().post("/v1/turns/claim", json!({ "stream": "hook" })).await;
        assert_eq!(pushed.code(), "push_mode");
        assert_eq!(stage.claim_one().await["conversationId"], "pulled:1");
    });
}

#[test]
fn a_claim_takes_from_the_stream_that_it_names_or_from_all() {
    play(Pull, &[("INORDER_STREAMS", r#"{"a": {}, "b": {}}"#)], async |stage| {
        let streams = |turns: Vec<Value>| {
            let mut names = Vec::from_iter(turns.iter().map(|it| text(&it["stream"]).to_owned()));
            names.sort();
            names
        };
        let waiting =
            stage.meanwhile(async |it| it.claim(json!({ "stream": "b", "waitMs": 25_000 })).await);
        stage.sleep(SECOND).await;
        stage.say_in(&["a:1", "a:2", "plain"]).await;
        stage.sleep(SECOND).await;
        stage.say("b:1").await;
        assert_eq!(streams(waiting.await), ["b"]);

        stage.say("b:2").await;
        assert_eq!(stage.claim(json!({ "max": 1, "stream": "a" })).await.len(), 1);
        let mut rest = stage.claim(json!({ "max": 2 })).await;
        assert_eq!(rest.len(), 2);
        rest.extend(stage.claim(json!({ "max": 9 })).await);
        assert_eq!(streams(rest), ["a", "b", "default"]);
        assert_eq!(stage.api().post("/v1/turns/claim", json!({ "stream": "c" })).await.status, 404);
    });
}

#[test]
fn a_bad_setting_stops_only_its_own_stream_and_is_named_with_it() {
    for (bad, named) in [
        (json!({ "bad": { "onGap": "maybe" } }), "onGap"),
        (json!({ "bad": { "concurrency": 0 } }), "concurrency"),
        (json!({ "bad": { "onGapp": "skip" } }), "onGapp"),
        (json!({ "bad": { "handlerBinding": "NOWHERE" } }), "handlerBinding"),
        (json!({ "bad": {}, "worse": { "prefix": "bad:x" } }), "overlap"),
    ] {
        play(Binding, &[], async |stage| {
            stage.deploy(&[("INORDER_STREAMS", &bad.to_string())]);
            stage.say_in(&["bad:1", "good"]).await;
            stage.sleep(MINUTE).await;
            assert_eq!([stage.delivered("bad:1"), stage.delivered("good")], [vec![], vec![1]]);
            let health = stage.api().get("/healthz").await;
            assert_eq!(health.code(), "misconfigured");
            for fault in [&health.json["detail"], &stage.stream("bad").await["fault"]] {
                assert!(text(fault).contains("\"bad\"") && text(fault).contains(named), "{fault}");
            }

            stage.deploy(&[("INORDER_STREAMS", r#"{"bad": {}}"#)]);
            stage.sleep(MINUTE).await;
            assert_eq!(stage.delivered("bad:1"), [1]);
        });
    }
}

#[test]
fn a_stream_with_a_bad_setting_skips_and_expires_nothing_by_its_defaults() {
    play(Binding, &[("RETENTION", "10s")], async |stage| {
        stage.deploy(&[("INORDER_STREAMS", r#"{"a": {"retention": "0", "onGap": "block"}}"#)]);
        stage.arrive("a:1", &[1, 3]).await;
        stage.sleep(SECOND).await;
        stage.deploy(&[("INORDER_STREAMS", r#"{"a": {"retenshun": "0", "onGap": "blok"}}"#)]);
        stage.sleep(5 * MINUTE).await;
        assert_eq!(stage.conversation("a:1").await["appliedSeq"], 1);
        assert_eq!(stage.list("/v1/conversations/a%3A1/messages").await.len(), 2);
    });
}

#[test]
fn streams_that_cannot_be_read_stop_everything_and_lose_nothing() {
    play(Binding, &[], async |stage| {
        stage.deploy(&[("INORDER_STREAMS", "{")]);
        stage.say("a:1").await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.delivered("a:1"), [0; 0]);
        stage.deploy(&[("INORDER_STREAMS", r#"{"a": {}}"#)]);
        stage.sleep(MINUTE).await;
        assert_eq!(stage.handler.calls_for("a:1")[0].data["stream"], "a");
    });
}
