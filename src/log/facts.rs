//! What an append needs to know of the database before it can be judged.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::order::Mark;
use super::starts::{self, Starts};
use super::{Sender, room};
use crate::config::{Ordering, StartSeq, Stream};
use crate::invocation::Invocation;
use crate::model::envelope::{Content, Stamped};
use crate::model::{Body, ConversationId, Envelope, Seq, Time, limits};
use crate::placement::Record;
use crate::store::{Batch, Slot, StoreError, bit, sql};

/// So many stored events at most, of this size at most, are read to be applied behind those that a
/// write brings. Turns apply the rest.
const WAITING_READ: (usize, usize) = (500, 4_000);

#[derive(Default)]
pub struct Facts {
    pub(super) conversations: BTreeMap<ConversationId, ConversationFacts>,
    pub(super) messages: Vec<MessageFacts>,
    /// Where a stream has `apply`: stored events that may now be next, and the streams that are paused.
    pub(super) waiting: Vec<(ConversationId, Seq, Body)>,
    pub(super) paused_streams: Vec<String>,
    pub(super) starts: Starts,
    /// Nothing was read: one event is taken to be next in its key, and the guard checks that.
    pub(super) is_guess: bool,
    pub(super) database: usize,
    /// `None` if nothing was read.
    pub(super) record: Option<Record>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ConversationFacts {
    pub id: ConversationId,
    /// -1 for a conversation that is not there.
    pub version: i64,
    /// Whether no turn and no pause stands in the way of `apply`.
    #[serde(deserialize_with = "bit")]
    pub is_free: bool,
    /// Whether nothing of it has been delivered or erased.
    #[serde(deserialize_with = "bit")]
    pub is_untouched: bool,
    pub mark: Option<Mark>,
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
    /// Seqs far above the head, which an erase has taken away.
    pub erased_wild: Vec<Seq>,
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
    /// It waits for its window to end, and has no seq yet.
    Held,
    /// No message, in the range of a gap.
    Skipped,
}

#[derive(Serialize)]
struct LookUp<'a> {
    id: &'a ConversationId,
    seq: Option<Seq>,
    key: Option<&'a str>,
    bytes: usize,
}

