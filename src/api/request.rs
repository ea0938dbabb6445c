//! Reading a request: its id, its query and its content.

use std::borrow::Cow;
use std::cell::Cell;

use percent_encoding::percent_decode_str;

use super::auth::Access;
use super::incoming::Incoming;
use crate::invocation::Invocation;
use crate::memory::{Room, Unread};
use crate::model::fields::{self, Fields, same_name};
use crate::model::ids::{ConversationId, Scoped, Seq};
use crate::model::problem::{Code, Problem, Result};
use crate::model::{documents, limits};
use crate::store::page::{Order, Paging};

pub struct Request<'a> {
    pub invocation: &'a Invocation,
    pub incoming: &'a dyn Incoming,
    pub access: Access,
    pub id: &'a str,
    pub query: &'a str,
    /// The room in memory that its content takes, until it is answered.
    pub room: Cell<Option<Room>>,
}

impl Request<'_> {
    pub fn conversation(&self) -> Result<ConversationId> {
        let id = percent_decode_str(self.id).decode_utf8();
        let id =
            id.map_err(|_| Problem::invalid("conversationId", "must be percent-encoded UTF-8"))?;
        ConversationId::new(&id)
    }

    /// The id of a turn or a gap; `what` says which.
    pub fn scoped_id<const PREFIX: char>(&self, what: &str) -> Result<Scoped<PREFIX>> {
        Scoped::parse(self.id).ok_or_else(|| Problem::not_found(what))
    }

    /// The id of a reject or an alert; `what` says which.
    pub fn numeric_id(&self, what: &str) -> Result<i64> {
        self.id.parse().map_err(|_| Problem::not_found(what))
    }

    /// The content, whatever its type is said to be.
    pub async fn text(&self) -> Result<String> {
        let Invocation { host, isolate, .. } = self.invocation;
        let read = isolate.requests.read(&**host, self.incoming.content()).await;
        let (bytes, room) = read.map_err(|unread| match unread {
            Unread::Broken => {
                documents::unreadable("The request broke off before its end. Send it again.")
            }
            Unread::NoRoom => Problem::overloaded(),
            Unread::TooLong => {
                let detail =
                    format!("The request is over {} bytes. Split it.", limits::REQUEST_BYTES);
                Problem::new(Code::TooLarge, detail)
            }
        })?;
        self.room.set(Some(room));
        documents::decode(&bytes).map(Cow::into_owned)
    }

    /// Reads a JSON object that has only the `known` fields. No content is an empty object.
    pub async fn fields<T>(
        &self,
        known: &[&str],
        read: impl FnOnce(Fields) -> Result<T>,
    ) -> Result<T> {
        read(parse_fields(&self.text().await?, known)?)
    }

    /// An empty parameter is absent, as forms and templates send it.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        let (_, value) =
            pairs.find(|(written, value)| same_name(written, name) && !value.is_empty())?;
        Some(value.into_owned())
    }

    pub fn seq(&self, name: &str) -> Result<Option<Seq>> {
        let read = |text: String| fields::integer(name, &text, -1..=limits::MAX_SEQ).map(Seq);
        self.parameter(name).map(read).transpose()
    }

    pub fn choice<T: Copy>(&self, name: &str, options: &[(&str, T)]) -> Result<Option<T>> {
        self.parameter(name).map(|text| choose(name, &text, options)).transpose()
    }

    /// A parameter that must be one of `words`.
    pub fn word(&self, name: &str, words: &[&'static str]) -> Result<Option<&'static str>> {
        self.choice(name, &words.iter().map(|&word| (word, word)).collect::<Vec<_>>())
    }

    pub fn order(&self, default: Order) -> Result<Order> {
        let options = [("oldest", Order::Oldest), ("newest", Order::Newest)];
        Ok(self.choice("order", &options)?.unwrap_or(default))
    }

    pub fn paging(&self) -> Result<Paging> {
        let limit = |text: String| fields::integer("limit", &text, 1..=limits::PAGE_MAX);
        Ok(Paging {
            limit: self.parameter("limit").map_or(Ok(limits::PAGE_DEFAULT), limit)?,
            cursor: self.parameter("cursor"),
        })
    }
}

fn parse_fields<'a>(text: &'a str, known: &[&str]) -> Result<Fields<'a>> {
    let Some(json) = documents::at_most_one(text)?.filter(|json| json.get() != "null") else {
        return Ok(Fields::default());
    };
    let takes = || format!("This route takes a JSON object with `{}`.", known.join("`, `"));
    let fields = Fields::of(json).ok_or_else(|| Problem::new(Code::InvalidField, takes()))?;
    fields.allow_only(known, takes)?;
    Ok(fields)
}

pub fn choose<T: Copy>(name: &str, text: &str, options: &[(&str, T)]) -> Result<T> {
    let chosen = options.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    chosen.map(|&(_, value)| value).ok_or_else(|| {
        let words: Vec<_> = options.iter().map(|&(word, _)| word).collect();
        Problem::invalid(name, &format!("must be one of {}", words.join(", ")))
    })
}
