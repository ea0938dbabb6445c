//! Reads one setting at a time, and remembers each bad one as a sentence that names it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::{Map, Value};
use url::Url;

use crate::model::fields::same_name;
use crate::model::{Span, excerpt};

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Reader<'a> {
    variables: Variables<'a>,
    /// A stream's name, and those of its own settings that have not been read yet.
    stream: Option<(&'a str, Map<String, Value>)>,
    /// None quotes a value, which could be a secret.
    pub faults: Vec<String>,
    /// The value of each setting that has a default, or that only a stream has. No secret is either.
    pub in_force: BTreeMap<String, Value>,
}

impl<'a> Reader<'a> {
    /// A stream's own settings come before the variables.
    pub fn new(variables: Variables<'a>, stream: Option<(&'a str, Map<String, Value>)>) -> Self {
        Self { variables, stream, faults: Vec::new(), in_force: BTreeMap::new() }
    }

    pub fn stream_has(&self, name: &str) -> bool {
        let mut own = self.stream.iter().flat_map(|(_, own)| own);
        own.any(|(key, value)| is_key_of(key, name) && as_text(value).is_some())
    }

    /// Notes a fault in the stream's own settings. `rule` follows the stream's name.
    pub fn stream_fault(&mut self, rule: &str) {
        let stream = self.stream.as_ref().map_or("", |(name, _)| name);
        self.faults.push(format!("In the stream \"{stream}\": {rule}."));
    }

    /// Makes a fault of whatever the stream sets that nothing has read, and returns those values.
    pub fn refuse_unread(&mut self) -> Vec<Value> {
        let unread = self.stream.as_mut().map(|(_, own)| std::mem::take(own)).unwrap_or_default();
        for key in unread.keys() {
            self.stream_fault(&format!("{} is not a setting of a stream", excerpt(key, 50)));
        }
        unread.into_values().collect()
    }

    /// Makes a fault of each of `names` that the stream itself sets. `why` follows its name.
    pub fn refuse(&mut self, names: &[&str], why: &str) {
        for name in names {
            if self.stream_has(name) {
                self.stream_fault(&format!("{} {why}", camel_case(name)));
            }
        }
    }

    /// `None` if it is unset or bad. `form` says what it must be.
    pub fn optional<T>(
        &mut self,
        name: &str,
        form: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        if self.stream_has(name) {
            return self.own_unlisted(name, form, read);
        }
        self.take_own(name);
        let value = read(&trimmed(&(self.variables)(name)?)?);
        if value.is_none() {
            self.faults.push(format!("{name} must be {form}."));
        }
        value
    }

    /// As [`Self::optional`], for a setting that only a stream has.
    pub fn own<T>(
        &mut self,
        name: &str,
        form: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let with_text = |text: &str| Some((read(text)?, text.to_owned()));
        let (value, text) = self.own_unlisted(name, form, with_text)?;
        self.in_force
            .insert(camel_case(name), text.parse::<bool>().map_or(text.into(), Value::from));
        Some(value)
    }

    fn own_unlisted<T>(
        &mut self,
        name: &str,
        form: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let value = read(&self.take_own(name)?);
        if value.is_none() {
            self.stream_fault(&format!("{} must be {form}", camel_case(name)));
        }
        value
    }

    /// A bad value gives way to the default, so that messages can still be accepted.
    pub fn or_default<T: Default>(
        &mut self,
        name: &str,
        default: &str,
        form: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> T {
        let with_text = |text: &str| Some((read(text)?, text.to_owned()));
        let found = self.optional(name, form, with_text).or_else(|| with_text(default));
        let (value, text) = found.unwrap_or_default();
        self.in_force
            .insert(camel_case(name), text.parse::<i64>().map_or(text.into(), Value::from));
        value
    }

    pub fn list(&mut self, name: &str) -> Vec<String> {
        self.optional(name, "a list", list).unwrap_or_default()
    }

    /// The first option is the default.
    pub fn choice<T: Copy + Default>(&mut self, name: &str, options: &[(&str, T)]) -> T {
        let words: Vec<_> = options.iter().map(|&(word, _)| word).collect();
        let find = |text: &str| Some(options.iter().find(|it| it.0.eq_ignore_ascii_case(text))?.1);
        self.or_default(name, words.first().unwrap_or(&""), &words.join(" or "), find)
    }

    pub fn integer(&mut self, name: &str, default: i64, range: RangeInclusive<i64>) -> i64 {
        let form = format!("a whole number from {} to {}", range.start(), range.end());
        let read = |text: &str| text.parse().ok().filter(|value| range.contains(value));
        self.or_default(name, &default.to_string(), &form, read)
    }

    pub fn span(&mut self, name: &str, default: &str) -> Span {
        let form = "a duration with its unit, such as 250ms, 30s, 2m, 12h or 7d, or 0";
        self.or_default(name, default, form, |text| text.parse().ok())
    }

    pub fn positive_span(&mut self, name: &str, default: &str) -> Span {
        let form = "a duration above 0 with its unit, such as 250ms, 30s or 2m";
        self.or_default(name, default, form, |text| text.parse::<Span>().ok()?.nonzero())
    }

    pub fn url(&mut self, name: &str) -> Option<String> {
        self.optional(name, "a URL that starts with https:// or http://", |text| {
            // The parser forgives slips that `fetch` would follow to some other address.
            let is_as_written = !text.contains(char::is_whitespace)
                && !text.contains(":///")
                && text.contains("://");
            let is_web = matches!(Url::parse(text).ok()?.scheme(), "https" | "http");
            (is_web && is_as_written).then(|| text.into())
        })
    }

    pub fn signing_keys(&mut self) -> Vec<Vec<u8>> {
        let key = |secret: &String| {
            let encoded = secret.strip_prefix("whsec_")?.trim_end_matches('=');
            STANDARD_NO_PAD.decode(encoded).ok().filter(|key| !key.is_empty())
        };
        let keys = |text: &str| list(text)?.iter().map(key).collect();
        self.optional("SIGNING_SECRET", "whsec_ followed by base64", keys).unwrap_or_default()
    }

    fn take_own(&mut self, name: &str) -> Option<String> {
        let (_, own) = self.stream.as_mut()?;
        let key = own.keys().find(|key| is_key_of(key, name))?.clone();
        as_text(&own.remove(&key)?)
    }
}

pub fn list(text: &str) -> Option<Vec<String>> {
    Some(text.split(',').filter_map(trimmed).collect())
}

/// Blank counts as unset.
fn trimmed(text: &str) -> Option<String> {
    let trimmed = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    (!trimmed.is_empty()).then(|| trimmed.into())
}

/// A stream's setting, as a variable would give it.
fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => trimmed(text),
        Value::Array(items) => Some(items.iter().filter_map(as_text).collect::<Vec<_>>().join(",")),
        _ => Some(value.to_string()),
    }
}

pub fn is_key_of(key: &str, name: &str) -> bool {
    same_name(key, &name.replace('_', ""))
}

fn camel_case(name: &str) -> String {
    let capitals = name.split('_').flat_map(|word| word.split_at_checked(1));
    let pascal: String =
        capitals.map(|(first, rest)| first.to_owned() + &rest.to_lowercase()).collect();
    let (first, rest) = pascal.split_at_checked(1).unwrap_or_default();
    first.to_lowercase() + rest
}
