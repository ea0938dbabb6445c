//! What the dispatcher can do now, and when it must look again.

use serde::Deserialize;

use super::claim::bind_readiness;
use crate::model::ids::ConversationId;
use crate::model::settings::Settings;
use crate::model::time::Time;
use crate::store::{Query, sql};

/// Overdue conversations of each kind in one round.
const STEP: i64 = 200;
/// Claimable turns are counted this far, which is how many waiting workers one round can wake.
const PULLED_COUNT: i64 = 32;

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agenda {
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

impl Agenda {
    pub fn query(settings: &Settings, now: Time) -> Query {
        let count = if settings.delivery.is_push() { 1 } else { PULLED_COUNT };
        bind_readiness(sql!("ready", "agenda"), settings)
            .bind("now", now)
            .bind("gap_timeout", settings.gap_timeout)
            .bind("step", STEP)
            .bind("count", count)
    }

    pub fn claimable(&self) -> usize {
        self.first_attempts + self.retries
    }

    /// When time alone next changes something.
    pub fn next_deadline(&self, settings: &Settings) -> Option<Time> {
        let gap_deadline = self.missing_since.map(|since| since + settings.gap_timeout);
        [self.lease_ends_at, gap_deadline, self.retry_at, self.quiet_at].into_iter().flatten().min()
    }
}
