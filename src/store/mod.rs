//! Storage, shaped like D1's `batch`: statements go in together and commit together or not at all.
//!
//! Each part of the crate has its own `.sql` file. A statement that returns anything returns one
//! column of JSON text, named `json`.

pub mod page;
mod statement;
pub mod texts;
pub mod totals;

use std::collections::VecDeque;

use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

pub(crate) use self::statement::sql;
pub use self::statement::{Batch, Parameter, Query, Slot, Statement, statements};
use crate::model::{Code, Problem};

pub trait Store {
    /// Runs the statements in one transaction.
    fn batch<'a>(
        &'a self,
        statements: &'a [Statement],
    ) -> LocalBoxFuture<'a, Result<Rows, StoreError>>;
}

/// What a batch returned.
#[derive(Default)]
pub struct Rows {
    /// The `json` column of each row of each statement.
    pub by_statement: Vec<Vec<String>>,
    pub database_bytes: i64,
}

#[derive(Debug)]
pub enum StoreError {
    /// A guard failed, so nothing was written: read again and decide again.
    Stale,
    /// The database has no room, so nothing was written.
    Full,
    /// The account has used up what its plan allows in a day, so nothing was written.
    OverQuota,
    /// Another Worker runs inorder on this database, so nothing was written.
    OtherWorker,
    NotMigrated,
    /// The Worker has no such binding. This is the whole sentence.
    Unbound(String),
    /// SQLite or D1 refused a statement, so nothing was written. The same batch would be refused again.
    Refused(String),
    /// Anything else. The batch may have committed all the same.
    Unknown(String),
}

impl Rows {
    pub fn all<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Vec<T>, StoreError> {
        let rows = self.by_statement.get(slot.0.clone()).unwrap_or_default();
        rows.iter().flatten().map(|row| parse(row)).collect()
    }

    pub fn first<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Option<T>, StoreError> {
        Ok(self.all(slot)?.into_iter().next())
    }

    /// For a statement that always returns a row.
    pub fn one<T: DeserializeOwned>(&self, slot: &Slot) -> Result<T, StoreError> {
        self.first(slot)?.ok_or_else(|| StoreError::Unknown("a row is missing".into()))
    }
}

/// A statement that is too heavy for D1 is as heavy the next time. But these reset the whole
/// database, so a batch of inorder's own has more likely met somebody else's heavy query.
const RESETS: [&str; 2] = ["exceeded its CPU time limit", "exceeded its memory limit"];
const LARGE_RESULT: &str = "result set too large";

impl StoreError {
    pub fn is_too_heavy(&self) -> bool {
        matches!(self, Self::Refused(message) if RESETS.iter().chain([&LARGE_RESULT]).any(|it| message.contains(it)))
    }

