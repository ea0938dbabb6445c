//! The rules of appending. A plan admits requests one after another, each whole or not at all, and
//! each sees those before it; all that it admits is then written in one transaction.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::facts::{ConversationFacts, Facts, Stamping, Stored};
use super::order::{Place, SetAside};
use super::stops::Stop;
use super::{Sender, Verdict, lock};
use crate::config::{OnKeyReuse, Settings};
use crate::invocation::Invocation;
use crate::model::envelope::{Content, Unstamped, covering_key};
use crate::model::{
    Body, Code, ConversationId, Envelope, Problem, Result, Seq, Tally, Time, Urgency,
};
use crate::placement;

/// What became of an appended message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub conversation_id: ConversationId,
    /// Its seq, for good. For a duplicate, the original's. 0 for an event that is `held` or `stale`.
    pub seq: Seq,
    pub status: Status,
}

/// What became of an accepted message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It is in the log, and will be delivered.
    Stored,
    /// Its seq had been skipped. It is in the log, and only a replay delivers it.
    Late,
    /// It was there already, and nothing has changed.
    Duplicate,
    /// Its stream has `orderBy`. It is stored, and gets its seq when its window ends.
    Held,
    /// Its key has released a newer event. It is kept as a reject, and is not delivered.
    Stale,
}

/// Envelopes that are appended whole or not at all.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub envelopes: &'a [Envelope],
    /// How many databases the code that placed them knows of.
    pub layout: usize,
}

pub struct Plan<'a> {
    pub(super) requests: &'a [Request<'a>],
    /// One for each request. A problem carries the index of the envelope at fault.
    pub(super) verdicts: Vec<Verdict>,
    pub(super) facts: &'a Facts,
    pub(super) sender: Sender,
    pub(super) settings: &'a Settings,
    pub(super) now: Time,
    pub(super) ledgers: BTreeMap<ConversationId, Ledger>,
    pub(super) messages: Vec<NewMessage<'a>>,
    pub(super) aside: Vec<SetAside<'a>>,
    /// The held events among the requests. Their hold ends whatever becomes of them.
    pub(super) released: Vec<&'a Envelope>,
    /// These outlast the refusal that causes them.
    pub(super) stops: BTreeMap<ConversationId, Stop>,
    pub(super) urgency: Urgency,
    pub(super) tally: Tally,
    /// Stored messages, and those admitted so far.
    pub(super) known: BTreeMap<Identity<'a>, Known<'a>>,
}

/// A conversation as it will be, and what the guard must check for that to come true.
#[derive(Clone)]
pub(super) struct Ledger {
    pub state: ConversationFacts,
    pub head_as_read: Seq,
    pub needs_exact_head: bool,
    pub stated_deliver: Option<bool>,
    pub sets_start: bool,
    pub is_changed: bool,
    /// A seq that was taken for a duplicate with no stored body to compare it with.
    pub unverified: Option<Seq>,
    pub begin_permit: usize,
    /// How many events after the cursor this write applies.
    pub applied: i64,
    /// With `orderBy`: whether it holds any event, and how many equal the one before.
    pub holds: bool,
    pub ties: i64,
    pub is_mark_changed: bool,
}

pub(super) struct NewMessage<'a> {
    pub id: &'a ConversationId,
    pub seq: Seq,
    pub body: &'a Body,
    pub key: Option<&'a str>,
    pub parent: Option<Seq>,
    pub is_late: bool,
    pub is_stale: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Identity<'a> {
    Seq(&'a ConversationId, Seq),
    Key(&'a ConversationId, &'a str),
}

#[derive(Clone, Copy)]
pub(super) enum Known<'a> {
    Stored(Seq, &'a Stored),
    /// An index into the plan's messages.
    Admitted(usize),
}

impl<'a> Identity<'a> {
    fn new(id: &'a ConversationId, seq: Seq, key: Option<&'a str>) -> Self {
        key.map_or(Self::Seq(id, seq), |key| Self::Key(id, key))
    }
}

