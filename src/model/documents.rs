//! From bytes to JSON documents, in the forms that editors, shells and other producers write.

use std::borrow::Cow;

use file_content::{TextData, TextDataError};
use serde_json::value::RawValue;

use super::problem::{Code, Problem, Result};

const BYTE_ORDER_MARK: char = '\u{feff}';
const GZIP_MARK: &[u8] = &[0x1f, 0x8b];

/// Reads UTF-8, or UTF-16 that announces itself, as Windows PowerShell writes it.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    TextData::try_from(bytes).map(|text| text.data.into()).map_err(|error| match error {
        _ if bytes.starts_with(GZIP_MARK) => {
            unreadable("The content is gzipped. Send it uncompressed.")
        }
        TextDataError::FromUtf8(error) => {
            let at = bytes.len() - error.as_bytes().len() + error.utf8_error().valid_up_to();
            unreadable(format!("The content is not UTF-8 at byte {at}. Encode it as UTF-8."))
        }
        TextDataError::Binary => unreadable(
            "The content has zero bytes, as UTF-16 without a byte-order mark does. Encode it as \
             UTF-8.",
        ),
        _ => unreadable("The content is broken UTF-16. Encode it as UTF-8."),
    })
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

/// The values in `text`, which is one value, an array of them or JSON Lines.
pub fn list<'a>(text: &'a str, if_blank: &str) -> Result<Vec<&'a RawValue>> {
    let documents = split(text)?;
    match documents[..] {
        [] => Err(unreadable(if_blank)),
        [only] => Ok(elements(only).unwrap_or(documents)),
        _ => Ok(documents),
    }
}

/// The lines of content that cannot be read whole, if it is JSON Lines. One broken document that
/// is spread over several lines is not: a line from inside it must not pass for a message.
pub fn lines(bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    let is_whole =
        |line: &&[u8]| line.starts_with(b"{") && serde_json::from_slice::<&RawValue>(line).is_ok();
    let opens_a_document = matches!(lines.first()?.last(), Some(b'[' | b'{' | b',' | b':'));
    (!opens_a_document && lines.iter().any(is_whole)).then_some(lines)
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
