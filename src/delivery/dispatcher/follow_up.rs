//! After a round's batch: acting on what has committed, and taking back what has not.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::errand::{Errands, Step};
use super::schedule::Chore;
use super::transaction::{ClaimRequest, Committed, Work};
use super::{Dispatcher, State};
use crate::conversation::{Change, parking};
use crate::delivery::handling::Attempt;
use crate::host::Cause;
use crate::invocation::Invocation;
use crate::log::Written;
use crate::model::ids::ConversationId;
use crate::model::problem::{Problem, Result};
use crate::model::time::Time;
use crate::store::StoreError;

/// What became of a batch that did not report success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    NotWritten,
    /// Nor would it be at another try.
    Refused,
    /// It may have committed.
    Unknown,
}

impl Dispatcher {
    /// Acts on work that has committed, in a batch that was sent at `sent`.
    pub(super) fn follow_up(
        self: &Rc<Self>,
        invocation: &Invocation,
        work: Work,
        committed: Committed,
        sent: Time,
    ) {
        let Committed { receipts, written, changes, claimed, due_work } = committed;
        let (now, mut state) = (invocation.now(), self.state());
        let withdrawn = state.settle(invocation, work.errands, &changes, sent);
        for due in due_work {
            if due.last_alert > std::mem::replace(&mut state.last_alert, due.last_alert) {
                state.schedule.alerts_are_due(now);
            }
            if let Some(at) = due.follow_up_at {
                state.schedule.due_by(Chore::FollowUps, at);
            }
            if let Some(lane) = state.lanes.named(&due.name) {
                lane.learn(due, sent);
            }
        }

        let mut jobs = Vec::new();
        for (ClaimRequest { claim, puller, .. }, turns) in work.claims.into_iter().zip(claimed) {
            if let Some(lane) = state.lanes.named(&claim.stream.name) {
                lane.note_started(turns.len(), claim.now, now);
            }
            for turn in &turns {
                turn.log(invocation);
                state.count(turn.tally, now);
            }
            match puller {
                Some((pull, _)) => state.pulls.found(pull, &claim.stream, turns),
                None => jobs.extend(
                    turns
                        .into_iter()
                        .map(|it| state.calls.open(it, &claim.stream, invocation.database)),
                ),
            }
        }
        state.count(written.tally, now);
        drop(state);
        self.launch(invocation, withdrawn, jobs);

        for (append, receipts) in work.appends.into_iter().zip(receipts) {
            let receipts = written.answer(&append.envelopes, receipts);
            append.answer.send(receipts.inspect(|it| Written::log(invocation, it))).ok();
        }
    }

    /// Deals with work that did not commit and cannot be made smaller. If SQL refuses one
    /// conversation or one append, the fault stays with that, and the round has not failed.
    pub(super) async fn give_up(
        &self,
        invocation: &Invocation,
        work: Work,
        error: StoreError,
    ) -> Result<()> {
        let refusal = match &error {
            StoreError::Refused(cause) => Some(cause.clone()),
            _ => None,
        };
        let is_full = matches!(error, StoreError::Full);
        let fate = match error {
            StoreError::Unknown(_) => Fate::Unknown,
            StoreError::Refused(_) => Fate::Refused,
            _ => Fate::NotWritten,
        };
        let problem = Problem::from(error);
        let suspect = work.errands.0.keys().next().cloned();
        let claim = work.claims.first().and_then(|it| Some((it.claim.clone(), it.room?)));
        let has_only_appends = work.has_only_appends();
        self.state().put_back(work, &problem, fate);
        if is_full {
            self.state().health.note_full(invocation.now());
        }
        if has_only_appends && (is_full || refusal.is_some()) {
            invocation.log_problem("append_refused", &problem);
            return Ok(());
        }

        let refusal = refusal.ok_or_else(|| problem.clone())?;
        let suspect = match (suspect, claim) {
            (None, Some((claim, room))) => claim.first_in_line(invocation, room).await?,
            (suspect, _) => suspect,
        };
        let id = suspect.ok_or(problem)?;
        let until = parking::park(invocation, &id, refusal).await?;
        self.state().calls.park(&id, until);
        Ok(())
    }
}

impl State {
    /// Closes the calls whose outcomes are now recorded, and returns those that are to be aborted.
    fn settle(
        &mut self,
        invocation: &Invocation,
        errands: Errands,
        changes: &[Change],
        sent: Time,
    ) -> Vec<(usize, u64)> {
        let now = invocation.now();
        for change in changes.iter().filter(|change| change.is_changed()) {
            let conversation = &change.conversation;
            change.log(invocation);
            self.count(change.tally(), now);
            if conversation.turn.is_none() {
                self.replies.changed(&conversation.id, Some(conversation.cursor), now);
            }
            for (turn, _) in
                change.effects.failures.iter().filter(|(_, cause)| *cause == Cause::Lapsed)
            {
                self.pulls.send_home(&change.stream, turn.started_at.unwrap_or(now));
            }
        }
        let by_id: BTreeMap<&ConversationId, _> =
            changes.iter().map(|it| (&it.conversation.id, it)).collect();
        let mut withdrawn = Vec::new();
        for step in errands.0.into_values().flat_map(|errand| errand.steps) {
            match step {
                Step::Record { call, .. } => self.calls.close(call),
                Step::Renew { call, attempt: Attempt { id, lease } } => {
                    let change =
                        by_id.get(&id.conversation).filter(|it| it.require_turn(&id).is_ok());
                    let is_wanted = change.is_some_and(|it| !it.is_withdrawn(id.number));
                    let has_lease =
                        change.is_some_and(|it| it.require_live(id.number, lease, sent).is_ok());
                    let runner = self.calls.renewed(call, sent, has_lease);
                    withdrawn.extend(runner.filter(|_| !is_wanted).map(|runner| (runner, call)));
                }
                Step::Flag { .. } => self.lanes.iter_mut().for_each(|lane| lane.gaps.flagged(now)),
                Step::Complete(completion) => completion.answer(),
                Step::Refund(_) | Step::ApplyDeadlines => {}
            }
        }
        self.calls.ease();
        withdrawn
    }

    /// Outcomes stay with their calls, and what is overdue is found again, so those need nothing.
    pub(super) fn put_back(&mut self, work: Work, problem: &Problem, fate: Fate) {
        for append in work.appends {
            append.answer.send(Err(problem.clone())).ok();
        }
        for step in work.errands.0.into_values().flat_map(|errand| errand.steps) {
            match step {
                Step::Refund(attempt) if fate != Fate::Refused => self.refunds.push(attempt),
                Step::Complete(completion) => completion.fail(problem.clone()),
                _ => {}
            }
        }
        for ClaimRequest { claim, room, puller } in work.claims {
            match (puller, self.lanes.named(&claim.stream.name)) {
                // A claim that may have taken turns gets one more round, to look for them.
                (Some((pull, _)), _) if fate == Fate::Unknown && room.is_some() => {
                    self.pulls.look_again(pull, claim)
                }
                (None, Some(lane)) if fate == Fate::Unknown || room.is_none() => {
                    lane.unsure = Some(claim)
                }
                _ => {}
            }
        }
    }
}
