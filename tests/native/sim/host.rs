//! The product's `Host`, for one invocation. It holds the product to Cloudflare's limits.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::history::{Event, Write};
use super::http::text;
use super::objects::{Instance, Seat};
use super::script::Reaction;
use super::site::{ALERT_URL, SOURCE_URL, Site};
use super::world::World;
use super::{handlers, queue, source};
use crate::config::{Level, Settings, Target};
use crate::host::{Answer, Call, Chunks, Failure, Handled, Host, OwnCode, Post, Unanswered};
use crate::model::{Seq, SeqRange, Span, Time};
use crate::store::{Rows, Statement, Store, StoreError};

/// A batch counts as one.
const QUERIES_PER_INVOCATION: usize = 1_000;
const CALLS_PER_RUNNER: usize = 5;
/// A sweep takes about ten. A loop that never waits would send well over a hundred.
const FRUITLESS_BATCHES_PER_SECOND: u32 = 70;
const LOG_EVENTS: &str = include_str!("../../../docs/monitoring.md");

#[derive(Clone)]
pub struct SimHost {
    world: Rc<World>,
    site: Rc<Site>,
    instance: Rc<Instance>,
    settings: Rc<Settings>,
    database: usize,
    queries: Rc<Cell<usize>>,
}

/// Counts a call to a handler or a gap source until it ends or is dropped.
struct OpenCall<'a>(&'a Instance);

impl SimHost {
    pub fn new(
        world: &Rc<World>,
        site: &Rc<Site>,
        instance: &Rc<Instance>,
        settings: &Rc<Settings>,
        database: usize,
    ) -> Rc<Self> {
        let (world, site, instance) = (world.clone(), site.clone(), instance.clone());
        instance.fruitless.take();
        Rc::new(Self {
            world,
            site,
            instance,
            settings: settings.clone(),
            database,
            queries: Rc::default(),
        })
    }

    fn seat(&self) -> &Seat {
        &self.site.objects.seats[self.database]
    }

    /// Tells the checker what a transaction wrote.
    fn record(&self, writes: Vec<(String, Write)>) {
        let mut by_conversation = BTreeMap::<_, Vec<_>>::new();
        for (name, write) in writes {
            match write {
                Write::Stream(_) | Write::Begun if self.site.is_producer => {}
                Write::Stream(state) => {
                    self.world.record(&name, Event::Stream(self.database, state))
                }
                Write::Begun => self.world.record(&name, Event::Begun(self.database)),
                write => by_conversation.entry(name).or_default().push(write),
            }
        }
        let event = if self.site.is_producer { Event::CommittedApart } else { Event::Committed };
        by_conversation.into_iter().for_each(|(id, writes)| self.world.record(&id, event(writes)));
    }

    fn count_batch(&self) {
        let world = &self.world;
        self.queries.update(|count| count + 1);
        let is_allowed = self.queries.get() <= QUERIES_PER_INVOCATION;
        world.require(is_allowed, "over 1,000 queries in one invocation");

        let (since, count) = self.instance.fruitless.get();
        let is_recent = world.now() < since + 1_000;
        self.instance.fruitless.set(if is_recent { (since, count + 1) } else { (world.now(), 1) });
        world.require(count != FRUITLESS_BATCHES_PER_SECOND, "the dispatcher spins");
    }

    fn open_call(&self) -> OpenCall<'_> {
        let (world, calls) = (&self.world, &self.instance.handler_calls);
        calls.update(|count| count + 1);
        world.require(calls.get() <= CALLS_PER_RUNNER, "over five calls in one object");
        OpenCall(&self.instance)
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.0.handler_calls.update(|count| count - 1);
    }
}

impl Store for SimHost {
    fn batch<'a>(
        &'a self,
        statements: &'a [Statement],
    ) -> LocalBoxFuture<'a, Result<Rows, StoreError>> {
        self.count_batch();
        let Some(binding) = self.settings.databases.get(self.database).cloned() else {
            return Box::pin(async { Err(StoreError::Unbound("No binding.".into())) });
        };
        let (host, sent) = (self.clone(), statements.to_vec());
        let call = self.world.call("D1", self.world.platform().d1, async move |world| {
            let d1 = host.site.d1(&binding);
            let (rows, has_written) = d1.run(world, &binding, &sent).await?;
            if has_written {
                host.instance.fruitless.take();
                host.record(d1.database.take_writes());
            }
            Ok(rows)
        });
        Box::pin(async { call.await.map_err(|message| StoreError::new(message, statements)) })
    }
}

