//! Raising an alert, in the same batch as the change that causes it.

use serde::{Deserialize, Serialize};

use super::{Batch, sql};
use crate::model::ids::ConversationId;
use crate::model::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    Gap,
    Late,
    TurnFailed,
    Reject,
    Backlog,
    Canary,
    Storage,
}

/// `text` holds no body and no handler's error: it goes to chat, and erasing does not reach it.
#[derive(Debug, Serialize)]
pub struct NewAlert {
    pub kind: AlertKind,
    pub conversation: Option<ConversationId>,
    pub text: String,
}

impl NewAlert {
    /// `news` continues a sentence that starts with the conversation's name.
    pub fn about(conversation: &ConversationId, kind: AlertKind, news: &str) -> Self {
        let text = format!("Conversation \"{conversation}\" {news}");
        Self { kind, conversation: Some(conversation.clone()), text }
    }
}

pub fn raise<'a>(batch: &mut Batch, alerts: impl IntoIterator<Item = &'a NewAlert>, now: Time) {
    batch.add_for_each(sql!("raise_alerts").bind("now", now), "alerts", alerts);
}
