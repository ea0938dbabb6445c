//! One run: traffic under faults, then healing, then a bounded time to settle.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::Value;

use super::checker::{self, Rules};
use super::database::Database;
use super::faults::{Platform, SLOWEST_LEG};
use super::history::{Entry, Event, Final};
use super::http::{conversation_path, number, text};
use super::scenario::Scenario;
use super::site::{Mode, Site};
use super::world::{LONGEST_LEG, Sim, World};
use super::{handlers, operator, producers, queue};
use crate::config::Policy;

const CRON: i64 = 60_000;
/// How often the operator looks while things settle.
const LOOK: i64 = 4_000;

pub struct Outcome {
    pub history: Vec<Entry>,
    pub seen: BTreeSet<String>,
    pub failures: Vec<String>,
    pub executed: BTreeSet<&'static str>,
}

pub fn run(seed: u64, is_traced: bool) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    let scenario = Scenario::pick(&mut rng);
    let world = Sim::new(rng.u64(..), &scenario.config, Database::new().with_journal());
    world.is_traced.set(is_traced);
    world.trace(format_args!("{scenario:?}"));
    world.see(&format!("{:?}, apart: {}", scenario.config.mode, scenario.config.is_apart));
    world.executor.block_on(play(&world, &scenario));

    let history = world.history.take();
    let findings = checker::check(&rules(&world, &scenario), &history);
    let failures = findings.iter().map(ToString::to_string).chain(world.breaches.take()).collect();
    let executed = sites(&world).iter().flat_map(|site| site.database.executed.take()).collect();
    Outcome { history, seen: world.seen.take(), failures, executed }
}

async fn play(world: &Rc<World>, scenario: &Scenario) {
    let platform = scenario.faults.platform;
    world.has_had_faults.set(platform != Platform::default());
    world.faults.set(scenario.faults.healed());
    for site in sites(world) {
        site.ping(world).await;
        // Cron runs only where it has to, so that it does not hide a missing alarm.
        if platform.lost_alarms > 0.0 {
            world.spawn(async move |world| cron(world, &site).await);
        }
    }
    if scenario.config.mode == Mode::Pull {
        (0..world.between(1..=3)).for_each(|_| world.spawn(handlers::pull));
    }

    world.faults.set(scenario.faults);
    let write =
        |&(id, kind)| world.start(async move |world| producers::write(world, id, kind).await);
    let writers: Vec<_> = scenario.conversations.iter().map(write).collect();
    storm(world, scenario).await;
    world.faults.set(scenario.faults.healed());
    world.trace(format_args!("the faults stop"));
    join_all(writers).await;

    settle(world, scenario).await;
    for (id, _) in &scenario.conversations {
        world.record(id, Event::Final(inspect(world, id).await));
    }
}

fn sites(world: &World) -> Vec<Rc<Site>> {
    let mut sites = vec![world.main.clone(), world.stamping.clone()];
    sites.dedup_by(|one, other| Rc::ptr_eq(one, other));
    sites
}

async fn cron(world: &Rc<World>, site: &Rc<Site>) {
    loop {
        world.sleep(CRON).await;
        site.ping(world).await;
    }
}

/// The faults that are events in their own right, second by second.
async fn storm(world: &Rc<World>, scenario: &Scenario) {
    let (faults, sites) = (world.platform(), sites(world));
    let outage_start = world.now() + world.between(0..=producers::TRAFFIC);
    let (outage, down) =
        (outage_start..outage_start + faults.outage, world.choose(&sites).unwrap());
    let end = outage.end.max(world.now() + producers::TRAFFIC) + world.between(0..=10_000);
    while world.now() < end {
        world.pause(1..=2_000).await;
        down.is_down.set(outage.contains(&world.now()));
        if down.is_down.get() && world.now() > outage.start + 120_000 {
            world.see("D1 is down for minutes");
        }

        let site = world.choose(&sites).unwrap();
        if world.strikes("dispatcher dies", faults.object_deaths) {
            site.dispatcher(world).instance.process.doom(world.between(0..=12) as u32);
        }
        if let Some(runner) = world.choose(&site.runners())
            && world.strikes("runner dies", faults.object_deaths)
        {
            runner.process.doom(world.between(0..=4) as u32);
        }
        if world.strikes("two dispatchers", faults.second_dispatchers)
            && let Some(old) = site.supplant_dispatcher()
        {
            world.spawn(async move |world| {
                world.pause(0..=15_000).await;
                world.executor.kill(&old);
            });
        }
        if world.chance(scenario.meddling) && !down.is_down.get() {
            let &(id, _) = world.choose(&scenario.conversations).unwrap();
            world.spawn(async move |world| operator::meddle(world, id).await);
        }
    }
    down.is_down.set(false);
}

/// Waits, with no new traffic, until all has been quiet for long enough or the time is up.
async fn settle(world: &Rc<World>, scenario: &Scenario) {
    let (settings, faults) = (&world.main.settings, scenario.faults.platform);
    let sweep = settings.sweep_interval.0;
    let alarm = if faults.late_alarms + faults.lost_alarms > 0.0 { CRON + sweep } else { 0 };
    // What is under way can take this long to show: a slow action, or a producer's `headSeq`.
    let quiet = 4 * SLOWEST_LEG + if scenario.config.is_apart { 2 * sweep + alarm } else { 0 };
    let one_of_each_wait = alarm
        + 2 * sweep
        + queue::LONGEST_DELAY.max(faults.outage / 3)
        + settings.streams.default.gaps.timeout.0
        + settings.streams.default.retries.ladder.delays.last().map_or(0, |delay| delay.0)
        + handlers::LONGEST_RETRY_AFTER
        + settings.streams.default.turns.timeout.0;
    // In the worst case each message is a turn of its own, in one slot, or a gap of its own.
    let work = world.new_label() * 2 * handlers::LONGEST_WORK + producers::MOST_OWN_SEQS * LOOK;
    let deadline = world.now() + one_of_each_wait + work + quiet;

    let mut quiet_since = world.now();
    while world.now() < deadline.min(quiet_since + quiet) {
        world.sleep(LOOK).await;
        let busy = "/v1/conversations?state=ready,running,retrying,buffering,gap,failed,paused";
        let mut waiting = world.api().items(busy).await;
        for conversation in &waiting {
            operator::unblock(world, conversation).await;
        }
        if scenario.config.is_apart {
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

fn rules(world: &World, scenario: &Scenario) -> Rules {
    let (settings, faults) = (&world.main.settings, scenario.faults.platform);
    let is_sound_push = !world.has_had_faults.get() && scenario.config.mode != Mode::Pull;
    let leg = if faults.d1.slow > 0.0 { SLOWEST_LEG } else { LONGEST_LEG };
    let quiet = settings
        .streams
        .default
        .turns
        .quiet
        .nonzero()
        .map_or(0, |_| settings.streams.default.turns.window.0);
    Rules {
        skew: faults.skew,
        gap_timeout: settings.streams.default.gaps.timeout.0,
        widest_skip: if settings.streams.default.gaps.on_gap == Policy::Skip {
            settings.streams.default.gaps.skip_max
        } else {
            0
        },
        skips_failures: settings.streams.default.retries.on_failure == Policy::Skip,
        turn_max_messages: settings.streams.default.turns.max_messages,
        has_retention: settings.streams.default.retention.is_some(),
        line_slack: 2 * faults.skew + 4 * leg + quiet,
        longest_wait: (is_sound_push && settings.streams.default.handler.concurrency >= 32)
            .then_some(500 + quiet),
        renewed_for: if is_sound_push { settings.streams.default.turns.timeout.0 - 500 } else { 0 },
    }
}
