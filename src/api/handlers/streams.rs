//! Streams: listing, pausing and resuming them.

use std::rc::Rc;

use super::bulk::everywhere;
use crate::api::request::Request;
use crate::config::Stream;
use crate::delivery::link;
use crate::model::problem::{Problem, Result};
use crate::reports::streams::{self, Destination, StreamView};
use crate::store::page::Page;
use crate::turns::streams::set_paused;

pub async fn list_streams(request: &Request<'_>) -> Result<Page<StreamView>> {
    Ok(Page::whole(&views(request).await?))
}

pub async fn pause_stream(request: &Request<'_>, id: Rc<Stream>) -> Result<StreamView> {
    set_and_show(request, &id, true).await
}

pub async fn resume_stream(request: &Request<'_>, id: Rc<Stream>) -> Result<StreamView> {
    set_and_show(request, &id, false).await
}

async fn set_and_show(request: &Request<'_>, stream: &Stream, paused: bool) -> Result<StreamView> {
    everywhere(request, async |there, _| {
        set_paused(there, stream, paused).await.map(|()| (1, false))
    })
    .await?;
    let view = views(request).await?.into_iter().find(|view| view.name == stream.name);
    view.ok_or_else(|| Problem::not_found("stream"))
}

async fn views(request: &Request<'_>) -> Result<Vec<StreamView>> {
    let invocation = request.invocation();
    let mut views = streams::list(invocation).await?;
    // Only the dispatcher knows of a Rust handler.
    let deliveries = link::deliveries(invocation).await.unwrap_or_default();
    for view in &mut views {
        if let Some(&delivery) = deliveries.get(&view.name) {
            view.delivery = Destination::of(invocation.settings.role, delivery);
        }
    }
    Ok(views)
}
