//! Reads the fields of a JSON object as people write them: names in any letter case, with or
//! without underscores; numbers as strings; `null` for absent.

use std::fmt;
use std::ops::RangeInclusive;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::body::{Body, Unescaped};
use super::decimal::Decimal;
use super::ids::{ConversationId, Seq};
use super::problem::{Code, Problem, Result};
use super::{excerpt, limits};

#[derive(Default)]
pub struct Fields<'a>(Vec<(String, &'a RawValue)>);

/// One field that is present and not null.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    name: &'static str,
    pub json: &'a RawValue,
}

pub fn same_name(written: &str, name: &str) -> bool {
    let letters = written.bytes().filter(|&byte| byte != b'_');
    letters
        .map(|byte| byte.to_ascii_lowercase())
        .eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
}

impl<'a> Fields<'a> {
    /// `None` unless `json` is an object.
    pub fn of(json: &'a RawValue) -> Option<Self> {
        serde_json::from_str(json.get()).ok()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(written, _)| same_name(written, name))
    }

    pub fn get(&self, name: &'static str) -> Result<Option<Field<'a>>> {
        let mut values = self
            .0
            .iter()
            .filter(|(written, json)| same_name(written, name) && json.get() != "null")
            .map(|&(_, json)| json);
        let Some(json) = values.next() else {
            return Ok(None);
        };
        if values.any(|other| other.get() != json.get()) {
            return Err(Problem::invalid(name, "is given twice, with different values; keep one"));
        }
        Ok(Some(Field { name, json }))
    }

    pub fn optional<T>(
        &self,
        name: &'static str,
        read: impl FnOnce(Field<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(name)?.map(read).transpose()
    }

    pub fn required<T>(
        &self,
        name: &'static str,
        read: impl FnOnce(Field<'a>) -> Result<T>,
    ) -> Result<T> {
        self.optional(name, read)?.ok_or_else(|| Problem::invalid(name, "is required; add it"))
    }

    /// Refuses any other field by name, so that nothing is dropped in silence.
    pub fn allow_only(&self, known: &[&str], remedy: impl FnOnce() -> String) -> Result<()> {
        let is_unknown = |written: &&String| !known.iter().any(|name| same_name(written, name));
        let Some(written) = self.0.iter().map(|(written, _)| written).find(is_unknown) else {
            return Ok(());
        };
        let name = excerpt(written, 100);
        let detail = format!("`{name}` is not a known field. {}", remedy());
        Err(Problem::new(Code::UnknownField, detail).on_field(&name))
    }
}

impl Field<'_> {
    pub fn string(self) -> Result<String> {
        serde_json::from_str(self.json.get()).map_err(|_| match self.is_string() {
            true => self.invalid("holds half a surrogate pair; cut text between whole characters"),
            false => self.invalid("must be a string"),
        })
    }

    /// A string, or an integer as its decimal text.
    pub fn name(self) -> Result<String> {
        let text = self.json.get();
        if self.is_string() {
            self.string()
        } else if text.bytes().all(|byte| byte.is_ascii_digit()) {
            Ok(text.into())
        } else {
            let integer = Decimal::parse(text).and_then(|number| number.to_integer());
            integer
                .map(|integer| integer.to_string())
                .ok_or_else(|| self.invalid("must be a string or an integer"))
        }
    }

    pub fn conversation(self) -> Result<ConversationId> {
        ConversationId::new(&self.name()?)
    }

    /// Any value as text for people to read.
    pub fn prose(self) -> Result<String> {
        let content = self.is_string().then(|| serde_json::from_str::<Unescaped>(self.json.get()));
        Ok(match content {
            Some(Ok(content)) => content.lossy(),
            _ => self.json.get().into(),
        })
    }

    pub fn integer(self, range: RangeInclusive<i64>) -> Result<i64> {
        match self.is_string() {
            true => integer(self.name, &self.prose()?, range),
            false => integer(self.name, self.json.get(), range),
        }
    }

    pub fn seq(self) -> Result<Seq> {
        self.integer(0..=limits::MAX_SEQ).map(Seq)
    }

    pub fn boolean(self) -> Result<bool> {
        boolean(self.name, self.json.get().trim_matches('"'))
    }

    pub fn body(self) -> Result<Body> {
        Body::new(self.name, self.json)
    }

    fn is_string(self) -> bool {
        self.json.get().starts_with('"')
    }

    fn invalid(self, rule: &str) -> Problem {
        Problem::invalid(self.name, rule)
    }
}

pub fn integer(name: &str, text: &str, range: RangeInclusive<i64>) -> Result<i64> {
    let text = text.trim();
    text.parse()
        .ok()
        .or_else(|| Decimal::parse(text)?.to_integer())
        .filter(|integer| range.contains(integer))
        .ok_or_else(|| {
            let (min, max) = range.into_inner();
            Problem::invalid(name, &format!("must be a whole number from {min} to {max}"))
        })
}

pub fn boolean(name: &str, text: &str) -> Result<bool> {
    let text = text.trim().to_ascii_lowercase();
    text.parse().map_err(|_| Problem::invalid(name, "must be true or false"))
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// Keeps repeated names, which a map would hide.
        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = Fields<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields<'de>, A::Error> {
                let mut entries = Vec::new();
                while let Some((name, json)) = map.next_entry::<Unescaped, _>()? {
                    entries.push((name.lossy(), json));
                }
                Ok(Fields(entries))
            }
        }

        deserializer.deserialize_map(Entries)
    }
}
