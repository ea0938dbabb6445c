//! Events that inorder has taken, and that have no seq yet: held ones, and delayed follow-ups.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::config::Stream;
use crate::invocation::Invocation;
use crate::model::{ConversationId, Result, Rfc3339};
use crate::placement::gather;
use crate::store::page::Filter;
use crate::store::{Batch, sql};

/// Of each kind, from each database.
const MOST_LISTED: usize = 100;

/// An event that is still to join its conversation.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Upcoming {
    /// `held`: it waits out its reorder window. `delayed`: it was emitted with a `delay`.
    #[cfg_attr(test, schemars(extend("enum" = ["held", "delayed"])))]
    kind: String,
    conversation_id: ConversationId,
    /// When it goes. A held event goes sooner if a later one does, and later while its queue is behind.
    due_at: Rfc3339,
    /// What `orderBy` gave for a held event.
    order_value: Option<Box<RawValue>>,
    /// The conversation that emitted a delayed event.
    source: Option<ConversationId>,
    /// Null if it is over 4,000 bytes.
    body: Option<Box<RawValue>>,
}

/// Soonest first. A follow-up is kept with its source, so it can be in any database.
pub async fn list(
    invocation: &Invocation,
    stream: &Rc<Stream>,
    only: Option<&ConversationId>,
) -> Result<Vec<Upcoming>> {
    let ((lowest, highest), prefixes) =
        (&Filter::of(stream, only).id_bounds(), &invocation.settings.streams.prefixes());
    let (window, stream, limit) = (stream.gaps.timeout, &stream.name, MOST_LISTED);
    let read = async |there: &Invocation| {
        let mut batch = Batch::default();
        let held = batch.add(sql!(upcoming_held, stream, prefixes, lowest, highest, limit, window));
        let delayed = batch.add(sql!(upcoming_delayed, stream, prefixes, lowest, highest, limit));
        let rows = there.run(batch).await?;
        Ok([rows.all::<Upcoming>(&held)?, rows.all(&delayed)?])
    };
    let mut all: Vec<_> =
        gather::all(invocation, read).await?.into_iter().flatten().flatten().collect();
    all.sort_by_key(|event| event.due_at.0);
    all.truncate(2 * MOST_LISTED);
    Ok(all)
}
