//! The life of an attempt: heartbeats, commit, completion, failure and lapse.

use crate::alerts::AlertKind;
use crate::config::{Policy, Settings};
use crate::conversation::change::Change;
use crate::conversation::state::{Lease, Turn, TurnStatus};
use crate::host::Failure;
use crate::model::body::Body;
use crate::model::problem::{Code, Problem, Result};
use crate::model::time::{Span, Time};
use crate::model::{excerpt, limits};

/// Whether a call to complete a turn is the one that did it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    First,
    Repeated,
}

impl Change {
    pub fn lease_of(&self, number: i64, token: &str) -> Result<Lease> {
        self.turn(number)?.lease_of(&self.conversation.id, token).ok_or_else(|| {
            let detail = "This token was never issued for this turn. Send the `token` that came \
                          with the turn.";
            Problem::new(Code::BadToken, detail).on_field("token")
        })
    }

    /// When the current lease runs out, if a turn is running.
    pub fn lease_end(&self) -> Option<Time> {
        let turn = self.conversation.turn.as_ref()?;
        (turn.status == TurnStatus::Running).then_some(turn.due_at)
    }

    /// Fails unless `lease` has the turn and has not run out.
    pub fn require_live(&self, number: i64, lease: Lease, now: Time) -> Result<()> {
        let turn = self.held_by(number, lease)?;
        (turn.due_at > now).then_some(()).ok_or_else(lease_lost)
    }

    /// Runs the lease on for `length`, or for as long as the last time, up to its ceiling.
    pub fn extend(
        &mut self,
        number: i64,
        lease: Lease,
        length: Option<Span>,
        now: Time,
    ) -> Result<Time> {
        let mut turn = self.held_by(number, lease)?;
        turn.lease = length.unwrap_or(turn.lease);
        let expires_at = turn.ceiling.min(now + turn.lease);
        turn.due_at = expires_at;
        self.hold(turn);
        Ok(expires_at)
    }

    /// Picks the winner, and gives it the lease so that the next turn cannot overtake its send.
    pub fn commit(
        &mut self,
        number: i64,
        lease: Lease,
        reply: Option<Body>,
        settings: &Settings,
        now: Time,
    ) -> Result<()> {
        let known = self.turn(number)?;
        // Once another attempt has the lease, a 200 would have both of them send.
        let is_repeat = known.winner == Some(lease) && known.holder == lease;
        if is_repeat && known.status == TurnStatus::Done {
            return Ok(());
        }
        let mut turn = self
            .open(number)
            .filter(|turn| is_repeat || turn.winner.is_none())
            .ok_or_else(settled)?;
        if self.require_live(number, lease, now).is_err() {
            turn.ceiling = now + settings.streams.default.turns.timeout;
            turn.due_at = now;
        }
        turn.lease = turn.lease.nonzero().unwrap_or(settings.streams.default.turns.lease);
        turn.due_at = turn.due_at.max(turn.ceiling.min(now + turn.lease));
        turn.status = TurnStatus::Running;
        turn.holder = lease;
        turn.winner = Some(lease);
        self.record(&turn, reply.filter(|_| !is_repeat), None);
        self.hold(turn);
        Ok(())
    }

    /// The first attempt to finish wins, even if its lease has lapsed. After a commit, only the
    /// latest holder may. `note` is kept as the turn's last error.
    pub fn complete(
        &mut self,
        number: i64,
        lease: Lease,
        reply: Option<Body>,
        note: Option<String>,
    ) -> Result<Finish> {
        let known = self.turn(number)?;
        if known.status == TurnStatus::Done && known.holder == lease {
            return Ok(Finish::Repeated);
        }
        let may_finish = |turn: &Turn| turn.winner.is_none() || turn.holder == lease;
        let mut turn = self.open(number).filter(may_finish).ok_or_else(settled)?;
        let reply = reply.filter(|_| turn.winner.is_none());
        turn.winner.get_or_insert(lease);
        turn.holder = lease;
        turn.status = TurnStatus::Done;
        self.record(&turn, reply, note);
        self.release(turn);
        Ok(Finish::First)
    }

    /// `random` picks the jitter.
    pub fn fail(
        &mut self,
        number: i64,
        lease: Lease,
        failure: &Failure,
        settings: &Settings,
        now: Time,
        random: u128,
    ) -> Result<()> {
        let mut turn = self.held_by(number, lease)?;
        let rung = usize::try_from(turn.attempt - 1).unwrap_or(0);
        let wait = settings
            .streams
            .default
            .retries
            .ladder
            .delays
            .get(rung)
            .filter(|_| !failure.permanent)
            .map(|&delay| {
                let jitter = (random % (delay.0.unsigned_abs() / 10 + 1) as u128) as i64;
                let asked = failure.retry_after.map(|wait| wait.min(limits::RETRY_AFTER));
                asked.unwrap_or(Span(delay.0 + jitter))
            });
        turn.status = if wait.is_some() { TurnStatus::Retrying } else { TurnStatus::Failed };
        turn.due_at = now + wait.unwrap_or_default();
        let status = turn.status;
        self.effects.tally.failed_attempts += 1;
        self.record(&turn, None, Some(excerpt(&failure.error, limits::ERROR_CHARS)));

        if status == TurnStatus::Failed {
            let (range, attempt) = (turn.range(), turn.attempt);
            let sequel = match settings.streams.default.retries.on_failure {
                Policy::Block => "It is blocked until the turn is retried, split or skipped.",
                Policy::Skip => "It has gone on; the turn can be retried.",
            };
            let news = format!("failed at {range}, on attempt {attempt}. {sequel}");
            self.alert(AlertKind::TurnFailed, &news);
        }
        match (status, settings.streams.default.retries.on_failure) {
            (TurnStatus::Failed, Policy::Skip) => self.release(turn),
            _ => self.hold(turn),
        }
        Ok(())
    }

    /// A lapse is a failed attempt, after which the turn is offered again at once.
    pub fn lapse_if_overdue(&mut self, settings: &Settings, now: Time) {
        let overdue = self.conversation.turn.as_ref().filter(|turn| turn.due_at <= now);
        let Some(&Turn { number, holder, due_at, ceiling, .. }) = overdue else {
            return;
        };
        let error = match due_at < ceiling {
            true => "The lease lapsed before the attempt finished.",
            false => "The lease lapsed: the attempt did not finish within TURN_TIMEOUT.",
        };
        let failure = Failure { retry_after: Some(Span::ZERO), ..Failure::new(error) };
        // Refused if the turn is not running, which leaves nothing to lapse.
        self.fail(number, holder, &failure, settings, now, 0).ok();
    }

    /// The turn, while an attempt can still finish it.
    fn open(&self, number: i64) -> Option<Turn> {
        self.current(number).filter(|turn| turn.status != TurnStatus::Failed)
    }

    fn held_by(&self, number: i64, lease: Lease) -> Result<Turn> {
        let is_held = |turn: &Turn| turn.status == TurnStatus::Running && turn.holder == lease;
        self.current(number).filter(is_held).ok_or_else(lease_lost)
    }
}

fn settled() -> Problem {
    let detail = "Another attempt has finished this turn first, or the turn has failed or been \
                  erased. Drop this result and send nothing.";
    Problem::new(Code::TurnSettled, detail)
}

fn lease_lost() -> Problem {
    let detail = "This attempt's lease has lapsed or ended. It may still commit or complete, and \
                  wins if it is the first.";
    Problem::new(Code::LeaseLost, detail)
}
