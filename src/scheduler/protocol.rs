//! What passes between the scheduler and its driver, and between the driver and the runners.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::outage::OutageRecord;
use super::{Committed, Task, Work};
use crate::config::Stream;
use crate::gaps::clock::GapClock;
use crate::gaps::overdue::Missing;
use crate::gaps::repair::MissingSeqs;
use crate::model::{ConversationId, Problem, Result, Span, Tally, Time};
use crate::store::StoreError;
use crate::turns::claim::{Claim, ClaimRoom};
use crate::turns::{Attempt, Outcome};
use crate::upkeep::Service;

/// What the driver is to do now.
pub struct Orders {
    /// Set it first, so that it is there if an action crashes the object. It ends in [`Event::Alarm`].
    pub alarm: Option<Time>,
    pub actions: Vec<Action>,
}

/// Something for the driver to do. Each comment names the [`Event`] that it ends in, and any action for a
/// task can end in [`Event::Done`] with an error. `lane` is a stream's place in the scheduler.
pub enum Action {
    Log(&'static str, Problem),
    /// Raises an alert that D1 cannot keep.
    Alert(Problem),
    /// [`Event::Timer`].
    SetTimer(Time),
    /// Waits for more work to share the round. [`Event::Lingered`].
    Linger(Span),
    /// Sends one batch of a round. [`Event::Committed`].
    Commit(Work),
    /// Keeps rounds away from the conversation that D1 refuses, with its message. [`Event::Parked`].
    Park(Culprit, String),
    /// Aborts calls and then starts others, each list in its runner. [`Event::Sent`] for each list of jobs,
    /// and then [`Event::Reported`] or [`Event::Unheard`] for each job.
    Launch {
        aborts: BTreeMap<usize, Vec<Attempt>>,
        jobs: BTreeMap<usize, Vec<Job>>,
    },
    /// Asks the queue too, if `clock` shows a hole to be overdue. [`Event::HolesRead`].
    ReadHoles {
        lane: usize,
        stream: Rc<Stream>,
        clock: GapClock,
        is_first_look: bool,
    },
    /// Releases the events that have been held since `opened_by`. [`Event::Done`].
    Release {
        lane: usize,
        stream: Rc<Stream>,
        opened_by: Time,
    },
    /// Asks the stream's source for holes that are about to be flagged. [`Event::SourceAsked`].
    AskForHoles {
        lane: usize,
        stream: Rc<Stream>,
        holes: Vec<MissingSeqs>,
        limit: Span,
    },
    /// Asks it again for gaps that are open. [`Event::Done`].
    AskForGaps {
        lane: usize,
        stream: Rc<Stream>,
        gaps: Vec<MissingSeqs>,
        limit: Span,
    },
    /// [`Event::Saved`].
    Save {
        lane: usize,
        stream: Rc<Stream>,
        unsaved: Unsaved,
    },
    /// [`Event::Done`].
    WriteCounts,
    /// [`Event::Done`].
    Run(Service),
}

/// Something that has happened.
pub enum Event {
    /// Any request has reached the dispatcher.
    Request,
    Alarm,
    Timer(Time),
    Lingered,
    Committed(Work, Result<Committed, StoreError>),
    /// With the time at which the conversation is tried again.
    Parked(Result<(ConversationId, Time)>),
    /// A runner has been given turns of this size.
    Sent {
        bytes: usize,
    },
    Reported {
        runner: usize,
        report: Report,
    },
    /// A runner's answer has ended with no word of these calls.
    Unheard {
        calls: BTreeSet<u64>,
    },
    HolesRead {
        lane: usize,
        missing: Missing,
    },
    /// Each range that the source was asked for, with what that stored, or `None` if the source failed.
    SourceAsked {
        lane: usize,
        answers: Vec<(MissingSeqs, Option<Tally>)>,
    },
    Saved {
        lane: usize,
        saved: Unsaved,
    },
    /// With the time at which the task is due again.
    Done(Task, Result<Option<Time>>),
}

/// The conversation that a refused batch was for.
pub enum Culprit {
    Known(ConversationId),
    /// Whichever one this claim takes first.
    FirstInLine(Claim, ClaimRoom),
}

/// What has changed of a stream since D1 was last given it.
pub struct Unsaved {
    /// With whether a hold is worth an alert.
    pub outage: Option<(OutageRecord, bool)>,
    pub clock: Option<GapClock>,
}

// During a deploy, old and new code exchange the types below for some minutes. A job that is not understood
// costs its turn an attempt, and so can a report, so a test below holds their JSON still.

/// One call to a handler, as a runner is given it.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The scheduler's number for this call.
    pub call: u64,
    #[serde(flatten)]
    pub attempt: Attempt,
    pub timeout: Span,
    pub turn: Box<RawValue>,
    /// For a handler in process: the conversation, as its claim left it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_claimed: Option<Box<RawValue>>,
    pub database: usize,
    /// Its messages have been applied before.
    pub is_replay: bool,
}

/// What a runner says of one job.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The next round settles the turn.
    Ended(u64, Outcome),
    /// The runner has settled it, or there is nothing to settle.
    Recorded(u64, Recorded),
    /// The runner is full of the calls of an earlier dispatcher.
    Refused(Job),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Recorded {
    pub tally: Tally,
    /// The write has left nothing to do in this conversation.
    pub is_idle: bool,
}

impl Report {
    pub fn call(&self) -> u64 {
        match self {
            Self::Ended(call, _) | Self::Recorded(call, _) | Self::Refused(Job { call, .. }) => {
                *call
            }
        }
    }
}

impl Job {
    pub fn bytes(&self) -> usize {
        self.turn.get().len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::to_json;

    #[test]
    fn jobs_and_reports_keep_their_json() {
        let tally = to_json(&Tally::default());
        for json in [
            &format!(r#"{{"Recorded":[1,{{"tally":{tally},"is_idle":true}}]}}"#),
            r#"{"Refused":{"call":1,"id":{"conversation":"c","number":2,"tag":"ab"},"lease":3,"timeout":4,"turn":{"n":1.50},"as_claimed":{},"database":0,"is_replay":false}}"#,
            r#"{"Ended":[1,{"Completed":{"reply":[1.50],"note":null}}]}"#,
            r#"{"Ended":[1,{"Failed":{"error":"no","retry_after":null,"permanent":false,"cause":{"status":503}}}]}"#,
            r#"{"Ended":[1,"Deferred"]}"#,
        ] {
            assert_eq!(to_json(&serde_json::from_str::<Report>(json).unwrap()), json);
        }
    }
}
