//! Those who are asked for missing seqs: a producer Worker, or a producer's own table behind a URL.

use std::rc::Rc;

use serde_json::{Value, json};

use super::history::{Event, STRAY};
use super::http::{list, number, text};
use super::script::Reaction;
use super::world::World;
use crate::config::Target;
use crate::host::{Answer, Post};

pub async fn answer(world: &Rc<World>, post: Post) -> Result<Answer, String> {
    let ask = serde_json::from_str::<Value>(&post.body).unwrap()["data"].take();
    let (id, from, to) =
        (text(&ask["conversationId"]), number(&ask["fromSeq"]), number(&ask["toSeq"]));
    let faults = world.faults.get().source;
    if world.strikes("source hangs", faults.hang) {
        world.sleep(600_000).await;
    }
    world.pause(1..=50).await;

    let producer = matches!(post.target, Target::Binding { .. });
    let found = match post.target {
        _ if world.strikes("source fails", faults.fail) => None,
        Target::Url(_) => {
            let (table, seqs) = (world.produced.borrow(), (id.into(), from)..=(id.into(), to));
            Some(table.range(seqs).map(|(_, envelope)| envelope.clone()).collect())
        }
        Target::Binding { path, .. } => {
            let reply = world.stamping_api().forward(path, post.headers, post.body).await;
            world.require(reply.is_ok() || reply.is_unsure(), &format!("the producer: {reply:?}"));
            reply.is_ok().then(|| list(&reply.json["messages"]).to_vec())
        }
    };
    world.record(id, Event::SourceAnswered(from, to));
    let Some(mut messages): Option<Vec<Value>> = found else {
        return Reaction::status(500).into_answer();
    };
    if world.strikes("source answers in part", faults.partial) {
        messages.pop();
    }
    if world.strikes("source strays", faults.stray) {
        messages.push(json!({ "conversationId": id, "seq": to + 1, "body": { "n": STRAY } }));
    } else {
        for message in &messages {
            let is_producers = world.stamping.is_producer && message.get("startSeq").is_none();
            world.see(if is_producers {
                "fetched from a producer"
            } else {
                "fetched from a table"
            });
            world.record(id, Event::Fetched(number(&message["seq"])));
        }
    }
    Reaction::json(json!({ "messages": messages, "producer": producer })).into_answer()
}
