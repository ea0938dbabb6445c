//! Judges a history against the promises. It shares no code with the product.

mod bad_histories;
mod leases;
mod log;
mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use self::leases::Leases;
use self::log::Log;
use self::turns::Turns;
use super::executor::EPOCH;
use super::history::{Attempt, Entry, Event, Final, Record, Seq, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anomaly {
    /// An accepted message is not there, or has gone before it was applied.
    Lost,
    /// One seq has had two bodies.
    TwoBodies,
    /// One message has had two seqs.
    TwoSeqs,
    /// A message got past another writer's lock or `expectedSeq`.
    Interleaved,
    /// Erased text has come back.
    Resurrected,
    /// A turn came before its time, had a hole or changed, or the cursor went back.
    Reordered,
    /// The cursor passed a seq with no record, no alert or no word to the handler.
    SilentSkip,
    /// A seq was given up before its deadline, or against the policy.
    HastySkip,
    /// A turn has two results, or two attempts were told that they had won.
    RecordedTwice,
    /// A turn's record, its reply and its handler's writes are not those of one attempt.
    TornCommit,
    /// An attempt began while another's lease was live, or with none, or in a paused conversation;
    /// or it ended a turn whose send was another's to make.
    TwoLeases,
    /// A ready conversation was passed over, or left to wait beside free slots.
    Starved,
    /// Work was left when the time to settle was up.
    Unsettled,
}

/// What the settings and the faults of a run allow. Times are in milliseconds.
#[derive(Clone, Default)]
pub struct Rules {
    pub skew: i64,
    pub gap_timeout: i64,
    /// The widest gap that may be skipped unasked.
    pub widest_skip: i64,
    pub skips_failures: bool,
    pub turn_max_messages: i64,
    pub has_retention: bool,
    /// How long after becoming ready a conversation's place in the line is certain.
    pub line_slack: i64,
    /// Where slots are always free and nothing is lost: how long a ready conversation may wait.
    pub longest_wait: Option<i64>,
    /// Where nothing can stop renewals: how long an attempt keeps its lease at least.
    pub renewed_for: i64,
}

pub struct Finding {
    pub anomaly: Anomaly,
    at: i64,
    conversation: String,
    detail: String,
}

/// The entry that is being judged, and where its findings go.
struct Judge<'a> {
    rules: &'a Rules,
    at: i64,
    conversation: &'a str,
    findings: &'a mut Vec<Finding>,
}

#[derive(Default)]
struct Conversation {
    log: Log,
    turns: Turns,
    leases: Leases,
    /// The kinds of alert that the current transaction has raised.
    alerts: BTreeSet<String>,
}

pub fn check(rules: &Rules, history: &[Entry]) -> Vec<Finding> {
    let mut conversations = BTreeMap::<&str, Conversation>::new();
    let mut findings = Vec::new();
    for instant in history.chunk_by(|one, next| one.at == next.at) {
        let (at, mut begun) = (instant[0].at, Vec::new());
        for Entry { conversation: id, event, .. } in instant {
            let judge = &mut Judge { rules, at, conversation: id, findings: &mut findings };
            let conversation = conversations.entry(id).or_default();
            let turns_before = conversation.leases.turns_begun();
            conversation.hear(judge, event);
            begun.extend((conversation.leases.turns_begun() > turns_before).then_some(id));
        }
        // Conversations that one claim takes together do not overtake each other.
        for id in begun {
            let judge = &mut Judge { rules, at, conversation: id, findings: &mut findings };
            for (other, waiting) in &mut conversations {
                waiting.leases.passed_over(judge, other);
            }
        }
    }
    findings
}

impl Conversation {
    fn hear(&mut self, judge: &mut Judge, event: &Event) {
        let Self { log, turns, leases, .. } = self;
        match *event {
            Event::Opened(start, is_plain) => log.open(start, is_plain),
            Event::Expects(label, seq) => log.expect(label, seq),
            Event::Accepted(seq, label) => log.accept(judge, seq, label),
            Event::Evidence(seq) => log.evidence.push((seq, judge.at)),
            Event::Dropped(seq) => drop(log.dropped.insert(seq)),
            Event::DroppedHead(seq) => log.dropped_head = log.dropped_head.max(Some(seq)),
            Event::Committed(ref writes) => self.commit(judge, writes),
            Event::CommittedApart(ref writes) => writes.iter().for_each(|it| log.apart(judge, it)),
            Event::Delivered(ref delivery) => {
                leases.deliver(judge, delivery.attempt);
                turns.deliver(judge, log, delivery);
            }
            Event::Committing(attempt) => drop(turns.committing.insert(attempt)),
            Event::Ended(attempt, ending) => drop(turns.endings.insert(attempt, ending)),
            Event::WonCommit(attempt) => turns.win_commit(judge, attempt),
            Event::WonComplete(attempt) => turns.win_complete(judge, attempt),
            Event::AskedToErase => log.may_be_erased = true,
            Event::AskedToSkipTurn(number) => drop(turns.may_be_skipped.insert(number)),
            Event::AskedToSkipGap(seq) => {
                log.may_skip_through = log.may_skip_through.max(Some(seq))
            }
            Event::Final(ref shown) => self.finish(judge, shown),
        }
    }

