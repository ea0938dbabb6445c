//! A producer Worker's answer to the post that asks for missing messages.

use serde_json::{Value, json};

use crate::config::{Endpoint, Target};
use crate::invocation::Invocation;
use crate::model::{Code, Result, Span};
use crate::outbox::source;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Config;
use crate::tests::sim::site::Mode::{Binding, Pull};
use crate::tests::sim::stage::{SECOND, Stage, play, play_under};
use crate::webhook;

const KEY: &[u8] = b"key";
const PRODUCER: [(&str, &str); 2] =
    [("ROLE", "producer"), ("SIGNING_SECRET", "whsec_bmV3,whsec_a2V5")];

impl Stage {
    /// Asks for the seqs of `c` from `from_seq` on, in a post that was signed `age` ago.
    async fn ask(&self, keys: &[&[u8]], age: Span, from_seq: i64) -> Result<Vec<Value>> {
        let signing_keys = keys.iter().map(|key| key.to_vec()).collect();
        let endpoint = Endpoint { target: Target::Url(String::new()), signing_keys };
        let data = json!({ "conversationId": "c", "fromSeq": from_seq, "toSeq": 100_000 });
        let body = json!({ "type": "missing", "data": data }).to_string();
        let ask = async move |it: &Invocation| {
            let post = webhook::post(&endpoint, "id", body, it.now() - age);
            let header = |name: &str| Some(post.headers.iter().find(|it| it.0 == name)?.1.clone());
            source::answer(it, &header, &post.body).await
        };
        let envelopes = self.main.invoke(self, ask).await.unwrap()?;
        Ok(envelopes.iter().map(|json| serde_json::from_str(json.get()).unwrap()).collect())
    }

    /// Stamps with the queue out of the way: this world has no consumer.
    async fn stamp(&self, envelopes: Value) {
        self.queue.lag.set(i64::from(i32::MAX));
        self.api().append_all(envelopes).await;
    }
}

#[test]
fn it_gives_the_envelopes_as_they_were_sent_but_nothing_erased() {
    play(Pull, &PRODUCER, async |stage| {
        let message = |body| json!({ "conversationId": "c", "body": body });
        stage
            .stamp(json!([message("a"), message("b"), { "conversationId": "c", "parentSeq": 1 }]))
            .await;
        let expected = json!([
            { "conversationId": "c", "seq": 2, "body": "b" },
            { "conversationId": "c", "seq": 3, "body": null, "$inorder": { "parentSeq": 1 } },
        ]);
        assert_eq!(json!(stage.ask(&[b"other", KEY], Span::ZERO, 2).await.unwrap()), expected);
        stage.api().delete("/v1/conversations/c").await.ok();
        assert!(stage.ask(&[KEY], Span::ZERO, 1).await.unwrap().is_empty());
    });
}

#[test]
fn an_answer_is_the_lowest_seqs_within_a_count_and_a_size() {
    play(Pull, &PRODUCER, async |stage| {
        stage.stamp(json!(vec![json!({ "conversationId": "c" }); 1_000])).await;
        stage
            .stamp(json!(vec![json!({ "conversationId": "c", "body": "x".repeat(119_000) }); 12]))
            .await;
        let last = async |from| {
            stage.ask(&[KEY], Span::ZERO, from).await.unwrap().pop().unwrap()["seq"].take()
        };
        assert_eq!([last(1).await, last(1_001).await], [1_000, 1_008]);
    });
}

#[test]
fn it_answers_only_a_fresh_signature_and_only_as_a_producer() {
    play(Pull, &PRODUCER, async |stage| {
        let refusal =
            async |keys: &[&[u8]], age| stage.ask(keys, age, 1).await.err().map(|it| it.code);
        assert_eq!(refusal(&[KEY], Span::minutes(4)).await, None);
        assert_eq!(refusal(&[KEY], Span::minutes(6)).await, Some(Code::Unauthorized));
        assert_eq!(refusal(&[KEY], Span::minutes(-6)).await, Some(Code::Unauthorized));
        assert_eq!(refusal(&[b"other"], Span::ZERO).await, Some(Code::Unauthorized));
        assert_eq!(refusal(&[], Span::ZERO).await, Some(Code::Unauthorized));
        stage.deploy(&[("ROLE", "all")]);
        assert_eq!(refusal(&[KEY], Span::ZERO).await, Some(Code::NotFound));
        stage.deploy(&[("ROLE", "producer"), ("SIGNING_SECRET", "")]);
        assert_eq!(refusal(&[], Span::ZERO).await, Some(Code::Unauthorized));
    });
}

#[test]
fn a_post_with_no_token_cannot_take_the_room_that_appends_need() {
    play(Pull, &PRODUCER, async |stage| {
        let code = async |bytes| {
            let post = stage.api().forward("/v1/source", Vec::new(), " ".repeat(bytes));
            post.await.code().to_owned()
        };
        assert_eq!([code(2_048).await, code(2_049).await], ["unauthorized", "too_large"]);
    });
}

#[test]
fn an_erase_fails_until_the_producer_worker_has_erased_its_copy_too() {
    let config = Config { is_apart: true, asks_producer: true, ..Config::new(Binding, &[]) };
    play_under(&config, 0, async |stage| {
        // The producer no longer has the seq at the cursor, and has only the one that waits behind it.
        let secret = |n| json!([{ "conversationId": "c", "body": { "n": n, "text": "secret" } }]);
        stage.stamping_api().append_all(secret(1)).await;
        stage.sleep(SECOND).await;
        stage.stamping_api().delete("/v1/conversations/c").await.ok();
        stage.post("/v1/conversations/c/pause", json!({})).await;
        stage.stamping_api().append_all(secret(2)).await;
        stage.sleep(SECOND).await;
        let refusal = stage.api().delete("/v1/conversations/c?forget=true").await;
        assert!(
            refusal.status == 409 && refusal.json["detail"].to_string().contains("producer Worker")
        );
        assert_eq!(stage.tables_holding("secret"), [""; 0]);

        stage.stamping_api().delete("/v1/conversations/c").await.ok();
        stage.api().delete("/v1/conversations/c?forget=true").await.ok();
    });
}

#[test]
fn an_erase_fails_unless_the_sources_answer_shows_that_it_is_no_producer() {
    let config = Config { is_apart: true, asks_producer: true, ..Config::new(Binding, &[]) };
    for (reaction, status) in [
        (Reaction::status(200), 200),
        (Reaction::status(404), 200),
        (Reaction::status(403), 503),
        (Reaction::status(500), 503),
        (Reaction::unreachable(), 503),
    ] {
        play_under(&config, 0, async |stage| {
            stage.expect_errors();
            stage.source.always(reaction);
            stage
                .take("inorder", [json!({ "conversationId": "c", "seq": 1, "body": "secret" })])
                .await;
            assert_eq!(stage.api().delete("/v1/conversations/c").await.status, status);
            assert_eq!(stage.source.calls().len(), 1);
            assert_eq!(stage.tables_holding("secret"), [""; 0]);
        });
    }
}
