//! Leasing turns, and the form in which handlers get them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::config::Settings;
use crate::conversation::state::{Conversation, Skipped, Turn};
use crate::invocation::Invocation;
use crate::model::body::Body;
use crate::model::ids::{ConversationId, Seq, TurnId};
use crate::model::tally::Tally;
use crate::model::time::{Rfc3339, Span, Time};
use crate::model::{limits, to_raw};
use crate::store::{Batch, Rows, Slot, StoreError, sql};

/// How many turns a claim may take.
#[derive(Clone, Copy, Debug)]
pub struct ClaimRoom {
    pub slots: usize,
    /// How many of them may be retries.
    pub retries: usize,
    /// The same, while first attempts are waiting.
    pub contested_retries: usize,
}

impl ClaimRoom {
    pub fn for_any(slots: usize) -> Self {
        Self { slots, retries: slots, contested_retries: slots }
    }
}

/// One claim. Its nonce and expiry are what its turns are found by.
#[derive(Clone)]
pub struct Claim {
    nonce: String,
    now: Time,
    lease: Span,
}

/// Where a batch's result has the turns of a claim.
pub struct ClaimSlots {
    now: Time,
    turns: Slot,
    history: Slot,
}

/// A leased turn.
pub struct Claimed {
    /// As the claim left it.
    pub conversation: Conversation,
    pub turn: Turn,
    /// The turn as a handler gets it.
    pub json: Box<RawValue>,
    pub tally: Tally,
}

#[derive(Deserialize)]
struct ClaimedRow {
    conversation: Conversation,
    reply: Option<Body>,
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct HistoryRow {
    conversation: ConversationId,
    number: i64,
    reply: Option<Body>,
    messages: Vec<Message>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    seq: Seq,
    body: Body,
    received_at: Rfc3339,
    parent_seq: Seq,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TurnView<'a> {
    id: String,
    conversation_id: &'a ConversationId,
    attempt: i64,
    token: String,
    lease_expires_at: Rfc3339,
    replay: bool,
    messages: &'a [Message],
    skipped: &'a [Skipped],
    history: Vec<EarlierTurn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Body>,
}

#[derive(Serialize)]
struct EarlierTurn {
    id: String,
    messages: Vec<Message>,
    reply: Option<Body>,
}

impl Claim {
    pub fn new(invocation: &Invocation, lease: Span) -> Self {
        Self {
            nonce: invocation.nonce(),
            now: invocation.now(),
            lease: lease.min(invocation.settings.streams.default.turns.timeout),
        }
    }

    pub fn take(
        &self,
        batch: &mut Batch,
        settings: &Settings,
        room: ClaimRoom,
        worker: Option<&str>,
    ) {
        let turns = &settings.streams.default.turns;
        let query = sql!(
            claim,
            quiet = turns.quiet,
            window = turns.window,
            max_messages = turns.max_messages,
            turn_bytes = limits::TURN_BYTES,
            overhead = limits::MESSAGE_OVERHEAD,
            history = turns.history,
            history_bytes = limits::HISTORY_BYTES,
            turn_overhead = limits::TURN_OVERHEAD,
            now = self.now,
            nonce = &self.nonce,
            lease = self.lease,
            ceiling = self.now + turns.timeout,
            worker,
            slots = room.slots,
            retries = room.retries,
            contested_retries = room.contested_retries,
            answer_bytes = limits::ANSWER_BYTES
        );
        batch.add(query);
    }

    pub fn read(&self, batch: &mut Batch, settings: &Settings) -> ClaimSlots {
        let turns = &settings.streams.default.turns;
        let (expires_at, nonce) = (self.now + self.lease, &self.nonce);
        ClaimSlots {
            now: self.now,
            turns: batch.add(sql!(claimed, expires_at, nonce)),
            history: match settings.streams.default.turns.history {
                0 => Slot::default(),
                _ => batch.add(sql!(
                    claimed_history,
                    expires_at,
                    nonce,
                    history = turns.history,
                    history_bytes = limits::HISTORY_BYTES,
                    turn_overhead = limits::TURN_OVERHEAD
                )),
            },
        }
    }
}

impl ClaimSlots {
    pub fn turns(&self, rows: &Rows) -> Result<Vec<Claimed>, StoreError> {
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for HistoryRow { conversation, number, reply, messages } in rows.all(&self.history)? {
            let id = TurnId::new(&conversation, number).to_string();
            histories.entry(conversation).or_default().push(EarlierTurn { id, messages, reply });
        }
        let claimed = |row: ClaimedRow| {
            let history = histories.remove(&row.conversation.id).unwrap_or_default();
            self.claimed(row, history)
        };
        Ok(rows.all(&self.turns)?.into_iter().filter_map(claimed).collect())
    }

    fn claimed(&self, row: ClaimedRow, history: Vec<EarlierTurn>) -> Option<Claimed> {
        let ClaimedRow { conversation, reply, messages } = row;
        let turn = conversation.turn.clone()?;
        let json = to_raw(&TurnView {
            id: TurnId::new(&conversation.id, turn.number).to_string(),
            conversation_id: &conversation.id,
            attempt: turn.attempt,
            token: turn.token(&conversation.id, turn.holder),
            lease_expires_at: Rfc3339(turn.due_at),
            replay: turn.replay,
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
        Some(Claimed { conversation, turn, json, tally })
    }
}
