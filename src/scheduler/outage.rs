//! Telling a handler that is down from turns that fail, and holding a stream while it is down.

use serde::{Deserialize, Serialize};

use crate::conversation::state::Lease;
use crate::host::Failure;
use crate::model::{Span, Time, to_json};
use crate::turns::Attempt;
use crate::turns::due_work::DueWork;

/// An outage is this many failures in a row that suggest one, in this many conversations.
const FAILURES: usize = 10;
const CONVERSATIONS: usize = 3;
/// Or it is a failure this long after the first of them, with no success between. That is less than the
/// default ladder takes, so a quiet stream is held before its few keys have spent their attempts.
const LONGEST_RUN_OF_FAILURES: Span = Span::minutes(30);
const EARLY_ATTEMPTS: Lease = Lease(3);
const PROBE_INTERVAL: Span = Span::seconds(1);
const SLOWEST_PROBES: Span = Span::minutes(1);
/// A handler that is only overloaded goes down and up by turns. It gets this many alerts this often.
const MOST_ALERTS: (usize, Span) = (3, Span::minutes(10));

/// Short of the ten idle seconds after which an object is evicted. A success usually comes first, and
/// then nothing is written.
const SUSPECTS_DELAY: Span = Span::seconds(5);

#[derive(Default)]
pub struct Outage {
    current: OutageRecord,
    /// As D1 has it. What D1 said before `saved_at` is out of date.
    saved: OutageRecord,
    saved_at: Time,
    probe_interval: Span,
    probed_at: Time,
    began_at: Vec<Time>,
}

/// What has to outlive the dispatcher, which is evicted between one attempt and the next.
#[derive(Clone, Default, PartialEq)]
pub struct OutageRecord {
    /// When the outage began, and the kind of the handler's last failure.
    pub held: Option<(Time, String)>,
    suspects: Suspects,
}

/// The failures in a row that suggest an outage, and the last attempt of each conversation among them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Suspects {
    failures: usize,
    attempts: Vec<Attempt>,
    /// When the first of them came.
    since: Option<Time>,
}

impl Outage {
    /// Each database's dispatcher probes by itself, so each does so less often.
    pub fn new(databases: usize) -> Self {
        Self { probe_interval: PROBE_INTERVAL * databases as i64, ..Self::default() }
    }

    pub fn since(&self) -> Option<Time> {
        self.current.held.as_ref().map(|(since, _)| *since)
    }

    pub fn hear_success(&mut self) {
        self.current = OutageRecord::default();
    }

    /// If this failure starts a hold, returns the attempts that showed the outage.
    pub fn hear_failure(
        &mut self,
        attempt: &Attempt,
        failure: &Failure,
        now: Time,
    ) -> Vec<Attempt> {
        let OutageRecord { held, suspects } = &mut self.current;
        if !failure.may_be_outage() {
            *suspects = Suspects::default();
            return Vec::new();
        }
        let error = failure.cause.describe();
        if let Some((_, last_error)) = held {
            *last_error = error;
            return Vec::new();
        }
        // A turn that has gone on failing while others succeeded must not start one hold after another.
        if failure.shows_outage() || attempt.lease <= EARLY_ATTEMPTS {
            suspects.since.get_or_insert(now);
        }
        let since = suspects.since.unwrap_or(now);
        let earlier =
            suspects.attempts.iter().position(|it| it.id.conversation == attempt.id.conversation);
        // A turn that was failing before the last success is failing for reasons of its own.
        if failure.shows_outage() || attempt.lease == Lease(1) || earlier.is_some() {
            earlier.map(|place| suspects.attempts.remove(place));
            suspects.attempts.push(attempt.clone());
            suspects.failures += 1;
        }
        let is_widespread =
            suspects.failures >= FAILURES && suspects.attempts.len() >= CONVERSATIONS;
        if !is_widespread && now - since < LONGEST_RUN_OF_FAILURES {
            return Vec::new();
        }
        *held = Some((now, error));
        self.began_at.retain(|&at| now - at < MOST_ALERTS.1);
        self.began_at.push(now);
        self.note_probe(now);
        std::mem::take(&mut self.current.suspects).attempts
    }

