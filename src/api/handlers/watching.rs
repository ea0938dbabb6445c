//! Stats, metrics, and the routes that describe the installation.

use futures_util::future::{join, join_all};
use serde::Serialize;

use crate::api::auth::AccessLevel;
use crate::api::input::{Word, input};
use crate::api::request::Request;
use crate::api::response::{Dashboard, Document, Metrics};
use crate::config::Role;
use crate::delivery::link;
use crate::model::Result;
use crate::placement::gather;
use crate::reports::metrics;
use crate::reports::series::{self, Range, Series};
use crate::reports::stats::{self, Stats};
use crate::reports::streams::Destination;

input! {
    struct StatsQuery {
        /// Count only what is in this stream.
        "stream" stream: Option<String>,
    }

    struct SeriesQuery {
        /// How far back. The series is of all streams together.
        "range" range: Word<Range> = Word(Range::Hour),
    }
}

/// What a token may do, and how this Worker is set up.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Access {
    access: AccessLevel,
    /// The `ROLE` setting.
    #[cfg_attr(test, schemars(extend("enum" = ["all", "producer"])))]
    role: &'static str,
    /// Where the default stream's messages go next.
    delivery: Destination,
}

pub async fn get_stats(request: &Request<'_>, query: StatsQuery) -> Result<Stats> {
    let filter = request.narrowed_to(query.stream, None)?;
    let are_several = request.entry.settings.databases.len() > 1;
    let dispatchers = gather::each(request.entry, async |there| {
        let health = async { if are_several { link::health(there).await } else { Ok(()) } };
        join(link::flush_counts(there), health).await.1
    });
    let dispatchers = dispatchers.await;
    let mut stats = stats::read(request.entry, filter.stream_name()).await?;
    for (database, dispatcher) in stats.databases.iter_mut().zip(dispatchers) {
        database.healthy &= dispatcher.is_ok();
    }
    Ok(stats)
}

pub async fn get_metrics(request: &Request<'_>) -> Result<Metrics> {
    let stats = get_stats(request, StatsQuery { stream: None }).await?;
    Ok(Metrics(metrics::render(&stats)))
}

pub async fn get_series(request: &Request<'_>, query: SeriesQuery) -> Result<Series> {
    join_all(request.entry.databases().map(async |there| link::flush_counts(&there).await)).await;
    series::read(request.invocation(), query.range.0).await
}

pub async fn get_access(request: &Request<'_>) -> Result<Access> {
    let settings = &request.invocation().settings;
    let delivery = settings.streams.default.handler.delivery;
    Ok(Access {
        access: request.access.level(),
        role: if settings.role == Role::Producer { "producer" } else { "all" },
        delivery: Destination::of(settings.role, delivery),
    })
}

pub async fn get_open_api(_: &Request<'_>) -> Result<Document> {
    Ok(Document(include_str!("../openapi.json")))
}

pub async fn get_dashboard(_: &Request<'_>) -> Result<Dashboard> {
    Ok(Dashboard)
}
