//! Leasing turns, and the form in which handlers get them.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::due_work::{most_running, ready_by};
use crate::config::{Level, Stream};
use crate::conversation::state::{Conversation, Skipped, Turn};
use crate::invocation::Invocation;
use crate::log::{ClaimedAtOnce, LoneMessage};
use crate::model::{Body, ConversationId, Rfc3339, Seq, Span, Tally, Time, TurnId, limits, to_raw};
use crate::store::{self, Batch, Rows, Slot, StoreError, sql};

/// A dispatcher is not evicted between attempts this close, so their pace need not be written.
const PACE_IN_MEMORY: Span = Span::seconds(2);

/// How many turns a claim may take.
#[derive(Clone, Copy, Debug)]
pub struct ClaimRoom {
    pub slots: usize,
    /// How many of them may be retries.
    pub retries: usize,
    /// The same, while first attempts are waiting.
    pub contested_retries: usize,
    /// Turns are taken only while all of them come to no more than this.
    pub bytes: i64,
    /// Whether the first is taken whatever its size.
    pub takes_any_first: bool,
    /// The stream is held, and this claim is to find out whether its handler is back.
    pub is_probe: bool,
    /// Whether the stream's outage and pace have been read, and so allowed for.
    pub knows_stream: bool,
}

/// One claim. Its nonce and expiry are what its turns are found by.
#[derive(Clone)]
pub struct Claim {
    pub stream: Rc<Stream>,
    nonce: String,
    pub now: Time,
    lease: Span,
}

/// Where a batch's result has the turns of a claim.
pub struct ClaimSlots {
    database: String,
    stream: Rc<Stream>,
    now: Time,
    turns: Slot,
    history: Slot,
}

/// A leased turn.
pub struct Claimed {
    /// As the claim left it.
    pub conversation: Conversation,
    pub conversation_json: Box<RawValue>,
    pub turn: Turn,
    /// The turn as a handler gets it.
    pub json: Box<RawValue>,
    /// Its messages have been applied before.
    pub is_replay: bool,
    pub tally: Tally,
}

#[derive(Deserialize)]
struct ClaimedRow {
    conversation: Box<RawValue>,
    #[serde(deserialize_with = "store::bit")]
    is_replay: bool,
    began_at: Option<Rfc3339>,
    reply: Option<Body>,
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct HistoryRow {
    conversation: ConversationId,
    number: i64,
    salt: String,
    reply: Option<Body>,
    messages: Vec<Message>,
}

/// A message as a handler gets it.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "TurnMessage"))]
#[serde(rename_all = "camelCase")]
struct Message {
    /// Its place in the conversation.
    seq: Seq,
    /// The JSON that was appended.
    body: Body,
    /// When it was stored.
    received_at: Rfc3339,
    /// The message that this one extends; 0 for a root.
    parent_seq: Seq,
    /// Present under `onStale: deliver`, if its key had released a newer event.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    stale: bool,
}

/// One attempt at a run of consecutive messages of one conversation, at most 1 MB.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Turn"))]
#[serde(rename_all = "camelCase")]
pub struct TurnView<'a> {
    /// The same over all attempts, as are the messages.
    id: String,
    conversation_id: &'a ConversationId,
    /// Tells the conversation from an earlier one with this id, which was forgotten. Absent if it
    /// began under release 0.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    conversation_began_at: Option<Rfc3339>,
    stream: &'a str,
    /// The conversation's id without its stream's prefix.
    key: &'a str,
    /// The binding of the conversation's database, where a handler's statements run.
    database: &'a str,
    /// Counts from 1.
    #[cfg_attr(test, schemars(range(min = 1)))]
    attempt: i64,
    /// Names this attempt in heartbeat, commit, complete and fail.
    token: String,
    /// When the turn is offered again, unless a heartbeat comes first.
    lease_expires_at: Rfc3339,
    /// True when these messages have been applied before.
    replay: bool,
    /// True when the cursor has passed them: in a replay, and where they came late or had been skipped.
    out_of_order: bool,
    /// In seq order.
    messages: &'a [Message],
    /// What the cursor passed unapplied since the last applied turn.
    skipped: &'a [Skipped],
    /// Up to `HISTORY_TURNS` earlier turns, oldest first, read when the attempt starts.
    history: Vec<EarlierTurn>,
    /// Present only if an earlier attempt committed it: send it and complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Body>,
}

