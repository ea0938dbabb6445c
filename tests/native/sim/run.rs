//! One run: traffic under faults, then healing, then a bounded time to settle.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use serde_json::Value;

use super::database::Database;
use super::faults::{LONGEST_HANG, Platform};
use super::history::{Entry, Event, Final};
use super::http::{conversation_path, number, text};
use super::producers::Kind;
use super::scenario::{DATABASES, Scenario};
use super::site::{Config, Site};
use super::world::{Sim, World};
use super::{checker, handlers, operator, producers, queue, rules, storm};
use crate::config::{Settings, Stream};

const CRON: i64 = 60_000;
/// How often the operator looks while things settle.
const LOOK: i64 = 4_000;
/// How long a conversation may stay parked once SQL takes it again.
const LONGEST_PARKING: i64 = 60_000;

pub struct Outcome {
    pub history: Vec<Entry>,
    pub seen: BTreeSet<String>,
    pub failures: Vec<String>,
}

pub fn run(seed: u64, is_traced: bool) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    let scenario = Scenario::pick(&mut rng);
    let deployments: Vec<_> = scenario.configs().iter().map(Config::settings).collect();
    let rules = rules::rules(&scenario, &deployments);

    let world = Sim::new(rng.u64(..), &scenario.config, Database::with_journal());
    world.is_traced.set(is_traced);
    world.trace(format_args!("{scenario:?}"));
    world.see(&format!("{:?}, apart: {}", scenario.config.mode, scenario.config.is_apart));
    // Retention takes a settled turn with it.
    let expiring = rules.iter().filter(|(_, rules)| rules.may_expire).map(|(id, _)| id.clone());
    world.forgetful.borrow_mut().extend(expiring);
    world.executor.block_on(play(&world, &scenario, &deployments));

    for site in world.sites() {
        for d1 in site.databases.borrow().values() {
            world.require(d1.database.has_sound_texts(), "a text and its row have come apart");
        }
    }

    let history = world.history.take();
    let verdict = checker::check(&rules, &history);
    let findings = verdict.findings.iter().map(ToString::to_string);
    let failures = findings.chain(world.breaches.take()).collect();
    let seen = world.seen.take().into_iter().chain(verdict.noticed.into_iter().map(String::from));
    Outcome { history, seen: seen.collect(), failures }
}

async fn play(world: &Rc<World>, scenario: &Scenario, deployments: &[Settings]) {
    let platform = scenario.faults.platform;
    let streams: Vec<_> = deployments.iter().flat_map(|it| it.streams.iter()).collect();
    world.has_had_faults.set(platform != Platform::default() || deployments.len() > 1);
    world.faults.set(scenario.faults.healed());
    world.queue.metrics.set(scenario.metrics);
    for site in world.sites() {
        site.ping(world).await;
        // Cron runs only where it has to, so that it does not hide a missing alarm.
        if needs_cron(scenario) {
            world.spawn(async move |world| cron(world, &site).await);
        }
    }
    if streams.iter().any(|stream| !stream.handler.delivery.is_push()) {
        (0..world.between(1..=3)).for_each(|_| world.spawn(handlers::pull));
    }

    world.faults.set(scenario.faults);
    let write =
        |&(id, kind)| (id, world.start(async move |world| producers::write(world, id, kind).await));
    let mut writers: Vec<_> = scenario.conversations.iter().map(write).collect();
    storm::blow(world, scenario).await;
    world.faults.set(scenario.faults.healed());
    world.trace(format_args!("the faults stop"));

    // The others must finish while SQL still refuses the first conversation. That holds only if the
    // queue has nothing for it, since what the consumer puts off holds up every gap.
    let (first, kind) = scenario.conversations[0];
    let uses_queue = scenario.config.is_apart || matches!(kind, Kind::OwnSeq(_));
    if platform.has_refusal && !uses_queue {
        finish(world, scenario, &streams, writers.split_off(1), Some(first)).await;
    }
    DATABASES.iter().for_each(|binding| world.main.d1(binding).database.stop_refusing());
    finish(world, scenario, &streams, writers, None).await;
}

/// A new database's dispatcher has no alarm until some call has got through to it.
fn needs_cron(scenario: &Scenario) -> bool {
    let platform = scenario.faults.platform;
    let adds_databases = scenario.changes.iter().any(|(name, _)| *name == "INORDER_DATABASES");
    let loses_calls = platform.objects.lost + platform.worker_deaths + platform.object_deaths > 0.0;
    platform.lost_alarms > 0.0 || adds_databases && loses_calls
}

