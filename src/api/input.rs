//! What callers send, as types. [`input!`] declares the fields of a request's body or query once,
//! for both the parser and the OpenAPI document.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use time::OffsetDateTime;
use time::format_description::well_known;

use crate::model::limits::MAX_SEQ;
use crate::model::{Body, ConversationId, Field, Fields, Problem, Result, Seq, Span, Time};

/// The fields of a body or of a query.
pub trait Input: Sized {
    const NAMES: &[&str];

    fn read(fields: &Fields) -> Result<Self>;
}

/// The value of one field.
pub trait Value: Sized {
    fn read(name: &str, field: Field) -> Result<Self>;

    fn absent(name: &str) -> Result<Self> {
        Err(Problem::invalid(name, "is required; add it"))
    }
}

/// Declares structs that are [`Input`]s. A field is `"name" field: Type`, and may end in
/// `= default`. It is required unless it has a default or is an `Option`.
macro_rules! input {
    ($(
        $(#[$about:meta])*
        struct $input:ident {$(
            $(#[$field_about:meta])*
            $name:literal $field:ident: $type:ty $(= $default:expr)?,
        )*}
    )*) => {$(
        $(#[$about])*
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
        pub struct $input {$(
            $(#[$field_about])*
            #[cfg_attr(test, schemars(rename = $name $(, extend("default" = $default))?))]
            pub $field: $type,
        )*}

        impl $crate::api::input::Input for $input {
            const NAMES: &[&str] = &[$($name),*];

            fn read(fields: &$crate::model::fields::Fields) -> $crate::model::Result<Self> {
                Ok(Self {$(
                    $field: $crate::api::input::value(fields, $name, None$(.or(Some($default)))?)?,
                )*})
            }
        }
    )*};
}
pub(super) use input;

pub fn value<T: Value>(fields: &Fields, name: &'static str, default: Option<T>) -> Result<T> {
    match fields.get(name)? {
        Some(field) => T::read(name, field),
        None => default.map_or_else(|| T::absent(name), Ok),
    }
}

/// A whole number within bounds.
#[derive(Clone, Copy, Serialize)]
pub struct Whole<const MIN: i64, const MAX: i64 = MAX_SEQ>(pub i64);

/// The seq above which a list starts. -1 is below every seq, 0 included.
pub type AfterSeq = Whole<-1>;

/// The length of a lease or of a lock, in milliseconds.
#[derive(Clone, Copy, Serialize)]
pub struct LeaseMs(pub Span);

/// A string, or an integer as its decimal text.
pub struct Name(pub String);

/// Any value, as text for people to read.
pub struct Prose(pub String);

/// One of the names of an enum, in any letter case.
#[derive(Clone, Copy, Serialize)]
pub struct Word<T>(pub T);

/// Several [`Word`]s, with commas between them.
pub struct Words<T>(pub Vec<T>);

macro_rules! values {
    ($($type:ty => |$name:pat_param, $field:ident| $read:expr,)*) => {$(
        impl Value for $type {
            fn read($name: &str, $field: Field) -> Result<Self> {
                $read
            }
        }
    )*};
}

values! {
    bool => |_, field| field.boolean(),
    String => |_, field| field.string(),
    Body => |_, field| field.body(),
    Box<RawValue> => |_, field| Ok(field.json.to_owned()),
    ConversationId => |_, field| field.conversation(),
    Seq => |_, field| field.seq(),
    Span => |_, field| field.integer(0..=MAX_SEQ).map(Span),
    Time => |name, field| time(name, &field.prose()?),
    LeaseMs => |_, field| Ok(Self(Span(field.integer(1..=MAX_SEQ)?).min(Span::MAX))),
    Name => |_, field| field.name().map(Self),
    Prose => |_, field| field.prose().map(Self),
}

impl<T: Value> Value for Option<T> {
    fn read(name: &str, field: Field) -> Result<Self> {
        T::read(name, field).map(Some)
    }

    fn absent(_: &str) -> Result<Self> {
        Ok(None)
    }
}

impl<const MIN: i64, const MAX: i64> Value for Whole<MIN, MAX> {
    fn read(_: &str, field: Field) -> Result<Self> {
        field.integer(MIN..=MAX).map(Self)
    }
}

impl<T: DeserializeOwned> Value for Word<T> {
    fn read(name: &str, field: Field) -> Result<Self> {
        word(name, &field.string()?).map(Self)
    }

    fn absent(name: &str) -> Result<Self> {
        word(name, "").map(Self)
    }
}

impl<T: DeserializeOwned> Value for Words<T> {
    fn read(name: &str, field: Field) -> Result<Self> {
        field.string()?.split(',').map(|text| word(name, text)).collect::<Result<_>>().map(Self)
    }
}

fn time(name: &str, text: &str) -> Result<Time> {
    let at = OffsetDateTime::parse(text.trim(), &well_known::Rfc3339)
        .map_err(|_| Problem::invalid(name, "must be a time such as 2026-01-31T09:30:00.000Z"))?;
    Ok(Time(at.unix_timestamp() * 1_000 + i64::from(at.millisecond())))
}

fn word<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    variant(&text.trim().to_ascii_lowercase())
        .map_err(|all| Problem::invalid(name, &format!("must be one of {all}")))
}

/// The variant that serde knows as `name`, or else the names of them all.
fn variant<T: DeserializeOwned>(name: &str) -> Result<T, Variants> {
    T::deserialize(serde::de::value::StrDeserializer::new(name))
}

/// The names of an enum's variants, which serde tells only to an error.
#[derive(Debug)]
struct Variants(&'static [&'static str]);

impl serde::de::Error for Variants {
    fn custom<T>(_: T) -> Self {
        Self(&[])
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self(expected)
    }
}

impl std::error::Error for Variants {}

impl std::fmt::Display for Variants {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}
