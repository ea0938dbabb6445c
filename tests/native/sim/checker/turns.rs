//! One conversation's turns: what handlers were given, what they did, and what was recorded.

use std::collections::{BTreeMap, BTreeSet};

use super::Anomaly::*;
use super::Judge;
use super::interruptions::Interruptions;
use super::log::Log;
use crate::tests::sim::history::{Attempt, Delivery, Ending, Record, Seq, Write};

#[derive(Default)]
pub struct Turns {
    pub committing: BTreeSet<Attempt>,
    pub endings: BTreeMap<Attempt, Ending>,
    pub interruptions: Interruptions,
    /// Seqs that an operator has replayed, or whose turn has been given up and may be retried.
    pub may_be_repeated: BTreeSet<Seq>,
    seqs: BTreeMap<i64, Vec<Seq>>,
    /// The latest of each turn.
    records: BTreeMap<i64, Record>,
    /// The record that made each turn done, which erasing does not take back.
    done: BTreeMap<i64, Record>,
    replies: BTreeMap<i64, i64>,
    effects: BTreeSet<i64>,
}

impl Turns {
    pub fn is_applied(&self, seq: Seq) -> bool {
        self.done.values().any(|turn| (turn.from..=turn.to).contains(&seq))
    }

    pub fn is_in_failed_turn(&self, seq: Seq) -> bool {
        self.records.values().any(|it| it.status == "failed" && (it.from..=it.to).contains(&seq))
    }

    /// Whether no attempt of the turn can have any effect now.
    pub fn is_settled(&self, number: i64) -> bool {
        self.records.get(&number).is_some_and(|turn| matches!(&*turn.status, "done" | "void"))
    }

    pub fn is_replay(&self, number: i64) -> bool {
        self.records.get(&number).is_some_and(|turn| turn.is_replay)
    }

    pub fn has_failed(&self, number: i64) -> bool {
        self.records.get(&number).is_some_and(|turn| turn.status == "failed")
    }

    pub fn is_committed(&self, number: i64) -> bool {
        self.replies.contains_key(&number) && !self.is_settled(number)
    }

    /// An attempt may arrive after it has lost its lease, but never before its turn.
    pub fn deliver(&mut self, judge: &mut Judge, log: &Log, delivery: &Delivery) {
        let seqs: Vec<_> = delivery.messages.iter().map(|&(seq, _)| seq).collect();
        let (Some(&first), Some(&last)) = (seqs.first(), seqs.last()) else {
            return judge.require(false, Lost, "an empty turn");
        };
        let is_run = seqs.iter().copied().eq(first..=last);
        let fits = last - first < judge.rules.turn_max_messages;
        judge.require(is_run && fits, Reordered, ("not a turn", &seqs));
        let is_reached = if delivery.is_replay { last } else { first - 1 } <= log.cursor;
        judge.require(is_reached, Reordered, ("before its time", &seqs));
        let before = self.seqs.entry(delivery.attempt.0).or_insert_with(|| seqs.clone());
        judge.require(*before == seqs, Reordered, ("the turn has changed", &before, &seqs));
        for &(seq, label) in &delivery.messages {
            judge.require(log.body(seq) == Some(label), TwoBodies, ("delivered", seq, label));
        }

        if !delivery.is_replay {
            let earlier = self.done.values().filter(|turn| !turn.is_replay && turn.to < first);
            let unapplied = earlier.map(|turn| turn.to + 1).max().unwrap_or(log.start)..first;
            let is_told = delivery.skipped.iter().copied().eq(unapplied.clone());
            judge.require(is_told, SilentSkip, ("told of", &delivery.skipped, "for", unapplied));
        }
    }

