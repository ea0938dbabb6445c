//! Reading conversations for the rules, and writing what the rules decided.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::change::{Change, Record, Unapplied};
use super::parking::{hold_still_if_losing, let_go_if_held};
use super::state::{Conversation, Hole, Skipped, Turn, TurnStatus};
use crate::alerts;
use crate::config::{Level, Ordering, Stream};
use crate::invocation::Invocation;
use crate::model::{Body, ConversationId, Problem, Result, Seq, SeqRange, Span, Tally, TurnId};
use crate::store::page::prefix_bounds;
use crate::store::texts::{Placed, TextPlace, Texts};
use crate::store::{Batch, Slot, StoreError, bit, retry_while_stale, sql};

/// The most that a turn's row takes beside its id, its worker, its error and its reply.
const TURN_ROW_OVERHEAD: usize = 100;

/// Conversations to read, each with the numbers of the turns that are of interest.
pub type TurnsToLoad = BTreeMap<ConversationId, Vec<i64>>;

#[derive(Serialize)]
struct RowToLoad<'a> {
    id: &'a ConversationId,
    stream: &'a str,
    turns: &'a [i64],
    restart: Option<String>,
    splits: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoadedRow {
    conversation: Conversation,
    others: Vec<Turn>,
    hole: Option<Hole>,
    #[serde(deserialize_with = "bit")]
    is_overtaken: bool,
    sizes: Vec<(Seq, i64)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConversationRow<'a> {
    id: &'a ConversationId,
    stream: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    quiet: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<Seq>,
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
#[serde(rename_all = "camelCase")]
struct TurnRow<'a> {
    id: &'a ConversationId,
    turn: &'a Turn,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<&'a Body>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text_place: Option<TextPlace>,
}

impl<'a> TurnRow<'a> {
    fn new(id: &'a ConversationId, record: &'a Record, texts: &mut Texts<'a>) -> Self {
        let Record { turn, reply, error } = record;
        let others = turn.worker.iter().chain(error).map(String::len).sum::<usize>();
        let beside = TURN_ROW_OVERHEAD + id.as_str().len() + others;
        let Placed { inline: reply, apart: text_place } =
            reply.as_ref().map(|reply| texts.place(reply, beside)).unwrap_or_default();
        Self { id, turn, error: error.as_deref(), reply, text_place }
    }
}

#[derive(Serialize)]
struct MarkRow<'a> {
    id: &'a ConversationId,
    range: SeqRange,
    unapplied: Option<Unapplied>,
    is_replay: bool,
}

pub async fn load(
    invocation: &Invocation,
    wanted: &TurnsToLoad,
) -> Result<Vec<Change>, StoreError> {
    let mut batch = Batch::default();
    let streams = &invocation.settings.streams;
    let rows = wanted.iter().map(|(id, turns)| {
        let stream = streams.of(id);
        RowToLoad {
            id,
            stream: &stream.name,
            turns,
            restart: stream.turns.if_restarting(),
            splits: stream.retries.split_after.is_some(),
        }
    });
    let slot = batch.add_for_each(rows, |wanted| sql!(load, wanted));
    let change = |LoadedRow { conversation, others, hole, is_overtaken, sizes }| {
        let stream = streams.of(&conversation.id).clone();
        Change { others, hole, is_overtaken, sizes, ..Change::new(conversation, stream) }
    };
    Ok(invocation.run(batch).await?.all(&slot)?.into_iter().map(change).collect())
}

/// Adds the statements that write `changes`. They abort the batch if any of them is out of date.
/// The slot has the id of each that is left idle, and a null for each other.
pub fn save(batch: &mut Batch, invocation: &Invocation, changes: &[Change]) -> Slot {
    let now = invocation.now();
    let to_save = || changes.iter().filter(|change| change.is_changed());
    let changed =
        || to_save().map(|change| (&change.conversation.id, &change.conversation, &change.effects));

    let guards = to_save().map(|change| {
        let (Conversation { id, version, .. }, missing) =
            (&change.conversation, change.effects.missing);
        let restart = change.stream.turns.if_restarting().filter(|_| !change.is_overtaken);
        (id, version, missing.map(|it| it.from_seq), missing.map(|it| it.to_seq), restart)
    });
    batch.add_for_each(guards, |guards| sql!(save_guard, guards));
    let flagging =
        to_save().filter(|it| it.effects.flagged.is_some()).map(|it| (&it.stream.name, &it.stream));
    let flagging = BTreeMap::from_iter(flagging);
    batch.add_for_each(flagging.keys(), |streams| sql!(gate_guard, streams));

    let endings = || {
        changed().flat_map(|(id, _, it)| {
            it.endings.iter().map(move |&(number, ending)| (id, number, ending))
        })
    };
    batch
        .add_for_each(endings().filter(|it| it.2.is_some()), |endings| sql!(save_endings, endings));
    batch.add_for_each(endings().filter(|it| it.2.is_none()), |turns| sql!(drop_endings, turns));

    let mut texts = Texts::new(&invocation.settings.bounds);
    let records =
        changed().flat_map(|(id, _, it)| it.records.iter().map(move |record| (id, record)));
    let turns: Vec<_> = records.map(|(id, record)| TurnRow::new(id, record, &mut texts)).collect();
    let text_count = texts.write(batch);
    batch.add_for_each(turns, |turns| sql!(save_turns, now, turns, text_count));

    let marks = changed().flat_map(|(id, _, effects)| {
        effects.marks.iter().map(move |&(range, unapplied, is_replay)| MarkRow {
            id,
            range,
            unapplied,
            is_replay,
        })
    });
    batch.add_for_each(marks, |marks| sql!(save_marks, marks));

    let flags = to_save().filter_map(|it| {
        Some((
            &it.conversation.id,
            it.effects.flagged?,
            it.stream.gaps.source.as_ref().map(|_| now + it.stream.gaps.timeout),
        ))
    });
    batch.add_for_each(flags, |gaps| sql!(save_flags, now, gaps));

    let skips = changed().filter_map(|(id, _, effects)| {
        effects.gap_skip.map(|(gap_end, through)| (id, gap_end, through))
    });
    batch.add_for_each(skips, |skips| sql!(save_skips, skips));

    let cursors = changed().filter_map(|(id, it, _)| it.can_have_holes.then_some((id, it.cursor)));
    batch.add_for_each(cursors, |cursors| sql!(save_evidence, cursors));

    let conversations =
        to_save().map(|Change { stream, conversation, effects, .. }| ConversationRow {
            id: &conversation.id,
            stream: &stream.name,
            quiet: stream.turns.if_quiet().filter(|_| conversation.turn.is_none()),
            start: effects.start,
            cursor: conversation.cursor,
            passed: effects.passed,
            paused: conversation.paused,
            skipped: &conversation.skipped,
            flagged_through: conversation.flagged_through,
            skip_through: conversation.skip_through,
            turns_made: conversation.turns_made,
            turn: conversation.turn.as_ref(),
        });
    let idle = batch
        .add_for_each(conversations, |conversations| sql!(save_conversations, now, conversations));

    alerts::raise(batch, changed().flat_map(|(_, _, effects)| &effects.alerts), now);
    for Stream { name: stream, prefix, .. } in
        flagging.into_values().filter(|it| it.ordering == Ordering::Counter).map(|it| &**it)
    {
        let text = format!(
            "Most keys of the stream \"{stream}\" have holes. If its queue carries only some of each key's \
             events, or its numbers jump, use `orderBy` in place of `seq`."
        );
        let ((first_id, last_id), since) = (prefix_bounds(prefix), now - Span::days(1));
        batch.add(sql!(alert_sparse, stream, first_id, last_id, text, now, since));
    }
    idle
}

