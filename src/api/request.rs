//! Reading a request: its id, its query and its content.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::rc::Rc;

use percent_encoding::percent_decode_str;

use super::auth::Access;
use super::incoming::Incoming;
use super::input::{Input, Whole, input};
use crate::config::Stream;
use crate::invocation::Invocation;
use crate::memory::{FREE_BYTES, Room, Unread};
use crate::model::fields::same_name;
use crate::model::{
    Code, ConversationId, Fields, GapId, Problem, Result, TurnId, documents, limits, to_raw,
};
use crate::placement;
use crate::store::page::{Filter, Paging};

pub struct Request<'a> {
    /// As the request came in, on the first database.
    pub entry: &'a Invocation,
    /// On the database of what the path names, once that has been looked up.
    pub home: OnceCell<Invocation>,
    pub incoming: &'a dyn Incoming,
    pub access: Access,
    /// The id in the path, still percent-encoded.
    pub raw_id: &'a str,
    pub raw_query: &'a str,
    /// The room in memory that its content takes, until it is answered.
    pub room: Cell<Option<Room>>,
}

/// A request's content. `T` only tells the OpenAPI document what it should hold.
pub struct Content<T> {
    pub text: String,
    shape: PhantomData<T>,
}

input! {
    struct PageQuery {
        /// The most items on a page. A page also stops at 4 MB.
        "limit" limit: Whole<1, { limits::PAGE_MAX }> = Whole::<1, { limits::PAGE_MAX }>(limits::PAGE_DEFAULT),
        /// The previous page's `nextCursor`.
        "cursor" cursor: Option<String>,
    }

    struct FilterQuery {
        /// Only those of this stream.
        "stream" stream: Option<String>,
        /// Only those of this conversation.
        "conversationId" conversation: Option<ConversationId>,
    }
}

/// What a route's function can ask for. The route table lists these by name.
impl Request<'_> {
    /// From here on, [`Self::invocation`] works on the database that has it.
    pub async fn id<T: PathId>(&self) -> Result<T> {
        let id = T::read(self)?;
        let home = match id.place() {
            Place::Everywhere => return Ok(id),
            Place::With(conversation) => placement::home_of(self.entry, conversation).await?,
            Place::Numbered(number) => {
                self.numbering(number).ok_or_else(|| Problem::not_found(T::NOUN))?
            }
        };
        self.home.get_or_init(|| home);
        Ok(id)
    }

    /// An empty parameter is absent, as forms and templates send it. Unknown ones are ignored.
    pub async fn query<T: Input>(&self) -> Result<T> {
        T::read(&Fields::of(&self.query_as_json(T::NAMES)).unwrap_or_default())
    }

    pub async fn filter(&self) -> Result<Filter> {
        let FilterQuery { stream, conversation } = self.query().await?;
        self.narrowed_to(stream, conversation)
    }

    pub async fn page(&self) -> Result<Paging> {
        let PageQuery { limit: Whole(limit), cursor } = self.query().await?;
        Ok(Paging { limit, cursor })
    }

    /// A JSON object that has only the known fields. No content is an empty object.
    pub async fn body<T: Input>(&self) -> Result<T> {
        T::read(&parse_fields(&self.text().await?, T::NAMES)?)
    }

    /// Content that the route's function parses itself.
    pub async fn content<T>(&self) -> Result<Content<T>> {
        Ok(Content { text: self.text().await?, shape: PhantomData })
    }
}

impl Request<'_> {
    pub fn invocation(&self) -> &Invocation {
        self.home.get().unwrap_or(self.entry)
    }

    /// The database that gave a reject or an alert this number.
    pub fn numbering(&self, number: i64) -> Option<Invocation> {
        let database = placement::database_of(number);
        (database < self.entry.settings.databases.len()).then(|| self.entry.on(database))
    }

    /// Fails if there is no such stream.
    pub fn narrowed_to(
        &self,
        stream: Option<String>,
        conversation: Option<ConversationId>,
    ) -> Result<Filter> {
        let stream = stream.map(|name| self.entry.settings.streams.named(&name).cloned());
        Ok(Filter { stream: stream.transpose()?, conversation })
    }

    /// The content, whatever its type is said to be.
    async fn text(&self) -> Result<String> {
        let Invocation { host, isolate, .. } = self.entry;
        // A caller with no token must not be able to take the room that others need.
        let most = if self.access.is_anonymous() { FREE_BYTES } else { limits::REQUEST_BYTES };
        let read = isolate.requests.read(&**host, self.incoming.content(), most).await;
        let (bytes, room) = read.map_err(|unread| match unread {
            Unread::Broken => {
                documents::unreadable("The request broke off before its end. Send it again.")
            }
            Unread::NoRoom => Problem::overloaded(),
            Unread::TooLong => {
                Problem::new(Code::TooLarge, format!("The request is over {most} bytes. Split it."))
            }
        })?;
        self.room.set(Some(room));
        documents::decode(&bytes).map(Cow::into_owned)
    }

    fn query_as_json(&self, names: &[&str]) -> Box<serde_json::value::RawValue> {
        let first = |&name| {
            let mut pairs = url::form_urlencoded::parse(self.raw_query.as_bytes());
            let is_it = |(written, value): &(Cow<str>, Cow<str>)| {
                same_name(written, name) && !value.is_empty()
            };
            pairs.find(is_it).map(|(_, value)| (name, value))
        };
        to_raw(&names.iter().filter_map(first).collect::<BTreeMap<_, _>>())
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

/// What the id in a path can name.
pub trait PathId: Sized {
    const NOUN: &str;

    fn read(request: &Request) -> Result<Self>;
    fn place(&self) -> Place<'_>;
}

/// Which database has a thing.
pub enum Place<'a> {
    With(&'a ConversationId),
    Numbered(i64),
    Everywhere,
}

pub struct RejectId(pub i64);
pub struct AlertId(pub i64);

/// Ids that inorder gives out. One that cannot be parsed names nothing.
macro_rules! given_ids {
    ($($type:ty, $noun:literal => $parse:expr, |$id:ident| $place:expr,)*) => {$(
        impl PathId for $type {
            const NOUN: &str = $noun;

            fn read(request: &Request) -> Result<Self> {
                $parse(request.raw_id).ok_or_else(|| Problem::not_found(Self::NOUN))
            }

            fn place(&self) -> Place<'_> {
                let $id = self;
                $place
            }
        }
    )*};
}

given_ids! {
    TurnId, "turn" => Self::parse, |id| Place::With(&id.conversation),
    GapId, "gap" => Self::parse, |id| Place::With(&id.conversation),
    RejectId, "reject" => |id: &str| id.parse().ok().map(Self), |id| Place::Numbered(id.0),
    AlertId, "alert" => |id: &str| id.parse().ok().map(Self), |id| Place::Numbered(id.0),
}

impl PathId for ConversationId {
    const NOUN: &str = "conversation";

    fn read(request: &Request) -> Result<Self> {
        let id = percent_decode_str(request.raw_id).decode_utf8();
        let invalid = |_| Problem::invalid("conversationId", "must be percent-encoded UTF-8");
        Self::new(&id.map_err(invalid)?)
    }

    fn place(&self) -> Place<'_> {
        Place::With(self)
    }
}

impl PathId for Rc<Stream> {
    const NOUN: &str = "stream";

    fn read(request: &Request) -> Result<Self> {
        let name = percent_decode_str(request.raw_id).decode_utf8_lossy();
        request.entry.settings.streams.named(&name).cloned()
    }

    fn place(&self) -> Place<'_> {
        Place::Everywhere
    }
}
