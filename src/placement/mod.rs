//! Which of several databases a conversation lives in. With one database, nothing here runs a query.
//!
//! No conversation ever moves. A layout is a length that the list of databases has had, and under
//! each an id hashes to one database. A conversation is in the one of those that has it, and a new
//! one begins in that of the newest layout.
//!
//! Before a layout is used, every database records it ([`layouts`]). From then on the guard of each
//! write refuses to begin a conversation anywhere else, so old code beside new cannot make a second.

pub mod gather;
mod layouts;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use sha2::{Digest, Sha256};

pub use self::layouts::{Record, check, require_whole_list};
use crate::invocation::Invocation;
use crate::model::{ConversationId, Problem, Result, Span};
use crate::store::{Batch, sql};

/// Each database numbers its rejects and alerts from its place in the list times 2 to this power.
const NUMBER_BITS: u32 = 40;
/// Those who wait for a look-up include conversations that have nothing to do with that database.
const LOOK_UP_TIMEOUT: Span = Span::seconds(2);
/// Up to 3 MB.
const MOST_REMEMBERED: usize = 10_000;

pub type Homes = BTreeMap<ConversationId, Result<usize>>;

/// The database of the reject or alert with this id.
pub fn database_of(number: i64) -> usize {
    usize::try_from(number >> NUMBER_BITS).unwrap_or(0)
}

/// Where the conversation is, or would begin.
pub async fn home_of(invocation: &Invocation, id: &ConversationId) -> Result<Invocation> {
    let home = homes_of(invocation, [id]).await.remove(id).unwrap_or(Ok(0))?;
    Ok(invocation.on(home))
}

/// As [`home_of`], for many at once. One that cannot be placed does not fail the others.
pub async fn homes_of(
    invocation: &Invocation,
    ids: impl IntoIterator<Item = &ConversationId>,
) -> Homes {
    let (ids, count) = (BTreeSet::from_iter(ids), invocation.settings.databases.len());
    if count == 1 {
        return ids.into_iter().map(|id| (id.clone(), Ok(0))).collect();
    }
    match layouts::in_force(invocation).await {
        Ok(layouts) => place(invocation, ids, &layouts).await,
        // While the list is at fault nothing may begin, but what exists goes on.
        Err(fault) => {
            let everywhere =
                ids.iter().flat_map(|&id| (0..count).map(move |database| (database, id)));
            let found = look_up(invocation, everywhere).await;
            let home =
                |id| found.get(id).and_then(|it| it.clone().ok()).ok_or_else(|| fault.clone());
            ids.into_iter().map(|id| (id.clone(), home(id))).collect()
        }
    }
}

/// As the SQL part `may_not_begin` takes it, for a writer that knows of `layout` databases.
pub fn begin_permit(id: &ConversationId, database: usize, layout: usize) -> usize {
    if home_under(id, layout) == database { layout } else { 0 }
}

/// Stored data depends on this, so it can never change.
fn home_under(id: &ConversationId, layout: usize) -> usize {
    if layout <= 1 {
        return 0;
    }
    let hash = Sha256::digest(id.as_str()).first_chunk().copied().map_or(0, u64::from_be_bytes);
    (hash % layout as u64) as usize
}

async fn place(
    invocation: &Invocation,
    ids: BTreeSet<&ConversationId>,
    layouts: &[usize],
) -> Homes {
    let newest = |id| home_under(id, invocation.settings.databases.len());
    let newcomers = &invocation.isolate.known_newcomers;
    let in_doubt = ids.iter().filter(|id| !newcomers.borrow().contains(**id));
    let older = in_doubt.flat_map(|&id| layouts.iter().map(move |&it| (home_under(id, it), id)));
    let older: Vec<_> = older.filter(|&(database, id)| database != newest(id)).collect();
    let mut homes = look_up(invocation, older.iter().copied()).await;

    // An older home did not answer, but a conversation that is in its newest can be in no other.
    let unsure = ids.iter().filter(|id| homes.get(**id).is_some_and(Result::is_err));
    let in_newest = look_up(invocation, unsure.map(|&id| (newest(id), id))).await;
    homes.extend(in_newest.into_iter().filter(|(_, home)| home.is_ok()));

    let mut newcomers = newcomers.borrow_mut();
    if newcomers.len() >= MOST_REMEMBERED {
        newcomers.clear();
    }
    for id in ids {
        homes.entry(id.clone()).or_insert_with(|| Ok(newest(id)));
    }
    let asked_for = older.into_iter().map(|(_, id)| id);
    let is_newcomer =
        |&id: &_| matches!(homes.get::<ConversationId>(id), Some(&Ok(home)) if home == newest(id));
    newcomers.extend(asked_for.filter(is_newcomer).cloned());
    homes
}

/// Asks each database for its ids. An id that is in none of them has no entry, unless one of them did
/// not answer.
async fn look_up<'a>(
    invocation: &Invocation,
    asks: impl Iterator<Item = (usize, &'a ConversationId)>,
) -> Homes {
    let mut by_database = BTreeMap::<_, BTreeSet<_>>::new();
    for (database, id) in asks {
        by_database.entry(database).or_default().insert(id);
    }
    let ask = async |(&database, ids): (&usize, &BTreeSet<&ConversationId>)| {
        let mut batch = Batch::default();
        let slot = batch.add_for_each(ids, |ids| sql!(conversations_here, ids));
        let read = async |there: &Invocation| Ok(there.run(batch).await?.all(&slot)?);
        match promptly(&invocation.on(database), read).await {
            Ok(found) => Vec::into_iter(found).map(|id| (id, Ok(database))).collect(),
            Err(problem) => {
                Vec::from_iter(ids.iter().map(|&id| (id.clone(), Err(problem.clone()))))
            }
        }
    };
    let mut answers = join_all(by_database.iter().map(ask)).await.concat();
    // Later entries win, so a conversation that was found is placed whatever else has failed.
    answers.sort_by_key(|(_, home)| home.is_ok());
    let mut homes = Homes::new();
    homes.extend(answers);
    homes
}

/// Runs `read` on one database, with a short time limit. A problem names the database.
async fn promptly<T>(
    there: &Invocation,
    read: impl AsyncFnOnce(&Invocation) -> Result<T>,
) -> Result<T> {
    let answer = there.within(LOOK_UP_TIMEOUT, read(there)).await;
    let answer = answer.unwrap_or_else(|| Err(Problem::unavailable("a look-up took too long")));
    answer.map_err(|problem| problem.in_database(there.binding()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_keeps_its_home_from_release_to_release() {
        let homes =
            |id| [1, 2, 3, 4, 7].map(|it| home_under(&ConversationId::new(id).unwrap(), it));
        assert_eq!(
            ["a", "order-1", "会話"].map(homes),
            [[0, 0, 1, 2, 4], [0, 0, 2, 0, 0], [0, 0, 1, 0, 6]]
        );
    }
}
