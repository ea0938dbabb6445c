//! Bodies and replies that are kept apart from their rows.

use serde_json::{Value, json};

use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, Stage, play};

impl Stage {
    /// Sends `count` different bodies of `bytes`, for a handler that replies with its turn's first.
    async fn echo_bodies(&self, count: usize, bytes: usize) -> Vec<Value> {
        self.handler.follow(|turn| Reaction::json(json!({ "reply": turn["messages"][0]["body"] })));
        let bodies = Vec::from_iter((0..count).map(|n| json!(format!("{n:x<0$}", bytes - 2))));
        let envelopes = bodies.iter().map(|body| json!({ "conversationId": "c", "body": body }));
        self.api().append_all(envelopes.collect()).await;
        self.sleep(20 * SECOND).await;
        bodies
    }

    fn count(&self, query: &str) -> usize {
        self.main.database.column(query)[0]
    }
}

#[test]
fn at_any_size_a_text_comes_back_whole_and_takes_at_most_2_2_times_that_plus_500() {
    const COUNT: usize = 40;
    for bytes in [400, 880, 920, 960, 1_000, 1_400, 2_050, 2_400, 2_401, 4_200, 5_100] {
        play(Binding, &[("TURN_MAX_MESSAGES", "1")], async |stage| {
            let size = || stage.count("SELECT page_count * 4096 FROM pragma_page_count");
            let before = size();
            let bodies = stage.echo_bodies(COUNT, bytes).await;

            let each = (size() - before) / (2 * COUNT);
            assert!(each <= bytes * 22 / 10 + 500, "{each} bytes for {bytes}");
            let messages = stage.list("/v1/conversations/c/messages").await;
            assert!(messages.iter().map(|it| &it["body"]).eq(&bodies), "{bytes}");
            assert!(stage.transcript("c").await.iter().map(|it| &it["reply"]).eq(&bodies));
        });
    }
}

#[test]
fn none_outlasts_an_erase_a_forget_or_retention() {
    for query in [Some(""), Some("?forget=true"), None] {
        play(Binding, &[("TURN_MAX_MESSAGES", "1"), ("RETENTION", "2m")], async |stage| {
            // More turns than an erase keeps a stub of.
            stage.echo_bodies(30, 1_000).await;
            assert_eq!(stage.count("SELECT count(*) FROM inorder_texts"), 60);
            match query {
                Some(query) => {
                    drop(stage.api().delete(&format!("/v1/conversations/c{query}")).await)
                }
                None => stage.sleep(5 * MINUTE).await,
            }
            assert_eq!(stage.count("SELECT count(*) FROM inorder_texts"), 0, "{query:?}");
        });
    }
}
