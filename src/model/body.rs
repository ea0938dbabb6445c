//! Bodies and replies: JSON that is carried as text and never rebuilt, so that key order, number
//! spellings and halves of emoji survive.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::decimal::Decimal;
use super::limits;
use super::problem::{Code, Problem, Result};

/// JSON within the limits on size and depth, with no whitespace between its tokens.
/// Deserializing does not check: it is for bodies that come back from our own storage or objects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Body(Box<RawValue>);

impl Body {
    pub fn new(field: &str, json: &RawValue) -> Result<Self> {
        let (compact, depth) = compact(json);
        let (length, max) = (compact.get().len(), limits::BODY_BYTES);
        if length > max {
            let detail = format!(
                "`{field}` is {length} bytes of JSON, and the limit is {max}. Store the content \
                 elsewhere and send a link to it."
            );
            return Err(Problem::new(Code::TooLarge, detail).on_field(field));
        }
        let max = limits::BODY_DEPTH;
        if depth > max {
            let rule = format!("is nested {depth} levels deep, and the limit is {max}; flatten it");
            return Err(Problem::invalid(field, &rule));
        }
        Ok(Self(compact))
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Equality as JSON: key order, escapes and number spellings do not count.
    pub fn equals(&self, other: &Self) -> bool {
        self.as_str() == other.as_str() || self.digest() == other.digest()
    }

    /// The same for bodies that are equal as JSON.
    pub fn digest(&self) -> String {
        let mut digest = Sha256::new();
        absorb(&mut digest, &self.0);
        URL_SAFE_NO_PAD.encode(&digest.finalize()[..18])
    }

    pub fn as_raw(&self) -> &RawValue {
        &self.0
    }
}

/// `json` without whitespace between tokens, and how deeply it nests.
pub fn compact(json: &RawValue) -> (Box<RawValue>, usize) {
    let (mut depth, mut deepest) = (0_usize, 0);
    let (mut in_string, mut escaped) = (false, false);
    let mut bytes = json.get().as_bytes().to_vec();
    bytes.retain(|&byte| {
        match (in_string, byte) {
            (true, _) if escaped => escaped = false,
            (true, b'\\') => escaped = true,
            (_, b'"') => in_string = !in_string,
            (false, b'[' | b'{') => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            (false, b' ' | b'\t' | b'\r' | b'\n') => return false,
            _ => {}
        }
        true
    });
    let shorter =
        (bytes.len() < json.get().len()).then(|| serde_json::from_slice(&bytes).ok()).flatten();
    (shorter.unwrap_or_else(|| json.to_owned()), deepest)
}

/// Feeds `json` to `digest` in a form that key order, escapes and number spellings do not change.
/// Recursion is bounded by [`limits::BODY_DEPTH`].
fn absorb(digest: &mut Sha256, json: &RawValue) {
    let text = json.get();
    let absorb_string = |digest: &mut Sha256, Unescaped(bytes): Unescaped| {
        digest.update(format!("\"{}:", bytes.len()));
        digest.update(bytes);
    };
    match text.bytes().next() {
        Some(b'{') => {
            digest.update("{");
            let members: BTreeMap<Unescaped, &RawValue> =
                serde_json::from_str(text).unwrap_or_default();
            for (name, value) in members {
                absorb_string(digest, name);
                absorb(digest, value);
            }
        }
        Some(b'[') => {
            digest.update("[");
            let elements: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
            elements.into_iter().for_each(|element| absorb(digest, element));
        }
        Some(b'"') => absorb_string(digest, serde_json::from_str(text).unwrap_or_default()),
        _ => digest.update(Decimal::parse(text).map_or(text.into(), |it| it.sortable())),
    }
    digest.update(";");
}

/// The content of a JSON string. Unlike a `String`, it can hold half a surrogate pair.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Unescaped(serde_bytes::ByteBuf);

impl Unescaped {
    pub fn lossy(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}
