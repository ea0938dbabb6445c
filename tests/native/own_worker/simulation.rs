//! The README's set-up under every fault of the platform, with two databases. The checker compares the
//! user's table with what the events should have made of it.
//!
//! Three streams are at work: `o` by a counter and `v` by a value, both on one queue, and `f` for what they
//! emit. An operator pauses and rebuilds them meanwhile.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::config;
use crate::tests::sim::database::Database;
use crate::tests::sim::faults::{Faults, Platform};
use crate::tests::sim::shop::{APPLIES, HANDLES};
use crate::tests::sim::stage::{MINUTE, SECOND};
use crate::tests::sim::world::{Sim, World};
use crate::tests::sim::{queue, seeds, storm};

const KEYS: [&str; 5] = ["a", "b", "c", "d", "e"];
const EVENTS: i64 = 8;
const TRAFFIC: i64 = 40 * SECOND;

/// What was sent for one key.
#[derive(Default)]
struct Sent {
    /// The first event that the queue has lost, and the first that is bad.
    lost: Option<i64>,
    bad: Option<i64>,
}

#[test]
fn the_users_table_is_what_the_events_should_have_made_of_it() {
    let mut seen = BTreeSet::new();
    for seed in seeds(40) {
        let (problems, mut happened) = run(seed);
        assert!(problems.is_empty(), "seed {seed} finds {problems:?}");
        seen.append(&mut happened);
    }
    if std::env::var_os("INORDER_SEEDS").is_none() {
        for fault in [
            "worker dies",
            "runner dies",
            "two dispatchers",
            "D1 unsure",
            "an event is stale",
            "a rebuild",
        ] {
            assert!(seen.contains(fault), "no run had: {fault}");
        }
    }
}

fn run(seed: u64) -> (Vec<String>, BTreeSet<String>) {
    let mut rng = Rng::with_seed(seed);
    let code = ["o", "v", "f"].map(|name| (name, if rng.u8(..3) > 0 { APPLIES } else { HANDLES }));
    let window = rng.choice(["0", "5s", "5s"]).unwrap();
    // One event to a turn, so that `handle` too stops exactly at a bad one.
    let settings = [
        ("INORDER_DATABASES", "DB,DB_1"),
        ("REORDER_WINDOW", window),
        ("TURN_MAX_MESSAGES", "1"),
        ("RETRY_DELAYS", "1s,5s,forever"),
    ];
    let world = Sim::new(seed, &config(&code, &settings), Database::new());
    let platform =
        Platform { queue_drops: 0.0, has_refusal: false, ..Faults::pick(&mut rng).platform };
    let faults = Faults { platform, ..Faults::default() };
    world.queue.name.set(Some("q"));
    world.has_had_faults.set(true);

    let mut problems = world.executor.block_on(async {
        world.api().get("/healthz").await;
        world.faults.set(faults);
        let sent = KEYS.map(|key| produce(&world, key));
        blow(&world).await;
        world.faults.set(faults.healed());
        settle(&world).await;
        let mut problems = check(&world, &sent).await;

        // Once all is mended and nothing is lost, every event is applied.
        world.shop.is_mended.set(true);
        for (key, Sent { lost, bad }) in KEYS.iter().zip(&sent) {
            lost.inspect(|&n| queue::send(&world, event(key, n, *bad).to_string()));
        }
        world.api().insist("/v1/turns/retry", json!({ "status": "failed" })).await;
        settle(&world).await;
        problems.append(&mut check(&world, &KEYS.map(|_| Sent::default())).await);
        problems
    });
    problems.append(&mut world.breaches.take());
    (problems, world.seen.take())
}

/// Neighbours tie in `t`, and odd events emit, some with a delay.
fn event(key: &str, n: i64, bad: Option<i64>) -> Value {
    let mut event = json!({ "k": key, "n": n, "t": n / 2 });
    if n % 2 == 1 {
        event["emit"] =
            json!(["f", format!("{key}{}", n % 4), { "n": n }, (n % 4 == 3).then_some("3s")]);
    }
    if bad == Some(n) {
        event["bad"] = json!(if n % 3 == 0 { "throws" } else { "sql" });
    }
    event
}

fn produce(world: &Rc<World>, key: &'static str) -> Sent {
    let pick = || world.chance(0.2).then(|| world.between(1..=EVENTS));
    let Sent { lost, bad } = Sent { lost: pick(), bad: pick() };
    world.spawn(async move |world| {
        for n in (1..=EVENTS).filter(|&n| lost != Some(n)) {
            let longest = *world.choose(&[0, 50, TRAFFIC / EVENTS]).unwrap();
            world.pause(0..=longest).await;
            queue::send(world, event(key, n, bad).to_string());
        }
    });
    Sent { lost, bad }
}