/// Applies `rule` to one conversation and saves the result, starting again if another writer got
/// in between. The rule may add statements of its own, which commit with the change.
pub async fn change<T>(
    invocation: &Invocation,
    id: &ConversationId,
    turn: Option<i64>,
    rule: impl AsyncFnMut(&mut Change, &mut Batch) -> Result<T>,
) -> Result<(T, Tally)> {
    try_change(invocation, id, turn, rule).await?
}

/// As [`change`], for a rule about one turn.
pub async fn change_turn<T>(
    invocation: &Invocation,
    id: &TurnId,
    mut rule: impl AsyncFnMut(&mut Change) -> Result<T>,
) -> Result<(T, Tally)> {
    let checked = async |change: &mut Change, _: &mut Batch| {
        change.require_turn(id)?;
        rule(change).await
    };
    change(invocation, &id.conversation, Some(id.number), checked).await
}

/// As [`change`], with the database's errors apart from the rule's refusals.
pub async fn try_change<T>(
    invocation: &Invocation,
    id: &ConversationId,
    turn: Option<i64>,
    mut rule: impl AsyncFnMut(&mut Change, &mut Batch) -> Result<T>,
) -> Result<Result<(T, Tally)>, StoreError> {
    let wanted = TurnsToLoad::from([(id.clone(), Vec::from_iter(turn))]);
    let unknown = || Problem::not_found(if turn.is_some() { "turn" } else { "conversation" });
    retry_while_stale(async |tries| {
        let (mut batch, mut extra) = (Batch::default(), Batch::default());
        hold_still_if_losing(invocation, [id], tries).await?;
        let_go_if_held(&mut extra, [id], tries);
        let Some(mut change) = load(invocation, &wanted).await?.pop() else {
            return Ok(Err(unknown()));
        };
        let output = match rule(&mut change, &mut extra).await {
            Ok(output) => output,
            Err(refusal) => return Ok(Err(refusal)),
        };
        save(&mut batch, invocation, std::slice::from_ref(&change));
        batch.statements.append(&mut extra.statements);
        invocation.run(batch).await?;
        change.log(invocation);
        Ok(Ok((output, change.tally())))
    })
    .await
}

impl Change {
    /// Fails unless the turn with this id's number is the very turn that it names.
    pub fn require_turn(&self, id: &TurnId) -> Result<()> {
        let is_it = self.turn(id.number)?.id(&id.conversation) == *id;
        is_it.then_some(()).ok_or_else(|| Problem::not_found("turn"))
    }

    /// Logs a change that has been saved. A handler's error text stays out, as
    /// it may quote a body.
    pub fn log(&self, invocation: &Invocation) {
        let id = &self.conversation.id;
        if let Some(SeqRange { from_seq, to_seq }) = self.effects.flagged {
            let fields = json!({ "conversationId": id, "fromSeq": from_seq, "toSeq": to_seq });
            invocation.log(Level::Warn, "gap_flagged", fields);
        }
        for (turn, cause) in &self.effects.failures {
            let mut fields = turn.log_fields(id);
            if let Some(fields) = fields.as_object_mut() {
                fields.insert("cause".into(), json!(cause));
            }
            invocation.log(Level::Warn, "attempt_failed", fields);
        }
        if invocation.settings.log_level == Level::Debug {
            for record in
                self.effects.records.iter().filter(|it| it.turn.status == TurnStatus::Done)
            {
                invocation.log(Level::Debug, "turn_done", record.turn.log_fields(id));
            }
        }
    }
}
