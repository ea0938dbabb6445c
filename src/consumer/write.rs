//! Storing what a queue batch held for one database. Each item is judged alone, so that a bad one does not take its
//! neighbours with it.

use std::collections::BTreeSet;

use super::decode::Item;
use super::rejects::{self, NewReject};
use crate::invocation::Invocation;
use crate::log::{self, Apply, Sender, Verdict};
use crate::model::{Code, Envelope, News, Problem, Urgency, limits, parts_within};
use crate::store::{Batch, Halving, StoreError};

/// How often a write that SQL refuses is halved, in one queue batch. Finding one item among a
/// thousand takes ten, and each costs up to five calls of the invocation's 400.
const HALVINGS: usize = 60;
/// After this many, bad statements are the rule and not the exception, and turns sort them out.
const HALVINGS_WITH_APPLY: usize = 14;

/// An item, with the place of the queue message that it came in.
pub(super) type Entry<'a> = (usize, &'a Item);

pub(super) struct Writer<'a> {
    pub invocation: Invocation,
    /// What has been done so far.
    pub news: News,
    /// Once the database has failed, the rest of the batch does not wait for it again.
    pub has_failed: bool,
    sender: Sender,
    queue: Option<&'a str>,
    halvings: usize,
}

impl<'a> Writer<'a> {
    pub fn new(invocation: Invocation, sender: Sender, queue: Option<&'a str>) -> Self {
        Self { invocation, news: News::nothing(), has_failed: false, sender, queue, halvings: 0 }
    }

    /// Stores each item in its turn, or keeps it as a reject. Returns the places of the messages
    /// with an item for which neither could be done.
    pub async fn write(&mut self, entries: &[Entry<'_>]) -> BTreeSet<usize> {
        // Sorted first, so that no part makes a later one stale.
        let mut entries = entries.to_vec();
        entries.sort_by_key(|(_, item)| item.envelope.as_ref().ok().and_then(Envelope::sort_key));
        // No part is larger than an append over HTTP.
        let parts =
            parts_within(&entries, limits::BATCH_ENVELOPES, limits::REQUEST_BYTES, |(_, item)| {
                item.payload.len()
            });
        let (mut parts, mut unwritten) = (Halving::of(parts), BTreeSet::new());
        while let Some(part) = parts.take_next() {
            let places = part.iter().map(|(place, _)| place);
            if self.has_failed {
                unwritten.extend(places);
                continue;
            }
            let result = match self.store_applying(part).await {
                Err(StoreError::Refused(_)) if part.len() > 1 && self.halvings < HALVINGS => {
                    self.halvings += 1;
                    parts.halve(part);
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

    fn fail(&mut self, error: StoreError) {
        self.has_failed = true;
        self.news.hurry(Urgency::Now);
        self.news.is_full = matches!(error, StoreError::Full);
        self.invocation.log_problem("consume_failed", &error.into());
    }

    /// Where the statements of `apply` may be why a write fails, and halving it will not help, the events
    /// are only stored. Their turns then fail, each for its own key.
    async fn store_applying(&mut self, entries: &[Entry<'_>]) -> Result<Vec<usize>, StoreError> {
        let applies = self.halvings < HALVINGS_WITH_APPLY
            && log::any_applies(&self.invocation, envelopes(entries));
        if applies {
            match self.store(entries, Apply::Now).await {
                Err(StoreError::Refused(_)) if entries.len() == 1 => {}
                // Each event is known by its seq or its id, so it is safe to store again.
                Err(StoreError::Unknown(_)) => self.news.hurry(Urgency::Now),
                result => return result,
            }
        }
        self.store(entries, Apply::InTurns).await
    }

    /// Returns the places of the messages that cannot be stored just now.
    async fn store(
        &mut self,
        entries: &[Entry<'_>],
        apply: Apply,
    ) -> Result<Vec<usize>, StoreError> {
        let (invocation, queue) = (&self.invocation, self.queue);
        if self.sender == Sender::Queue && envelopes(entries).next().is_none() {
            // Rejects take room too.
            log::require_room(invocation, entries.iter().map(|(_, it)| it.payload.len()).sum())
                .await?;
        }
        // Before the write, which may commit and still report an error.
        note_streams(invocation, envelopes(entries), &mut self.news);
        let requests: Vec<_> = envelopes(entries).map(std::slice::from_ref).collect();
        let keep_rejects = |batch: &mut Batch, verdicts: &[Verdict]| {
            rejects::keep(batch, invocation, queue, &refusals(entries, verdicts).0);
        };
        let written =
            log::append_each(invocation, self.sender, apply, &requests, &keep_rejects).await?;

        let (rejected, too_early) = refusals(entries, &written.verdicts);
        self.news.tally += written.tally;
        self.news.hurry(written.urgency);
        self.note_rejected(&rejected);
        Ok(too_early)
    }

    fn note_rejected(&mut self, rejected: &[NewReject]) {
        if !rejected.is_empty() {
            rejects::log(&self.invocation, rejected);
            self.news.tally.rejects += rejected.len() as i64;
            self.news.hurry(Urgency::Now);
        }
    }

    async fn reject_all<'b>(&mut self, entries: &[Entry<'b>]) -> Result<(), StoreError> {
        let detail = "The database refused to store this message, and the Worker's log has its \
                      reason. Retry it once that is corrected.";
        let refusal = Problem::new(Code::StatementFailed, detail);
        let reject =
            |(_, item): &Entry<'b>| NewReject::new(item, item.problem().unwrap_or(&refusal));
        let (rejected, mut batch) = (Vec::from_iter(entries.iter().map(reject)), Batch::default());
        log::order::drop_released(&mut batch, envelopes(entries));
        rejects::keep(&mut batch, &self.invocation, self.queue, &rejected);
        self.invocation.run(batch).await?;
        self.note_rejected(&rejected);
        Ok(())
    }
}

fn envelopes<'a>(entries: &[Entry<'a>]) -> impl Iterator<Item = &'a Envelope> {
    entries.iter().filter_map(|(_, item)| item.envelope.as_ref().ok())
}

/// The rejects among `entries`, and the places of those that may be taken later. There is a verdict for
/// each entry that has an envelope.
fn refusals<'a>(entries: &[Entry<'a>], verdicts: &[Verdict]) -> (Vec<NewReject<'a>>, Vec<usize>) {
    let (mut verdicts, mut rejected, mut too_early) = (verdicts.iter(), Vec::new(), Vec::new());
    for &(place, item) in entries {
        if let Some(problem) = item.problem() {
            rejected.push(NewReject::new(item, problem));
        } else if let Some(Err(problem)) = verdicts.next() {
            match problem.code.status() {
                503 if item.is_tired => rejected.push(NewReject::new(item, problem).waiting()),
                503 => too_early.push(place),
                _ => rejected.push(NewReject::new(item, problem)),
            }
        }
    }
    (rejected, too_early)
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
