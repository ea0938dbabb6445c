//! Streams: the state of each, its backlog, and the settings in force.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::conversations::State;
use super::counts::{Counts, Figure};
use super::{answers, sum};
use crate::config::{Delivery, Role, Stream};
use crate::gaps::clock::GapClock;
use crate::invocation::Invocation;
use crate::model::problem::Result;
use crate::model::time::{Rfc3339, Span, Time};
use crate::store::{Batch, Query, bit, sql};

/// The conversations whose ids start with one prefix, and the rules that they follow.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Stream"))]
#[serde(rename_all = "camelCase")]
pub struct StreamView {
    pub name: String,
    /// Empty for `default`, which has every conversation that no other stream takes.
    prefix: String,
    /// `held`: its handler is taken to be down, and is probed. `paused`: an operator holds it.
    pub state: StreamState,
    /// Stored messages above their cursors.
    pub backlog: i64,
    /// The age of the oldest of them; 0 when none.
    pub oldest_waiting_ms: Span,
    /// Turns in flight.
    pub running: i64,
    pub delivery: Destination,
    /// When its handler's outage began, while it lasts.
    held_since: Option<Rfc3339>,
    /// The handler's last answer in that outage.
    last_error: Option<String>,
    /// The bad settings that stop it, if there are any.
    fault: Option<String>,
    /// The settings in force, by their names in camelCase. It has no secret and no URL.
    settings: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum StreamState {
    Active,
    Held,
    Paused,
}

/// Where messages go next. `rust` and `javascript` are handlers in the same Worker.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    Webhook,
    Binding,
    Rust,
    JavaScript,
    Pull,
    Queue,
}

/// What D1 has on the streams, besides their conversations. A stream may be in neither map.
#[derive(Deserialize)]
pub struct Conditions {
    streams: BTreeMap<String, Condition>,
    pub clocks: BTreeMap<String, GapClock>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    #[serde(deserialize_with = "bit")]
    paused: bool,
    held_since: Option<Time>,
    last_error: Option<String>,
}

/// The default stream comes first.
pub async fn list(invocation: &Invocation) -> Result<Vec<StreamView>> {
    let read = async |there: &Invocation| {
        let mut batch = Batch::default();
        let conditions = batch.add(Conditions::query());
        let (counts, rows) = Counts::take(there, Figure::phases(), None, batch).await?;
        Ok((rows.one::<Conditions>(&conditions)?, counts))
    };
    let (conditions, counts) =
        sum(answers(invocation, read).await, |all, (conditions, counts)| {
            all.0.absorb(conditions);
            all.1.absorb(counts);
        })?;
    Ok(conditions.views(invocation, &counts))
}

impl Destination {
    pub fn of(role: Role, delivery: Delivery) -> Self {
        match delivery {
            _ if role == Role::Producer => Self::Queue,
            Delivery::Webhook => Self::Webhook,
            Delivery::Binding => Self::Binding,
            Delivery::Rust => Self::Rust,
            Delivery::JavaScript => Self::JavaScript,
            Delivery::Pull => Self::Pull,
        }
    }
}

impl Conditions {
    pub fn query() -> Query {
        sql!(stream_conditions)
    }

    /// Adds another database's. A stream is shown as paused, or as held, if it is so in any.
    pub(super) fn absorb(&mut self, other: Self) {
        for (name, theirs) in other.streams {
            let own = self.streams.entry(name).or_default();
            own.paused |= theirs.paused;
            if theirs.held_since > own.held_since {
                (own.held_since, own.last_error) = (theirs.held_since, theirs.last_error);
            }
        }
    }

    pub fn state(&self, stream: &Stream, now: Time) -> StreamState {
        if self.streams.get(&stream.name).is_some_and(|it| it.paused) {
            StreamState::Paused
        } else if self.outage(stream, now).is_some() {
            StreamState::Held
        } else {
            StreamState::Active
        }
    }

    fn outage(&self, stream: &Stream, now: Time) -> Option<&Condition> {
        self.streams.get(&stream.name).filter(|it| stream.handler.is_held(it.held_since, now))
    }

    pub(super) fn views(&self, invocation: &Invocation, counts: &Counts) -> Vec<StreamView> {
        let view = |stream: &Stream| {
            let (name, outage) = (Some(&*stream.name), self.outage(stream, counts.now));
            let busy = counts.in_states(&State::BUSY, name);
            StreamView {
                name: stream.name.clone(),
                prefix: stream.prefix.clone(),
                state: self.state(stream, counts.now),
                backlog: busy.messages,
                oldest_waiting_ms: busy.oldest_age(counts.now),
                running: counts.in_states(&[State::Running], name).count,
                delivery: Destination::of(invocation.settings.role, stream.handler.delivery),
                held_since: outage.and_then(|it| it.held_since).map(Rfc3339),
                last_error: outage.and_then(|it| it.last_error.clone()),
                fault: stream.check().err().map(|problem| problem.detail.clone()),
                settings: stream.in_force.clone(),
            }
        };
        invocation.settings.streams.iter().map(|stream| view(stream)).collect()
    }
}
