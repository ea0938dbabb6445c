//! The life of an attempt: heartbeats, commit, lapse and restart.

use super::Outcome;
use crate::conversation::Change;
use crate::conversation::state::{Ending, Lease, Turn, TurnStatus};
use crate::host::{Cause, Failure};
use crate::model::{Body, Code, Problem, Result, Span, Time};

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
        now: Time,
    ) -> Result<()> {
        let known = self.turn(number)?;
        // Once another attempt has the lease, a 200 would have both of them send.
        let is_repeat = known.winner == Some(lease) && known.holder == lease;
        if is_repeat && known.status == TurnStatus::Done {
            return Ok(());
        }
        let mut turn = self.open_to(number, |turn| is_repeat || turn.winner.is_none())?;
        if self.require_live(number, lease, now).is_err() {
            turn.ceiling = now + self.stream.turns.timeout;
            turn.due_at = now;
        }
        turn.lease = turn.lease.nonzero().unwrap_or(self.stream.turns.lease);
        turn.due_at = turn.due_at.max(turn.ceiling.min(now + turn.lease));
        turn.status = TurnStatus::Running;
        turn.holder = lease;
        turn.winner = Some(lease);
        self.record(&turn, reply.filter(|_| !is_repeat), None);
        self.hold(turn);
        Ok(())
    }

    /// Does what time or a new message has made due: restarts a turn, lapses a lease, starts on a
    /// queued turn, or moves the cursor past seqs that have been given up.
    pub fn apply_deadlines(&mut self, now: Time, random: u128) {
        if self.conversation.turn.is_some() {
            self.restart_if_overtaken();
            self.lapse_if_overdue(now, random);
        } else if self.is_changed() || self.conversation.paused {
            // What was read of the queued turns and the hole may be out of date.
        } else if let Some(turn) = self.next_queued() {
            self.hold(Turn { due_at: now, ..turn });
        } else {
            self.pass_given_up();
        }
    }

    /// Drops the turn and leaves the cursor, so that the next claim forms one with the new message too.
    pub fn restart_if_overtaken(&mut self) {
        let Some(mut turn) = self.conversation.turn.clone().filter(|_| self.is_overtaken) else {
            return;
        };
        turn.status = TurnStatus::Void;
        self.end_on_purpose(&mut turn, Ending::Superseded);
        self.effects.tally.superseded += 1;
        self.record(&turn, None, None);
        self.set_aside(turn);
    }

    /// A lapse is a failed attempt, after which the turn is offered again at once.
    fn lapse_if_overdue(&mut self, now: Time, random: u128) {
        let overdue = self.conversation.turn.as_ref().filter(|turn| turn.due_at <= now);
        let Some(turn @ &Turn { number, holder, due_at, ceiling, .. }) = overdue else {
            return;
        };
        // A handler in process dies with its runner, which may be another key's doing. So the first lapse
        // is free, and the turn then has a runner to itself.
        let is_free = self.stream.handler.delivery.is_in_process()
            && due_at < ceiling
            && !turn.has_uncounted_attempt();
        let error = match due_at < ceiling {
            true => "The lease lapsed before the attempt finished.",
            false => {
                "The lease lapsed: the attempt did not finish within TURN_TIMEOUT. Cloudflare cuts a \
                 webhook call off after about two minutes, so answer `deferred` for longer work."
            }
        };
        let failure = Failure::of(Cause::Lapsed, error);
        let outcome = if is_free { Outcome::Uncounted(failure) } else { Outcome::Failed(failure) };
        // Refused if the turn is not running, which leaves nothing to lapse.
        self.settle(number, holder, &outcome, now, random).ok();
    }

    /// The turn, while an attempt can still finish it and `may_finish` lets this one.
    pub(super) fn open_to(&self, number: i64, may_finish: impl Fn(&Turn) -> bool) -> Result<Turn> {
        let is_open = |turn: &Turn| turn.status != TurnStatus::Failed && !self.is_overtaken;
        self.current(number).filter(is_open).filter(may_finish).ok_or_else(settled)
    }

    pub(super) fn held_by(&self, number: i64, lease: Lease) -> Result<Turn> {
        if self.is_withdrawn(number) {
            return Err(settled());
        }
        let is_held = |turn: &Turn| turn.status == TurnStatus::Running && turn.holder == lease;
        self.current(number).filter(is_held).ok_or_else(lease_lost)
    }
}

fn settled() -> Problem {
    let detail = "Another attempt has finished this turn first, or the turn has failed, or has been \
                  restarted, cancelled or erased. Drop this result and send nothing.";
    Problem::new(Code::TurnSettled, detail)
}

fn lease_lost() -> Problem {
    let detail = "This attempt's lease has lapsed or ended. It may still commit or complete, and \
                  wins if it is the first.";
    Problem::new(Code::LeaseLost, detail)
}
