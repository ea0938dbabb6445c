//! Waiting for a reply, and cancelling a turn, from Rust.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;
use wasm_bindgen::JsValue;

use super::error::Error;
use super::in_process::InProcess;
use super::library::Inorder;
use crate::api;
use crate::model::ids::ConversationId;
use crate::model::problem::{Details, Problem};

/// The turn that applied a message, or gave it up.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EndedTurn {
    /// The id that it was handled under.
    pub id: String,
    /// The seq of its first message.
    pub from_seq: u64,
    /// The seq of its last message.
    pub to_seq: u64,
    /// As in the HTTP API: `done` if it was applied.
    pub status: String,
    /// Why its last attempt failed, if one did.
    pub last_error: Option<String>,
    reply: Box<RawValue>,
}

impl EndedTurn {
    /// Reads the reply, if the turn has one.
    pub fn reply<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<Option<T>> {
        serde_json::from_str(self.reply.get())
    }
}

/// What a cancel gave up.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cancelled {
    /// `None` if there was no current turn, or it had committed.
    pub turn_id: Option<String>,
    /// How many waiting messages were dropped.
    pub dropped: u64,
}

impl Inorder {
    /// Gives the turn that applied or gave up `seq`, as soon as there is one, or `None` after
    /// `wait`, which is 25 s at most. It does not poll the database.
    ///
    /// ```no_run
    /// # use std::time::Duration;
    /// # async fn ask(inorder: inorder::Inorder) -> worker::Result<Option<String>> {
    /// let sent = inorder.append([inorder.envelope("chat", "ada", "Hello")?]).await?.remove(0);
    /// let turn = inorder.reply(&sent.conversation_id, sent.seq, Duration::from_secs(20)).await?;
    /// # Ok(turn.map(|turn| turn.reply()).transpose()?.flatten())
    /// # }
    /// ```
    pub async fn reply(
        &self,
        conversation_id: &str,
        seq: u64,
        wait: Duration,
    ) -> Result<Option<EndedTurn>, Error> {
        let action = format!("reply?seq={seq}&waitMs={}", wait.as_millis());
        self.call("GET", conversation_id, &action, String::new()).await.map_err(Error::new)
    }

    /// Gives up the conversation's current turn unless it has committed, and drops its handler's
    /// future. With `drop_backlog`, the messages that wait behind it are given up too. The next turn
    /// is told in [`skipped`](crate::Turn::skipped).
    pub async fn cancel(
        &self,
        conversation_id: &str,
        drop_backlog: bool,
    ) -> Result<Cancelled, Error> {
        let body = json!({ "dropBacklog": drop_backlog }).to_string();
        self.call("POST", conversation_id, "cancel", body).await.map_err(Error::new)
    }

    /// Goes through the route, so that there is one set of checks. An empty answer reads as `null`.
    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        conversation_id: &str,
        action: &str,
        body: String,
    ) -> Result<T, Problem> {
        let id = ConversationId::new(conversation_id)?;
        let id = utf8_percent_encode(id.as_str(), NON_ALPHANUMERIC);
        let target = format!("/v1/conversations/{id}/{action}");
        let request = InProcess { method: method.into(), target, body, signal: JsValue::UNDEFINED };
        let api::Response { status, body, .. } = api::handle(&self.invocation, &request).await;
        let unreadable = |error: serde_json::Error| Problem::unavailable(error.to_string());
        if status >= 300 {
            let refusal: Details = serde_json::from_str(&body).map_err(unreadable)?;
            return Err(Problem::new(refusal.code, refusal.detail));
        }
        serde_json::from_str(if body.is_empty() { "null" } else { &body }).map_err(unreadable)
    }
}
