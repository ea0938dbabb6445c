//! The one batch of a round: settle, append, claim, and read what is due next.

use super::errand::{Errands, Step};
use super::inbox::WaitingAppend;
use crate::conversation::{self, Change};
use crate::invocation::Invocation;
use crate::log::{Facts, Plan, Receipt, Sender, Written};
use crate::model::problem::Result;
use crate::store::{Batch, Slot, StoreError, retry_while_stale};
use crate::turns::claim::{Claim, ClaimRoom, ClaimSlots, Claimed};
use crate::turns::due_work::DueWork;

/// What is to be committed together.
#[derive(Default)]
pub struct Work {
    pub appends: Vec<WaitingAppend>,
    pub errands: Errands,
    pub claims: Vec<ClaimRequest>,
    pub reads_due_work: bool,
}

pub struct ClaimRequest {
    pub claim: Claim,
    /// Claiming is not safe to repeat, so `None` only looks for what an earlier try has taken.
    pub room: Option<ClaimRoom>,
    /// The number of the pull that it is for, and its worker's name. `None` is for pushing.
    pub puller: Option<(u64, Option<String>)>,
}

pub struct Committed {
    /// For each append.
    pub receipts: Vec<Result<Vec<Receipt>>>,
    pub written: Written,
    pub changes: Vec<Change>,
    /// For each claim.
    pub claimed: Vec<Vec<Claimed>>,
    pub due_work: Vec<DueWork>,
}

impl Work {
    /// The first try assumes that what the dispatcher remembers still holds. Later ones read.
    pub async fn commit(&mut self, invocation: &Invocation) -> Result<Committed, StoreError> {
        let (Self { appends, errands, claims, reads_due_work }, settings) =
            (self, &invocation.settings);
        retry_while_stale(async |tries| {
            let envelopes = appends.iter().flat_map(|append| &append.envelopes);
            let facts =
                Facts::for_try(invocation, Sender::Caller, envelopes.clone(), tries).await?;
            // This batch may both store a seq and skip it as overdue. The message wins, and what is
            // still overdue is found again.
            for envelope in envelopes.filter(|_| tries > 1) {
                if let Some(errand) = errands.0.get_mut(&envelope.conversation) {
                    errand
                        .steps
                        .retain(|step| !matches!(step, Step::Flag { .. } | Step::ApplyDeadlines));
                }
            }
            let changes = errands.decide(invocation).await?;

            let (mut batch, now) = (Batch::default(), invocation.now());
            let mut plan = Plan::new(&facts, settings, Sender::Caller, now);
            let receipts = appends
                .iter()
                .map(|append| plan.admit_under(append.layout, &append.envelopes))
                .collect();
            // Changes go first: their guard must not take this round's own appends for interference.
            conversation::save(&mut batch, invocation, &changes);
            // A lease starts with this batch, however long the round has taken to come to it.
            claims.iter_mut().filter(|it| it.room.is_some()).for_each(|it| it.claim.now = now);
            let pending = plan.write_claiming(&mut batch, &|batch, stream, lone| {
                let request = claims
                    .iter()
                    .find(|it| it.puller.is_none() && it.claim.stream.name == stream.name)?;
                request.claim.take_at_once(batch, invocation, request.room?, lone)
            });
            let slots: Vec<_> = claims.iter().map(|it| it.add_to(&mut batch, invocation)).collect();
            let due_work = match reads_due_work {
                true => batch.add(DueWork::query(invocation, now)),
                false => Slot::default(),
            };

            let rows = invocation.run(batch).await?;
            let claimed = slots.iter().map(|it| it.turns(&rows)).collect::<Result<_, _>>()?;
            let (written, due_work) = (pending.read(&rows)?, rows.all(&due_work)?);
            Ok(Committed { receipts, written, changes, claimed, due_work })
        })
        .await
    }

    pub fn has_only_appends(&self) -> bool {
        !self.reads_due_work && self.errands.0.is_empty() && self.claims.is_empty()
    }

    /// Takes away the appends, unless they are all that there is.
    pub fn split_off_appends(&mut self) -> Option<Self> {
        let is_mixed = !self.appends.is_empty() && !self.has_only_appends();
        is_mixed.then(|| Self { appends: std::mem::take(&mut self.appends), ..Self::default() })
    }

    /// Takes away a part that is to be committed before the rest, to find what the database refuses.
    /// A last claim cannot be parted, so it is halved and the part is empty.
    /// `None` if there is only one thing left: an append, a conversation, or a claim of one turn.
    pub fn split(&mut self) -> Option<Self> {
        let mut first = Self::default();
        if let Some(appends) = self.split_off_appends() {
            first = appends;
        } else if self.appends.len() > 1 {
            first.appends = self.appends.drain(..self.appends.len() / 2).collect();
        } else if !self.errands.0.is_empty() && (self.reads_due_work || !self.claims.is_empty()) {
            first.errands = std::mem::take(&mut self.errands);
            // They counted on the slots that these free. The next round claims afresh.
            self.claims.retain(|it| it.puller.is_some() || it.room.is_none());
        } else if self.errands.0.len() > 1 {
            first.errands = self.errands.split_off_half();
        } else if self.claims.len() > usize::from(!self.reads_due_work) {
            first.claims = self.claims.drain(..self.claims.len().div_ceil(2)).collect();
        } else {
            // A smaller claim either gets through or comes closer to the conversation at fault.
            self.claims.first_mut()?.room.as_mut().filter(|room| room.slots > 1)?.slots /= 2;
        }
        Some(first)
    }
}

impl ClaimRequest {
    fn add_to(&self, batch: &mut Batch, invocation: &Invocation) -> ClaimSlots {
        if let Some(room) = self.room {
            let worker = self.puller.as_ref().and_then(|(_, worker)| worker.as_deref());
            self.claim.take(batch, invocation, room, worker);
        }
        self.claim.read(batch, invocation)
    }
}
