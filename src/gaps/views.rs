//! Gaps as operators see them.

use serde::{Deserialize, Serialize};

use crate::invocation::Invocation;
use crate::model::{ConversationId, GapId, Problem, Result, Rfc3339, Seq, SeqRange, Time};
use crate::placement::gather::{self, Numbered, NumberedPaging};
use crate::store::page::{Filter, Order, Page, Paging, name_of};
use crate::store::{Query, bit, sql};

/// How many ranges of each kind a gap shows.
const RANGES_ALONE: usize = 1_000;
const RANGES_IN_A_LIST: usize = 20;

/// A range of seqs that was still missing at its deadline. It keeps its id and range when partly
/// filled. Each of its lists of ranges stops at 1,000, or at 20 on a page of gaps.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    #[serde(skip_serializing)]
    position: i64,
    #[serde(default)]
    id: String,
    conversation_id: ConversationId,
    #[serde(default)]
    stream: String,
    from_seq: Seq,
    to_seq: Seq,
    /// `open` still blocks its conversation.
    status: GapStatus,
    flagged_at: Rfc3339,
    /// How many of its messages came after it was skipped.
    late: i64,
    /// How many of its seqs never arrived before it closed, or are still awaited.
    missing: i64,
    /// The seqs that are still waited for.
    awaiting: Vec<SeqRange>,
    /// The messages that came late, and have no replay done or under way.
    undelivered: Vec<SeqRange>,
    /// The seqs that were given up, and never came.
    lost: Vec<SeqRange>,
    /// True once somebody has seen this loss and accepted it.
    #[serde(deserialize_with = "bit")]
    dismissed: bool,
    /// True if it is open, and so wide beside what waits above it that a seq is likely to be a mistake.
    /// Truncate the conversation then, since skipping would make every real message late.
    #[serde(default)]
    looks_wild: bool,
    /// While it is open: how many later seqs of its conversation are missing too, and wait to be flagged.
    #[serde(default)]
    missing_behind: i64,
    /// What has become of a replay of its late messages that has not gone through.
    #[cfg_attr(test, schemars(extend("enum" = ["waiting", "failed", null])))]
    replay: Option<String>,
    /// Its conversation's first seq, and how many messages above the cursor are stored and missing.
    #[serde(skip_serializing)]
    around: (Seq, i64, i64),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub enum GapStatus {
    Open,
    Filled,
    Skipped,
}

pub struct GapFilter {
    pub filter: Filter,
    pub status: Option<GapStatus>,
    pub undelivered: Option<bool>,
    pub lost: Option<bool>,
    pub missing: Option<bool>,
    pub dismissed: Option<bool>,
}

pub async fn list(
    invocation: &Invocation,
    wanted: &GapFilter,
    order: Order,
    paging: &Paging,
) -> Result<Page<Gap>> {
    let paging = NumberedPaging::new(invocation, paging, "gaps", order)?;
    let read =
        async |there: &Invocation| Ok(there.all(wanted.query(there, paging.window(there))).await?);
    let parts = gather::rows(invocation, &wanted.filter, read).await?;
    Ok(paging.page(parts, |gap: Gap| gap.named(invocation)))
}

pub async fn one(invocation: &Invocation, id: &GapId) -> Result<Gap> {
    let query = sql!(gap_shown, id = &id.conversation, to_seq = id.number, ranges = RANGES_ALONE);
    let gap: Option<Gap> = invocation.first(query).await?;
    gap.map(|gap| gap.named(invocation)).ok_or_else(|| Problem::not_found("gap"))
}

impl GapFilter {
    fn query(&self, invocation: &Invocation, page: String) -> Query {
        let Self { ref filter, status, undelivered, lost, missing, dismissed } = *self;
        macro_rules! walk {
            ($statement:ident $(, $more:ident)?) => {
                sql!(
                    $statement, $($more,)? undelivered, lost, missing, dismissed, page,
                    status = status.map(name_of),
                    stream = filter.stream_name(),
                    prefixes = invocation.settings.streams.prefixes(),
                    ranges = RANGES_IN_A_LIST,
                )
            };
        }
        let are_all_missing =
            missing == Some(true) || (lost, dismissed) == (Some(true), Some(false));
        match &filter.conversation {
            Some(id) => walk!(gaps_of_conversation, id),
            None if undelivered == Some(true) => walk!(gaps_with_undelivered),
            None if status.is_some() => walk!(gaps_by_status),
            None if are_all_missing => walk!(gaps_with_missing),
            None => walk!(gaps_listed),
        }
    }
}

impl Numbered for Gap {
    fn number(&self) -> i64 {
        self.position
    }

    fn made_at(&self) -> Time {
        self.flagged_at.0
    }
}

impl Gap {
    fn named(mut self, invocation: &Invocation) -> Self {
        self.id = GapId::new(&self.conversation_id, self.to_seq.0).to_string();
        self.stream.clone_from(&invocation.settings.streams.of(&self.conversation_id).name);
        if self.status == GapStatus::Open {
            let ((start, stored, missing), last) = (self.around, self.awaiting.last());
            self.looks_wild = last.is_some_and(|&hole| super::looks_wild(hole, start, stored));
            self.missing_behind = (missing - self.missing).max(0);
        }
        self
    }
}