/// An earlier turn of the same conversation.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "PastTurn"))]
struct EarlierTurn {
    id: String,
    messages: Vec<Message>,
    /// What its handler answered; null for nothing.
    reply: Option<Body>,
}

/// A statement that uses the SQL part `picked`, with the values for that part.
macro_rules! picking {
    ($name:ident, $claim:expr, $invocation:expr, $room:expr $(, $($more:tt)*)?) => {
        sql!(
            $name,
            stream = &$claim.stream.name,
            prefixes = $invocation.settings.streams.prefixes(),
            now = $claim.now,
            ready_by = ready_by(&$claim.stream, $claim.now),
            most_running = most_running($invocation, &$claim.stream),
            slots = $room.slots,
            retries = $room.retries,
            contested_retries = $room.contested_retries,
            is_probe = $room.is_probe,
            knows_stream = $room.knows_stream,
            nonce = &$claim.nonce,
            expires_at = $claim.now + $claim.lease
            $(, $($more)*)?
        )
    };
}

impl Claim {
    pub fn new(stream: &Rc<Stream>, lease: Span) -> Self {
        let lease = lease.min(stream.turns.timeout);
        Self { stream: stream.clone(), nonce: String::new(), now: Time::default(), lease }
    }

    /// A lease starts with the batch that takes it, however long that has waited.
    pub fn start(&mut self, nonce: String, now: Time) {
        (self.nonce, self.now) = (nonce, now);
    }

    pub fn take(
        &self,
        batch: &mut Batch,
        invocation: &Invocation,
        room: ClaimRoom,
        worker: Option<&str>,
    ) {
        let Self { stream, nonce, now, lease } = self;
        let (turns, now, lease) = (&stream.turns, *now, *lease);
        batch.add(picking!(
            claim,
            self,
            invocation,
            room,
            policy = turns.for_sql(),
            history = turns.history,
            history_bytes = limits::HISTORY_BYTES,
            turn_overhead = limits::TURN_OVERHEAD,
            answer_bytes = room.bytes,
            salt = TurnId::salt(nonce),
            ceiling = now + turns.timeout,
            lease,
            worker,
            takes_any_first = room.takes_any_first
        ));
        let rate =
            stream.handler.rate.map(|rate| rate.shared_by(invocation.settings.databases.len()));
        if rate.is_some_and(|rate| rate.period / rate.count > PACE_IN_MEMORY) {
            batch.add(sql!(
                note_start,
                stream = &stream.name,
                now,
                nonce,
                expires_at = now + lease
            ));
        }
    }

    /// Goes ahead of [`Self::take`], and leases the `lone` messages of idle conversations as they are
    /// stamped. It does nothing where a turn is more than its message, or has to wait.
    pub fn take_at_once(
        &self,
        batch: &mut Batch,
        invocation: &Invocation,
        room: ClaimRoom,
        mut lone: Vec<LoneMessage>,
    ) -> Option<ClaimedAtOnce> {
        let Self { stream, nonce, now, lease } = self;
        let (turns, now, lease) = (&stream.turns, *now, *lease);
        if lone.is_empty() || room.is_probe || turns.history > 0 || turns.quiet > Span::ZERO {
            return None;
        }
        lone.truncate(room.slots);
        let heads = batch.add_for_each(lone, |messages| {
            sql!(
                stamp_and_claim,
                messages,
                stream = &stream.name,
                prefixes = invocation.settings.streams.prefixes(),
                ready_by = ready_by(stream, now),
                knows_stream = room.knows_stream,
                overhead = limits::MESSAGE_OVERHEAD,
                salt = TurnId::salt(nonce),
                expires_at = now + lease,
                ceiling = now + turns.timeout,
                now,
                nonce,
                lease
            )
        });
        Some(ClaimedAtOnce { heads, nonce: nonce.clone() })
    }

