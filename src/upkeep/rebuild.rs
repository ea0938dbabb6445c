//! Rebuilding: for each key of a stream, `reset`, and then its applied events again from the first.
//!
//! With `apply`, many short keys are done in one transaction, and nobody sees them half made. Any other
//! key gets its `reset` together with queued replay turns, which go before whatever waits.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::config::{Ordering, StartSeq, Stream};
use crate::conversation::queued::passed_runs;
use crate::conversation::state::TurnStatus;
use crate::conversation::{self, Change, parking};
use crate::host::Event;
use crate::invocation::Invocation;
use crate::log::Applied;
use crate::model::{Body, ConversationId, Problem, Result, Seq, SeqRange, Span, limits, to_json};
use crate::store::page::Filter;
use crate::store::{Batch, StoreError, bit, retry_while_stale, sql};
use crate::turns::gate::Gate;

/// Keys, events and bytes of them in one transaction.
const STEP_KEYS: usize = 500;
const STEP_EVENTS: i64 = 1_000;
const STEP_BYTES: i64 = 1_000_000;
pub const MOST_LISTED: usize = 100;
/// Between looks at turns that it waits for, and at a stream that is paused.
const WAIT_FOR_TURNS: Span = Span(200);
const WAIT_FOR_STREAM: Span = Span::seconds(2);

/// Why a key was not rebuilt. `incomplete`: its early events have expired or been erased, or came before
/// inorder did. `paused`: its events could not have followed its `reset`. `reset_failed`: `reset` threw, or
/// D1 refused its statements. `too_long`: it would take over 10,000 turns.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "snake_case")]
pub enum LeftAlone {
    Incomplete,
    Paused,
    ResetFailed,
    TooLong,
}

#[derive(Default)]
pub struct Progress {
    pub has_queued_turns: bool,
    /// `None` once no rebuild is under way.
    pub again_after: Option<Span>,
}

#[derive(Deserialize)]
struct Running {
    stream: String,
    nonce: String,
    only: Option<ConversationId>,
    after: String,
    #[serde(deserialize_with = "bit")]
    is_paused: bool,
}

#[derive(Deserialize)]
struct Key {
    id: ConversationId,
    version: i64,
    start: Seq,
    #[serde(deserialize_with = "bit")]
    paused: bool,
    /// How many seqs its cursor has passed, and how many of them never came.
    span: i64,
    lost: i64,
    /// How many of them are stored, and their size.
    stored: (i64, i64),
    #[serde(deserialize_with = "bit")]
    has_replays: bool,
}

struct Rebuild<'a> {
    invocation: &'a Invocation,
    stream: &'a Rc<Stream>,
    running: &'a Running,
}

/// A rebuild of all keys takes the place of any that is under way.
pub async fn start(
    invocation: &Invocation,
    stream: &Stream,
    only: Option<&ConversationId>,
) -> Result<()> {
    stream.check()?;
    let name = &stream.name;
    if !stream.code.resets {
        return Err(Problem::wrong_state(format!(
            "The stream \"{name}\" has no `reset`, so what it has written cannot be removed. Give it one."
        )));
    }
    let query = sql!(
        rebuild_start,
        stream = name,
        nonce = invocation.nonce(),
        only,
        now = invocation.now()
    );
    let busy = || {
        Problem::wrong_state("Another rebuild of this stream is under way. Wait until it is done.")
    };
    invocation.first::<bool>(query).await?.map(drop).ok_or_else(busy)
}

/// Takes one step of each rebuild that is under way.
pub async fn step(invocation: &Invocation) -> Result<Progress> {
    let mut all = Progress::default();
    for running in &invocation.all::<Running>(sql!(rebuilds_running)).await? {
        let stream =
            invocation.settings.streams.named(&running.stream).ok().filter(|it| it.code.resets);
        let Some(stream) = stream else { continue };
        let progress = match Gate::of(stream, running.is_paused, None, invocation.now()) {
            Gate::Open => Rebuild { invocation, stream, running }.step().await?,
            _ => Progress::waiting(WAIT_FOR_STREAM),
        };
        all.has_queued_turns |= progress.has_queued_turns;
        all.again_after = all.again_after.into_iter().chain(progress.again_after).min();
    }
    Ok(all)
}

