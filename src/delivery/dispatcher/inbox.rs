//! What waits for the next round.

use std::collections::VecDeque;

use futures_channel::oneshot;

use super::calls::Report;
use crate::log::Receipt;
use crate::model::envelope::Envelope;
use crate::model::ids::ConversationId;
use crate::model::limits;
use crate::model::problem::{Problem, Result};
use crate::turns::claim::Claim;

/// Appends that may wait at once. An isolate has 128 MB.
const APPEND_BYTES: usize = 16_000_000;
/// Each may bring a reply of 120 KB.
const REPORTS_PER_ROUND: usize = 100;

#[derive(Default)]
pub struct Inbox {
    appends: VecDeque<WaitingAppend>,
    append_bytes: usize,
    pub reports: VecDeque<Report>,
    /// From the last round's due_work.
    pub overdue: Vec<ConversationId>,
    /// A claim for pushing whose batch reported an error, and may have committed.
    pub unsure: Option<Claim>,
}

pub struct WaitingAppend {
    pub envelopes: Vec<Envelope>,
    pub answer: oneshot::Sender<Result<Vec<Receipt>>>,
    bytes: usize,
}

impl Inbox {
    pub fn add_append(
        &mut self,
        envelopes: Vec<Envelope>,
    ) -> Result<oneshot::Receiver<Result<Vec<Receipt>>>> {
        let bytes = envelopes.iter().map(Envelope::size).sum();
        if self.append_bytes + bytes > APPEND_BYTES {
            return Err(Problem::unavailable("too many appends are waiting"));
        }
        let (answer, answered) = oneshot::channel();
        self.append_bytes += bytes;
        self.appends.push_back(WaitingAppend { envelopes, answer, bytes });
        Ok(answered)
    }

    /// Requests until they fill a batch.
    pub fn take_appends(&mut self) -> Vec<WaitingAppend> {
        let (mut taken, mut envelopes, mut bytes) = (Vec::new(), 0, 0);
        while envelopes < limits::BATCH_ENVELOPES && bytes < limits::REQUEST_BYTES {
            let Some(append) = self.appends.pop_front() else { break };
            envelopes += append.envelopes.len();
            bytes += append.bytes;
            taken.push(append);
        }
        self.append_bytes -= bytes;
        taken
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        self.reports.drain(..self.reports.len().min(REPORTS_PER_ROUND)).collect()
    }

    /// Recording an outcome is safe to repeat.
    pub fn put_back(&mut self, reports: Vec<Report>) {
        reports.into_iter().rev().for_each(|report| self.reports.push_front(report));
    }

    pub fn has_appends(&self) -> bool {
        !self.appends.is_empty()
    }

    /// How many appends and outcomes are waiting.
    pub fn arrivals(&self) -> usize {
        self.appends.len() + self.reports.len()
    }
}
