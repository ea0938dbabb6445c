//! A round: the appends, outcomes, deadlines and claims that have gathered, in one transaction.
//! The more that arrives while one is in flight, the more the next one carries.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::errand::{Errands, Step};
use super::lane::Lane;
use super::schedule::Chore;
use super::transaction::{ClaimRequest, Committed, Work};
use super::{Dispatcher, State};
use crate::config::Role;
use crate::conversation::{Change, parking};
use crate::host::Cause;
use crate::invocation::Invocation;
use crate::log::Written;
use crate::model::ids::ConversationId;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Span, Time};
use crate::store::StoreError;
use crate::turns::claim::{Claim, ClaimRoom};

/// Under load, a round waits up to four times this long, so that more writes share one batch.
const LINGER_STEP: Span = Span(1);
const LINGER_STEPS: usize = 4;
/// What the claims for pushing may bring back in one round, together.
const PUSHED_BYTES: i64 = 2_000_000;
/// How long overdue work is left alone after a round that could do nothing about any of it.
const IDLE_OVERDUE: Span = Span(250);

impl Dispatcher {
    pub(super) async fn round(self: &Rc<Self>, invocation: &Invocation) -> Result<Option<Time>> {
        self.linger(invocation).await;
        let started = invocation.now();
        let mut work = self.state().gather(invocation);
        let only_looks = work.claims.iter().any(|request| request.room.is_none());
        // After a failure the appends go apart, so that a fault in one part cannot stop the other.
        let appends =
            self.state().schedule.has_failed(Chore::Round).then(|| work.split_off_appends());
        let mut parts: Vec<_> = [Some(work), appends.flatten()].into_iter().flatten().collect();

        let (mut failure, mut has_changed, mut has_split) = (None, false, false);
        while let Some(mut work) = parts.pop() {
            let sent = invocation.now();
            if invocation.is_spent() && has_split {
                // The next round takes these up again, in an invocation that has its allowance.
                self.state().put_back(work, &Problem::overloaded(), false, false);
                self.state().schedule.due_by(Chore::Round, sent);
                continue;
            }
            self.state().health.busy_since = Some(sent);
            let result = work.commit(invocation).await;
            self.state().health.busy_since = None;
            let error = match result {
                Ok(committed) => {
                    has_changed |= work.errands.0.is_empty()
                        || committed.changes.iter().any(Change::is_changed);
                    self.follow_up(invocation, work, committed, sent);
                    continue;
                }
                Err(error) => error,
            };
            // Where nothing was written, smaller parts may get through.
            let first = match error {
                StoreError::Refused(_) | StoreError::Stale => work.split(),
                StoreError::Full => work.split_off_appends(),
                _ => None,
            };
            has_split |= first.is_some();
            match first {
                Some(first) => parts.extend([work, first]),
                None => failure = self.give_up(invocation, work, error).await.err().or(failure),
            }
        }
        let mut state = self.state();
        match (&failure, only_looks) {
            (Some(_), _) => state.health.round_failed(started),
            // Looking for what a failed claim took is a read, and does not show that writes work again.
            (None, true) => state.schedule.due_by(Chore::Round, invocation.now()),
            (None, false) => state.note_committed(invocation.now()),
        }
        state.end_round(invocation, failure, has_changed)
    }

    /// A round trip costs far more than one more item in it. A lone message does not wait.
    async fn linger(&self, invocation: &Invocation) {
        let mut seen = 0;
        for _ in 0..LINGER_STEPS {
            let (arrivals, expected) = {
                let state = self.state();
                (state.arrivals(), state.recent_arrivals)
            };
            if arrivals == seen || expected < 2 {
                break;
            }
            seen = arrivals;
            invocation.host.sleep(LINGER_STEP).await;
        }
        let mut state = self.state();
        state.recent_arrivals = state.arrivals().max(state.recent_arrivals / 2);
    }

