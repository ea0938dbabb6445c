//! What the read routes show, and what they cost.

mod conversations;
mod counts;
mod databases;
mod diagnosis;
mod erased;
mod filters;
mod losses;
mod transcript;

use serde_json::Value;

use super::sim::http::{list, text};
use super::sim::stage::{Stage, range_of};

/// Every item of a list, from all its pages. `target` must have a query.
async fn all_pages(stage: &Stage, target: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = stage.get(&format!("{target}&cursor={cursor}")).await;
        items.extend_from_slice(list(&page["items"]));
        match page["nextCursor"].as_str() {
            Some(next) => cursor = next.into(),
            None => return items,
        }
    }
}

fn conversation_ids(items: &[Value]) -> Vec<&str> {
    items.iter().map(|item| text(&item["conversationId"])).collect()
}

fn ranges(items: &[Value]) -> Vec<(i64, i64)> {
    items.iter().map(range_of).collect()
}

/// The steps of SQLite's virtual machine that one request takes.
async fn cost(stage: &Stage, target: &str) -> i64 {
    stage.main.database.steps.set(0);
    stage.get(target).await;
    stage.main.database.steps.get()
}
