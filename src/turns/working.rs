//! What a worker that holds a turn's token does: heartbeat, commit and settle.

use super::Outcome;
use crate::conversation::state::{Lease, TurnStatus};
use crate::conversation::{Change, change_turn};
use crate::invocation::Invocation;
use crate::model::{Body, News, Result, Span, Time, TurnId};

/// A worker's attempt at a turn. Each call also returns what the dispatcher must be told, if any.
pub struct Work<'a> {
    pub invocation: &'a Invocation,
    pub turn: &'a TurnId,
    pub token: &'a str,
}

impl Work<'_> {
    /// Returns when the lease now ends.
    pub async fn heartbeat(&self, length: Option<Span>) -> Result<(Time, Option<News>)> {
        self.apply(&|change, number, lease, now| {
            change.require_live(number, lease, now)?;
            change.extend(number, lease, length, now)
        })
        .await
    }

    pub async fn commit(&self, reply: Option<Body>) -> Result<(TurnStatus, Option<News>)> {
        self.status_after(&|change, number, lease, now| {
            change.commit(number, lease, reply.clone(), now)
        })
        .await
    }

    /// The status is `Void` if `SPLIT_AFTER` has replaced the turn.
    pub async fn settle(&self, outcome: &Outcome) -> Result<(TurnStatus, Option<News>)> {
        self.status_after(&|change, number, lease, now| {
            // A success counts even if it comes late, and a failure does not.
            if matches!(outcome, Outcome::Failed(_)) {
                change.require_live(number, lease, now)?;
            }
            change.settle(number, lease, outcome, now, self.invocation.host.random()).map(drop)
        })
        .await
    }

    async fn status_after(&self, rule: Rule<'_, ()>) -> Result<(TurnStatus, Option<News>)> {
        self.apply(&|change, number, lease, now| {
            rule(change, number, lease, now)?;
            Ok(change.turn(number)?.status)
        })
        .await
    }

    async fn apply<T>(&self, rule: Rule<'_, T>) -> Result<(T, Option<News>)> {
        let Self { invocation, turn, token } = *self;
        let with_lease = async |change: &mut Change| {
            let lease = change.lease_of(turn.number, token)?;
            let lease_end = change.lease_end();
            let output = rule(change, turn.number, lease, invocation.now())?;
            // A lease that only grew is no news: the dispatcher looks when the old one would end.
            Ok((output, lease_end.is_none() || change.lease_end() < lease_end))
        };
        let ((output, is_news), tally) = change_turn(invocation, turn, with_lease).await?;
        Ok((output, is_news.then(|| News { tally, ..News::about(&turn.conversation) })))
    }
}

/// Something that an attempt does, given its turn's number, its lease and the time.
type Rule<'a, T> = &'a dyn Fn(&mut Change, i64, Lease, Time) -> Result<T>;
