//! What the dispatcher can do now in each stream, and when it must look again.

use serde::{Deserialize, Serialize};

use crate::config::Stream;
use crate::invocation::Invocation;
use crate::model::{ConversationId, Time, limits, to_json};
use crate::store::{Query, bit, sql};

/// Claimable turns are counted this far, which is how many waiting workers one round can wake.
const PULLED_COUNT: i64 = 32;

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DueWork {
    pub name: String,
    /// Those that [`Change::apply_deadlines`](crate::conversation::Change::apply_deadlines) has
    /// something to do for.
    pub overdue: Vec<ConversationId>,
    /// Turns that could be claimed, counted only as far as is of use.
    pub first_attempts: usize,
    pub retries: usize,
    #[serde(deserialize_with = "bit")]
    pub is_paused: bool,
    /// Its pull workers have all its slots.
    #[serde(deserialize_with = "bit")]
    pub is_full: bool,
    lease_ends_at: Option<Time>,
    retry_at: Option<Time>,
    quiet_at: Option<Time>,
    unpark_at: Option<Time>,
    /// Since when its oldest hole has been known of.
    missing_since: Option<Time>,
    /// When the oldest of its held events came.
    window_since: Option<Time>,
    /// When the database's next follow-up is due, in whichever stream.
    pub follow_up_at: Option<Time>,
    pub held_since: Option<Time>,
    pub suspects: Option<String>,
    pub started_at: Option<Time>,
    pub last_alert: i64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StreamToRead<'a> {
    name: &'a str,
    ready_by: Time,
    most_running: Option<usize>,
    restart: Option<String>,
}

impl DueWork {
    /// Gives a row for each stream whose settings are sound.
    pub fn query(invocation: &Invocation, now: Time) -> Query {
        let settings = &invocation.settings;
        let sound = || settings.streams.iter().filter(|stream| stream.is_sound());
        let wanted = sound().map(|stream| StreamToRead {
            name: &stream.name,
            ready_by: ready_by(stream, now),
            most_running: most_running(invocation, stream),
            restart: stream.turns.if_restarting(),
        });
        let count = if sound().all(|it| it.handler.delivery.is_push()) { 1 } else { PULLED_COUNT };
        let (streams, prefixes) = (to_json(&Vec::from_iter(wanted)), settings.streams.prefixes());
        sql!(due_work, streams, prefixes, now, count, step = settings.bounds.overdue_per_step)
    }

    /// Since when the gap clock has been running: for a hole, or for a reorder window.
    pub fn waiting_since(&self) -> Option<Time> {
        self.missing_since.into_iter().chain(self.window_since).min()
    }

    /// When time alone next changes something, gaps aside.
    pub fn next_deadline(&self) -> Option<Time> {
        [self.lease_ends_at, self.retry_at, self.quiet_at, self.unpark_at]
            .into_iter()
            .flatten()
            .min()
    }
}

/// As the SQL part `ready` takes it.
pub(super) fn ready_by(stream: &Stream, now: Time) -> Time {
    stream.turns.quiet.nonzero().map_or(Time(limits::MAX_SEQ), |_| now)
}

pub(super) fn most_running(
    invocation: &Invocation,
    Stream { handler, .. }: &Stream,
) -> Option<usize> {
    handler
        .limits_pulls
        .then(|| invocation.settings.share(handler.concurrency, invocation.database))
}
