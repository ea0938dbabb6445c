//! The vocabulary: values that are checked when they are built, and know of no storage or platform.

pub mod body;
pub mod decimal;
pub mod documents;
pub mod envelope;
pub mod fields;
pub mod ids;
pub mod limits;
mod news;
pub mod order;
mod problem;
mod tally;
pub mod time;

use serde::Serialize;
use serde_json::value::RawValue;

pub use self::body::Body;
pub use self::envelope::Envelope;
pub use self::fields::{Field, Fields};
pub use self::ids::{ConversationId, GapId, Seq, SeqRange, TurnId};
pub use self::news::{News, Told, Urgency};
pub use self::problem::{Code, Problem, Result};
pub use self::tally::Tally;
pub use self::time::{Rfc3339, Span, Time};

/// Serializes one of this crate's own types. They have string keys and infallible `Serialize`
/// impls, so the fallback is unreachable; it is there because a panic would reset the isolate.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).unwrap_or_else(|_| "null".into())
}

/// As [`to_json`], for embedding in other JSON.
pub fn to_raw(value: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

/// At most `max` characters of `text`, for quoting it in a message.
pub fn excerpt(text: &str, max: usize) -> String {
    let mut excerpt: String = text.chars().take(max).collect();
    if excerpt.len() < text.len() {
        excerpt.push('…');
    }
    excerpt
}

/// Cuts `items` into the fewest parts that keep within both bounds. An item that is too large goes alone.
pub fn parts_within<T>(
    mut items: &[T],
    max_items: usize,
    max_bytes: usize,
    size: fn(&T) -> usize,
) -> Vec<&[T]> {
    let mut parts = Vec::new();
    while !items.is_empty() {
        let mut bytes = 0;
        let fits = |item: &&T| {
            bytes += size(item);
            bytes <= max_bytes
        };
        let part;
        (part, items) =
            items.split_at(items.iter().take(max_items).take_while(fits).count().max(1));
        parts.push(part);
    }
    parts
}

/// Joins JSON values into as few JSON arrays as hold them within both bounds.
pub fn pack_arrays(
    items: &mut dyn Iterator<Item = String>,
    max_items: usize,
    max_bytes: usize,
) -> Vec<String> {
    let (mut arrays, mut count) = (Vec::<String>::new(), 0);
    for item in items {
        match arrays.last_mut() {
            Some(array) if count < max_items && array.len() + item.len() < max_bytes => {
                array.pop();
                array.extend([",", &item, "]"]);
                count += 1;
            }
            _ => {
                arrays.push(["[", &item, "]"].concat());
                count = 1;
            }
        }
    }
    arrays
}
