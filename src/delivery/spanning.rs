//! A batch of envelopes whose conversations are in several databases.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use crate::invocation::Invocation;
use crate::log::{self, Receipt};
use crate::model::envelope::Envelope;
use crate::model::problem::{Problem, Result};
use crate::placement;

pub enum Parts {
    One(Invocation),
    Several(Vec<Part>),
}

/// The envelopes that are for one database.
pub struct Part {
    home: Invocation,
    envelopes: Vec<Envelope>,
    /// The place of each in the whole batch.
    indexes: Vec<usize>,
}

impl Parts {
    pub async fn of(invocation: &Invocation, envelopes: &[Envelope]) -> Result<Self> {
        if invocation.settings.databases.len() == 1 {
            return Ok(Self::One(invocation.clone()));
        }
        let homes =
            placement::homes_of(invocation, envelopes.iter().map(|it| &it.conversation)).await;
        let mut indexes = BTreeMap::<_, Vec<_>>::new();
        for (index, envelope) in envelopes.iter().enumerate() {
            let home = homes.get(&envelope.conversation).cloned().unwrap_or(Ok(0))?;
            indexes.entry(home).or_default().push(index);
        }
        if indexes.len() <= 1 {
            return Ok(Self::One(invocation.on(indexes.into_keys().next().unwrap_or(0))));
        }
        let part = |(database, indexes): (usize, Vec<usize>)| Part {
            home: invocation.on(database),
            envelopes: indexes.iter().filter_map(|&index| envelopes.get(index)).cloned().collect(),
            indexes,
        };
        Ok(Self::Several(indexes.into_iter().map(part).collect()))
    }
}

/// No transaction spans databases. So the batch is checked whole, which leaves only a race or a
/// failure to stop a part of it. The problem then says what was stored.
pub async fn append(
    parts: &[Part],
    append_at: &impl AsyncFn(&Invocation, &[Envelope]) -> Result<Vec<Receipt>>,
) -> Result<Vec<Receipt>> {
    let check = async |part: &Part| {
        log::check(&part.home, &part.envelopes).await.map_err(|it| part.of_whole(it))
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

impl Part {
    /// Restates a problem with this part as one with the whole batch.
    fn of_whole(&self, problem: Problem) -> Problem {
        match problem.index {
            Some(index) => problem.at_index(self.indexes.get(index).copied()),
            None => problem.in_database(self.home.binding()),
        }
    }
}
