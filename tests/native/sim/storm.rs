//! The faults that are events in their own right, second by second.

use std::ops::Range;
use std::rc::Rc;

use super::history::Event;
use super::producers::TRAFFIC;
use super::scenario::Scenario;
use super::world::World;
use super::{operator, queue};

pub async fn blow(world: &Rc<World>, scenario: &Scenario) {
    let (faults, sites, start) = (world.platform(), world.sites(), world.now());
    let spell = |length: i64| -> Range<i64> {
        let from = start + world.between(0..=TRAFFIC * 2 / 3);
        from..from + length
    };
    let (outage, down) = (spell(faults.outage), world.choose(&sites).unwrap());
    let (backlog, handler_outage) =
        (spell(faults.queue_backlog), spell(scenario.faults.handlers.outage));
    let mut refusal = faults.has_refusal.then(|| spell(0).start);
    let mut deploy = scenario.later_streams.as_ref().map(|streams| (spell(0).start, streams));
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
            world.main.database.refuse(id);
        }
        if let Some((_, streams)) = deploy.take_if(|(at, _)| *at <= now) {
            world.see("the streams change");
            world.main.deploy(world, &[("INORDER_STREAMS", streams)]);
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

fn strike_objects(world: &Rc<World>) {
    let (faults, sites) = (world.platform(), world.sites());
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
}
