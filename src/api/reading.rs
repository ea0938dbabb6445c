//! The `GET` routes.

use serde_json::json;

use super::request::{Request, choose};
use super::response::{Response, ok};
use crate::dispatch::state::TurnStatus;
use crate::model::ids::{ConversationId, Seq};
use crate::model::problem::{Code, Problem, Result};
use crate::model::settings::Delivery;
use crate::objects::link;
use crate::ops::canary::CanaryStatus;
use crate::ops::stats::Stats;
use crate::ops::{self, Upkeep, totals};
use crate::reads::conversations::State;
use crate::reads::page::Order;
use crate::reads::{self, incidents};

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
    ok(&reads::conversations::list(request.app, &states, &prefix, &request.paging()?).await?)
}

pub async fn conversation(request: &Request<'_>) -> Result<Response> {
    ok(&reads::conversations::one(request.app, &request.conversation()?).await?)
}

pub async fn messages(request: &Request<'_>) -> Result<Response> {
    let (app, id, paging) = (request.app, request.conversation()?, request.paging()?);
    let after = request.seq("afterSeq")?.unwrap_or(THE_BEGINNING);
    ok(&match request.seq("leaf")? {
        Some(leaf) => reads::messages::path(app, &id, leaf, after, &paging).await?,
        None => reads::messages::after(app, &id, after, &paging).await?.1,
    })
}

pub async fn leaves(request: &Request<'_>) -> Result<Response> {
    ok(&reads::messages::leaves(request.app, &request.conversation()?, &request.paging()?).await?)
}

pub async fn transcript(request: &Request<'_>) -> Result<Response> {
    let (id, order, paging) =
        (request.conversation()?, request.order(Order::Oldest)?, request.paging()?);
    let after = request.seq("afterSeq")?.unwrap_or(THE_BEGINNING);
    ok(&reads::turns::transcript(request.app, &id, after, order, &paging).await?)
}

pub async fn turns(request: &Request<'_>) -> Result<Response> {
    let options =
        [TurnStatus::Running, TurnStatus::Retrying, TurnStatus::Failed].map(|it| (it.name(), it));
    let status = choose("status", &request.parameter("status").unwrap_or_default(), &options)?;
    ok(&reads::turns::with_status(request.app, status, &request.paging()?).await?)
}

pub async fn turn(request: &Request<'_>) -> Result<Response> {
    ok(&reads::turns::one(request.app, &request.scoped_id("turn")?).await?)
}

pub async fn gaps(request: &Request<'_>) -> Result<Response> {
    let id = request.parameter("conversationId").map(|id| ConversationId::new(&id)).transpose()?;
    let status = request.word("status", &["open", "filled", "skipped"])?;
    let (order, paging) = (request.order(Order::Oldest)?, request.paging()?);
    ok(&incidents::gaps(request.app, id.as_ref(), status, order, &paging).await?)
}

pub async fn rejects(request: &Request<'_>) -> Result<Response> {
    ok(&incidents::rejects(request.app, request.order(Order::Oldest)?, &request.paging()?).await?)
}

pub async fn alerts(request: &Request<'_>) -> Result<Response> {
    let kinds = ["gap", "late", "turn_failed", "reject", "backlog", "canary", "storage"];
    let kind = request.word("kind", &kinds)?;
    let acknowledged = request.choice("acknowledged", &[("true", true), ("false", false)])?;
    let (order, paging) = (request.order(Order::Newest)?, request.paging()?);
    ok(&incidents::alerts(request.app, kind, acknowledged, order, &paging).await?)
}

pub async fn stats(request: &Request<'_>) -> Result<Response> {
    ok(&current_stats(request).await?)
}

pub async fn metrics(request: &Request<'_>) -> Result<Response> {
    let text = ops::metrics::render(&current_stats(request).await?);
    Ok(Response::new(200, "text/plain; version=0.0.4; charset=utf-8", text))
}

async fn current_stats(request: &Request<'_>) -> Result<Stats> {
    link::flush_counts(request.app).await;
    ops::stats::read(request.app).await
}

pub async fn series(request: &Request<'_>) -> Result<Response> {
    const HOUR: (i64, i64) = (60, 1);
    const DAY: (i64, i64) = (96, 15);
    let (count, minutes) =
        request.choice("range", &[("hour", HOUR), ("day", DAY)])?.unwrap_or(HOUR);
    link::flush_counts(request.app).await;
    ok(&totals::series(request.app, count, minutes).await?)
}

pub async fn access(request: &Request<'_>) -> Result<Response> {
    let delivery = link::ping(request.app).await.unwrap_or(request.app.settings.delivery);
    let role = if delivery == Delivery::Queue { "producer" } else { "all" };
    ok(&json!({ "access": request.access.level(), "role": role, "delivery": delivery }))
}

pub async fn health(request: &Request<'_>) -> Result<Response> {
    let app = request.app;
    app.settings.check()?;
    let upkeep = Upkeep::read(app).await?;
    link::ping(app).await.map_err(|problem| {
        let detail = "The dispatcher did not answer. Check the INORDER_DISPATCHER binding.";
        Problem::new(Code::Unavailable, detail).caused_by(problem.to_string())
    })?;
    if upkeep.canary.status(&app.settings, app.now()) == CanaryStatus::Late {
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
