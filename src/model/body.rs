//! Bodies and replies: JSON that is carried as text and never rebuilt, so that key order, number
//! spellings and halves of emoji survive.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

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
        equal(&self.0, &other.0)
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

/// Recursion is bounded by [`limits::BODY_DEPTH`].
fn equal(left: &RawValue, right: &RawValue) -> bool {
    fn both<'a, T: Deserialize<'a>>(left: &'a str, right: &'a str) -> Option<(T, T)> {
        serde_json::from_str(left).ok().zip(serde_json::from_str(right).ok())
    }

    let (left, right) = (left.get(), right.get());
    if left == right {
        return true;
    }
    match (left.bytes().next(), right.bytes().next()) {
        (Some(b'{'), Some(b'{')) => both::<BTreeMap<Unescaped, &RawValue>>(left, right)
            .is_some_and(|(left, right)| {
                left.keys().eq(right.keys())
                    && left.values().zip(right.values()).all(|(l, r)| equal(l, r))
            }),
        (Some(b'['), Some(b'[')) => {
            both::<Vec<&RawValue>>(left, right).is_some_and(|(left, right)| {
                left.len() == right.len() && left.iter().zip(right).all(|(l, r)| equal(l, r))
            })
        }
        (Some(b'"'), Some(b'"')) => both::<Unescaped>(left, right).is_some_and(|(l, r)| l == r),
        _ => Decimal::parse(left).is_some_and(|left| Some(left) == Decimal::parse(right)),
    }
}

/// The content of a JSON string. Unlike a `String`, it can hold half a surrogate pair.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Unescaped(Vec<u8>);

impl Unescaped {
    pub fn lossy(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl<'de> Deserialize<'de> for Unescaped {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl Visitor<'_> for Bytes {
            type Value = Unescaped;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Unescaped, E> {
                Ok(Unescaped(bytes.into()))
            }
        }

        deserializer.deserialize_bytes(Bytes)
    }
}
