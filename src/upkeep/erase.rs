//! Erasing a conversation, and forgetting it.
//!
//! One transaction makes everything unreadable. The rows are then deleted in steps, so that a long
//! conversation does not hold up the database. None of it needs room for a new row.

use crate::gaps::actions::{Truncation, below_wild_seqs, truncate};
use crate::gaps::repair;
use crate::invocation::Invocation;
use crate::model::{Code, ConversationId, News, Problem, Result, Seq, Span, Time, to_json};
use crate::placement::gather;
use crate::store::{Batch, Query, Slot, StoreError, sql};

/// Rows of one table that a step deletes.
const STEP: i64 = 2_000;
/// The latest turns, whose tokens are still told that they are settled, and for how long at least.
const TURNS_KEPT: i64 = 20;
const KEPT_FOR: Span = Span::minutes(60);

/// A follow-up that is due by then may have been read already, by a dispatcher whose clock is ahead.
const NEARLY_DUE: Span = Span::minutes(1);

/// What one database knows of a conversation.
struct Traces {
    is_known: bool,
    /// The ids of the rejects that name no conversation, and may be its own.
    rejects: Vec<String>,
    /// The idempotency keys of the follow-ups that may be on their way to it.
    follow_ups: Vec<String>,
    /// One of its seqs, if a producer numbers it.
    issued_seq: Option<Seq>,
}

/// Erases a conversation's bodies, replies, errors and rejects, and moves its cursor to the head.
pub async fn erase(invocation: &Invocation, id: &ConversationId) -> Result<()> {
    let elsewhere = begin(invocation, id, None).await?;
    erase_here(invocation, id).await.and(elsewhere)
}

async fn erase_here(invocation: &Invocation, id: &ConversationId) -> Result<()> {
    if let Some(after) = below_wild_seqs(invocation, id).await? {
        remember(invocation, Batch::of(sql!(erase_remember_wild_seqs, id, after))).await?;
        let truncation = Truncation { after, most: None, keeps_rejects: false };
        match truncate(invocation, id, truncation, &mut News::default()).await {
            // Getting rid of the text matters more than where the cursor ends.
            Err(problem) if problem.code != Code::DatabaseFull => return Err(problem),
            _ => {}
        }
    }
    let now = invocation.now();
    let first_step = async |has_room: bool| {
        let mut batch = Batch::default();
        batch.add(sql!(erase_recent_replies, id, count = TURNS_KEPT));
        batch.add(sql!(erase_recent_turns, id, now, count = TURNS_KEPT));
        if has_room {
            batch.add(sql!(erase_current_turn, id, now));
            batch.add(sql!(erase_remember_events, id));
        }
        make_unreadable(&mut batch, &to_json(&[id]));
        clear(invocation, batch, id, now).await
    };
    let mut has_more = match first_step(true).await {
        Err(StoreError::Full) => first_step(false).await,
        result => result,
    }?;
    while has_more {
        if invocation.is_spent() {
            return Err(too_long());
        }
        has_more = clear(invocation, Batch::default(), id, now).await?;
    }
    Ok(())
}

