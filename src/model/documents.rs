//! From bytes to JSON documents, in the forms that editors, shells and other producers write.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::problem::{Code, Problem, Result};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Reads UTF-8, or UTF-16 that announces itself, as Windows PowerShell writes it.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        [0x1f, 0x8b, ..] => Err(unreadable("The content is gzipped. Send it uncompressed.")),
        _ => std::str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
            let at = error.valid_up_to();
            unreadable(format!("The content is not UTF-8 at byte {at}. Encode it as UTF-8."))
        }),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>> {
    let (pairs, odd) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| odd.is_empty())
        .map(Cow::Owned)
        .ok_or_else(|| unreadable("The content is broken UTF-16. Encode it as UTF-8."))
}

/// Every document in `text`: one for plain JSON, several for JSON Lines, none for blank text.
pub fn split(text: &str) -> Result<Vec<&RawValue>> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    let mut documents = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter() {
        documents.push(document.map_err(|error| {
            let index = Some(documents.len()).filter(|&index| index > 0);
            unreadable(format!(
                "The content is not valid JSON: {error}. Correct it and send it again."
            ))
            .at_index(index)
        })?);
    }
    Ok(documents)
}

/// The one document in `text`, or `None` for blank text.
pub fn at_most_one(text: &str) -> Result<Option<&RawValue>> {
    match split(text).map_err(|problem| problem.at_index(None))?[..] {
        [] => Ok(None),
        [document] => Ok(Some(document)),
        _ => Err(unreadable(
            "The content holds several JSON values, and this route takes one. Several envelopes \
             go to /v1/messages/batch.",
        )),
    }
}

/// The elements of `document`, if it is an array.
pub fn elements(document: &RawValue) -> Option<Vec<&RawValue>> {
    let text = document.get();
    text.starts_with('[').then(|| serde_json::from_str(text).ok())?
}

pub fn unreadable(detail: impl Into<String>) -> Problem {
    Problem::new(Code::InvalidJson, detail)
}
