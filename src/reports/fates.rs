//! What became of each seq of a conversation, in ranges.

use serde::{Deserialize, Serialize};

use crate::conversation::state::TurnStatus;
use crate::invocation::Invocation;
use crate::model::{ConversationId, GapId, Problem, Result, Seq, SeqRange};
use crate::store::page::{Page, Paging, cursor};
use crate::store::sql;

/// How many messages, gaps and replays one page looks at. It ends early where there are more.
const SCAN: usize = 5_000;
const LIST: &str = "fates";

/// Consecutive seqs that have the same fate.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Fate {
    #[serde(flatten)]
    range: SeqRange,
    /// `late`: came after it was skipped, and is not delivered. `replaying`: a replay is waiting or
    /// running. `missing`: still waited for. `lost`: given up, and never came. `erased`: erased or
    /// expired.
    fate: Kind,
    /// The gap that they lie in, if they are missing, lost, late or being replayed.
    gap_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
enum Kind {
    Applied,
    Waiting,
    Running,
    Failed,
    Late,
    Replaying,
    Missing,
    Lost,
    Erased,
}

/// The statement `fates_evidence`. Each list is in seq order.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evidence {
    start: Seq,
    head: Seq,
    cursor: Seq,
    erased_through: Seq,
    skip_through: Seq,
    /// The turn that holds the conversation, and 1 if it is a replay.
    turn: Option<(Seq, Seq, TurnStatus, u8)>,
    messages: Vec<(Seq, Kind)>,
    /// Those that are not filled.
    gaps: Vec<(Seq, Seq)>,
    replays: Vec<(Seq, Seq)>,
}

pub async fn list(
    invocation: &Invocation,
    id: &ConversationId,
    wanted: SeqRange,
    paging: &Paging,
) -> Result<Page<Fate>> {
    let from_seq = paging.position(LIST)?.map_or(wanted.from_seq, |reached: Seq| reached + 1);
    let query = sql!(fates_evidence, id, from_seq, to_seq = wanted.to_seq, scan = SCAN);
    let mut evidence: Evidence =
        invocation.first(query).await?.ok_or_else(|| Problem::not_found("conversation"))?;

    let (first, last) = (from_seq.max(evidence.start), wanted.to_seq.min(evidence.head));
    let reached = evidence.horizon().map_or(last, |horizon| horizon.max(first).min(last));
    evidence.merge_replays();
    let fates = evidence.fates(id, SeqRange::new(first, reached));
    let mut page = paging.page(LIST, fates.into_iter().map(|fate| (fate.range.to_seq, fate)));
    if page.next_cursor.is_none() && reached < last {
        page.next_cursor = Some(cursor(LIST, &reached));
    }
    Ok(page)
}

impl Evidence {
    /// The last seq that all the lists speak for, if one of them was cut short.
    fn horizon(&self) -> Option<Seq> {
        let ends = [
            self.messages.get(SCAN - 1).map(|&(seq, _)| seq),
            self.gaps.get(SCAN - 1).map(|&(_, to)| to),
            self.replays.get(SCAN - 1).map(|&(from, _)| from),
        ];
        ends.into_iter().flatten().min()
    }

    /// Replays may overlap, and a search needs ranges that do not.
    fn merge_replays(&mut self) {
        self.replays.dedup_by(|next, earlier| {
            let overlaps = next.0 <= earlier.1;
            if overlaps {
                earlier.1 = earlier.1.max(next.1);
            }
            overlaps
        });
    }

    /// A fate can change only at the edge of something known, so one seq speaks for each stretch
    /// between two edges.
    fn fates(&self, id: &ConversationId, wanted: SeqRange) -> Vec<Fate> {
        let ranges = (self.messages.iter().map(|&(seq, _)| (seq, seq)))
            .chain(self.gaps.iter().chain(&self.replays).copied())
            .chain(self.turn.map(|(from, to, ..)| (from, to)));
        let mut ends: Vec<_> = (ranges.flat_map(|(from, to)| [from - 1, to]))
            .chain([self.cursor, self.erased_through, self.skip_through, wanted.to_seq])
            .filter(|end| (wanted.from_seq..=wanted.to_seq).contains(end))
            .collect();
        ends.sort_unstable();
        ends.dedup();

        let mut fates: Vec<Fate> = Vec::new();
        for end in ends {
            let gap = covering(&self.gaps, end);
            let fate = self.fate_of(end, gap.is_some());
            let is_of_gap =
                matches!(fate, Kind::Missing | Kind::Lost | Kind::Late | Kind::Replaying);
            let gap_id = gap.filter(|_| is_of_gap).map(|(_, to)| GapId::new(id, to.0).to_string());
            let from = fates.last().map_or(wanted.from_seq, |last| last.range.to_seq + 1);
            match fates.last_mut() {
                Some(last) if last.fate == fate && last.gap_id == gap_id => last.range.to_seq = end,
                _ => fates.push(Fate { range: SeqRange::new(from, end), fate, gap_id }),
            }
        }
        fates
    }

    fn fate_of(&self, seq: Seq, is_in_gap: bool) -> Kind {
        if seq <= self.erased_through {
            return Kind::Erased;
        }
        let found = self.messages.binary_search_by_key(&seq, |&(seq, _)| seq);
        let Some(&(_, stored)) = found.ok().and_then(|index| self.messages.get(index)) else {
            return match seq > self.cursor.max(self.skip_through) {
                true => Kind::Missing,
                // Retention keeps the rows in a gap, so there an absent one never came.
                false if is_in_gap => Kind::Lost,
                false => Kind::Erased,
            };
        };
        match self.turn.filter(|&(from, to, ..)| (from..=to).contains(&seq)) {
            Some((.., TurnStatus::Failed, _)) => Kind::Failed,
            Some((.., 1)) => Kind::Replaying,
            Some((.., TurnStatus::Running, _)) => Kind::Running,
            _ if covering(&self.replays, seq).is_some() => Kind::Replaying,
            _ => stored,
        }
    }
}

fn covering(ranges: &[(Seq, Seq)], seq: Seq) -> Option<(Seq, Seq)> {
    let next = ranges.get(ranges.partition_point(|&(_, to)| to < seq));
    next.copied().filter(|&(from, _)| from <= seq)
}
