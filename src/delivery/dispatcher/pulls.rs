//! The claims of pull workers. One that finds nothing waits here, in memory, until a round sees
//! work; it does not poll D1.

use std::collections::VecDeque;

use futures_channel::oneshot;
use serde_json::value::RawValue;

use super::transaction::ClaimRequest;
use crate::delivery::link::Pull;
use crate::invocation::Invocation;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Span, Time};
use crate::turns::claim::{Claim, ClaimRoom, Claimed};
use crate::turns::due_work::DueWork;

/// Each may bring back 4 MB.
const CLAIMS_PER_ROUND: usize = 4;
/// Rounds that a claim may spend on work that then goes to others, before it is told of none.
const CLAIM_ROUNDS: u32 = 8;
/// If the watchers that were woken have hung up, the next are woken after this.
const WATCHER_PATIENCE: Span = Span(200);

type Turns = Result<Vec<Box<RawValue>>>;

#[derive(Default)]
pub struct Pulls {
    waiting: VecDeque<WaitingClaim>,
    /// Those that the round under way speaks for. The first few have a [`ClaimRequest`] in it.
    in_round: Vec<WaitingClaim>,
    /// The newest is woken first: its worker is the likeliest to be alive.
    watchers: Vec<oneshot::Sender<()>>,
}

struct WaitingClaim {
    pull: Pull,
    answer: oneshot::Sender<Turns>,
    /// Its last take, if that batch reported an error and may have committed.
    unsure: Option<Claim>,
    rounds: u32,
}

impl Pulls {
    pub fn add(&mut self, pull: Pull) -> oneshot::Receiver<Turns> {
        let (answer, answered) = oneshot::channel();
        self.waiting.push_back(WaitingClaim { pull, answer, unsure: None, rounds: 0 });
        answered
    }

    /// Resolves when there may be work.
    pub fn watch(&mut self) -> oneshot::Receiver<()> {
        let (watcher, work_arrived) = oneshot::channel();
        self.watchers.retain(|watcher| !watcher.is_canceled());
        self.watchers.push(watcher);
        work_arrived
    }

    pub fn begin_round(&mut self, invocation: &Invocation) -> Vec<ClaimRequest> {
        self.in_round = self.waiting.drain(..).filter(|it| !it.answer.is_canceled()).collect();
        let take = |WaitingClaim { pull, unsure, .. }: &mut WaitingClaim| match unsure.take() {
            Some(claim) => ClaimRequest::recover(claim),
            None => ClaimRequest::new(
                invocation,
                pull.lease,
                ClaimRoom::for_any(pull.max),
                pull.worker.clone(),
            ),
        };
        self.in_round.iter_mut().take(CLAIMS_PER_ROUND).map(take).collect()
    }

    /// Hands out what each take found, and returns when the next round is needed. A claim is told
    /// of no work only once nothing is claimable, and nothing overdue could make it so.
    pub fn end_round(
        &mut self,
        claimed: Vec<Vec<Claimed>>,
        due_work: &DueWork,
        now: Time,
    ) -> Option<Time> {
        let may_find_more = due_work.claimable() > 0 || !due_work.overdue.is_empty();
        let mut claimed = claimed.into_iter();
        self.answer_or_keep(|claim| {
            let found = claimed.next();
            claim.rounds += u32::from(found.is_some());
            let turns: Vec<_> = found.into_iter().flatten().map(|turn| turn.json).collect();
            let keeps_trying = turns.is_empty() && may_find_more && claim.rounds < CLAIM_ROUNDS;
            (!keeps_trying).then_some(Ok(turns))
        });

        let mut spare = due_work.claimable().saturating_sub(self.waiting.len());
        while let Some(watcher) = (spare > 0).then(|| self.watchers.pop()).flatten() {
            spare -= usize::from(watcher.send(()).is_ok());
        }
        if !self.waiting.is_empty() {
            return Some(now);
        }
        (due_work.claimable() > 0 && !self.watchers.is_empty()).then_some(now + WATCHER_PATIENCE)
    }

    /// A claim that may have taken turns gets one more round, to look for them.
    pub fn fail_round(&mut self, takes: Vec<ClaimRequest>, problem: &Problem) {
        let mut takes = takes.into_iter();
        self.answer_or_keep(|claim| {
            claim.unsure = takes.next().filter(ClaimRequest::is_new).map(|take| take.claim);
            claim.unsure.is_none().then(|| Err(problem.clone()))
        });
    }

    /// The round's claims that get no answer go back to the front of the line.
    fn answer_or_keep(&mut self, mut answer: impl FnMut(&mut WaitingClaim) -> Option<Turns>) {
        let mut kept = VecDeque::new();
        for mut claim in std::mem::take(&mut self.in_round) {
            match answer(&mut claim) {
                Some(turns) => drop(claim.answer.send(turns)),
                None => kept.push_back(claim),
            }
        }
        kept.append(&mut self.waiting);
        self.waiting = kept;
    }
}
