//! Adding to the running totals, which have a row for each minute with traffic.

use serde_json::Value;

use super::{Query, sql};
use crate::model::{Span, Tally, Time};

pub fn minute_of(time: Time) -> i64 {
    time.0 / Span::minutes(1).0
}

/// Not safe to repeat.
pub fn add(tally: Tally, now: Time) -> Query {
    // D1 bills each entry as a row read.
    let mut counts = serde_json::to_value(tally).unwrap_or_default();
    if let Value::Object(counts) = &mut counts {
        counts.retain(|_, count| *count != 0);
    }
    sql!(totals_add, minute = minute_of(now), tally = counts.to_string())
}
