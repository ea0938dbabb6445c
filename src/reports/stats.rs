//! The state of the whole system. Reading it touches no idle conversation and no message.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::invocation::Invocation;
use crate::model::limits;
use crate::model::problem::Result;
use crate::model::tally::Tally;
use crate::model::time::{Rfc3339, Span, Time};
use crate::reports::conversations::{Phase, State};
use crate::store::{Batch, sql};
use crate::upkeep::canary::CanaryView;
use crate::upkeep::{Upkeep, totals};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub backlog: i64,
    pub oldest_waiting_ms: Span,
    pub running: i64,
    pub retrying: i64,
    #[serde(flatten)]
    pub incidents: Incidents,
    pub conflict_rate: f64,
    pub conversations: BTreeMap<State, i64>,
    pub canary: CanaryView,
    pub storage_bytes: i64,
    pub totals: Tally,
    pub now: Rfc3339,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Incidents {
    pub open_gaps: i64,
    pub failed_turns: i64,
    pub rejects: i64,
    pub unacknowledged_alerts: i64,
}

pub async fn read(invocation: &Invocation) -> Result<Stats> {
    let now = invocation.now();
    let mut batch = Batch::default();
    let phases = batch.add(sql!(stats_phases));
    let incidents = batch.add(sql!(stats_incidents));
    let upkeep = batch.add(Upkeep::query());
    let an_hour_ago = batch.add(totals::before(&[totals::minute_of(now) - 59]));
    let latest = batch.add(totals::before(&[limits::MAX_SEQ]));
    let rows = invocation.run(batch).await?;

    let mut conversations: BTreeMap<_, _> =
        State::NAMED.into_iter().map(|(_, state)| (state, 0)).collect();
    let (mut backlog, mut oldest) = (0, now);
    for (phase, count, waiting, since) in rows.all::<(Phase, i64, i64, Option<Time>)>(&phases)? {
        *conversations.entry(phase.into()).or_default() += count;
        backlog += waiting;
        oldest = oldest.min(since.unwrap_or(now));
    }
    conversations.remove(&State::Idle);
    let count_of = |state| conversations.get(&state).copied().unwrap_or(0);

    let totals: Tally = rows.one(&latest)?;
    let last_hour = totals - rows.one(&an_hour_ago)?;
    Ok(Stats {
        backlog,
        oldest_waiting_ms: now - oldest,
        running: count_of(State::Running),
        retrying: count_of(State::Retrying),
        incidents: rows.one(&incidents)?,
        conflict_rate: last_hour.conflicts as f64 / last_hour.optimistic_appends.max(1) as f64,
        conversations,
        canary: rows.one::<Upkeep>(&upkeep)?.canary.view(&invocation.settings, now),
        storage_bytes: rows.database_bytes,
        totals,
        now: Rfc3339(now),
    })
}
