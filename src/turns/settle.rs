//! The one way in which an attempt ends, whether a function, a webhook or a pull worker made it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::conversation::Change;
use crate::conversation::state::{Lease, TurnStatus};
use crate::host::Failure;
use crate::model::{Body, Result, Time, TurnId};

/// One lease of one turn.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Attempt {
    pub id: TurnId,
    pub lease: Lease,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// `note` is kept as the turn's last error. It says why there is no reply.
    Completed {
        reply: Option<Body>,
        note: Option<String>,
    },
    /// The handler goes on with it, and keeps the lease until `TURN_TIMEOUT`.
    Deferred,
    Failed(Failure),
    /// It met an outage of the handler, or the death of its runner. That is no fault of this turn's.
    Uncounted(Failure),
}

/// Whether a call to settle an attempt is the one that did it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settled {
    Now,
    Before,
}

impl Outcome {
    /// The handler has done its work, so a reply that cannot be kept does not make it run again.
    pub fn completed(reply: Option<&RawValue>) -> Self {
        match reply.map(|json| Body::new("reply", json)).transpose() {
            Ok(reply) => Self::Completed { reply, note: None },
            Err(problem) => Self::without_reply(problem),
        }
    }

    pub fn without_reply(why: impl std::fmt::Display) -> Self {
        Self::Completed { reply: None, note: Some(format!("No reply was kept. {why}")) }
    }

    /// Roughly what it takes in memory.
    pub fn size(&self) -> usize {
        match self {
            Self::Completed { reply: Some(reply), .. } => reply.as_str().len(),
            Self::Failed(failure) | Self::Uncounted(failure) => failure.error.len(),
            _ => 0,
        }
    }
}

impl Change {
    /// Fails if the attempt has lost its turn. `random` picks a retry's jitter, and salts the turns of a split.
    pub fn settle(
        &mut self,
        number: i64,
        lease: Lease,
        outcome: &Outcome,
        now: Time,
        random: u128,
    ) -> Result<Settled> {
        match outcome {
            Outcome::Completed { reply, note } => return self.complete(number, lease, reply, note),
            Outcome::Deferred => {
                self.extend(number, lease, Some(self.stream.turns.timeout), now)?;
            }
            Outcome::Failed(failure) => self.fail(number, lease, failure, now, random)?,
            Outcome::Uncounted(failure) => self.fail_uncounted(number, lease, failure, now)?,
        }
        Ok(Settled::Now)
    }

    /// The first attempt to finish wins, even if its lease has lapsed. After a commit, only the
    /// latest holder may.
    fn complete(
        &mut self,
        number: i64,
        lease: Lease,
        reply: &Option<Body>,
        note: &Option<String>,
    ) -> Result<Settled> {
        let known = self.turn(number)?;
        if known.status == TurnStatus::Done && known.holder == lease {
            return Ok(Settled::Before);
        }
        let mut turn =
            self.open_to(number, |turn| turn.winner.is_none() || turn.holder == lease)?;
        let reply = reply.clone().filter(|_| turn.winner.is_none());
        turn.winner.get_or_insert(lease);
        turn.holder = lease;
        turn.status = TurnStatus::Done;
        self.record(&turn, reply, note.clone());
        self.release(turn);
        Ok(Settled::Now)
    }
}
