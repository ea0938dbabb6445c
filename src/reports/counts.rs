//! Counting what is under way or stuck, at a cost that does not grow with it.
//!
//! A count reads each row that it counts, and D1 bills for that. A dashboard asks every three
//! seconds. So in a large installation the large counts are kept in D1 and given again for a while.
//! Small counts are always taken afresh, and so is everything in a small installation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::conversations::{Phase, State};
use crate::invocation::Invocation;
use crate::model::{Result, Span, Tally, Time, limits, to_json};
use crate::store::page::name_of;
use crate::store::{Batch, Query, Rows, sql};
use crate::upkeep::totals;

/// An installation is large when its counts look at more rows than this in all. Several
/// databases each judge by their share of it.
const LARGE_INSTALLATION: i64 = 10_000;
/// A count is large from this many rows. Each request reads up to that many, to notice at once when
/// a kept count has become small.
const LARGE_COUNT: i64 = 100;
/// Kept counts are taken again at one row in this time. A row costs two or three reads, so that is
/// some 1,500 reads in three seconds.
const TIME_PER_ROW: Span = Span(5);
/// Traffic pays for counting sooner, at this many rows for each message, turn or gap. Those cost
/// five rows written each, which is the price of 5,000 reads.
const ROWS_PER_EVENT: i64 = 20;
/// However heavy the traffic is.
const SHORTEST_KEEP: Span = Span::seconds(2);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    OpenGaps,
    Missing,
    Undelivered,
    FailedTurns,
    Rejects,
    Alerts,
    /// The conversations in a phase. This is always counted for all streams, a group for each.
    #[serde(untagged)]
    In(Phase),
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    stream: String,
    /// How many rows were looked at.
    rows: i64,
    pub count: i64,
    pub messages: i64,
    pub oldest: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct Count {
    groups: Vec<Group>,
    at: Time,
    /// The running total of events when it was taken, and when the one before it was.
    events: i64,
    events_before: i64,
}

pub struct Counts {
    by_figure: BTreeMap<Figure, Count>,
    /// When those that were not kept were taken.
    pub now: Time,
}

impl Figure {
    pub fn phases() -> impl Iterator<Item = Self> {
        State::BUSY.into_iter().flat_map(State::phases).map(Self::In)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        use Figure::*;
        Self::phases().chain([OpenGaps, Missing, Undelivered, FailedTurns, Rejects, Alerts])
    }

    fn query(self, stream: Option<&str>, prefixes: &str, most: i64) -> Query {
        match self {
            Self::In(phase) => sql!(count_phase, phase = name_of(phase), most),
            Self::OpenGaps => sql!(count_open_gaps, stream, prefixes, most),
            Self::Missing => sql!(count_missing, stream, prefixes, most),
            Self::Undelivered => sql!(count_undelivered, stream, prefixes, most),
            Self::FailedTurns => sql!(count_failed_turns, stream, prefixes, most),
            Self::Rejects => sql!(count_rejects, stream, prefixes, most),
            Self::Alerts => sql!(count_alerts, stream, prefixes, most),
        }
    }

    /// The `stream` that its count is kept under.
    fn kept_under(self, stream: Option<&str>) -> &str {
        stream.filter(|_| !matches!(self, Self::In(_))).unwrap_or_default()
    }
}

impl Count {
    fn rows(&self) -> i64 {
        self.groups.iter().map(|group| group.rows).sum()
    }

    /// Whether time or traffic has paid for taking it again. `among` counts share that allowance.
    fn is_due(&self, now: Time, events: i64, among: usize) -> bool {
        let (age, cost) = (now - self.at, self.rows().saturating_mul(among as i64));
        // Counting from the count before lets a burst also pay for the count after its end.
        let earned = (events - self.events_before).saturating_mul(ROWS_PER_EVENT);
        age >= TIME_PER_ROW * cost || age >= SHORTEST_KEEP && events > self.events && earned >= cost
    }
}

