//! Whether the dispatcher is getting its work done, and if not, why.

use crate::model::{Code, Problem, Result, Span, Time};
use crate::store::StoreError;

/// Rounds that fail for less than this are a hiccup, which the next try mends.
const HICCUP: Span = Span::seconds(1);
/// A round that takes longer than this is hanging.
const SLOWEST_ROUND: Span = Span::seconds(3);
/// How long a write that was refused for want of room is held against the database.
const FULL_FOR: Span = Span::seconds(5);
/// That alert gets only one try, so it is repeated.
const QUOTA_ALERT_INTERVAL: Span = Span::minutes(6 * 60);

#[derive(Default)]
pub struct Health {
    /// When the batch in flight was sent.
    pub busy_since: Option<Time>,
    failing_since: Option<Time>,
    full_at: Option<Time>,
    quota_alert_at: Option<Time>,
}

impl Health {
    pub fn note_full(&mut self, now: Time) {
        self.full_at = Some(now);
    }

    /// If so, it is taken to be raised now.
    pub fn is_quota_alert_due(&mut self, now: Time) -> bool {
        let is_due = self.quota_alert_at.is_none_or(|at| now - at >= QUOTA_ALERT_INTERVAL);
        if is_due {
            self.quota_alert_at = Some(now);
        }
        is_due
    }

    pub fn round_failed(&mut self, started: Time) {
        self.failing_since.get_or_insert(started);
    }

    /// Returns whether this ends an outage.
    pub fn round_committed(&mut self, now: Time) -> bool {
        let ends_outage = self.has_been_failing(now);
        self.failing_since = None;
        ends_outage
    }

    pub fn has_been_failing(&self, now: Time) -> bool {
        self.failing_since.is_some_and(|since| now - since > HICCUP)
    }

    pub fn is_stuck(&self, now: Time) -> bool {
        self.has_been_failing(now)
            || self.busy_since.is_some_and(|since| now - since > SLOWEST_ROUND)
    }

    pub fn check(&self, now: Time) -> Result<()> {
        if self.full_at.is_some_and(|at| now - at < FULL_FOR) {
            return Err(StoreError::Full.into());
        }
        if self.is_stuck(now) {
            let detail = "The dispatcher's rounds are not committing, so nothing is being delivered. \
                          Look for `round_failed` in the Worker's log.";
            return Err(Problem::new(Code::NotCommitting, detail));
        }
        Ok(())
    }
}