impl Host for SimHost {
    fn database(&self) -> usize {
        self.database
    }

    fn on_database(&self, database: usize) -> Rc<dyn Host> {
        Rc::new(Self { database, ..self.clone() })
    }

    fn worker_id(&self) -> Option<String> {
        self.site.config.borrow().worker_id.map(String::from)
    }

    fn now(&self) -> Time {
        Time(self.world.now() + self.instance.process.skew)
    }

    fn random(&self) -> u128 {
        self.world.random()
    }

    fn sleep(&self, span: Span) -> LocalBoxFuture<'static, ()> {
        Box::pin(self.world.sleep(span.0))
    }

    fn spawn(&self, task: LocalBoxFuture<'static, ()>) {
        self.world.executor.spawn(&self.instance.process, task);
    }

    fn log(&self, _: Level, line: &str) {
        let world = &self.world;
        world.trace(format_args!("log {line}"));
        let event = serde_json::from_str::<Value>(line).unwrap()["event"].take();
        if world.seen.borrow_mut().insert(format!("log: {}", text(&event))) {
            let is_documented = LOG_EVENTS.contains(&format!("`{}`", text(&event)));
            world
                .require(is_documented, &format!("docs/monitoring.md lacks the log event {event}"));
        }
        if event == "alert" {
            return world.logged_alerts.borrow_mut().push(serde_json::from_str(line).unwrap());
        }
        // Small bounds turn requests away even where all is sound.
        let is_error = line.contains(r#""level":"error""#) && !line.contains("turned away");
        let is_about_a_bad_source = line.contains("The source may be a producer")
            && ["source hangs", "source fails"].iter().any(|&it| world.seen.borrow().contains(it));
        let has_a_cause = world.has_had_faults.get() || is_about_a_bad_source;
        world.require(!line.contains("unreadable") && (!is_error || has_a_cause), line);
    }

    fn span(&self, _: &str, _: &serde_json::Value) -> Box<dyn std::any::Any> {
        Box::new(())
    }

    fn send_to_queue<'a>(&'a self, messages: &'a [String]) -> Call<'a, ()> {
        let (world, sizes) = (&self.world, messages.iter().map(|message| message.len() + 100));
        let fits = sizes.clone().all(|size| size <= 128_000) && sizes.sum::<usize>() <= 256_000;
        world.require(fits && messages.len() <= 100, "a send is too large for the queue");
        let messages = messages.to_vec();
        Box::pin(world.call("send", world.platform().queue_sends, async |world| {
            messages.into_iter().for_each(|text| queue::send(world, text));
            Ok(())
        }))
    }

    fn post(&self, post: Post) -> Call<'_, Answer> {
        Box::pin(async move {
            let world = &self.world;
            let is_for_source = match &post.target {
                Target::Url(url) if url == ALERT_URL => {
                    world.see("alerts are posted");
                    world.pause(1..=50).await;
                    return Reaction::ok().into_answer();
                }
                Target::Url(url) => url == SOURCE_URL,
                Target::Binding { name, .. } => name == "GAP_SOURCE",
            };
            let _call = self.open_call();
            match is_for_source {
                true if world.source.is_set() => world.source.answer(world, post).await,
                true => source::answer(world, post).await,
                false if world.handler.is_set() => world.handler.answer(world, post).await,
                false => handlers::webhook(world, post).await,
            }
        })
    }

    fn own_code(&self) -> Option<&dyn OwnCode> {
        Some(self)
    }

    fn oldest_in_queue(&self) -> Call<'_, Option<Time>> {
        Box::pin(queue::oldest(&self.world))
    }

    fn remember(&self, time: Time) -> Call<'_, ()> {
        if self.seat().is_taken_by(&self.instance) {
            self.seat().remembered.set(Some(time));
        }
        Box::pin(async { Ok(()) })
    }

    fn recall(&self) -> Call<'_, Option<Time>> {
        Box::pin(async { Ok(self.seat().remembered.get()) })
    }

    fn call_dispatcher(&self, request: String) -> LocalBoxFuture<'_, Result<String, Unanswered>> {
        let (site, database) = (self.site.clone(), self.database);
        let call =
            self.world.call("dispatcher", self.world.platform().objects, async move |world| {
                let object = site.dispatcher(world, database);
                let (invocation, dispatcher) =
                    (site.enter(world, &object, database), object.machine.clone());
                let handle = async move { dispatcher.handle(&invocation, &request).await };
                let answer = world.executor.start(&object.instance.process, handle);
                answer.await.map_err(|_| "The Durable Object was reset.".to_owned())
            });
        Box::pin(async move {
            self.instance.heard_by.borrow_mut().insert(database, false);
            let answer = call.await.map_err(Unanswered::Lost)?;
            self.instance.heard_by.borrow_mut().insert(database, answer.starts_with(r#"{"Ok""#));
            Ok(answer)
        })
    }

    fn call_runner(&self, runner: String, request: String) -> Call<'_, Chunks> {
        let site = self.site.clone();
        Box::pin(self.world.call("runner", self.world.platform().objects, async move |world| {
            let runner = site.objects.runner(world, runner, site.object_settings(world));
            let lines = runner.machine.start(&site.enter(world, &runner, 0), &request);
            let world = world.clone();
            Ok(lines.flat_map(move |line| in_pieces(&world, line)).boxed_local())
        }))
    }

    fn set_alarm(&self, at: Time) {
        self.world.trace(format_args!("alarm in {} ms", (at - self.now()).0));
        if self.seat().is_taken_by(&self.instance) {
            self.site.set_alarm(&self.world, self.database, at.0 - self.instance.process.skew);
        }
    }
}