    /// A transaction is one instant, so its records count before the moves that rest on them.
    fn commit(&mut self, judge: &mut Judge, writes: &[Write]) {
        self.alerts.clear();
        for write in writes {
            match write {
                Write::Alert(kind) => drop(self.alerts.insert(kind.clone())),
                Write::Erased(through) => self.log.erase(judge, *through),
                _ => {}
            }
        }
        let Self { log, turns, leases, alerts } = self;
        for write in writes {
            match *write {
                Write::Stored(seq, label) => log.store(judge, seq, label, false),
                Write::Late(seq, label) => {
                    judge.require(alerts.contains("late"), Anomaly::SilentSkip, ("no alert", seq));
                    log.store(judge, seq, label, true);
                }
                Write::Cleared(seq) => log.clear(judge, seq, turns.is_applied(seq), false),
                Write::Deleted(seq) => log.clear(judge, seq, turns.is_applied(seq), true),
                Write::Rejected(label) => log.rejected.extend(label),
                Write::Gap(from, to) => {
                    judge.require(alerts.contains("gap"), Anomaly::SilentSkip, ("no alert", from));
                    log.flag(judge, from, to);
                }
                Write::Turn(ref record) if is_voided(record, writes) => {}
                Write::Turn(ref record) => {
                    if record.status == "done" && turns.is_committed(record.number) {
                        leases.require_latest(judge, Attempt(record.number, record.lease));
                    }
                    turns.record(judge, log, record, writes);
                }
                Write::Effect(attempt) => turns.effect(judge, attempt, writes),
                _ => {}
            }
        }
        for write in writes {
            match *write {
                Write::Cursor(to) => self.advance(judge, to),
                Write::Paused(is_paused) => self.leases.is_paused = is_paused,
                Write::Leased(attempt, until) => {
                    self.leases.grant(judge, &self.turns, attempt, until)
                }
                Write::Stalled => self.leases.set_held(true),
                Write::Free => self.leases.set_held(false),
                _ => {}
            }
        }
        self.leases.update_readiness(judge.at, self.log.has_next());
    }

    fn advance(&mut self, judge: &mut Judge, to: Seq) {
        judge.require(to > self.log.cursor, Anomaly::Reordered, ("the cursor went back to", to));
        for seq in self.log.cursor + 1..=to {
            if !self.log.needs_no_record(seq) {
                match self.log.is_stored(seq) {
                    true => self.turns.pass(judge, seq),
                    false => self.log.pass_missing(judge, seq),
                }
            }
        }
        self.log.cursor = to;
    }

    fn finish(&self, judge: &mut Judge, shown: &Final) {
        judge.require(shown.is_idle, Anomaly::Unsettled, "it is not idle");
        self.log.finish(judge, shown);
        for (seq, _, status) in &shown.messages {
            let is_true = self.turns.is_applied(*seq) || self.log.needs_no_record(*seq);
            judge.require(
                status != "applied" || is_true,
                Anomaly::SilentSkip,
                ("not applied", seq),
            );
        }
    }
}

/// Whether the same transaction goes on to void this record, so that nobody can have seen it.
fn is_voided(record: &Record, writes: &[Write]) -> bool {
    let later = writes.iter().skip_while(|it| !matches!(it, Write::Turn(it) if it == record));
    let voids = |it: &Record| it.number == record.number && it.status == "void";
    later.skip(1).any(|write| matches!(write, Write::Turn(it) if voids(it)))
}

impl Judge<'_> {
    fn require(&mut self, holds: bool, anomaly: Anomaly, detail: impl fmt::Debug) {
        if !holds {
            let (at, conversation) = (self.at, self.conversation.into());
            self.findings.push(Finding {
                anomaly,
                at,
                conversation,
                detail: format!("{detail:?}"),
            });
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { anomaly, at, conversation, detail } = self;
        write!(f, "at {}: {anomaly:?} in [{conversation}] {detail}", at - EPOCH)
    }
}
