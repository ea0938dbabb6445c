//! Storage, shaped like D1's `batch`: statements go in together and commit together or not at all.
//!
//! Each part of the crate keeps its own `.sql` files. A statement that returns anything returns one
//! column of JSON text, named `json`.

pub mod alerts;
mod statement;

use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

pub(crate) use self::statement::sql;
pub use self::statement::{Batch, Parameter, Query, Slot, Sql, Statement};
use crate::model::problem::{Code, Problem};

pub trait Store {
    /// Runs the statements in one transaction. An error is the database's own message.
    fn batch<'a>(&'a self, statements: &'a [Statement])
    -> LocalBoxFuture<'a, Result<Rows, String>>;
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
    /// Anything else. The batch may have committed all the same.
    Unknown(String),
}

impl Rows {
    pub fn all<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Vec<T>, StoreError> {
        let rows = self.by_statement.get(slot.0.clone()).unwrap_or_default();
        // Serde's own message would quote the value, which may be a user's text.
        let unreadable =
            |_| StoreError::Unknown(format!("unreadable {}", std::any::type_name::<T>()));
        rows.iter().flatten().map(|row| serde_json::from_str(row).map_err(unreadable)).collect()
    }

    pub fn first<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Option<T>, StoreError> {
        Ok(self.all(slot)?.into_iter().next())
    }

    /// For a statement that always returns a row.
    pub fn one<T: DeserializeOwned>(&self, slot: &Slot) -> Result<T, StoreError> {
        self.first(slot)?.ok_or_else(|| StoreError::Unknown("a row is missing".into()))
    }
}

impl From<String> for StoreError {
    fn from(message: String) -> Self {
        let guards = [
            "CHECK constraint failed: inorder_stale",
            "UNIQUE constraint failed: inorder_messages.",
        ];
        match guards.iter().any(|guard| message.contains(guard)) {
            true => Self::Stale,
            false => Self::Unknown(message),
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
            StoreError::Unknown(cause) if cause.contains("no such table: inorder_") => Self::new(
                Code::NotMigrated,
                "The database has no inorder tables. Run `wrangler d1 migrations apply DB`, with \
                 `--local` or `--remote`.",
            ),
            StoreError::Unknown(cause) => Self::unavailable(cause),
        }
    }
}

/// How often a read, a decision and a guarded write are tried before the caller is told to retry.
/// Each failure means that another writer got through.
pub const GUARDED_TRIES: usize = 12;

/// Reads SQLite's 0 and 1.
pub fn bit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    u8::deserialize(deserializer).map(|bit| bit != 0)
}
