//! What one round has to do in one conversation.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::inbox::WaitingCompletion;
use crate::config::Streams;
use crate::conversation::state::Conversation;
use crate::conversation::{self, Change, Wanted};
use crate::delivery::handling::Attempt;
use crate::delivery::outcome::Outcome;
use crate::delivery::requests::Completion;
use crate::invocation::Invocation;
use crate::model::ids::{ConversationId, Seq};
use crate::model::time::Time;
use crate::store::StoreError;

#[derive(Default)]
pub struct Errands(pub BTreeMap<ConversationId, Errand>);

#[derive(Default)]
pub struct Errand {
    /// In the order in which they apply: what a call did counts before the lease that it overran.
    pub steps: Vec<Step>,
    /// As its claim left it, if that is all that the steps need to know.
    as_claimed: Option<Conversation>,
}

pub enum Step {
    Record {
        call: u64,
        attempt: Attempt,
        outcome: Rc<Outcome>,
        is_spared: bool,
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

impl Errands {
    pub fn add(&mut self, id: &ConversationId, step: Step, as_claimed: Option<Conversation>) {
        let errand = self.0.entry(id.clone()).or_default();
        errand.as_claimed = as_claimed.filter(|_| errand.steps.is_empty());
        errand.steps.push(step);
    }

    pub fn recorded_calls(&self) -> BTreeSet<u64> {
        let call = |step: &Step| match step {
            Step::Record { call, .. } => Some(*call),
            _ => None,
        };
        self.0.values().flat_map(|errand| &errand.steps).filter_map(call).collect()
    }

    /// Takes away the later half.
    pub fn split_off_half(&mut self) -> Self {
        let middle = self.0.keys().nth(self.0.len() / 2).cloned();
        Self(middle.map(|id| self.0.split_off(&id)).unwrap_or_default())
    }

    /// Applies the steps. Only the first call trusts what the claims left at hand; later ones read.
    pub async fn decide(&mut self, invocation: &Invocation) -> Result<Vec<Change>, StoreError> {
        let (mut changes, mut wanted) = (Vec::new(), Wanted::new());
        for (id, errand) in &mut self.0 {
            match errand.at_hand(&invocation.settings.streams) {
                Some(change) => changes.push(change),
                None => drop(wanted.insert(id.clone(), errand.turns_of_interest())),
            }
        }
        changes.append(&mut conversation::load(invocation, &wanted).await?);
        let now = invocation.now();
        for change in &mut changes {
            change.restart_if_overtaken();
            for step in self.0.get(&change.conversation.id).iter().flat_map(|it| &it.steps) {
                step.apply(invocation, change, now);
            }
        }
        Ok(changes)
    }
}

impl Errand {
    fn at_hand(&mut self, streams: &Streams) -> Option<Change> {
        let conversation = self.as_claimed.take()?;
        let stream = streams.of(&conversation.id).clone();
        let has_failed = |step: &Step| match step {
            Step::Record { outcome, .. } => matches!(**outcome, Outcome::Failed(_)),
            _ => false,
        };
        // A split needs the sizes of the messages.
        let may_split = stream.retries.split_after.is_some() && self.steps.iter().any(has_failed);
        (!may_split).then(|| Change::new(conversation, stream))
    }

    /// These are read even if they no longer hold the conversation, to learn why not.
    fn turns_of_interest(&self) -> Vec<i64> {
        let number = |step: &Step| match step {
            Step::Renew { attempt, .. } => Some(attempt.id.number),
            Step::Complete(waiting) => Some(waiting.request.turn.number),
            _ => None,
        };
        self.steps.iter().filter_map(number).collect()
    }
}

impl Step {
    /// The rules refuse an attempt that has lost its turn, and only a worker is told.
    fn apply(&self, invocation: &Invocation, change: &mut Change, now: Time) {
        let (lease_length, timeout) = (change.stream.turns.lease, change.stream.turns.timeout);
        let random = || invocation.host.random();
        match self {
            Self::Record { attempt, .. } | Self::Renew { attempt, .. } | Self::Refund(attempt)
                if change.require_turn(&attempt.id).is_err() => {}
            Self::Record { attempt: Attempt { id, lease }, outcome, is_spared, .. } => {
                let (number, lease) = (id.number, *lease);
                let _refused = match &**outcome {
                    Outcome::Completed { reply, note } => {
                        change.complete(number, lease, reply.clone(), note.clone()).map(drop)
                    }
                    Outcome::Deferred => change.extend(number, lease, Some(timeout), now).map(drop),
                    Outcome::Failed(failure) if *is_spared => {
                        change.spare(number, lease, failure, now)
                    }
                    Outcome::Failed(failure) => change.fail(number, lease, failure, now, random()),
                    Outcome::Recorded(_) => Ok(()),
                };
            }
            Self::Renew { attempt: Attempt { id, lease }, .. } => {
                drop(change.extend(id.number, *lease, Some(lease_length), now))
            }
            Self::Refund(Attempt { id, lease }) => change.refund(id.number, *lease, now),
            Self::Complete(WaitingCompletion { request, verdict, .. }) => {
                let Completion { turn, token, reply, note } = request;
                let lease =
                    change.require_turn(turn).and_then(|()| change.lease_of(turn.number, token));
                let complete =
                    |lease| change.complete(turn.number, lease, reply.clone(), note.clone());
                *verdict.borrow_mut() = lease.and_then(complete).map(drop);
            }
            Self::ApplyDeadlines => change.apply_deadlines(now, random()),
            // If the cursor has moved, it is at another hole, which its source has not been asked for.
            Self::Flag { from_seq, .. } if change.conversation.cursor + 1 != *from_seq => {}
            Self::Flag { seen_by, .. } => change.flag_overdue_hole(*seen_by),
        }
    }
}