impl OwnCode for SimHost {
    fn apply(&self, stream: &str, event: &crate::host::Event) -> Result<Handled, String> {
        let body = serde_json::from_str(event.body.as_str()).unwrap();
        self.world.shop.apply(stream, event.key, &body, event.is_stale)
    }

    fn reset(&self, stream: &str, key: &str, _: &str) -> Result<Handled, String> {
        Ok(self.world.shop.reset(stream, key))
    }

    fn fetch_missing(&self, _: &str, _: &str, _: SeqRange) -> Call<'_, String> {
        unreachable!("sources are posted to")
    }

    fn start_after(&self, _: &str, key: &str) -> Call<'_, Option<Seq>> {
        let answer = self.world.shop.start_after(key);
        Box::pin(async {
            self.world.pause(1..=5).await;
            answer
        })
    }

    fn locate(&self, _: &str, _: &str) -> Result<String, String> {
        unreachable!("keys are found by paths")
    }

    fn on_alert(&self, alert: String) -> Call<'_, ()> {
        Box::pin(async move {
            let (world, alert) = (&self.world, serde_json::from_str(&alert).unwrap());
            let reaction =
                world.on_alert.react(world, Target::Url(String::new()), Vec::new(), alert).await;
            reaction.is_success().then_some(()).ok_or_else(|| "it threw".into())
        })
    }

    fn handle(&self, stream: &str, turn: String) -> LocalBoxFuture<'_, Result<Handled, Failure>> {
        let is_the_shops = self.site.config.borrow().code.contains_key(stream);
        Box::pin(async move {
            let _call = self.open_call();
            if is_the_shops {
                self.world.pause(0..=20).await;
                return self.world.shop.handle(&serde_json::from_str(&turn).unwrap());
            }
            match self.world.handler.is_set() {
                true => self.world.handler.handle(&self.world, &self.instance, &turn).await,
                false => handlers::rust(&self.world, &turn).await,
            }
        })
    }
}

/// A stream keeps no boundaries, and can break in the middle of a line.
fn in_pieces(world: &Rc<World>, line: String) -> Chunks {
    if line.contains("Refused") {
        world.see("a runner is full");
    }
    let mut head = line.into_bytes();
    let tail = head.split_off(world.between(0..=head.len() as i64) as usize);
    let tail = match world.strikes("stream breaks", world.platform().objects.lost) {
        true => Err("Network connection lost.".into()),
        false => Ok(tail),
    };
    let world = world.clone();
    let arrive = move |piece| {
        let delay = world.pause(0..=2);
        async {
            delay.await;
            piece
        }
    };
    stream::iter([Ok(head), tail]).then(arrive).boxed_local()
}
