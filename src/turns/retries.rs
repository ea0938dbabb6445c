//! What follows a failed attempt: a wait, a split, or the turn's failure.

use crate::alerts::{AlertKind, NewAlert};
use crate::config::{Ladder, Policy};
use crate::conversation::Change;
use crate::conversation::state::{Lease, Turn, TurnStatus};
use crate::host::{Cause, Failure};
use crate::model::{Result, Span, Time, excerpt, limits};

/// Between attempts beyond the ladder's count, so that `Retry-After: 0` is no busy loop.
const SHORTEST_EXTRA_WAIT: Span = Span::seconds(1);

/// A turn that would have failed but for an outage may be failing for reasons of its own, so it is not
/// tried at every probe.
const LONGEST_UNCOUNTED_WAIT: Span = Span::minutes(1);

impl Change {
    pub(super) fn fail(
        &mut self,
        number: i64,
        lease: Lease,
        failure: &Failure,
        now: Time,
        random: u128,
    ) -> Result<()> {
        let mut turn = self.held_by(number, lease)?;
        let stream = self.stream.clone();
        let policy = &stream.retries;
        if failure.retry_after.is_some() {
            let whole_ladder = policy
                .ladder
                .delays
                .iter()
                .fold(turn.started_at.unwrap_or(now), |end, &delay| end + delay);
            turn.patient_until.get_or_insert(whole_ladder);
        }
        let wait = next_wait(&policy.ladder, &turn, failure, now, random);
        turn.status = if wait.is_some() { TurnStatus::Retrying } else { TurnStatus::Failed };
        turn.due_at = now + wait.unwrap_or_default();
        self.record_failure(&turn, failure);

        // A turn that is about to fail is split however few its attempts, so that only the message at
        // fault is given up.
        let splits =
            policy.split_after.is_some_and(|after| turn.attempt >= after || wait.is_none());
        if splits && self.sizes.len() > 1 && turn.winner.is_none() {
            let sizes = std::mem::take(&mut self.sizes);
            self.split(turn, &sizes, &format!("{random:032x}"));
        } else if wait.is_some() {
            self.hold(turn);
        } else {
            self.give_up_on(turn, policy.on_failure, failure.cause);
        }
        Ok(())
    }

    pub(super) fn fail_uncounted(
        &mut self,
        number: i64,
        lease: Lease,
        failure: &Failure,
        now: Time,
    ) -> Result<()> {
        let (turn, delays) = (self.held_by(number, lease)?, &self.stream.retries.ladder.delays);
        let was_last = turn.attempt > delays.len() as i64
            && !failure.shows_outage()
            && failure.cause != Cause::Lapsed;
        let wait = delays
            .last()
            .filter(|_| was_last)
            .map_or(Span::ZERO, |&last| last.min(LONGEST_UNCOUNTED_WAIT));
        let turn = uncounted(turn, now + wait);
        self.record_failure(&turn, failure);
        self.hold(turn);
        Ok(())
    }

    /// Gives back an attempt that was counted before its failure was known to be part of an outage.
    /// One that was never counted is due already, and is left as it is.
    pub fn refund(&mut self, number: i64, lease: Lease, now: Time) {
        let is_stalled = |turn: &Turn| match turn.status {
            TurnStatus::Retrying => turn.due_at > now,
            status => status == TurnStatus::Failed,
        };
        let is_last = |turn: &Turn| turn.holder == lease && is_stalled(turn);
        if let Some(turn) = self.current(number).filter(is_last).map(|turn| uncounted(turn, now)) {
            self.record(&turn, None, None);
            self.hold(turn);
        }
    }

    fn record_failure(&mut self, turn: &Turn, failure: &Failure) {
        self.effects.tally.failed_attempts += 1;
        self.effects.failures.push((turn.clone(), failure.cause));
        self.record(turn, None, Some(excerpt(&failure.error, limits::ERROR_CHARS)));
    }

    fn give_up_on(&mut self, turn: Turn, policy: Policy, cause: Cause) {
        let sequel = match policy {
            Policy::Block => "It is blocked until it is retried or skipped.",
            Policy::Skip => "It has gone on; the turn can be retried.",
        };
        let mut news = format!("failed at {}, on attempt {}. {sequel}", turn.range(), turn.attempt);
        if cause == Cause::TooHeavy {
            news = format!("{news} {}", cause.describe());
        }
        let turn_id = Some(turn.id(&self.conversation.id).to_string());
        let alert = self.alert_at(turn.from, AlertKind::TurnFailed, &news);
        self.effects.alerts.push(NewAlert { turn_id, ..alert });
        match policy {
            Policy::Block => self.hold(turn),
            Policy::Skip => self.release(turn),
        }
    }
}

fn uncounted(turn: Turn, now: Time) -> Turn {
    let attempt = (turn.attempt - 1).max(0);
    Turn { status: TurnStatus::Retrying, attempt, due_at: now, patient_until: None, ..turn }
}

/// `None` if the turn has had its last attempt.
fn next_wait(
    ladder: &Ladder,
    turn: &Turn,
    failure: &Failure,
    now: Time,
    random: u128,
) -> Option<Span> {
    let wait_for = |delay: Span| match failure.retry_after {
        Some(asked) => asked.min(limits::RETRY_AFTER),
        // The lease itself was the wait.
        None if failure.cause == Cause::Lapsed => Span::ZERO,
        None => Span(delay.0 + (random % (delay.0.unsigned_abs() / 10 + 1) as u128) as i64),
    };
    let rung = ladder.delays.get(usize::try_from(turn.attempt - 1).unwrap_or(0));
    let last = *ladder.delays.last().filter(|_| !failure.permanent)?;
    let extra = match (rung, turn.patient_until) {
        (Some(&delay), _) => return Some(wait_for(delay)),
        _ if ladder.is_endless => last,
        (_, Some(until)) if now < until => last.min(until - now),
        _ => return None,
    };
    Some(wait_for(extra).max(SHORTEST_EXTRA_WAIT))
}
