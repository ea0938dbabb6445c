//! From a queue message to its envelopes, each with what a reject would have to keep.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::model::documents;
use crate::model::envelope::{Envelope, Source};
use crate::model::fields::{Field, Fields};
use crate::model::ids::ConversationId;
use crate::model::problem::{Problem, Result};
use crate::outbox::queue::{Notice, NoticeContent};

/// More values than this cannot all be envelopes: 128,000 bytes over the 28 of the shortest one.
/// Keeping such a message as one reject stops it from becoming 64,000.
const MAX_ITEMS: usize = 5_000;

pub enum Payload {
    /// Text, bytes, or a structured value as JSON.
    Bytes(Vec<u8>),
    /// A structured value that JSON cannot hold: why not, and as much of it as can be shown.
    NotJson { reason: String, rendering: String },
}

pub(super) enum Decoded {
    Notice(NoticeContent),
    Items(Vec<Item>),
}

pub(super) struct Item {
    /// The same at each delivery.
    pub source: String,
    pub envelope: Result<Envelope>,
    pub encoding: Encoding,
    pub payload: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Json,
    Text,
    Base64,
}

pub(super) fn decode(message_id: &str, payload: Payload) -> Decoded {
    let refuse_whole = |problem: Problem, encoding, payload| {
        let (source, envelope) = (message_id.into(), Err(problem));
        Decoded::Items(vec![Item { source, envelope, encoding, payload }])
    };
    let bytes = match payload {
        Payload::Bytes(bytes) => bytes,
        Payload::NotJson { reason, rendering } => {
            let detail = format!("The message is not JSON: {reason}. Send plain JSON values.");
            return refuse_whole(documents::unreadable(detail), Encoding::Text, rendering);
        }
    };
    let text = match documents::decode(&bytes) {
        Ok(text) => text,
        Err(problem) => return refuse_whole(problem, Encoding::Base64, STANDARD.encode(&bytes)),
    };
    // Serde would also read an array of one envelope as a notice.
    if let Some(Ok(Notice { content })) = text.starts_with('{').then(|| serde_json::from_str(&text))
    {
        return Decoded::Notice(content);
    }
    match values(&text) {
        Err(problem) => refuse_whole(problem, Encoding::Text, text.into_owned()),
        Ok(values) => {
            let item = |(index, json): (usize, &RawValue)| Item {
                source: format!("{message_id}/{index}"),
                envelope: Envelope::parse(json, Source::Queue),
                encoding: Encoding::Json,
                payload: json.get().into(),
            };
            Decoded::Items(values.into_iter().enumerate().map(item).collect())
        }
    }
}

fn values(text: &str) -> Result<Vec<&RawValue>> {
    let values = match documents::split(text)? {
        none if none.is_empty() => {
            return Err(documents::unreadable("The message is empty. Send an envelope."));
        }
        one if one.len() == 1 => one.first().and_then(|it| documents::elements(it)).unwrap_or(one),
        lines => lines,
    };
    if values.len() > MAX_ITEMS {
        return Err(documents::unreadable(
            "The message is a long list of values that are not envelopes. Put it in `body`.",
        ));
    }
    Ok(values)
}

impl Item {
    /// Found even in a bad envelope where possible, so that erasing reaches its reject.
    pub fn conversation(&self) -> Option<ConversationId> {
        let json = serde_json::from_str(&self.payload).ok()?;
        Fields::of(json)?.required("conversationId", Field::conversation).ok()
    }
}
