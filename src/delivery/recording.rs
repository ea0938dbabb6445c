//! Committing a handler's own statements, in one transaction with the end of its turn.
//!
//! They are objects that cannot leave the runner, so they cannot join the dispatcher's round. Instead,
//! the turns that end together in one runner share a batch. If that fails for any reason, each tries
//! a batch of its own, so bad SQL fails only its own turn.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_channel::oneshot;

use super::link;
use crate::conversation::state::Conversation;
use crate::conversation::{self, Change};
use crate::host::{Cause, Failure};
use crate::invocation::{Invocation, before};
use crate::log::Applied;
use crate::model::{ConversationId, News, Result, Span, Tally};
use crate::scheduler::Recorded;
use crate::store::{Batch, StoreError};
use crate::turns::{Attempt, Outcome, Settled};

/// How long a turn that has ended waits for the runner's other handlers.
const GATHER_TURNS: Span = Span(5);
const FIRST_BACKOFF: Span = Span(100);
const MAX_BACKOFF: Span = Span::seconds(5);

/// A batch that fails so often in a row, while the database takes other writes, is at fault itself. With
/// fewer, a connection that drops one call in ten would now and then have a sound turn run again.
const UNEXPLAINED_FAILURES: usize = 5;

/// What a handler in process has made of its turn.
pub struct Done {
    pub outcome: Outcome,
    pub applied: Applied,
}

/// How a call ended.
pub enum CallEnd {
    /// The dispatcher's next round settles the turn.
    ToRecord(Outcome),
    Recorded(Recorded),
}

/// One runner's turns that wait to share a batch.
#[derive(Default)]
pub struct Recorder {
    waiting: RefCell<Vec<Ended>>,
    running_handlers: Cell<usize>,
}

struct Ended {
    change: Change,
    statements: Batch,
    committed: oneshot::Sender<Recorded>,
}

/// Counts a handler as running, until this is dropped.
pub struct Running<'a>(&'a Recorder);

impl Recorder {
    pub fn note_running(&self) -> Running<'_> {
        self.running_handlers.update(|count| count + 1);
        Running(self)
    }

    /// `as_claimed` saves reading the conversation, if nothing has changed it since its claim.
    pub async fn record(
        self: &Rc<Self>,
        invocation: &Invocation,
        attempt: &Attempt,
        as_claimed: Option<Conversation>,
        done: &Done,
        deadline: impl Future<Output = ()> + Clone,
    ) -> CallEnd {
        if let Some(conversation) = as_claimed
            && let Some(Recorded { tally, is_idle }) =
                self.share(invocation, attempt, conversation, done).await
        {
            return CallEnd::Recorded(Recorded {
                tally,
                is_idle: is_idle && !done.applied.emits(),
            });
        }
        record_alone(invocation, attempt, done, deadline).await
    }

    async fn share(
        self: &Rc<Self>,
        invocation: &Invocation,
        attempt: &Attempt,
        conversation: Conversation,
        done: &Done,
    ) -> Option<Recorded> {
        let stream = invocation.settings.streams.of(&conversation.id).clone();
        let (mut change, mut statements) = (Change::new(conversation, stream), Batch::default());
        settle(invocation, attempt, done, &mut change, &mut statements).ok()?;
        let (committed, tally) = oneshot::channel();
        self.waiting.borrow_mut().push(Ended { change, statements, committed });

        let is_last = self.running_handlers.get() == 0;
        if is_last || self.waiting.borrow().len() == 1 {
            // In the background, since any one of the attempts may be aborted.
            let (recorder, task) = (self.clone(), invocation.clone());
            invocation.spawn(async move {
                if !is_last {
                    task.host.sleep(GATHER_TURNS).await;
                }
                commit_together(&task, recorder.waiting.take()).await;
            });
        }
        tally.await.ok()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running_handlers.update(|count| count - 1);
    }
}