/// Notes what must not be stored again, if there is room for that.
async fn remember(invocation: &Invocation, batch: Batch) -> Result<()> {
    match invocation.run(batch).await {
        Ok(_) | Err(StoreError::Full) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Erases a conversation, and then all else that is known of it. Its next message starts a new one.
pub async fn forget(invocation: &Invocation, id: &ConversationId) -> Result<()> {
    let elsewhere = begin(invocation, id, Some(sql!(forget_alerts, ids = to_json(&[id])))).await?;
    if elsewhere.is_err() {
        // It stays known, so that the next try looks for its text again.
        return erase_here(invocation, id).await.and(elsewhere);
    }
    while !invocation.is_spent() {
        let mut batch = Batch::default();
        let left = forget_some(&mut batch, &to_json(&[id]));
        if invocation.run(batch).await?.first::<bool>(&left)?.is_none() {
            return Ok(());
        }
    }
    Err(too_long())
}

fn too_long() -> Problem {
    let detail = "This conversation can no longer be read, and is too long to delete in one request. Send \
                  the request again.";
    Problem::new(Code::Unavailable, detail)
}

/// Adds one step of forgetting `ids`. Those that it does not finish are left erased, and the slot
/// then has a row.
pub(super) fn forget_some(batch: &mut Batch, ids: &str) -> Slot {
    batch.add(sql!(forget_texts, ids, step = STEP));
    batch.add(sql!(forget_messages, ids, step = STEP));
    batch.add(sql!(forget_replies, ids, step = STEP));
    batch.add(sql!(forget_turns, ids, step = STEP));
    batch.add(sql!(forget_gaps, ids, step = STEP));
    batch.add(sql!(forget_alerts, ids));
    batch.add(sql!(forget_stops, ids));
    batch.add(sql!(forget_marks, ids));
    batch.add(sql!(forget_erased_events, ids));
    batch.add(sql!(forget_conversations, ids));
    make_unreadable(batch, ids);
    batch.add(sql!(forget_left, ids))
}

/// Takes one step of an erase that has rows left.
pub(super) async fn go_on(invocation: &Invocation, id: &ConversationId) -> Result<()> {
    Ok(clear(invocation, Batch::default(), id, invocation.now()).await.map(drop)?)
}

/// Deletes what the other databases have of `id`, and runs `also` there. A reject is kept where its
/// conversation would have begun, which adding a database changes, and a follow-up with its source.
///
/// It fails if nothing is known of `id`. The inner error says that some of its text may be left, which
/// is no reason to leave the rest.
async fn begin(
    invocation: &Invocation,
    id: &ConversationId,
    also: Option<Query>,
) -> Result<Result<()>> {
    let answers = gather::each(invocation, async |there| Traces::read(there, id).await).await;
    let found = || answers.iter().flatten();
    // The follow-ups' keys are noted before they are deleted, since a second try could not find them.
    let mut batch = Batch::default();
    batch.add_for_each(found().flat_map(|it| &it.follow_ups), |keys| {
        sql!(erase_remember_follow_ups, id, keys)
    });
    remember(invocation, batch).await?;

    let delete = async |there: &Invocation| {
        let (mut batch, ids) = (Batch::default(), &to_json(&[id]));
        if there.database != invocation.database
            && answers.get(there.database).is_some_and(Result::is_ok)
        {
            batch.add(sql!(erase_rejects, ids));
            batch.add(sql!(erase_follow_ups, ids));
            also.clone().map(|query| batch.add(query));
        }
        Ok(there.run(batch).await.map(drop)?)
    };
    let deleted = gather::all(invocation, delete).await;
    let unread = answers.iter().find_map(|answer| answer.as_ref().err().cloned());
    let rejects: Vec<_> = found().flat_map(|it| it.rejects.clone()).collect();
    let elsewhere = unread.map_or(deleted, Err).and_then(|_| require_no_mentions(&rejects));
    if !found().any(|it| it.is_known || !it.follow_ups.is_empty()) {
        return elsewhere.and(Err(Problem::not_found("conversation")));
    }
    Ok(match found().find_map(|it| it.issued_seq).filter(|_| elsewhere.is_ok()) {
        Some(seq) => require_erased_by_producer(invocation, id, seq).await,
        None => elsewhere,
    })
}

impl Traces {
    async fn read(there: &Invocation, id: &ConversationId) -> Result<Self> {
        let (mut batch, key) = (Batch::default(), there.settings.streams.of(id).key_of(id));
        let known = batch.add(sql!(is_known, id));
        let rejects = batch.add(sql!(rejects_mentioning, id, key));
        let follow_ups = batch.add(sql!(follow_ups_under_way, id, by = there.now() + NEARLY_DUE));
        let issued_seq = batch.add(sql!(issued_seq, id));
        let rows = there.run(batch).await?;
        Ok(Self {
            is_known: rows.first::<bool>(&known)?.is_some(),
            rejects: rows.all(&rejects)?,
            follow_ups: rows.all(&follow_ups)?,
            issued_seq: rows.first(&issued_seq)?,
        })
    }
}

/// Only that Worker's own token can erase there, so this can only find out.
async fn require_erased_by_producer(
    invocation: &Invocation,
    id: &ConversationId,
    seq: Seq,
) -> Result<()> {
    match repair::is_kept_by_producer(invocation, id, seq).await {
        Ok(false) => Ok(()),
        Ok(true) => Err(Problem::wrong_state(
            "The producer Worker still has this conversation's text. Erase it there too. All else is erased.",
        )),
        Err(cause) => Err(Problem::new(
            Code::Unavailable,
            format!(
                "The source may be a producer Worker that still has this conversation's text, and {cause}. \
                 Erase again. All else is erased."
            ),
        )),
    }
}

fn require_no_mentions(rejects: &[String]) -> Result<()> {
    if rejects.is_empty() {
        return Ok(());
    }
    let rejects = rejects.join(", ");
    Err(Problem::wrong_state(format!(
        "These rejects name no conversation, and may hold its text: {rejects}. Delete or retry \
         them, and erase again. All else is erased."
    )))
}

fn make_unreadable(batch: &mut Batch, ids: &str) {
    batch.add(sql!(erase_held, ids));
    batch.add(sql!(erase_marks, ids));
    batch.add(sql!(erase_windows, ids));
    batch.add(sql!(erase_stale_messages, ids));
    batch.add(sql!(erase_follow_ups, ids));
    batch.add(sql!(erase_rejects, ids));
    batch.add(sql!(erase_unsettled_replies, ids));
    batch.add(sql!(erase_unsettled_turns, ids));
    batch.add(sql!(erase_endings, ids));
    batch.add(sql!(erase_parking, ids));
    batch.add(sql!(erase_evidence, ids));
    batch.add(sql!(erase_gaps, ids));
    batch.add(sql!(erase_conversations, ids));
}

/// Runs `batch` and one step of deleting, and says whether there is more to delete.
async fn clear(
    invocation: &Invocation,
    mut batch: Batch,
    id: &ConversationId,
    now: Time,
) -> Result<bool, StoreError> {
    let (recent, step) = (now - KEPT_FOR, STEP);
    batch.add(sql!(clear_texts, id, step));
    batch.add(sql!(clear_bodies, id, step));
    batch.add(sql!(clear_messages, id, step));
    batch.add(sql!(clear_replies, id, step, recent));
    batch.add(sql!(clear_turns, id, step, recent));
    let has_more = batch.add(sql!(clear_advance, id, recent));
    Ok(invocation.run(batch).await?.first(&has_more)?.unwrap_or(false))
}
