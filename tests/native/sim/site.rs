//! One deployment: a Worker, its databases and its Durable Objects, entered as `src/platform` does.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use futures_channel::oneshot;

pub use super::config::*;
use super::d1::D1;
use super::database::Database;
use super::host::SimHost;
use super::objects::{Instance, Object, Objects};
use super::world::World;
use crate::config::Settings;
use crate::delivery::dispatcher::Dispatcher;
use crate::delivery::link;
use crate::invocation::{Invocation, Isolate};

/// It stands for its first database, where a test has only one.
pub struct Site {
    pub is_producer: bool,
    pub objects: Objects,
    first: Rc<D1>,
    /// By binding. Each but `DB` is made when it is first named.
    pub databases: RefCell<BTreeMap<String, Rc<D1>>>,
    pub config: RefCell<Config>,
    /// The newest last. There are two while a deploy rolls out.
    versions: RefCell<Vec<Rc<Version>>>,
}

struct Version {
    settings: Rc<Settings>,
    /// What the Worker's invocations share, so that what it remembers can go stale.
    isolate: Rc<Isolate>,
}

impl Version {
    fn new(config: &Config, is_producer: bool) -> Rc<Self> {
        Rc::new(Self { settings: Rc::new(config.read(is_producer)), isolate: Rc::default() })
    }
}

impl Deref for Site {
    type Target = D1;

    fn deref(&self) -> &D1 {
        &self.first
    }
}

impl Site {
    pub fn new(config: &Config, database: Database, is_producer: bool) -> Self {
        let (version, first) = (Version::new(config, is_producer), D1::new(database));
        version.settings.check().unwrap();
        Self {
            is_producer,
            objects: Objects::default(),
            databases: RefCell::new([("DB".into(), first.clone())].into()),
            first,
            config: RefCell::new(config.clone()),
            versions: RefCell::new(vec![version]),
        }
    }

    /// The newest.
    pub fn settings(&self) -> Rc<Settings> {
        self.versions.borrow().last().unwrap().settings.clone()
    }

    pub fn d1(&self, binding: &str) -> Rc<D1> {
        let mut databases = self.databases.borrow_mut();
        databases.entry(binding.into()).or_insert_with(|| D1::new(self.database.another())).clone()
    }

    pub fn bind(&self, binding: &str, d1: Rc<D1>) {
        self.databases.borrow_mut().insert(binding.into(), d1);
    }

    /// Changes variables, which restarts the objects. Requests under way keep the old ones.
    pub fn deploy(&self, world: &World, changes: &[(&'static str, &str)]) {
        self.start_rollout(changes);
        self.finish_rollout(world);
    }

    /// From now on, each invocation and each new object has the old variables or the new.
    pub fn start_rollout(&self, changes: &[(&'static str, &str)]) {
        let mut config = self.config.borrow_mut();
        config.variables.extend(changes.iter().map(|&(name, value)| (name, value.into())));
        self.versions.borrow_mut().push(Version::new(&config, self.is_producer));
    }

    pub fn finish_rollout(&self, world: &World) {
        let newest = self.versions.borrow_mut().pop();
        self.versions.replace(Vec::from_iter(newest));
        self.evict(world);
    }

    /// Ends every object. The dispatchers' storage and their alarms stay.
    pub fn evict(&self, world: &World) {
        let dispatchers = self.objects.seats.iter().filter_map(|seat| seat.supplant());
        for process in dispatchers.chain(self.objects.runners()) {
            world.executor.kill(&process);
        }
    }

    /// As [`Self::evict`], and no alarm rings until the next call.
    pub fn stop(&self, world: &World) {
        self.evict(world);
        self.objects.seats.iter().for_each(|seat| seat.alarms.update(|count| count + 1));
    }

    /// Runs one invocation of the Worker, which may die at any await.
    pub fn invoke<T: 'static>(
        self: &Rc<Self>,
        world: &Rc<World>,
        event: impl AsyncFnOnce(&Invocation) -> T + 'static,
    ) -> oneshot::Receiver<T> {
        self.invoke_in(world, &Instance::new(world), event)
    }

    pub fn invoke_in<T: 'static>(
        self: &Rc<Self>,
        world: &Rc<World>,
        instance: &Rc<Instance>,
        event: impl AsyncFnOnce(&Invocation) -> T + 'static,
    ) -> oneshot::Receiver<T> {
        if world.strikes("worker dies", world.platform().worker_deaths) {
            instance.process.doom(world.between(0..=6) as u32);
        }
        let version = self.any_version(world);
        let settings = version.settings.clone();
        // Otherwise a Worker remembers nothing that could go stale.
        let remembers = settings.databases.len() > 1
            || settings.streams.iter().any(|it| it.is_written_directly());
        let is_warm = remembers && world.chance(0.8);
        let isolate = if is_warm { &version.isolate } else { &instance.isolate };
        let host = SimHost::new(world, self, instance, &settings, 0);
        let invocation = Invocation::new(host, settings, isolate.clone());
        world.executor.start(&instance.process, async move { event(&invocation).await })
    }

    /// What a cron trigger does, and an isolate's first request.
    pub async fn ping(self: &Rc<Self>, world: &Rc<World>) {
        self.invoke(world, link::ping_or_log).await.ok();
    }

    pub fn enter<M>(
        self: &Rc<Self>,
        world: &Rc<World>,
        object: &Object<M>,
        database: usize,
    ) -> Invocation {
        let Object { instance, settings, .. } = object;
        let host = SimHost::new(world, self, instance, settings, database);
        Invocation::new(host, settings.clone(), instance.isolate.clone())
    }

    /// What an object that starts now is given.
    pub fn object_settings(&self, world: &World) -> Rc<Settings> {
        self.any_version(world).settings.clone()
    }

    pub fn dispatcher(&self, world: &World, database: usize) -> Rc<Object<Dispatcher>> {
        self.objects.seats[database].dispatcher(world, self.object_settings(world))
    }

    /// `at` is by the true clock.
    pub fn set_alarm(self: &Rc<Self>, world: &Rc<World>, database: usize, at: i64) {
        let alarms = &self.objects.seats[database].alarms;
        alarms.update(|count| count + 1);
        let (site, this_alarm, faults) = (self.clone(), alarms.get(), world.platform());
        if world.strikes("alarm lost", faults.lost_alarms) {
            return;
        }
        let lateness = if world.strikes("alarm late", faults.late_alarms) { 60_000 } else { 2 };
        let rung = world.sleep(at - world.now() + world.between(0..=lateness));
        world.spawn(async move |world| {
            rung.await;
            if site.objects.seats[database].alarms.get() == this_alarm {
                let dispatcher = site.dispatcher(world, database);
                dispatcher.machine.alarm(&site.enter(world, &dispatcher, database));
            }
        });
    }

    fn any_version(&self, world: &World) -> Rc<Version> {
        match &self.versions.borrow()[..] {
            [only] => only.clone(),
            several => world.choose(several).unwrap().clone(),
        }
    }
}
