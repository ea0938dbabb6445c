//! Storing what a queue batch held. Each item is judged alone, so that a bad one does not take its
//! neighbours with it.

use std::ops::Range;

use super::decode::Item;
use super::rejects::{self, NewReject};
use crate::invocation::Invocation;
use crate::log::{Facts, Plan};
use crate::model::envelope::Envelope;
use crate::model::limits;
use crate::model::news::News;
use crate::model::problem::{Code, Problem};
use crate::model::tally::Tally;
use crate::store::{Batch, StoreError, retry_while_stale};

/// How often a write that SQL refuses is halved, in one queue batch. Finding one item among a
/// thousand takes ten, and each costs up to five calls of the invocation's 400.
const HALVINGS: usize = 60;

pub(super) struct Writer<'a> {
    pub invocation: &'a Invocation,
    pub queue: &'a str,
    /// What has been done so far.
    pub news: News,
    halvings: usize,
}

impl<'a> Writer<'a> {
    pub fn new(invocation: &'a Invocation, queue: &'a str) -> Self {
        Self { invocation, queue, news: News::default(), halvings: 0 }
    }

    /// Stores each item in its turn, or keeps it as a reject. Returns the places of those for which
    /// SQL refused both.
    pub async fn write(&mut self, items: &[Item]) -> Result<Vec<Range<usize>>, StoreError> {
        let (mut parts, mut unwritten) = (parts_that_fit(items), Vec::new());
        parts.reverse();
        while let Some(part) = parts.pop() {
            let some = items.get(part.clone()).unwrap_or_default();
            let cause = match self.store(some).await {
                Err(StoreError::Refused(cause)) => cause,
                result => {
                    result?;
                    continue;
                }
            };
            if part.len() > 1 && self.halvings < HALVINGS {
                self.halvings += 1;
                let middle = part.start.midpoint(part.end);
                parts.extend([middle..part.end, part.start..middle]);
                continue;
            }
            self.invocation.log_problem("consume_failed", &StoreError::Refused(cause).into());
            match self.reject_all(some).await {
                Err(StoreError::Refused(_)) => unwritten.push(part),
                result => result?,
            }
        }
        Ok(unwritten)
    }

    async fn store(&mut self, items: &[Item]) -> Result<(), StoreError> {
        let Self { invocation, queue, .. } = *self;
        let envelopes = || items.iter().filter_map(|item| item.envelope.as_ref().ok());
        // Before the write, which may commit and still report an error.
        note_streams(invocation, envelopes(), &mut self.news);
        self.news.tally += retry_while_stale(async |tries| {
            let facts = Facts::for_try(invocation, envelopes(), tries).await?;
            let mut plan = Plan::new(&facts, &invocation.settings, invocation.now());
            let mut refused = Vec::new();
            for item in items {
                let admitted = item.envelope.as_ref().map_err(Clone::clone);
                if let Err(problem) = admitted.and_then(|it| plan.admit(std::slice::from_ref(it))) {
                    refused.push(NewReject::new(item, &problem));
                }
            }

            let mut batch = Batch::default();
            let pending = plan.write(&mut batch);
            let rows = rejects::keep(invocation, batch, queue, &refused).await?;
            Ok(Tally { rejects: refused.len() as i64, ..pending.read(&rows)?.tally })
        })
        .await?;
        Ok(())
    }

    async fn reject_all(&mut self, items: &[Item]) -> Result<(), StoreError> {
        let detail = "The database refused to store this message, and the Worker's log has its \
                      reason. Retry it once that is corrected.";
        let refusal = Problem::new(Code::StatementFailed, detail);
        let reject = |item| NewReject::new(item, Item::problem(item).unwrap_or(&refusal));
        let refused: Vec<_> = items.iter().map(reject).collect();
        rejects::keep(self.invocation, Batch::default(), self.queue, &refused).await?;
        self.news.tally.rejects += refused.len() as i64;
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

/// Cuts `items` into parts that are no larger than an append over HTTP.
fn parts_that_fit(items: &[Item]) -> Vec<Range<usize>> {
    let (mut parts, mut bytes) = (Vec::<Range<usize>>::new(), 0);
    for (place, item) in items.iter().enumerate() {
        bytes += item.payload.len();
        match parts.last_mut() {
            Some(part)
                if part.len() < limits::BATCH_ENVELOPES && bytes <= limits::REQUEST_BYTES =>
            {
                part.end += 1;
            }
            _ => {
                parts.push(place..place + 1);
                bytes = item.payload.len();
            }
        }
    }
    parts
}
