//! What a run leaves for the checker: what each party did and was told, and what was committed.
//! It uses none of the product's types.

use serde::Deserialize;

pub type Seq = i64;
/// Every body is `{"n": label, …}`, with a label of its own.
pub type Label = i64;
/// The label of what a gap source answers with unasked.
pub const STRAY: Label = -7;

/// A turn's number in its conversation, and the number of one of its leases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Attempt(pub i64, pub i64);

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// By the true clock.
    pub at: i64,
    pub conversation: String,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A conversation's first seq, and whether it is a plain log.
    Opened(Seq, bool),
    /// The writer of this message counts on its getting this seq: it has a lock or `expectedSeq`.
    Expects(Label, Seq),
    /// Acknowledged, over HTTP or to the queue.
    Accepted(Seq, Label),
    /// The product has been handed something that shows that this seq exists.
    Evidence(Seq),
    /// The queue has lost an envelope.
    Dropped(Seq),
    DroppedHead(Seq),
    /// The queue holds this copy of a message, and lists it in its metrics.
    Queued(u64, Seq),
    /// The consumer has handed the copy back. The queue's metrics leave it out.
    PutOff(u64),
    Dequeued(u64),
    /// The dispatcher has taken a call from a consumer that put messages off until this time.
    /// Under no conversation's name, it holds for them all.
    DelayHeard(i64),
    /// The gap source has been asked for this range, and has answered or failed.
    SourceAnswered(Seq, Seq),
    /// Its answer had this seq.
    Fetched(Seq),
    /// From now on, SQL may refuse to write the conversation.
    Refused,

    /// The conversation's row has been made in this database.
    Begun(usize),
    /// Under a stream's name: what this database now says of it.
    Stream(usize, StreamState),
    /// What one transaction wrote.
    Committed(Vec<Write>),
    /// The same, in the database of a producer that runs apart.
    CommittedApart(Vec<Write>),

    Delivered(Delivery),
    /// The call is over, and the attempt goes on as a pulled one does.
    Deferred(Attempt),
    /// The attempt is about to call `commit`.
    Committing(Attempt),
    Ended(Attempt, Ending),
    /// The attempt has been answered 200 by `commit`.
    WonCommit(Attempt),
    WonComplete(Attempt),

    AskedToErase,
    AskedToSkipTurn(i64),
    AskedToSkipGap(Seq),
    AskedToReplay(Seq, Seq),
    /// Whether the backlog is to go too.
    AskedToCancel(bool),
    /// The answer to a cancel names this turn.
    Cancelled(i64),
    AskedToTruncate(Seq),
    AskedToForget,

    /// What the API shows once the faults have stopped and the time to settle is up.
    Final(Final),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub enum Write {
    Stored(Seq, Label),
    Late(Seq, Label),
    /// The row stays, without its body.
    Cleared(Seq),
    Deleted(Seq),
    Rejected(Option<Label>),
    Alert(String),
    Gap(Seq, Seq),
    Turn(Record),
    /// A Rust handler's own row.
    Effect(Attempt),
    EndedOnPurpose(i64, Purpose),
    Erased(Seq),
    HeadLowered(Seq),
    Forgotten,
    /// The dispatcher leaves the conversation alone until this time.
    Parked(i64),
    /// This and the next become events of their own.
    Begun,
    Stream(StreamState),
    Cursor(Seq),
    Paused(bool),
    /// The attempt holds the conversation until this time.
    Leased(Attempt, i64),
    /// A turn that is not running holds the conversation.
    Stalled,
    /// No turn does.
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Skipped,
    Cancelled,
    Superseded,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct StreamState {
    pub is_held: bool,
    pub is_paused: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Record {
    pub number: i64,
    pub status: String,
    pub from: Seq,
    pub to: Seq,
    pub is_replay: bool,
    pub lease: i64,
    /// Each attempt replies with the number of its lease.
    pub reply: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub attempt: Attempt,
    pub messages: Vec<(Seq, Label)>,
    pub is_replay: bool,
    pub skipped: Vec<Seq>,
    pub is_pushed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Succeeded,
    /// With a statement of its own.
    SucceededWithEffect,
    Failed,
    /// The handler as a whole was down.
    Unavailable,
}

impl Ending {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Succeeded | Self::SucceededWithEffect)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Final {
    pub is_idle: bool,
    /// Each with its status.
    pub messages: Vec<(Seq, Label, String)>,
}