impl<'a> Plan<'a> {
    /// Judges each of `requests`. Those with `orderBy` go by their values, so that none makes another stale.
    pub fn judge(
        facts: &'a Facts,
        invocation: &'a Invocation,
        sender: Sender,
        requests: &'a [Request<'a>],
    ) -> Self {
        let mut plan = Self {
            requests,
            verdicts: vec![Ok(Vec::new()); requests.len()],
            facts,
            sender,
            aside: Vec::new(),
            released: Vec::new(),
            stops: BTreeMap::new(),
            urgency: Urgency::Never,
            settings: &invocation.settings,
            now: invocation.now(),
            ledgers: BTreeMap::new(),
            messages: Vec::new(),
            tally: Tally::default(),
            known: BTreeMap::new(),
        };
        plan.index_known();
        let mut in_order: Vec<_> = requests.iter().enumerate().collect();
        in_order.sort_by_key(|(_, request)| request.envelopes.first().and_then(Envelope::sort_key));
        for (place, &request) in in_order {
            plan.verdicts[place] = plan.admit(request);
        }
        plan
    }

    /// A refusal leaves the plan as it was.
    fn admit(&mut self, Request { envelopes: request, layout }: Request<'a>) -> Verdict {
        let (first, first_aside) = (self.messages.len(), self.aside.len());
        self.released
            .extend(request.iter().filter(|it| it.unstamped().is_some_and(|it| it.is_released)));
        let mut touched = BTreeMap::new();
        let mut judge = |(index, envelope): (usize, &'a Envelope)| {
            let id = &envelope.conversation;
            let ledger = touched.entry(id.clone()).or_insert_with(|| self.ledger(id, layout));
            self.require_home(ledger, layout).map_err(|problem| problem.at_index(Some(index)))?;
            let (seq, status) = match &envelope.content {
                Content::Unstamped(message) => self.stamp(id, ledger, message, first),
                Content::Stamped(message) => self.admit_numbered(id, ledger, message),
                Content::Head { seq, start } => self.raise_head(ledger, *seq, *start),
            }
            .map_err(|problem| problem.at_index(Some(index)))?;
            Ok((index, Receipt { conversation_id: id.clone(), seq, status }))
        };
        let mut in_order: Vec<_> = request.iter().enumerate().collect();
        in_order.sort_by_key(|(_, envelope)| envelope.sort_key());
        let receipts = in_order.into_iter().map(&mut judge).collect::<Result<BTreeMap<_, _>>>();
        let receipts = receipts.map(|by_index| by_index.into_values().collect());
        match &receipts {
            Ok(_) => self.ledgers.extend(touched),
            Err(_) if self.messages.len() > first || self.aside.len() > first_aside => {
                self.aside.truncate(first_aside);
                self.messages.truncate(first);
                self.index_known();
            }
            Err(_) => {}
        }
        self.count(request, &receipts);
        receipts
    }

    fn stamp(
        &mut self,
        id: &'a ConversationId,
        ledger: &mut Ledger,
        message: &'a Unstamped,
        first_of_request: usize,
    ) -> Result<(Seq, Status)> {
        ledger.require(Stamping::Here)?;
        let key = message.key.as_deref();
        if let Some(key) = key {
            let ignores_body = message.is_known_by_key
                || self.settings.streams.of(id).on_key_reuse == OnKeyReuse::Duplicate;
            if let Some((seq, is_equal)) =
                self.compare(ledger, &Identity::Key(id, key), &message.body)
            {
                return (is_equal || ignores_body).then_some((seq, Status::Duplicate)).ok_or_else(
                    || match self.known.get(&Identity::Key(id, key)) {
                        // That message is refused with this one, so it has no seq.
                        Some(Known::Admitted(index)) if *index >= first_of_request => {
                            key_conflict()
                        }
                        _ => key_conflict().with_seq(seq),
                    },
                );
            }
            // The header is known from another request, which had fewer messages.
            let header = covering_key(key).and_then(|it| self.known.get(&Identity::Key(id, it)));
            match header {
                Some(Known::Admitted(index)) if *index >= first_of_request => {}
                Some(_) => return Err(key_conflict()),
                None => {}
            }
        }

        let state = &mut ledger.state;
        lock::check(state.lock.as_ref(), message.lock_token.as_deref(), self.now)?;
        if message.expected_seq.is_some_and(|expected| expected != state.head) {
            let detail = "This conversation was continued elsewhere. Catch up on the new messages \
                          and try again.";
            return Err(Problem::new(Code::ConversationChanged, detail).with_head(state.head, None));
        }
        let deliver = *state.deliver.get_or_insert(message.deliver.unwrap_or(true));
        if message.deliver.is_some_and(|stated| stated != deliver) {
            let detail = format!(
                "This conversation began with `deliver: {deliver}`, and that cannot change. Leave \
                 `deliver` out, or start another conversation."
            );
            return Err(Problem::new(Code::DeliveryMismatch, detail).on_field("deliver"));
        }
        if let Some(parent) = message.parent_seq.filter(|&parent| parent > state.head) {
            let detail = format!(
                "`parentSeq` is {parent}, and this conversation has no such message. Name one that \
                 it has, or 0 for a new root."
            );
            return Err(Problem::new(Code::UnknownParent, detail).on_field("parentSeq"));
        }

        let is_stale = match self.place_in_order(id, ledger, message)? {
            Place::Stamp { is_stale } => is_stale,
            Place::Aside(status) => return Ok((Seq(0), status)),
        };

        let state = &mut ledger.state;
        state.head = state.head + 1;
        let (seq, body, parent) = (state.head, &message.body, message.parent_seq);
        ledger.needs_exact_head |= message.expected_seq.is_some()
            || parent.is_some_and(|parent| parent > ledger.head_as_read);
        ledger.stated_deliver = message.deliver.or(ledger.stated_deliver);
        ledger.is_changed = true;
        self.add(NewMessage { id, seq, body, key, parent, is_late: false, is_stale });
        Ok((seq, Status::Stored))
    }

    pub(super) fn set_aside(&mut self, event: SetAside<'a>) {
        let key = event.message.key.as_deref();
        self.known
            .insert(Identity::new(event.id, Seq(0), key), Known::Stored(Seq(0), &Stored::Held));
        self.aside.push(event);
    }

    /// Where nothing was read, the guard checks this.
    fn require_home(&self, ledger: &Ledger, layout: usize) -> Result<()> {
        let is_new = !self.facts.conversations.contains_key(&ledger.state.id);
        self.facts
            .record
            .iter()
            .filter(|_| is_new)
            .try_for_each(|it| it.admit(ledger.begin_permit, layout))
    }

    fn ledger(&self, id: &ConversationId, layout: usize) -> Ledger {
        self.ledgers.get(id).cloned().unwrap_or_else(|| {
            let state = self.facts.of(id);
            Ledger {
                head_as_read: state.head,
                state,
                needs_exact_head: false,
                stated_deliver: None,
                sets_start: false,
                is_changed: false,
                unverified: None,
                applied: 0,
                holds: false,
                ties: 0,
                is_mark_changed: false,
                begin_permit: placement::begin_permit(id, self.facts.database, layout),
            }
        })
    }

    /// The seq of the message that has `identity`, and whether `body` counts as the same.
    pub(super) fn compare(
        &self,
        ledger: &mut Ledger,
        identity: &Identity,
        body: &Body,
    ) -> Option<(Seq, bool)> {
        match *self.known.get(identity)? {
            Known::Stored(_, Stored::Skipped) => None,
            Known::Stored(seq, Stored::Held) => Some((seq, true)),
            // Erasing clears bodies in steps, and one that is still there must not be looked at.
            Known::Stored(seq, stored)
                if matches!(stored, Stored::Erased) || seq <= ledger.state.erased_through =>
            {
                ledger.unverified.get_or_insert(seq);
                Some((seq, true))
            }
            Known::Admitted(index) => {
                self.messages.get(index).map(|first| (first.seq, first.body.equals(body)))
            }
            Known::Stored(seq, Stored::Body(first)) => Some((seq, first.equals(body))),
            Known::Stored(seq, _) => Some((seq, false)),
        }
    }

    pub(super) fn add(&mut self, message: NewMessage<'a>) {
        let identity = Identity::new(message.id, message.seq, message.key);
        self.known.insert(identity, Known::Admitted(self.messages.len()));
        self.messages.push(message);
    }

    fn index_known(&mut self) {
        self.known.clear();
        for message in &self.facts.messages {
            let identity = Identity::new(&message.id, message.seq, message.key.as_deref());
            self.known.insert(identity, Known::Stored(message.seq, &message.stored));
        }
        for message in std::mem::take(&mut self.messages) {
            self.add(message);
        }
        for event in std::mem::take(&mut self.aside) {
            self.set_aside(event);
        }
    }

    fn count(&mut self, request: &[Envelope], receipts: &Verdict) {
        match receipts {
            Ok(receipts) => {
                let mut is_optimistic = false;
                for (envelope, receipt) in request.iter().zip(receipts) {
                    self.tally.duplicates += i64::from(receipt.status == Status::Duplicate);
                    is_optimistic |= receipt.status == Status::Stored
                        && envelope.unstamped().is_some_and(|it| it.expected_seq.is_some());
                }
                self.tally.optimistic_appends += i64::from(is_optimistic);
            }
            Err(problem) if problem.code == Code::ConversationChanged => {
                self.tally.optimistic_appends += 1;
                self.tally.conflicts += 1;
            }
            Err(_) => {}
        }
    }
}

impl Ledger {
    pub(super) fn require(&mut self, stamping: Stamping) -> Result<()> {
        if *self.state.stamping.get_or_insert(stamping) == stamping {
            return Ok(());
        }
        let detail = match stamping {
            Stamping::Here => {
                "This conversation is numbered by its producer, as its first message decided. Send \
                 a `seq`, or use another conversation."
            }
            Stamping::Producer => {
                "This conversation is stamped here, as its first message decided. Append over HTTP \
                 without `seq`, or use another conversation."
            }
        };
        Err(Problem::new(Code::StampingMismatch, detail).on_field("seq"))
    }
}

fn key_conflict() -> Problem {
    let detail = "This idempotency key was already used for something else, which stands. If this is \
                  a new message, give it a new key. If it is the same one with a changed body, as \
                  some providers resend, drop it, or set ON_KEY_REUSE=duplicate.";
    Problem::new(Code::IdempotencyConflict, detail).on_field("idempotencyKey")
}
