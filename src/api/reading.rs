//! The `GET` routes.

use serde_json::json;

use super::request::{Request, choose};
use super::response::{Response, ok};
use crate::config::Role;
use crate::conversation::state::TurnStatus;
use crate::delivery::link;
use crate::model::ids::{ConversationId, Seq};
use crate::model::problem::{Code, Problem, Result};
use crate::reports::conversations::State;
use crate::reports::stats::Stats;
use crate::store::page::Order;
use crate::upkeep::canary::CanaryStatus;
use crate::upkeep::{Upkeep, totals};
use crate::{alerts, consumer, gaps, log, reports, turns};

/// Below every seq, 0 included.
const THE_BEGINNING: Seq = Seq(-1);

pub async fn conversations(request: &Request<'_>) -> Result<Response> {
    let wanted = request.parameter("state");
    let names = wanted.iter().flat_map(|list| list.split(','));
    let mut states =
        names.map(|name| choose("state", name, &State::NAMED)).collect::<Result<Vec<_>>>()?;
    states.sort_unstable();
    states.dedup();
    let prefix = request.parameter("prefix").unwrap_or_default();
    ok(&reports::conversations::list(request.invocation, &states, &prefix, &request.paging()?)
        .await?)
}

pub async fn conversation(request: &Request<'_>) -> Result<Response> {
    ok(&reports::conversations::one(request.invocation, &request.conversation()?).await?)
}

pub async fn messages(request: &Request<'_>) -> Result<Response> {
    let (invocation, id, paging) = (request.invocation, request.conversation()?, request.paging()?);
    let after = request.seq("afterSeq")?.unwrap_or(THE_BEGINNING);
    ok(&match request.seq("leaf")? {
        Some(leaf) => log::views::path(invocation, &id, leaf, after, &paging).await?,
        None => log::views::after(invocation, &id, after, &paging).await?.1,
    })
}

pub async fn leaves(request: &Request<'_>) -> Result<Response> {
    ok(&log::views::leaves(request.invocation, &request.conversation()?, &request.paging()?)
        .await?)
}

pub async fn transcript(request: &Request<'_>) -> Result<Response> {
    let (id, order, paging) =
        (request.conversation()?, request.order(Order::Oldest)?, request.paging()?);
    let after = request.seq("afterSeq")?.unwrap_or(THE_BEGINNING);
    ok(&turns::views::transcript(request.invocation, &id, after, order, &paging).await?)
}

pub async fn turns(request: &Request<'_>) -> Result<Response> {
    let options =
        [TurnStatus::Running, TurnStatus::Retrying, TurnStatus::Failed].map(|it| (it.name(), it));
    let status = choose("status", &request.parameter("status").unwrap_or_default(), &options)?;
    ok(&turns::views::with_status(request.invocation, status, &request.paging()?).await?)
}

pub async fn turn(request: &Request<'_>) -> Result<Response> {
    ok(&turns::views::one(request.invocation, &request.scoped_id("turn")?).await?)
}

pub async fn gaps(request: &Request<'_>) -> Result<Response> {
    let id = request.parameter("conversationId").map(|id| ConversationId::new(&id)).transpose()?;
    let status = request.word("status", &["open", "filled", "skipped"])?;
    let (order, paging) = (request.order(Order::Oldest)?, request.paging()?);
    ok(&gaps::views::gaps(request.invocation, id.as_ref(), status, order, &paging).await?)
}

pub async fn rejects(request: &Request<'_>) -> Result<Response> {
    ok(&consumer::views::rejects(
        request.invocation,
        request.order(Order::Oldest)?,
        &request.paging()?,
    )
    .await?)
}

pub async fn alerts(request: &Request<'_>) -> Result<Response> {
    let kinds = ["gap", "late", "turn_failed", "reject", "backlog", "canary", "storage"];
    let kind = request.word("kind", &kinds)?;
    let acknowledged = request.choice("acknowledged", &[("true", true), ("false", false)])?;
    let (order, paging) = (request.order(Order::Newest)?, request.paging()?);
    ok(&alerts::views::alerts(request.invocation, kind, acknowledged, order, &paging).await?)
}

pub async fn stats(request: &Request<'_>) -> Result<Response> {
    ok(&current_stats(request).await?)
}

pub async fn metrics(request: &Request<'_>) -> Result<Response> {
    let text = reports::metrics::render(&current_stats(request).await?);
    Ok(Response::new(200, "text/plain; version=0.0.4; charset=utf-8", text))
}

async fn current_stats(request: &Request<'_>) -> Result<Stats> {
    link::flush_counts(request.invocation).await;
    reports::stats::read(request.invocation).await
}

pub async fn series(request: &Request<'_>) -> Result<Response> {
    const HOUR: (i64, i64) = (60, 1);
    const DAY: (i64, i64) = (96, 15);
    let (count, minutes) =
        request.choice("range", &[("hour", HOUR), ("day", DAY)])?.unwrap_or(HOUR);
    link::flush_counts(request.invocation).await;
    ok(&totals::series(request.invocation, count, minutes).await?)
}

pub async fn access(request: &Request<'_>) -> Result<Response> {
    let delivery = link::ping(request.invocation)
        .await
        .unwrap_or(request.invocation.settings.streams.default.handler.delivery);
    let (role, delivery) = match request.invocation.settings.role {
        Role::Producer => ("producer", json!("queue")),
        Role::All => ("all", json!(delivery)),
    };
    ok(&json!({ "access": request.access.level(), "role": role, "delivery": delivery }))
}

pub async fn health(request: &Request<'_>) -> Result<Response> {
    let invocation = request.invocation;
    invocation.settings.check()?;
    let upkeep = Upkeep::read(invocation).await?;
    link::ping(invocation).await.map_err(|problem| {
        let detail = "The dispatcher did not answer. Check the INORDER_DISPATCHER binding.";
        Problem::new(Code::Unavailable, detail).caused_by(problem.to_string())
    })?;
    if upkeep.canary.status(&invocation.settings, invocation.now()) == CanaryStatus::Late {
        let detail = "The canary has not come back through the queue. Check that the queue is \
                      running, and that this Worker consumes it.";
        return Err(Problem::new(Code::CanaryLate, detail));
    }
    ok(&json!({ "status": "ok" }))
}

pub async fn openapi(_: &Request<'_>) -> Result<Response> {
    Ok(Response::new(200, "application/json", include_str!("openapi.json")))
}

pub async fn dashboard(_: &Request<'_>) -> Result<Response> {
    Response::asset("/").ok_or_else(|| Problem::not_found("page"))
}
