//! Turns a plan into statements, and their result into final seqs.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Verdict;
use super::facts::Stamping;
use super::plan::{Ledger, NewMessage, Plan, Request};
use crate::alerts::{AlertKind, NewAlert};
use crate::config::{Level, Role, Stream};
use crate::invocation::Invocation;
use crate::model::{Body, ConversationId, Seq, Span, Tally, Urgency};
use crate::store::texts::{Placed, TextPlace, Texts};
use crate::store::{Batch, Rows, Slot, StoreError, sql, totals};

/// The most that a message's row takes beside its id, its key and its body.
const ROW_OVERHEAD: usize = 32;

/// A write that has been added to a batch.
pub struct Pending<'a> {
    requests: &'a [Request<'a>],
    /// Their seqs are those that the plan has assumed.
    pub verdicts: Vec<Verdict>,
    heads: Vec<Slot>,
    /// The phases that it leaves the buffered conversations in, each with its stream's gap time-out.
    phases: Vec<(Slot, Span)>,
    urgency: Urgency,
    streams: BTreeSet<String>,
    /// The head of each conversation that is stamped in: as it was read, and as it is planned.
    stamped: BTreeMap<ConversationId, (Seq, Seq)>,
    tally: Tally,
}

/// A write that has committed.
pub struct Written {
    /// One for each request.
    pub verdicts: Vec<Verdict>,
    pub has_stamped: bool,
    /// What is left for the dispatcher to count.
    pub tally: Tally,
    pub urgency: Urgency,
    /// The names of the streams that it wrote to.
    pub streams: BTreeSet<String>,
}

/// The only message that a write brings to its conversation, and the size of its body.
pub type LoneMessage<'a> = (&'a ConversationId, usize);

/// A statement that has moved the heads of some conversations, and left its nonce on them.
pub struct ClaimedAtOnce {
    pub heads: Slot,
    pub nonce: String,
}

/// Is offered a stream's lone messages, once they are inserted and before their heads are moved.
type ClaimAtOnce<'a> = &'a dyn Fn(&mut Batch, &Stream, Vec<LoneMessage>) -> Option<ClaimedAtOnce>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StampedConversation<'a> {
    begin_permit: usize,
    id: &'a ConversationId,
    count: i64,
    #[serde(flatten)]
    applied: Option<AppliedAtOnce>,
    #[serde(skip_serializing_if = "Option::is_none")]
    head: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lock: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deliver: Option<bool>,
}

/// How many events the write applies, which holds only for the conversation as it was read.
#[derive(Serialize)]
pub(super) struct AppliedAtOnce {
    applied: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct MessageRow<'a> {
    id: &'a ConversationId,
    #[serde(flatten)]
    position: Position,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<&'a Body>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text_place: Option<TextPlace>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Position {
    Stamped { place: i64 },
    Buffered { seq: Seq, late: bool },
}

impl<'p> Plan<'p> {
    pub fn write(mut self, batch: &mut Batch, claim: ClaimAtOnce) -> Pending<'p> {
        self.tally.appended = self.messages.len() as i64;
        self.tally.late = self.messages.iter().filter(|message| message.is_late).count() as i64;
        let applying = self.ledgers.iter().filter(|(_, ledger)| ledger.applied > 0);
        let applying = BTreeSet::from_iter(applying.map(|(id, _)| &self.stream_of(id).name));
        batch.add_for_each(applying, |streams| sql!(gate_guard, streams));
        let phases = self.write_buffered(batch);
        self.alert_unverified(batch);
        let heads = self.write_stamped(batch, claim);
        self.write_order(batch);
        self.write_stops(batch);

