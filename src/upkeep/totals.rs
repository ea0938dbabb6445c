//! Running totals by the minute, and the charts that are made from them.

use serde::Serialize;

use crate::invocation::Invocation;
use crate::model::problem::Result;
use crate::model::tally::Tally;
use crate::model::time::{Rfc3339, Span, Time};
use crate::model::to_json;
use crate::store::{Query, sql};

const MINUTE: Span = Span::minutes(1);
const KEEP_FOR: Span = Span::minutes(25 * 60);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    step_ms: Span,
    points: Vec<Point>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Point {
    at: Rfc3339,
    appended: i64,
    applied: i64,
    duplicates: i64,
    gaps: i64,
    wait_ms: Option<i64>,
}

pub fn minute_of(time: Time) -> i64 {
    time.0 / MINUTE.0
}

/// Not safe to repeat: after an error, the counts are dropped.
pub async fn add(invocation: &Invocation, tally: Tally) -> Result<()> {
    let query = sql!(totals_add, minute = minute_of(invocation.now()), tally = to_json(&tally));
    Ok(invocation.execute(query).await?)
}

/// Reads a [`Tally`] for the start of each of `minutes`.
pub fn before(minutes: &[i64]) -> Query {
    sql!(totals_before, minutes = to_json(minutes))
}

/// The last `count` periods of `minutes` each, the one under way included.
pub async fn series(invocation: &Invocation, count: i64, minutes: i64) -> Result<Series> {
    let first = minute_of(invocation.now()) / minutes - count + 1;
    let bounds: Vec<_> = (first..=first + count).map(|period| period * minutes).collect();
    let totals: Vec<Tally> = invocation.all(before(&bounds)).await?;
    let periods = totals.iter().zip(totals.iter().skip(1)).map(|(&start, &end)| end - start);
    let point = |(&minute, period): (&i64, Tally)| Point {
        at: Rfc3339(Time(0) + MINUTE * minute),
        appended: period.appended,
        applied: period.applied,
        duplicates: period.duplicates,
        gaps: period.gaps,
        wait_ms: period.waited_ms.checked_div(period.started_turns),
    };
    Ok(Series {
        step_ms: MINUTE * minutes,
        points: bounds.iter().zip(periods).map(point).collect(),
    })
}

pub(super) async fn prune(invocation: &Invocation) -> Result<()> {
    Ok(invocation
        .execute(sql!(totals_prune, before = minute_of(invocation.now() - KEEP_FOR)))
        .await?)
}
