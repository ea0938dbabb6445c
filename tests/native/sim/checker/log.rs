//! One conversation's messages: what was accepted, stored, missed and removed.

use std::collections::{BTreeMap, BTreeSet};

use super::Anomaly::*;
use super::Judge;
use crate::tests::sim::history::{Final, Label, STRAY, Seq, Write};

#[derive(Default)]
pub struct Log {
    pub start: Seq,
    pub cursor: Seq,
    /// The highest seq that the product was shown.
    pub head: Option<Seq>,
    pub dropped: BTreeSet<Seq>,
    pub dropped_head: Option<Seq>,
    pub rejected: BTreeSet<Label>,
    pub may_be_erased: bool,
    /// What SQL refuses is kept as a reject, and so does not raise the head.
    pub is_refused: bool,
    /// The lowest seq after which an operator has asked to truncate.
    may_end_at: Option<Seq>,
    is_plain: bool,
    erased_through: Option<Seq>,
    /// The first body of each seq, in either database.
    bodies: BTreeMap<Seq, Label>,
    /// The seq of each message whose idempotency key must still be known.
    seqs: BTreeMap<Label, Seq>,
    expected: BTreeMap<Label, Seq>,
    stamped_apart: BTreeSet<Seq>,
    /// When each seq reached the database that delivers.
    stored: BTreeMap<Seq, i64>,
    cleared: BTreeSet<Seq>,
    /// Wild seqs that an erase has taken away. A later copy of one may count as a duplicate.
    erased_wild: BTreeSet<Seq>,
}

impl Log {
    pub fn open(&mut self, start: Seq, is_plain: bool) {
        (self.start, self.cursor, self.is_plain) = (start, start - 1, is_plain);
    }

    pub fn expect(&mut self, label: Label, seq: Seq) {
        self.expected.insert(label, seq);
    }

    pub fn body(&self, seq: Seq) -> Option<Label> {
        self.bodies.get(&seq).copied()
    }

    pub fn is_stored(&self, seq: Seq) -> bool {
        self.stored.contains_key(&seq)
    }

    pub fn stored_at(&self, seq: Seq) -> Option<i64> {
        self.stored.get(&seq).copied()
    }

    pub fn is_erased(&self, seq: Seq) -> bool {
        Some(seq) <= self.erased_through
    }

    fn is_gone(&self, seq: Seq) -> bool {
        self.is_erased(seq) || self.cleared.contains(&seq)
    }

    pub fn needs_no_record(&self, seq: Seq) -> bool {
        self.is_plain || self.is_erased(seq)
    }

    pub fn has_next(&self) -> bool {
        !self.is_plain && self.is_stored(self.cursor + 1)
    }

    /// A seq whose body has gone takes any body for a duplicate.
    pub fn accept(&self, judge: &mut Judge, seq: Seq, label: Label) {
        let is_erased_wild = self.erased_wild.contains(&seq) && self.body(seq).is_none();
        if !self.is_gone(seq) && !is_erased_wild && !self.rejected.contains(&label) {
            let body = self.body(seq);
            judge.require(body.is_some(), Lost, ("accepted and not stored", seq));
            judge.require(body.is_none_or(|it| it == label), TwoBodies, ("accepted", seq, label));
        }
    }

    pub fn apart(&mut self, judge: &mut Judge, write: &Write) {
        match *write {
            Write::Stored(seq, label) => {
                self.bind(judge, seq, label);
                self.stamped_apart.insert(seq);
            }
            Write::Deleted(seq) => self.seqs.retain(|_, it| *it != seq),
            _ => {}
        }
    }

    pub fn store(&mut self, judge: &mut Judge, seq: Seq, label: Label, is_late: bool) {
        judge.require(label != STRAY, Stray, seq);
        let is_gone = self.is_gone(seq);
        judge.require(!is_gone, Resurrected, ("stored again", seq));
        let is_passed = seq <= self.cursor;
        judge.require(
            is_late == is_passed || is_gone,
            Lost,
            ("on the wrong side of the cursor", seq),
        );
        match self.stamped_apart.contains(&seq) {
            true => {
                judge.require(self.body(seq) == Some(label), TwoBodies, ("relayed", seq, label))
            }
            false => self.bind(judge, seq, label),
        }
        self.stored.insert(seq, judge.at);
        self.head = self.head.max(Some(seq));
    }

