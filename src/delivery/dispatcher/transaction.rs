//! The one batch of a round: settle, append, claim, and read what is due next.

use std::collections::BTreeMap;

use super::calls::{Attempt, Report};
use super::inbox::WaitingAppend;
use crate::config::Settings;
use crate::conversation::{self, Change, Wanted};
use crate::delivery::outcome::Outcome;
use crate::invocation::Invocation;
use crate::log::{Facts, Plan, Receipt, Written};
use crate::model::ids::ConversationId;
use crate::model::problem::Result;
use crate::model::time::Span;
use crate::store::{Batch, StoreError};
use crate::turns::claim::{Claim, ClaimRoom, ClaimSlots, Claimed};
use crate::turns::due_work::DueWork;

/// The part of a round that is about turns.
pub struct TurnWork {
    pub reports: Vec<Report>,
    pub renewals: Vec<Attempt>,
    pub overdue: Vec<ConversationId>,
    /// One for pushing, or one for each of the first few waiting claims.
    pub takes: Vec<ClaimRequest>,
}

pub struct ClaimRequest {
    pub claim: Claim,
    room: Option<ClaimRoom>,
    worker: Option<String>,
}

pub struct AppendsDone {
    /// For each request.
    pub receipts: Vec<Result<Vec<Receipt>>>,
    pub written: Written,
}

pub struct TurnsDone {
    pub changes: Vec<Change>,
    /// For each take.
    pub claimed: Vec<Vec<Claimed>>,
    pub due_work: DueWork,
}

impl ClaimRequest {
    pub fn new(
        invocation: &Invocation,
        lease: Span,
        room: ClaimRoom,
        worker: Option<String>,
    ) -> Self {
        Self { claim: Claim::new(invocation, lease), room: Some(room), worker }
    }

    /// Claiming is not safe to repeat, so this only looks for what an earlier try has taken.
    pub fn recover(claim: Claim) -> Self {
        Self { claim, room: None, worker: None }
    }

    pub fn is_new(&self) -> bool {
        self.room.is_some()
    }

    fn add_to(&self, batch: &mut Batch, settings: &Settings) -> ClaimSlots {
        if let Some(room) = self.room {
            self.claim.take(batch, settings, room, self.worker.as_deref());
        }
        self.claim.read(batch, settings)
    }
}

/// The first try assumes that what the dispatcher remembers still holds. Later ones read.
pub async fn commit(
    invocation: &Invocation,
    appends: &[WaitingAppend],
    mut work: Option<&mut TurnWork>,
) -> Result<(AppendsDone, TurnsDone), StoreError> {
    let settings = &invocation.settings;
    for tries in 0..12 {
        let envelopes = appends.iter().flat_map(|append| &append.envelopes);
        let facts = Facts::for_try(invocation, envelopes.clone(), tries).await?;
        if let Some(work) = work.as_mut().filter(|_| tries > 1) {
            // The round may be at odds with itself, skipping the very seq that it brings. The
            // message wins, and what is still overdue is found again.
            work.overdue.retain(|id| envelopes.clone().all(|it| it.conversation != *id));
        }
        let changes = match &mut work {
            Some(work) => work.decide(invocation).await?,
            None => Vec::new(),
        };

        let (mut batch, now) = (Batch::default(), invocation.now());
        let mut plan = Plan::new(&facts, settings, now);
        let receipts = appends.iter().map(|append| plan.admit(&append.envelopes)).collect();
        // Changes go first: their guard must not take this round's own appends for interference.
        conversation::save(&mut batch, &changes, now);
        let pending = plan.write(&mut batch);
        let takes = work.iter().flat_map(|work| &work.takes);
        let readings: Vec<_> = takes.map(|take| take.add_to(&mut batch, settings)).collect();
        let due_work = work.as_ref().map(|_| batch.add(DueWork::query(settings, now)));

        let rows = match invocation.run(batch).await {
            Err(StoreError::Stale) => continue,
            rows => rows?,
        };
        let claimed = readings.iter().map(|it| it.turns(&rows)).collect::<Result<_, _>>()?;
        let due_work = due_work.map(|slot| rows.one(&slot)).transpose()?.unwrap_or_default();
        let written = pending.read(&rows)?;
        return Ok((AppendsDone { receipts, written }, TurnsDone { changes, claimed, due_work }));
    }
    Err(StoreError::Stale)
}

impl TurnWork {
    /// Applies the outcomes, the renewals and the deadlines, in that order: what a call did counts
    /// before the lease that it overran. The rules refuse an attempt that has lost its turn, and
    /// there is nobody to tell.
    async fn decide(&mut self, invocation: &Invocation) -> Result<Vec<Change>, StoreError> {
        let mut changes = self.conversations(invocation).await?;
        let (settings, now) = (&invocation.settings, invocation.now());
        for Report { attempt: Attempt { turn, lease }, outcome, .. } in &self.reports {
            let Some(change) = changes.get_mut(&turn.conversation) else { continue };
            let (number, lease) = (turn.number, *lease);
            let _refused = match outcome {
                Outcome::Completed { reply, note } => {
                    change.complete(number, lease, reply.clone(), note.clone()).map(drop)
                }
                Outcome::Deferred => change
                    .extend(number, lease, Some(settings.streams.default.turns.timeout), now)
                    .map(drop),
                Outcome::Failed(failure) => {
                    change.fail(number, lease, failure, settings, now, invocation.host.random())
                }
                Outcome::Recorded(_) => Ok(()),
            };
        }
        for Attempt { turn, lease } in &self.renewals {
            if let Some(change) = changes.get_mut(&turn.conversation) {
                let _refused = change.extend(
                    turn.number,
                    *lease,
                    Some(settings.streams.default.turns.lease),
                    now,
                );
            }
        }
        for id in &self.overdue {
            if let Some(change) = changes.get_mut(id) {
                change.apply_deadlines(settings, now);
            }
        }
        Ok(changes.into_values().collect())
    }

    /// Reads only the conversations that a claim has not left at hand.
    async fn conversations(
        &mut self,
        invocation: &Invocation,
    ) -> Result<BTreeMap<ConversationId, Change>, StoreError> {
        let mut to_read = self.overdue.clone();
        to_read.extend(self.renewals.iter().map(|attempt| attempt.turn.conversation.clone()));
        let mut changes = BTreeMap::new();
        for Report { attempt, as_claimed, .. } in &mut self.reports {
            let id = attempt.turn.conversation.clone();
            match as_claimed.take().filter(|_| !changes.contains_key(&id)) {
                Some(conversation) => drop(changes.insert(id, Change::from(conversation))),
                None => to_read.push(id),
            }
        }
        let wanted: Wanted = to_read.into_iter().map(|id| (id, Vec::new())).collect();
        for change in conversation::load(invocation, &wanted).await? {
            changes.insert(change.conversation.id.clone(), change);
        }
        Ok(changes)
    }
}
