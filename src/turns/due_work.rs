//! What the dispatcher can do now, and when it must look again.

use serde::Deserialize;

use crate::config::Settings;
use crate::model::ids::ConversationId;
use crate::model::limits;
use crate::model::time::Time;
use crate::store::{Query, sql};

/// Overdue conversations of each kind in one round.
const STEP: i64 = 200;
/// Claimable turns are counted this far, which is how many waiting workers one round can wake.
const PULLED_COUNT: i64 = 32;

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DueWork {
    /// Those that [`Change::tend`](super::Change::tend) has something to do for.
    pub overdue: Vec<ConversationId>,
    /// Turns that could be claimed, counted only as far as is of use.
    pub first_attempts: usize,
    pub retries: usize,
    lease_ends_at: Option<Time>,
    missing_since: Option<Time>,
    retry_at: Option<Time>,
    quiet_at: Option<Time>,
    pub last_alert: i64,
}

impl DueWork {
    pub fn query(settings: &Settings, now: Time) -> Query {
        let count =
            if settings.streams.default.handler.delivery.is_push() { 1 } else { PULLED_COUNT };
        let turns = &settings.streams.default.turns;
        sql!(
            due_work,
            quiet = turns.quiet,
            window = turns.window,
            max_messages = turns.max_messages,
            turn_bytes = limits::TURN_BYTES,
            overhead = limits::MESSAGE_OVERHEAD,
            now,
            gap_timeout = settings.streams.default.gaps.timeout,
            step = STEP,
            count
        )
    }

    pub fn claimable(&self) -> usize {
        self.first_attempts + self.retries
    }

    /// When time alone next changes something.
    pub fn next_deadline(&self, settings: &Settings) -> Option<Time> {
        let gap_deadline =
            self.missing_since.map(|since| since + settings.streams.default.gaps.timeout);
        [self.lease_ends_at, gap_deadline, self.retry_at, self.quiet_at].into_iter().flatten().min()
    }
}
