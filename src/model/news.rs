//! What a Worker tells the dispatcher after it has written to D1, or has failed to.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::ids::ConversationId;
use super::tally::Tally;
use super::time::{Span, Time};

/// Each field may be absent: during a deploy, old and new code exchange this.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct News {
    pub tally: Tally,
    /// When the canary that has just come back was sent.
    pub canary: Option<Time>,
    /// The names of the streams that may have new work.
    pub streams: BTreeSet<String>,
    /// A conversation whose turn may have ended, so that its call is aborted and whoever waits for
    /// its reply is told.
    pub changed: Option<ConversationId>,
    /// The consumer has handed messages back, and the queue offers the last of them again then.
    pub put_off_until: Option<Time>,
    /// When the oldest message was sent that the queue has just delivered, or says that it holds.
    pub oldest_queued: Option<Time>,
    /// The stream's own queue that the batch came on. If its own figures say that it is far behind,
    /// also when its oldest message was sent.
    pub queue: Option<(String, Option<Time>)>,
    pub urgency: Urgency,
    /// A write was refused because the database is full.
    pub is_full: bool,
    /// An operator has started a rebuild.
    pub has_rebuild: bool,
}

/// How soon the dispatcher has to look for work. The most urgent sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Urgency {
    #[default]
    Now,
    /// Something waits for a deadline, which is no nearer than this.
    Within(Span),
    /// The write has finished with all that it brought.
    Never,
}

impl Urgency {
    /// A dispatcher that looks this much later still finds each deadline in good time, and one call
    /// to it serves all the writes until then.
    pub const SOON: Self = Self::Within(Span(500));

    /// For a deadline that is `span` away.
    pub fn within(span: Span) -> Self {
        span.nonzero().map_or(Self::Now, Self::Within).min(Self::SOON)
    }
}

/// What a Worker remembers having told one dispatcher.
#[derive(Default)]
pub struct Told {
    /// When it will next look for work.
    looks_at: Time,
    /// The queues that it takes to be far behind.
    behind: BTreeSet<String>,
}

impl Told {
    /// Whether the dispatcher has to be called with `news`. If so, it is taken to have been.
    pub fn needs(&mut self, news: &News, now: Time) -> bool {
        let has_queue_changed = match &news.queue {
            Some((queue, Some(_))) => self.behind.insert(queue.clone()),
            Some((queue, None)) => self.behind.remove(queue),
            None => false,
        };
        let needs_a_look = match news.urgency {
            Urgency::Now => true,
            Urgency::Within(span) if now < self.looks_at && self.looks_at <= now + span => false,
            Urgency::Within(span) => {
                self.looks_at = now + span;
                true
            }
            Urgency::Never => false,
        };
        needs_a_look || has_queue_changed || !news.tally.is_empty() || news.canary.is_some()
    }
}

impl News {
    /// For a writer to add to.
    pub fn nothing() -> Self {
        Self { urgency: Urgency::Never, ..Self::default() }
    }

    pub fn hurry(&mut self, urgency: Urgency) {
        self.urgency = self.urgency.min(urgency);
    }

    pub fn about(changed: &ConversationId) -> Self {
        Self { changed: Some(changed.clone()), ..Self::default() }
    }
}

impl From<Tally> for News {
    fn from(tally: Tally) -> Self {
        Self { tally, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_call_serves_all_the_writes_until_the_dispatcher_looks() {
        let (mut told, soon) =
            (Told::default(), News { urgency: Urgency::SOON, ..News::default() });
        let calls = [1_000, 1_200, 1_499, 1_500].map(|now| told.needs(&soon, Time(now)));
        assert_eq!(calls, [true, false, false, true]);
        let sooner = News { urgency: Urgency::within(Span(50)), ..News::default() };
        assert!(told.needs(&sooner, Time(1_600)));
    }

    #[test]
    fn a_finished_write_is_told_of_only_when_its_queue_falls_behind_or_catches_up() {
        let mut told = Told::default();
        let calls = [None, Some(Time(1)), Some(Time(2)), None, None].map(|oldest| {
            told.needs(&News { queue: Some(("q".into(), oldest)), ..News::nothing() }, Time(9))
        });
        assert_eq!(calls, [false, true, false, true, false]);
    }
}