impl Progress {
    fn waiting(wait: Span) -> Self {
        Self { has_queued_turns: false, again_after: Some(wait) }
    }
}

impl Key {
    fn is_whole(&self, stream: &Stream) -> bool {
        let counts_from_zero =
            stream.ordering == Ordering::Counter && stream.start_seq == StartSeq::Zero;
        self.start <= Seq(if counts_from_zero { 0 } else { 1 })
            && self.stored.0 + self.lost >= self.span
    }
}

impl Rebuild<'_> {
    async fn step(&self) -> Result<Progress> {
        // A live key spoils the step that it is in, and so does a bad one or a slow `reset`. So each try takes fewer.
        let at_once = retry_while_stale(async |tries| {
            let mut keys = self.survey(STEP_KEYS >> (2 * tries).min(8)).await?;
            let count = if tries < 6 { self.how_many_at_once(&keys) } else { 0 };
            if count == 0 {
                return Ok(Err(keys.drain(..).next()));
            }
            match self.rebuild_at_once(&keys[..count]).await {
                Err(StoreError::Refused(_)) => Err(StoreError::Stale),
                Err(StoreError::Unknown(_)) if count > 1 => Err(StoreError::Stale),
                result => result.map(Ok),
            }
        });
        match at_once.await? {
            Ok(()) => Ok(Progress::waiting(Span::ZERO)),
            Err(Some(key)) => self.rebuild_in_turns(&key).await,
            Err(None) => {
                let Running { stream, nonce, .. } = self.running;
                let finish = sql!(rebuild_finish, stream, nonce, now = self.invocation.now());
                let is_done = self.invocation.first::<bool>(finish).await?.is_some();
                Ok(if is_done { Progress::default() } else { Progress::waiting(WAIT_FOR_TURNS) })
            }
        }
    }

    async fn survey(&self, keys: usize) -> Result<Vec<Key>, StoreError> {
        let Running { stream, only, after, .. } = self.running;
        let (lowest, highest) = Filter::of(self.stream, only.as_ref()).id_bounds();
        let (keys, prefixes) = (
            if self.stream.code.applies { keys } else { 1 },
            self.invocation.settings.streams.prefixes(),
        );
        self.invocation
            .all(sql!(
                rebuild_survey,
                stream,
                prefixes,
                lowest,
                highest,
                after,
                keys,
                events = STEP_EVENTS
            ))
            .await
    }

    /// How many of the first of `keys` fit one transaction.
    fn how_many_at_once(&self, keys: &[Key]) -> usize {
        let mut bytes = 0;
        let fits = |key: &&Key| {
            bytes += key.stored.1;
            let is_short = key.span <= STEP_EVENTS && bytes <= STEP_BYTES;
            !key.is_whole(self.stream) || self.stream.code.applies && is_short && !key.has_replays
        };
        keys.iter().take_while(fits).count()
    }

    /// What the user's code throws counts as a refusal.
    async fn rebuild_at_once(&self, keys: &[Key]) -> Result<(), StoreError> {
        let Self { invocation, stream, .. } = *self;
        let (whole, others): (Vec<_>, Vec<_>) =
            keys.iter().partition(|key| key.is_whole(self.stream));
        let ids = to_json(&Vec::from_iter(whole.iter().map(|key| &key.id)));
        let query = sql!(rebuild_events, ids, orders = stream.ordering.is_by_value());
        let events: Vec<(ConversationId, Seq, Body, bool)> = invocation.all(query).await?;

        let (mut applied, mut rest) = (Applied::default(), &events[..]);
        for Key { id, .. } in &whole {
            applied.extend(self.reset(id).map_err(StoreError::Refused)?);
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|(of, ..)| of == id).count());
            for &(_, seq, ref body, is_stale) in own {
                let event = Event {
                    key: stream.key_of(id),
                    seq,
                    body,
                    database: invocation.binding(),
                    is_stale,
                    is_replay: true,
                };
                applied.extend(
                    Applied::event(invocation, stream, id, &event).map_err(StoreError::Refused)?,
                );
            }
        }

        let mut batch = Batch::default();
        batch.add_for_each(whole.iter().map(|key| (&key.id, key.version)), |guards| {
            sql!(save_guard, guards)
        });
        let left_alone: Vec<_> =
            others.iter().map(|key| (&key.id, LeftAlone::Incomplete)).collect();
        self.advance(
            &mut batch,
            keys.last().map(|key| &key.id),
            (whole.len(), events.len() as i64),
            &left_alone,
        );
        applied.write(&mut batch, invocation.now());
        invocation.run(batch).await.map(drop)
    }

    async fn rebuild_in_turns(&self, key: &Key) -> Result<Progress> {
        let Self { invocation, .. } = *self;
        let rule = async |change: &mut Change, batch: &mut Batch| {
            self.queue_replays(key, change, batch).await
        };
        let reason = match conversation::try_change(invocation, &key.id, None, rule).await {
            Ok(result) => match result?.0 {
                Queued::Yes => {
                    return Ok(Progress { has_queued_turns: true, again_after: Some(Span::ZERO) });
                }
                Queued::NotYet => return Ok(Progress::waiting(WAIT_FOR_TURNS)),
                Queued::No(reason) => reason,
            },
            Err(StoreError::Refused(_)) => LeftAlone::ResetFailed,
            Err(error) => return Err(error.into()),
        };
        let mut batch = Batch::default();
        self.advance(&mut batch, Some(&key.id), (0, 0), &[(&key.id, reason)]);
        invocation.run(batch).await?;
        Ok(Progress::waiting(Span::ZERO))
    }

    async fn queue_replays(
        &self,
        key: &Key,
        change: &mut Change,
        batch: &mut Batch,
    ) -> Result<Queued> {
        let (invocation, id, now) = (self.invocation, &key.id, self.invocation.now());
        if key.paused || !key.is_whole(self.stream) {
            return Ok(Queued::No(if key.paused {
                LeftAlone::Paused
            } else {
                LeftAlone::Incomplete
            }));
        }
        if key.stored.0 > limits::REPLAY_TURNS as i64 * self.stream.turns.max_messages {
            return Ok(Queued::No(LeftAlone::TooLong));
        }
        if let Some(lease_end) = change.lease_end() {
            // A key that is held still is passed over, so one whose lease has lapsed would never end its turn.
            if lease_end > now {
                parking::hold_still(batch, [id], now);
            }
            return Ok(Queued::NotYet);
        }
        let passed = SeqRange::new(key.start, change.conversation.cursor);
        let [runs, _] = passed_runs(invocation, change, passed).await?;
        if runs.len() > limits::REPLAY_TURNS {
            return Ok(Queued::No(LeftAlone::TooLong));
        }
        let Ok(reset) = self.reset(id) else { return Ok(Queued::No(LeftAlone::ResetFailed)) };

        // A turn that has failed makes way too, and gets one more attempt afterwards.
        if let Some(mut holder) = change.conversation.turn.clone().filter(|_| !runs.is_empty()) {
            holder.status = TurnStatus::Retrying;
            change.record(&holder, None, None);
            change.set_aside(holder);
        }
        batch.add(sql!(
            rebuild_void_replays,
            id,
            last_number = change.conversation.turns_made,
            now
        ));
        let events = runs.iter().map(|(range, _)| range.count()).sum();
        change.queue_turns(runs, true, &invocation.nonce());
        change.effects.is_changed = true;
        parking::let_go(batch, [id]);
        self.advance(batch, Some(id), (1, events), &[]);
        reset.write(batch, now);
        Ok(Queued::Yes)
    }

    fn reset(&self, id: &ConversationId) -> Result<Applied, String> {
        let Self { invocation, stream, .. } = *self;
        let code = invocation.host.own_code().ok_or("This Worker has no `reset`.")?;
        Applied::of(
            invocation,
            id,
            code.reset(&stream.name, stream.key_of(id), invocation.binding())?,
            true,
        )
    }

    fn advance(
        &self,
        batch: &mut Batch,
        last: Option<&ConversationId>,
        (keys, events): (usize, i64),
        left_alone: &[(&ConversationId, LeftAlone)],
    ) {
        let (Running { stream, nonce, after, .. }, left_alone) =
            (self.running, to_json(left_alone));
        batch.add(sql!(rebuild_guard, stream, nonce, after));
        batch.add(sql!(
            rebuild_advance,
            stream,
            last,
            keys,
            events,
            left_alone,
            most_listed = MOST_LISTED
        ));
    }
}

enum Queued {
    Yes,
    /// A turn is running, and no other will start.
    NotYet,
    No(LeftAlone),
}
