//! Everything outside the product: the clock, chance, the network, and the record of a run.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, RangeInclusive};
use std::rc::Rc;

use fastrand::Rng;
use futures_channel::oneshot;
use serde_json::Value;

use super::database::Database;
use super::executor::{EPOCH, Executor, Process, Sleep};
use super::faults::{Faults, LONGEST_HANG, LONGEST_LEG, Link, Platform, SLOWEST_LEG};
use super::history::{Entry, Event, Label, Seq};
use super::queue::Queue;
use super::script::Script;
use super::site::{Config, Mode, Site};

pub struct World {
    pub executor: Rc<Executor>,
    pub faults: Cell<Faults>,
    /// Whether the platform has been anything but sound. Handlers' faults do not count.
    pub has_had_faults: Cell<bool>,
    pub queue: Queue,
    /// The deployment that consumes the queue and delivers.
    pub main: Rc<Site>,
    /// The one that stamps: another, if the producer runs apart.
    pub stamping: Rc<Site>,
    pub handler: Script,
    pub source: Script,
    pub shop: super::shop::Shop,
    /// The user's `onAlert`, once it is given a rule.
    pub on_alert: Script,
    pub logged_alerts: RefCell<Vec<Value>>,
    pub is_handler_down: Cell<bool>,
    /// The table of the producers that number their own messages.
    pub produced: RefCell<BTreeMap<(String, Seq), Value>>,
    /// Conversations whose turns may be unknown by the time that an attempt ends.
    pub forgetful: RefCell<BTreeSet<String>>,
    pub history: RefCell<Vec<Entry>>,
    /// The faults and outcomes that have come about.
    pub seen: RefCell<BTreeSet<String>>,
    /// Production limits that were passed, and other things that no fault excuses.
    pub breaches: RefCell<Vec<String>>,
    pub is_traced: Cell<bool>,
    last_label: Cell<Label>,
    rng: RefCell<Rng>,
    /// Clients and the network, which never die.
    outside: Rc<Process>,
}

/// Owns a world, and ends its tasks when dropped.
pub struct Sim(Rc<World>);

