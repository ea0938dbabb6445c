//! Gaps as operators see them.

use serde::{Deserialize, Serialize};

use crate::invocation::Invocation;
use crate::model::ids::{ConversationId, GapId, Seq};
use crate::model::problem::{Problem, Result};
use crate::model::time::Rfc3339;
use crate::store::page::{Order, Page, Paging};
use crate::store::{Query, sql};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    #[serde(skip_serializing)]
    position: i64,
    #[serde(skip_deserializing)]
    id: String,
    conversation_id: ConversationId,
    from_seq: Seq,
    to_seq: Seq,
    status: String,
    flagged_at: Rfc3339,
    late: i64,
    missing: i64,
}

pub async fn gaps(
    invocation: &Invocation,
    conversation: Option<&ConversationId>,
    status: Option<&str>,
    order: Order,
    paging: &Paging,
) -> Result<Page> {
    let page = paging.window("gaps", order)?;
    let query = match (conversation, status) {
        (None, None) => sql!(gaps_all, page),
        (None, Some(status)) => sql!(gaps_by_status, status, page),
        (Some(id), status) => {
            sql!(gaps_of_conversation, id, status, page)
        }
    };
    let gaps = read_gaps(invocation, query).await?;
    Ok(paging.page("gaps", gaps.into_iter().map(|gap| (gap.position, gap))))
}

pub async fn gap(invocation: &Invocation, id: &GapId) -> Result<Gap> {
    let page = Paging::first(1).window("gaps", Order::Oldest)?;
    let query = sql!(gap_one, id = &id.conversation, to_seq = id.number, page);
    let mut gaps = read_gaps(invocation, query).await?;
    gaps.pop().ok_or_else(|| Problem::not_found("gap"))
}

async fn read_gaps(invocation: &Invocation, query: Query) -> Result<Vec<Gap>> {
    let mut gaps: Vec<Gap> = invocation.all(query).await?;
    for gap in &mut gaps {
        gap.id = GapId::new(&gap.conversation_id, gap.to_seq.0).to_string();
    }
    Ok(gaps)
}
