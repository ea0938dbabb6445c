//! Asking every database, and merging their lists into one.

use std::collections::VecDeque;

use futures_util::future::join_all;
use serde::Serialize;

use crate::invocation::Invocation;
use crate::model::{Problem, Result, Time, limits, to_json};
use crate::store::page::{Filter, Order, Page, Paging, cursor, window};

/// Runs `work` on all the databases at once. Where there are several, a problem names its own.
pub async fn each<T>(
    invocation: &Invocation,
    work: impl AsyncFn(&Invocation) -> Result<T>,
) -> Vec<Result<T>> {
    let run = async |there: Invocation| work(&there).await.map_err(|it| named(&there, it));
    join_all(invocation.databases().map(run)).await
}

/// As [`each`], but it fails if any database does: a list with a part left out would hide a loss.
pub async fn all<T>(
    invocation: &Invocation,
    work: impl AsyncFn(&Invocation) -> Result<T>,
) -> Result<Vec<T>> {
    each(invocation, work).await.into_iter().collect()
}

/// The rows that `read` finds in each database. One conversation's are looked for only in its home.
pub async fn rows<T>(
    invocation: &Invocation,
    filter: &Filter,
    read: impl AsyncFn(&Invocation) -> Result<Vec<T>>,
) -> Result<Vec<Vec<T>>> {
    let home = match &filter.conversation {
        Some(id) => Some(super::home_of(invocation, id).await?.database),
        None => None,
    };
    all(invocation, async |there| match home {
        Some(home) if home != there.database => Ok(Vec::new()),
        _ => read(there).await,
    })
    .await
}

pub fn named(there: &Invocation, problem: Problem) -> Problem {
    if there.settings.databases.len() > 1 { problem.in_database(there.binding()) } else { problem }
}

/// How many bytes of a page each database is asked for, so that memory does not grow with their number.
pub fn bytes_each(invocation: &Invocation) -> i64 {
    limits::ANSWER_BYTES / invocation.settings.databases.len().max(1) as i64
}

/// One page of a list whose items have keys that are unique and ordered across databases.
pub fn keyed_page<K: Ord + Clone + Serialize, T: Serialize>(
    paging: &Paging,
    list: &str,
    parts: Vec<Vec<(K, T)>>,
) -> Page<T> {
    let (merged, is_cut_short) = merge(parts, |(key, _)| key.clone());
    page_of(paging, list, merged.into_iter().map(|(_, row)| row).collect(), is_cut_short)
}

/// An item of a list that each database numbers for itself.
pub trait Numbered: Serialize {
    fn number(&self) -> i64;
    fn made_at(&self) -> Time;
}

/// A page of a [`Numbered`] list. The databases' lists are merged by time.
pub struct NumberedPaging<'a> {
    paging: &'a Paging,
    list: &'static str,
    order: Order,
    /// For each database, the number of the last item that an earlier page has shown.
    reached: Vec<Option<i64>>,
}

impl<'a> NumberedPaging<'a> {
    pub fn new(
        invocation: &Invocation,
        paging: &'a Paging,
        list: &'static str,
        order: Order,
    ) -> Result<Self> {
        let mut reached: Vec<_> = paging.position(list)?.unwrap_or_default();
        // A database that was added since the first page holds only newer items. Going from newest
        // to oldest, they have all been passed.
        let added = (order == Order::Newest && !reached.is_empty()).then_some(0);
        reached.resize(invocation.settings.databases.len(), added);
        Ok(Self { paging, list, order, reached })
    }

    /// What to ask one database for, as the SQL part `page_of` takes it.
    pub fn window(&self, there: &Invocation) -> String {
        window(self.reached.get(there.database).copied().flatten(), self.order, self.paging.rows())
    }

    /// `show` gives each item its final form.
    pub fn page<T: Numbered>(mut self, parts: Vec<Vec<T>>, show: impl Fn(T) -> T) -> Page<T> {
        let direction = if self.order == Order::Oldest { 1 } else { -1 };
        let (merged, is_cut_short) = merge(parts, |item| item.made_at().0 * direction);
        let advance = |(database, item): (usize, T)| {
            if let Some(reached) = self.reached.get_mut(database) {
                *reached = Some(item.number());
            }
            (self.reached.clone(), show(item))
        };
        page_of(self.paging, self.list, merged.into_iter().map(advance).collect(), is_cut_short)
    }
}

/// Interleaves the databases' rows by `key`, and keeps the order of each. A part that reached
/// [`bytes_each`] may lack its next row, so the merge stops with its last, and says so.
fn merge<T: Serialize, K: Ord>(
    parts: Vec<Vec<T>>,
    key: impl Fn(&T) -> K,
) -> (Vec<(usize, T)>, bool) {
    let count = parts.len();
    let is_full = |rows: &[T]| {
        let bytes = || rows.iter().map(|row| to_json(row).len()).sum::<usize>();
        count > 1 && bytes() > limits::ANSWER_BYTES as usize / count
    };
    let mut parts: Vec<_> =
        parts.into_iter().map(|rows| (is_full(&rows), VecDeque::from(rows))).collect();
    let mut merged = Vec::new();
    loop {
        let waiting = parts.iter_mut().enumerate().filter(|(_, (_, rows))| !rows.is_empty());
        let next = waiting.min_by_key(|(_, (_, rows))| rows.front().map(&key));
        let Some((database, (is_full, rows))) = next else { return (merged, false) };
        merged.extend(rows.pop_front().map(|row| (database, row)));
        if *is_full && rows.is_empty() {
            return (merged, true);
        }
    }
}

fn page_of<P: Serialize, T: Serialize>(
    paging: &Paging,
    list: &str,
    rows: Vec<(P, T)>,
    is_cut_short: bool,
) -> Page<T> {
    let end = rows.last().filter(|_| is_cut_short).map(|(position, _)| cursor(list, position));
    let mut page = paging.page(list, rows);
    page.next_cursor = page.next_cursor.or(end);
    page
}
