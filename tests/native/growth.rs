//! At ten times the size, a message costs the database what it did before. Cost is counted in the
//! steps of SQLite's virtual machine, which take in every row read and are the same on any machine.

use std::rc::Rc;

use serde_json::{Value, json};

use super::sim::site::Mode;
use super::sim::world::{Sim, World};

const SMALL: usize = 300;
/// Messages whose cost is counted, beside what is there already.
const PROBES: usize = 20;

#[test]
fn with_the_messages_stored_in_a_conversation() {
    assert_flat(&[("HISTORY_TURNS", "2"), ("TURN_MAX_MESSAGES", "5")], async |world, size| {
        deliver(world, (0..size).map(|_| stamped_here("probe"))).await;
        cost_of_probes(world).await
    });
}

#[test]
fn with_the_conversations() {
    assert_flat(&[], async |world, size| {
        deliver(world, (0..size).map(stamped_here)).await;
        cost_of_probes(world).await
    });
}

#[test]
fn with_the_backlog_of_one_conversation() {
    assert_flat(&[("TURN_MAX_MESSAGES", "5")], async |world, size| {
        cost_per_message(world, (0..size).map(|_| stamped_here("flood"))).await
    });
}

#[test]
fn with_the_conversations_that_wait_for_a_slot() {
    assert_flat(&[("CONCURRENCY", "16")], async |world, size| {
        cost_per_message(world, (0..size).map(stamped_here)).await
    });
}

#[test]
fn with_the_conversations_that_have_been_quiet_and_wait_for_a_slot() {
    assert_flat(&[("CONCURRENCY", "16"), ("TURN_QUIET", "20ms")], async |world, size| {
        cost_per_message(world, (0..size).map(stamped_here)).await
    });
}

#[test]
fn with_the_conversations_that_wait_for_quiet() {
    assert_flat(&[("TURN_QUIET", "10m"), ("TURN_WINDOW", "1h")], async |world, size| {
        for batch in Vec::from_iter((0..size).map(stamped_here)).chunks(100) {
            world.api().append_all(json!(batch)).await;
        }
        world.sleep(60_000).await;
        world.main.database.steps.set(0);
        for _ in 0..PROBES {
            world.api().append_all(json!([stamped_here("probe")])).await;
        }
        world.main.database.steps.get() / PROBES as i64
    });
}

#[test]
fn with_the_depth_of_a_reorder_buffer() {
    assert_flat(&[("ON_GAP", "block"), ("TURN_MAX_MESSAGES", "5")], async |world, size| {
        let backwards = (0..size).map(|n| json!({ "conversationId": "deep", "seq": size - n }));
        cost_per_message(world, backwards).await
    });
}

fn assert_flat(settings: &[(&'static str, &str)], cost: impl AsyncFn(&Rc<World>, usize) -> i64) {
    // A sweep's cost follows time, not traffic.
    let settings = [settings, &[("SWEEP_INTERVAL", "1d"), ("BACKLOG_ALERT", "0")]].concat();
    let [small, large] = [SMALL, 10 * SMALL].map(|size| {
        let world = Sim::sound(Mode::Binding, &settings);
        world.executor.block_on(cost(&world, size))
    });
    assert!(small > 0 && large <= small * 5 / 4, "{small} steps a message, and then {large}");
}

fn stamped_here(id: impl ToString) -> Value {
    json!({ "conversationId": id.to_string() })
}

async fn cost_of_probes(world: &Rc<World>) -> i64 {
    let mut total = 0;
    for _ in 0..PROBES {
        total += cost_per_message(world, [stamped_here("probe")].into_iter()).await;
    }
    total / PROBES as i64
}

async fn cost_per_message(
    world: &Rc<World>,
    envelopes: impl ExactSizeIterator<Item = Value>,
) -> i64 {
    let (steps, count) = (&world.main.database.steps, envelopes.len() as i64);
    steps.set(0);
    deliver(world, envelopes).await;
    steps.get() / count
}

async fn deliver(world: &Rc<World>, envelopes: impl Iterator<Item = Value>) {
    for batch in envelopes.collect::<Vec<_>>().chunks(100) {
        world.api().append_all(json!(batch)).await;
    }
    world.sleep(600_000).await;
    let backlog = "SELECT sum(backlog) FROM inorder_conversations";
    assert_eq!(world.main.database.column::<i64>(backlog), [0]);
}
