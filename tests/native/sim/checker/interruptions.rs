//! Turns of one conversation that are ended on purpose: skipped, cancelled, or superseded by a
//! newer message.

use std::collections::BTreeSet;

use super::Anomaly::*;
use super::Judge;
use super::log::Log;
use crate::tests::sim::history::{Attempt, Purpose, Record, Seq};

#[derive(Default)]
pub struct Interruptions {
    pub may_be_skipped: BTreeSet<i64>,
    pub may_be_cancelled: bool,
    pub may_drop_backlog: bool,
    /// Each message that was stored while an attempt was running.
    pub stored_during: BTreeSet<(Attempt, Seq)>,
    pub acknowledged: BTreeSet<Seq>,
    ended: BTreeSet<(i64, Purpose)>,
}

impl Interruptions {
    pub fn has_ended(&self, number: i64) -> bool {
        self.ended.iter().any(|&(own, _)| own == number)
    }

    /// Whether an operator has asked for the turn to be given up.
    pub fn is_wanted_gone(&self, number: i64) -> bool {
        self.may_be_skipped.contains(&number) || self.ended.contains(&(number, Purpose::Cancelled))
    }

    pub fn end(&mut self, judge: &mut Judge, number: i64, purpose: Purpose, is_committed: bool) {
        let is_called_for = match purpose {
            Purpose::Skipped => self.may_be_skipped.contains(&number),
            Purpose::Cancelled => self.may_be_cancelled && !is_committed,
            Purpose::Superseded => judge.rules.may_restart && !is_committed,
        };
        judge.require(is_called_for, Interrupted, (purpose, number));
        judge.notice(purpose == Purpose::Superseded, "a turn is superseded");
        self.ended.insert((number, purpose));
    }

    pub fn hear_cancelled(&self, judge: &mut Judge, number: i64) {
        judge.require(self.has_ended(number), StaleReply, ("said to be cancelled", number));
    }

    /// A superseded turn's record.
    pub fn require_successor(&self, judge: &mut Judge, log: &Log, turn: &Record) {
        if self.ended.contains(&(turn.number, Purpose::Superseded)) && !log.is_erased(turn.to) {
            let is_called_for = would_have_fitted(judge, log, turn, judge.rules.write_slack);
            judge.require(is_called_for, Interrupted, ("nothing newer fits", turn));
        }
    }

    /// The first record of a turn that has a reply.
    pub fn require_fresh(&self, judge: &mut Judge, log: &Log, turn: &Record) {
        let (attempt, next) = (Attempt(turn.number, turn.lease), turn.to + 1);
        let is_stale = judge.rules.must_restart
            && self.stored_during.contains(&(attempt, next))
            && self.acknowledged.contains(&next)
            && would_have_fitted(judge, log, turn, -judge.rules.write_slack);
        judge.require(!is_stale, StaleReply, ("a newer message was acknowledged", turn));
    }
}

/// Whether the message after `turn` could have been part of it, had its window been `slack` longer.
fn would_have_fitted(judge: &Judge, log: &Log, turn: &Record, slack: i64) -> bool {
    let rules = judge.rules;
    let arrivals = log.stored_at(turn.from).zip(log.stored_at(turn.to + 1));
    !turn.is_replay
        && turn.to + 1 - turn.from < rules.turn_max_messages
        && arrivals.is_some_and(|(first, next)| next - first <= rules.turn_window + slack)
}
