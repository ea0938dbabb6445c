//! Identifiers. Those of turns and gaps carry their conversation, so every operation is keyed by it.

use std::fmt;
use std::ops::{Add, Sub};
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize, Serializer};

use super::limits;
use super::problem::{Problem, Result};

/// Deserializing does not check: it is for ids that come back from our own storage or objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConversationId(Rc<str>);

impl ConversationId {
    pub fn new(id: &str) -> Result<Self> {
        check_name("conversationId", id, limits::ID_BYTES)?;
        if matches!(id, "." | "..") {
            let rule = "cannot be \".\" or \"..\", which no URL path can name";
            return Err(Problem::invalid("conversationId", rule));
        }
        Ok(Self(id.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ConversationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Checks a name that a user chose: not empty, not long, and printable.
pub fn check_name(field: &str, name: &str, max_bytes: usize) -> Result<()> {
    let length = name.len();
    if !(1..=max_bytes).contains(&length) {
        let rule = format!("must be 1 to {max_bytes} bytes of UTF-8, and this is {length}");
        return Err(Problem::invalid(field, &rule));
    }
    match name.chars().find(|c| c.is_control()) {
        None => Ok(()),
        Some(control) => {
            let code = u32::from(control);
            let rule = format!("holds the control character U+{code:04X}; remove it");
            Err(Problem::invalid(field, &rule))
        }
    }
}

/// A place in a conversation. Signed, because the cursor stands at -1 before a seq of 0.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Seq(pub i64);

impl Add<i64> for Seq {
    type Output = Self;

    fn add(self, count: i64) -> Self {
        Self(self.0.saturating_add(count))
    }
}

impl Sub<i64> for Seq {
    type Output = Self;

    fn sub(self, count: i64) -> Self {
        Self(self.0.saturating_sub(count))
    }
}

impl Sub for Seq {
    type Output = i64;

    fn sub(self, other: Self) -> i64 {
        self.0.saturating_sub(other.0)
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Consecutive seqs, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SeqRange {
    pub from_seq: Seq,
    pub to_seq: Seq,
}

impl SeqRange {
    pub fn new(from_seq: Seq, to_seq: Seq) -> Self {
        Self { from_seq, to_seq }
    }

    pub fn count(self) -> i64 {
        self.to_seq - self.from_seq + 1
    }
}

impl fmt::Display for SeqRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count() {
            1 => write!(f, "seq {}", self.from_seq),
            _ => write!(f, "seqs {} to {}", self.from_seq, self.to_seq),
        }
    }
}

/// Something numbered within a conversation. As text it is safe in a URL and in a header, and has
/// no full stop, which Standard Webhooks forbids in an id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scoped<const PREFIX: char> {
    pub conversation: ConversationId,
    pub number: i64,
    /// Tells a turn from one with the same number in another installation, or in a conversation that
    /// was forgotten or restored. Empty for gaps, and for turns that release 0.1.0 made.
    #[serde(default)]
    tag: String,
}

pub type TurnId = Scoped<'t'>;
/// Numbered by its last seq.
pub type GapId = Scoped<'g'>;

impl GapId {
    pub fn new(conversation: &ConversationId, number: i64) -> Self {
        Self { conversation: conversation.clone(), number, tag: String::new() }
    }
}

impl TurnId {
    /// The salt of a turn whose id has a tag: a mark that older salts lack, and 32 random digits.
    pub fn salt(nonce: &str) -> String {
        format!("n{nonce}")
    }

    /// The tag shows ten of the salt's digits. The other 88 bits keep the turn's tokens secret.
    pub fn of(conversation: &ConversationId, number: i64, salt: &str) -> Self {
        let tag = salt.strip_prefix('n').and_then(|digits| digits.get(..10)).unwrap_or_default();
        Self { conversation: conversation.clone(), number, tag: tag.into() }
    }
}

impl<const PREFIX: char> Scoped<PREFIX> {
    pub fn parse(text: &str) -> Option<Self> {
        let (head, encoded) = text.strip_prefix(PREFIX)?.split_once('_')?;
        let (number, tag) = head.split_once('-').filter(|_| PREFIX == 't').unwrap_or((head, ""));
        let name = String::from_utf8(URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()?;
        let conversation = ConversationId::new(&name).ok()?;
        Some(Self { conversation, number: number.parse().ok()?, tag: tag.into() })
    }
}

impl<const PREFIX: char> fmt::Display for Scoped<PREFIX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoded = URL_SAFE_NO_PAD.encode(self.conversation.as_str());
        let dash = if self.tag.is_empty() { "" } else { "-" };
        write!(f, "{PREFIX}{}{dash}{}_{encoded}", self.number, self.tag)
    }
}

/// Rejects and alerts are numbered, and their ids are shown as text like all others.
pub fn as_text<S: Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}
