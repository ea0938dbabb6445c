//! What a Worker tells the dispatcher after it has written to D1, or has failed to.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::ids::ConversationId;
use super::tally::Tally;
use super::time::Time;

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
    /// A write was refused because the database is full.
    pub is_full: bool,
}

impl News {
    pub fn about(changed: &ConversationId) -> Self {
        Self { changed: Some(changed.clone()), ..Self::default() }
    }
}

impl From<Tally> for News {
    fn from(tally: Tally) -> Self {
        Self { tally, ..Self::default() }
    }
}
