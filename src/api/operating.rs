//! The routes of operators.

use serde_json::json;

use super::request::{Request, choose};
use super::response::{Response, ok};
use crate::alerts::posting as alerts;
use crate::consumer::rejects;
use crate::conversation::state::TurnStatus;
use crate::delivery::link;
use crate::model::envelope::{Envelope, Source};
use crate::model::fields::{Field, Fields};
use crate::model::ids::SeqRange;
use crate::model::news::News;
use crate::model::problem::Result;
use crate::reports::conversations;
use crate::turns::actions;
use crate::{gaps, upkeep};

pub async fn retry_turn(request: &Request<'_>) -> Result<Response> {
    let id = request.scoped_id("turn")?;
    let split =
        request.fields(&["split"], |fields| fields.optional("split", Field::boolean)).await?;
    let status = if split == Some(true) {
        woken(request, actions::split(request.invocation, &id).await)?;
        "replaced"
    } else {
        woken(request, actions::retry(request.invocation, &id).await)?;
        TurnStatus::Retrying.name()
    };
    ok(&json!({ "id": request.id, "status": status }))
}

pub async fn retry_all(request: &Request<'_>) -> Result<Response> {
    let options = [TurnStatus::Retrying, TurnStatus::Failed].map(|status| (status.name(), status));
    let read =
        |fields: Fields| choose("status", &fields.required("status", Field::string)?, &options);
    let status = request.fields(&["status"], read).await?;
    let (count, more) = woken(
        request,
        crate::turns::bulk::retry_all(request.invocation, status, Default::default()).await,
    )?;
    ok(&json!({ "count": count, "more": more }))
}

pub async fn skip_turn(request: &Request<'_>) -> Result<Response> {
    woken(request, actions::skip(request.invocation, &request.scoped_id("turn")?).await)?;
    ok(&json!({ "id": request.id, "status": TurnStatus::Failed }))
}

pub async fn replay(request: &Request<'_>) -> Result<Response> {
    let id = request.conversation()?;
    let read = |fields: Fields| {
        Ok(SeqRange::new(
            fields.required("fromSeq", Field::seq)?,
            fields.required("toSeq", Field::seq)?,
        ))
    };
    let range = request.fields(&["fromSeq", "toSeq"], read).await?;
    let count = woken(request, actions::replay(request.invocation, &id, range).await)?;
    ok(&json!({ "count": count }))
}

pub async fn pause(request: &Request<'_>) -> Result<Response> {
    let id = request.conversation()?;
    actions::set_paused(request.invocation, &id, true).await?;
    ok(&conversations::one(request.invocation, &id).await?)
}

pub async fn resume(request: &Request<'_>) -> Result<Response> {
    let id = request.conversation()?;
    woken(request, actions::set_paused(request.invocation, &id, false).await)?;
    ok(&conversations::one(request.invocation, &id).await?)
}

pub async fn erase(request: &Request<'_>) -> Result<Response> {
    let id = request.conversation()?;
    upkeep::erase::erase(request.invocation, &id).await?;
    ok(&conversations::one(request.invocation, &id).await?)
}

pub async fn skip_gap(request: &Request<'_>) -> Result<Response> {
    let id = request.scoped_id("gap")?;
    let read = |fields: Fields| fields.optional("throughSeq", Field::seq);
    let through = request.fields(&["throughSeq"], read).await?;
    woken(request, gaps::actions::skip_gap(request.invocation, &id, through).await)?;
    ok(&gaps::views::gap(request.invocation, &id).await?)
}

pub async fn retry_reject(request: &Request<'_>) -> Result<Response> {
    let id = request.numeric_id("reject")?;
    let read =
        |fields: Fields| fields.optional("envelope", |it| Envelope::parse(it.json, Source::Reject));
    let corrected = request.fields(&["envelope"], read).await?;
    let appended = rejects::retry(request.invocation, id, corrected).await?;
    ok(&link::announce(request.invocation, appended)
        .map_err(|problem| problem.at_index(None))?
        .first())
}

pub async fn delete_reject(request: &Request<'_>) -> Result<Response> {
    rejects::delete(request.invocation, request.numeric_id("reject")?).await?;
    ok(&json!({ "id": request.id }))
}

pub async fn acknowledge(request: &Request<'_>) -> Result<Response> {
    ok(&alerts::acknowledge(request.invocation, request.numeric_id("alert")?).await?)
}

pub async fn acknowledge_all(request: &Request<'_>) -> Result<Response> {
    ok(&json!({ "count": alerts::acknowledge_all(request.invocation).await? }))
}

/// Wakes the dispatcher after an action, even one that reported an error: it may have committed.
fn woken<T>(request: &Request<'_>, result: Result<T>) -> Result<T> {
    link::wake_soon(request.invocation, News::default());
    result
}