        let urgency = if self.leaves_work() { Urgency::Now } else { self.urgency };
        if urgency != Urgency::Now && !self.tally.is_empty() {
            // The dispatcher would count these with many others, but it may not be called.
            batch.add(totals::add(std::mem::take(&mut self.tally), self.now));
        }
        let planned = |it: &Ledger| (it.state.id.clone(), (it.head_as_read, it.state.head));
        let stamped = self.changed(Stamping::Here).map(planned).collect();
        let streams = BTreeSet::from_iter(self.ledgers.keys().map(|id| &self.stream_of(id).name));
        let streams = streams.into_iter().cloned().collect();
        let Self { requests, verdicts, tally, .. } = self;
        Pending { requests, verdicts, heads, phases, urgency, streams, stamped, tally }
    }

    /// Whether the dispatcher is known to have something to do: a turn to start, or an alert to send.
    fn leaves_work(&self) -> bool {
        let has_work = |(id, ledger): (_, &Ledger)| {
            let has_waiting = ledger.state.stamping == Some(Stamping::Here)
                && ledger.state.head - ledger.head_as_read > ledger.applied;
            !self.stream_of(id).is_written_directly() || has_waiting || ledger.unverified.is_some()
        };
        self.ledgers.is_empty()
            || self.ledgers.iter().any(has_work)
            || !self.stops.is_empty()
            || self.tally.late > 0
    }

    pub(super) fn applied_at_once(&self, ledger: &Ledger) -> Option<AppliedAtOnce> {
        let version = (!self.facts.is_guess).then_some(ledger.state.version);
        (ledger.applied > 0).then_some(AppliedAtOnce { applied: ledger.applied, version })
    }

    fn write_stamped(&self, batch: &mut Batch, claim: ClaimAtOnce) -> Vec<Slot> {
        let holding = self.ledgers.values().filter(|ledger| ledger.holds && !ledger.is_changed);
        let mut conversations: Vec<_> = self
            .changed(Stamping::Here)
            .chain(holding)
            .map(|ledger| StampedConversation {
                id: &ledger.state.id,
                count: ledger.state.head - ledger.head_as_read,
                applied: self.applied_at_once(ledger),
                head: ledger.needs_exact_head.then_some(ledger.head_as_read),
                lock: ledger.state.lock.as_ref().map(|lock| lock.token.as_str()),
                deliver: ledger.stated_deliver,
                begin_permit: ledger.begin_permit,
            })
            .collect();

        let now = self.now;
        batch.add_for_each(&conversations, |conversations| sql!(stamp_guard, now, conversations));
        conversations.retain(|it| it.count > 0);
        let (messages, text_count) = self.rows_of(batch, Stamping::Here, |ledger, message| {
            Position::Stamped { place: message.seq - ledger.head_as_read }
        });
        batch.add_for_each(messages, |messages| sql!(stamp_messages, now, messages, text_count));

        let stale = self.messages.iter().filter(|it| it.is_stale).map(|it| (it.id, it.key));
        batch.add_for_each(stale, |messages| sql!(stale_stamped, messages));

        let mut heads = Vec::new();
        for (stream, conversations) in self.by_stream(&conversations, |it| it.id) {
            let claimed = claim(batch, stream, self.lone_messages(stream));
            let nonce = claimed.as_ref().map(|it| &it.nonce);
            heads.push(batch.add_for_each(conversations, |conversations| {
                sql!(
                    stamp_conversations,
                    conversations,
                    now,
                    nonce,
                    stream = &stream.name,
                    quiet = stream.turns.if_quiet()
                )
            }));
            heads.extend(claimed.map(|it| it.heads));
        }
        heads
    }

    /// Writes the bodies that are kept apart. Returns the messages' rows, and how many those are.
    pub(super) fn rows_of(
        &self,
        batch: &mut Batch,
        stamping: Stamping,
        position: impl Fn(&Ledger, &NewMessage) -> Position,
    ) -> (Vec<MessageRow<'_>>, usize) {
        let mut texts = Texts::new(&self.settings.bounds);
        let rows = self.messages_of(stamping).map(|(ledger, message)| {
            let NewMessage { id, key, parent, body, .. } = *message;
            let beside = ROW_OVERHEAD + id.as_str().len() + key.map_or(0, str::len);
            let Placed { inline: body, apart: text_place } = texts.place(body, beside);
            MessageRow { id, position: position(ledger, message), key, parent, body, text_place }
        });
        (rows.collect(), texts.write(batch))
    }

    /// A duplicate that cannot be checked may be a new message, from a counter that has restarted.
    fn alert_unverified(&self, batch: &mut Batch) {
        let alerts = self.ledgers.values().filter_map(|ledger| {
            let seq = ledger.unverified?;
            let news = format!(
                "took a message for a duplicate of seq {seq}, whose body has been erased or has \
                 expired. If its producer has started counting again, forget the conversation \
                 (DELETE it with forget=true), and send the new messages again."
            );
            Some(NewAlert {
                seq: Some(seq),
                ..NewAlert::about(&ledger.state.id, AlertKind::Stale, &news)
            })
        });
        let (now, since) = (self.now, self.now - Span::days(1));
        batch.add_for_each(alerts, |alerts| sql!(alert_stale, alerts, now, since));
    }

    fn lone_messages(&self, stream: &Stream) -> Vec<LoneMessage<'_>> {
        let is_lone = |(ledger, message): &(&Ledger, &NewMessage)| {
            let is_alone =
                ledger.state.head - ledger.head_as_read == 1 && ledger.state.deliver == Some(true);
            is_alone && std::ptr::eq(self.stream_of(message.id), stream)
        };
        self.messages_of(Stamping::Here)
            .filter(is_lone)
            .map(|(_, it)| (it.id, it.body.as_str().len()))
            .collect()
    }

    pub(super) fn by_stream<'a, T>(
        &'a self,
        items: &'a [T],
        id: impl Fn(&T) -> &ConversationId,
    ) -> impl Iterator<Item = (&'a Stream, Vec<&'a T>)> {
        let mut grouped = BTreeMap::new();
        for item in items {
            let stream = self.stream_of(id(item));
            grouped.entry(&stream.name).or_insert((stream, Vec::new())).1.push(item);
        }
        grouped.into_values()
    }

    /// A producer Worker delivers nothing, so it keeps every conversation in the default stream.
    fn stream_of(&self, id: &ConversationId) -> &Stream {
        match self.settings.role {
            Role::All => self.settings.streams.of(id),
            Role::Producer => &self.settings.streams.default,
        }
    }

    pub(super) fn changed(&self, stamping: Stamping) -> impl Iterator<Item = &Ledger> {
        let ledgers = self.ledgers.values();
        ledgers.filter(move |ledger| ledger.is_changed && ledger.state.stamping == Some(stamping))
    }

    fn messages_of(&self, stamping: Stamping) -> impl Iterator<Item = (&Ledger, &NewMessage<'_>)> {
        self.messages.iter().filter_map(move |message| {
            let ledger = self.ledgers.get(message.id)?;
            (ledger.state.stamping == Some(stamping)).then_some((ledger, message))
        })
    }
}

