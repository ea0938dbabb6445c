//! The faults that are events in their own right, second by second.

use std::ops::Range;
use std::rc::Rc;

use super::history::Event;
use super::producers::TRAFFIC;
use super::scenario::{DATABASES, Scenario};
use super::world::World;
use super::{operator, queue};

pub async fn blow(world: &Rc<World>, scenario: &Scenario) {
    let (faults, sites, start) = (world.platform(), world.sites(), world.now());
    let spell = |length: i64| -> Range<i64> {
        let from = start + world.between(0..=TRAFFIC * 2 / 3);
        from..from + length
    };
    let bindings = scenario.configs().pop().unwrap().settings().databases;
    let down = world.choose(&sites).unwrap().d1(world.choose(&bindings).unwrap());
    let outage = spell(faults.outage);
    let (backlog, handler_outage) =
        (spell(faults.queue_backlog), spell(scenario.faults.handlers.outage));
    let mut refusal = faults.has_refusal.then(|| spell(0).start);
    if !scenario.changes.is_empty() {
        let (changes, rollout) =
            (scenario.changes.clone(), spell(*world.choose(&[0, 10_000]).unwrap()));
        world.spawn(async move |world| deploy(world, &changes, rollout).await);
    }
    let end = outage.end.max(handler_outage.end).max(start + TRAFFIC) + world.between(0..=10_000);

    while world.now() < end {
        world.pause(1..=2_000).await;
        let now = world.now();
        down.is_down.set(outage.contains(&now));
        if down.is_down.get() && now > outage.start + 120_000 {
            world.see("D1 is down for minutes");
        }
        world.queue.lag.set(if backlog.contains(&now) { queue::LONGEST_DELAY } else { 0 });
        world.is_handler_down.set(handler_outage.contains(&now));
        if refusal.take_if(|at| *at <= now).is_some() {
            let (id, _) = scenario.conversations[0];
            world.record(id, Event::Refused);
            DATABASES.iter().for_each(|binding| world.main.d1(binding).database.refuse(id));
        }
        strike_objects(world);
        if world.chance(scenario.meddling) && !down.is_down.get() {
            let &(id, kind) = world.choose(&scenario.conversations).unwrap();
            world.spawn(async move |world| operator::meddle(world, id, kind).await);
        }
    }
    down.is_down.set(false);
    world.queue.lag.set(0);
    world.is_handler_down.set(false);
}

async fn deploy(world: &Rc<World>, changes: &[(&'static str, String)], rollout: Range<i64>) {
    world.sleep(rollout.start - world.now()).await;
    for (name, _) in changes {
        world.see(if *name == "INORDER_STREAMS" {
            "the streams change"
        } else {
            "the databases grow"
        });
    }
    let changes = Vec::from_iter(changes.iter().map(|(name, value)| (*name, &**value)));
    world.sites().iter().for_each(|site| site.start_rollout(&changes));
    if !rollout.is_empty() {
        world.see("a rollout has two versions");
        world.sleep(rollout.end - rollout.start).await;
    }
    world.sites().iter().for_each(|site| site.finish_rollout(world));
}

pub fn strike_objects(world: &Rc<World>) {
    let (faults, sites) = (world.platform(), world.sites());
    let site = world.choose(&sites).unwrap();
    let database = world.between(1..=site.settings().databases.len() as i64) as usize - 1;
    if world.strikes("dispatcher dies", faults.object_deaths) {
        site.dispatcher(world, database).instance.process.doom(world.between(0..=12) as u32);
    }
    if let Some(runner) = world.choose(&site.objects.runners())
        && world.strikes("runner dies", faults.object_deaths)
    {
        runner.doom(world.between(0..=4) as u32);
    }
    if world.strikes("two dispatchers", faults.second_dispatchers)
        && let Some(old) = site.objects.seats[database].supplant()
    {
        world.spawn(async move |world| {
            world.pause(0..=15_000).await;
            world.executor.kill(&old);
        });
    }
}
