//! One deployment: a Worker, its database and its Durable Objects, entered as `src/platform` does.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_channel::oneshot;

use super::database::Database;
use super::executor::Process;
use super::host::SimHost;
use super::world::World;
use crate::config::{Delivery, Deployment, Settings, StreamCode};
use crate::delivery::dispatcher::Dispatcher;
use crate::delivery::link;
use crate::delivery::runner::Runner;
use crate::invocation::{Invocation, Isolate};
use crate::model::limits::Bounds;
use crate::model::time::Time;

pub const TOKEN: &str = "admin";
pub const ALERT_URL: &str = "https://alerts.example/";
pub const SOURCE_URL: &str = "https://source.example/";
/// A service binding that every deployment has, for a stream to name.
pub const SPARE_BINDING: &str = "SPARE_HANDLER";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Webhook,
    Binding,
    Rust,
    Pull,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub is_apart: bool,
    /// Whether the binding `GAP_SOURCE` leads to the producer that runs apart.
    pub asks_producer: bool,
    pub variables: BTreeMap<&'static str, String>,
    pub bounds: Bounds,
}

pub struct Site {
    pub database: Database,
    pub is_producer: bool,
    pub is_down: Cell<bool>,
    /// Batches that would write fail, and those that only read do not.
    pub are_writes_failing: Cell<bool>,
    /// Round trips to D1.
    pub batches: Cell<usize>,
    /// What the dispatcher has stored.
    pub remembered: Cell<Option<Time>>,
    /// For scripted races: the next batch whose SQL has this text is held up on its way this long.
    pub hold: Cell<Option<(&'static str, i64)>>,
    config: RefCell<Config>,
    /// As the Durable Objects read them, and as the Worker does. It knows of no Rust handler.
    settings: RefCell<[Rc<Settings>; 2]>,
    dispatcher: RefCell<Option<Rc<Object<Dispatcher>>>>,
    runners: RefCell<BTreeMap<String, Rc<Object<Runner>>>>,
    /// Counts the times that the alarm was set. Only the last one rings.
    alarms: Cell<u64>,
}

pub struct Object<M> {
    pub machine: Rc<M>,
    pub instance: Rc<Instance>,
}

/// A process of the product, with what is counted of it.
#[derive(Default)]
pub struct Instance {
    pub process: Rc<Process>,
    pub isolate: Rc<Isolate>,
    pub handler_calls: Cell<usize>,
    /// Whether the dispatcher has taken its latest call.
    pub was_heard: Cell<bool>,
    /// Since when, and how many, batches have been sent with nothing asked and nothing written.
    pub fruitless: Cell<(i64, u32)>,
}

/// What a deployment has besides its variables.
#[derive(Clone, Copy, Default)]
pub struct Handlers {
    pub rust: bool,
    pub binding: bool,
    pub producer: bool,
}

impl Deployment for Handlers {
    fn has_binding(&self, name: &str) -> bool {
        match name {
            "HANDLER" => self.binding,
            "GAP_SOURCE" => self.producer,
            _ => name == SPARE_BINDING,
        }
    }

