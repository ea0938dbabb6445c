//! The state of the whole system. Reading it touches no idle conversation.

use std::collections::BTreeMap;

use serde::Serialize;

use super::conversations::State;
use super::counts::{Counts, Figure};
use super::streams::{Conditions, StreamView};
use super::{answers, sum};
use crate::invocation::Invocation;
use crate::model::{Result, Rfc3339, Span, Tally, limits};
use crate::store::Batch;
use crate::store::totals::minute_of;
use crate::upkeep::canary::{CanaryStatus, CanaryView};
use crate::upkeep::{Upkeep, totals};

/// The whole installation at a glance, or one stream. `conflictRate`, `canary`, `storageBytes` and
/// `totals` are always the whole installation's.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    /// Stored messages above their cursors.
    pub backlog: i64,
    /// The age of the oldest of them; 0 when none.
    pub oldest_waiting_ms: Span,
    /// Turns in flight.
    pub running: i64,
    /// Turns that wait for another attempt.
    pub retrying: i64,
    pub open_gaps: i64,
    /// Messages that are awaited or lost, in gaps that are not dismissed.
    pub missing_messages: i64,
    /// Those of them whose gap has closed.
    pub lost_messages: i64,
    /// Late messages that wait for a replay, in gaps that are not dismissed.
    pub undelivered_messages: i64,
    /// Failed turns that are not dismissed.
    pub failed_turns: i64,
    pub rejects: i64,
    pub unacknowledged_alerts: i64,
    /// The share of the last hour's `expectedSeq` requests that lost; 0 when none.
    #[cfg_attr(test, schemars(range(min = 0, max = 1)))]
    pub conflict_rate: f64,
    /// How many conversations are in each state but `idle`.
    #[cfg_attr(test, schemars(schema_with = "counts_by_state"))]
    pub conversations: BTreeMap<State, i64>,
    pub canary: CanaryView,
    /// The size of the databases.
    pub storage_bytes: i64,
    /// Each database. The other figures leave out one that did not answer.
    pub databases: Vec<Database>,
    pub totals: Tally,
    /// When the oldest of these counts was taken. It is before `now` only where over 10,000 things
    /// are waiting or stuck: counts of 100 or more are then kept for a while.
    pub counted_at: Rfc3339,
    /// The server's clock, to work out ages from.
    pub now: Rfc3339,
    /// For the metrics.
    #[serde(skip)]
    pub streams: Vec<StreamView>,
}

/// One of `INORDER_DATABASES`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Database {
    pub binding: String,
    /// Its size. Null if it did not answer.
    pub bytes: Option<i64>,
    /// Its part of `backlog`. Null if it did not answer.
    pub backlog: Option<i64>,
    /// False if it did not answer. Where there are several, also if it is full or its dispatcher is
    /// not committing; for a single one, `/healthz` tells that.
    pub healthy: bool,
}

/// What one database says, or several together.
pub struct Survey {
    counts: Counts,
    conditions: Conditions,
    pub canary: CanaryView,
    totals: Tally,
    an_hour_ago: Tally,
    bytes: i64,
}

#[cfg(test)]
fn counts_by_state(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let counts = BTreeMap::from(State::BUSY.map(|state| (state, generator.subschema_for::<i64>())));
    schemars::json_schema!({ "type": "object", "required": State::BUSY, "properties": counts })
}

pub async fn read(invocation: &Invocation, stream: Option<&str>) -> Result<Stats> {
    let surveys = answers(invocation, async |there| Survey::read(there, stream).await).await;
    let describe = |(binding, survey): (&String, &Result<Survey>)| Database {
        binding: binding.clone(),
        bytes: survey.as_ref().ok().map(|it| it.bytes),
        backlog: survey.as_ref().ok().map(|it| it.counts.in_states(&State::BUSY, stream).messages),
        healthy: survey.is_ok(),
    };
    let databases = invocation.settings.databases.iter().zip(&surveys).map(describe).collect();
    let Survey { counts, conditions, canary, totals, an_hour_ago, bytes } =
        sum(surveys, Survey::absorb)?;

    let now = counts.now;
    let count_in = |state| counts.in_states(&[state], stream).count;
    let busy = counts.in_states(&State::BUSY, stream);
    let last_hour = totals - an_hour_ago;
    Ok(Stats {
        backlog: busy.messages,
        oldest_waiting_ms: busy.oldest_age(now),
        running: count_in(State::Running),
        retrying: count_in(State::Retrying),
        open_gaps: counts.of(Figure::OpenGaps).count,
        missing_messages: counts.of(Figure::Missing).count,
        lost_messages: counts.of(Figure::Missing).messages,
        undelivered_messages: counts.of(Figure::Undelivered).count,
        failed_turns: counts.of(Figure::FailedTurns).count,
        rejects: counts.of(Figure::Rejects).count,
        unacknowledged_alerts: counts.of(Figure::Alerts).count,
        conflict_rate: last_hour.conflicts as f64 / last_hour.optimistic_appends.max(1) as f64,
        conversations: State::BUSY.into_iter().map(|state| (state, count_in(state))).collect(),
        canary,
        storage_bytes: bytes,
        databases,
        totals,
        counted_at: Rfc3339(counts.taken_at()),
        now: Rfc3339(now),
        streams: conditions.views(invocation, &counts),
    })
}

impl Survey {
    pub async fn read(there: &Invocation, stream: Option<&str>) -> Result<Self> {
        let mut batch = Batch::default();
        let upkeep = batch.add(Upkeep::query());
        let conditions = batch.add(Conditions::query());
        let an_hour_ago = batch.add(totals::before(&[minute_of(there.now()) - 59]));
        let latest = batch.add(totals::before(&[limits::MAX_SEQ]));
        let (counts, rows) = Counts::take(there, Figure::all(), stream, batch).await?;
        Ok(Self {
            conditions: rows.one(&conditions)?,
            canary: rows.one::<Upkeep>(&upkeep)?.canary.view(&there.settings, counts.now),
            totals: rows.one(&latest)?,
            an_hour_ago: rows.one(&an_hour_ago)?,
            bytes: rows.database_bytes,
            counts,
        })
    }

    fn absorb(&mut self, other: Self) {
        self.counts.absorb(other.counts);
        self.conditions.absorb(other.conditions);
        self.totals += other.totals;
        self.an_hour_ago += other.an_hour_ago;
        self.bytes += other.bytes;
        // Each database has a canary of its own, and the worst is shown.
        let badness = |it: &CanaryView| {
            (it.status == CanaryStatus::Late, it.status == CanaryStatus::Pending, it.round_trip_ms)
        };
        if badness(&other.canary) > badness(&self.canary) {
            self.canary = other.canary;
        }
    }
}
