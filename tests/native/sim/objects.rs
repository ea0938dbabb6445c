//! A deployment's Durable Objects: a dispatcher for each database, and the runners.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::executor::Process;
use super::world::World;
use crate::config::Settings;
use crate::delivery::dispatcher::Dispatcher;
use crate::delivery::runner::Runner;
use crate::invocation::Isolate;
use crate::model::Time;

#[derive(Default)]
pub struct Objects {
    /// By database. No test has more.
    pub seats: [Seat; 5],
    runners: RefCell<BTreeMap<String, Rc<Object<Runner>>>>,
}

/// The place of one dispatcher, with what outlives it.
#[derive(Default)]
pub struct Seat {
    pub remembered: Cell<Option<Time>>,
    /// Counts the times that the alarm was set. Only the last one rings.
    pub alarms: Cell<u64>,
    dispatcher: RefCell<Option<Rc<Object<Dispatcher>>>>,
}

pub struct Object<M> {
    pub machine: Rc<M>,
    pub instance: Rc<Instance>,
    /// Those of the version that it started under.
    pub settings: Rc<Settings>,
}

/// A process of the product, with what is counted of it.
#[derive(Default)]
pub struct Instance {
    pub process: Rc<Process>,
    pub isolate: Rc<Isolate>,
    pub handler_calls: Cell<usize>,
    /// For each dispatcher that it has called, whether that took its latest call.
    pub heard_by: RefCell<BTreeMap<usize, bool>>,
    /// Since when, and how many, batches have been sent with nothing asked and nothing written.
    pub fruitless: Cell<(i64, u32)>,
}

impl Objects {
    pub fn runner(
        &self,
        world: &World,
        name: String,
        settings: Rc<Settings>,
    ) -> Rc<Object<Runner>> {
        let mut runners = self.runners.borrow_mut();
        runners.retain(|_, runner| !runner.instance.process.is_dead());
        runners.entry(name).or_insert_with(|| Object::new(world, settings)).clone()
    }

    pub fn runners(&self) -> Vec<Rc<Process>> {
        self.runners.borrow().values().map(|runner| runner.instance.process.clone()).collect()
    }
}

impl Seat {
    /// Starts one, with these settings, if none is alive.
    pub fn dispatcher(&self, world: &World, settings: Rc<Settings>) -> Rc<Object<Dispatcher>> {
        let alive = self.dispatcher.take().filter(|it| !it.instance.process.is_dead());
        let object = alive.unwrap_or_else(|| Object::new(world, settings));
        self.dispatcher.borrow_mut().insert(object).clone()
    }

    /// Leaves the dispatcher running, while calls and the alarm go to a new one.
    pub fn supplant(&self) -> Option<Rc<Process>> {
        self.dispatcher.take().map(|old| old.instance.process.clone())
    }

    /// A dispatcher that has been supplanted has lost its storage.
    pub fn is_taken_by(&self, caller: &Rc<Instance>) -> bool {
        self.dispatcher.borrow().as_ref().is_some_and(|it| Rc::ptr_eq(&it.instance, caller))
    }
}

impl<M: Default> Object<M> {
    fn new(world: &World, settings: Rc<Settings>) -> Rc<Self> {
        Rc::new(Self { machine: Rc::default(), instance: Instance::new(world), settings })
    }
}

impl Instance {
    pub fn new(world: &World) -> Rc<Self> {
        Rc::new(Self { process: world.new_process(), ..Self::default() })
    }

    pub fn was_heard(&self) -> bool {
        self.heard_by.borrow().values().min() == Some(&true)
    }
}
