//! After a round's batch: acting on what has committed, and taking back what has not.

use std::collections::BTreeMap;

use super::{ClaimRequest, Committed, Scheduler, Step, Steps, Work};
use crate::conversation::Change;
use crate::host::Cause;
use crate::model::{Problem, Time};
use crate::turns::Attempt;
use crate::upkeep::Service;

/// What became of a batch that did not report success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    NotWritten,
    /// Nor would it be at another try.
    Refused,
    /// It may have committed.
    Unknown,
}

impl Scheduler {
    /// Acts on work that has committed, in a batch that was sent at `sent`.
    pub(super) fn act_on_commit(
        &mut self,
        work: Work,
        committed: Committed,
        sent: Time,
        now: Time,
    ) {
        let Committed { receipts, tally, changes, claimed, due_work } = committed;
        self.count(tally, now);
        self.note_changes(&changes, now);
        let aborts = self.end_steps(work.steps, &changes, sent, now);
        for due in due_work {
            if due.last_alert > std::mem::replace(&mut self.last_alert, due.last_alert) {
                self.agenda.alerts_are_due();
            }
            // Each round finds the follow-ups that could not be sent, and must not hurry their next try.
            if let Some(at) =
                due.follow_up_at.filter(|_| !self.agenda.has_failed(Service::FollowUps))
            {
                self.agenda.due_by(Service::FollowUps, at);
            }
            if let Some(lane) = self.lanes.named(&due.name) {
                lane.learn(due, sent);
            }
        }

        let mut jobs = Vec::new();
        for (ClaimRequest { claim, puller, .. }, turns) in work.claims.into_iter().zip(claimed) {
            if let Some(lane) = self.lanes.named(&claim.stream.name) {
                lane.note_started(turns.len(), claim.now, now);
            }
            turns.iter().for_each(|turn| self.count(turn.tally, now));
            let open = |turn| self.calls.open(turn, &claim.stream, self.database);
            match puller {
                Some((pull, _)) => self.pulls.found(pull, &claim.stream, turns),
                None => jobs.extend(turns.into_iter().map(open)),
            }
        }
        self.launch(aborts, jobs, now);

        for (append, receipts) in work.appends.into_iter().zip(receipts) {
            append.answer.send(receipts).ok();
        }
    }

    fn note_changes(&mut self, changes: &[Change], now: Time) {
        for change in changes.iter().filter(|change| change.is_changed()) {
            let conversation = &change.conversation;
            self.count(change.tally(), now);
            if conversation.turn.is_none() {
                self.replies.changed(&conversation.id, Some(conversation.cursor), now);
            }
            for (turn, _) in change.effects.failures.iter().filter(|it| it.1 == Cause::Lapsed) {
                self.pulls.drop_watchers(&change.stream, turn.started_at.unwrap_or(now));
            }
        }
    }

    /// Closes the calls that are now settled. Returns those that are to be aborted, by their runners.
    fn end_steps(
        &mut self,
        steps: Steps,
        changes: &[Change],
        sent: Time,
        now: Time,
    ) -> BTreeMap<usize, Vec<Attempt>> {
        let by_id: BTreeMap<_, _> = changes.iter().map(|it| (&it.conversation.id, it)).collect();
        let mut aborts = BTreeMap::<_, Vec<_>>::new();
        for step in steps.into_list() {
            match step {
                Step::Settle { call, .. } => self.calls.close(call),
                Step::Renew { call, attempt } => {
                    let Attempt { id, lease } = &attempt;
                    let change =
                        by_id.get(&id.conversation).filter(|it| it.require_turn(id).is_ok());
                    let is_wanted = change.is_some_and(|it| !it.is_withdrawn(id.number));
                    let has_lease =
                        change.is_some_and(|it| it.require_live(id.number, *lease, sent).is_ok());
                    if let Some(runner) =
                        self.calls.renewed(call, sent, has_lease).filter(|_| !is_wanted)
                    {
                        aborts.entry(runner).or_default().push(attempt);
                    }
                }
                Step::Flag { .. } => self.lanes.iter_mut().for_each(|lane| lane.gaps.flagged(now)),
                Step::Complete(completion) => completion.answer(),
                Step::Refund(_) | Step::ApplyDeadlines => {}
            }
        }
        self.calls.ease();
        aborts
    }

    /// Outcomes stay with their calls, and what is overdue is found again, so those need nothing.
    pub(super) fn put_back(&mut self, work: Work, problem: &Problem, fate: Fate) {
        for append in work.appends {
            append.answer.send(Err(problem.clone())).ok();
        }
        for step in work.steps.into_list() {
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
