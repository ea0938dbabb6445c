//! The lists of conversations: by id, or longest waiting first.

use super::conversations::{ConversationView, State, read};
use crate::invocation::Invocation;
use crate::model::{Problem, Result, to_json};
use crate::placement::gather;
use crate::store::page::{Filter, Page, Paging, prefix_bounds};
use crate::store::sql;

/// How many holes of each conversation are shown, and how many stored messages are passed in search
/// of them.
const HOLES: usize = 20;
const SCAN: i64 = 200;
/// No index has conversations by their oldest message, since that would cost a row written for each
/// message. So that order needs a sort, which is done for up to this many.
const MOST_SORTED: usize = 500;

/// How a list is read. The pages after the first keep its order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OrderBy {
    Id,
    Wait,
    /// The same order, where few ids have the prefix.
    WaitInRange,
    /// By when each entered its state, or for a turn by when it is due.
    Place,
}

impl OrderBy {
    fn cursor_name(self) -> &'static str {
        match self {
            Self::Id => "conversations",
            Self::Wait | Self::WaitInRange => "waiting",
            Self::Place => "places",
        }
    }
}

/// By id, unless `states` names some other than idle: then longest waiting first.
pub async fn list(
    invocation: &Invocation,
    states: &[State],
    prefix: &str,
    filter: &Filter,
    paging: &Paging,
) -> Result<Page<ConversationView>> {
    let (of_prefix, of_stream) = (prefix_bounds(prefix), filter.id_bounds());
    let (lowest, highest) = (&of_prefix.0.max(of_stream.0), &of_prefix.1.min(of_stream.1));
    let phases = &to_json(&states.iter().copied().flat_map(State::phases).collect::<Vec<_>>());
    let position = |order: OrderBy| paging.position::<(i64, String)>(order.cursor_name());

    let order = if matches!(states, [] | [State::Idle]) {
        OrderBy::Id
    } else if states.contains(&State::Idle) {
        return Err(Problem::invalid("state", "cannot list `idle` with others; ask for it alone"));
    } else if matches!(position(OrderBy::Place), Ok(Some(_))) {
        OrderBy::Place
    } else {
        let query = sql!(conversations_are_few, phases, lowest, highest, few = MOST_SORTED);
        let ask = async |there: &Invocation| Ok(there.first::<(u8, u8)>(query.clone()).await?);
        let answers = gather::all(invocation, ask).await?;
        let (few_in_phases, few_in_range) =
            answers.into_iter().flatten().fold((1, 1), |all, one| (all.0 & one.0, all.1 & one.1));
        match (few_in_phases, few_in_range) {
            (0, 1) => OrderBy::WaitInRange,
            (0, 0) if paging.cursor.is_none() => OrderBy::Place,
            _ => OrderBy::Wait,
        }
    };

    let (after_since, after_id) = position(order)?.unwrap_or_default();
    macro_rules! page {
        ($statement:ident, $($more:tt)*) => {
            sql!(
                $statement, lowest, highest, after_id,
                limit = paging.rows(), scan = SCAN, holes = HOLES, $($more)*
            )
        };
    }
    let streams = &invocation.settings.streams;
    let (stream, prefixes) = (filter.stream_name(), streams.prefixes());
    let query = match order {
        OrderBy::Id => page!(conversations_by_id, stream, prefixes, only_idle = !states.is_empty()),
        OrderBy::Wait => page!(conversations_by_wait, stream, prefixes, phases, after_since),
        OrderBy::WaitInRange => {
            page!(conversations_by_wait_in_range, stream, prefixes, phases, after_since)
        }
        OrderBy::Place => {
            let names = streams.iter().map(|it| it.name.as_str());
            let names: Vec<_> = names.filter(|&name| stream.is_none_or(|it| it == name)).collect();
            page!(conversations_by_place, streams = to_json(&names), phases, after_since)
        }
    };
    let item =
        |(since, view): (i64, ConversationView)| ((since, view.conversation_id.clone()), view);
    let read = async |there: &Invocation| {
        Ok(read(there, query.clone()).await?.into_iter().map(item).collect())
    };
    Ok(gather::keyed_page(paging, order.cursor_name(), gather::all(invocation, read).await?))
}
