//! A deterministic simulation: the product's own code and SQL, on real SQLite, under a virtual
//! clock and faults. One seed picks everything, so it replays the run.
//!
//! `INORDER_SEEDS=0..20000` picks the seeds. `INORDER_SEEDS=17` runs one, and prints its trace.
//! `INORDER_STOP_AT_FAILURE=1` starts no seed after one has failed.
//! `INORDER_TRACE=1` prints the trace of a scripted test.

mod checker;
mod config;
pub mod d1;
pub mod database;
pub mod executor;
pub mod faults;
mod handlers;
pub mod history;
mod host;
pub mod http;
mod objects;
mod operator;
mod producers;
pub mod queue;
mod rules;
pub mod run;
mod scenario;
pub mod script;
pub mod shop;
pub mod site;
mod source;
pub mod stage;
pub mod storm;
pub mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Mutex;
use std::{panic, thread};

/// By default, this many seeds run, and then more until all that is [`EXPECTED`] has come about.
const FEWEST_SEEDS: u64 = 60;
const DEFAULT_SEEDS: Range<u64> = 0..1_500;

/// What the default seeds must come across, so that no change leaves a part of the simulation idle.
#[rustfmt::skip]
const EXPECTED: &[&str] = &[
    "Webhook, apart: false", "Webhook, apart: true", "Binding, apart: false", "Binding, apart: true",
    "Rust, apart: false", "Rust, apart: true", "Pull, apart: false", "Pull, apart: true",
    "queue delays", "queue doubles", "queue drops", "send lost", "send unsure",
    "D1 lost", "D1 unsure", "D1 slow", "D1 is down for minutes", "a guard aborts a batch",
    "worker dies", "dispatcher dies", "runner dies", "two dispatchers", "stream breaks",
    "a runner is full", "alarm late", "alarm lost", "alerts are posted",
    "handler fails", "handler hangs", "handler is late", "handler defers", "handler's SQL is bad",
    "worker vanishes", "an attempt finds a committed reply", "turns commit: turn_settled",
    "a message is duplicate", "a message is late", "messages batch: seq_conflict",
    "messages batch: conversation_changed", "messages batch: lock_lost",
    "turns retry: ok", "turns skip: ok", "a turn is split", "gaps skip: ok",
    "conversations replay: ok", "conversations pause: ok", "conversations delete: ok",
    "D1 hangs", "SQL refuses a batch", "a conversation is parked", "a stream is held",
    "an attempt is spared in an outage", "every slot is taken", "messages batch: unavailable",
    "a put-off is heard", "a seq outlasts its time-out in the queue", "metrics fail", "metrics hang",
    "fetched from a producer", "fetched from a table", "source fails", "source hangs",
    "source answers in part", "source strays", "a seq is wild", "a head is lowered",
    "gaps replay: ok", "gaps dismiss: ok", "a conversation is forgotten", "a message expires",
    "the streams change", "streams pause: ok", "a turn is superseded", "a turn is cancelled",
    "a conversation is in a later database", "the databases grow", "a rollout has two versions",
];

#[test]
fn the_promises_hold_under_faults() {
    let seeds = std::env::var("INORDER_SEEDS").map_or(DEFAULT_SEEDS, |text| parse_seeds(&text));
    let is_traced = seeds.end - seeds.start == 1;
    let pending = Mutex::new(seeds.clone());
    let (seen, failed) = (Mutex::new(BTreeMap::<String, u32>::new()), Mutex::new(BTreeSet::new()));
    let next_seed = || {
        let mut pending = pending.lock().unwrap();
        let has_seen_all = EXPECTED.iter().all(|it| seen.lock().unwrap().contains_key(*it));
        let is_enough = seeds == DEFAULT_SEEDS && pending.start >= FEWEST_SEEDS && has_seen_all;
        if is_enough { None } else { pending.next() }
    };
    let work = || {
        while let Some(seed) = next_seed() {
            let failure = match panic::catch_unwind(|| run::run(seed, is_traced)) {
                Ok(outcome) => {
                    let mut seen = seen.lock().unwrap();
                    outcome.seen.into_iter().for_each(|it| *seen.entry(it).or_default() += 1);
                    outcome.failures.into_iter().next()
                }
                Err(_) => Some("panicked".into()),
            };
            if let Some(failure) = failure {
                println!("seed {seed} {failure}");
                failed.lock().unwrap().insert(seed);
                if std::env::var_os("INORDER_STOP_AT_FAILURE").is_some() {
                    let mut pending = pending.lock().unwrap();
                    pending.end = pending.start;
                }
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().unwrap().get()).for_each(|_| drop(scope.spawn(work)));
    });

    let (seen, failed) = (seen.into_inner().unwrap(), failed.into_inner().unwrap());
    let ran = seeds.start..pending.into_inner().unwrap().start;
    println!("seeds {ran:?}, and in how many of them each thing happened: {seen:#?}");
    if let Some(first) = failed.first() {
        let count = failed.len();
        panic!("{count} seeds failed. Replay one: INORDER_SEEDS={first} cargo test the_promises");
    }
    if seeds == DEFAULT_SEEDS {
        let unseen: Vec<_> = EXPECTED.iter().filter(|it| !seen.contains_key(**it)).collect();
        assert!(unseen.is_empty(), "no seed came across {unseen:?}");
    }
}

#[test]
fn a_seed_replays_its_run() {
    for seed in 0..2 {
        let history = |seed| run::run(seed, false).history;
        let first = history(seed);
        assert!(first == history(seed) && first != history(seed + 1), "seed {seed}");
    }
}

fn parse_seeds(text: &str) -> Range<u64> {
    let parse =
        |text: &str| text.parse().expect("INORDER_SEEDS is a seed, or a range such as 0..9");
    match text.split_once("..") {
        Some((from, to)) => parse(from)..parse(to),
        None => parse(text)..parse(text) + 1,
    }
}

/// The seeds that `INORDER_SEEDS` names, or else the first `count`.
pub fn seeds(count: u64) -> Range<u64> {
    std::env::var("INORDER_SEEDS").map_or(0..count, |text| parse_seeds(&text))
}
