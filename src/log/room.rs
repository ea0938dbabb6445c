//! Never filling the user's database. Each answer from D1 tells its size, so this costs no query.

use crate::invocation::Invocation;
use crate::model::limits::{STORAGE_STOP_PERCENT, STORAGE_WARNING_PERCENT};
use crate::placement::Record;
use crate::store::StoreError;

/// Under a higher limit, one write by an isolate that knows no size yet does no harm.
const SMALL_LIMIT: i64 = 100_000_000;

pub fn is_at_storage_limit(invocation: &Invocation) -> bool {
    percent(invocation, 0).is_some_and(|percent| percent >= STORAGE_STOP_PERCENT)
}

/// For a write that would read nothing first.
pub async fn require_room(invocation: &Invocation, bytes: usize) -> Result<(), StoreError> {
    if may_be_short(invocation, bytes) {
        invocation.execute(Record::query()).await?;
    }
    has_room_for(invocation, bytes).then_some(()).ok_or(StoreError::Full)
}

pub(super) fn has_room_for(invocation: &Invocation, bytes: usize) -> bool {
    !is_at_storage_limit(invocation)
        && percent(invocation, bytes).is_none_or(|percent| percent < 100)
}

pub(super) fn may_be_short(invocation: &Invocation, bytes: usize) -> bool {
    let is_small = invocation.settings.storage_limit < SMALL_LIMIT;
    percent(invocation, bytes).map_or(is_small, |percent| percent >= STORAGE_WARNING_PERCENT)
}

/// How full the database would be with `more` bytes, if its size is known.
fn percent(invocation: &Invocation, more: usize) -> Option<i64> {
    let size = *invocation.isolate.sizes.borrow().get(&invocation.database)?;
    Some(size.saturating_add(more as i64).saturating_mul(100) / invocation.settings.storage_limit)
}
