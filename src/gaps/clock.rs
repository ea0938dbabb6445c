//! The gap clock. A time-out shows that a message is lost only if it could have got through
//! meanwhile, so the clock remembers when it could not have.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::config::GapPolicy;
use crate::model::{Span, Time};

/// Far more than are ever in force: see [`GapClock::note_backlog`].
const MOST_DELAYS: usize = 32;
/// The queue offers a message again a little after it was asked to.
const LEAST_WAIT_FOR_A_RETRY: Span = Span::seconds(2);
/// How often at most the queue is asked whether it has caught up.
const LEAST_WAIT_FOR_A_BACKLOG: Span = Span(250);

/// One stream's delays, by ascending `until`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GapClock(Vec<Delay>);

/// A seq that has been known to be missing since `from`, or later, is waited for until `until`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Delay {
    from: Time,
    until: Time,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cause {
    Absence,
    PutOff,
    Backlog,
    /// By its place among the stream's queues. It stands until that queue says otherwise.
    OwnQueue(usize),
}

impl GapClock {
    /// inorder or D1 has been away until `now`, so every missing seq gets its full time again.
    pub fn note_absence(&mut self, now: Time, policy: &GapPolicy) {
        self.add(Delay { from: Time(0), until: now + policy.timeout, cause: Cause::Absence });
    }

    /// The consumer has handed messages back, and the last of them comes again at `again_at`.
    pub fn note_put_off(&mut self, again_at: Time, policy: &GapPolicy) {
        let until = again_at + policy.timeout.max(LEAST_WAIT_FOR_A_RETRY);
        self.add(Delay { from: Time(0), until, cause: Cause::PutOff });
    }

    /// The queue still holds a message that was sent at `oldest`. A seq that was missed since then
    /// may be behind it.
    ///
    /// A queue that is under a quarter of the time-out behind delays no deadline. Times are rounded
    /// to an eighth of it, so that a busy queue does not change the clock with every batch.
    pub fn note_backlog(&mut self, oldest: Time, now: Time, policy: &GapPolicy) {
        self.add_backlog(oldest, now, policy.timeout / 2, Cause::Backlog, policy);
    }

    /// A stream's own queue has said, with a batch, when its oldest message was sent. It cannot be asked
    /// again, so it is given as long to catch up as it is behind.
    pub fn note_own_queue(
        &mut self,
        place: usize,
        oldest: Option<Time>,
        now: Time,
        policy: &GapPolicy,
    ) {
        self.0.retain(|delay| delay.cause != Cause::OwnQueue(place));
        if let Some(oldest) = oldest {
            self.add_backlog(oldest, now, now - oldest, Cause::OwnQueue(place), policy);
        }
    }

    fn add_backlog(
        &mut self,
        oldest: Time,
        now: Time,
        wait: Span,
        cause: Cause,
        policy: &GapPolicy,
    ) {
        if !policy.is_far_behind(now - oldest) {
            return;
        }
        let step = (policy.timeout / 8).max(Span(1));
        let rounded_down = |time: Time| time - Span(time.0 % step.0);
        let until = rounded_down(now + wait.max(LEAST_WAIT_FOR_A_BACKLOG)) + step;
        self.add(Delay { from: rounded_down(oldest), until, cause });
    }

    /// Takes in an older clock, but for what it says of the queues that have been `heard` from since.
    pub fn merge(&mut self, older: Self, heard: &BTreeSet<usize>) {
        let is_outdated =
            |delay: &Delay| matches!(delay.cause, Cause::OwnQueue(it) if heard.contains(&it));
        older.0.into_iter().filter(|delay| !is_outdated(delay)).for_each(|delay| self.add(delay));
    }

    /// When a seq that has been known to be missing since `seen_at` is given up, and why, if that is
    /// later than `GAP_TIMEOUT` alone would make it.
    pub fn deadline(&self, seen_at: Time, policy: &GapPolicy) -> (Time, Option<&'static str>) {
        let (plain, last) = (seen_at + policy.timeout, seen_at + policy.timeout + policy.patience);
        match self.0.iter().rfind(|delay| delay.from <= seen_at) {
            Some(delay) if delay.until.min(last) > plain => {
                (delay.until.min(last), Some(delay.cause.reason()))
            }
            _ => (plain, None),
        }
    }

    /// The inverse of [`Self::deadline`]: what has been missing since this time is overdue `now`.
    pub fn overdue_if_seen_by(&self, now: Time, policy: &GapPolicy) -> Time {
        let (plain, last) = (now - policy.timeout, now - policy.timeout - policy.patience);
        let in_force = self.0.iter().filter(|delay| delay.until > now);
        in_force.map(|delay| delay.from - Span(1)).fold(plain, Time::min).max(last)
    }

    fn add(&mut self, new: Delay) {
        let covers = |one: &Delay, other: &Delay| {
            let may_be_lifted = matches!(one.cause, Cause::OwnQueue(_)) && one.cause != other.cause;
            one.from <= other.from && one.until >= other.until && !may_be_lifted
        };
        if !self.0.iter().any(|known| covers(known, &new)) {
            self.0.retain(|known| !covers(&new, known));
            self.0.insert(self.0.partition_point(|known| known.until < new.until), new);
            self.0.drain(..self.0.len().saturating_sub(MOST_DELAYS));
        }
    }
}

impl Cause {
    fn reason(self) -> &'static str {
        match self {
            Self::Absence => "inorder or D1 was down, so it may only be delayed.",
            Self::PutOff => "The consumer has put messages off, so it may only be delayed.",
            Self::Backlog | Self::OwnQueue(_) => {
                "The queue still holds older messages, so it may only be delayed."
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Policy;

    const POLICY: GapPolicy = GapPolicy {
        timeout: Span::seconds(8),
        patience: Span::seconds(100),
        on_gap: Policy::Skip,
        skip_max: 1,
        source: None,
    };

    #[test]
    fn a_seq_is_overdue_exactly_from_its_deadline() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut clock = GapClock::default();
        for now in (200_000..900_000).step_by(700).map(Time) {
            match rng.u8(..40) {
                0 => clock.note_absence(now, &POLICY),
                1 => clock.note_put_off(now + Span(rng.i64(0..20_000)), &POLICY),
                _ => clock.note_backlog(now - Span(rng.i64(0..30_000)), now, &POLICY),
            }
            let seen_by = clock.overdue_if_seen_by(now, &POLICY);
            assert!(clock.deadline(seen_by, &POLICY).0 <= now);
            assert!(clock.deadline(seen_by + Span(1), &POLICY).0 > now);
            assert!(clock.0.len() <= MOST_DELAYS);
        }
    }

    #[test]
    fn a_queue_that_is_steadily_a_little_behind_delays_nothing() {
        let mut clock = GapClock::default();
        for now in (100_000..200_000).step_by(100).map(Time) {
            clock.note_backlog(now - Span(2_100), now, &POLICY);
            assert!(now - clock.overdue_if_seen_by(now, &POLICY) <= Span(8_100));
        }
    }
}
