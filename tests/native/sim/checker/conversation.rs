//! Hands each event of one conversation to the rules that it bears on.

use std::collections::BTreeMap;

use super::Anomaly::*;
use super::Judge;
use super::gaps::Gaps;
use super::leases::Leases;
use super::log::Log;
use super::outcomes::Outcomes;
use super::turns::Turns;
use crate::tests::sim::history::{Attempt, Event, Final, Purpose, Record, Seq, StreamState, Write};

#[derive(Default)]
pub struct Conversation {
    pub gaps: Gaps,
    pub leases: Leases,
    pub outcomes: Outcomes,
    pub home: Option<usize>,
    stream_by_database: BTreeMap<usize, StreamState>,
    log: Log,
    turns: Turns,
    may_be_forgotten: bool,
    /// What was under way then cannot be told from what is new, so it only has to settle.
    is_forgotten: bool,
}

impl Conversation {
    pub fn hear(&mut self, judge: &mut Judge, event: &Event) {
        let Self { log, gaps, turns, leases, outcomes, .. } = self;
        let interruptions = &mut turns.interruptions;
        match *event {
            Event::Final(ref shown) => self.finish(judge, shown),
            Event::Begun(database) => self.begin(judge, database),
            Event::Committed(ref writes) if writes.contains(&Write::Forgotten) => {
                judge.require(self.may_be_forgotten, Lost, "forgotten unasked");
                judge.notice(true, "a conversation is forgotten");
                *self = Self { may_be_forgotten: true, is_forgotten: true, ..Self::default() };
            }
            _ if self.is_forgotten => {}
            Event::Stream(database, state) => {
                judge.notice(state.is_held, "a stream is held");
                self.stream_by_database.insert(database, state);
                self.follow_stream(judge.at);
            }
            Event::Opened(start, is_plain) => log.open(start, is_plain),
            Event::Expects(label, seq) => log.expect(label, seq),
            Event::Accepted(seq, label) => {
                log.accept(judge, seq, label);
                interruptions.acknowledged.insert(seq);
            }
            Event::Evidence(seq) => {
                gaps.evidence.push((seq, judge.at));
                log.head = log.head.max(Some(seq));
            }
            Event::Dropped(seq) => drop(log.dropped.insert(seq)),
            Event::DroppedHead(seq) => log.dropped_head = log.dropped_head.max(Some(seq)),
            Event::Queued(copy, seq) => gaps.enqueue(copy, seq, judge.at),
            Event::PutOff(copy) => gaps.put_off(copy),
            Event::Dequeued(copy) => gaps.dequeue(copy),
            Event::DelayHeard(until) => gaps.delays.push(judge.at..until),
            Event::SourceAnswered(from, to) => gaps.asked.push((from, to)),
            Event::Fetched(seq) => *gaps.fetched.entry(seq).or_default() += 1,
            Event::Refused => {
                (outcomes.is_excused, log.is_refused) = (true, true);
                leases.park(i64::MAX / 2);
            }
            Event::Committed(ref writes) => self.commit(judge, writes),
            Event::CommittedApart(ref writes) => writes.iter().for_each(|it| log.apart(judge, it)),
            Event::Delivered(ref delivery) => {
                leases.deliver(judge, delivery.attempt);
                turns.deliver(judge, log, delivery);
                if delivery.is_pushed {
                    outcomes.begin(delivery.attempt);
                }
            }
            Event::Deferred(attempt) => outcomes.defer(attempt),
            Event::Committing(attempt) => drop(turns.committing.insert(attempt)),
            Event::Ended(attempt, ending) => {
                turns.endings.insert(attempt, ending);
                outcomes.end(judge, attempt, ending);
            }
            Event::WonCommit(attempt) => turns.win_commit(judge, attempt),
            Event::WonComplete(attempt) => turns.win_complete(judge, attempt),
            Event::AskedToErase => log.may_be_erased = true,
            Event::AskedToSkipTurn(number) => drop(interruptions.may_be_skipped.insert(number)),
            Event::AskedToSkipGap(seq) => {
                gaps.may_skip_through = gaps.may_skip_through.max(Some(seq))
            }
            Event::AskedToReplay(from, to) => turns.may_be_repeated.extend(from..=to),
            Event::AskedToCancel(drops) => {
                interruptions.may_be_cancelled = true;
                interruptions.may_drop_backlog |= drops;
            }
            Event::Cancelled(number) => interruptions.hear_cancelled(judge, number),
            Event::AskedToTruncate(after) => log.allow_truncating(after),
            Event::AskedToForget => (log.may_be_erased, self.may_be_forgotten) = (true, true),
        }
    }

    fn begin(&mut self, judge: &mut Judge, database: usize) {
        judge.require(self.home.is_none(), TwoHomes, (self.home, database));
        judge.notice(database > 0, "a conversation is in a later database");
        self.home = Some(database);
        self.follow_stream(judge.at);
    }

    fn follow_stream(&mut self, now: i64) {
        let state =
            self.home.and_then(|it| self.stream_by_database.get(&it).copied()).unwrap_or_default();
        self.outcomes.is_stream_held = state.is_held;
        self.leases.stream = state;
        self.leases.update_readiness(now, self.log.has_next());
    }

    /// Whether it has a slot of its stream's, by what is stored.
    pub fn has_slot(&self) -> bool {
        self.leases.running().is_some_and(|attempt| self.outcomes.takes_a_slot(attempt))
    }