    fn bind(&mut self, judge: &mut Judge, seq: Seq, label: Label) {
        let first_body = *self.bodies.entry(seq).or_insert(label);
        judge.require(first_body == label, TwoBodies, (seq, first_body, label));
        let first_seq = *self.seqs.entry(label).or_insert(seq);
        judge.require(first_seq == seq, TwoSeqs, (label, first_seq, seq));
        if let Some(expected) = self.expected.remove(&label) {
            judge.require(expected == seq, Interleaved, ("expected", expected, "got", seq));
        }
    }

    pub fn clear(&mut self, judge: &mut Judge, seq: Seq, is_applied: bool, forgets_key: bool) {
        if self.may_be_erased && self.head.is_some_and(|head| seq > head) {
            self.stored.remove(&seq);
            self.bodies.remove(&seq);
            self.erased_wild.insert(seq);
            return;
        }
        if seq > self.cursor && self.may_end_at.is_some_and(|end| seq > end) && !self.is_erased(seq)
        {
            return self.truncate(judge, seq);
        }
        let may_expire = judge.rules.may_expire && (is_applied || self.is_plain);
        judge.notice(may_expire, "a message expires");
        judge.require(may_expire || self.is_erased(seq), Lost, ("removed", seq));
        self.cleared.insert(seq);
        if forgets_key && !self.stamped_apart.contains(&seq) {
            self.seqs.retain(|_, it| *it != seq);
        }
    }

    pub fn erase(&mut self, judge: &mut Judge, through: Seq) {
        judge.require(self.may_be_erased, Lost, "erased unasked");
        self.erased_through = Some(through);
    }

    pub fn allow_truncating(&mut self, after: Seq) {
        self.may_end_at = Some(self.may_end_at.map_or(after, |end| end.min(after)));
    }

    /// The seq is free again, and its message must have been kept as a reject.
    fn truncate(&mut self, judge: &mut Judge, seq: Seq) {
        self.stored.remove(&seq);
        let is_kept = self.bodies.remove(&seq).is_some_and(|label| self.rejected.contains(&label));
        judge.require(is_kept, Lost, ("truncated with no reject", seq));
    }

    pub fn lower_head(&mut self, judge: &mut Judge, head: Seq) {
        // An erase takes a wild seq away too, or the real ones would count as duplicates.
        judge.require(
            self.may_end_at.is_some() || self.may_be_erased,
            Lost,
            ("truncated unasked", head),
        );
        judge.notice(true, "a head is lowered");
        self.head = Some(head);
    }

    pub fn finish(&self, judge: &mut Judge, shown: &Final) {
        let kept = self
            .stored
            .keys()
            .filter(|seq| !self.is_gone(**seq))
            .map(|seq| (*seq, self.bodies[seq]));
        let listed = || shown.messages.iter().map(|&(seq, label, _)| (seq, label));
        for (seq, label) in kept {
            judge.require(listed().any(|it| it == (seq, label)), Lost, ("not listed", seq));
        }
        for (seq, _) in listed() {
            judge.require(!self.is_erased(seq), Resurrected, ("still listed", seq));
        }

        let is_rejected = |seq| self.body(seq).is_some_and(|label| self.rejected.contains(&label));
        let relayed = self.stamped_apart.iter().filter(|&&seq| !self.needs_no_record(seq));
        for &seq in relayed.filter(|&&seq| !self.is_stored(seq) && !is_rejected(seq)) {
            judge.require(self.dropped.contains(&seq), Lost, ("never sent", seq));
            // Only if the queue also loses the `headSeq` can the consumer not know of it.
            let is_unknowable = Some(seq) <= self.dropped_head || self.is_refused;
            judge.require(seq <= self.cursor || is_unknowable, Lost, ("never flagged", seq));
        }
        let is_reached = self.head <= Some(self.cursor) || self.is_plain || self.is_refused;
        judge.require(is_reached, Unsettled, ("short of", self.head));
    }
}
