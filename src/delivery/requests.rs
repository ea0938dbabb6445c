//! What Workers ask of the dispatcher, as it travels in JSON.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::model::body::Body;
use crate::model::ids::{ConversationId, Seq, TurnId};
use crate::model::news::News;
use crate::model::time::Span;

/// During a deploy, old and new code exchange this. One that is not understood fails, and is sent again.
#[derive(Serialize, Deserialize)]
pub(super) enum Request<E> {
    /// Makes sure that the alarm is set.
    Ping,
    /// Something has changed in D1.
    Wake(News),
    /// From a Worker that knows of `layout` databases.
    Append {
        layout: usize,
        envelopes: E,
    },
    Claim(Pull),
    Complete(Completion),
    Watch(Watch),
    /// Writes the counts that the dispatcher holds.
    Flush,
    Health,
    Distance,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pull {
    /// With 0, it only waits for there to be work.
    pub max: usize,
    pub lease: Span,
    pub wait: Span,
    pub worker: Option<String>,
    /// `None` takes from every stream that is pulled.
    #[serde(default)]
    pub stream: Option<String>,
    /// Of the turns that other databases have given for the same answer.
    #[serde(default)]
    pub bytes_in_hand: i64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Pulled {
    Turns(Vec<Box<RawValue>>),
    /// Work has arrived. Asking again proves that the worker is still there to take it.
    AskAgain,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Completion {
    pub turn: TurnId,
    pub token: String,
    pub reply: Option<Body>,
    pub note: Option<String>,
}

/// Waits until a turn may have ended `seq`. It is answered with a new `seen`, or with `None` if
/// nothing has happened.
#[derive(Serialize, Deserialize)]
pub(super) struct Watch {
    pub conversation: ConversationId,
    pub seq: Seq,
    pub wait: Span,
    /// The number of the last change that the caller has looked at.
    pub seen: u64,
}
