//! A single-threaded executor with a virtual clock, whose tasks belong to processes that can die.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use futures_channel::oneshot;
use futures_util::future::LocalBoxFuture;

/// 2027-01-01T00:00:00Z.
pub const EPOCH: i64 = 1_798_761_600_000;
/// More steps than this with the clock standing still are a busy loop.
const STEPS_PER_INSTANT: u32 = 200_000;
/// The task that `block_on` runs.
const MAIN: u64 = 0;

#[derive(Default)]
pub struct Executor {
    elapsed: Cell<i64>,
    last_id: Cell<u64>,
    tasks: RefCell<BTreeMap<u64, Task>>,
    woken: Arc<Mutex<VecDeque<u64>>>,
    timers: RefCell<BTreeMap<(i64, u64), Waker>>,
}

/// A Worker invocation, a Durable Object, or the world around them.
#[derive(Default)]
pub struct Process {
    /// How far its clock is ahead.
    pub skew: i64,
    is_dead: Cell<bool>,
    steps_left: Cell<Option<u32>>,
}

struct Task {
    process: Rc<Process>,
    future: LocalBoxFuture<'static, ()>,
    waker: Waker,
}

struct Wakeup(u64, Arc<Mutex<VecDeque<u64>>>);

pub struct Sleep {
    executor: Rc<Executor>,
    timer: (i64, u64),
}

impl Process {
    pub fn new(skew: i64) -> Rc<Self> {
        Rc::new(Self { skew, ..Self::default() })
    }

    pub fn is_dead(&self) -> bool {
        self.is_dead.get()
    }

    /// Lets it get past `steps` more awaits, and kills it at the next.
    pub fn doom(&self, steps: u32) {
        self.steps_left.set(Some(steps));
    }
}

impl Executor {
    pub fn now(&self) -> i64 {
        EPOCH + self.elapsed.get()
    }

    pub fn sleep(self: &Rc<Self>, millis: i64) -> Sleep {
        Sleep { executor: self.clone(), timer: (self.now() + millis.max(0), self.new_id()) }
    }

    pub fn spawn(&self, process: &Rc<Process>, task: impl Future<Output = ()> + 'static) {
        if !process.is_dead() {
            let id = self.new_id();
            let (future, waker) = (Box::pin(task), self.woken_waker(id));
            self.tasks.borrow_mut().insert(id, Task { process: process.clone(), future, waker });
        }
    }

    /// The receiver is cancelled if the process dies first. Dropping it does not stop the task.
    pub fn start<T: 'static>(
        &self,
        process: &Rc<Process>,
        task: impl Future<Output = T> + 'static,
    ) -> oneshot::Receiver<T> {
        let (output, receiver) = oneshot::channel();
        self.spawn(process, async { drop(output.send(task.await)) });
        receiver
    }

    pub fn kill(&self, process: &Rc<Process>) {
        process.is_dead.set(true);
        let is_doomed = |_: &u64, task: &mut Task| Rc::ptr_eq(&task.process, process);
        let doomed: Vec<_> = self.tasks.borrow_mut().extract_if(.., is_doomed).collect();
        drop(doomed);
    }

    /// Drops every task, and so the cycles that they hold.
    pub fn shut_down(&self) {
        drop(self.tasks.take());
    }

    pub fn block_on<T>(&self, main: impl Future<Output = T>) -> T {
        let (mut main, waker) = (pin!(main), self.woken_waker(MAIN));
        let mut steps = 0;
        loop {
            steps += 1;
            assert!(steps < STEPS_PER_INSTANT, "a task spins while the clock stands still");
            let woken = self.woken.lock().unwrap().pop_front();
            match woken {
                Some(MAIN) => match main.as_mut().poll(&mut Context::from_waker(&waker)) {
                    Poll::Ready(output) => return output,
                    Poll::Pending => {}
                },
                Some(id) => self.step(id),
                None => {
                    let next = self.timers.borrow_mut().pop_first();
                    let ((at, _), timer) = next.expect("every task waits for another");
                    if at > self.now() {
                        self.elapsed.set(at - EPOCH);
                        steps = 0;
                    }
                    timer.wake();
                }
            }
        }
    }

    fn step(&self, id: u64) {
        let Some(mut task) = self.tasks.borrow_mut().remove(&id) else { return };
        let process = task.process.clone();
        if task.future.as_mut().poll(&mut Context::from_waker(&task.waker)).is_pending() {
            self.tasks.borrow_mut().insert(id, task);
        }
        match process.steps_left.get() {
            Some(0) => self.kill(&process),
            left => process.steps_left.set(left.map(|left| left - 1)),
        }
    }

    fn woken_waker(&self, id: u64) -> Waker {
        let waker = Waker::from(Arc::new(Wakeup(id, self.woken.clone())));
        waker.wake_by_ref();
        waker
    }

    fn new_id(&self) -> u64 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.1.lock().unwrap().push_back(self.0);
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        if self.executor.now() >= self.timer.0 {
            return Poll::Ready(());
        }
        self.executor.timers.borrow_mut().insert(self.timer, context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.executor.timers.borrow_mut().remove(&self.timer);
    }
}
