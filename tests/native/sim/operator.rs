//! An operator who acts at bad moments, and one who only unblocks what is waiting for a person.

use std::rc::Rc;

use serde_json::{Value, json};

use super::handlers::turn_number;
use super::history::Event;
use super::http::{conversation_path, number, text};
use super::producers::Kind;
use super::world::World;

/// Takes one action, often on the strength of a page that is out of date.
pub async fn meddle(world: &Rc<World>, id: &str, kind: Kind) {
    let (api, path) = (world.api(), conversation_path(id));
    let pick = async |list: &str| {
        let item = world.choose(&api.items(list).await).cloned();
        world.pause(0..=1_000).await;
        item
    };
    let status = *world.choose(&["retrying", "failed"]).unwrap();
    match world.between(1..=26) {
        1 | 2 => drop(api.post(&format!("{path}/pause"), json!({})).await),
        3 => drop(api.post(&format!("{path}/resume"), json!({})).await),
        4 => {
            world.record(id, Event::AskedToErase);
            api.delete(&path).await;
        }
        5..=7 => {
            let Some(cursor) = api.get(&path).await.json["appliedSeq"].as_i64() else { return };
            let to = (cursor - world.between(0..=3)).max(0);
            let from = (to - world.between(0..=5)).max(0);
            world.record(id, Event::AskedToReplay(from, to));
            api.post(&format!("{path}/replay"), json!({ "fromSeq": from, "toSeq": to })).await;
        }
        8..=11 => {
            let Some(turn) = pick(&format!("/v1/turns?status={status}")).await else { return };
            let path = format!("/v1/turns/{}", text(&turn["id"]));
            if world.chance(0.35) {
                let asked = Event::AskedToSkipTurn(turn_number(&turn["id"]));
                world.record(text(&turn["conversationId"]), asked);
                api.post(&format!("{path}/skip"), json!({})).await;
            } else {
                let split = json!({ "split": world.chance(0.6) });
                if api.post(&format!("{path}/retry"), split).await.json["status"] == "replaced" {
                    world.see("a turn is split");
                }
            }
        }
        12 => drop(api.post("/v1/turns/retry", json!({ "status": status })).await),
        13 | 14 => {
            let Some(gap) = pick("/v1/gaps?status=open").await else { return };
            let through = world.between(number(&gap["fromSeq"])..=number(&gap["toSeq"]));
            skip_gap(world, &gap, through).await;
        }
        15 => {
            let Some(reject) = pick("/v1/rejects").await else { return };
            let path = format!("/v1/rejects/{}", text(&reject["id"]));
            if !api.post(&format!("{path}/retry"), json!({})).await.is_ok() {
                api.delete(&path).await;
            }
        }
        16..=18 => {
            let drops = world.chance(0.3);
            world.record(id, Event::AskedToCancel(drops));
            let answer = api.post(&format!("{path}/cancel"), json!({ "dropBacklog": drops })).await;
            if answer.is_ok() && answer.json["turnId"].is_string() {
                world.see("a turn is cancelled");
                world.record(id, Event::Cancelled(turn_number(&answer.json["turnId"])));
            }
        }
        19 => drop(api.post("/v1/gaps/replay", json!({})).await),
        20 | 21 => {
            let Some(gap) = pick("/v1/gaps").await else { return };
            let action = world.choose(&["replay", "replay", "dismiss"]).unwrap();
            api.post(&format!("/v1/gaps/{}/{action}", text(&gap["id"])), json!({})).await;
        }
        22 | 23 if matches!(kind, Kind::OwnSeq(_)) => {
            let Some(cursor) = api.get(&path).await.json["appliedSeq"].as_i64() else { return };
            let after = cursor + world.between(0..=6);
            world.record(id, Event::AskedToTruncate(after));
            api.post(&format!("{path}/truncate"), json!({ "afterSeq": after })).await;
        }
        // Writers who count on a seq, and a producer that runs apart, would go on from the old one.
        24 if matches!(kind, Kind::Chat | Kind::OwnSeq(_)) && !world.stamping.is_producer => {
            world.forgetful.borrow_mut().insert(id.into());
            world.record(id, Event::AskedToForget);
            api.delete(&format!("{path}?forget=true")).await;
        }
        25 => {
            let Some(stream) = pick("/v1/streams").await else { return };
            let action = if stream["state"] == "paused" { "resume" } else { "pause" };
            api.post(&format!("/v1/streams/{}/{action}", text(&stream["name"])), json!({})).await;
        }
        _ => {
            api.get("/v1/stats").await;
            api.post("/v1/alerts/ack", json!({})).await;
        }
    }
}

pub async fn resume_streams(world: &Rc<World>) {
    let api = world.api();
    for stream in api.items("/v1/streams").await.iter().filter(|it| it["state"] == "paused") {
        api.post(&format!("/v1/streams/{}/resume", text(&stream["name"])), json!({})).await;
    }
}

/// Does what a conversation's state asks of a person, if anything. Nothing else wakes the product.
pub async fn unblock(world: &Rc<World>, conversation: &Value) {
    let api = world.api();
    let path = match text(&conversation["state"]) {
        "paused" => conversation_path(text(&conversation["conversationId"])) + "/resume",
        "failed" => format!("/v1/turns/{}/retry", text(&conversation["turn"]["id"])),
        "gap" => {
            for gap in api.items("/v1/gaps?status=open").await {
                if gap["id"] == conversation["gapId"] {
                    skip_gap(world, &gap, number(&gap["toSeq"])).await;
                }
            }
            return;
        }
        _ => return,
    };
    api.post(&path, json!({})).await;
}

async fn skip_gap(world: &Rc<World>, gap: &Value, through: i64) {
    world.record(text(&gap["conversationId"]), Event::AskedToSkipGap(through));
    let path = format!("/v1/gaps/{}/skip", text(&gap["id"]));
    world.api().post(&path, json!({ "throughSeq": through })).await;
}
