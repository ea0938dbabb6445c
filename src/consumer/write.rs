//! Storing what a queue batch held for one database. Each item is judged alone, so that a bad one does not take its
//! neighbours with it.

use std::collections::BTreeSet;

use super::decode::Item;
use super::rejects::{self, NewReject};
use crate::invocation::Invocation;
use crate::log::{Facts, Plan, Written};
use crate::model::envelope::Envelope;
use crate::model::limits;
use crate::model::news::News;
use crate::model::problem::{Code, Problem};
use crate::model::tally::Tally;
use crate::store::{Batch, StoreError, retry_while_stale};

/// How often a write that SQL refuses is halved, in one queue batch. Finding one item among a
/// thousand takes ten, and each costs up to five calls of the invocation's 400.
const HALVINGS: usize = 60;

/// An item, with the place of the queue message that it came in.
pub(super) type Entry<'a> = (usize, &'a Item);

pub(super) struct Writer<'a> {
    pub invocation: Invocation,
    /// What has been done so far.
    pub news: News,
    /// Once the database has failed, the rest of the batch does not wait for it again.
    pub has_failed: bool,
    queue: &'a str,
    halvings: usize,
}

impl<'a> Writer<'a> {
    pub fn new(invocation: Invocation, queue: &'a str) -> Self {
        Self { invocation, news: News::default(), has_failed: false, queue, halvings: 0 }
    }

    /// Stores each item in its turn, or keeps it as a reject. Returns the places of the messages
    /// with an item for which neither could be done.
    pub async fn write(&mut self, entries: &[Entry<'_>]) -> BTreeSet<usize> {
        let (mut parts, mut unwritten) = (parts_that_fit(entries), BTreeSet::new());
        parts.reverse();
        while let Some(part) = parts.pop() {
            let places = part.iter().map(|(place, _)| place);
            if self.has_failed {
                unwritten.extend(places);
                continue;
            }
            let result = match self.store(part).await {
                Err(StoreError::Refused(_)) if part.len() > 1 && self.halvings < HALVINGS => {
                    self.halvings += 1;
                    parts.extend(part.chunks(part.len().div_ceil(2)).rev());
                    continue;
                }
                Err(refusal @ StoreError::Refused(_)) => {
                    self.invocation.log_problem("consume_failed", &refusal.into());
                    self.reject_all(part).await.map(|()| Vec::new())
                }
                result => result,
            };
            match result {
                Ok(too_early) => unwritten.extend(too_early),
                Err(StoreError::Refused(_)) => unwritten.extend(places),
                Err(error) => {
                    self.fail(error);
                    unwritten.extend(places);
                }
            }
        }
        unwritten
    }

    pub fn fail(&mut self, error: StoreError) {
        self.has_failed = true;
        self.news.is_full = matches!(error, StoreError::Full);
        self.invocation.log_problem("consume_failed", &error.into());
    }

    /// Returns the places of the messages whose conversation may not begin here just now.
    async fn store(&mut self, entries: &[Entry<'_>]) -> Result<Vec<usize>, StoreError> {
        let (invocation, queue) = (&self.invocation, self.queue);
        let envelopes = || entries.iter().filter_map(|(_, item)| item.envelope.as_ref().ok());
        // Before the write, which may commit and still report an error.
        note_streams(invocation, envelopes(), &mut self.news);
        let (tally, too_early) = retry_while_stale(async |tries| {
            let facts = Facts::for_try(invocation, envelopes(), tries).await?;
            let mut plan = Plan::new(&facts, &invocation.settings, invocation.now());
            let (mut receipts, mut refused, mut too_early) = (Vec::new(), Vec::new(), Vec::new());
            for &(place, item) in entries {
                match item.envelope.as_ref().map(|it| plan.admit(std::slice::from_ref(it))) {
                    Ok(Ok(receipt)) => receipts.extend(receipt),
                    Ok(Err(problem)) if problem.code.status() == 503 => too_early.push(place),
                    Ok(Err(problem)) => refused.push(NewReject::new(item, &problem)),
                    Err(problem) => refused.push(NewReject::new(item, problem)),
                }
            }

            let mut batch = Batch::default();
            let pending = plan.write(&mut batch);
            let rows = rejects::keep(invocation, batch, queue, &refused).await?;
            let written = pending.read(&rows)?;
            Written::log(invocation, &written.finalize(receipts));
            Ok((Tally { rejects: refused.len() as i64, ..written.tally }, too_early))
        })
        .await?;
        self.news.tally += tally;
        Ok(too_early)
    }

    async fn reject_all(&mut self, entries: &[Entry<'_>]) -> Result<(), StoreError> {
        let detail = "The database refused to store this message, and the Worker's log has its \
                      reason. Retry it once that is corrected.";
        let refusal = Problem::new(Code::StatementFailed, detail);
        let refused =
            entries.iter().map(|(_, it)| NewReject::new(it, it.problem().unwrap_or(&refusal)));
        rejects::keep(&self.invocation, Batch::default(), self.queue, &Vec::from_iter(refused))
            .await?;
        self.news.tally.rejects += entries.len() as i64;
        Ok(())
    }
}

/// Tells the dispatcher which streams to look at.
pub(super) fn note_streams<'a>(
    invocation: &Invocation,
    envelopes: impl Iterator<Item = &'a Envelope>,
    news: &mut News,
) {
    for envelope in envelopes {
        let name = &invocation.settings.streams.of(&envelope.conversation).name;
        if !news.streams.contains(name) {
            news.streams.insert(name.clone());
        }
    }
}

/// Cuts `rest` into parts that are no larger than an append over HTTP.
fn parts_that_fit<'a, 'b>(mut rest: &'a [Entry<'b>]) -> Vec<&'a [Entry<'b>]> {
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let mut bytes = 0;
        let fits = |(_, item): &&Entry| {
            bytes += item.payload.len();
            bytes <= limits::REQUEST_BYTES
        };
        let count = rest.iter().take(limits::BATCH_ENVELOPES).take_while(fits).count();
        let part;
        (part, rest) = rest.split_at(count.max(1));
        parts.push(part);
    }
    parts
}
