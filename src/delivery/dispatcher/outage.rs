//! Telling a handler that is down from turns that fail, and holding a stream while it is down.

use std::collections::BTreeMap;

use crate::delivery::handling::Attempt;
use crate::host::Failure;
use crate::model::excerpt;
use crate::model::ids::ConversationId;
use crate::model::time::{Span, Time};

/// An outage is this many failures in a row that suggest one, in this many conversations.
const FAILURES: usize = 10;
const CONVERSATIONS: usize = 3;
const PROBE_INTERVAL: Span = Span::seconds(1);
/// A handler that is only overloaded goes down and up by turns. It gets this many alerts this often.
const MOST_ALERTS: (usize, Span) = (3, Span::minutes(10));
const ERROR_CHARS: usize = 200;

#[derive(Default)]
pub struct Outage {
    /// When it began, and the handler's last answer.
    held: Option<(Time, String)>,
    failures: usize,
    /// The last attempt of each conversation among those failures.
    suspects: BTreeMap<ConversationId, Attempt>,
    next_probe: Time,
    began_at: Vec<Time>,
    is_unsaved: bool,
    /// What D1 said before this is out of date.
    changed_at: Time,
}

impl Outage {
    /// Past `patience`, attempts count again until one succeeds.
    pub fn is_held(&self, patience: Option<Span>, now: Time) -> bool {
        self.held
            .as_ref()
            .zip(patience)
            .is_some_and(|((since, _), patience)| now < *since + patience)
    }

    pub fn hear_success(&mut self) {
        self.end_streak();
        self.is_unsaved |= self.held.take().is_some();
    }

    /// If this failure starts a hold, returns the attempts that showed the outage.
    pub fn hear_failure(
        &mut self,
        attempt: &Attempt,
        failure: &Failure,
        now: Time,
    ) -> Vec<Attempt> {
        if !failure.suggests_outage() {
            self.end_streak();
            return Vec::new();
        }
        let error = excerpt(&failure.error, ERROR_CHARS);
        if let Some((_, last_error)) = &mut self.held {
            self.is_unsaved |= *last_error != error;
            *last_error = error;
            return Vec::new();
        }
        self.failures += 1;
        self.suspects.insert(attempt.id.conversation.clone(), attempt.clone());
        if self.failures < FAILURES || self.suspects.len() < CONVERSATIONS {
            return Vec::new();
        }
        (self.held, self.is_unsaved) = (Some((now, error)), true);
        self.note_probe(now);
        self.began_at.retain(|&at| now - at < MOST_ALERTS.1);
        self.began_at.push(now);
        self.end_streak()
    }

    pub fn next_probe(&self) -> Time {
        self.next_probe
    }

    pub fn note_probe(&mut self, now: Time) {
        self.next_probe = now + PROBE_INTERVAL;
    }

    /// Takes on what D1 said at `read_at`, which an earlier dispatcher may have written.
    pub fn adopt(&mut self, held_since: Option<Time>, read_at: Time) {
        if !self.is_unsaved
            && read_at > self.changed_at
            && held_since.is_some() != self.held.is_some()
        {
            self.held = held_since.map(|since| (since, String::new()));
        }
    }

    pub fn is_unsaved(&self) -> bool {
        self.is_unsaved
    }

    /// What is to be written, and whether a hold is worth an alert.
    pub fn to_save(&self) -> (Option<(Time, String)>, bool) {
        (self.held.clone(), self.began_at.len() <= MOST_ALERTS.0)
    }

    pub fn saved(&mut self, written: &Option<(Time, String)>, now: Time) {
        self.is_unsaved = *written != self.held;
        self.changed_at = now;
    }

    fn end_streak(&mut self) -> Vec<Attempt> {
        self.failures = 0;
        std::mem::take(&mut self.suspects).into_values().collect()
    }
}