impl Sim {
    /// For scripted tests: a new database, and no faults.
    pub fn sound(mode: Mode, settings: &[(&'static str, &str)]) -> Self {
        Self::new(0, &Config::new(mode, settings), Database::new())
    }

    pub fn new(seed: u64, config: &Config, database: Database) -> Self {
        let main = Rc::new(Site::new(config, database, false));
        let apart = || Rc::new(Site::new(config, Database::with_journal(), true));
        Self(Rc::new(World {
            executor: Rc::default(),
            faults: Cell::default(),
            has_had_faults: Cell::new(false),
            queue: Queue::default(),
            stamping: if config.is_apart { apart() } else { main.clone() },
            main,
            handler: Script::default(),
            source: Script::default(),
            shop: Default::default(),
            on_alert: Script::default(),
            logged_alerts: RefCell::default(),
            is_handler_down: Cell::new(false),
            produced: RefCell::default(),
            forgetful: RefCell::default(),
            history: RefCell::default(),
            seen: RefCell::default(),
            breaches: RefCell::default(),
            is_traced: Cell::new(std::env::var_os("INORDER_TRACE").is_some()),
            last_label: Cell::new(0),
            rng: RefCell::new(Rng::with_seed(seed)),
            outside: Process::new(0),
        }))
    }
}

impl Deref for Sim {
    type Target = Rc<World>;

    fn deref(&self) -> &Rc<World> {
        &self.0
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.executor.shut_down();
    }
}

impl World {
    pub fn now(&self) -> i64 {
        self.executor.now()
    }

    pub fn sleep(&self, millis: i64) -> Sleep {
        self.executor.sleep(millis)
    }

    pub fn pause(&self, millis: RangeInclusive<i64>) -> Sleep {
        self.sleep(self.between(millis))
    }

    pub fn spawn(self: &Rc<Self>, task: impl AsyncFnOnce(&Rc<Self>) + 'static) {
        drop(self.start(task));
    }

    /// As [`Self::spawn`], for a task whose end can be awaited.
    pub fn start<T: 'static>(
        self: &Rc<Self>,
        task: impl AsyncFnOnce(&Rc<Self>) -> T + 'static,
    ) -> oneshot::Receiver<T> {
        let world = self.clone();
        self.executor.start(&self.outside, async move { task(&world).await })
    }

    pub fn sites(&self) -> Vec<Rc<Site>> {
        let mut sites = vec![self.main.clone(), self.stamping.clone()];
        sites.dedup_by(|one, other| Rc::ptr_eq(one, other));
        sites
    }

    pub fn platform(&self) -> Platform {
        self.faults.get().platform
    }

    pub fn between(&self, range: RangeInclusive<i64>) -> i64 {
        self.rng.borrow_mut().i64(range)
    }

    pub fn random(&self) -> u128 {
        self.rng.borrow_mut().u128(..)
    }

    pub fn chance(&self, rate: f64) -> bool {
        self.rng.borrow_mut().f64() < rate
    }

    pub fn choose<'a, T>(&self, options: &'a [T]) -> Option<&'a T> {
        self.rng.borrow_mut().choice(options)
    }

    pub fn new_label(&self) -> Label {
        self.last_label.update(|label| label + 1);
        self.last_label.get()
    }

    /// Whether the fault happens now.
    pub fn strikes(&self, fault: &str, rate: f64) -> bool {
        let is_struck = self.chance(rate);
        if is_struck {
            self.see(fault);
        }
        is_struck
    }

    pub fn see(&self, what: &str) {
        self.trace(format_args!("{what}"));
        if !self.seen.borrow().contains(what) {
            self.seen.borrow_mut().insert(what.into());
        }
    }

    pub fn record(&self, conversation: &str, event: Event) {
        self.trace(format_args!("[{conversation}] {event:?}"));
        let entry = Entry { at: self.now(), conversation: conversation.into(), event };
        self.history.borrow_mut().push(entry);
    }

    pub fn require(&self, holds: bool, breach: &str) {
        if !holds {
            self.trace(format_args!("BREACH {breach}"));
            self.breaches.borrow_mut().push(format!("at {}: {breach}", self.now() - EPOCH));
        }
    }

    pub fn trace(&self, line: std::fmt::Arguments) {
        if self.is_traced.get() {
            println!("{:>7} {line}", self.now() - EPOCH);
        }
    }

    /// A process with a clock of its own.
    pub fn new_process(&self) -> Rc<Process> {
        let skew = self.platform().skew;
        Process::new(self.between(-skew..=skew))
    }

    /// Makes a call over the network. Once sent, it goes on whatever becomes of the caller.
    pub async fn call<T: 'static>(
        self: &Rc<Self>,
        callee: &'static str,
        link: Link,
        work: impl AsyncFnOnce(&Rc<Self>) -> Result<T, String> + 'static,
    ) -> Result<T, String> {
        let strikes =
            |fault, rate| self.chance(rate) && self.strikes(&format!("{callee} {fault}"), 1.0);
        let leg = || match strikes("slow", link.slow / 2.0) {
            true => self.between(LONGEST_LEG..=SLOWEST_LEG),
            false => self.between(1..=LONGEST_LEG),
        };
        let is_hung = strikes("hangs", link.hung);
        let there = if is_hung { self.between(SLOWEST_LEG..=LONGEST_HANG) } else { leg() };
        let back = leg();
        let broken = Err("Network connection lost.".into());
        if strikes("lost", link.lost) {
            self.sleep(there).await;
            return broken;
        }
        let answer = self.start(async move |world| {
            world.sleep(there).await;
            work(world).await
        });
        if strikes("unsure", link.unsure) {
            self.pause(1..=there + back).await;
            return broken;
        }
        let answer = answer.await.unwrap_or(broken);
        self.sleep(back).await;
        answer
    }
}
