//! Reading conversations for the rules, and writing what the rules decided.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::change::{Change, Unapplied};
use super::state::{Skipped, Turn};
use crate::alerts;
use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::body::Body;
use crate::model::ids::{ConversationId, Seq, SeqRange};
use crate::model::problem::{Problem, Result};
use crate::model::tally::Tally;
use crate::model::time::Time;
use crate::store::{Batch, StoreError, retry_while_stale, sql};

/// Conversations to read, each with the numbers of the turns that are of interest.
pub type Wanted = BTreeMap<ConversationId, Vec<i64>>;

#[derive(Serialize)]
struct WantedRow<'a> {
    id: &'a ConversationId,
    turns: &'a [i64],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConversationRow<'a> {
    id: &'a ConversationId,
    cursor: Seq,
    passed: i64,
    paused: bool,
    skipped: &'a [Skipped],
    flagged_through: Seq,
    skip_through: Seq,
    turns_made: i64,
    turn: Option<&'a Turn>,
}

#[derive(Serialize)]
struct TurnRow<'a> {
    id: &'a ConversationId,
    turn: &'a Turn,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<&'a Body>,
}

#[derive(Serialize)]
struct MarkRow<'a> {
    id: &'a ConversationId,
    range: SeqRange,
    unapplied: Option<Unapplied>,
}

pub async fn load(invocation: &Invocation, wanted: &Wanted) -> Result<Vec<Change>, StoreError> {
    let mut batch = Batch::default();
    let rows = wanted.iter().map(|(id, turns)| WantedRow { id, turns });
    let slot = batch.add_for_each(rows, |wanted| sql!(load, wanted));
    invocation.run(batch).await?.all(&slot)
}

/// Adds the statements that write `changes`. They abort the batch if any of them is out of date.
pub fn save(batch: &mut Batch, changes: &[Change], now: Time) {
    let changed = || {
        let changes = changes.iter().filter(|change| change.is_changed());
        changes.map(|change| (&change.conversation.id, &change.conversation, &change.effects))
    };

    let guards = changed().map(|(id, conversation, effects)| {
        let missing = effects.missing;
        (id, conversation.version, missing.map(|it| it.from_seq), missing.map(|it| it.to_seq))
    });
    batch.add_for_each(guards, |guards| sql!(save_guard, guards));

    let turns = changed().flat_map(|(id, _, effects)| {
        effects.records.iter().map(move |record| TurnRow {
            id,
            turn: &record.turn,
            error: record.error.as_deref(),
            reply: record.reply.as_ref(),
        })
    });
    batch.add_for_each(turns, |turns| sql!(save_turns, now, turns));

    let marks = changed().flat_map(|(id, _, effects)| {
        effects.marks.iter().map(move |&(range, unapplied)| MarkRow { id, range, unapplied })
    });
    batch.add_for_each(marks, |marks| sql!(save_marks, marks));

    let flags = changed().filter_map(|(id, _, effects)| Some((id, effects.flagged?)));
    batch.add_for_each(flags, |gaps| sql!(save_flags, now, gaps));

    let skips = changed().filter_map(|(id, _, effects)| {
        effects.gap_skip.map(|(gap_end, through)| (id, gap_end, through))
    });
    batch.add_for_each(skips, |skips| sql!(save_skips, skips));

    let cursors = changed().filter_map(|(id, it, _)| it.can_have_holes.then_some((id, it.cursor)));
    batch.add_for_each(cursors, |cursors| sql!(save_evidence, cursors));

    let conversations = changed().map(|(id, conversation, effects)| ConversationRow {
        id,
        cursor: conversation.cursor,
        passed: effects.passed,
        paused: conversation.paused,
        skipped: &conversation.skipped,
        flagged_through: conversation.flagged_through,
        skip_through: conversation.skip_through,
        turns_made: conversation.turns_made,
        turn: conversation.turn.as_ref(),
    });
    batch.add_for_each(conversations, |conversations| sql!(save_conversations, now, conversations));

    alerts::raise(batch, changed().flat_map(|(_, _, effects)| &effects.alerts), now);
}

/// Applies `rule` to one conversation and saves the result, starting again if another writer got
/// in between. The rule may add statements of its own, which commit with the change.
pub async fn change<T>(
    invocation: &Invocation,
    id: &ConversationId,
    turn: Option<i64>,
    mut rule: impl AsyncFnMut(&mut Change, &mut Batch) -> Result<T>,
) -> Result<(T, Tally)> {
    let wanted = Wanted::from([(id.clone(), Vec::from_iter(turn))]);
    let unknown = || Problem::not_found(if turn.is_some() { "turn" } else { "conversation" });
    retry_while_stale(async |_| {
        let Some(mut change) = load(invocation, &wanted).await?.pop() else {
            return Ok(Err(unknown()));
        };
        let (mut batch, mut extra) = (Batch::default(), Batch::default());
        let output = match rule(&mut change, &mut extra).await {
            Ok(output) => output,
            Err(refusal) => return Ok(Err(refusal)),
        };
        save(&mut batch, std::slice::from_ref(&change), invocation.now());
        batch.statements.append(&mut extra.statements);
        invocation.run(batch).await?;
        change.log(invocation);
        Ok(Ok((output, change.tally())))
    })
    .await?
}

impl Change {
    /// Logs what went wrong in a change that has been saved. A handler's error text stays out, as
    /// it may quote a body.
    pub fn log(&self, invocation: &Invocation) {
        let id = &self.conversation.id;
        if let Some(SeqRange { from_seq, to_seq }) = self.effects.flagged {
            let fields = json!({ "conversationId": id, "fromSeq": from_seq, "toSeq": to_seq });
            invocation.log(Level::Warn, "gap_flagged", fields);
        }
        if self.effects.tally.failed_attempts > 0 {
            for record in self.effects.records.iter().filter(|record| record.error.is_some()) {
                let Turn { from, to, attempt, status, .. } = record.turn;
                let fields = json!({
                    "conversationId": id, "fromSeq": from, "toSeq": to,
                    "attempt": attempt, "status": status,
                });
                invocation.log(Level::Warn, "attempt_failed", fields);
            }
        }
    }
}
