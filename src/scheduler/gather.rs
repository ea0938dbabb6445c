//! Before a round's batch: choosing what goes into it.

use std::collections::BTreeSet;

use super::lane::Lane;
use super::{ClaimRequest, Scheduler, Step, Steps, Work};
use crate::model::Time;
use crate::turns::claim::{Claim, ClaimRoom};

/// What the claims for pushing may bring back in one round, together.
const PUSHED_BYTES: i64 = 2_000_000;

impl Scheduler {
    pub(super) fn gather(&mut self, now: Time) -> Work {
        let appends = self.inbox.take();
        if self.is_producer() || self.lanes.is_empty() {
            return Work { appends, ..Work::default() };
        }

        let steps = self.gather_steps(now);
        if self.lanes.len() > 1 {
            let appended = appends.iter().flat_map(|it| &it.envelopes).map(|it| &it.conversation);
            appended.chain(steps.0.keys()).for_each(|id| self.lanes.expect_work_in(id));
        }
        let mut claims = self.claims_for_pushing(&steps, now);
        claims.append(&mut self.pulls.begin_round(&self.lanes, now));
        self.lanes.iter_mut().for_each(|lane| lane.may_have_work = false);
        Work { appends, steps, claims, reads_due_work: true }
    }

    fn gather_steps(&mut self, now: Time) -> Steps {
        let (mut steps, bounds) = (Steps::default(), &self.settings.bounds);
        let overdue = self.lanes.iter_mut().flat_map(|lane| std::mem::take(&mut lane.due.overdue));
        let mut overdue: BTreeSet<_> = overdue.collect();
        for completion in self.inbox.take_completions(bounds) {
            steps.add(&completion.turn.conversation.clone(), Step::Complete(completion), None);
        }
        for id in self.inbox.completing() {
            overdue.remove(id);
        }
        self.calls.add_steps(&mut steps, &mut overdue, bounds, now);
        for attempt in std::mem::take(&mut self.refunds) {
            steps.add(&attempt.id.conversation.clone(), Step::Refund(attempt), None);
        }
        overdue.iter().for_each(|id| steps.add(id, Step::ApplyDeadlines, None));
        self.add_flags(&mut steps, now);
        steps
    }

    /// One for each stream that may have work. The slots of the calls that `steps` settle are
    /// free for them, since both commit together.
    fn claims_for_pushing(&mut self, steps: &Steps, now: Time) -> Vec<ClaimRequest> {
        let settled = steps.settled_calls();
        let is_worth_it = |lane: &&Lane| {
            lane.unsure.is_none()
                && self.lanes.is_worth_a_claim(lane, now)
                && lane.opens_at(now) <= now
        };
        let request = |lane: &Lane| {
            let room = Some(self.room_in(lane, &settled, now)?);
            Some(ClaimRequest {
                claim: Claim::new(&lane.stream, lane.stream.turns.lease),
                room,
                puller: None,
            })
        };
        let mut claims: Vec<_> =
            self.lanes.iter().filter(is_worth_it).filter_map(request).collect();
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
        now: Time,
    ) -> Option<ClaimRoom> {
        if !lane.stream.handler.delivery.is_push()
            || self.launches.is_backed_up(&self.settings.bounds)
        {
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

#[cfg(test)]
mod tests {
    use super::super::testing::scheduler;
    use super::*;

    #[test]
    fn retries_never_take_all_the_slots() {
        let secret = ("SIGNING_SECRET", "whsec_AAAA");
        let scheduler =
            scheduler(&[("HANDLER_URL", "https://example.com"), secret, ("CONCURRENCY", "8")]);
        let room = scheduler.room_in(&scheduler.lanes[0], &BTreeSet::new(), Time(0)).unwrap();
        assert_eq!((room.slots, room.retries, room.contested_retries), (8, 6, 4));
    }
}
