//! Who holds one conversation, and how long it waits for a slot.

use std::collections::{BTreeMap, BTreeSet};

use super::Anomaly::*;
use super::Judge;
use super::turns::Turns;
use crate::tests::sim::history::{Attempt, StreamState};

/// Another conversation may be ahead in the line once. A second turn means that it did not go to
/// the back.
const TURNS_AHEAD: u32 = 1;

#[derive(Default)]
pub struct Leases {
    pub is_paused: bool,
    pub stream: StreamState,
    /// Set when a turn is begun from the line, for the caller to take.
    pub has_begun_turn: bool,
    /// The turn that replaces a superseded one does not come from the line.
    pub keeps_its_place: bool,
    is_held: bool,
    is_running: bool,
    parked_until: i64,
    latest: Option<Lease>,
    granted: BTreeSet<Attempt>,
    delivered: BTreeSet<Attempt>,
    /// Since when it has had a message to deliver and nothing in the way.
    ready_since: Option<i64>,
    /// How many turns each other conversation has begun since.
    overtaken_by: BTreeMap<String, u32>,
}

struct Lease {
    attempt: Attempt,
    since: i64,
    until: i64,
}

impl Leases {
    pub fn running(&self) -> Option<Attempt> {
        self.latest.as_ref().filter(|_| self.is_running).map(|lease| lease.attempt)
    }

    pub fn park(&mut self, until: i64) {
        self.parked_until = self.parked_until.max(until);
        self.ready_since = None;
    }

    /// The journal tells of every write to a lease, so this is also how one is renewed.
    pub fn grant(&mut self, judge: &mut Judge, turns: &Turns, attempt: Attempt, until: i64) {
        let rules = judge.rules;
        if let Some((since, longest)) = self.ready_since.zip(rules.longest_wait) {
            judge.require(judge.at - since <= longest, Starved, ("waited", judge.at - since));
        }
        let was_running = self.is_running;
        self.stop_running(true);
        self.is_running = true;
        if let Some(lease) = self.latest.as_mut().filter(|lease| lease.attempt == attempt) {
            lease.until = until;
            return;
        }

        // A commit takes the lease from whichever attempt has it.
        let is_commit = turns.committing.contains(&attempt);
        let is_paused = self.is_paused || self.stream.is_paused;
        judge.require(is_commit || !is_paused, TwoLeases, ("while paused", attempt));
        if let Some(Lease { attempt: earlier, since, until }) = self.latest {
            let has_lapsed = until.max(since + rules.renewed_for) <= judge.at + rules.skew;
            let has_ended = turns.endings.contains_key(&earlier)
                || turns.is_settled(earlier.0)
                || turns.interruptions.has_ended(earlier.0)
                // A runner with newer settings may fail it without a call.
                || !was_running && !self.delivered.contains(&earlier);
            let is_taken = is_commit && earlier.0 == attempt.0;
            judge.require(has_lapsed || has_ended || is_taken, TwoLeases, (earlier, attempt));
        }
        // Nobody renews the lease that a commit gives.
        let since = if is_commit { i64::MIN } else { judge.at };
        self.latest = Some(Lease { attempt, since, until });
        if self.granted.insert(attempt) && attempt.1 == 1 {
            self.has_begun_turn = !std::mem::take(&mut self.keeps_its_place);
        }
    }

    pub fn deliver(&mut self, judge: &mut Judge, attempt: Attempt) {
        judge.require(self.granted.contains(&attempt), TwoLeases, ("no lease", attempt));
        self.delivered.insert(attempt);
    }

    pub fn require_latest(&self, judge: &mut Judge, attempt: Attempt) {
        let is_latest = self.latest.as_ref().is_some_and(|lease| lease.attempt == attempt);
        judge.require(is_latest, TwoLeases, ("completed over another's send", attempt));
    }

    /// Any such change sends the conversation to the back of the line.
    pub fn stop_running(&mut self, is_held: bool) {
        (self.is_held, self.is_running) = (is_held, false);
        self.ready_since = None;
    }

    pub fn update_readiness(&mut self, now: i64, has_next: bool) {
        if self.ready_since.is_none() {
            self.overtaken_by.clear();
        }
        let is_stopped = self.is_paused || self.stream != StreamState::default();
        let is_ready = has_next && !self.is_held && !is_stopped;
        self.ready_since = is_ready.then(|| self.ready_since.unwrap_or(now.max(self.parked_until)));
    }

    /// The conversation being judged has begun a turn, while this one, `id`, may be waiting.
    pub fn passed_over(&mut self, judge: &mut Judge, id: &str) {
        if self.ready_since.is_some_and(|since| judge.at > since + judge.rules.line_slack) {
            let turns = self.overtaken_by.entry(judge.conversation.into()).or_default();
            *turns += 1;
            judge.require(*turns <= TURNS_AHEAD, Starved, ("overtook", id, *turns));
        }
    }
}