async fn cron(world: &Rc<World>, site: &Rc<Site>) {
    loop {
        world.sleep(CRON).await;
        site.ping(world).await;
    }
}

/// Lets these writers end and all but `ignored` settle, and records what the API then shows.
async fn finish(
    world: &Rc<World>,
    scenario: &Scenario,
    streams: &[&Rc<Stream>],
    mut writers: Vec<(&str, impl Future + Unpin)>,
    ignored: Option<&str>,
) {
    for (_, writer) in &mut writers {
        writer.await;
    }
    let longest = |wait: fn(&Stream) -> i64| streams.iter().map(|it| wait(it)).max().unwrap();
    let (sweep, faults) = (world.main.settings().sweep_interval.0, scenario.faults.platform);
    let alarm = if faults.late_alarms > 0.0 || needs_cron(scenario) { CRON + sweep } else { 0 };
    // What is under way can take this long to show: a slow action, or a producer's `headSeq`.
    let quiet =
        2 * LOOK + LONGEST_HANG + if scenario.config.is_apart { 2 * sweep + alarm } else { 0 };
    let one_of_each_wait = alarm
        + 2 * sweep
        + queue::LONGEST_DELAY.max(faults.outage / 3)
        + if faults.has_refusal { LONGEST_PARKING } else { 0 }
        + 2 * longest(|it| it.gaps.timeout.0)
        + longest(|it| it.retries.ladder.delays.last().map_or(0, |delay| delay.0))
        + handlers::LONGEST_RETRY_AFTER
        + longest(|it| it.turns.timeout.0);
    // In the worst case each message is a turn of its own, in one slot, or a gap of its own.
    let work = world.new_label() * 2 * handlers::LONGEST_WORK + producers::MOST_OWN_SEQS * LOOK;
    settle(world, quiet, one_of_each_wait + work + quiet, ignored).await;

    let retention = longest(|it| it.retention.map_or(0, |age| age.0));
    if retention > 0 {
        world.sleep(retention + 2 * sweep + alarm + 2 * faults.skew - quiet).await;
    }
    for (id, _) in writers {
        world.record(id, Event::Final(inspect(world, id).await));
    }
}

/// Waits, with no new traffic, until all has been `quiet` for that long or the time is up.
async fn settle(world: &Rc<World>, quiet: i64, at_most: i64, ignored: Option<&str>) {
    let (deadline, mut quiet_since) = (world.now() + at_most, world.now());
    while world.now() < deadline.min(quiet_since + quiet) {
        // Looking is much of a run's cost, so it is done less often the longer all has been quiet.
        world
            .sleep((world.now() - quiet_since).min(quiet_since + quiet - world.now()).max(LOOK))
            .await;
        let busy = "/v1/conversations?state=ready,running,retrying,buffering,gap,failed,paused";
        let mut waiting = world.api().items(busy).await;
        waiting.retain(|it| it["conversationId"].as_str() != ignored);
        if !waiting.is_empty() {
            operator::resume_streams(world).await;
        }
        for conversation in &waiting {
            operator::unblock(world, conversation).await;
        }
        if world.stamping.is_producer {
            waiting.extend(world.stamping_api().items(busy).await);
        }
        if !waiting.is_empty() || world.queue.unacknowledged.get() > 0 {
            quiet_since = world.now();
        }
    }
}

async fn inspect(world: &Rc<World>, id: &str) -> Final {
    let (api, path) = (world.api(), conversation_path(id));
    let conversation = api.get(&path).await;
    let it = &conversation.json;
    let open_gaps = api.items("/v1/gaps?status=open").await;
    let unfinished = api.items("/v1/turns?status=retrying").await;
    let is_idle = it["state"] == "idle"
        && it["backlog"] == 0
        && it["appliedSeq"] == it["headSeq"]
        && !open_gaps.iter().chain(&unfinished).any(|item| item["conversationId"] == id);
    let message =
        |it: &Value| (number(&it["seq"]), number(&it["body"]["n"]), text(&it["status"]).into());
    let messages = api.items(&format!("{path}/messages?limit=1000")).await;
    Final {
        is_idle: is_idle || conversation.status == 404,
        messages: messages.iter().map(message).collect(),
    }
}
