//! A conversation being changed, and all that must be written with it.

use std::rc::Rc;

use serde::Serialize;

use super::state::{Conversation, Ending, Hole, SkipReason, Skipped, Turn, TurnStatus};
use crate::alerts::{AlertKind, NewAlert};
use crate::config::Stream;
use crate::host::Cause;
use crate::model::{Body, Problem, Result, Seq, SeqRange, Tally, limits};

pub struct Change {
    pub stream: Rc<Stream>,
    pub conversation: Conversation,
    /// The turns that were asked for or are next in line, but do not hold the conversation.
    pub others: Vec<Turn>,
    pub hole: Option<Hole>,
    /// Whether a message has come that restarts its turn. No attempt may then finish it.
    pub is_overtaken: bool,
    /// The sizes of its turn's messages. They are read only in a stream with `SPLIT_AFTER`.
    pub sizes: Vec<(Seq, i64)>,
    pub effects: Effects,
}

#[derive(Default)]
pub struct Effects {
    pub is_changed: bool,
    /// How many stored messages the cursor has passed.
    pub passed: i64,
    pub records: Vec<Record>,
    /// Each with whether the turn was a replay.
    pub marks: Vec<(SeqRange, Option<Unapplied>, bool)>,
    /// Must still hold no message when this is saved.
    pub missing: Option<SeqRange>,
    pub flagged: Option<SeqRange>,
    /// Where the conversation turns out to start.
    pub start: Option<Seq>,
    /// By turn number. `None` takes an ending back.
    pub endings: Vec<(i64, Option<Ending>)>,
    /// Attempts that failed, for the log.
    pub failures: Vec<(Turn, Cause)>,
    /// A gap's last seq, and how far it is given up.
    pub gap_skip: Option<(Seq, Seq)>,
    pub alerts: Vec<NewAlert>,
    pub tally: Tally,
}

/// A turn's row, with the reply and the error only where they are new.
pub struct Record {
    pub turn: Turn,
    pub reply: Option<Body>,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unapplied {
    Failed,
}

impl Change {
    /// For a conversation that a claim has just returned: enough to settle its turn with no read.
    pub fn new(conversation: Conversation, stream: Rc<Stream>) -> Self {
        Self {
            stream,
            conversation,
            others: Vec::new(),
            hole: None,
            is_overtaken: false,
            sizes: Vec::new(),
            effects: Effects::default(),
        }
    }

    pub fn tally(&self) -> Tally {
        self.effects.tally
    }

    pub fn is_changed(&self) -> bool {
        self.effects.is_changed
    }

    pub fn turn(&self, number: i64) -> Result<&Turn> {
        let mut turns = self.conversation.turn.iter().chain(&self.others);
        turns.find(|turn| turn.number == number).ok_or_else(|| Problem::not_found("turn"))
    }

    /// The turn that holds the conversation, if it is this one.
    pub fn current(&self, number: i64) -> Option<Turn> {
        self.conversation.turn.clone().filter(|turn| turn.number == number)
    }

    pub fn next_queued(&self) -> Option<Turn> {
        let queued = self.others.iter().filter(|turn| turn.status == TurnStatus::Retrying);
        queued.min_by_key(|turn| (turn.from, turn.number)).cloned()
    }

    pub fn hold(&mut self, turn: Turn) {
        self.conversation.turn = Some(turn);
        self.effects.is_changed = true;
    }

    pub fn record(&mut self, turn: &Turn, reply: Option<Body>, error: Option<String>) {
        self.effects.records.push(Record { turn: turn.clone(), reply, error });
        self.effects.is_changed = true;
    }

    /// Frees the conversation of a turn that is done or given up, and moves the cursor past it.
    pub fn release(&mut self, turn: Turn) {
        let range = turn.range();
        if turn.status == TurnStatus::Done {
            self.effects.tally.applied += range.count();
            match turn.replay {
                true => self.effects.marks.push((range, None, true)),
                false => self.conversation.skipped.clear(),
            }
        } else {
            self.effects.marks.push((range, Some(Unapplied::Failed), turn.replay));
            if !turn.replay {
                self.note_skipped(range, SkipReason::Failed);
            }
        }
        if !turn.replay {
            self.conversation.cursor = turn.to;
            self.effects.passed += range.count();
        }
        self.set_aside(turn);
    }

    /// Keeps a turn at hand that does not hold the conversation, or no longer does.
    pub fn set_aside(&mut self, turn: Turn) {
        self.conversation.turn.take_if(|current| current.number == turn.number);
        self.others.retain(|other| other.number != turn.number);
        self.others.push(turn);
        self.effects.is_changed = true;
    }

    pub fn end_on_purpose(&mut self, turn: &mut Turn, ending: Ending) {
        turn.is_dismissed = true;
        self.effects.endings.push((turn.number, Some(ending)));
        self.effects.is_changed = true;
    }

    pub fn undismiss(&mut self, turn: &mut Turn) {
        if std::mem::take(&mut turn.is_dismissed) {
            self.effects.endings.push((turn.number, None));
        }
    }

    /// Whether the turn was superseded, split, erased or given up by an operator, so that whatever an
    /// attempt is still doing for it is of no use.
    pub fn is_withdrawn(&self, number: i64) -> bool {
        let is_overtaken = self.is_overtaken && self.current(number).is_some();
        is_overtaken
            || self.turn(number).is_ok_and(|it| it.status == TurnStatus::Void || it.is_dismissed)
    }

    pub fn note_skipped(&mut self, range: SeqRange, reason: SkipReason) {
        let SeqRange { from_seq, to_seq } = range;
        let skipped = &mut self.conversation.skipped;
        match skipped.last_mut() {
            Some(last) if last.reason == reason => last.to_seq = to_seq,
            _ => skipped.push(Skipped { from_seq, to_seq, reason }),
        }
        // Nothing was applied between them, so the two oldest ranges touch.
        let is_full = skipped.len() > limits::SKIPPED_RANGES;
        if let ([oldest, next, ..], true) = (&mut skipped[..], is_full) {
            next.from_seq = oldest.from_seq;
            skipped.remove(0);
        }
    }

    /// `news` continues a sentence that starts with the conversation's name.
    pub fn alert_at(&self, seq: Seq, kind: AlertKind, news: &str) -> NewAlert {
        NewAlert { seq: Some(seq), ..NewAlert::about(&self.conversation.id, kind, news) }
    }
}
