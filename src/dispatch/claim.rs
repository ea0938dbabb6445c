//! Leasing turns, and the form in which handlers get them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::state::{Conversation, Skipped, Turn};
use crate::host::App;
use crate::model::body::Body;
use crate::model::ids::{ConversationId, Seq, TurnId};
use crate::model::settings::Settings;
use crate::model::tally::Tally;
use crate::model::time::{Rfc3339, Span, Time};
use crate::model::{limits, to_raw};
use crate::store::{Batch, Query, Rows, Slot, StoreError, sql};

/// How many turns a claim may take.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub slots: usize,
    /// How many of them may be retries.
    pub retries: usize,
    /// The same, while first attempts are waiting.
    pub contested_retries: usize,
}

impl Room {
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
pub struct Reading {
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
    pub fn new(app: &App, lease: Span) -> Self {
        Self { nonce: app.nonce(), now: app.now(), lease: lease.min(app.settings.turn_timeout) }
    }

    pub fn take(&self, batch: &mut Batch, settings: &Settings, room: Room, worker: Option<&str>) {
        let query = bind_history(bind_readiness(sql!("ready", "claim"), settings), settings)
            .bind("now", self.now)
            .bind("nonce", self.nonce.as_str())
            .bind("lease", self.lease)
            .bind("ceiling", self.now + settings.turn_timeout)
            .bind("worker", worker)
            .bind("slots", room.slots)
            .bind("retries", room.retries)
            .bind("contested_retries", room.contested_retries)
            .bind("answer_bytes", limits::ANSWER_BYTES);
        batch.add(query);
    }

    pub fn read(&self, batch: &mut Batch, settings: &Settings) -> Reading {
        let of_this_claim = |query: Query| {
            query.bind("expires_at", self.now + self.lease).bind("nonce", self.nonce.as_str())
        };
        Reading {
            now: self.now,
            turns: batch.add(of_this_claim(sql!("state", "claimed"))),
            history: match settings.history_turns {
                0 => Slot::default(),
                _ => batch.add(of_this_claim(bind_history(sql!("claimed_history"), settings))),
            },
        }
    }
}

/// Binds what `ready.sql` takes.
pub(super) fn bind_readiness(query: Query, settings: &Settings) -> Query {
    query
        .bind("quiet", settings.turn_quiet)
        .bind("window", settings.turn_window)
        .bind("max_messages", settings.turn_max_messages)
        .bind("turn_bytes", limits::TURN_BYTES)
        .bind("overhead", limits::MESSAGE_OVERHEAD)
}

fn bind_history(query: Query, settings: &Settings) -> Query {
    query
        .bind("history", settings.history_turns)
        .bind("history_bytes", limits::HISTORY_BYTES)
        .bind("turn_overhead", limits::TURN_OVERHEAD)
}

impl Reading {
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