    fn code_for(&self, _: &str) -> StreamCode {
        StreamCode { handler: self.rust.then_some(Delivery::Rust), ..StreamCode::default() }
    }
}

impl Config {
    /// One Worker, with no canary.
    pub fn new(mode: Mode, settings: &[(&'static str, &str)]) -> Self {
        let settings = [("CANARY_INTERVAL", "0")].iter().chain(settings);
        let variables = settings.map(|&(name, value)| (name, value.into())).collect();
        Self { mode, is_apart: false, asks_producer: false, variables, bounds: Bounds::default() }
    }

    /// As the Durable Objects of the deployment that delivers read them.
    pub fn settings(&self) -> Settings {
        self.read(false, true)
    }

    fn read(&self, is_producer: bool, is_object: bool) -> Settings {
        let variable = |name: &str| match name {
            _ if self.variables.contains_key(name) => self.variables.get(name).cloned(),
            "API_TOKEN" => Some(TOKEN.into()),
            "SIGNING_SECRET" => Some("whsec_c2ltdWxhdGlvbg==".into()),
            "ROLE" if is_producer => Some("producer".into()),
            "HANDLER_URL" if self.mode == Mode::Webhook => Some("https://handler.example/".into()),
            _ => None,
        };
        let deployment = Handlers {
            rust: is_object && self.mode == Mode::Rust,
            binding: self.mode == Mode::Binding,
            producer: self.asks_producer && !is_producer,
        };
        Settings { bounds: self.bounds, ..Settings::read(&variable, &deployment) }
    }

    fn read_both(&self, is_producer: bool) -> [Rc<Settings>; 2] {
        [true, false].map(|is_object| Rc::new(self.read(is_producer, is_object)))
    }
}

impl Site {
    pub fn new(config: &Config, database: Database, is_producer: bool) -> Self {
        let settings = config.read_both(is_producer);
        settings[0].check().unwrap();
        Self {
            database,
            is_producer,
            is_down: Cell::new(false),
            are_writes_failing: Cell::new(false),
            batches: Cell::new(0),
            remembered: Cell::default(),
            hold: Cell::new(None),
            config: RefCell::new(config.clone()),
            settings: RefCell::new(settings),
            dispatcher: RefCell::default(),
            runners: RefCell::default(),
            alarms: Cell::new(0),
        }
    }

    pub fn settings(&self) -> Rc<Settings> {
        self.settings.borrow()[0].clone()
    }

    /// Changes variables, which restarts the objects. Requests under way keep the old ones.
    pub fn deploy(&self, world: &World, changes: &[(&'static str, &str)]) {
        let mut config = self.config.borrow_mut();
        config.variables.extend(changes.iter().map(|&(name, value)| (name, value.into())));
        self.settings.replace(config.read_both(self.is_producer));
        self.evict(world);
    }

    /// Ends every object. The dispatcher's storage and its alarm stay.
    pub fn evict(&self, world: &World) {
        let runners = self.runners().into_iter().map(|runner| runner.process.clone());
        for process in runners.chain(self.supplant_dispatcher()) {
            world.executor.kill(&process);
        }
    }

    /// As [`Self::evict`], and no alarm rings until the next call.
    pub fn stop(&self, world: &World) {
        self.evict(world);
        self.alarms.update(|count| count + 1);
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
        let (host, settings) =
            (SimHost::new(world, self, instance), self.settings.borrow()[1].clone());
        let invocation = Invocation::new(host, settings, instance.isolate.clone());
        world.executor.start(&instance.process, async move { event(&invocation).await })
    }

    /// What a cron trigger does, and an isolate's first request.
    pub async fn ping(self: &Rc<Self>, world: &Rc<World>) {
        self.invoke(world, link::ping_or_log).await.ok();
    }

    pub fn enter(self: &Rc<Self>, world: &Rc<World>, instance: &Rc<Instance>) -> Invocation {
        Invocation::new(
            SimHost::new(world, self, instance),
            self.settings(),
            instance.isolate.clone(),
        )
    }

    pub fn dispatcher(&self, world: &World) -> Rc<Object<Dispatcher>> {
        let alive = self.dispatcher.take().filter(|it| !it.instance.process.is_dead());
        self.dispatcher.borrow_mut().insert(alive.unwrap_or_else(|| Object::new(world))).clone()
    }

    pub fn runner(&self, world: &World, name: String) -> Rc<Object<Runner>> {
        let mut runners = self.runners.borrow_mut();
        runners.retain(|_, runner| !runner.instance.process.is_dead());
        runners.entry(name).or_insert_with(|| Object::new(world)).clone()
    }

    pub fn runners(&self) -> Vec<Rc<Instance>> {
        self.runners.borrow().values().map(|runner| runner.instance.clone()).collect()
    }

    /// Leaves the dispatcher running, while calls and the alarm go to a new one.
    pub fn supplant_dispatcher(&self) -> Option<Rc<Process>> {
        self.dispatcher.take().map(|old| old.instance.process.clone())
    }

    /// A dispatcher that has been supplanted has lost its storage.
    pub fn is_dispatcher(&self, caller: &Rc<Instance>) -> bool {
        self.dispatcher.borrow().as_ref().is_some_and(|it| Rc::ptr_eq(&it.instance, caller))
    }

    /// `at` is by the caller's clock.
    pub fn set_alarm(self: &Rc<Self>, world: &Rc<World>, caller: &Rc<Instance>, at: i64) {
        if !self.is_dispatcher(caller) {
            return;
        }
        self.alarms.update(|count| count + 1);
        let (site, this_alarm, faults) = (self.clone(), self.alarms.get(), world.platform());
        if world.strikes("alarm lost", faults.lost_alarms) {
            return;
        }
        let lateness = if world.strikes("alarm late", faults.late_alarms) { 60_000 } else { 2 };
        let rung =
            world.sleep(at - caller.process.skew - world.now() + world.between(0..=lateness));
        world.spawn(async move |world| {
            rung.await;
            if site.alarms.get() == this_alarm {
                let dispatcher = site.dispatcher(world);
                dispatcher.machine.alarm(&site.enter(world, &dispatcher.instance));
            }
        });
    }
}

impl<M: Default> Object<M> {
    fn new(world: &World) -> Rc<Self> {
        Rc::new(Self { machine: Rc::default(), instance: Instance::new(world) })
    }
}

impl Instance {
    pub fn new(world: &World) -> Rc<Self> {
        Rc::new(Self { process: world.new_process(), ..Self::default() })
    }
}
