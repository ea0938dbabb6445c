//! The appends that wait for the next round.

use std::collections::VecDeque;

use futures_channel::oneshot;

use crate::log::Receipt;
use crate::model::envelope::Envelope;
use crate::model::limits::{self, Bounds};
use crate::model::problem::{Problem, Result};

/// What a waiting request takes besides its envelopes, most of it in JavaScript.
const REQUEST_OVERHEAD: usize = 2_000;

#[derive(Default)]
pub struct Inbox {
    appends: VecDeque<WaitingAppend>,
    bytes: usize,
}

pub struct WaitingAppend {
    pub envelopes: Vec<Envelope>,
    pub answer: oneshot::Sender<Result<Vec<Receipt>>>,
    bytes: usize,
}

impl Inbox {
    pub fn add(
        &mut self,
        envelopes: Vec<Envelope>,
        bounds: &Bounds,
    ) -> Result<oneshot::Receiver<Result<Vec<Receipt>>>> {
        let bytes = envelopes.iter().map(Envelope::size).sum::<usize>() + REQUEST_OVERHEAD;
        if self.bytes + bytes > bounds.waiting_append_bytes && !self.appends.is_empty() {
            return Err(Problem::overloaded());
        }
        let (answer, answered) = oneshot::channel();
        self.bytes += bytes;
        self.appends.push_back(WaitingAppend { envelopes, answer, bytes });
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
        self.appends.len()
    }
}
