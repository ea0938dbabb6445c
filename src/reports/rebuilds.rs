//! How far each stream's latest rebuild has got.

use serde::{Deserialize, Serialize};

use crate::config::Stream;
use crate::model::{ConversationId, Rfc3339, Time};
use crate::upkeep::rebuild::{LeftAlone, MOST_LISTED};

/// What one database says of a rebuild, or several together.
#[derive(Deserialize)]
pub struct RebuildRow {
    only: Option<ConversationId>,
    started_at: Time,
    finished_at: Option<Time>,
    keys_rebuilt: i64,
    events_applied: i64,
    keys_left_alone: i64,
    left_alone: Vec<(ConversationId, LeftAlone)>,
}

/// A stream's latest rebuild.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Rebuild {
    #[cfg_attr(test, schemars(extend("enum" = ["running", "done"])))]
    state: &'static str,
    /// Null if it is for every key.
    key: Option<String>,
    started_at: Rfc3339,
    finished_at: Option<Rfc3339>,
    keys_rebuilt: i64,
    /// Their events, with any that still wait for their turn.
    events_applied: i64,
    keys_left_alone: i64,
    /// The first 100 of them.
    left_alone: Vec<KeyLeftAlone>,
}

/// A key that a rebuild has not touched.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct KeyLeftAlone {
    key: String,
    reason: LeftAlone,
}

impl RebuildRow {
    pub fn and(mut self, mut other: Self) -> Self {
        self.started_at = self.started_at.min(other.started_at);
        self.finished_at =
            self.finished_at.zip(other.finished_at).map(|(one, other)| one.max(other));
        self.keys_rebuilt += other.keys_rebuilt;
        self.events_applied += other.events_applied;
        self.keys_left_alone += other.keys_left_alone;
        self.left_alone.append(&mut other.left_alone);
        self
    }

    pub fn shown(self, stream: &Stream) -> Rebuild {
        let listed = |(id, reason): (_, _)| KeyLeftAlone { key: stream.key_of(&id).into(), reason };
        Rebuild {
            state: if self.finished_at.is_some() { "done" } else { "running" },
            key: self.only.map(|id| stream.key_of(&id).into()),
            started_at: Rfc3339(self.started_at),
            finished_at: self.finished_at.map(Rfc3339),
            keys_rebuilt: self.keys_rebuilt,
            events_applied: self.events_applied,
            keys_left_alone: self.keys_left_alone,
            left_alone: self.left_alone.into_iter().take(MOST_LISTED).map(listed).collect(),
        }
    }
}
