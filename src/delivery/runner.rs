//! A runner makes a few calls to handlers or to a gap's source, and streams back how each ended. The
//! calls are here and not in the dispatcher because an invocation may wait on only six connections.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_channel::{mpsc, oneshot};
use futures_util::stream::{self, FuturesUnordered, LocalBoxStream};
use futures_util::{FutureExt, StreamExt, future};
use serde::{Deserialize, Serialize};

use super::handling;
use super::recording::{self, CallEnd, Recorder};
use crate::gaps::repair::{self, MissingSeqs};
use crate::invocation::{Invocation, before};
use crate::memory::Room;
use crate::model::{Problem, Span, Tally, to_json};
use crate::scheduler::{Job, Recorded, Report};
use crate::turns::Attempt;

/// How long an outcome waits for those of the calls that started with it. Sent together, they cost
/// one write, and free the runner for a full load.
const GATHER_OUTCOMES: Span = Span(5);
/// A source that is slow is given no further asks after this, so that the dispatcher hears of it.
pub(super) const ASKING_TIME: Span = Span(200);

/// A request to a runner. Old and new code exchange it during a deploy.
#[derive(Serialize, Deserialize)]
pub(super) enum Command {
    /// Answered with a line for each: a [`Report`].
    Run(Vec<Job>),
    Abort(Vec<Attempt>),
    /// Answered with one line: a list of [`Asked`].
    Ask {
        wanted: Vec<MissingSeqs>,
        limit: Span,
        database: usize,
    },
}

/// A place in [`Command::Ask`]'s list, and what [`repair::ask`] gave for it.
pub(super) type Asked = (usize, Option<Tally>);

/// Lines of an answer, with the room in memory that they take.
#[derive(Default)]
struct Lines(String, Vec<Room>);

#[derive(Default)]
pub struct Runner {
    /// Dropping a call's sender aborts it.
    calls: RefCell<BTreeMap<Attempt, Option<oneshot::Sender<()>>>>,
    recorder: Rc<Recorder>,
}

impl Runner {
    /// Starts what `request` asks for. The stream ends when all of it has.
    pub fn start(
        self: &Rc<Self>,
        invocation: &Invocation,
        request: &str,
    ) -> LocalBoxStream<'static, String> {
        let (answer, lines) = mpsc::unbounded();
        match serde_json::from_str(request) {
            Ok(command) => self.obey(invocation, command, answer),
            Err(_) => invocation
                .log_problem("runner_failed", &Problem::unavailable("unreadable runner request")),
        }
        // Room is given back only when the next lines are asked for, so these have been passed on.
        let mut passing_on = Vec::new();
        let mut lines: mpsc::UnboundedReceiver<Lines> = lines;
        stream::poll_fn(move |context| {
            passing_on.clear();
            lines.poll_next_unpin(context).map(|next| {
                let Lines(text, mut rooms) = next?;
                passing_on.append(&mut rooms);
                Some(text)
            })
        })
        .boxed_local()
    }

    fn obey(
        self: &Rc<Self>,
        invocation: &Invocation,
        command: Command,
        answer: mpsc::UnboundedSender<Lines>,
    ) {
        match command {
            Command::Run(jobs) => self.start_jobs(invocation, jobs, answer),
            Command::Abort(attempts) => {
                let mut calls = self.calls.borrow_mut();
                for attempt in attempts {
                    calls.entry(attempt).and_modify(|abort| *abort = None);
                }
            }
            Command::Ask { wanted, limit, database } => {
                let asker = invocation.on(database);
                invocation.spawn(async move {
                    answer.unbounded_send(Lines::of(&ask(&asker, &wanted, limit).await)).ok();
                });
            }
        }
    }

    fn start_jobs(
        self: &Rc<Self>,
        invocation: &Invocation,
        mut jobs: Vec<Job>,
        answer: mpsc::UnboundedSender<Lines>,
    ) {
        let room = invocation.settings.calls_per_runner.saturating_sub(self.calls.borrow().len());
        for job in jobs.split_off(room.min(jobs.len())) {
            answer.unbounded_send(Lines::of(&Report::Refused(job))).ok();
        }
        let admit = |job: Job| {
            let (abort, aborted) = oneshot::channel();
            self.calls.borrow_mut().insert(job.attempt.clone(), Some(abort));
            (job, aborted)
        };
        let (jobs, runner, task) =
            (jobs.into_iter().map(admit).collect(), self.clone(), invocation.clone());
        invocation.spawn(async move { runner.run_all(&task, jobs, &answer).await });
    }

    async fn run_all(
        &self,
        invocation: &Invocation,
        jobs: Vec<(Job, oneshot::Receiver<()>)>,
        answer: &mpsc::UnboundedSender<Lines>,
    ) {
        // The jobs of one claim have one time-out, and share a timer.
        let mut deadlines = BTreeMap::new();
        let run_one = |(job, aborted): (Job, oneshot::Receiver<()>)| {
            let timer = deadlines
                .entry(job.timeout)
                .or_insert_with(|| invocation.host.sleep(job.timeout).shared());
            let (attempt, deadline) = (job.attempt.clone(), timer.clone());
            async move {
                let (invocation, call) = (&invocation.on(job.database), job.call);
                let run = handling::run(invocation, &self.recorder, job, deadline);
                let ended = before(aborted, run).await;
                let (end, room) = ended.unwrap_or((CallEnd::Recorded(Recorded::default()), None));
                self.calls.borrow_mut().remove(&attempt);
                if answer.is_closed() {
                    recording::record_orphan(invocation, &attempt, &end).await;
                }
                let report = match end {
                    CallEnd::ToRecord(outcome) => Report::Ended(call, outcome),
                    CallEnd::Recorded(recorded) => Report::Recorded(call, recorded),
                };
                Lines(Lines::of(&report).0, Vec::from_iter(room))
            }
        };
        let mut running: FuturesUnordered<_> = jobs.into_iter().map(run_one).collect();
        while let Some(mut lines) = running.next().await {
            if !running.is_empty() {
                let gather = running.by_ref().for_each(|Lines(text, rooms)| {
                    lines.0 += &text;
                    lines.1.extend(rooms);
                    future::ready(())
                });
                invocation.within(GATHER_OUTCOMES, gather).await;
            }
            answer.unbounded_send(lines).ok();
        }
    }
}

async fn ask(invocation: &Invocation, wanted: &[MissingSeqs], limit: Span) -> Vec<Asked> {
    let last_start = invocation.now() + ASKING_TIME;
    let in_time = wanted.iter().enumerate().take_while(|_| invocation.now() < last_start);
    let ask_one = async |(place, seqs)| (place, repair::ask(invocation, seqs, limit).await);
    stream::iter(in_time)
        .map(ask_one)
        .buffer_unordered(invocation.settings.calls_per_runner)
        .collect()
        .await
}

impl Lines {
    fn of(value: &impl Serialize) -> Self {
        Self(to_json(value) + "\n", Vec::new())
    }
}
