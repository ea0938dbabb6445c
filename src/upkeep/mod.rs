//! Keeping watch and keeping house: the canary, running totals, retention, erasing and rebuilds.

mod backlog;
pub mod canary;
mod conditions;
pub mod erase;
pub mod rebuild;
mod retention;
mod services;
pub mod totals;
mod walk;

use serde::Deserialize;

use self::backlog::Backlogs;
use self::canary::Canary;
pub use self::services::Service;
use crate::alerts::AlertKind;
use crate::invocation::Invocation;
use crate::model::Result;
use crate::store::{Batch, Query, bit, sql};

/// Where upkeep has got to. It is in D1, so that the dispatcher has nothing to lose.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Upkeep {
    conditions: Vec<AlertKind>,
    backlogs: Backlogs,
    #[serde(deserialize_with = "bit")]
    has_untold_rejects: bool,
    pub canary: Canary,
}

impl Upkeep {
    pub fn query() -> Query {
        sql!(upkeep_read)
    }

    pub async fn read(invocation: &Invocation) -> Result<Self> {
        let mut batch = Batch::default();
        let slot = batch.add(Self::query());
        Ok(invocation.run(batch).await?.one(&slot)?)
    }
}
