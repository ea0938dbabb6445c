//! Traffic over time, for charts.

use serde::{Deserialize, Serialize};

use super::{answers, sum};
use crate::invocation::Invocation;
use crate::model::{Result, Rfc3339, Span, Tally, Time};
use crate::store::totals::minute_of;
use crate::upkeep::totals::before;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum Range {
    Hour,
    Day,
}

/// Traffic over time.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Series {
    step_ms: Span,
    /// Oldest first: 60 for an hour, 96 for a day.
    points: Vec<SeriesPoint>,
}

/// The counts of one step.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct SeriesPoint {
    /// When the step starts.
    at: Rfc3339,
    appended: i64,
    applied: i64,
    duplicates: i64,
    gaps: i64,
    /// The mean wait before a first attempt. Null where no turn started.
    wait_ms: Option<i64>,
}

/// The last step is the one under way.
pub async fn read(invocation: &Invocation, range: Range) -> Result<Series> {
    let (count, minutes) = match range {
        Range::Hour => (60, 1),
        Range::Day => (96, 15),
    };
    let first = minute_of(invocation.now()) / minutes - count + 1;
    let bounds: Vec<_> = (first..=first + count).map(|period| period * minutes).collect();
    let read = async |there: &Invocation| Ok(there.all::<Tally>(before(&bounds)).await?);
    let totals = sum(answers(invocation, read).await, |all, one| {
        all.iter_mut().zip(one).for_each(|(all, one)| *all += one);
    })?;
    let periods = totals.iter().zip(totals.iter().skip(1)).map(|(&start, &end)| end - start);
    let point = |(&minute, period): (&i64, Tally)| SeriesPoint {
        at: Rfc3339(Time(0) + Span::minutes(minute)),
        appended: period.appended,
        applied: period.applied,
        duplicates: period.duplicates,
        gaps: period.gaps,
        wait_ms: period.waited_ms.checked_div(period.started_turns),
    };
    Ok(Series {
        step_ms: Span::minutes(minutes),
        points: bounds.iter().zip(periods).map(point).collect(),
    })
}
