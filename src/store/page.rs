//! Pages and their opaque cursors.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::model::problem::{Problem, Result};
use crate::model::{limits, to_json, to_raw};

/// ClaimRoom for the names around the items and for a cursor.
const PAGE_OVERHEAD: i64 = 10_000;

/// The page that a caller asks for.
pub struct Paging {
    pub limit: i64,
    pub cursor: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Oldest,
    Newest,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub items: Vec<Box<RawValue>>,
    pub next_cursor: Option<String>,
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
    ) -> Page {
        let (mut page, mut last, mut bytes) = (Page::default(), None, PAGE_OVERHEAD);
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
    let (above, below, direction) = match order {
        Order::Oldest => (position, None, 1),
        Order::Newest => (None, position, -1),
    };
    let (above, below) = (above.unwrap_or(0), below.unwrap_or(limits::MAX_SEQ));
    format!(r#"{{"above":{above},"below":{below},"direction":{direction},"limit":{limit}}}"#)
}

pub fn cursor(list: &str, position: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(to_json(&(list, position)))
}
