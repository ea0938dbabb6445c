//! What the consumer cannot accept is kept, with its payload and the reason.

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use super::decode::Encoding;
use super::decode::Item;
use crate::config::Level;
use crate::invocation::Invocation;
use crate::log::{self, Appended};
use crate::model::documents;
use crate::model::envelope::{Envelope, Source};
use crate::model::ids::ConversationId;
use crate::model::problem::{Code, Problem, Result};
use crate::model::time::Time;
use crate::store::{Batch, sql};

#[derive(Serialize)]
pub(super) struct NewReject<'a> {
    source: &'a str,
    conversation: Option<ConversationId>,
    code: Code,
    message: String,
    encoding: Encoding,
    payload: &'a str,
}

#[derive(Deserialize)]
struct Kept {
    encoding: Encoding,
    payload: String,
}

impl<'a> NewReject<'a> {
    pub fn new(item: &'a Item, problem: &Problem) -> Self {
        Self {
            source: &item.source,
            conversation: item.conversation(),
            code: problem.code,
            message: problem.detail.clone(),
            encoding: item.encoding,
            payload: &item.payload,
        }
    }
}

pub(super) fn keep(batch: &mut Batch, rejects: &[NewReject], now: Time) {
    batch.add_for_each(rejects, |rejects| sql!(rejects_alert, rejects, now));
    batch.add_for_each(rejects, |rejects| sql!(rejects_keep, rejects, now));
}

pub(super) fn log(invocation: &Invocation, rejects: &[NewReject]) {
    if let Some(NewReject { code, conversation, .. }) = rejects.first() {
        let fields =
            json!({ "count": rejects.len(), "code": code, "conversationId": conversation });
        invocation.log(Level::Warn, "rejected", fields);
    }
}

/// Appends the reject's payload, or `corrected` in its place. The reject goes in the same
/// transaction, and stays if this is refused too.
pub async fn retry(
    invocation: &Invocation,
    id: i64,
    corrected: Option<Envelope>,
) -> Result<Appended> {
    let kept: Kept = invocation.first(sql!(reject_read, id)).await?.ok_or_else(not_found)?;
    let envelope = corrected.map_or_else(|| kept.envelope(), Ok)?;
    let remove = |batch: &mut Batch, _: &[_]| {
        batch.add(sql!(reject_guard, id));
        batch.add(sql!(reject_delete, id));
    };
    Ok(log::append(invocation, &[envelope], &remove).await?)
}

pub async fn delete(invocation: &Invocation, id: i64) -> Result<()> {
    let deleted = invocation.first::<bool>(sql!(reject_delete, id)).await?;
    deleted.map(drop).ok_or_else(not_found)
}

impl Kept {
    fn envelope(&self) -> Result<Envelope> {
        let json =
            serde_json::from_str(&self.payload).ok().filter(|_| self.encoding == Encoding::Json);
        let json = json.ok_or_else(|| {
            documents::unreadable("This payload is not JSON. Retry with a corrected `envelope`.")
        })?;
        Envelope::parse(json, Source::Queue)
    }
}

fn not_found() -> Problem {
    Problem::not_found("reject")
}
