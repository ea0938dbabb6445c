//! The envelope: one shape, over HTTP and on the queue.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::body::Body;
use super::fields::{Field, Fields};
use super::ids::{ConversationId, Seq, check_name};
use super::order::Order;
use super::problem::{Code, Problem, Result};
use super::{documents, limits};

/// The field that marks the product's own traffic on the queue.
pub const RESERVED: &str = "$inorder";

/// Joins an `Idempotency-Key` header to a message's place in its request. No user's key holds it.
const PLACE_SEPARATOR: char = '\u{1f}';

const STAMPING_FIELDS: [&str; 5] =
    ["idempotencyKey", "expectedSeq", "lockToken", "parentSeq", "deliver"];

#[rustfmt::skip]
const FIELDS: [&str; 11] = [
    "conversationId", "body", "seq", "startSeq",
    "idempotencyKey", "expectedSeq", "lockToken", "parentSeq", "deliver",
    // On the queue only.
    "headSeq", RESERVED,
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub conversation: ConversationId,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    /// A message that is to be stamped here.
    Unstamped(Unstamped),
    /// A message that its producer has stamped.
    Stamped(Stamped),
    /// Word from a producer that it has issued this seq.
    Head { seq: Seq, start: Option<Seq> },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unstamped {
    pub body: Body,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_seq: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_seq: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliver: Option<bool>,
    /// A known key is a duplicate whatever its body, as for an event in its sender's own shape.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_known_by_key: bool,
    /// Set in a stream with `orderBy`, where it also has a `key`. No such message goes to the dispatcher.
    #[serde(skip)]
    pub order: Option<Order>,
    /// It has been held, and its window has ended.
    #[serde(skip)]
    pub is_released: bool,
}

impl Unstamped {
    /// An event in its sender's own shape.
    pub fn event(body: Body, key: Option<String>) -> Self {
        Self { body, key, is_known_by_key: true, ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamped {
    pub body: Body,
    pub seq: Seq,
    pub start: Option<Seq>,
    /// Only a producer Worker sends one, under [`RESERVED`].
    pub parent_seq: Option<Seq>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Http,
    Queue,
    /// A reject that an operator sends again, in either form.
    Reject,
}

impl Envelope {
    pub fn parse(json: &RawValue, source: Source) -> Result<Self> {
        let fields = Fields::of(json).ok_or_else(|| not_an_object(json))?;
        let known = if source == Source::Http { &FIELDS[..9] } else { &FIELDS };
        fields.allow_only(known, || "Your own data belongs inside `body`.".into())?;

        let conversation = fields.required("conversationId", Field::conversation)?;
        let body = fields.optional("body", Field::body)?;
        let start = fields.optional("startSeq", Field::seq)?;
        let seq = fields.optional("seq", Field::seq)?;
        let content = match (seq, fields.optional("headSeq", Field::seq)?) {
            (Some(seq), None) => {
                refuse_stamping_fields(&fields, "seq")?;
                let parent_seq = relayed_parent(&fields, seq)?;
                Content::Stamped(Stamped { body: body.unwrap_or_default(), seq, start, parent_seq })
            }
            (None, Some(seq)) if body.is_none() => {
                refuse_stamping_fields(&fields, "headSeq")?;
                Content::Head { seq, start }
            }
            (_, Some(_)) => {
                let rule = "goes in an envelope of its own, with no `seq` and no `body`";
                return Err(Problem::invalid("headSeq", rule));
            }
            (None, None) if source == Source::Queue => {
                let rule = "is required on the queue, which keeps no order; number the message, \
                            or append it over HTTP to have it stamped";
                return Err(Problem::invalid("seq", rule));
            }
            (None, None) if start.is_some() => {
                let rule = "goes only with `seq`; stamping here starts at 1, so remove it";
                return Err(Problem::invalid("startSeq", rule));
            }
            (None, None) => Content::Unstamped(Unstamped {
                body: body.unwrap_or_default(),
                key: fields.optional("idempotencyKey", |key| check_key(key.name()?))?,
                expected_seq: fields.optional("expectedSeq", Field::seq)?,
                lock_token: fields.optional("lockToken", Field::string)?,
                parent_seq: fields.optional("parentSeq", Field::seq)?,
                deliver: fields.optional("deliver", Field::boolean)?,
                ..Unstamped::default()
            }),
        };
        Ok(Self { conversation, content })
    }

    pub fn unstamped(&self) -> Option<&Unstamped> {
        match &self.content {
            Content::Unstamped(message) => Some(message),
            _ => None,
        }
    }

    /// Sorts the events of a stream with `orderBy`, and leaves all others as they came.
    pub fn sort_key(&self) -> Option<&str> {
        self.unstamped()?.order.as_ref().map(|order| order.sort.as_str())
    }

    /// Whether appending it twice stores it once.
    pub fn is_idempotent(&self) -> bool {
        self.unstamped().is_none_or(|message| message.key.is_some())
    }

    /// Roughly what it takes in memory or as a parameter.
    pub fn size(&self) -> usize {
        let content = match &self.content {
            Content::Unstamped(Unstamped { body, key, lock_token, .. }) => {
                body.as_str().len() + key.iter().chain(lock_token).map(String::len).sum::<usize>()
            }
            Content::Stamped(message) => message.body.as_str().len(),
            Content::Head { .. } => 0,
        };
        content + self.conversation.as_str().len() + 64
    }
}

/// Reads `{"messages": […]}`, a bare array or JSON Lines.
pub fn parse_batch(text: &str) -> Result<Vec<Envelope>> {
    let mut items = documents::split(text)?;
    match items[..] {
        [] => {
            return Err(documents::unreadable("The request is empty. Send an array of envelopes."));
        }
        [only] => items = unwrap_batch(only)?,
        _ => {}
    }
    check_batch_length(items.len())?;
    let parse = |(index, json)| {
        Envelope::parse(json, Source::Http).map_err(|problem| problem.at_index(Some(index)))
    };
    items.into_iter().enumerate().map(parse).collect()
}

pub fn check_batch_length(count: usize) -> Result<()> {
    let max = limits::BATCH_ENVELOPES;
    if count > max {
        let detail = format!("The batch has {count} envelopes, and the limit is {max}. Split it.");
        return Err(Problem::new(Code::TooLarge, detail));
    }
    Ok(())
}

fn unwrap_batch(document: &RawValue) -> Result<Vec<&RawValue>> {
    let is_wrapper = |fields: &Fields| fields.has("messages") && !fields.has("conversationId");
    let Some(wrapper) = Fields::of(document).filter(is_wrapper) else {
        return Ok(documents::elements(document).unwrap_or_else(|| vec![document]));
    };
    wrapper.allow_only(&["messages"], || "Put it on each envelope in `messages`.".into())?;
    wrapper.required("messages", |messages| {
        documents::elements(messages.json)
            .ok_or_else(|| Problem::invalid("messages", "must be an array of envelopes"))
    })
}

/// Applies an `Idempotency-Key` header. The first message of each conversation takes the key
/// itself, as if it had been a field; the others take it with their place added.
pub fn cover_with_key(envelopes: &mut [Envelope], header: &str) -> Result<()> {
    check_name("Idempotency-Key", header, limits::KEY_BYTES)?;
    let mut places = std::collections::BTreeMap::new();
    for Envelope { conversation, content } in envelopes {
        if let Content::Unstamped(Unstamped { key: key @ None, .. }) = content {
            let place = places.entry(conversation.clone()).or_insert(0);
            *key = Some(match *place {
                0 => header.into(),
                _ => format!("{header}{PLACE_SEPARATOR}{place}"),
            });
            *place += 1;
        }
    }
    Ok(())
}

/// The header that `key` was made from, unless it is the first of its conversation.
pub fn covering_key(key: &str) -> Option<&str> {
    key.split_once(PLACE_SEPARATOR).map(|(header, _)| header)
}

pub fn check_key(key: String) -> Result<String> {
    check_name("idempotencyKey", &key, limits::KEY_BYTES).map(|()| key)
}

fn refuse_stamping_fields(fields: &Fields, own: &str) -> Result<()> {
    for name in STAMPING_FIELDS {
        if fields.get(name)?.is_some() {
            let rule = format!("is for messages stamped here; remove it or `{own}`");
            return Err(Problem::invalid(name, &rule));
        }
    }
    Ok(())
}

fn relayed_parent(fields: &Fields, seq: Seq) -> Result<Option<Seq>> {
    let parent = fields.optional(RESERVED, |reserved| {
        Fields::of(reserved.json)
            .ok_or_else(|| Problem::invalid(RESERVED, "is reserved; remove it"))?
            .optional("parentSeq", |parent| parent.integer(0..=seq.0 - 1))
    })?;
    Ok(parent.flatten().map(Seq))
}

fn not_an_object(json: &RawValue) -> Problem {
    let hint = match json.get().bytes().next() {
        Some(b'[') => " This is an array; over HTTP, a list of them goes to /v1/messages/batch.",
        Some(b'"') => " This is a string; was it turned into JSON twice?",
        _ => "",
    };
    let detail = format!("An envelope is a JSON object with `conversationId` and `body`.{hint}");
    Problem::new(Code::InvalidField, detail)
}
