//! Before a round's batch: choosing what goes into it.

use std::collections::BTreeSet;

use super::State;
use super::errand::{Errands, Step};
use super::lane::Lane;
use super::transaction::{ClaimRequest, Work};
use crate::config::Role;
use crate::invocation::Invocation;
use crate::turns::claim::{Claim, ClaimRoom};

/// What the claims for pushing may bring back in one round, together.
const PUSHED_BYTES: i64 = 2_000_000;

impl State {
    pub(super) fn gather(&mut self, invocation: &Invocation) -> Work {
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
    pub(super) fn room_in(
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
}