    /// A transaction is one instant, so its notes count before its records, and its records before
    /// the moves that rest on them.
    fn commit(&mut self, judge: &mut Judge, writes: &[Write]) {
        writes.iter().for_each(|write| self.take_note(judge, write));
        writes.iter().for_each(|write| self.take_message(judge, write, writes));
        writes.iter().for_each(|write| self.take_record(judge, write, writes));
        writes.iter().for_each(|write| self.take_move(judge, write));
        self.leases.update_readiness(judge.at, self.log.has_next());
    }

    fn take_note(&mut self, judge: &mut Judge, write: &Write) {
        match *write {
            Write::Erased(through) => self.log.erase(judge, through),
            Write::Rejected(label) => self.log.rejected.extend(label),
            Write::EndedOnPurpose(number, purpose) => {
                // One that has failed sends nothing, until it has been retried and has run again.
                let is_running = self.leases.running().is_some_and(|it| it.0 == number);
                let is_stopped = self.turns.has_failed(number)
                    || self.turns.interruptions.may_drop_backlog
                        && !is_running
                        && self.turns.is_replay(number);
                let is_committed = self.turns.is_committed(number) && !is_stopped;
                self.turns.interruptions.end(judge, number, purpose, is_committed);
                self.leases.keeps_its_place = purpose == Purpose::Superseded;
            }
            Write::Parked(until) => self.leases.park(until + judge.rules.skew),
            Write::Alert(ref kind) => judge.notice(kind == "parked", "a conversation is parked"),
            Write::HeadLowered(head) => {
                self.log.lower_head(judge, head);
                self.gaps.lower_head(head);
            }
            _ => {}
        }
    }

    fn take_message(&mut self, judge: &mut Judge, write: &Write, writes: &[Write]) {
        let Self { log, gaps, turns, leases, .. } = self;
        let has_alert = |kind: &str| writes.contains(&Write::Alert(kind.into()));
        match *write {
            Write::Stored(seq, label) => {
                log.store(judge, seq, label, false);
                gaps.arrive_in_time(judge, seq);
                turns.interruptions.stored_during.extend(leases.running().map(|it| (it, seq)));
            }
            Write::Late(seq, label) => {
                judge.require(has_alert("late"), SilentSkip, ("no alert", seq));
                log.store(judge, seq, label, true);
            }
            Write::Cleared(seq) => log.clear(judge, seq, turns.is_applied(seq), false),
            Write::Deleted(seq) => log.clear(judge, seq, turns.is_applied(seq), true),
            Write::Gap(from, to) => {
                judge.require(has_alert("gap"), SilentSkip, ("no alert", from));
                let is_missing = (from..=to).all(|seq| !log.is_stored(seq));
                judge.require(is_missing, HastySkip, ("flagged and not missing", from, to));
                gaps.flag(judge, from, to);
            }
            _ => {}
        }
    }

    fn take_record(&mut self, judge: &mut Judge, write: &Write, writes: &[Write]) {
        let Self { log, turns, leases, outcomes, .. } = self;
        match *write {
            Write::Turn(ref record) if is_voided(record, writes) => {}
            Write::Turn(ref record) => {
                let is_ended = turns.interruptions.has_ended(record.number);
                match &*record.status {
                    "done" if turns.is_committed(record.number) => {
                        leases.require_latest(judge, Attempt(record.number, record.lease));
                    }
                    "retrying" | "failed" if !is_ended => outcomes.record_failure(judge, record),
                    _ => {}
                }
                turns.record(judge, log, record, writes);
            }
            Write::Effect(attempt) => turns.effect(judge, attempt, writes),
            _ => {}
        }
    }

    fn take_move(&mut self, judge: &mut Judge, write: &Write) {
        match *write {
            Write::Cursor(to) => self.advance(judge, to),
            Write::Paused(is_paused) => self.leases.is_paused = is_paused,
            Write::Leased(attempt, until) => {
                self.outcomes.grant(attempt, until);
                self.leases.grant(judge, &self.turns, attempt, until);
            }
            Write::Stalled => self.leases.stop_running(true),
            Write::Free => self.leases.stop_running(false),
            _ => {}
        }
    }

    fn advance(&mut self, judge: &mut Judge, to: Seq) {
        judge.require(to > self.log.cursor, Reordered, ("the cursor went back to", to));
        for seq in self.log.cursor + 1..=to {
            if !self.log.needs_no_record(seq) {
                match self.log.is_stored(seq) {
                    true => self.turns.pass(judge, seq),
                    false => self.gaps.pass_missing(judge, seq),
                }
            }
        }
        self.log.cursor = to;
    }

    fn finish(&self, judge: &mut Judge, shown: &Final) {
        judge.require(shown.is_idle, Unsettled, "it is not idle");
        if self.is_forgotten {
            return;
        }
        self.log.finish(judge, shown);
        for (seq, ..) in shown.messages.iter().filter(|(.., status)| status == "applied") {
            let is_true = self.turns.is_applied(*seq) || self.log.needs_no_record(*seq);
            judge.require(is_true, SilentSkip, ("not applied", seq));
            let may_stay = !judge.rules.must_expire || self.turns.is_in_failed_turn(*seq);
            judge.require(may_stay, Unexpired, seq);
        }
    }
}

/// Whether the same transaction goes on to void this record, so that nobody can have seen it.
fn is_voided(record: &Record, writes: &[Write]) -> bool {
    let later = writes.iter().skip_while(|it| !matches!(it, Write::Turn(it) if it == record));
    let voids = |it: &Record| it.number == record.number && it.status == "void";
    record.status != "void"
        && later.skip(1).any(|write| matches!(write, Write::Turn(it) if voids(it)))
}
