//! What an append needs to know of the database before it can be judged.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::invocation::Invocation;
use crate::model::body::Body;
use crate::model::envelope::{Content, Envelope};
use crate::model::ids::{ConversationId, Seq};
use crate::model::time::Time;
use crate::placement::Record;
use crate::store::{Batch, StoreError, bit, sql};

#[derive(Default)]
pub struct Facts {
    pub(super) conversations: BTreeMap<ConversationId, ConversationFacts>,
    pub(super) messages: Vec<MessageFacts>,
    pub(super) database: usize,
    /// `None` if nothing was read.
    pub(super) record: Option<Record>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ConversationFacts {
    pub id: ConversationId,
    pub stamping: Option<Stamping>,
    pub deliver: Option<bool>,
    pub start: Seq,
    #[serde(deserialize_with = "bit")]
    pub start_is_open: bool,
    #[serde(deserialize_with = "bit")]
    pub seeks_start: bool,
    pub head: Seq,
    pub cursor: Seq,
    pub erased_through: Seq,
    pub lock: Option<LiveLock>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stamping {
    Here,
    Producer,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LiveLock {
    pub token: String,
    pub expires_at: Time,
}

#[derive(Deserialize)]
pub(super) struct MessageFacts {
    pub id: ConversationId,
    pub key: Option<String>,
    pub seq: Seq,
    pub stored: Stored,
}

#[derive(Deserialize)]
pub(super) enum Stored {
    Body(Body),
    /// A body too long to equal the one in hand.
    Different,
    Erased,
    /// No message, in the range of a gap.
    Skipped,
}

#[derive(Serialize)]
struct Wanted<'a> {
    id: &'a ConversationId,
    seq: Option<Seq>,
    key: Option<&'a str>,
    bytes: usize,
}

impl Facts {
    /// The first try reads nothing, if `envelopes` are plain enough for the guard alone to check.
    pub async fn for_try<'a>(
        invocation: &Invocation,
        envelopes: impl Iterator<Item = &'a Envelope> + Clone,
        tries: usize,
    ) -> Result<Self, StoreError> {
        let is_plain = |envelope: &Envelope| {
            envelope.unstamped().is_some_and(|message| {
                message.expected_seq.is_none()
                    && message.lock_token.is_none()
                    && message.parent_seq.is_none()
                    && message.deliver.is_none()
            })
        };
        if tries == 0 && envelopes.clone().all(is_plain) {
            return Ok(Self { database: invocation.database, ..Self::default() });
        }
        Self::read(invocation, envelopes).await
    }

    pub async fn read<'a>(
        invocation: &Invocation,
        envelopes: impl IntoIterator<Item = &'a Envelope>,
    ) -> Result<Self, StoreError> {
        let (mut ids, mut wanted) = (BTreeSet::new(), BTreeMap::new());
        for Envelope { conversation: id, content } in envelopes {
            ids.insert(id);
            let (seq, key, body) = match content {
                Content::Stamped(message) => (Some(message.seq), None, &message.body),
                Content::Unstamped(message) if message.key.is_some() => {
                    (None, message.key.as_deref(), &message.body)
                }
                _ => continue,
            };
            let item = wanted.entry((id, seq, key)).or_insert(Wanted { id, seq, key, bytes: 0 });
            item.bytes = item.bytes.max(body.as_str().len());
        }

        let mut batch = Batch::default();
        let now = invocation.now();
        let conversations = batch
            .add_for_each(ids, |conversations| sql!(facts_of_conversations, conversations, now));
        let messages =
            batch.add_for_each(wanted.values(), |wanted| sql!(facts_of_messages, wanted));
        let record = (!batch.statements.is_empty()).then(|| batch.add(Record::query()));
        let rows = invocation.run(batch).await?;
        let conversations = rows.all::<ConversationFacts>(&conversations)?;
        Ok(Self {
            conversations: conversations.into_iter().map(|it| (it.id.clone(), it)).collect(),
            messages: rows.all(&messages)?,
            database: invocation.database,
            record: record.map(|slot| rows.one(&slot)).transpose()?,
        })
    }

    pub(super) fn of(&self, id: &ConversationId) -> ConversationFacts {
        self.conversations.get(id).cloned().unwrap_or_else(|| ConversationFacts {
            id: id.clone(),
            stamping: None,
            deliver: None,
            start: Seq(1),
            start_is_open: true,
            seeks_start: false,
            head: Seq(0),
            cursor: Seq(0),
            erased_through: Seq(-1),
            lock: None,
        })
    }
}