impl Facts {
    /// The first try reads nothing, if `envelopes` are plain enough for the guard alone to check.
    pub async fn for_try<'a>(
        invocation: &Invocation,
        sender: Sender,
        envelopes: impl Iterator<Item = &'a Envelope> + Clone,
        tries: usize,
    ) -> Result<Self, StoreError> {
        let is_plain = |envelope: &Envelope| {
            let stream = invocation.settings.streams.of(&envelope.conversation);
            !stream.is_written_directly()
                && envelope.unstamped().is_some_and(|message| {
                    message.expected_seq.is_none()
                        && message.lock_token.is_none()
                        && message.parent_seq.is_none()
                        && message.deliver.is_none()
                })
        };
        let unread = Self { database: invocation.database, ..Self::default() };
        let bytes = envelopes.clone().map(Envelope::size).sum();
        if tries > 0 || bytes > 0 && room::may_be_short(invocation, bytes) {
            return Self::read(invocation, sender, envelopes).await;
        }
        if envelopes.clone().all(is_plain) {
            return Ok(unread);
        }
        let lone = envelopes.clone().next().filter(|_| envelopes.clone().nth(1).is_none());
        match lone.and_then(|envelope| Self::guess(invocation, envelope)) {
            Some(guess) => Ok(guess),
            None => Self::read(invocation, sender, envelopes).await,
        }
    }

    /// An event that comes alone is most often the next of its key.
    fn guess(
        invocation: &Invocation,
        Envelope { conversation: id, content }: &Envelope,
    ) -> Option<Self> {
        let stream = invocation.settings.streams.of(id);
        let Content::Stamped(message) = content else { return None };
        let start = match stream.start_seq {
            StartSeq::Zero => Seq(0),
            StartSeq::One => Seq(1),
            StartSeq::Lowest => return None,
        };
        let is_usual = stream.ordering == Ordering::Counter
            && !stream.code.finds_start
            && message.start.is_none();
        if !is_usual || !(start.0..limits::IMPLAUSIBLE_SEQ).contains(&message.seq.0) {
            return None;
        }
        let mut facts = Self { database: invocation.database, is_guess: true, ..Self::default() };
        if message.seq > start {
            let (head, stamping) = (message.seq - 1, Some(Stamping::Producer));
            let state = ConversationFacts {
                stamping,
                start,
                head,
                cursor: head,
                start_is_open: false,
                is_untouched: false,
                ..facts.of(id)
            };
            facts.conversations.insert(id.clone(), state);
        }
        Some(facts)
    }

    /// Fails with [`StoreError::Full`] at the storage limit.
    pub async fn read<'a>(
        invocation: &Invocation,
        sender: Sender,
        envelopes: impl Iterator<Item = &'a Envelope> + Clone,
    ) -> Result<Self, StoreError> {
        let stream_of = |id| -> &Stream { invocation.settings.streams.of(id) };
        let (mut ids, mut wanted) = (BTreeSet::new(), BTreeMap::new());
        for Envelope { conversation: id, content } in envelopes.clone() {
            ids.insert(id);
            let (seq, key, body) = match content {
                Content::Stamped(message) => (Some(message.seq), None, &message.body),
                Content::Unstamped(message) if message.key.is_some() => {
                    (None, message.key.as_deref(), &message.body)
                }
                _ => continue,
            };
            let item = wanted.entry((id, seq, key)).or_insert(LookUp { id, seq, key, bytes: 0 });
            item.bytes = item.bytes.max(body.as_str().len());
        }

        let mut batch = Batch::default();
        let now = invocation.now();
        let applies = ids.iter().any(|id| stream_of(id).code.applies);
        let orders = ids.iter().any(|id| stream_of(id).ordering.is_by_value());
        let conversations = batch.add_for_each(ids, |conversations| {
            sql!(facts_of_conversations, conversations, now, applies, orders)
        });
        let held = batch.add_for_each(
            envelopes.clone().filter_map(|it| may_be_set_aside(it, sender)),
            |wanted| sql!(facts_of_held, wanted),
        );
        let brought =
            seqs_brought(envelopes.clone().filter(|it| stream_of(&it.conversation).code.applies));
        let (most, bytes) = WAITING_READ;
        let waiting =
            batch.add_for_each(brought, |brought| sql!(facts_of_waiting, brought, most, bytes));
        let paused_streams =
            if applies { batch.add(sql!(paused_streams)) } else { Slot::default() };
        let messages =
            batch.add_for_each(wanted.values(), |wanted| sql!(facts_of_messages, wanted));
        let record = (!batch.statements.is_empty()).then(|| batch.add(Record::query()));
        let rows = invocation.run(batch).await?;
        let bytes = envelopes.clone().map(Envelope::size).sum();
        if bytes > 0 && sender != Sender::Inorder && !room::has_room_for(invocation, bytes) {
            return Err(StoreError::Full);
        }

        let conversations = rows.all::<ConversationFacts>(&conversations)?;
        let mut facts = Self {
            conversations: conversations.into_iter().map(|it| (it.id.clone(), it)).collect(),
            // A stamped message comes last, so that it counts over a copy that is still held.
            messages: rows.all(&held)?.into_iter().chain(rows.all(&messages)?).collect(),
            waiting: rows.all(&waiting)?,
            paused_streams: rows.all(&paused_streams)?,
            database: invocation.database,
            record: record.map(|slot| rows.one(&slot)).transpose()?,
            ..Self::default()
        };
        let numbered = envelopes.filter(|it| it.unstamped().is_none()).map(|it| &it.conversation);
        let unseen =
            numbered.filter(|id| stream_of(id).code.finds_start && facts.of(id).stamping.is_none());
        facts.starts = starts::ask(invocation, unseen.collect()).await;
        Ok(facts)
    }

    pub(super) fn of(&self, id: &ConversationId) -> ConversationFacts {
        self.conversations.get(id).cloned().unwrap_or_else(|| ConversationFacts {
            id: id.clone(),
            version: -1,
            is_free: true,
            is_untouched: true,
            mark: None,
            stamping: None,
            deliver: None,
            start: Seq(1),
            start_is_open: true,
            seeks_start: false,
            head: Seq(0),
            cursor: Seq(0),
            erased_through: Seq(-1),
            erased_wild: Vec::new(),
            lock: None,
        })
    }
}

/// An event that may be held, or a follow-up that may have been erased, as the SQL part `is_held_event` takes it.
fn may_be_set_aside(envelope: &Envelope, sender: Sender) -> Option<(&ConversationId, &str, &str)> {
    let message = envelope.unstamped().filter(|message| !message.is_released)?;
    let sort = envelope.sort_key().or((sender == Sender::Inorder).then_some(""))?;
    Some((&envelope.conversation, sort, message.key.as_deref()?))
}

/// The lowest and the highest seq that `envelopes` bring to each conversation.
fn seqs_brought<'a>(
    envelopes: impl Iterator<Item = &'a Envelope>,
) -> BTreeMap<&'a ConversationId, (Seq, Seq)> {
    let mut brought = BTreeMap::new();
    for Envelope { conversation, content } in envelopes {
        if let &Content::Stamped(Stamped { seq, .. }) = content {
            let (lowest, highest) = brought.entry(conversation).or_insert((seq, seq));
            (*lowest, *highest) = (seq.min(*lowest), seq.max(*highest));
        }
    }
    brought
}