    /// The conversation that [`Self::take`] would take first.
    pub async fn first_in_line(
        &self,
        invocation: &Invocation,
        room: ClaimRoom,
    ) -> Result<Option<ConversationId>, StoreError> {
        invocation.first(picking!(first_picked, self, invocation, room)).await
    }

    pub fn read(&self, batch: &mut Batch, invocation: &Invocation) -> ClaimSlots {
        let (stream, expires_at, nonce) = (&self.stream.name, self.now + self.lease, &self.nonce);
        ClaimSlots {
            database: invocation.binding().into(),
            stream: self.stream.clone(),
            now: self.now,
            turns: batch.add(sql!(
                claimed,
                stream,
                expires_at,
                nonce,
                orders = self.stream.ordering.is_by_value()
            )),
            history: match self.stream.turns.history {
                0 => Slot::default(),
                history => batch.add(sql!(
                    claimed_history,
                    stream,
                    expires_at,
                    nonce,
                    history,
                    history_bytes = limits::HISTORY_BYTES,
                    turn_overhead = limits::TURN_OVERHEAD
                )),
            },
        }
    }
}

impl Claimed {
    pub fn log(&self, invocation: &Invocation) {
        if invocation.settings.log_level == Level::Debug {
            invocation.log(
                Level::Debug,
                "attempt_started",
                self.turn.log_fields(&self.conversation.id),
            );
        }
    }
}

impl ClaimSlots {
    pub fn turns(&self, rows: &Rows) -> Result<Vec<Claimed>, StoreError> {
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for HistoryRow { conversation, number, salt, reply, messages } in rows.all(&self.history)? {
            let id = TurnId::of(&conversation, number, &salt).to_string();
            histories.entry(conversation).or_default().push(EarlierTurn { id, messages, reply });
        }
        let mut claimed = Vec::new();
        for row in rows.all::<ClaimedRow>(&self.turns)? {
            let conversation: Conversation = store::parse(row.conversation.get())?;
            let history = histories.remove(&conversation.id).unwrap_or_default();
            claimed.extend(self.claimed(conversation, row, history));
        }
        Ok(claimed)
    }

    fn claimed(
        &self,
        conversation: Conversation,
        row: ClaimedRow,
        history: Vec<EarlierTurn>,
    ) -> Option<Claimed> {
        let ClaimedRow { conversation: conversation_json, is_replay, began_at, reply, messages } =
            row;
        let turn = conversation.turn.clone()?;
        let json = to_raw(&TurnView {
            id: turn.id(&conversation.id).to_string(),
            conversation_id: &conversation.id,
            conversation_began_at: began_at,
            stream: &self.stream.name,
            database: &self.database,
            key: self.stream.key_of(&conversation.id),
            attempt: turn.attempt,
            token: turn.token(&conversation.id, turn.holder),
            lease_expires_at: Rfc3339(turn.due_at),
            replay: is_replay,
            out_of_order: turn.replay,
            messages: &messages,
            skipped: if turn.replay { &[] } else { &conversation.skipped },
            history,
            // Present after any commit, even one with no reply.
            reply: turn.winner.map(|_| reply.unwrap_or_default()),
        });
        let mut tally = Tally::default();
        if turn.leases.0 == 1 && !turn.replay {
            tally.started_turns = 1;
            tally.waited_ms = (self.now - messages.first()?.received_at.0).0;
        }
        Some(Claimed { conversation, conversation_json, turn, json, is_replay, tally })
    }
}
