//! Checking the list of databases against what each of them has recorded, and growing it.

use std::rc::Rc;

use futures_util::future::{join_all, try_join_all};
use serde::Deserialize;

use super::{NUMBER_BITS, promptly};
use crate::invocation::Invocation;
use crate::model::{Code, Problem, Result, to_json};
use crate::store::{Batch, Query, bit, sql};

/// What one database knows of the list.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    installation: Option<String>,
    position: Option<usize>,
    layouts: Vec<usize>,
    bindings: Option<String>,
    /// The latest layout that every database has recorded.
    settled: usize,
    #[serde(deserialize_with = "bit")]
    is_empty: bool,
}

impl Record {
    pub fn query() -> Query {
        sql!(database_record)
    }

    /// Fails unless a conversation may begin here, by `begin_permit`'s answer for it.
    pub fn admit(&self, right: usize, layout: usize) -> Result<()> {
        self.require_whole_list(layout)?;
        let detail = "This conversation was forgotten, or a database was added, while this request \
                      was under way. Nothing was stored. Try again.";
        (right == self.newest())
            .then_some(())
            .ok_or_else(|| Problem::new(Code::Unavailable, detail))
    }

    fn newest(&self) -> usize {
        self.layouts.last().copied().unwrap_or(1)
    }

    fn require_whole_list(&self, count: usize) -> Result<()> {
        let bindings = self.bindings.as_deref().unwrap_or_default();
        let shortened = || {
            fault(format!(
                "has {count} of the databases that it has had, which are {bindings}. It may only \
                 grow: list them all. During a deploy that adds one, try again."
            ))
        };
        (self.newest() <= count).then_some(()).ok_or_else(shortened)
    }
}

/// Fails, naming the database, if one cannot be read or the list is not as they have recorded it.
pub async fn check(invocation: &Invocation) -> Result<()> {
    let records = read_all(invocation).await;
    let layouts = bring_into_force(invocation, &records).await;
    layouts.and(records.into_iter().try_for_each(|record| record.map(drop)))
}

/// Fails if this database knows of more databases than this Worker does.
pub async fn require_whole_list(there: &Invocation) -> Result<()> {
    commit(there, Batch::default()).await?.require_whole_list(there.settings.databases.len())
}

/// Every layout, the newest of which is the present list.
pub(super) async fn in_force(invocation: &Invocation) -> Result<Rc<[usize]>> {
    let count = invocation.settings.databases.len();
    if let Some(known) =
        invocation.isolate.layouts.borrow().clone().filter(|it| it.last() == Some(&count))
    {
        return Ok(known);
    }
    let layouts = bring_into_force(invocation, &read_all(invocation).await).await?;
    invocation.isolate.known_newcomers.take();
    invocation.isolate.layouts.replace(Some(layouts.clone()));
    Ok(layouts)
}

async fn read_all(invocation: &Invocation) -> Vec<Result<Record>> {
    let read = async |there: Invocation| match there.settings.databases.len() {
        1 => commit(&there, Batch::default()).await,
        _ => {
            promptly(&there, async |there: &Invocation| commit(there, Batch::default()).await).await
        }
    };
    join_all(invocation.databases().map(read)).await
}

/// Once any database says that the present list is settled, the others need not answer.
async fn bring_into_force(
    invocation: &Invocation,
    records: &[Result<Record>],
) -> Result<Rc<[usize]>> {
    let mut records = records;
    let again;
    // Another Worker may have grown the list between one of those reads and the next.
    if validate(invocation, records).is_err() {
        again = read_all(invocation).await;
        records = &again;
        validate(invocation, records)?;
    }
    let count = invocation.settings.databases.len();
    if let Some(record) = records.iter().flatten().find(|record| record.settled == count) {
        return Ok(record.layouts.as_slice().into());
    }
    records.iter().try_for_each(|record| record.as_ref().map(drop).map_err(Clone::clone))?;
    grow(invocation).await
}

fn validate(invocation: &Invocation, records: &[Result<Record>]) -> Result<()> {
    let known = || records.iter().flatten();
    let installation = known().find_map(|record| record.installation.as_ref());
    let settled = known().map(|record| record.settled).max().unwrap_or(1);
    for (index, record) in records.iter().enumerate() {
        let Ok(record) = record else { continue };
        let name = invocation.on(index).binding().to_owned();
        record.require_whole_list(records.len())?;
        require_position(&name, record, index, installation)?;
        if record.position.is_none() && index > 0 && !record.is_empty {
            return Err(fault(format!(
                "has {name} as a new database, but it has conversations. Keep the first database \
                 first, and add only empty ones, each under one binding."
            )));
        }
        if record.position.is_none() && settled > 1 && index < settled {
            return Err(fault(format!(
                "has {name} in the place of a database that is in use, but {name} is a new one. \
                 Bind it to the database that it had, and add new ones at the end."
            )));
        }
    }
    Ok(())
}

fn require_position(
    name: &str,
    record: &Record,
    index: usize,
    installation: Option<&String>,
) -> Result<()> {
    match record.position {
        None => Ok(()),
        _ if record.installation.as_ref() != installation => {
            Err(fault(format!("has {name}, which belongs to another installation.")))
        }
        Some(position) if position != index => Err(fault(format!(
            "has {name} in place {}, but its database has place {}. Put the list back in its \
             order, and give each database one binding.",
            index + 1,
            position + 1
        ))),
        Some(_) => Ok(()),
    }
}

/// Each step is safe to repeat, and for several Workers to take at once.
async fn grow(invocation: &Invocation) -> Result<Rc<[usize]>> {
    let (count, bindings) =
        (invocation.settings.databases.len(), &invocation.settings.databases.join(","));
    let paused: Vec<String> = invocation.on(0).all(sql!(paused_streams)).await?;
    // One at a time, so that a second binding to a database finds that it has a position.
    let mut installation = invocation.nonce();
    for (position, there) in invocation.databases().enumerate() {
        let mut batch = Batch::default();
        if position > 0 {
            let base = (position as i64) << NUMBER_BITS;
            batch.add(sql!(number_alerts_from, base));
            batch.add(sql!(number_rejects_from, base));
            batch.add(sql!(drop_alerts_through, base));
            batch.add(sql!(drop_numbering_reject));
            batch.add_for_each(&paused, |streams| sql!(inherit_pauses, streams));
        }
        batch.add(sql!(take_position, installation = &installation, position));
        let record = commit(&there, batch).await?;
        if position == 0 {
            installation = record.installation.clone().unwrap_or_default();
        }
        require_position(there.binding(), &record, position, Some(&installation))?;
    }

    let first = commit(&invocation.on(0), Batch::of(sql!(add_layout, count, bindings))).await?;
    first.require_whole_list(count)?;
    let layouts = &to_json(&first.layouts);
    for query in [sql!(copy_layouts, layouts, bindings), sql!(settle_layout, count)] {
        let write = async |there: Invocation| commit(&there, Batch::of(query.clone())).await;
        try_join_all(invocation.databases().map(write)).await?;
    }
    Ok(first.layouts.into())
}

/// Runs `batch`, and reads the record after it.
async fn commit(there: &Invocation, mut batch: Batch) -> Result<Record> {
    let record = batch.add(Record::query());
    Ok(there.run(batch).await?.one(&record)?)
}

/// `rule` continues a sentence about the setting.
fn fault(rule: String) -> Problem {
    Problem::new(Code::Misconfigured, format!("INORDER_DATABASES {rule}"))
}
