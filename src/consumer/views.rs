//! Rejects as operators see them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::rejects::Encoding;
use crate::invocation::Invocation;
use crate::model::body::compact;
use crate::model::ids::as_text;
use crate::model::{ConversationId, Problem, Result, Rfc3339, Time, to_raw};
use crate::placement::gather::{self, Numbered, NumberedPaging};
use crate::store::page::{Filter, Order, Page, Paging};
use crate::store::sql;

/// A payload nested deeper is shown as text, so that it cannot break a client's JSON parser.
const PAYLOAD_DEPTH: usize = 100;

/// A queue message that could not be accepted.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Reject {
    #[serde(serialize_with = "as_text")]
    #[cfg_attr(test, schemars(with = "String"))]
    id: i64,
    /// Its conversation, where the payload names one.
    conversation_id: Option<ConversationId>,
    stream: String,
    /// The code that an HTTP append would have been refused with.
    code: String,
    /// The cause and the remedy.
    message: String,
    received_at: Rfc3339,
    /// `json`: `payload` is the JSON value. `text` and `base64`: it is a string.
    payload_encoding: Encoding,
    /// What arrived.
    payload: Box<RawValue>,
}

pub async fn list(
    invocation: &Invocation,
    filter: &Filter,
    code: Option<&str>,
    order: Order,
    paging: &Paging,
) -> Result<Page<Reject>> {
    let paging = NumberedPaging::new(invocation, paging, "rejects", order)?;
    let (stream, prefixes) = (filter.stream_name(), &invocation.settings.streams.prefixes());
    let read = async |there: &Invocation| {
        let (page, bytes) = (paging.window(there), gather::bytes_each(there));
        let query = match &filter.conversation {
            Some(id) => sql!(rejects_of_conversation, id, code, stream, prefixes, page, bytes),
            None => sql!(rejects_listed, code, stream, prefixes, page, bytes),
        };
        Ok(there.all(query).await?)
    };
    // A reject is kept outside its conversation's home if that could not be reached.
    let parts = gather::all(invocation, read).await?;
    Ok(paging.page(parts, Reject::shown))
}

pub async fn one(invocation: &Invocation, id: i64) -> Result<Reject> {
    let query = sql!(reject_shown, id, prefixes = invocation.settings.streams.prefixes());
    invocation.first(query).await?.map(Reject::shown).ok_or_else(|| Problem::not_found("reject"))
}

impl Numbered for Reject {
    fn number(&self) -> i64 {
        self.id
    }

    fn made_at(&self) -> Time {
        self.received_at.0
    }
}

impl Reject {
    /// The payload is stored as text. One that is JSON is shown as the value itself.
    fn shown(mut self) -> Self {
        if self.payload_encoding == Encoding::Json {
            let text: String = serde_json::from_str(self.payload.get()).unwrap_or_default();
            let value = serde_json::from_str::<&RawValue>(&text).ok();
            match value.filter(|value| compact(value).1 <= PAYLOAD_DEPTH) {
                Some(value) => self.payload = to_raw(value),
                None => self.payload_encoding = Encoding::Text,
            }
        }
        self
    }
}
