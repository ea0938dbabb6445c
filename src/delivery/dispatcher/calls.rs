//! The pushed turns in flight: their slots, their runners and their leases.

use std::collections::BTreeMap;

use crate::config::Settings;
use crate::conversation::state::{Conversation, Lease};
use crate::delivery::outcome::Outcome;
use crate::delivery::runner::Job;
use crate::model::ids::{ConversationId, TurnId};
use crate::model::limits;
use crate::model::time::{Span, Time};
use crate::turns::claim::{ClaimRoom, Claimed};

/// A call ends this long before its ceiling, so that it is recorded as a time-out, which waits
/// its turn on the retry ladder, and not as a lapse, which does not.
const TIMEOUT_MARGIN: Span = Span(250);
/// How long past its ceiling a silent call keeps its slot.
const GRACE: Span = Span::seconds(5);
/// How long a runner that was found full is left alone.
const SHUN: Span = Span::seconds(5);

#[derive(Default)]
pub struct Calls {
    made: u64,
    live: BTreeMap<u64, Call>,
    shunned_until: BTreeMap<usize, Time>,
}

struct Call {
    attempt: Attempt,
    runner: Option<usize>,
    is_retry: bool,
    renew_at: Time,
    ceiling: Time,
    /// Lets the outcome be settled without a read.
    as_claimed: Option<Conversation>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Attempt {
    pub turn: TurnId,
    pub lease: Lease,
}

/// An outcome that has yet to be recorded.
pub struct Report {
    pub attempt: Attempt,
    pub outcome: Outcome,
    pub as_claimed: Option<Conversation>,
}

impl Calls {
    /// Retries leave half of the slots to first attempts that are waiting, and a quarter to those
    /// that have yet to arrive.
    pub fn room(&self, settings: &Settings) -> ClaimRoom {
        let slots = settings.streams.default.handler.concurrency;
        let retrying = self.live.values().filter(|call| call.is_retry).count();
        let retries_up_to = |share: usize| share.max(1).saturating_sub(retrying);
        ClaimRoom {
            slots: slots.saturating_sub(self.live.len()),
            retries: retries_up_to(slots * 3 / 4),
            contested_retries: retries_up_to(slots / 2),
        }
    }

    pub fn open(&mut self, claimed: Claimed, now: Time) -> Job {
        let Claimed { conversation, turn, json, .. } = claimed;
        let (id, lease) = (TurnId::new(&conversation.id, turn.number), turn.holder);
        let left = turn.ceiling - now;
        self.made += 1;
        let call = Call {
            attempt: Attempt { turn: id.clone(), lease },
            runner: None,
            is_retry: turn.attempt > 1,
            renew_at: turn.due_at - turn.lease * 2 / 3,
            ceiling: turn.ceiling,
            as_claimed: Some(conversation),
        };
        self.live.insert(self.made, call);
        let timeout = Span(left.0 - TIMEOUT_MARGIN.min(left / 10).0);
        Job { call: self.made, id, lease, timeout, turn: json }
    }

    /// Shares out jobs, lowest-numbered runner first, so that the idle ones sleep.
    pub fn place(&mut self, jobs: Vec<Job>, now: Time) -> BTreeMap<usize, Vec<Job>> {
        self.shunned_until.retain(|_, until| *until > now);
        let mut loads = BTreeMap::<usize, usize>::new();
        for runner in self.live.values().filter_map(|call| call.runner) {
            *loads.entry(runner).or_default() += 1;
        }
        let mut places =
            (0..).filter(|runner| !self.shunned_until.contains_key(runner)).flat_map(|runner| {
                let load = loads.get(&runner).copied().unwrap_or(0);
                std::iter::repeat_n(runner, limits::CALLS_PER_RUNNER.saturating_sub(load))
            });
        let mut placed = BTreeMap::<_, Vec<_>>::new();
        for job in jobs {
            if let (Some(call), Some(runner)) = (self.live.get_mut(&job.call), places.next()) {
                call.runner = Some(runner);
                placed.entry(runner).or_default().push(job);
            }
        }
        placed
    }

    pub fn shun(&mut self, runner: usize, now: Time) {
        self.shunned_until.insert(runner, now + SHUN);
    }

    pub fn close(&mut self, call: u64, outcome: Outcome) -> Option<Report> {
        let Call { attempt, as_claimed, .. } = self.live.remove(&call)?;
        Some(Report { attempt, outcome, as_claimed })
    }

    /// Frees the slot of a call whose outcome will never be heard. It may still be running, so
    /// its lease is left to lapse.
    pub fn abandon(&mut self, call: u64) {
        self.live.remove(&call);
    }

    /// The attempts whose leases should be renewed now. When one is due, those that soon will be
    /// share its round trip.
    pub fn renewals(&mut self, overdue: &[ConversationId], lease: Span, now: Time) -> Vec<Attempt> {
        self.live.retain(|_, call| now < call.ceiling + GRACE);
        let any_is_due = self.live.values().any(|call| call.renew_at <= now);
        let horizon = if any_is_due { now + lease / 6 } else { now };
        let is_due = |call: &&mut Call| {
            call.renew_at <= horizon || overdue.contains(&call.attempt.turn.conversation)
        };
        let renew = |call: &mut Call| {
            call.as_claimed = None;
            call.attempt.clone()
        };
        self.live.values_mut().filter(is_due).map(renew).collect()
    }

    pub fn renewed(&mut self, attempts: &[Attempt], lease: Span, at: Time) {
        for call in self.live.values_mut().filter(|call| attempts.contains(&call.attempt)) {
            call.renew_at = at + (lease / 3).max(Span(1));
        }
    }

    pub fn next_renewal(&self) -> Option<Time> {
        self.live.values().map(|call| call.renew_at).min()
    }
}
