//! The README's set-up: a team's own queue, functions in their Worker, and their tables in D1.

mod applying;
mod follow_ups;
mod live_queue;
mod ordering;
mod rebuilding;
mod simulation;

use serde_json::{Value, json};

use super::sim::queue;
use super::sim::site::{Config, Mode};
use super::sim::stage::{SECOND, Stage, play_under};
use crate::config::StreamCode;

/// `o` takes its sender's numbers from the queue `q`, `v` orders the same queue's events by `t`, and `f` is
/// for what they emit. Only those in `code` exist.
fn config(code: &[(&'static str, StreamCode)], settings: &[(&'static str, &str)]) -> Config {
    let own = |name| match name {
        "f" => json!({}),
        "v" => json!({ "queue": "q", "keyPath": "/k", "orderByPath": "/t" }),
        _ => json!({ "queue": "q", "keyPath": "/k", "seqPath": "/n" }),
    };
    let streams = Value::from_iter(code.iter().map(|&(name, _)| (name, own(name)))).to_string();
    let config = Config::new(Mode::Pull, &[settings, &[("INORDER_STREAMS", &streams)]].concat());
    Config { code: code.iter().copied().collect(), ..config }
}

fn shop(
    code: &[(&'static str, StreamCode)],
    settings: &[(&'static str, &str)],
    test: impl AsyncFnOnce(&Stage),
) {
    play_under(&config(code, settings), 0, async |stage| {
        stage.queue.name.set(Some("q"));
        stage.main.ping(stage).await;
        stage.sleep(SECOND).await;
        test(stage).await;
    });
}

fn events(key: &str, labels: impl IntoIterator<Item = i64>) -> Vec<Value> {
    labels.into_iter().map(|n| json!({ "k": key, "n": n })).collect()
}

impl Stage {
    /// Sends the events as one queue message, and gives it a moment.
    async fn send(&self, events: impl Into<Value>) {
        queue::send_slowly(self, events.into().to_string(), 1);
        self.sleep(400).await;
    }

    fn trips(&self) -> usize {
        self.main.batches.get()
    }
}
