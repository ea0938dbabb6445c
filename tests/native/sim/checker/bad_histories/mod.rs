//! The checker's own tests. Each bad history is a small step from a sound one, and must trip the
//! checker with its anomaly and no other.

mod delivery;
mod gaps;
mod interruptions;
mod order;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Anomaly::{self, *};
use super::{Rules, check};
use crate::tests::sim::history::Write::*;
use crate::tests::sim::history::{
    Attempt, Delivery, Ending, Entry, Event, Final, Label, Purpose, Record, STRAY, Seq,
    StreamState, Write,
};

const TIMEOUT: i64 = 30_000;
const LEASE: i64 = 10_000;
const WINDOW: i64 = 5_000;
const STREAM: &str = "default";
const FIRST: Attempt = Attempt(1, 1);
const RETRY: Attempt = Attempt(1, 2);
const NEXT: Attempt = Attempt(2, 1);

/// A history being written. Events go to the conversation that was last named.
#[derive(Clone, Default)]
struct Story {
    rules: Rules,
    entries: Vec<Entry>,
    conversation: &'static str,
    now: i64,
}

fn label(seq: Seq) -> Label {
    seq * 100
}

fn turn(Attempt(number, lease): Attempt, status: &str, seqs: RangeInclusive<Seq>) -> Write {
    let (from, to) = seqs.into_inner();
    let reply = (status == "done").then_some(lease);
    Turn(Record { number, status: status.into(), from, to, is_replay: false, lease, reply })
}

fn alert(kind: &str) -> Write {
    Alert(kind.into())
}

/// A conversation that has accepted these seqs.
fn accepted(seqs: &[Seq]) -> Story {
    let rules = Rules {
        stream: Some(STREAM.into()),
        keeps_track: true,
        gap_timeout: TIMEOUT,
        widest_skip: 1,
        turn_max_messages: 3,
        turn_window: WINDOW,
        ..Rules::default()
    };
    Story { rules, ..Story::default() }.open("a", seqs)
}

impl Story {
    fn then(mut self, event: Event) -> Self {
        self.entries.push(Entry { at: self.now, conversation: self.conversation.into(), event });
        self
    }

    fn after(self, millis: i64) -> Self {
        Self { now: self.now + millis, ..self }
    }

    fn under(mut self, change: impl FnOnce(&mut Rules)) -> Self {
        change(&mut self.rules);
        self
    }

    fn open(self, conversation: &'static str, seqs: &[Seq]) -> Self {
        let opened =
            Self { conversation, ..self }.then(Event::Opened(1, false)).then(Event::Begun(0));
        seqs.iter().copied().fold(opened, Self::accept)
    }

    fn store(self, seq: Seq) -> Self {
        self.then(Event::Evidence(seq)).commit([Stored(seq, label(seq))])
    }

    fn accept(self, seq: Seq) -> Self {
        self.store(seq).then(Event::Accepted(seq, label(seq)))
    }

    fn stream(self, is_held: bool, is_paused: bool) -> Self {
        let conversation = self.conversation;
        let state = Event::Stream(0, StreamState { is_held, is_paused });
        Self { conversation, ..Self { conversation: STREAM, ..self }.then(state) }
    }

    fn commit(self, writes: impl Into<Vec<Write>>) -> Self {
        self.then(Event::Committed(writes.into()))
    }

    fn deliver(self, attempt: Attempt, seqs: RangeInclusive<Seq>, skipped: &[Seq]) -> Self {
        let (messages, skipped) = (seqs.map(|seq| (seq, label(seq))).collect(), skipped.into());
        self.then(Event::Delivered(Delivery {
            attempt,
            messages,
            is_replay: false,
            skipped,
            is_pushed: true,
        }))
    }

    fn lease(self, attempt: Attempt) -> Self {
        let until = self.now + LEASE;
        self.commit([Leased(attempt, until)])
    }

    fn start(self, attempt: Attempt, seqs: RangeInclusive<Seq>) -> Self {
        self.lease(attempt).deliver(attempt, seqs, &[])
    }

    fn end(self, attempt: Attempt, ending: Ending) -> Self {
        self.then(Event::Ended(attempt, ending))
    }

    fn record(self, attempt: Attempt, seqs: RangeInclusive<Seq>) -> Self {
        self.commit([turn(attempt, "done", seqs.clone()), Cursor(*seqs.end()), Free])
    }

    fn apply(self, attempt: Attempt, seqs: RangeInclusive<Seq>) -> Self {
        self.start(attempt, seqs.clone()).end(attempt, Ending::Succeeded).record(attempt, seqs)
    }

    fn show(self, is_idle: bool, seqs: &[Seq]) -> Self {
        let messages = seqs.iter().map(|&seq| (seq, label(seq), "applied".into())).collect();
        self.then(Event::Final(Final { is_idle, messages }))
    }

    fn anomalies(&self) -> BTreeSet<Anomaly> {
        let opened = self.entries.iter().filter(|it| matches!(it.event, Event::Opened(..)));
        let rules = opened.map(|it| (it.conversation.clone(), self.rules.clone())).collect();
        check(&rules, &self.entries).findings.iter().map(|finding| finding.anomaly).collect()
    }

    #[track_caller]
    fn passes(self) {
        assert_eq!(self.anomalies(), BTreeSet::new());
    }

    #[track_caller]
    fn trips(self, anomaly: Anomaly) {
        assert_eq!(self.anomalies(), BTreeSet::from([anomaly]));
    }
}
