//! The backlog alert: some message of a stream has waited longer than `BACKLOG_ALERT`.
//!
//! No index orders conversations by their oldest message, and reading all that wait would make a
//! sweep cost as much as there is stuck. So a sweep looks at those that have been longest in each
//! phase. Only if there are more, and none of those is overdue, does it now and then read them all.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::alerts::{AlertKind, NewAlert};
use crate::config::Stream;
use crate::invocation::Invocation;
use crate::model::{ConversationId, Result, Span, Time, limits, to_json};
use crate::store::{Query, bit, sql};
use crate::turns::gate::Gate;

/// Conversations of one phase that a sweep looks at. The streams share them.
const GLANCE: usize = 200;
/// Reading all of a stream is put off, so that it averages this many conversations a sweep.
const READ_PER_SWEEP: i64 = 1_000;

/// An alert that nobody has acknowledged speaks for its stream this long.
const REPEAT_AFTER: Span = Span::days(1);

/// What is known of each stream. One with nothing to remember has no entry.
pub(super) type Backlogs = BTreeMap<String, Backlog>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Backlog {
    /// Set while the alert lasts: a conversation that shows it to. That one is looked at first.
    overdue: Option<ConversationId>,
    /// The conversation that the last alert named, and the arrival up to which that alert covers messages.
    told: Option<(ConversationId, Time)>,
    /// The earliest time at which all may be read again.
    read_all_at: Option<Time>,
}

/// What was seen of one stream.
#[derive(Deserialize)]
pub(super) struct Seen {
    stream: String,
    #[serde(deserialize_with = "bit")]
    is_paused: bool,
    held_since: Option<Time>,
    resumed_at: Option<Time>,
    /// For each phase, and for the overdue conversation: how many, and the one that waited longest.
    groups: Vec<(i64, Option<Time>, Option<ConversationId>)>,
}

pub(super) fn query(invocation: &Invocation) -> Query {
    let streams = &invocation.settings.streams;
    let names: Vec<_> =
        streams.iter().filter_map(|it| it.backlog_alert.and(Some(&it.name))).collect();
    sql!(backlogs_seen, streams = to_json(&names), limit = glance(invocation))
}

pub(super) fn is_alerted(backlogs: &Backlogs) -> bool {
    backlogs.values().any(|backlog| backlog.overdue.is_some())
}

/// Returns what is then known, and an alert for each stream whose backlog has just begun.
pub(super) async fn judge(
    invocation: &Invocation,
    known: &Backlogs,
    seen: Vec<Seen>,
) -> Result<(Backlogs, Vec<NewAlert>)> {
    let (mut backlogs, mut alerts) = (Backlogs::new(), Vec::new());
    for seen in seen {
        let stream = invocation.settings.streams.named(&seen.stream)?;
        let mut backlog = known.get(&stream.name).cloned().unwrap_or_default();
        alerts.extend(backlog.update(invocation, stream, seen).await?);
        if backlog != Backlog::default() {
            backlogs.insert(stream.name.clone(), backlog);
        }
    }
    Ok((backlogs, alerts))
}

impl Backlog {
    async fn update(
        &mut self,
        invocation: &Invocation,
        stream: &Stream,
        seen: Seen,
    ) -> Result<Option<NewAlert>> {
        let (now, patience) = (invocation.now(), stream.backlog_alert.unwrap_or_default());
        // A stream that is held or paused is expected to have one, and needs time to catch up.
        let gate = Gate::of(stream, seen.is_paused, seen.held_since, now);
        if matches!(gate, Gate::Paused | Gate::HandlerDown)
            || seen.resumed_at.is_some_and(|at| now < at + patience)
        {
            return Ok(None);
        }
        let is_overdue = |(since, _): &(Time, _)| now - *since > patience;
        let mut oldest = seen.oldest().filter(is_overdue);
        let has_more = seen.groups.iter().any(|(count, ..)| *count >= glance(invocation) as i64);
        if !has_more {
            self.read_all_at = None;
        } else if oldest.is_none() {
            if self.read_all_at.is_some_and(|at| now < at) {
                return Ok(None);
            }
            let query =
                sql!(backlogs_seen, streams = to_json(&[&stream.name]), limit = limits::MAX_SEQ);
            let all = invocation.first(query).await?.unwrap_or(seen);
            let count: i64 = all.groups.iter().map(|(count, ..)| count).sum();
            let sweeps = 1 + count / READ_PER_SWEEP;
            self.read_all_at =
                Some(now + invocation.settings.sweep_interval.min(patience) * sweeps);
            oldest = all.oldest().filter(is_overdue);
        }

        let was_alerted = self.overdue.is_some();
        self.overdue = oldest.as_ref().map(|(_, id)| id.clone());
        let news = match (oldest, &self.told) {
            (None, _) => {
                self.told = None;
                None
            }
            // One key that stays stuck must not hide those that get stuck after it.
            (Some(_), Some((named, told_through))) => {
                let (since, limit) = (now - REPEAT_AFTER, glance(invocation));
                let query = sql!(
                    backlog_untold,
                    stream = &stream.name,
                    named,
                    told_through = *told_through,
                    since,
                    limit
                );
                invocation.first(query).await?.filter(is_overdue)
            }
            (Some((_, id)), None) if was_alerted => {
                self.told = Some((id, now - patience));
                None
            }
            (oldest, None) => oldest,
        };
        Ok(news.map(|(since, id)| {
            self.told = Some((id.clone(), now - patience));
            let news = format!("has had a message waiting for {}.", now - since);
            NewAlert::about(&id, AlertKind::Backlog, &news)
        }))
    }
}

impl Seen {
    fn oldest(&self) -> Option<(Time, ConversationId)> {
        self.groups.iter().filter_map(|(_, since, id)| since.zip(id.clone())).min()
    }
}

fn glance(invocation: &Invocation) -> usize {
    (GLANCE / invocation.settings.streams.iter().count()).max(10)
}
