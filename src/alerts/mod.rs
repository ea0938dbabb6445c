//! Alerts. Each is raised in the same batch as the change that causes it.

pub mod bulk;
pub mod chat;
pub mod posting;
pub mod rejects;
pub mod telling;
pub mod unstored;
pub mod views;

use serde::{Deserialize, Serialize};

use crate::model::{ConversationId, Seq, Time};
use crate::store::{Batch, sql};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    Gap,
    Late,
    TurnFailed,
    Reject,
    Backlog,
    Canary,
    Storage,
    Stale,
    Outage,
    Parked,
    Numbering,
}

/// `text` holds no body and no handler's error: it goes to chat, and erasing does not reach it.
#[derive(Debug, Serialize)]
pub struct NewAlert {
    pub kind: AlertKind,
    pub conversation: Option<ConversationId>,
    pub text: String,
    /// Only where there is no conversation to tell it from.
    pub stream: Option<String>,
    pub seq: Option<Seq>,
    pub turn_id: Option<String>,
    pub gap_id: Option<String>,
}

impl NewAlert {
    pub fn new(kind: AlertKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            conversation: None,
            stream: None,
            seq: None,
            turn_id: None,
            gap_id: None,
        }
    }

    /// `news` continues a sentence that starts with the conversation's name.
    pub fn about(conversation: &ConversationId, kind: AlertKind, news: &str) -> Self {
        let text = format!("Conversation \"{conversation}\" {news}");
        Self { conversation: Some(conversation.clone()), ..Self::new(kind, text) }
    }
}

pub fn raise<'a>(batch: &mut Batch, alerts: impl IntoIterator<Item = &'a NewAlert>, now: Time) {
    batch.add_for_each(alerts, |alerts| sql!(raise_alerts, now, alerts));
}