    pub fn record(&mut self, judge: &mut Judge, log: &Log, turn: &Record, writes: &[Write]) {
        let is_live = turn.status != "void" || turn.reply.is_some();
        judge.require(!is_live || !log.is_erased(turn.to), Resurrected, turn);
        let is_reopened = self.is_settled(turn.number) && turn.status != "void";
        judge.require(!is_reopened, RecordedTwice, turn);
        // Erasing writes the record again, perhaps after a truncate has taken the newer message.
        if !self.is_settled(turn.number) {
            self.interruptions.require_successor(judge, log, turn);
        }
        if let Some(reply) = turn.reply {
            if !self.replies.contains_key(&turn.number) {
                self.interruptions.require_fresh(judge, log, turn);
            }
            let first = *self.replies.entry(turn.number).or_insert(reply);
            judge.require(first == reply, RecordedTwice, ("another reply", turn));
        }

        let before = self.records.insert(turn.number, turn.clone());
        let had_failed = before.is_some_and(|before| before.status == "failed");
        let is_answered = matches!(&*turn.status, "running" | "done");
        judge.require(!(had_failed && is_answered), StaleReply, ("it had been given up", turn));
        if turn.status == "failed" && !had_failed {
            self.may_be_repeated.extend(turn.from..=turn.to);
            let is_alerted = writes.contains(&Write::Alert("turn_failed".into()));
            let is_known = is_alerted || self.interruptions.is_wanted_gone(turn.number);
            judge.require(is_known, SilentSkip, ("no alert", turn));
        }
        if turn.status == "done" && !is_reopened {
            self.finish(judge, log, turn, writes);
        }
    }

    fn finish(&mut self, judge: &mut Judge, log: &Log, turn: &Record, writes: &[Write]) {
        let attempt = Attempt(turn.number, turn.lease);
        let ending = self.endings.get(&attempt).filter(|ending| ending.is_success());
        let given = self.seqs.get(&turn.number);
        let was_given = given.is_some_and(|seqs| seqs.iter().copied().eq(turn.from..=turn.to));
        judge.require(ending.is_some() && was_given, SilentSkip, ("no handler did this", turn));

        let is_own =
            |reply| reply == turn.lease || self.committing.contains(&Attempt(turn.number, reply));
        judge.require(turn.reply.is_some_and(is_own), TornCommit, ("the wrong reply", turn));
        let has_effect = writes.contains(&Write::Effect(attempt));
        let needs_effect = ending == Some(&Ending::SucceededWithEffect);
        judge.require(has_effect == needs_effect, TornCommit, ("the wrong effect", turn));
        if turn.is_replay {
            let is_extra = |seq: &Seq| self.is_applied(*seq) && !self.may_be_repeated.contains(seq);
            let extra = (turn.from..=turn.to).find(is_extra);
            judge.require(extra.is_none(), RecordedTwice, ("replayed unasked", extra));
        } else {
            judge.require(turn.from > log.cursor, RecordedTwice, ("already passed", turn));
            judge.require(turn.from <= log.cursor + 1, Reordered, ("ahead of the cursor", turn));
            judge.require(
                writes.contains(&Write::Cursor(turn.to)),
                TornCommit,
                ("no cursor", turn),
            );
        }
        self.done.insert(turn.number, turn.clone());
    }

    pub fn effect(&mut self, judge: &mut Judge, Attempt(number, lease): Attempt, writes: &[Write]) {
        judge.require(self.effects.insert(number), RecordedTwice, ("a second effect", number));
        let is_its_record = |write: &Write| match write {
            Write::Turn(it) => (it.number, it.lease, &*it.status) == (number, lease, "done"),
            _ => false,
        };
        judge.require(writes.iter().any(is_its_record), TornCommit, ("an effect alone", number));
    }

    pub fn win_commit(&self, judge: &mut Judge, Attempt(number, lease): Attempt) {
        let is_winner = self.replies.get(&number) == Some(&lease);
        judge.require(is_winner, RecordedTwice, ("a loser's commit got 200", number, lease));
    }

    pub fn win_complete(&self, judge: &mut Judge, Attempt(number, lease): Attempt) {
        let is_winner = self.done.get(&number).is_some_and(|turn| turn.lease == lease);
        judge.require(is_winner, RecordedTwice, ("a loser's complete got 200", number, lease));
    }

    /// The cursor passes a stored message.
    pub fn pass(&self, judge: &mut Judge, seq: Seq) {
        let covers = |turn: &&Record| {
            let has_ended = matches!(&*turn.status, "done" | "failed");
            has_ended && !turn.is_replay && (turn.from..=turn.to).contains(&seq)
        };
        let turn = self.records.values().find(covers);
        let is_accounted_for = turn.is_some() || self.interruptions.may_drop_backlog;
        judge.require(is_accounted_for, SilentSkip, ("passed with no turn", seq));
        if let Some(turn) = turn.filter(|turn| turn.status == "failed") {
            let may_skip =
                judge.rules.skips_failures || self.interruptions.is_wanted_gone(turn.number);
            judge.require(may_skip, HastySkip, ("given up unasked", turn));
        }
    }
}