async fn blow(world: &Rc<World>) {
    let (start, down) = (world.now(), world.main.d1(world.choose(&["DB", "DB_1"]).unwrap()));
    let from = start + world.between(0..=TRAFFIC / 2);
    let outage = from..from + world.platform().outage;
    while world.now() < outage.end.max(start + TRAFFIC) {
        world.pause(1..=2_000).await;
        down.is_down.set(outage.contains(&world.now()));
        storm::strike_objects(world);
        if world.chance(0.15) && world.now() < start + TRAFFIC {
            world.spawn(meddle);
        }
    }
    down.is_down.set(false);
}

async fn meddle(world: &Rc<World>) {
    let (stream, key) = (world.choose(&["o", "v", "f"]).unwrap(), world.choose(&KEYS).unwrap());
    let (api, stream_path) = (world.api(), format!("/v1/streams/{stream}"));
    if world.strikes("a rebuild", 0.5) {
        api.post(&format!("{stream_path}/rebuild"), json!({})).await;
        return;
    }
    let target =
        if world.chance(0.5) { stream_path } else { format!("/v1/conversations/{stream}:{key}") };
    api.post(&format!("{target}/pause"), json!({})).await;
    // A pause that hangs on its way must not land after its resume.
    world.pause(15_000..=20_000).await;
    api.insist(&format!("{target}/resume"), json!({})).await;
}

async fn settle(world: &Rc<World>) {
    while !world.queue.is_empty() {
        world.sleep(10 * SECOND).await;
    }
    // As the cron trigger does.
    for _ in 0..4 {
        world.main.ping(world).await;
        world.sleep(MINUTE).await;
    }
}

async fn check(world: &Rc<World>, sent: &[Sent; 5]) -> Vec<String> {
    let (mut problems, api) = (Vec::new(), world.api());
    let mut require = |holds: bool, problem: String| problems.extend((!holds).then_some(problem));
    let rejects = api.items("/v1/rejects").await;
    require(rejects.iter().all(|it| it["code"] == "stale"), format!("rejects: {rejects:?}"));

    for (key, &Sent { lost, bad }) in KEYS.iter().zip(sent) {
        let (by_counter, by_value) = (world.rows("o", key), world.rows("v", key));
        let end = lost.into_iter().chain(bad).min().unwrap_or(EVENTS + 1);
        require(
            by_counter == Vec::from_iter(1..end),
            format!("o:{key} has {by_counter:?}, not 1..{end}"),
        );

        let of_key = rejects.iter().filter(|it| it["conversationId"] == format!("v:{key}"));
        let stale: Vec<_> = of_key.map(|it| it["payload"]["n"].as_i64().unwrap()).collect();
        stale.first().inspect(|_| world.see("an event is stale"));
        require(
            by_value.is_sorted_by_key(|n| n / 2),
            format!("v:{key} is out of order: {by_value:?}"),
        );
        let mut all = [&by_value[..], &stale].concat();
        all.sort_unstable();
        require(
            all.windows(2).all(|it| it[0] < it[1]),
            format!("v:{key} has an event twice: {all:?}"),
        );
        let taken = Vec::from_iter((1..=EVENTS).filter(|&n| lost != Some(n)));
        require(bad.is_some() || all == taken, format!("v:{key} has applied or kept only {all:?}"));

        // Each commit of an odd event has emitted once, in both streams.
        for remainder in [1, 3] {
            let mut expected: Vec<_> = by_counter
                .iter()
                .chain(&by_value)
                .copied()
                .filter(|n| n % 4 == remainder)
                .collect();
            let mut arrived = world.rows("f", &format!("{key}{remainder}"));
            expected.sort_unstable();
            arrived.sort_unstable();
            require(
                arrived == expected,
                format!("f:{key}{remainder} has {arrived:?}, not {expected:?}"),
            );
        }
        if lost.is_some() {
            let gaps = api.items(&format!("/v1/gaps?conversationId=o:{key}&status=open")).await;
            let is_seen = lost < Some(EVENTS) && bad.is_none_or(|bad| Some(bad) >= lost);
            require(
                !is_seen || !gaps.is_empty(),
                format!("nobody was told that o:{key} lost an event"),
            );
        }
    }
    problems
}