    /// Turns that have failed are tried less often as the outage goes on. One that has not been tried
    /// may show that the handler is fine, so it does not wait for long.
    pub fn next_probe(&self, has_untried: bool) -> Time {
        let lasted = self.since().filter(|_| !has_untried).map(|since| self.probed_at - since);
        self.probed_at
            + (lasted.unwrap_or(Span::ZERO) / 60).min(SLOWEST_PROBES).max(self.probe_interval)
    }

    pub fn note_probe(&mut self, now: Time) {
        self.probed_at = now;
    }

    /// Takes on what D1 said at `read_at`, which another dispatcher may have written.
    pub fn adopt(&mut self, due: &DueWork, read_at: Time) {
        if self.current != self.saved || read_at <= self.saved_at {
            return;
        }
        if due.held_since.is_some() != self.current.held.is_some() {
            self.current.held = due.held_since.map(|since| (since, String::new()));
        }
        let suspects = due.suspects.as_deref().and_then(|json| serde_json::from_str(json).ok());
        self.current.suspects = suspects.unwrap_or_default();
        self.saved = self.current.clone();
    }

    /// When it should be written, if D1 is behind.
    pub fn save_by(&self, now: Time) -> Option<Time> {
        let delay = if self.current.held == self.saved.held { SUSPECTS_DELAY } else { Span::ZERO };
        (self.current != self.saved).then_some(now + delay)
    }

    /// What is to be written, and whether a hold is worth an alert.
    pub fn unsaved(&self) -> Option<(OutageRecord, bool)> {
        (self.current != self.saved)
            .then(|| (self.current.clone(), self.began_at.len() <= MOST_ALERTS.0))
    }

    /// Returns whether it has changed again meanwhile.
    pub fn note_saved(&mut self, written: OutageRecord, now: Time) -> bool {
        (self.saved, self.saved_at) = (written, now);
        self.current != self.saved
    }
}

impl OutageRecord {
    pub fn suspects_json(&self) -> Option<String> {
        self.suspects.since.map(|_| to_json(&self.suspects))
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::attempt;
    use super::*;
    use crate::host::Cause;

    /// Fails these conversations' first attempts in turn, with a 503.
    fn after(conversations: &str) -> Outage {
        let (mut outage, failure) = (Outage::new(1), Failure::of(Cause::Status(503), ""));
        for name in conversations.split(' ') {
            match name {
                "ok" => outage.hear_success(),
                _ => drop(outage.hear_failure(&attempt(name, 1), &failure, Time(0))),
            }
        }
        outage
    }

    #[test]
    fn an_outage_is_ten_failures_in_a_row_in_three_conversations() {
        for (failures, is_outage) in [
            ("a b c a b c a b c a", true),
            ("a b c a b c a b c", false),
            ("a b a b a b a b a b a b", false),
            ("a b c a b ok c a b c a", false),
            ("a b c a b c a b c a ok", false),
        ] {
            assert_eq!(after(failures).since().is_some(), is_outage, "{failures}");
        }
    }

    #[test]
    fn in_a_quiet_stream_it_is_half_an_hour_with_no_success() {
        let mut outage = after("a");
        let held = [Span::minutes(29), Span::minutes(30)].map(|later| {
            outage.hear_failure(&attempt("a", 2), &Failure::new("threw"), Time(0) + later);
            outage.since().is_some()
        });
        assert_eq!(held, [false, true]);
    }

    #[test]
    fn probes_slow_down_to_one_a_minute_unless_a_turn_is_untried() {
        let (mut outage, a_day_on) = (after("a b c a b c a b c a"), Time(0) + Span::days(1));
        outage.note_probe(a_day_on);
        let waits = [false, true].map(|has_untried| outage.next_probe(has_untried) - a_day_on);
        assert_eq!(waits, [SLOWEST_PROBES, PROBE_INTERVAL]);
    }
}