/// Tells each of `turns` if it has committed, and otherwise drops its sender.
async fn commit_together(invocation: &Invocation, turns: Vec<Ended>) {
    let (mut changes, mut theirs, mut senders) = (Vec::new(), Vec::new(), Vec::new());
    for mut turn in turns.into_iter().filter(|turn| !turn.committed.is_canceled()) {
        // The guard is judged once, before any write, so it would pass two attempts at one turn.
        if changes.iter().all(|it: &Change| it.conversation.id != turn.change.conversation.id) {
            changes.push(turn.change);
            theirs.append(&mut turn.statements.statements);
            senders.push(turn.committed);
        }
    }
    let mut batch = Batch::default();
    let idle = conversation::save(&mut batch, invocation, &changes);
    batch.statements.append(&mut theirs);
    if let Ok(rows) = invocation.run(batch).await {
        let idle: Vec<Option<ConversationId>> = rows.all(&idle).unwrap_or_default();
        for (change, committed) in changes.iter().zip(senders) {
            change.log(invocation);
            let is_idle = idle.iter().flatten().any(|id| *id == change.conversation.id);
            committed.send(Recorded { tally: change.tally(), is_idle }).ok();
        }
    }
}

/// The handler has succeeded, so this waits out a database that is down. If the deadline comes
/// first, the lease is left to lapse.
async fn record_alone(
    invocation: &Invocation,
    attempt: &Attempt,
    done: &Done,
    deadline: impl Future<Output = ()> + Clone,
) -> CallEnd {
    let (mut backoff, mut unexplained) = (FIRST_BACKOFF, 0);
    loop {
        let error = match commit_alone(invocation, attempt, done).await {
            Ok(tally) => return CallEnd::Recorded(Recorded { tally, is_idle: false }),
            Err(error) => error,
        };
        let is_unexplained =
            matches!(error, StoreError::Unknown(_)) && invocation.try_a_write().await.is_ok();
        unexplained = if is_unexplained { unexplained + 1 } else { 0 };
        match &error {
            StoreError::Unknown(_) if unexplained < UNEXPLAINED_FAILURES => {}
            StoreError::Refused(cause) | StoreError::Unknown(cause) => {
                let kind = if error.is_too_heavy() { Cause::TooHeavy } else { Cause::Statements };
                let failure =
                    Failure::of(kind, format!("The handler's statements failed: {cause}"));
                return CallEnd::ToRecord(Outcome::Failed(failure));
            }
            _ => {}
        }
        invocation.log_problem("record_failed", &error.into());
        if before(deadline.clone(), invocation.host.sleep(backoff)).await.is_none() {
            return CallEnd::Recorded(Recorded::default());
        }
        backoff = (backoff * 2).min(MAX_BACKOFF);
    }
}

/// For when the dispatcher has gone. Recording a success here saves running the turn again.
pub async fn record_orphan(invocation: &Invocation, attempt: &Attempt, end: &CallEnd) {
    let tally = match end {
        CallEnd::ToRecord(outcome @ Outcome::Completed { .. }) => {
            let done = Done { outcome: outcome.clone(), applied: Applied::default() };
            commit_alone(invocation, attempt, &done).await.unwrap_or_default()
        }
        CallEnd::ToRecord(_) => return,
        CallEnd::Recorded(recorded) => recorded.tally,
    };
    link::wake_soon(invocation, News { tally, ..News::about(&attempt.id.conversation) });
}

async fn commit_alone(
    invocation: &Invocation,
    attempt: &Attempt,
    done: &Done,
) -> Result<Tally, StoreError> {
    let id = &attempt.id;
    let rule = async |change: &mut Change, batch: &mut Batch| {
        settle(invocation, attempt, done, change, batch)
    };
    let done =
        conversation::try_change(invocation, &id.conversation, Some(id.number), rule).await?;
    // If the rule refuses, the attempt has lost its turn and there is nothing to record.
    Ok(done.map(|((), tally)| tally).unwrap_or_default())
}

/// The statements go behind the guard of `change`, so only the attempt that wins has any effect.
fn settle(
    invocation: &Invocation,
    Attempt { id, lease }: &Attempt,
    done: &Done,
    change: &mut Change,
    batch: &mut Batch,
) -> Result<()> {
    change.require_turn(id)?;
    let (now, random) = (invocation.now(), invocation.host.random());
    if change.settle(id.number, *lease, &done.outcome, now, random)? == Settled::Now {
        done.applied.write(batch, now);
    }
    Ok(())
}
