//! From a queue message to its envelopes, each with what a reject would have to keep.

use std::fmt;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::waiting;
use crate::config::Stream;
use crate::invocation::Invocation;
use crate::log::shapes;
use crate::model::envelope::{Content, Source};
use crate::model::fields::same_name;
use crate::model::{
    Code, ConversationId, Envelope, Field, Fields, Problem, Result, Seq, documents, excerpt, to_raw,
};
use crate::outbox::queue::{Notice, NoticeContent};

/// More values than this cannot all be envelopes: 128,000 bytes over the 28 of the shortest one.
/// Keeping such a message as one reject stops it from becoming 64,000.
const MAX_ENVELOPES: usize = 5_000;
/// Likewise, over the 8 bytes of `{"k":1},`.
const MAX_EVENTS: usize = 16_000;
/// Of one message's bad values that name no conversation, so many are rejects of their own. The
/// rest share one.
const NAMELESS_REJECTS: usize = 10;

pub enum Payload {
    /// Text or bytes, or a structured value as JSON with every number exact.
    Bytes(Vec<u8>),
    /// A structured value as JSON, in which any number beyond 2^53 has been rounded.
    Rounded(String),
    /// A structured value that cannot be read: why not, and as much of it as can be shown.
    NotJson { reason: String, rendering: String },
}

pub(super) enum Decoded {
    Notice(NoticeContent),
    Items(Vec<Item>),
}

pub(super) struct Item {
    /// The same at each delivery.
    pub source: String,
    /// The stream whose event it is. An envelope has none.
    pub stream: Option<Rc<Stream>>,
    /// The queue has offered it so often that it had better wait in D1 than be handed back again.
    pub is_tired: bool,
    pub envelope: Result<Envelope>,
    /// Its conversation and seq. They are found even in a bad value where possible, so that erasing
    /// reaches its reject.
    pub identity: Option<(ConversationId, Option<Seq>)>,
    pub encoding: Encoding,
    pub payload: String,
    pub is_rounded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Json,
    Text,
    Base64,
}

/// How the values in one queue message are read.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub invocation: &'a Invocation,
    /// The stream whose events they are. Without one they are envelopes.
    pub stream: Option<&'a Rc<Stream>>,
    pub is_rounded: bool,
}

impl Item {
    pub fn conversation(&self) -> Option<&ConversationId> {
        self.identity.as_ref().map(|(id, _)| id)
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.envelope.as_ref().err()
    }
}

impl<'a> Reader<'a> {
    /// A reader for each stream that reads `queue`, or only for the stream `only` if that is one of them.
    /// If none does, there is one for envelopes.
    pub fn all_of(
        invocation: &'a Invocation,
        queue: &'a str,
        only: Option<&str>,
        is_rounded: bool,
    ) -> Vec<Self> {
        let mut streams: Vec<_> = invocation.settings.streams.reading(queue).map(Some).collect();
        if let Some(&named) = streams.iter().find(|it| it.map(|it| it.name.as_str()) == only) {
            streams = vec![named];
        }
        streams.extend(streams.is_empty().then_some(None));
        streams.into_iter().map(|stream| Self { invocation, stream, is_rounded }).collect()
    }

    pub fn decode(self, message_id: &str, payload: &Payload) -> Decoded {
        let bytes = match payload {
            Payload::Bytes(bytes) => bytes,
            Payload::Rounded(json) => json.as_bytes(),
            Payload::NotJson { reason, rendering } => {
                let reason = excerpt(reason, 300);
                let detail = format!("The message is not JSON: {reason}. Send plain JSON values.");
                let (problem, bytes) = (documents::unreadable(detail), rendering.as_bytes());
                return Decoded::Items(vec![self.unreadable(message_id.into(), problem, bytes)]);
            }
        };
        let text = documents::decode(bytes);
        // Serde would also read an array of one envelope as a notice.
        let object = text.as_deref().ok().filter(|text| text.starts_with('{'));
        if let Some(Ok(Notice { content })) = object.map(serde_json::from_str) {
            return Decoded::Notice(content);
        }

        let bytes = text.as_deref().map_or(bytes, str::as_bytes);
        let items = match text.as_deref().map_err(Clone::clone).and_then(|it| self.values(it)) {
            Ok(values) => self.within_bounds(values.len()).map(|()| {
                let item = |(index, json)| self.item(format!("{message_id}/{index}"), json);
                values.into_iter().enumerate().map(item).collect()
            }),
            Err(problem) => documents::lines(bytes).ok_or(problem).and_then(|lines| {
                self.within_bounds(lines.len())?;
                let item = |(index, line)| self.line(format!("{message_id}/{index}"), line);
                Ok(lines.into_iter().enumerate().map(item).collect())
            }),
        };
        let items = match items {
            Ok(items) => gather_nameless(items),
            Err(problem) => vec![self.unreadable(message_id.into(), problem, bytes)],
        };
        match items.iter().all(|item| item.envelope.is_err()) && waiting::is_in_doubt(self) {
            true => Decoded::Items(vec![self.waiting(message_id, bytes)]),
            false => Decoded::Items(items),
        }
    }

    /// The whole message, kept for when it can be read.
    fn waiting(self, message_id: &str, bytes: &[u8]) -> Item {
        let detail = "Its stream has a bad setting. It is stored by itself once that is corrected.";
        let problem = Problem::new(Code::Misconfigured, detail);
        let mut item = self.unreadable(waiting::source(message_id), problem, bytes);
        if serde_json::from_str::<&RawValue>(&item.payload).is_ok()
            && item.encoding == Encoding::Text
        {
            item.encoding = Encoding::Json;
        }
        Item { is_rounded: self.is_rounded, ..item }
    }

