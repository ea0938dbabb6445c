//! One conversation's missing seqs: when each became known, why it may only be delayed, and
//! whether it was flagged and skipped in good time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Anomaly::*;
use super::Judge;
use crate::tests::sim::history::Seq;

#[derive(Default)]
pub struct Gaps {
    /// Each seq that the product was shown, and when.
    pub evidence: Vec<(Seq, i64)>,
    pub may_skip_through: Option<Seq>,
    /// The times for which the dispatcher knows that messages were put off, in order of starting.
    pub delays: Vec<Range<i64>>,
    /// What the source has been asked for, and has answered or failed to.
    pub asked: Vec<(Seq, Seq)>,
    /// How often it has given each seq.
    pub fetched: BTreeMap<Seq, usize>,
    /// The copies that the queue holds of each seq.
    queued: BTreeMap<(u64, Seq), Queued>,
    flagged: Vec<(Seq, Seq)>,
    is_last_cut: bool,
}

struct Queued {
    sent_at: i64,
    /// Whether the queue's metrics have counted it all along.
    is_listed: bool,
}

impl Gaps {
    pub fn enqueue(&mut self, copy: u64, seq: Seq, now: i64) {
        self.queued.insert((copy, seq), Queued { sent_at: now, is_listed: true });
    }

    pub fn put_off(&mut self, copy: u64) {
        let its_seqs = self.queued.range_mut((copy, Seq::MIN)..=(copy, Seq::MAX));
        its_seqs.for_each(|(_, queued)| queued.is_listed = false);
    }

    pub fn dequeue(&mut self, copy: u64) {
        self.queued.retain(|&(own, _), _| own != copy);
    }

    pub fn arrive_in_time(&self, judge: &mut Judge, seq: Seq) {
        let rules = judge.rules;
        let is_queued = self.queued.keys().any(|&(_, own)| own == seq);
        let is_overdue = self.waited(seq, judge.at) > rules.gap_timeout + rules.write_slack;
        let is_unflagged = self.covering(seq).is_none();
        judge.notice(
            is_queued && is_overdue && is_unflagged,
            "a seq outlasts its time-out in the queue",
        );
    }

    pub fn flag(&mut self, judge: &mut Judge, from: Seq, to: Seq) {
        let rules = judge.rules;
        let waited = self.waited(to, judge.at) + 2 * rules.skew;
        let is_due = self.known_since(to).is_some() && waited >= rules.gap_timeout;
        judge.require(is_due, HastySkip, ("flagged before its deadline", from, to));
        // What a truncate has left of a gap is judged afresh.
        if let Some((_, end)) = self.flagged.last_mut().filter(|_| self.is_last_cut) {
            *end = (from - 1).min(*end);
        }
        self.is_last_cut = false;
        let is_new = self.flagged.iter().all(|&(_, end)| end < from);
        judge.require(is_new, RecordedTwice, ("flagged again", from, to));
        self.flagged.push((from, to));

        for (&(_, seq), queued) in
            self.queued.iter().filter(|((_, it), _)| (from..=to).contains(it))
        {
            self.require_patience(judge, seq, queued);
        }
        // Only a source that is slow, or a write that is, excuses a flag without its answer.
        let is_early = self.waited(from, judge.at) + 2 * rules.skew < 2 * rules.gap_timeout;
        if rules.has_source && rules.keeps_track && is_early {
            let asks = |seq| self.asked.iter().filter(|it| (it.0..=it.1).contains(&seq)).count();
            judge.require(asks(from) > 0, Unrepaired, ("the source was not asked for", from));
            // One answer without a seq is ground for a flag, whatever the source says at other times.
            let fetched = self.fetched.range(from..=to).find(|&(&seq, &times)| times >= asks(seq));
            judge.require(fetched.is_none(), Unrepaired, ("the source had given", fetched));
        }
    }

    /// A seq that the queue still holds is being flagged.
    fn require_patience(&self, judge: &mut Judge, seq: Seq, queued: &Queued) {
        let (rules, margin) = (judge.rules, 2 * judge.rules.skew);
        let Some(since) = self.known_since(seq) else { return };
        let waited = judge.at - since + margin;
        if waited < rules.gap_timeout || waited >= rules.gap_timeout + rules.gap_patience {
            return;
        }
        let is_in_backlog =
            rules.sees_backlog && queued.is_listed && queued.sent_at + margin < since;
        judge.require(!is_in_backlog, DelayTakenForLoss, ("the queue's metrics showed", seq));
        let counted = waited - self.delayed(since..judge.at, margin);
        judge.require(counted >= rules.gap_timeout, DelayTakenForLoss, (seq, "had only", counted));
    }

    /// How much of `period` messages were put off for, whichever clock measures it.
    fn delayed(&self, period: Range<i64>, margin: i64) -> i64 {
        let (mut total, mut reached) = (0, period.start);
        for delay in &self.delays {
            let (from, to) =
                (reached.max(delay.start + margin), period.end.min(delay.end - margin));
            total += (to - from).max(0);
            reached = reached.max(to);
        }
        total
    }

    pub fn pass_missing(&self, judge: &mut Judge, seq: Seq) {
        let gap = self.covering(seq);
        judge.require(gap.is_some(), SilentSkip, ("passed with no gap", seq));
        let is_narrow = gap.is_none_or(|(from, to)| to - from < judge.rules.widest_skip);
        judge.require(is_narrow || Some(seq) <= self.may_skip_through, HastySkip, ("unasked", seq));
    }

    pub fn lower_head(&mut self, head: Seq) {
        self.flagged.retain(|&(from, _)| from <= head);
        self.is_last_cut |= self.flagged.last().is_some_and(|&(_, to)| to > head);
        self.flagged.iter_mut().for_each(|(_, to)| *to = head.min(*to));
        self.fetched.retain(|&seq, _| seq <= head);
    }

    fn covering(&self, seq: Seq) -> Option<(Seq, Seq)> {
        self.flagged.iter().copied().find(|&(from, to)| (from..=to).contains(&seq))
    }

    fn known_since(&self, seq: Seq) -> Option<i64> {
        self.evidence.iter().find(|(shown, _)| *shown >= seq).map(|&(_, at)| at)
    }

    fn waited(&self, seq: Seq, now: i64) -> i64 {
        self.known_since(seq).map_or(0, |since| now - since)
    }
}
