//! A batch of envelopes whose conversations may be in several databases.

use std::borrow::Cow;
use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::Verdict;
use crate::invocation::Invocation;
use crate::model::{Envelope, Problem, Result};
use crate::placement::{self, Homes};

/// The envelopes that are for one database.
pub struct Part<'a> {
    pub home: Invocation,
    pub envelopes: Cow<'a, [Envelope]>,
    /// The place of each in the whole batch, unless they are all of it.
    indexes: Vec<usize>,
}

/// There is at least one part.
pub async fn split<'a>(
    invocation: &Invocation,
    envelopes: &'a [Envelope],
) -> Result<Vec<Part<'a>>> {
    let homes = placement::homes_of(invocation, envelopes.iter().map(|it| &it.conversation)).await;
    split_by(invocation, &homes, envelopes)
}

pub fn split_by<'a>(
    invocation: &Invocation,
    homes: &Homes,
    envelopes: &'a [Envelope],
) -> Result<Vec<Part<'a>>> {
    let mut indexes = BTreeMap::<_, Vec<_>>::new();
    for (index, envelope) in envelopes.iter().enumerate() {
        let home = homes.get(&envelope.conversation).cloned().unwrap_or(Ok(0))?;
        indexes.entry(home).or_default().push(index);
    }
    if indexes.len() <= 1 {
        let home = invocation.on(indexes.into_keys().next().unwrap_or(0));
        return Ok(vec![Part { home, envelopes: envelopes.into(), indexes: Vec::new() }]);
    }
    let part = |(database, indexes): (usize, Vec<usize>)| Part {
        home: invocation.on(database),
        envelopes: indexes.iter().filter_map(|&index| envelopes.get(index)).cloned().collect(),
        indexes,
    };
    Ok(indexes.into_iter().map(part).collect())
}

/// No transaction spans databases. So the batch is checked whole, which leaves only a race or a
/// failure to stop a part of it. The problem then says what was stored.
pub async fn append(
    parts: &[Part<'_>],
    append_at: &impl AsyncFn(&Invocation, &[Envelope]) -> Verdict,
) -> Verdict {
    if let [only] = parts {
        return append_at(&only.home, &only.envelopes).await;
    }
    let check = async |part: &Part| {
        super::check(&part.home, &part.envelopes).await.map_err(|it| part.of_whole(it))
    };
    let refusals = join_all(parts.iter().map(check)).await.into_iter().filter_map(Result::err);
    if let Some(first) = refusals.min_by_key(|problem| (problem.index.is_none(), problem.index)) {
        return Err(first);
    }

    let results = join_all(parts.iter().map(|part| append_at(&part.home, &part.envelopes))).await;
    let (mut receipts, mut problems) = (BTreeMap::new(), Vec::new());
    for (part, result) in parts.iter().zip(results) {
        match result {
            Ok(stored) => receipts.extend(part.indexes.iter().copied().zip(stored)),
            Err(problem) => problems.push(part.of_whole(problem)),
        }
    }
    // An unknown outcome matters most, since any other answer says that nothing more was stored.
    match problems.into_iter().max_by_key(|problem| problem.code.status()) {
        None => Ok(receipts.into_values().collect()),
        Some(problem) if receipts.is_empty() => Err(problem),
        Some(problem) => Err(problem.with_committed(receipts.into_keys().collect())),
    }
}

impl Part<'_> {
    /// Restates a problem with this part as one with the whole batch.
    fn of_whole(&self, problem: Problem) -> Problem {
        match problem.index {
            Some(index) => problem.at_index(self.indexes.get(index).copied()),
            None => problem.in_database(self.home.binding()),
        }
    }
}
