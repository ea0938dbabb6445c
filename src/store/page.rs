//! Pages and their opaque cursors.

use std::marker::PhantomData;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::config::Stream;
use crate::model::{ConversationId, Problem, Result, limits, to_json, to_raw};

/// Room for the names around the items and for a cursor.
const PAGE_OVERHEAD: i64 = 10_000;

/// The page that a caller asks for.
pub struct Paging {
    pub limit: i64,
    pub cursor: Option<String>,
}

/// What a list, or an action on many things, is narrowed to.
#[derive(Default)]
pub struct Filter {
    pub stream: Option<Rc<Stream>>,
    pub conversation: Option<ConversationId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Oldest,
    Newest,
}

/// One page of a list.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "{T}Page"))]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    #[cfg_attr(test, schemars(with = "Vec<T>"))]
    pub items: Vec<Box<RawValue>>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
    /// The items are serialized as the page fills, since that is how their size is known.
    #[serde(skip)]
    item: PhantomData<T>,
}

impl<T: Serialize> Page<T> {
    /// A list that is always short enough for one page.
    pub fn whole(items: &[T]) -> Self {
        Self { items: items.iter().map(to_raw).collect(), next_cursor: None, item: PhantomData }
    }
}

impl Filter {
    pub fn of(stream: &Rc<Stream>, conversation: Option<&ConversationId>) -> Self {
        Self { stream: Some(stream.clone()), conversation: conversation.cloned() }
    }

    pub fn stream_name(&self) -> Option<&str> {
        self.stream.as_ref().map(|stream| stream.name.as_str())
    }

    /// The lowest and the highest conversation id that can pass, for a seek by id.
    pub fn id_bounds(&self) -> (String, String) {
        match &self.conversation {
            Some(id) => (id.to_string(), id.to_string()),
            None => prefix_bounds(self.stream.as_ref().map_or("", |stream| &stream.prefix)),
        }
    }
}

/// The lowest and the highest id that start with `prefix`.
pub fn prefix_bounds(prefix: &str) -> (String, String) {
    let beyond = char::MAX.to_string().repeat(limits::ID_BYTES / char::MAX.len_utf8());
    (prefix.into(), [prefix, &beyond].concat())
}

impl Paging {
    pub fn first(limit: i64) -> Self {
        Self { limit, cursor: None }
    }

    /// One more than the page holds, to learn whether another follows.
    pub fn rows(&self) -> i64 {
        self.limit + 1
    }

    /// Where the previous page ended. `list` keeps one list's cursor from being taken by another.
    pub fn position<P: DeserializeOwned>(&self, list: &str) -> Result<Option<P>> {
        let decode = |cursor: &String| {
            let json = URL_SAFE_NO_PAD.decode(cursor).ok()?;
            let (name, position): (String, P) = serde_json::from_slice(&json).ok()?;
            (name == list).then_some(position)
        };
        let invalid = || {
            Problem::invalid(
                "cursor",
                "is not a `nextCursor` of this list; leave it out to start again",
            )
        };
        self.cursor.as_ref().map(|cursor| decode(cursor).ok_or_else(invalid)).transpose()
    }

    /// The page of a list that is ordered by one integer, as the SQL part `window` takes it.
    pub fn window(&self, list: &str, order: Order) -> Result<String> {
        Ok(window(self.position(list)?, order, self.rows()))
    }

    /// Fills a page from `rows`, each a position and an item, within both bounds.
    pub fn page<P: Serialize, T: Serialize>(
        &self,
        list: &str,
        rows: impl IntoIterator<Item = (P, T)>,
    ) -> Page<T> {
        let mut page = Page::whole(&[]);
        let (mut last, mut bytes) = (None, PAGE_OVERHEAD);
        for (position, item) in rows {
            let item = to_raw(&item);
            bytes += item.get().len() as i64 + 1;
            if page.items.len() as i64 == self.limit || bytes > limits::ANSWER_BYTES {
                page.next_cursor = last.map(|last| cursor(list, &last));
                break;
            }
            page.items.push(item);
            last = Some(position);
        }
        page
    }
}

/// Up to `limit` rows beyond `position`.
pub fn window(position: Option<i64>, order: Order, limit: i64) -> String {
    let (above, below) = match order {
        Order::Oldest => (position, None),
        Order::Newest => (None, position),
    };
    let (above, below) = (above.unwrap_or(0), below.unwrap_or(limits::MAX_SEQ));
    let (oldest, newest) = if order == Order::Oldest { (limit, 0) } else { (0, limit) };
    format!(r#"{{"above":{above},"below":{below},"oldest":{oldest},"newest":{newest}}}"#)
}

pub fn cursor(list: &str, position: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(to_json(&(list, position)))
}

/// An enum's variant as it is stored, for a filter to compare with.
pub fn name_of(variant: impl Serialize) -> String {
    to_json(&variant).replace('"', "")
}
