//! Who holds one conversation, and how long it waits for a slot.

use std::collections::{BTreeMap, BTreeSet};

use super::Anomaly::*;
use super::Judge;
use super::turns::Turns;
use crate::tests::sim::history::Attempt;

/// Another conversation may be ahead in the line once. A second turn means that it did not go to
/// the back.
const TURNS_AHEAD: u32 = 1;

#[derive(Default)]
pub struct Leases {
    pub is_paused: bool,
    is_held: bool,
    latest: Option<Lease>,
    granted: BTreeSet<Attempt>,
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
    pub fn turns_begun(&self) -> usize {
        self.granted.iter().filter(|Attempt(_, lease)| *lease == 1).count()
    }

    /// The journal tells of every write to a lease, so this is also how one is renewed.
    pub fn grant(&mut self, judge: &mut Judge, turns: &Turns, attempt: Attempt, until: i64) {
        let rules = judge.rules;
        if let Some((since, longest)) = self.ready_since.zip(rules.longest_wait) {
            judge.require(judge.at - since <= longest, Starved, ("waited", judge.at - since));
        }
        self.set_held(true);
        if let Some(lease) = self.latest.as_mut().filter(|lease| lease.attempt == attempt) {
            lease.until = until;
            return;
        }

        // A commit takes the lease from whichever attempt has it.
        let is_commit = turns.committing.contains(&attempt);
        judge.require(is_commit || !self.is_paused, TwoLeases, ("while paused", attempt));
        if let Some(Lease { attempt: earlier, since, until }) = self.latest {
            let has_lapsed = until.max(since + rules.renewed_for) <= judge.at + rules.skew;
            let has_ended = turns.endings.contains_key(&earlier) || turns.is_settled(earlier.0);
            let is_taken = is_commit && earlier.0 == attempt.0;
            judge.require(has_lapsed || has_ended || is_taken, TwoLeases, (earlier, attempt));
        }
        // Nobody renews the lease that a commit gives.
        let since = if is_commit { i64::MIN } else { judge.at };
        self.latest = Some(Lease { attempt, since, until });
        self.granted.insert(attempt);
    }

    pub fn deliver(&mut self, judge: &mut Judge, attempt: Attempt) {
        judge.require(self.granted.contains(&attempt), TwoLeases, ("no lease", attempt));
    }

    pub fn require_latest(&self, judge: &mut Judge, attempt: Attempt) {
        let is_latest = self.latest.as_ref().is_some_and(|lease| lease.attempt == attempt);
        judge.require(is_latest, TwoLeases, ("completed over another's send", attempt));
    }

    /// Any such change sends the conversation to the back of the line.
    pub fn set_held(&mut self, is_held: bool) {
        self.is_held = is_held;
        self.ready_since = None;
    }

    pub fn update_readiness(&mut self, now: i64, has_next: bool) {
        if self.ready_since.is_none() {
            self.overtaken_by.clear();
        }
        let is_ready = has_next && !self.is_held && !self.is_paused;
        self.ready_since = is_ready.then(|| self.ready_since.unwrap_or(now));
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
