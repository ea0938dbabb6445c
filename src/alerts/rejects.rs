//! Alerts about rejects. They are gathered, so that a flood of bad input buries no other alert.

use crate::model::{Span, Time};
use crate::store::{Batch, sql};

/// At most this many are raised in any minute.
const PER_MINUTE: i64 = 10;

/// Tells of the rejects that no alert has told of yet. Each has its own alert if the minute has
/// room for that. Otherwise they share one, which may have to wait for a later call.
pub fn raise(batch: &mut Batch, now: Time) {
    let since = now - Span::minutes(1);
    batch.add(sql!(reject_alerts_raise, now, since, most = PER_MINUTE));
    batch.add(sql!(reject_alerts_advance));
}
