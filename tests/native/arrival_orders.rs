//! Every order, loss and repeat of five messages, against a model that is too simple to be wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::json;

use super::sim::history::{Event, Seq};
use super::sim::http::{list, text};
use super::sim::site::Mode;
use super::sim::world::{Sim, World};

const LAST_SEQ: Seq = 5;
const GAP_TIMEOUT: i64 = 60_000;

/// What a conversation's producer and its handler are told.
#[derive(Debug, Default, PartialEq)]
struct Told {
    statuses: Vec<String>,
    delivered: Vec<Seq>,
    skipped: Vec<Seq>,
}

#[test]
fn when_all_arrive_within_the_time_out() {
    check(usize::MAX);
}

#[test]
fn when_the_time_out_passes_after_the_second_arrival() {
    check(2);
}

fn check(timely: usize) {
    let cases = cases();
    let world = Sim::sound(
        Mode::Binding,
        &[("ON_GAP", "skip"), ("GAP_TIMEOUT", "60s"), ("CONCURRENCY", "100")],
    );
    let told = world.executor.block_on(play(&world, &cases, timely));
    for (arrivals, told) in cases.iter().zip(told) {
        assert_eq!(told, model(arrivals, timely), "for {arrivals:?}");
    }
}

/// Every sequence of up to five arrivals, and those of six in which all five seqs come.
fn cases() -> Vec<Vec<Seq>> {
    let (mut cases, mut longest) = (Vec::new(), vec![Vec::new()]);
    for _ in 0..=LAST_SEQ {
        let extended = |case: Vec<Seq>| (1..=LAST_SEQ).map(move |seq| [&case[..], &[seq]].concat());
        longest = longest.into_iter().flat_map(extended).collect();
        cases.extend(longest.clone());
    }
    cases.retain(|case| {
        case.len() as Seq <= LAST_SEQ || (1..=LAST_SEQ).all(|it| case.contains(&it))
    });
    assert_eq!(cases.len(), 3_905 + 1_800);
    cases
}

fn model(arrivals: &[Seq], timely: usize) -> Told {
    let passed = arrivals.iter().take(timely).copied().max().filter(|_| timely < arrivals.len());
    let (mut told, mut seen, mut kept) = (Told::default(), BTreeSet::new(), BTreeSet::new());
    for (place, &seq) in arrivals.iter().enumerate() {
        let status = if !seen.insert(seq) {
            "duplicate"
        } else if place >= timely && Some(seq) < passed {
            "late"
        } else {
            kept.insert(seq);
            "stored"
        };
        told.statuses.push(status.into());
    }
    told.skipped = (1..*kept.last().unwrap()).filter(|seq| !kept.contains(seq)).collect();
    told.delivered = kept.into_iter().collect();
    told
}

/// Each case is a conversation, and all take their steps together.
async fn play(world: &Rc<World>, cases: &[Vec<Seq>], timely: usize) -> Vec<Told> {
    let mut told: BTreeMap<usize, Told> = BTreeMap::new();
    for place in 0..=LAST_SEQ as usize {
        if place == timely {
            world.sleep(2 * GAP_TIMEOUT).await;
        }
        let arriving = cases.iter().enumerate().filter_map(|(id, case)| {
            case.get(place)
                .map(|seq| json!({ "conversationId": id, "seq": seq, "body": { "n": seq } }))
        });
        for batch in arriving.collect::<Vec<_>>().chunks(1_000) {
            for receipt in list(&world.api().append_all(json!(batch)).await) {
                let id = text(&receipt["conversationId"]).parse().unwrap();
                told.entry(id).or_default().statuses.push(text(&receipt["status"]).into());
            }
        }
    }
    world.sleep(2 * GAP_TIMEOUT).await;

    for entry in world.history.take() {
        if let Event::Delivered(turn) = entry.event {
            let told = told.get_mut(&entry.conversation.parse().unwrap()).unwrap();
            told.delivered.extend(turn.messages.iter().map(|(seq, _)| seq));
            told.skipped.extend(turn.skipped);
        }
    }
    told.into_values().collect()
}