    /// D1 reports errors only as text.
    pub fn new(message: String, statements: &[Statement]) -> Self {
        const GUARDS: [&str; 2] = [
            "CHECK constraint failed: inorder_stale",
            "UNIQUE constraint failed: inorder_messages.",
        ];
        const FULL: [&str; 4] = [
            "Exceeded maximum DB size",
            "exceeded D1's maximum account storage limit",
            "database or disk is full",
            "SQLITE_FULL",
        ];
        const REFUSALS: [&str; 10] = [
            "D1_TYPE_ERROR",
            "To execute a transaction",
            "constraints were violated",
            LARGE_RESULT,
            "SQLITE_AUTH",
            "SQLITE_CONSTRAINT",
            "SQLITE_ERROR",
            "SQLITE_MISMATCH",
            "SQLITE_TOOBIG",
            "Wrong number of parameter bindings",
        ];
        let says = |texts: &[&str]| texts.iter().any(|text| message.contains(text));
        let are_all_ours = statements.iter().all(|it| matches!(it, Statement::Own(_)));
        let lacks_our_schema = says(&["no such table: inorder_", "no such column: owning_worker"])
            || says(&["table inorder_"]) && says(&["has no column named"])
            || says(&["no such column"]) && are_all_ours;
        match () {
            () if says(&GUARDS) => Self::Stale,
            () if says(&FULL) => Self::Full,
            () if says(&["CHECK constraint failed: inorder_other_worker"]) => Self::OtherWorker,
            () if says(&["exceeded D1's free tier daily"]) => Self::OverQuota,
            () if lacks_our_schema => Self::NotMigrated,
            () if says(&REFUSALS) || says(&RESETS) && !are_all_ours => Self::Refused(message),
            () => Self::Unknown(message),
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Stale => Self::new(
                Code::Unavailable,
                "The conversation kept changing under this request, and nothing was written. Try \
                 again.",
            ),
            StoreError::Full => Self::new(
                Code::DatabaseFull,
                "The database is full, or has reached 90% of STORAGE_LIMIT, so nothing was stored. \
                 Free space by setting or shortening RETENTION, or by erasing conversations.",
            ),
            StoreError::OverQuota => Self::new(
                Code::OverQuota,
                "The account has used up the rows that D1's Free plan allows in a day, so nothing \
                 was stored. Move to a paid plan, or wait until midnight UTC.",
            ),
            StoreError::NotMigrated => Self::new(
                Code::NotMigrated,
                "The database lacks inorder's tables, or their latest changes. Run `wrangler d1 \
                 migrations apply DB`, with `--local` or `--remote`, and your binding's name if it \
                 is not DB. With `inorder/worker`, run `npx inorder init` first.",
            ),
            StoreError::OtherWorker => Self::new(
                Code::Misconfigured,
                "This database belongs to another Worker, whose events this one must not handle. Give a \
                 Preview or a second Worker a database of its own. If the Worker has been renamed on \
                 purpose, run `UPDATE inorder_upkeep SET owning_worker = NULL` on the database.",
            ),
            StoreError::Unbound(detail) => Self::new(Code::Misconfigured, detail),
            StoreError::Refused(cause) => Self::new(
                Code::Unavailable,
                "The database refused the write, or found it too heavy, so nothing was stored. The \
                 Worker's log has its message.",
            )
            .caused_by(cause),
            StoreError::Unknown(cause) => Self::unavailable(cause),
        }
    }
}

/// How often a read, a decision and a guarded write are tried before the caller is told to retry.
/// Each failure means that another writer got through.
const GUARDED_TRIES: usize = 12;

/// Runs a read, a decision and a guarded write, again each time that the guard fails. `attempt` is
/// told how often that has happened.
pub async fn retry_while_stale<T>(
    mut attempt: impl AsyncFnMut(usize) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    for tries in 0..GUARDED_TRIES {
        match attempt(tries).await {
            Err(StoreError::Stale) => {}
            result => return result,
        }
    }
    Err(StoreError::Stale)
}

/// The parts of a list that are still to be written, in order. One that fails is put back in halves, so that
/// what is at fault ends up alone and the rest gets through.
pub struct Halving<'a, T>(VecDeque<&'a [T]>);

impl<'a, T> Halving<'a, T> {
    pub fn of(parts: impl IntoIterator<Item = &'a [T]>) -> Self {
        Self(parts.into_iter().filter(|part| !part.is_empty()).collect())
    }

    pub fn take_next(&mut self) -> Option<&'a [T]> {
        self.0.pop_front()
    }

    pub fn halve(&mut self, part: &'a [T]) {
        part.chunks(part.len().div_ceil(2)).rev().for_each(|half| self.0.push_front(half));
    }
}

/// Reads JSON that a statement has returned.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, StoreError> {
    // Serde's own message would quote the value, which may be a user's text.
    let unreadable = |_| StoreError::Unknown(format!("unreadable {}", std::any::type_name::<T>()));
    serde_json::from_str(json).map_err(unreadable)
}

/// Reads SQLite's 0 and 1.
pub fn bit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    u8::deserialize(deserializer).map(|bit| bit != 0)
}