    /// The values in `text`, which is one, an array of them or JSON Lines.
    pub fn values(self, text: &str) -> Result<Vec<&RawValue>> {
        if let Some(stream) = self.stream {
            return shapes::events(stream, text);
        }
        documents::list(text, "The message is empty. Send an envelope.")
    }

    /// `id` dedupes an event that has neither a seq nor an id of its own.
    pub fn envelope(self, json: &RawValue, id: &str) -> Result<Envelope> {
        let Some(stream) = self.stream else { return Envelope::parse(json, Source::Queue) };
        shapes::Located::new(self.invocation, stream, json)?
            .rounded(self.is_rounded)
            .envelope(Some(id))
    }

    fn within_bounds(self, values: usize) -> Result<()> {
        let (max, what) =
            self.stream.map_or((MAX_ENVELOPES, "envelopes"), |_| (MAX_EVENTS, "events"));
        if values > max {
            return Err(documents::unreadable(format!(
                "The message is a long list of values that are not {what}. Put it in the body of \
                 one."
            )));
        }
        Ok(())
    }

    fn item(self, source: String, json: &RawValue) -> Item {
        let envelope = self.envelope(json, &source);
        let identity = match &envelope {
            Ok(Envelope { conversation, content: Content::Stamped(message) }) => {
                Some((conversation.clone(), Some(message.seq)))
            }
            Ok(Envelope { conversation, .. }) => Some((conversation.clone(), None)),
            Err(_) => self.identify(json.get()),
        };
        let (payload, is_rounded) = (json.get().into(), self.is_rounded);
        let (stream, encoding) = (self.stream.cloned(), Encoding::Json);
        Item { source, stream, is_tired: false, envelope, identity, encoding, payload, is_rounded }
    }

    fn line(self, source: String, line: &[u8]) -> Item {
        let item = documents::decode(line).and_then(|text| match documents::split(&text)?[..] {
            [json] => Ok(self.item(source.clone(), json)),
            _ => Err(documents::unreadable("A line of JSON Lines holds one value. Correct it.")),
        });
        item.unwrap_or_else(|problem| self.unreadable(source, problem, line))
    }

    fn unreadable(self, source: String, problem: Problem, bytes: &[u8]) -> Item {
        let (encoding, payload) = match documents::decode(bytes) {
            Ok(text) => (Encoding::Text, text.into_owned()),
            Err(_) => (Encoding::Base64, STANDARD.encode(bytes)),
        };
        let identity = self.identify(&String::from_utf8_lossy(bytes));
        let (stream, envelope) = (self.stream.cloned(), Err(problem));
        Item {
            source,
            stream,
            is_tired: false,
            envelope,
            identity,
            encoding,
            payload,
            is_rounded: false,
        }
    }

    fn identify(self, text: &str) -> Option<(ConversationId, Option<Seq>)> {
        let Some(stream) = self.stream else {
            let named = identifying_fields(text);
            let fields = Fields::of(&named)?;
            let seq = fields.optional("seq", Field::seq).ok().flatten();
            return Some((fields.required("conversationId", Field::conversation).ok()?, seq));
        };
        shapes::identify(self.invocation, stream, serde_json::from_str(text).ok()?)
    }
}

/// The `conversationId` and `seq` of an object, as far as it can be read: it may break off.
fn identifying_fields(text: &str) -> Box<RawValue> {
    struct Collect<'a, 'de>(&'a mut std::collections::BTreeMap<String, &'de RawValue>);

    impl<'de> Visitor<'de> for Collect<'_, 'de> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some((name, json)) = map.next_entry::<String, _>()? {
                if same_name(&name, "conversationId") || same_name(&name, "seq") {
                    self.0.insert(name, json);
                }
            }
            Ok(())
        }
    }

    let mut found = Default::default();
    serde_json::Deserializer::from_str(text).deserialize_map(Collect(&mut found)).ok();
    to_raw(&found)
}

/// Keeps one message such as `[1,1,…]` from becoming thousands of rejects.
fn gather_nameless(mut items: Vec<Item>) -> Vec<Item> {
    let mut nameless = 0;
    let is_surplus = |item: &mut Item| {
        nameless += usize::from(item.identity.is_none());
        item.identity.is_none() && nameless > NAMELESS_REJECTS
    };
    let surplus: Vec<_> = items.extract_if(.., is_surplus).collect();
    let Some(first) = surplus.first() else { return items };

    let payloads: Vec<_> = surplus.iter().map(|item| item.payload.as_str()).collect();
    let (encoding, payload) = match surplus.iter().all(|item| item.encoding == Encoding::Json) {
        true => (Encoding::Json, format!("[{}]", payloads.join(","))),
        false => (Encoding::Text, payloads.join("\n")),
    };
    let problem = first.problem();
    let detail = format!(
        "{} more values in the same queue message were refused. The first: {}",
        surplus.len(),
        problem.map_or("", |problem| &problem.detail)
    );
    let envelope = Err(Problem::new(problem.map_or(Code::InvalidJson, |it| it.code), detail));
    items.extend(surplus.into_iter().next().map(|first| Item {
        envelope,
        encoding,
        payload,
        ..first
    }));
    items
}