impl Pending<'_> {
    /// For when its batch has committed.
    pub fn read(mut self, invocation: &Invocation, rows: &Rows) -> Result<Written, StoreError> {
        let mut heads = Vec::<(ConversationId, Seq)>::new();
        for slot in &self.heads {
            heads.append(&mut rows.all(slot)?);
        }
        let has_stamped = !heads.is_empty();
        self.correct_seqs(&BTreeMap::from_iter(heads));
        if invocation.settings.log_level == Level::Debug {
            // For following one message through the logs.
            for receipt in self.verdicts.iter().flatten().flatten() {
                invocation.log(Level::Debug, "message_received", serde_json::json!(receipt));
            }
        }

        let mut urgency = self.urgency;
        for (slot, gap_timeout) in &self.phases {
            for phase in rows.all::<Option<String>>(slot)? {
                urgency = urgency.min(match phase.as_deref() {
                    Some("ready" | "queued") => Urgency::Now,
                    Some("buffering") => Urgency::within(*gap_timeout),
                    _ => Urgency::Never,
                });
            }
        }
        let Self { verdicts, tally, streams, .. } = self;
        Ok(Written { verdicts, has_stamped, tally, urgency, streams })
    }

    /// Others may have stamped since the read, if there was one, and every new seq is later by as many.
    fn correct_seqs(&mut self, heads: &BTreeMap<ConversationId, Seq>) {
        let final_seq =
            |id: &ConversationId, assumed: Seq| match self.stamped.get(id).zip(heads.get(id)) {
                Some((&(as_read, planned), &head)) if assumed > as_read => {
                    assumed + (head - planned)
                }
                _ => assumed,
            };
        for (verdict, request) in self.verdicts.iter_mut().zip(self.requests) {
            match verdict {
                Ok(receipts) => {
                    for receipt in receipts {
                        receipt.seq = final_seq(&receipt.conversation_id, receipt.seq);
                    }
                }
                Err(problem) => {
                    let at_fault = problem.index.and_then(|index| request.envelopes.get(index));
                    if let Some((envelope, seq)) = at_fault.zip(problem.seq) {
                        *problem = problem.clone().with_seq(final_seq(&envelope.conversation, seq));
                    }
                }
            }
        }
    }
}

impl Written {
    /// For a write of one request.
    pub fn into_verdict(mut self) -> Verdict {
        self.verdicts.pop().unwrap_or(Ok(Vec::new()))
    }
}
