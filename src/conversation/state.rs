//! A conversation and its turns, as the rules see them.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::model::{ConversationId, Seq, SeqRange, Span, Time, TurnId};
use crate::store::bit;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub id: ConversationId,
    pub version: i64,
    pub start: Seq,
    pub cursor: Seq,
    #[serde(deserialize_with = "bit")]
    pub paused: bool,
    /// Under `START_SEQ=lowest`: nothing has been delivered, and the start may still move up.
    #[serde(deserialize_with = "bit")]
    pub seeks_start: bool,
    /// `deliver: false`.
    #[serde(deserialize_with = "bit")]
    pub is_log: bool,
    #[serde(deserialize_with = "bit")]
    pub can_have_holes: bool,
    pub skipped: Vec<Skipped>,
    pub flagged_through: Seq,
    pub skip_through: Seq,
    pub turns_made: i64,
    /// The turn that holds the conversation: running, retrying, or failed and blocking.
    pub turn: Option<Turn>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub number: i64,
    pub status: TurnStatus,
    pub from: Seq,
    pub to: Seq,
    pub bytes: i64,
    #[serde(deserialize_with = "bit")]
    pub replay: bool,
    pub salt: String,
    pub attempt: i64,
    /// The last lease that was given out.
    pub leases: Lease,
    /// The lease that has the turn, or had it last.
    pub holder: Lease,
    /// The lease whose reply stands.
    pub winner: Option<Lease>,
    pub worker: Option<String>,
    pub started_at: Option<Time>,
    /// The end of the lease, or of the wait before the next attempt.
    #[serde(default)]
    pub due_at: Time,
    #[serde(default)]
    pub lease: Span,
    #[serde(default)]
    pub ceiling: Time,
    /// Set once a handler has asked for time. The turn does not fail before then.
    #[serde(default)]
    pub patient_until: Option<Time>,
    #[serde(default, skip_serializing, deserialize_with = "bit")]
    pub is_dismissed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TurnStatus {
    Running,
    /// Waiting for an attempt, which may be its first.
    Retrying,
    Done,
    Failed,
    /// Split, superseded or erased.
    Void,
}

/// How a turn was ended on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Skipped,
    Cancelled,
    Superseded,
}

/// Numbers the attempts of a turn. Unlike `attempt`, it never starts again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lease(pub u32);

/// Seqs that the cursor passed without applying them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Skipped {
    pub from_seq: Seq,
    pub to_seq: Seq,
    pub reason: SkipReason,
}

/// Why the cursor passed a seq without applying it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SkipReason {
    /// It never arrived, or not in time.
    Gap,
    /// Its turn was given up.
    Failed,
    /// The conversation was erased.
    Deleted,
}

/// The missing seqs right after the cursor.
#[derive(Clone, Debug, Deserialize)]
pub struct Hole {
    pub through: Seq,
    /// In ascending order: the seqs up to each one have been known of since its time.
    pub evidence: Vec<(Seq, Time)>,
}

impl TurnStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Retrying => "retrying",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Void => "void",
        }
    }
}

impl Turn {
    pub fn id(&self, conversation: &ConversationId) -> TurnId {
        TurnId::of(conversation, self.number, &self.salt)
    }

    /// What a line of the log says of it.
    pub fn log_fields(&self, conversation: &ConversationId) -> serde_json::Value {
        serde_json::json!({
            "conversationId": conversation, "turnId": self.id(conversation).to_string(),
            "fromSeq": self.from, "toSeq": self.to, "attempt": self.attempt, "status": self.status,
        })
    }

    /// Whether it has had an attempt that was not counted, or an operator has given it fresh ones.
    pub fn has_uncounted_attempt(&self) -> bool {
        i64::from(self.leases.0) > self.attempt
    }

    pub fn range(&self) -> SeqRange {
        SeqRange::new(self.from, self.to)
    }

    /// Tokens are derived, not stored, so any that was ever issued can still be recognized.
    /// Cutting the digest short rules out length extension.
    pub fn token(&self, conversation: &ConversationId, Lease(lease): Lease) -> String {
        let Self { salt, number, .. } = self;
        let digest = Sha256::digest(format!("{salt} {number} {lease} {conversation}"));
        format!("{lease}_{}", URL_SAFE_NO_PAD.encode(&digest[..18]))
    }

    pub fn lease_of(&self, conversation: &ConversationId, token: &str) -> Option<Lease> {
        let lease = Lease(token.split_once('_')?.0.parse().ok()?);
        let genuine = self.token(conversation, lease);
        bool::from(genuine.as_bytes().ct_eq(token.as_bytes())).then_some(lease)
    }
}