impl Counts {
    /// Counts `figures`, in one transaction with the statements of `batch`.
    pub async fn take(
        invocation: &Invocation,
        figures: impl Iterator<Item = Figure>,
        stream: Option<&str>,
        mut batch: Batch,
    ) -> Result<(Self, Rows)> {
        let (mut kept, events) = read_kept(invocation, stream).await?;
        let (now, prefixes) = (invocation.now(), invocation.settings.streams.prefixes());
        let among = kept.len() * invocation.settings.databases.len();
        let ask = |figure: Figure| {
            let is_good = kept.get(&figure).is_some_and(|it| !it.is_due(now, events, among));
            let most = if is_good { LARGE_COUNT } else { limits::MAX_SEQ };
            (figure, most, batch.add(figure.query(stream, &prefixes, most)))
        };
        let asked: Vec<_> = figures.map(ask).collect();
        let rows = invocation.run(batch).await?;

        // Each figure that was counted to its end, and whether a count of it had been kept.
        let mut fresh = Vec::new();
        for (figure, most, slot) in asked {
            let events_before = kept.get(&figure).map_or(events, |count| count.events);
            let count = Count { groups: rows.all(&slot)?, at: now, events, events_before };
            if count.rows() < most {
                fresh.push((figure, kept.insert(figure, count).is_some()));
            }
        }
        let counts = Self { by_figure: kept, now };
        counts.keep(invocation, &fresh, stream).await;
        Ok((counts, rows))
    }

    async fn keep(&self, invocation: &Invocation, fresh: &[(Figure, bool)], stream: Option<&str>) {
        let share = LARGE_INSTALLATION / invocation.settings.databases.len().max(1) as i64;
        let is_large = self.by_figure.values().map(Count::rows).sum::<i64>() > share;
        let mut batch = Batch::default();
        for &(figure, was_kept) in fresh {
            let (name, stream) = (name_of(figure), figure.kept_under(stream));
            let count =
                self.by_figure.get(&figure).filter(|it| is_large && it.rows() >= LARGE_COUNT);
            if let Some(count) = count {
                batch.add(sql!(keep_count, figure = name, stream, counted = to_json(count)));
            } else if was_kept {
                batch.add(sql!(discard_count, figure = name, stream));
            }
        }
        // The counts are right without this, and they must be readable while the database is full.
        if let Err(error) = invocation.run(batch).await {
            invocation.log_problem("counts_not_kept", &error.into());
        }
    }

    /// Adds another database's counts.
    pub fn absorb(&mut self, other: Self) {
        for (figure, mut count) in other.by_figure {
            if let Some(mut own) = self.by_figure.remove(&figure) {
                count.groups.append(&mut own.groups);
                count.at = count.at.min(own.at);
            }
            self.by_figure.insert(figure, count);
        }
        self.now = self.now.min(other.now);
    }

    pub fn of(&self, figure: Figure) -> Group {
        sum(self.groups(figure))
    }

    /// The conversations in any of `states`: of one stream, or of all.
    pub fn in_states(&self, states: &[State], stream: Option<&str>) -> Group {
        let phases = states.iter().copied().flat_map(State::phases);
        let groups = phases.flat_map(|phase| self.groups(Figure::In(phase)));
        sum(groups.filter(|group| stream.is_none_or(|name| group.stream == name)))
    }

    /// When the oldest of the counts was taken.
    pub fn taken_at(&self) -> Time {
        self.by_figure.values().map(|count| count.at).fold(self.now, Time::min)
    }

    fn groups(&self, figure: Figure) -> impl Iterator<Item = &Group> {
        self.by_figure.get(&figure).into_iter().flat_map(|count| &count.groups)
    }
}

impl Group {
    pub fn oldest_age(&self, now: Time) -> Span {
        now - self.oldest.unwrap_or(now)
    }
}

/// Has everything counted afresh at the next request.
pub async fn discard_kept(invocation: &Invocation) {
    if let Err(error) = invocation.execute(sql!(discard_counts)).await {
        invocation.log_problem("counts_not_kept", &error.into());
    }
}

/// The kept counts, and the running total of events.
async fn read_kept(
    invocation: &Invocation,
    stream: Option<&str>,
) -> Result<(BTreeMap<Figure, Count>, i64)> {
    let mut batch = Batch::default();
    let kept = batch.add(sql!(kept_counts, stream));
    let totals = batch.add(totals::before(&[limits::MAX_SEQ]));
    let rows = invocation.run(batch).await?;

    let kept = rows.all::<(Figure, String, Count)>(&kept)?.into_iter();
    let kept = kept.filter(|(figure, under, _)| figure.kept_under(stream) == under);
    let Tally { appended, applied, gaps, rejects, failed_attempts, .. } = rows.one(&totals)?;
    let events = appended + applied + gaps + rejects + failed_attempts;
    Ok((kept.map(|(figure, _, count)| (figure, count)).collect(), events))
}

fn sum<'a>(groups: impl Iterator<Item = &'a Group>) -> Group {
    groups.fold(Group::default(), |sum, group| Group {
        count: sum.count + group.count,
        messages: sum.messages + group.messages,
        oldest: sum.oldest.into_iter().chain(group.oldest).min(),
        ..sum
    })
}
