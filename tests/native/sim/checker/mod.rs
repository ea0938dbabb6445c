//! Judges a history against the promises. It shares no code with the product.

mod bad_histories;
mod conversation;
mod gaps;
mod interruptions;
mod leases;
mod log;
mod outcomes;
mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use self::conversation::Conversation;
use super::executor::EPOCH;
use super::history::{Entry, Event};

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
    /// A conversation has begun in a second database.
    TwoHomes,
    /// Erased text has come back.
    Resurrected,
    /// A turn came before its time, had a hole or changed, or the cursor went back.
    Reordered,
    /// The cursor passed a seq with no record, no alert or no word to the handler.
    SilentSkip,
    /// A seq was given up before its deadline, or against the policy.
    HastySkip,
    /// A seq that the queue still held was flagged, though the delay could be seen.
    DelayTakenForLoss,
    /// A seq was flagged without asking the source, or though the source had given it.
    Unrepaired,
    /// Something from outside the range that the source was asked for has been stored.
    Stray,
    /// A turn has two results, two attempts were told that they had won, or a message was applied
    /// again unasked.
    RecordedTwice,
    /// A turn's record, its reply and its handler's writes are not those of one attempt.
    TornCommit,
    /// An attempt began while another's lease was live, or with none, or in a paused conversation;
    /// or it ended a turn whose send was another's to make.
    TwoLeases,
    /// A call that succeeded was recorded as a failure.
    FalseFailure,
    /// A turn was given up for an outage of its handler, while the stream was held.
    SpentInOutage,
    /// More turns of a stream ran than it has slots.
    Overfull,
    /// A reply was kept though a newer message had superseded its turn, or it had been given up.
    StaleReply,
    /// A turn was superseded, cancelled or dismissed for no reason, or after its commit.
    Interrupted,
    /// A ready conversation was passed over, or left to wait beside free slots.
    Starved,
    /// Work was left when the time to settle was up.
    Unsettled,
    /// An applied message has outlived `RETENTION` by two sweeps.
    Unexpired,
}

/// What the settings and the faults of a run allow for one conversation. Times are in milliseconds.
#[derive(Clone, Default)]
pub struct Rules {
    pub skew: i64,
    /// How far the time between two commits can be from the time between the decisions on them.
    pub write_slack: i64,
    /// Whether one dispatcher lives throughout, and hears of all that its runners do.
    pub keeps_track: bool,
    /// `None` if it changes.
    pub stream: Option<String>,
    /// The most calls that its stream may have open, if they are pushed and kept track of.
    pub concurrency: Option<usize>,
    /// Whether that is also the most leases.
    pub counts_leases: bool,
    /// Whether `OUTAGE_PATIENCE` is longer than the run.
    pub outlasts_outages: bool,
    pub gap_timeout: i64,
    pub gap_patience: i64,
    /// Whether the queue always tells of its oldest message.
    pub sees_backlog: bool,
    pub has_source: bool,
    /// The widest gap that may be skipped unasked.
    pub widest_skip: i64,
    pub skips_failures: bool,
    pub turn_max_messages: i64,
    pub turn_window: i64,
    /// Where D1 can fail: how long after the end of an attempt's first lease its handler's statements may
    /// be given up uncommitted.
    pub statements_time_out: Option<i64>,
    pub may_restart: bool,
    pub must_restart: bool,
    pub may_expire: bool,
    /// The run ends long enough after its last turn for everything to have expired.
    pub must_expire: bool,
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

#[derive(Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// What the rules have had occasion to judge.
    pub noticed: BTreeSet<&'static str>,
}

/// The entry that is being judged, and where its findings go.
struct Judge<'a> {
    rules: &'a Rules,
    at: i64,
    conversation: &'a str,
    verdict: &'a mut Verdict,
}

struct Checker<'a> {
    conversations: BTreeMap<&'a str, (&'a Rules, Conversation)>,
    verdict: Verdict,
}

/// `rules` has an entry for each conversation.
pub fn check(rules: &BTreeMap<String, Rules>, history: &[Entry]) -> Verdict {
    let conversations = rules.iter().map(|(id, rules)| (&**id, (rules, Conversation::default())));
    let mut checker =
        Checker { conversations: conversations.collect(), verdict: Verdict::default() };
    for instant in history.chunk_by(|one, next| one.at == next.at) {
        let begun: Vec<_> = instant.iter().filter(|entry| checker.hear(entry)).collect();
        // Conversations that one claim takes together do not overtake each other.
        begun.into_iter().for_each(|entry| checker.overtake(entry));
        instant.iter().for_each(|entry| checker.count_slots(entry));
    }
    checker.verdict
}

impl Checker<'_> {
    /// Returns whether the entry begins a turn.
    fn hear(&mut self, Entry { at, conversation: name, event }: &Entry) -> bool {
        let mut has_begun = false;
        for (&id, (rules, conversation)) in &mut self.conversations {
            let judge = &mut Judge { rules, at: *at, conversation: id, verdict: &mut self.verdict };
            let concerns_it = match event {
                Event::Stream(..) => rules.stream.as_ref() == Some(name),
                _ => id == name || name.is_empty(),
            };
            if concerns_it {
                conversation.hear(judge, event);
                has_begun |= std::mem::take(&mut conversation.leases.has_begun_turn);
            }
        }
        has_begun
    }

    fn overtake(&mut self, Entry { at, conversation: id, .. }: &Entry) {
        let (rules, home) = (self.conversations[&**id].0, self.conversations[&**id].1.home);
        let judge = &mut Judge { rules, at: *at, conversation: id, verdict: &mut self.verdict };
        for (other, (its_rules, waiting)) in &mut self.conversations {
            if rules.stream.is_some() && its_rules.stream == rules.stream && waiting.home == home {
                waiting.leases.passed_over(judge, other);
            }
        }
    }

    fn count_slots(&mut self, Entry { at, conversation: id, event }: &Entry) {
        let Some(&(rules, _)) = self.conversations.get(&**id) else { return };
        let (Some(slots), Event::Delivered(_) | Event::Committed(_)) = (rules.concurrency, event)
        else {
            return;
        };
        let judge = &mut Judge { rules, at: *at, conversation: id, verdict: &mut self.verdict };
        let stream = || self.conversations.values().filter(|(its, _)| its.stream == rules.stream);
        let calls: usize = stream().map(|(_, it)| it.outcomes.open_calls()).sum();
        judge.require(calls <= slots, Anomaly::Overfull, (calls, "calls"));
        judge.notice(calls == slots && slots > 1, "every slot is taken");
        let leases = stream().filter(|(_, it)| it.has_slot()).count();
        judge.require(
            leases <= slots || !rules.counts_leases,
            Anomaly::Overfull,
            (leases, "leases"),
        );
    }
}

impl Judge<'_> {
    fn require(&mut self, holds: bool, anomaly: Anomaly, detail: impl fmt::Debug) {
        if !holds {
            let (conversation, detail) = (self.conversation.into(), format!("{detail:?}"));
            self.verdict.findings.push(Finding { anomaly, at: self.at, conversation, detail });
        }
    }

    fn notice(&mut self, has_happened: bool, what: &'static str) {
        self.verdict.noticed.extend(has_happened.then_some(what));
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { anomaly, at, conversation, detail } = self;
        write!(f, "at {}: {anomaly:?} in [{conversation}] {detail}", at - EPOCH)
    }
}
