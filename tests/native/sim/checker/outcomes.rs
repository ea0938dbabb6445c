//! The calls that are pushed for one conversation, and whether each is recorded as it ended.

use std::collections::{BTreeMap, BTreeSet};

use super::Anomaly::*;
use super::Judge;
use crate::tests::sim::history::{Attempt, Ending, Record};

#[derive(Default)]
pub struct Outcomes {
    /// Once SQL has refused the conversation, nothing about it need have been recorded.
    pub is_excused: bool,
    pub is_stream_held: bool,
    calls: BTreeMap<Attempt, Call>,
    first_lease_ends: BTreeMap<Attempt, i64>,
    recorded_as_failed: BTreeSet<Attempt>,
    deferred: BTreeSet<Attempt>,
}

struct Call {
    began_in_hold: bool,
    ending: Option<Ending>,
}

impl Outcomes {
    pub fn open_calls(&self) -> usize {
        self.calls.values().filter(|call| call.ending.is_none()).count()
    }

    /// Whether a lease of this attempt stands for a slot.
    pub fn takes_a_slot(&self, attempt: Attempt) -> bool {
        !self.is_excused && !self.deferred.iter().any(|it| it.0 == attempt.0)
    }

    pub fn grant(&mut self, attempt: Attempt, until: i64) {
        self.first_lease_ends.entry(attempt).or_insert(until);
    }

    pub fn begin(&mut self, attempt: Attempt) {
        self.calls.insert(attempt, Call { began_in_hold: self.is_stream_held, ending: None });
    }

    pub fn defer(&mut self, attempt: Attempt) {
        self.calls.remove(&attempt);
        self.deferred.insert(attempt);
    }

    pub fn end(&mut self, judge: &mut Judge, attempt: Attempt, ending: Ending) {
        self.calls.entry(attempt).and_modify(|call| call.ending = Some(ending));
        self.require_truth(judge, attempt);
    }

    /// A record that no operator asked for, of a turn that is retrying or has failed.
    pub fn record_failure(&mut self, judge: &mut Judge, turn: &Record) {
        let attempt = Attempt(turn.number, turn.lease);
        if !self.recorded_as_failed.insert(attempt) {
            return;
        }
        self.require_truth(judge, attempt);
        let is_probe = |call: &Call| call.began_in_hold && call.ending == Some(Ending::Unavailable);
        if self.is_stream_held && self.calls.get(&attempt).is_some_and(is_probe) {
            let must_be_spared = judge.rules.outlasts_outages && judge.rules.keeps_track;
            judge.require(turn.status != "failed" || !must_be_spared, SpentInOutage, turn);
            judge.notice(must_be_spared, "an attempt is spared in an outage");
        }
    }

    fn require_truth(&self, judge: &mut Judge, attempt: Attempt) {
        let Some(Call { ending: Some(ending), .. }) = self.calls.get(&attempt) else {
            return;
        };
        // Such an attempt is not over until its statements have committed.
        let time_out = judge.rules.statements_time_out.zip(self.first_lease_ends.get(&attempt));
        let has_timed_out = *ending == Ending::SucceededWithEffect
            && time_out.is_some_and(|(limit, lease_end)| judge.at >= lease_end + limit);
        let is_false =
            ending.is_success() && !has_timed_out && self.recorded_as_failed.contains(&attempt);
        judge.require(
            !is_false || self.is_excused || !judge.rules.keeps_track,
            FalseFailure,
            attempt,
        );
    }
}
