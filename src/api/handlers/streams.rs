//! Streams: listing, pausing, resuming and rebuilding them.

use std::rc::Rc;

use super::bulk::everywhere;
use crate::api::input::{Name, input};
use crate::api::request::Request;
use crate::config::Stream;
use crate::model::{Problem, Result};
use crate::placement;
use crate::reports::conversations;
use crate::reports::streams::{self, StreamView};
use crate::reports::upcoming::{self, Upcoming};
use crate::store::page::Page;
use crate::turns::streams::set_paused;
use crate::upkeep::rebuild;

input! {
    /// What to rebuild.
    struct RebuildRequest {
        /// Only this key, without the stream's prefix. The default is every key.
        "key" key: Option<Name>,
    }

    struct UpcomingQuery {
        /// Only those of this key, without the stream's prefix.
        "key" key: Option<Name>,
    }
}

pub async fn list_streams(request: &Request<'_>) -> Result<Page<StreamView>> {
    Ok(Page::whole(&streams::list(request.invocation()).await?))
}

pub async fn list_upcoming(
    request: &Request<'_>,
    id: Rc<Stream>,
    query: UpcomingQuery,
) -> Result<Page<Upcoming>> {
    let only = query.key.map(|Name(key)| id.conversation(&key)).transpose()?;
    Ok(Page::whole(&upcoming::list(request.invocation(), &id, only.as_ref()).await?))
}

pub async fn pause_stream(request: &Request<'_>, id: Rc<Stream>) -> Result<StreamView> {
    set_and_show(request, &id, true).await
}

pub async fn resume_stream(request: &Request<'_>, id: Rc<Stream>) -> Result<StreamView> {
    set_and_show(request, &id, false).await
}

pub async fn rebuild_stream(
    request: &Request<'_>,
    id: Rc<Stream>,
    body: RebuildRequest,
) -> Result<StreamView> {
    let only = body.key.map(|Name(key)| id.conversation(&key)).transpose()?;
    if let Some(only) = only.as_ref().filter(|_| id.code.resets) {
        conversations::one(&placement::home_of(request.invocation(), only).await?, only).await?;
    }
    everywhere(request, async |there, news| {
        news.has_rebuild = true;
        rebuild::start(there, &id, only.as_ref()).await.map(|()| (1, false))
    })
    .await?;
    show(request, &id).await
}

async fn set_and_show(request: &Request<'_>, stream: &Stream, paused: bool) -> Result<StreamView> {
    everywhere(request, async |there, _| {
        set_paused(there, stream, paused).await.map(|()| (1, false))
    })
    .await?;
    show(request, stream).await
}

async fn show(request: &Request<'_>, stream: &Stream) -> Result<StreamView> {
    let views = streams::list(request.invocation()).await?;
    views
        .into_iter()
        .find(|view| view.name == stream.name)
        .ok_or_else(|| Problem::not_found("stream"))
}
