//! What `emit` writes: a row that commits with its source's cursor, in its source's database. The
//! dispatcher appends it when its time has come: see `consumer/releasing.rs`.

use serde::Serialize;

use super::shapes;
use crate::config::Ordering;
use crate::host::Emitted;
use crate::invocation::Invocation;
use crate::model::envelope::{Content, Unstamped};
use crate::model::{Body, ConversationId, Envelope, Problem, Result, Span, Time, Urgency, limits};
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
        let (conversation, key) =
            (stream.conversation(&emitted.key)?, format!("emit {}", invocation.nonce()));
        let body = Body::new("event", &emitted.event)?;
        // An event that its stream cannot order fails its source now, while that can still be mended.
        if stream.ordering.is_by_value() && stream.is_sound() {
            let content = Content::Unstamped(Unstamped::event(body.clone(), Some(key.clone())));
            let envelope = Envelope { conversation: conversation.clone(), content };
            shapes::with_order(invocation, envelope, invocation.now() + delay)?;
        }
        Ok(Self { source: source.clone(), conversation, key, body, delay })
    }
}

pub(super) fn write(batch: &mut Batch, follow_ups: &[FollowUp], now: Time) {
    batch.add_for_each(follow_ups, |follow_ups| sql!(follow_ups_keep, follow_ups, now));
}

pub(super) fn urgency(follow_ups: &[FollowUp]) -> Urgency {
    follow_ups.iter().map(|it| Urgency::within(it.delay)).min().unwrap_or(Urgency::Never)
}
