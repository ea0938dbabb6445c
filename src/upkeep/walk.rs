//! How fast retention walks through one stream's conversations.
//!
//! An index by age would cost a row written for each message, so retention looks at every
//! conversation in turn. It takes one page a sweep while it finds nothing, which keeps an idle
//! installation cheap. It hurries once something has expired elsewhere, and the pass has lasted a
//! tenth of the age that is kept. So nothing outstays its time by much more than a fifth.

use serde::{Deserialize, Serialize};

use crate::model::{Span, Time};
use crate::store::totals::minute_of;

/// A pass that is under way.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Walk {
    /// The last conversation that was looked at. Empty at the start of a pass.
    pub after: String,
    /// `RETENTION` and `FORGET_AFTER`. What was learnt under other settings does not hold.
    ages: [Option<Span>; 2],
    began_at: Time,
    /// When the first of what this pass has left in place expires.
    due_at: Option<Time>,
    /// `began_at` and `due_at` of the pass before, if there was one.
    previous: Option<(Time, Option<Time>)>,
}

impl Walk {
    /// Goes on from `stored`, or begins the first pass.
    pub fn resume(stored: Option<&Self>, ages: [Option<Span>; 2], now: Time) -> Self {
        let first =
            Self { after: String::new(), ages, began_at: now, due_at: None, previous: None };
        stored.filter(|walk| walk.ages == ages).cloned().unwrap_or(first)
    }

    /// `last_busy_minute` is the last in which anything was appended or applied.
    pub fn is_hurried(&self, now: Time, last_busy_minute: Option<i64>) -> bool {
        let age = self.ages.into_iter().flatten().min().unwrap_or(Span::MAX);
        let may_have_expired = self.previous.is_none_or(|(began_at, due_at)| {
            // What has come since then may be in a conversation that had been looked at already.
            let unseen = (last_busy_minute >= Some(minute_of(began_at))).then_some(began_at + age);
            [due_at, self.due_at, unseen].into_iter().flatten().any(|due| due <= now)
        });
        may_have_expired && now >= self.began_at + age / 10
    }

    pub fn note_due(&mut self, at: Time) {
        self.due_at = Some(self.due_at.map_or(at, |due| due.min(at)));
    }

    /// The pass that follows. There is nothing to remember of a stream that fits one page.
    pub fn next_pass(self, now: Time, is_small: bool) -> Option<Self> {
        let previous = Some((self.began_at, self.due_at));
        (!is_small).then(|| Self { previous, ..Self::resume(None, self.ages, now) })
    }
}