    /// Acts on work that has committed, in a batch that was sent at `sent`.
    fn follow_up(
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
                state.schedule.due_by(Chore::Alerts, now);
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
            let receipts = receipts.map(|receipts| written.finalize(receipts));
            append.answer.send(receipts.inspect(|it| Written::log(invocation, it))).ok();
        }
    }

    /// Deals with work that did not commit and cannot be made smaller. If SQL refuses one
    /// conversation or one append, the fault stays with that, and the round has not failed.
    async fn give_up(&self, invocation: &Invocation, work: Work, error: StoreError) -> Result<()> {
        let refusal = match &error {
            StoreError::Refused(cause) => Some(cause.clone()),
            _ => None,
        };
        let (is_unsure, is_full) =
            (matches!(error, StoreError::Unknown(_)), matches!(error, StoreError::Full));
        let problem = Problem::from(error);
        let suspect = work.errands.0.keys().next().cloned();
        let claim = work.claims.first().and_then(|it| Some((it.claim.clone(), it.room?)));
        let has_only_appends = work.has_only_appends();
        self.state().put_back(work, &problem, is_unsure, refusal.is_some());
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
    fn arrivals(&self) -> usize {
        self.inbox.count() + self.calls.outcomes()
    }

    fn gather(&mut self, invocation: &Invocation) -> Work {
        let (settings, now) = (&invocation.settings, invocation.now());
        let mut work = Work { appends: self.inbox.take(), ..Work::default() };
        if settings.role == Role::Producer || self.lanes.is_empty() {
            return work;
        }
        work.reads_due_work = true;

        let overdue = self.lanes.iter_mut().flat_map(|lane| std::mem::take(&mut lane.due.overdue));
        let mut overdue: BTreeSet<_> = overdue.collect();
        for completion in self.inbox.take_completions(&settings.bounds) {
            work.errands.add(
                &completion.request.turn.conversation.clone(),
                Step::Complete(completion),
                None,
            );
        }
        for id in self.inbox.completing() {
            overdue.remove(id);
        }
        self.calls.add_errands(&mut work.errands, &mut overdue, &settings.bounds, now);
        for attempt in std::mem::take(&mut self.refunds) {
            work.errands.add(&attempt.id.conversation.clone(), Step::Refund(attempt), None);
        }
        overdue.iter().for_each(|id| work.errands.add(id, Step::ApplyDeadlines, None));
        self.add_flags(&mut work.errands, now);

        let appended = work.appends.iter().flat_map(|it| &it.envelopes).map(|it| &it.conversation);
        if self.lanes.len() > 1 {
            appended.chain(work.errands.0.keys()).for_each(|id| self.lanes.expect_work_in(id));
        }
        work.claims = self.claims_for_pushing(invocation, &work.errands);
        work.claims.append(&mut self.pulls.begin_round(invocation, &self.lanes));
        self.lanes.iter_mut().for_each(|lane| lane.may_have_work = false);
        work
    }

    /// One for each stream that may have work. The slots of the outcomes that `errands` record are
    /// free for them, since both commit together.
    fn claims_for_pushing(
        &mut self,
        invocation: &Invocation,
        errands: &Errands,
    ) -> Vec<ClaimRequest> {
        let (recorded, now) = (errands.recorded_calls(), invocation.now());
        let mut claims = Vec::new();
        for lane in self
            .lanes
            .iter()
            .filter(|lane| lane.unsure.is_none() && self.lanes.is_worth_a_claim(lane, now))
        {
            if let Some(room) =
                self.room_in(lane, &recorded, invocation).filter(|_| lane.opens_at(now) <= now)
            {
                let claim = Claim::new(invocation, &lane.stream, lane.stream.turns.lease);
                claims.push(ClaimRequest { claim, room: Some(room), puller: None });
            }
        }
        let bytes = PUSHED_BYTES / claims.len().max(1) as i64;
        claims.iter_mut().flat_map(|it| &mut it.room).for_each(|room| room.bytes = bytes);
        let unsure = self.lanes.iter_mut().filter_map(|lane| lane.unsure.take());
        claims.extend(unsure.map(|claim| ClaimRequest { claim, room: None, puller: None }));
        claims
    }

    /// `None` if the stream has no slot to push a turn into. Retries leave half of the slots to first
    /// attempts that are waiting, and a quarter to those that have yet to arrive.
    fn room_in(
        &self,
        lane: &Lane,
        freed: &BTreeSet<u64>,
        invocation: &Invocation,
    ) -> Option<ClaimRoom> {
        let (handler, now) = (&lane.stream.handler, invocation.now());
        if !handler.delivery.is_push() || self.launches.is_backed_up(&invocation.settings.bounds) {
            return None;
        }
        let (taken, retrying) = self.calls.load(&lane.stream, freed);
        let retries_up_to = |share: usize| share.max(1).saturating_sub(retrying);
        (taken < lane.slots).then(|| ClaimRoom {
            slots: (lane.slots - taken).min(lane.allowance(now)),
            retries: retries_up_to(lane.slots * 3 / 4),
            contested_retries: retries_up_to(lane.slots / 2),
            bytes: PUSHED_BYTES,
            takes_any_first: true,
            is_probe: lane.is_held(now),
            knows_stream: lane.is_known,
        })
    }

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
        let by_id: std::collections::BTreeMap<&ConversationId, _> =
            changes.iter().map(|it| (&it.conversation.id, it)).collect();
        let mut withdrawn = Vec::new();
        for step in errands.0.into_values().flat_map(|errand| errand.steps) {
            match step {
                Step::Record { call, .. } => self.calls.close(call),
                Step::Renew { call, attempt } => {
                    let is_wanted = by_id.get(&attempt.id.conversation).is_some_and(|it| {
                        it.require_turn(&attempt.id).is_ok() && !it.is_withdrawn(attempt.id.number)
                    });
                    let runner = self.calls.renewed(call, sent);
                    withdrawn.extend(runner.filter(|_| !is_wanted).map(|runner| (runner, call)));
                }
                Step::Flag(_) => self.lanes.iter_mut().for_each(|lane| lane.gaps.flagged(now)),
                Step::Complete(completion) => completion.answer(),
                Step::Refund(_) | Step::ApplyDeadlines => {}
            }
        }
        self.calls.ease();
        withdrawn
    }

    /// Outcomes stay with their calls, and what is overdue is found again, so those need nothing.
    fn put_back(&mut self, work: Work, problem: &Problem, is_unsure: bool, is_refused: bool) {
        for append in work.appends {
            append.answer.send(Err(problem.clone())).ok();
        }
        for step in work.errands.0.into_values().flat_map(|errand| errand.steps) {
            match step {
                Step::Refund(attempt) if !is_refused => self.refunds.push(attempt),
                Step::Complete(completion) => completion.fail(problem.clone()),
                _ => {}
            }
        }
        for ClaimRequest { claim, room, puller } in work.claims {
            match (puller, self.lanes.named(&claim.stream.name)) {
                // A claim that may have taken turns gets one more round, to look for them.
                (Some((pull, _)), _) if is_unsure && room.is_some() => {
                    self.pulls.look_again(pull, claim)
                }
                (None, Some(lane)) if is_unsure || room.is_none() => lane.unsure = Some(claim),
                _ => {}
            }
        }
    }

    fn note_committed(&mut self, now: Time) {
        if self.health.round_committed(now) {
            self.lanes.iter_mut().for_each(|lane| lane.gaps.note_absence(&lane.stream, now));
        }
    }

    /// Returns when the next round is due.
    fn end_round(
        &mut self,
        invocation: &Invocation,
        failure: Option<Problem>,
        has_changed: bool,
    ) -> Result<Option<Time>> {
        let now = invocation.now();
        // Even after an error: the batch may have committed.
        if invocation.settings.role == Role::Producer {
            self.schedule.due_by(Chore::Relay, now);
        }
        if self.inbox.count() > 0 {
            self.schedule.due_by(Chore::Round, now);
        }
        if let Some(problem) = failure {
            self.pulls.fail_round(&problem);
            return Err(problem);
        }

        self.schedule_gaps(now);

        let mut next = vec![self.calls.next_errand(), self.pulls.end_round(&self.lanes, now)];
        for lane in self.lanes.iter() {
            let room =
                self.room_in(lane, &BTreeSet::new(), invocation).filter(|_| !lane.due.is_closed);
            let can_push = room
                .is_some_and(|it| lane.due.first_attempts + lane.due.retries.min(it.retries) > 0);
            let overdue_at = if has_changed { now } else { now + IDLE_OVERDUE };
            next.extend([
                can_push.then(|| lane.opens_at(now)),
                (!lane.due.overdue.is_empty()).then_some(overdue_at),
                lane.due.next_deadline(),
            ]);
        }
        Ok(next.into_iter().flatten().min())
    }
}
