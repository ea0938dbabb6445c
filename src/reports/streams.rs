//! Streams: the state of each, its backlog, and the settings in force.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::conversations::State;
use super::counts::{Counts, Figure};
use super::rebuilds::{Rebuild, RebuildRow};
use super::{answers, sum};
use crate::config::{Delivery, Ordering, Role, Stream};
use crate::gaps::clock::GapClock;
use crate::invocation::Invocation;
use crate::model::{Result, Rfc3339, Span, Time, to_json};
use crate::store::page::prefix_bounds;
use crate::store::{Batch, Query, bit, sql};
use crate::turns::gate::Gate;

/// Held and delayed events are counted this far in each database.
const MOST_COUNTED: i64 = 10_000;

/// The conversations whose ids start with one prefix, and the rules that they follow.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Stream"))]
#[serde(rename_all = "camelCase")]
pub struct StreamView {
    pub name: String,
    /// Empty for `default`, which has every conversation that no other stream takes.
    prefix: String,
    pub state: Gate,
    /// Stored messages above their cursors.
    pub backlog: i64,
    /// The age of the oldest of them; 0 when none.
    pub oldest_waiting_ms: Span,
    /// Turns in flight.
    pub running: i64,
    /// Turns that wait for another attempt.
    retrying: i64,
    pub delivery: Destination,
    /// Whether its handler is `apply`.
    applies: bool,
    /// Whether it has `reset`.
    can_rebuild: bool,
    /// `counter`: it has `seq`. `value`: it has `orderBy`. `arrival`: it has neither.
    #[cfg_attr(test, schemars(extend("enum" = ["counter", "value", "arrival"])))]
    ordered_by: &'static str,
    /// Events that wait out their reorder window, counted up to 10,000 in each database.
    held_events: i64,
    /// Events that were emitted to it with a `delay`, counted likewise.
    delayed_events: i64,
    /// Emitted events that are due, and about to join it.
    emitted_events: i64,
    /// Events that `orderBy` gave the same value as the one before. They kept their order of arrival.
    ties: i64,
    rebuild: Option<Rebuild>,
    /// When its handler's outage began, while it lasts.
    held_since: Option<Rfc3339>,
    /// The kind of the handler's last failure in that outage, or else the error of a turn that is retrying.
    last_error: Option<String>,
    /// The bad settings that stop it, if there are any.
    fault: Option<String>,
    /// The settings in force, by their names in camelCase. It has no secret and no URL.
    settings: BTreeMap<String, Value>,
}

/// What one database has of a stream besides its conversations, or several together.
#[derive(Default, Deserialize)]
struct Extras {
    held: i64,
    delayed: i64,
    emitted: i64,
    ties: i64,
    rebuild: Option<RebuildRow>,
    retry_error: Option<String>,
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
    let streams = &invocation.settings.streams;
    let ranges = streams
        .iter()
        .map(|it| (&it.name, prefix_bounds(&it.prefix)))
        .map(|(name, (from, to))| (name, from, to));
    let (ranges, prefixes) = (&to_json(&Vec::from_iter(ranges)), &streams.prefixes());
    let read = async |there: &Invocation| {
        let mut batch = Batch::default();
        let conditions = batch.add(Conditions::query());
        let extras = batch.add(sql!(
            stream_extras,
            streams = ranges,
            prefixes,
            most = MOST_COUNTED,
            now = there.now()
        ));
        let (counts, rows) = Counts::take(there, Figure::phases(), None, batch).await?;
        Ok((rows.one::<Conditions>(&conditions)?, counts, rows.all::<Extras>(&extras)?))
    };
    let (conditions, counts, extras) =
        sum(answers(invocation, read).await, |all, (conditions, counts, extras)| {
            all.0.absorb(conditions);
            all.1.absorb(counts);
            all.2.iter_mut().zip(extras).for_each(|(all, one)| all.absorb(one));
        })?;
    let views = conditions.views(invocation, &counts).into_iter().zip(streams.iter()).zip(extras);
    Ok(views.map(|((view, stream), extras)| extras.complete(view, stream)).collect())
}

impl Extras {
    fn absorb(&mut self, other: Self) {
        self.held += other.held;
        self.delayed += other.delayed;
        self.emitted += other.emitted;
        self.ties += other.ties;
        self.rebuild = self.rebuild.take().into_iter().chain(other.rebuild).reduce(RebuildRow::and);
        self.retry_error = self.retry_error.take().or(other.retry_error);
    }

    fn complete(self, view: StreamView, stream: &Stream) -> StreamView {
        StreamView {
            held_events: self.held,
            delayed_events: self.delayed,
            emitted_events: self.emitted,
            ties: self.ties,
            rebuild: self.rebuild.map(|it| it.shown(stream)),
            last_error: view.last_error.or(self.retry_error),
            ..view
        }
    }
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

    pub fn state(&self, stream: &Stream, now: Time) -> Gate {
        let own = self.streams.get(&stream.name);
        Gate::of(stream, own.is_some_and(|it| it.paused), own.and_then(|it| it.held_since), now)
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
                retrying: counts.in_states(&[State::Retrying], name).count,
                applies: stream.code.applies,
                can_rebuild: stream.code.resets,
                ordered_by: match stream.ordering {
                    Ordering::Counter => "counter",
                    Ordering::Value { .. } => "value",
                    Ordering::Arrival => "arrival",
                },
                held_events: 0,
                delayed_events: 0,
                emitted_events: 0,
                ties: 0,
                rebuild: None,
                held_since: outage.and_then(|it| it.held_since).map(Rfc3339),
                last_error: outage.and_then(|it| it.last_error.clone()),
                fault: stream.check().err().map(|problem| problem.detail.clone()),
                settings: stream.in_force.clone(),
            }
        };
        invocation.settings.streams.iter().map(|stream| view(stream)).collect()
    }
}
