//! `apply`: the short cut by which an event takes effect in the write that stores it, with no turn.
//!
//! Whatever this leaves is an ordinary waiting message: an event that is early, one that throws, and
//! any event of a key that is paused or has a turn. A turn then calls the same function.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Plan;
use super::follow_ups::{self, FollowUp};
use crate::config::Stream;
use crate::host::{Event, Handled};
use crate::invocation::Invocation;
use crate::model::{ConversationId, Time};
use crate::store::Batch;

/// What the user's code has given, to commit with a cursor.
#[derive(Default)]
pub struct Applied {
    statements: Vec<Rc<dyn Any>>,
    follow_ups: Vec<FollowUp>,
}

impl Applied {
    /// Fails, in words for the turn's last error, if something that was emitted cannot be sent.
    /// What has been applied before has emitted before, so a replay emits nothing.
    pub fn of(
        invocation: &Invocation,
        source: &ConversationId,
        handled: Handled,
        is_replay: bool,
    ) -> Result<Self, String> {
        let emitted = handled.emitted.iter().filter(|_| !is_replay);
        let follow_ups =
            emitted.map(|it| FollowUp::new(invocation, source, it)).collect::<Result<_, _>>();
        let follow_ups = follow_ups.map_err(|problem| format!("`emit` was refused. {problem}"))?;
        Ok(Self { statements: handled.statements, follow_ups })
    }

    /// Calls `apply` for one event.
    pub fn event(
        invocation: &Invocation,
        stream: &Stream,
        id: &ConversationId,
        event: &Event,
    ) -> Result<Self, String> {
        let code = invocation.host.own_code().ok_or("This Worker has no `apply`.")?;
        Self::of(invocation, id, code.apply(&stream.name, event)?, event.is_replay)
    }

    pub fn extend(&mut self, mut later: Self) {
        self.statements.append(&mut later.statements);
        self.follow_ups.append(&mut later.follow_ups);
    }

    pub fn is_empty(&self) -> bool {
        self.statements.is_empty() && !self.emits()
    }

    pub fn emits(&self) -> bool {
        !self.follow_ups.is_empty()
    }

    pub fn write(&self, batch: &mut Batch, now: Time) {
        batch.add_foreign(&self.statements);
        follow_ups::write(batch, &self.follow_ups, now);
    }
}

impl Plan<'_> {
    /// Applies each key's events from its cursor on, as far as they are at hand and none throws.
    pub(super) fn apply(&mut self, invocation: &Invocation) -> Applied {
        let mut all = Applied::default();
        let new = self
            .messages
            .iter()
            .filter(|it| !it.is_late)
            .map(|it| ((it.id, it.seq), (it.body, it.is_stale)));
        let stored = self.facts.waiting.iter().map(|(id, seq, body)| ((id, *seq), (body, false)));
        let at_hand: BTreeMap<_, _> = stored.chain(new).collect();

        for (id, ledger) in &mut self.ledgers {
            let (stream, state) = (self.settings.streams.of(id), &ledger.state);
            let is_open = stream.code.applies
                && stream.is_sound()
                && !self.facts.paused_streams.contains(&stream.name);
            let is_free =
                state.is_free && state.deliver != Some(false) && !self.stops.contains_key(id);
            if !(is_open && is_free && ledger.is_changed) {
                continue;
            }
            let (key, database) = (stream.key_of(id), invocation.binding());
            while let Some((&(_, seq), &(body, is_stale))) =
                at_hand.get_key_value(&(id, state.cursor + ledger.applied + 1))
            {
                let event = Event { key, seq, body, database, is_stale, is_replay: false };
                let Ok(applied) = Applied::event(invocation, stream, id, &event) else { break };
                all.extend(applied);
                ledger.applied += 1;
            }
            // `apply` has been told the seqs, so they must be the ones that are stamped.
            ledger.needs_exact_head |= ledger.applied > 0;
            self.tally.applied += ledger.applied;
        }
        self.urgency = self.urgency.min(follow_ups::urgency(&all.follow_ups));
        all
    }
}
