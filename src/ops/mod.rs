//! Keeping watch and keeping house: alerts, the canary, stats and retention.

pub mod alerts;
pub mod canary;
pub mod conditions;
pub mod metrics;
pub mod retention;
pub mod stats;
pub mod totals;

use serde::Deserialize;

use self::canary::Canary;
use crate::host::App;
use crate::model::problem::Result;
use crate::model::time::Time;
use crate::store::alerts::AlertKind;
use crate::store::{Batch, Query, sql};

/// Where upkeep has got to. It is in D1, so that the dispatcher has nothing to lose.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Upkeep {
    posted_through: i64,
    posted_at: Time,
    conditions: Vec<AlertKind>,
    retention_after: String,
    pub canary: Canary,
}

impl Upkeep {
    fn query() -> Query {
        sql!("upkeep_read")
    }

    pub async fn read(app: &App) -> Result<Self> {
        let mut batch = Batch::default();
        let slot = batch.add(Self::query());
        Ok(app.run(batch).await?.one(&slot)?)
    }
}
