//! From 90% of `STORAGE_LIMIT`, no new message is taken.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Verdict, stray};
use crate::delivery::link;
use crate::model::envelope::Source;
use crate::model::{Envelope, to_raw};
use crate::tests::sim::http::text;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::site::SOURCE_URL;
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, numbered, play};

const LIMIT: (&str, &str) = ("STORAGE_LIMIT", "2MB");

impl Stage {
    /// Grows or shrinks a table of the user's, until the database has about this size.
    fn weigh(&self, bytes: i64) {
        self.expect_errors();
        self.sql("DROP TABLE IF EXISTS ballast; CREATE TABLE ballast (filling)");
        while self.main.database.bytes() < bytes {
            let more = (bytes - self.main.database.bytes()).min(1_000_000);
            self.sql(&format!("INSERT INTO ballast VALUES (zeroblob({more}))"));
        }
    }

    /// Appends without the dispatcher, from a fresh isolate, as an append with statements does.
    async fn append_directly(&self, envelope: Value) -> bool {
        let envelopes = [Envelope::parse(&to_raw(&envelope), Source::Http).unwrap()];
        let append = async move |it: &_| link::append_with(it, &envelopes, &|_, _| ()).await;
        matches!(self.main.invoke(self, append).await, Ok(Ok(Ok(_))))
    }
}

#[test]
fn no_path_takes_a_message_until_there_is_room_again() {
    play(Binding, &[LIMIT], async |stage| {
        stage.post("/v1/streams/default/pause", json!({})).await;
        stage.arrive("old", &[1]).await;
        stage.take("inorder", [stray("mended", 1)]).await;
        stage.weigh(1_810_000);

        for envelope in [numbered("old", 2), numbered("new", 1), json!({ "conversationId": "c" })] {
            assert_eq!(
                stage.api().post("/v1/messages", envelope.clone()).await.code(),
                "database_full"
            );
            assert!(!stage.append_directly(envelope).await);
        }
        let retry = format!("/v1/rejects/{}/retry", text(&stage.rejects().await[0]["id"]));
        let mended = json!({ "envelope": numbered("mended", 1) });
        assert_eq!(stage.api().post(&retry, mended).await.code(), "database_full");
        let offers = [numbered("old", 2), stray("bad", 1), json!("no envelope")];
        let offers = offers.map(|it| stage.offer(it.to_string()));
        for offer in offers.chunks(1) {
            stage.hand_over("inorder", offer, None).await;
            assert!(matches!(offer[0].verdict.get(), Some(Verdict::PutOff(_))));
        }
        assert_eq!([stage.rows_in("messages"), stage.rows_in("rejects")], [1, 1]);
        assert_eq!(stage.api().get("/healthz").await.code(), "database_full");

        stage.post("/v1/streams/default/resume", json!({})).await;
        stage.sleep(MINUTE).await;
        assert_eq!(stage.delivered("old"), [1]);

        stage.weigh(1_000_000);
        stage.take_offers("inorder", &offers).await;
        assert_eq!(stage.delivered("old"), [1, 2]);
        stage.get("/healthz").await;
    });
}

#[test]
fn there_is_one_alert_at_80_percent_and_another_when_messages_are_refused() {
    play(Binding, &[LIMIT], async |stage| {
        stage.say("c").await;
        for (bytes, count) in
            [(1_500, 0), (1_650, 1), (1_810, 2), (1_850, 2), (1_700, 2), (900, 2), (1_810, 4)]
        {
            stage.weigh(bytes * 1_000);
            stage.sleep(2 * MINUTE).await;
            assert_eq!(stage.list("/v1/alerts?kind=storage").await.len(), count, "{bytes}");
        }
        assert!(text(&stage.list("/v1/alerts").await[0]["text"]).contains("no new message"));
    });
}

#[test]
fn many_writers_at_once_do_not_fill_the_database() {
    for size in [100, 2_500] {
        play(Binding, &[LIMIT], async |stage| {
            stage.weigh(1_600_000);
            for round in 0.. {
                assert!(round < 100, "it never stops");
                let large = |n| json!({ "conversationId": format!("{round}.{n}"), "body": "x".repeat(size) });
                let taken = join_all((0..20).map(|n| stage.append_directly(large(n)))).await;
                if !taken.contains(&true) {
                    break;
                }
            }
            stage.sleep(MINUTE).await;
            let bytes = stage.main.database.bytes();
            assert!((1_800_000..1_960_000).contains(&bytes), "{bytes} with bodies of {size}");
        });
    }
}

#[test]
fn one_large_batch_does_not_fill_the_database() {
    play(Binding, &[LIMIT], async |stage| {
        stage.weigh(1_000_000);
        let large = |seq| json!({ "conversationId": "c", "seq": seq, "body": "x".repeat(100_000) });
        let batch =
            stage.api().post("/v1/messages/batch", Value::from_iter((1..=14).map(large))).await;
        assert_eq!(batch.code(), "database_full");

        let offers: Vec<_> = (1..=14).map(|seq| stage.offer(large(seq).to_string())).collect();
        stage.hand_over("inorder", &offers, None).await;
        let acked = offers.iter().filter(|it| it.verdict.get() == Some(Verdict::Acked)).count();
        assert_eq!(stage.rows_in("messages"), acked as i64);
        assert!(acked >= 5 && stage.main.database.bytes() < 1_960_000, "{acked}");
    });
}

#[test]
fn a_source_may_still_fill_a_hole() {
    play(Binding, &[LIMIT, ("GAP_SOURCE_URL", SOURCE_URL)], async |stage| {
        stage.source.always(Reaction::json(json!({ "messages": [numbered("c", 1)] })));
        stage.arrive("c", &[2]).await;
        stage.weigh(1_810_000);
        stage.sleep(MINUTE).await;
        assert_eq!(stage.delivered("c"), [1, 2]);
    });
}

#[test]
fn under_a_large_limit_a_fresh_isolate_writes_in_one_trip() {
    play(Binding, &[("STORAGE_LIMIT", "500MB")], async |stage| {
        stage.say("c").await;
        stage.sleep(5 * SECOND).await;
        stage.main.hold.set(Some(("'startIsOpen'", 0)));
        assert!(stage.append_directly(json!({ "conversationId": "c" })).await);
        assert!(stage.main.hold.get().is_some(), "it read first");
    });
}
