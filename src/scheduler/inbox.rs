//! The appends and the workers' completions that wait for the next round.

use std::cell::RefCell;
use std::collections::VecDeque;

use futures_channel::oneshot;
use serde::{Deserialize, Serialize};

use crate::log::Receipt;
use crate::model::limits::{self, Bounds};
use crate::model::{ConversationId, Envelope, Problem, Result, TurnId};
use crate::turns::Outcome;

/// What a waiting request takes besides its envelopes, most of it in JavaScript.
const REQUEST_OVERHEAD: usize = 2_000;

#[derive(Default)]
pub struct Inbox {
    appends: VecDeque<WaitingAppend>,
    completions: VecDeque<WaitingCompletion>,
    bytes: usize,
}

pub struct WaitingAppend {
    pub envelopes: Vec<Envelope>,
    /// How many databases the Worker that placed them knows of.
    pub layout: usize,
    pub answer: oneshot::Sender<Result<Vec<Receipt>>>,
    bytes: usize,
}

/// A pull worker has finished a turn.
#[derive(Serialize, Deserialize)]
pub struct Completion {
    pub turn: TurnId,
    pub token: String,
    pub outcome: Outcome,
}

pub struct WaitingCompletion {
    pub turn: TurnId,
    pub token: String,
    pub outcome: Outcome,
    /// What the rule said, which holds once the round has committed.
    pub verdict: RefCell<Result<()>>,
    answer: oneshot::Sender<Result<()>>,
    bytes: usize,
}

impl WaitingCompletion {
    pub fn answer(self) {
        self.answer.send(self.verdict.into_inner()).ok();
    }

    pub fn fail(self, problem: Problem) {
        self.answer.send(Err(problem)).ok();
    }
}

impl Inbox {
    pub fn add_completion(
        &mut self,
        Completion { turn, token, outcome }: Completion,
        bounds: &Bounds,
    ) -> Result<oneshot::Receiver<Result<()>>> {
        let bytes = self.make_room(outcome.size(), bounds)?;
        let (answer, answered) = oneshot::channel();
        // This stands if the conversation is not there.
        let verdict = RefCell::new(Err(Problem::not_found("turn")));
        self.completions.push_back(WaitingCompletion {
            turn,
            token,
            outcome,
            verdict,
            answer,
            bytes,
        });
        Ok(answered)
    }

    pub fn take_completions(&mut self, bounds: &Bounds) -> Vec<WaitingCompletion> {
        let (mut taken, mut bytes) = (Vec::new(), 0);
        while taken.len() < bounds.outcomes_per_round && bytes < limits::REQUEST_BYTES {
            let Some(completion) = self.completions.pop_front() else { break };
            bytes += completion.bytes;
            taken.push(completion);
        }
        self.bytes -= bytes;
        taken
    }

    /// Those whose completions are still waiting. Their leases must not lapse meanwhile.
    pub fn completing(&self) -> impl Iterator<Item = &ConversationId> {
        self.completions.iter().map(|it| &it.turn.conversation)
    }

    pub fn add(
        &mut self,
        envelopes: Vec<Envelope>,
        layout: usize,
        bounds: &Bounds,
    ) -> Result<oneshot::Receiver<Result<Vec<Receipt>>>> {
        let bytes = self.make_room(envelopes.iter().map(Envelope::size).sum(), bounds)?;
        let (answer, answered) = oneshot::channel();
        self.appends.push_back(WaitingAppend { envelopes, layout, answer, bytes });
        Ok(answered)
    }

    /// Requests until they fill a batch.
    pub fn take(&mut self) -> Vec<WaitingAppend> {
        let (mut taken, mut envelopes, mut bytes) = (Vec::new(), 0, 0);
        while envelopes < limits::BATCH_ENVELOPES && bytes < limits::REQUEST_BYTES {
            let Some(append) = self.appends.pop_front() else { break };
            envelopes += append.envelopes.len();
            bytes += append.bytes;
            taken.push(append);
        }
        self.bytes -= bytes;
        taken
    }

    pub fn count(&self) -> usize {
        self.appends.len() + self.completions.len()
    }

    /// Returns what a request with this much content is counted as.
    fn make_room(&mut self, content: usize, bounds: &Bounds) -> Result<usize> {
        let bytes = content + REQUEST_OVERHEAD;
        if self.bytes > 0 && self.bytes + bytes > bounds.waiting_append_bytes {
            return Err(Problem::overloaded());
        }
        self.bytes += bytes;
        Ok(bytes)
    }
}
