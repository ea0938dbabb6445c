//! What one batch of a round holds, and how it is made smaller when D1 refuses it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::inbox::{WaitingAppend, WaitingCompletion};
use crate::conversation::Change;
use crate::conversation::state::Conversation;
use crate::log::Verdict;
use crate::model::{ConversationId, Seq, Tally, Time};
use crate::turns::claim::{Claim, ClaimRoom, Claimed};
use crate::turns::due_work::DueWork;
use crate::turns::{Attempt, Outcome};

/// What is to be committed together.
#[derive(Default)]
pub struct Work {
    pub appends: Vec<WaitingAppend>,
    pub steps: Steps,
    pub claims: Vec<ClaimRequest>,
    pub reads_due_work: bool,
}

/// What is to be done in each conversation.
#[derive(Default)]
pub struct Steps(pub BTreeMap<ConversationId, ConversationSteps>);

#[derive(Default)]
pub struct ConversationSteps {
    /// In the order in which they apply: what a call did counts before the lease that it overran.
    pub list: Vec<Step>,
    /// As its claim left it, if that is all that the steps need to know.
    pub as_claimed: Option<Conversation>,
}

pub enum Step {
    Settle {
        call: u64,
        attempt: Attempt,
        outcome: Rc<Outcome>,
    },
    Renew {
        call: u64,
        attempt: Attempt,
    },
    /// A worker has finished a turn, and waits to hear whether it has won.
    Complete(WaitingCompletion),
    Refund(Attempt),
    ApplyDeadlines,
    /// Flags the hole that starts at `from_seq`, as far as it has been known of since `seen_by`.
    Flag {
        from_seq: Seq,
        seen_by: Time,
    },
}

pub struct ClaimRequest {
    pub claim: Claim,
    /// Claiming is not safe to repeat, so `None` only looks for what an earlier try has taken.
    pub room: Option<ClaimRoom>,
    /// The number of the pull that it is for, and its worker's name. `None` is for pushing.
    pub puller: Option<(u64, Option<String>)>,
}

#[derive(Default)]
pub struct Committed {
    /// For each append.
    pub receipts: Vec<Verdict>,
    /// Of the appends.
    pub tally: Tally,
    pub changes: Vec<Change>,
    /// For each claim.
    pub claimed: Vec<Vec<Claimed>>,
    pub due_work: Vec<DueWork>,
}

impl Steps {
    pub fn add(&mut self, id: &ConversationId, step: Step, as_claimed: Option<Conversation>) {
        let steps = self.0.entry(id.clone()).or_default();
        steps.as_claimed = as_claimed.filter(|_| steps.list.is_empty());
        steps.list.push(step);
    }

    pub fn settled_calls(&self) -> BTreeSet<u64> {
        let call = |step: &Step| match step {
            Step::Settle { call, .. } => Some(*call),
            _ => None,
        };
        self.0.values().flat_map(|steps| &steps.list).filter_map(call).collect()
    }

    pub fn into_list(self) -> impl Iterator<Item = Step> {
        self.0.into_values().flat_map(|steps| steps.list)
    }

    /// Takes away the later half.
    fn split_off_half(&mut self) -> Self {
        let middle = self.0.keys().nth(self.0.len() / 2).cloned();
        Self(middle.map(|id| self.0.split_off(&id)).unwrap_or_default())
    }
}

impl Work {
    pub fn has_only_appends(&self) -> bool {
        !self.reads_due_work && self.steps.0.is_empty() && self.claims.is_empty()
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
        } else if !self.steps.0.is_empty() && (self.reads_due_work || !self.claims.is_empty()) {
            first.steps = std::mem::take(&mut self.steps);
            // They counted on the slots that these free. The next round claims afresh.
            self.claims.retain(|it| it.puller.is_some() || it.room.is_none());
        } else if self.steps.0.len() > 1 {
            first.steps = self.steps.split_off_half();
        } else if self.claims.len() > usize::from(!self.reads_due_work) {
            first.claims = self.claims.drain(..self.claims.len().div_ceil(2)).collect();
        } else {
            // A smaller claim either gets through or comes closer to the conversation at fault.
            self.claims.first_mut()?.room.as_mut().filter(|room| room.slots > 1)?.slots /= 2;
        }
        Some(first)
    }
}
