//! The README's set-up under every fault of the platform, with two databases. The checker compares the
//! user's table with what the events should have made of it.
//!
//! Three streams are at work: `o` by a counter and `v` by a value, both on one queue, and `f` for what they
//! emit. An operator pauses, replays and rebuilds them meanwhile. Beside the ordinary keys, one was live before
//! inorder came, and one's sender starts counting again.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::config;
use crate::tests::sim::database::Database;
use crate::tests::sim::faults::{Faults, Platform};
use crate::tests::sim::shop::{APPLIES, HANDLES};
use crate::tests::sim::stage::{HOUR, MINUTE, SECOND};
use crate::tests::sim::world::{Sim, World};
use crate::tests::sim::{queue, seeds, storm};

const KEYS: [&str; 5] = ["a", "b", "c", "d", "e"];
const EVENTS: i64 = 8;
const TRAFFIC: i64 = 40 * SECOND;
/// What the user's tables had of the key `old`.
const OLD_SEQ: i64 = 40;
/// Longer than the default `RETRY_DELAYS` last.
const SERVICE_OUTAGE: i64 = 2 * HOUR;

/// What was sent for one key.
#[derive(Default)]
struct Sent {
    /// The first event that the queue has lost, and the first that is bad.
    lost: Option<i64>,
    bad: Option<i64>,
}

#[test]
fn the_users_table_is_what_the_events_should_have_made_of_it() {
    let (mut seen, mut failed) = (BTreeSet::new(), Vec::new());
    for seed in seeds(12) {
        let (problems, mut happened) = run(seed);
        if let Some(problem) = problems.first() {
            println!("seed {seed} finds: {problem}");
            failed.push(seed);
            if std::env::var_os("INORDER_STOP_AT_FAILURE").is_some() {
                break;
            }
        }
        seen.append(&mut happened);
    }
    assert_eq!(failed, [0; 0]);
    if std::env::var_os("INORDER_SEEDS").is_none() {
        for fault in [
            "worker dies",
            "runner dies",
            "two dispatchers",
            "D1 unsure",
            "an event is stale",
            "a rebuild",
            "a replay",
            "a live queue",
            "a counter restarts",
            "the service is down for hours",
        ] {
            assert!(seen.contains(fault), "no run had: {fault}");
        }
    }
}

fn run(seed: u64) -> (Vec<String>, BTreeSet<String>) {
    let mut rng = Rng::with_seed(seed);
    let mut code =
        ["o", "v", "f"].map(|name| (name, if rng.u8(..3) > 0 { APPLIES } else { HANDLES }));
    let (is_live, has_service_outage) = (rng.bool(), !code[0].1.applies && rng.u8(..4) == 0);
    code[0].1.finds_start = is_live;
    let window = rng.choice(["0", "5s", "5s"]).unwrap();
    // One event to a turn, so that `handle` too stops exactly at a bad one.
    let settings = [
        ("INORDER_DATABASES", "DB,DB_1"),
        ("REORDER_WINDOW", window),
        ("TURN_MAX_MESSAGES", "1"),
        ("RETRY_DELAYS", if has_service_outage { "" } else { "1s,5s,forever" }),
    ];
    let world = Sim::new(seed, &config(&code, &settings), Database::new());
    let mut platform =
        Platform { queue_drops: 0.0, has_refusal: false, ..Faults::pick(&mut rng).platform };
    if has_service_outage {
        // A turn whose runner is lost again and again spends its attempts, and these seeds have only five.
        (platform.objects, platform.object_deaths, platform.second_dispatchers) =
            Default::default();
    }
    let faults = Faults { platform, ..Faults::default() };
    world.queue.name.set(Some("q"));
    world.has_had_faults.set(true);
    world.shop.starts.replace(Some([("old".into(), OLD_SEQ)].into()));
    world.shop.is_service_down.set(has_service_outage);

    let mut problems = world.executor.block_on(async {
        world.api().get("/healthz").await;
        world.faults.set(faults);
        let sent = KEYS.map(|key| produce(&world, key));
        if is_live {
            world.see("a live queue");
            (OLD_SEQ - 1..=OLD_SEQ + 3).for_each(|n| {
                queue::send(&world, json!({ "k": "old", "n": n, "t": n }).to_string())
            });
        }
        world.spawn(restart_a_counter);
        blow(&world).await;
        world.faults.set(faults.healed());
        if has_service_outage {
            world.see("the service is down for hours");
            pass(&world, SERVICE_OUTAGE).await;
            world.shop.is_service_down.set(false);
            pass(&world, HOUR).await;
        }
        settle(&world).await;
        let mut problems = check(&world, &sent).await;

        let (old, restarted) = (world.rows("o", "old"), world.rows("o", "restarts"));
        if is_live && old != Vec::from_iter(OLD_SEQ + 1..=OLD_SEQ + 3)
            || ![1, 2].starts_with(&restarted)
        {
            problems.push(format!("o:old has {old:?}, and o:restarts has {restarted:?}"));
        }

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

/// Once 1 and 2 have been applied, its sender begins again with other events.
async fn restart_a_counter(world: &Rc<World>) {
    let run = |run, last| {
        json!(Vec::from_iter(
            (1..=last).map(|n| json!({ "k": "restarts", "n": n, "t": n, "run": run }))
        ))
    };
    queue::send(world, run(1, 2).to_string());
    world.pause(0..=TRAFFIC).await;
    if world.rows("o", "restarts") == [1, 2] {
        world.see("a counter restarts");
        queue::send(world, run(2, 4).to_string());
    }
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
    if world.strikes("a replay", 0.3) {
        api.post(&format!("/v1/conversations/o:{key}/replay"), json!({ "fromSeq": 1, "toSeq": 1 }))
            .await;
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
    pass(world, 4 * MINUTE).await;
}

/// With the cron trigger at work.
async fn pass(world: &Rc<World>, time: i64) {
    for _ in 0..time / MINUTE {
        world.main.ping(world).await;
        world.sleep(MINUTE).await;
    }
}

async fn check(world: &Rc<World>, sent: &[Sent; 5]) -> Vec<String> {
    let (mut problems, api) = (Vec::new(), world.api());
    let mut require = |holds: bool, problem: String| problems.extend((!holds).then_some(problem));
    let rejects = api.items("/v1/rejects").await;
    let is_expected = |it: &Value| it["code"] == "stale" || it["conversationId"] == "o:restarts";
    require(rejects.iter().all(is_expected), format!("rejects: {rejects:?}"));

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
