//! Reading what one stream is missing: holes whose plain time-out is up, and open gaps.

use serde::Deserialize;

use super::clock::GapClock;
use super::repair::MissingSeqs;
use crate::config::Stream;
use crate::invocation::Invocation;
use crate::model::{ConversationId, Result, SeqRange, Span, Tally, Time, to_json};
use crate::store::{Batch, Slot, StoreError, bit, sql};

/// A source is asked for this many ranges at a time. A request may make 32 calls over bindings.
pub const ASKS_PER_STEP: usize = 25;
const QUEUE_TIMEOUT: Span = Span(500);
const SHORTEST_ASK_INTERVAL: Span = Span::seconds(1);
const LONGEST_ASK_INTERVAL: Span = Span::minutes(60);

pub struct Missing {
    /// When D1 answered.
    pub read_at: Time,
    /// As it was last saved.
    pub clock: GapClock,
    /// At a dispatcher's first look: until when the one before knew messages to be put off.
    pub put_off_until: Option<Time>,
    /// When the oldest message in the queue was sent. It is asked only where a hole is overdue.
    pub oldest_queued: Option<Time>,
    /// Longest missing first. The clock may yet give them more time.
    pub holes: Vec<OverdueHole>,
    /// Read only if the stream has a source, by when it is next asked.
    pub open_gaps: Vec<OpenGap>,
    /// When the oldest of its held events came.
    pub window_since: Option<Time>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OverdueHole {
    pub id: ConversationId,
    pub seqs: SeqRange,
    /// When the first of them became known.
    pub seen_at: Time,
    /// When the cursor came to them. Nobody looked at their deadline before that.
    pub reached_at: Time,
    #[serde(deserialize_with = "bit")]
    pub seeks_start: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenGap {
    pub missing: MissingSeqs,
    pub ask_at: Time,
}

/// A dispatcher's first look may be the first since the stream was given a source.
pub async fn read(
    invocation: &Invocation,
    Stream { name, gaps, queues, .. }: &Stream,
    known_clock: &GapClock,
    is_first_look: bool,
) -> Result<Missing> {
    let (settings, now) = (&invocation.settings, invocation.now());
    let mut batch = Batch::default();
    let clock = batch.add(sql!(gap_clock, stream = name));
    let (seen_by, step) = (now - gaps.timeout, settings.bounds.overdue_per_step);
    let holes = batch.add(sql!(
        overdue_holes,
        stream = name,
        prefixes = settings.streams.prefixes(),
        seen_by,
        now,
        step
    ));
    let window_since = batch.add(sql!(oldest_window, stream = name));
    let open_gaps = match gaps.source {
        Some(_) => {
            if is_first_look {
                batch.add(sql!(start_asking, stream = name, now));
            }
            let by = now + settings.sweep_interval;
            batch.add(sql!(gaps_to_ask_for, stream = name, by, step = ASKS_PER_STEP))
        }
        None => Slot::default(),
    };
    let rows = invocation.run(batch).await?;
    let (holes, read_at, host) =
        (rows.all::<OverdueHole>(&holes)?, invocation.now(), &invocation.host);
    let is_overdue = |hole: &OverdueHole| known_clock.deadline(hole.seen_at, gaps).0 <= read_at;
    // A stream's own queue cannot be asked, and says how far behind it is with each batch.
    let oldest_queued =
        match holes.iter().any(is_overdue) && gaps.patience > Span::ZERO && queues.is_empty() {
            true => invocation
                .within(QUEUE_TIMEOUT, host.oldest_in_queue())
                .await
                .and_then(Result::ok)
                .flatten(),
            false => None,
        };
    Ok(Missing {
        read_at,
        clock: rows.one(&clock)?,
        put_off_until: if is_first_look { host.recall().await.ok().flatten() } else { None },
        oldest_queued,
        holes,
        open_gaps: rows.all(&open_gaps)?,
        window_since: rows.one(&window_since)?,
    })
}

/// The clock is kept in D1 so that it outlives the dispatcher, and so that views can explain it.
pub async fn save_clock(
    invocation: &Invocation,
    stream: &Stream,
    clock: &GapClock,
) -> Result<(), StoreError> {
    invocation.execute(sql!(save_gap_clock, stream = &stream.name, clock = to_json(clock))).await
}

/// Sets when the source is next asked for each gap. If it had anything, it may have more, and is asked again
/// at once.
pub async fn note_asked(
    invocation: &Invocation,
    stream: &Stream,
    answers: &[(MissingSeqs, Option<Tally>)],
) -> Result<(), StoreError> {
    let (shortest, now) = (stream.gaps.timeout.max(SHORTEST_ASK_INTERVAL), invocation.now());
    let mut batch = Batch::default();
    let gaps = answers.iter().map(|(gap, tally)| {
        (&gap.conversation_id, gap.seqs.to_seq, tally.is_some_and(|it| it.repaired > 0))
    });
    batch.add_for_each(gaps, |gaps| {
        sql!(gaps_asked_for, gaps, now, shortest, longest = LONGEST_ASK_INTERVAL)
    });
    invocation.run(batch).await.map(drop)
}
