//! Rejects as operators see them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::rejects::Encoding;
use crate::invocation::Invocation;
use crate::model::body::compact;
use crate::model::ids::{ConversationId, as_text};
use crate::model::problem::Result;
use crate::model::time::Rfc3339;
use crate::model::{limits, to_raw};
use crate::store::page::{Order, Page, Paging};
use crate::store::sql;

/// A payload nested deeper is shown as text, so that it cannot break a client's JSON parser.
const PAYLOAD_DEPTH: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reject {
    #[serde(serialize_with = "as_text")]
    id: i64,
    conversation_id: Option<ConversationId>,
    code: String,
    message: String,
    received_at: Rfc3339,
    payload_encoding: Encoding,
    payload: Box<RawValue>,
}

pub async fn rejects(invocation: &Invocation, order: Order, paging: &Paging) -> Result<Page> {
    let query =
        sql!(rejects_all, bytes = limits::ANSWER_BYTES, page = paging.window("rejects", order)?);
    let rejects: Vec<Reject> = invocation.all(query).await?;
    Ok(paging.page("rejects", rejects.into_iter().map(|reject| (reject.id, reject.shown()))))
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
