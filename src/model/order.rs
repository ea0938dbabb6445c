//! The value that `orderBy` gives, as text that sorts byte by byte as the value does. So Rust and
//! SQLite agree on the order, and an index can keep it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use time::format_description::well_known::Iso8601;
use time::{Date, OffsetDateTime, PrimitiveDateTime};

use super::body::compact;
use super::decimal::Decimal;
use super::documents;
use super::problem::{Problem, Result};
use super::time::{Span, Time};

/// Of the value as JSON.
const MOST_BYTES: usize = 1_000;
/// One time that is far ahead would make every later event of its key stale.
const FURTHEST_AHEAD: Span = Span::days(1);
/// Ends each part of a list. It sorts before all that a part can hold.
const END_OF_PART: char = '\u{1}';

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub sort: String,
    /// As JSON, for people.
    pub value: String,
}

impl Order {
    /// `field` is the option that `json` came from.
    pub fn read(field: &str, json: &RawValue, now: Time) -> Result<Self> {
        let value = compact(json).0.get().to_owned();
        let parts = documents::elements(json).unwrap_or_else(|| vec![json]);
        let sort: Result<String, _> = match parts.len() {
            0 => Err("gave an empty list, and needs a value"),
            _ if value.len() > MOST_BYTES => Err("gave a value of over 1,000 bytes"),
            _ => parts.into_iter().map(|part| sortable(part.get(), now)).collect(),
        };
        Ok(Self { sort: sort.map_err(|rule| Problem::invalid(field, rule))?, value })
    }

    /// A letter for each part: `n` for a number, `t` for a time and `s` for any other string.
    pub fn kind(&self) -> String {
        self.sort.split(END_OF_PART).filter_map(|part| part.chars().next()).collect()
    }

    /// Fails unless it can be compared with values of the kind `known`.
    pub fn require_kind(&self, known: &str) -> Result<()> {
        let name = |kind| match kind {
            'n' => "a number",
            't' => "a time",
            _ => "text",
        };
        match self.kind().chars().zip(known.chars()).find(|(own, known)| own != known) {
            None => Ok(()),
            Some((own, known)) => {
                let (own, known) = (name(own), name(known));
                let rule = format!(
                    "gave {own} where this key's earlier events had {known}, and they cannot be compared"
                );
                Err(Problem::invalid("orderBy", &rule))
            }
        }
    }
}

/// An error continues a sentence that starts with the option's name.
fn sortable(json: &str, now: Time) -> Result<String, &'static str> {
    const WRONG_TYPE: &str = "must give a number, a time, a string, or a list of these";
    const MISSING: &str = "has no value for this event, and the stream needs one to order it by";
    if json == "null" {
        return Err(MISSING);
    }
    if let Some(number) = Decimal::parse(json) {
        return Ok(format!("n{}{END_OF_PART}", number.sortable()));
    }
    let written: String = serde_json::from_str(json).map_err(|_| WRONG_TYPE)?;
    let text = written.trim();
    // A hexadecimal id such as "12e4" is no number.
    let number = Decimal::parse(text).filter(|_| !text.contains(['e', 'E']));
    match (number, instant(text)) {
        _ if text.is_empty() => Err(MISSING),
        (Some(number), _) => Ok(format!("n{}{END_OF_PART}", number.sortable())),
        (_, Some(at)) if at.unix_timestamp() > (now + FURTHEST_AHEAD).0 / 1_000 => {
            Err("gave a time that is more than a day ahead; check the sender's clock")
        }
        (_, Some(at)) => {
            // Flipping the sign bit makes earlier times the smaller numbers.
            let nanos = at.unix_timestamp_nanos().cast_unsigned() ^ (1 << 127);
            Ok(format!("t{nanos:032x}{END_OF_PART}"))
        }
        _ if written.contains(['\0', END_OF_PART]) => Err("gave text with a control character"),
        _ => Ok(format!("s{written}{END_OF_PART}")),
    }
}

/// A time with no offset is taken for UTC. Databases write a space for the `T`.
fn instant(text: &str) -> Option<OffsetDateTime> {
    // The forms without hyphens would take some ids for dates.
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let (text, form) = (text.to_ascii_uppercase().replacen(' ', "T", 1), &Iso8601::DEFAULT);
    let local = || {
        PrimitiveDateTime::parse(&text, form)
            .or_else(|_| Date::parse(&text, form).map(Date::midnight))
    };
    OffsetDateTime::parse(&text, form).or_else(|_| local().map(PrimitiveDateTime::assume_utc)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(1_800_000_000_000);

    fn read(json: &str) -> Result<Order> {
        Order::read("orderBy", serde_json::from_str(json).unwrap(), NOW)
    }

    fn assert_ascending(values: &[&str]) {
        for pair in values.windows(2) {
            assert!(read(pair[0]).unwrap().sort < read(pair[1]).unwrap().sort, "{pair:?}");
        }
    }

    #[test]
    fn numbers_compare_exactly_whatever_their_length() {
        assert_ascending(&[
            "-1e30", "-10", "-1.25", "-1.2", "-0.001", "0", "1e-9", "0.5", "1", "1.2", r#""9""#,
            "10",
        ]);
        assert_ascending(&[
            r#""1700000000.000009""#,
            r#""1700000000.000010""#,
            r#""9999999999999999999""#,
            "10000000000000000001",
        ]);
    }

    #[test]
    fn times_compare_as_instants_to_the_nanosecond() {
        assert_ascending(&[
            r#""1969-12-31""#,
            r#""2026-03-01T10:00:19.604211Z""#,
            r#""2026-03-01T10:00:19.604211001Z""#,
            r#""2026-03-01T15:00:00+01:00""#,
            r#""2026-03-01T09:30:00-05:00""#,
        ]);
    }

    #[test]
    fn other_text_compares_by_code_point_and_lists_part_by_part() {
        assert_ascending(&[r#""01H""#, r#""01HA""#, r#""a""#, r#""￿""#, r#""😀""#]);
        assert_ascending(&["[1]", "[1,2]", "[1,10]", "[1.5,0]", "[2,0]"]);
        assert_ascending(&[r#"["a",9]"#, r#"["a b",1]"#]);
    }

    #[test]
    fn spellings_of_one_value_tie() {
        for (one, other) in [
            ("1", r#""01.0""#),
            ("1", "[1]"),
            ("0", "-0"),
            (r#""2026-03-01T14:00:00Z""#, r#""2026-03-01 15:00:00+01""#),
            (r#""2026-03-01T14:00:00Z""#, r#""2026-03-01T19:30:00+0530""#),
            (r#""2026-03-01T14:00:00.000Z""#, r#""2026-03-01 14:00:00""#),
        ] {
            assert_eq!(read(one).unwrap().sort, read(other).unwrap().sort, "{one} and {other}");
        }
    }

    #[test]
    fn what_cannot_be_ordered_is_refused_with_its_cause() {
        let long = format!("\"{}\"", "x".repeat(MOST_BYTES));
        for (json, cause) in [
            ("null", "no value"),
            ("[1,null]", "no value"),
            (r#""""#, "no value"),
            ("[]", "empty"),
            ("true", "must give"),
            ("[[1]]", "must give"),
            (r#""2030-01-01""#, "a day ahead"),
            (&long, "1,000 bytes"),
        ] {
            assert!(read(json).unwrap_err().detail.contains(cause), "{json}");
        }
        let mixed = read(r#"[1,"a"]"#).unwrap().require_kind("nn").unwrap_err();
        assert!(mixed.detail.contains("text where this key's earlier events had a number"));
    }
}
