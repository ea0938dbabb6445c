//! Waiting for a reply, and cancelling a turn, from Rust.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::Error;
use super::library::Inorder;
use crate::delivery::link;
use crate::invocation::Invocation;
use crate::model::{ConversationId, Problem, Seq, Span, limits, to_json};
use crate::turns::cancel::Seen;
use crate::{placement, store};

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
#[derive(Clone, Debug)]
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
        let reply = async {
            let (home, id) = self.find(conversation_id).await?;
            let seq = i64::try_from(seq).map_or(Seq(limits::MAX_SEQ), Seq);
            let wait = wait.as_millis().try_into().map_or(Span::MAX, Span);
            let turn = link::reply(&home, &id, seq, wait).await?;
            Ok(store::parse(&to_json(&turn))?)
        };
        reply.await.map_err(Error::new)
    }

    /// Gives up the conversation's current turn unless it has committed, and drops its handler's
    /// future. With `drop_backlog`, the messages that wait behind it are given up too. The next turn
    /// is told in [`skipped`](crate::Turn::skipped).
    pub async fn cancel(
        &self,
        conversation_id: &str,
        drop_backlog: bool,
    ) -> Result<Cancelled, Error> {
        let (home, id) = self.find(conversation_id).await.map_err(Error::new)?;
        let cancelled =
            link::cancel(&home, &id, drop_backlog, &Seen::default()).await.map_err(Error::new)?;
        Ok(Cancelled {
            turn_id: cancelled.turn_id.map(|id| id.to_string()),
            dropped: cancelled.dropped.unsigned_abs(),
        })
    }

    /// Gives the conversation's database too.
    pub(super) async fn find(
        &self,
        conversation_id: &str,
    ) -> Result<(Invocation, ConversationId), Problem> {
        let id = ConversationId::new(conversation_id)?;
        Ok((placement::home_of(&self.invocation, &id).await?, id))
    }
}
