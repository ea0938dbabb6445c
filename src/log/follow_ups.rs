//! What `emit` writes: a row that commits with its source's cursor, in its source's database. The
//! dispatcher appends it when its time has come: see `consumer/releasing.rs`.

use serde::Serialize;

use crate::config::Ordering;
use crate::host::Emitted;
use crate::invocation::Invocation;
use crate::model::body::Body;
use crate::model::ids::ConversationId;
use crate::model::limits;
use crate::model::news::Urgency;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Span, Time};
use crate::store::{Batch, sql};

#[derive(Serialize)]
pub struct FollowUp {
    source: ConversationId,
    conversation: ConversationId,
    /// Makes it safe to append again after a crash.
    key: String,
    body: Body,
    delay: Span,
}

impl FollowUp {
    pub(super) fn new(
        invocation: &Invocation,
        source: &ConversationId,
        emitted: &Emitted,
    ) -> Result<Self> {
        let stream = invocation.settings.streams.named(&emitted.stream)?;
        if stream.ordering == Ordering::Counter {
            return Err(Problem::wrong_state(format!(
                "The stream \"{}\" takes its sender's numbers, and an emitted event would use up one \
                 of them. Emit to a stream of its own, which has no `seq`.",
                stream.name
            )));
        }
        let delay = emitted.delay.as_deref().map_or(Ok(Span::ZERO), str::parse).ok();
        let delay = delay.filter(|&delay| delay <= limits::FOLLOW_UP_DELAY).ok_or_else(|| {
            Problem::invalid(
                "delay",
                "must be a duration with its unit, such as 30m, of a year at most",
            )
        })?;
        Ok(Self {
            source: source.clone(),
            conversation: stream.conversation(&emitted.key)?,
            key: format!("emit {}", invocation.nonce()),
            body: Body::new("event", &emitted.event)?,
            delay,
        })
    }
}

pub(super) fn write(batch: &mut Batch, follow_ups: &[FollowUp], now: Time) {
    batch.add_for_each(follow_ups, |follow_ups| sql!(follow_ups_keep, follow_ups, now));
}

pub(super) fn urgency(follow_ups: &[FollowUp]) -> Urgency {
    follow_ups.iter().map(|it| Urgency::within(it.delay)).min().unwrap_or(Urgency::Never)
}
