//! Instants and durations in milliseconds. Nothing here reads a clock.

use std::fmt;
use std::ops::{Add, Div, Mul, Sub};
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};
use time::OffsetDateTime;

/// Milliseconds since the epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64);

/// A length of time, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(pub i64);

/// A [`Time`] that is read as a number and shown in RFC 3339.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Rfc3339(pub Time);

const UNITS: [(&str, i64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

impl Span {
    pub const ZERO: Self = Self(0);
    /// A century: added to any time of ours, it stays exact in JavaScript.
    pub const MAX: Self = Self::days(36_500);

    pub const fn seconds(count: i64) -> Self {
        Self(count * 1_000)
    }

    pub const fn minutes(count: i64) -> Self {
        Self::seconds(count * 60)
    }

    pub const fn days(count: i64) -> Self {
        Self::minutes(count * 24 * 60)
    }

    /// Rounded up, as `Retry-After` needs.
    pub fn whole_seconds(self) -> i64 {
        self.0.saturating_add(999) / 1_000
    }

    /// `None` for zero, which turns some settings off.
    pub fn nonzero(self) -> Option<Self> {
        (self != Self::ZERO).then_some(self)
    }
}

impl FromStr for Span {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let text = text.trim();
        if text == "0" {
            return Ok(Self::ZERO);
        }
        let (number, unit) = split_quantity(text).ok_or(())?;
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit).ok_or(())?;
        let millis = (number * *scale as f64).round();
        if millis > Self::MAX.0 as f64 {
            return Err(());
        }
        Ok(Self(millis as i64))
    }
}

/// Splits `1.5s` or `10 GB` into its number and its unit.
pub fn split_quantity(text: &str) -> Option<(f64, &str)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    Some((number.parse().ok()?, unit.trim_start()))
}

/// For people: rounded down to a unit of which it holds at least two, or a whole number.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = |&(_, scale): &(&str, i64)| self.0 >= 2 * scale || self.0 == scale;
        let (unit, scale) = UNITS.into_iter().find(fits).unwrap_or(("ms", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

impl fmt::Display for Rfc3339 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Time(millis) = self.0;
        let at = OffsetDateTime::from_unix_timestamp(millis.div_euclid(1_000))
            .unwrap_or(OffsetDateTime::UNIX_EPOCH);
        let (year, month, day) = at.to_calendar_date();
        let (hour, minute, second) = at.to_hms();
        let (month, fraction) = (u8::from(month), millis.rem_euclid(1_000));
        write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{fraction:03}Z")
    }
}

impl Serialize for Rfc3339 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

/// Never negative: clocks differ between machines.
impl Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0).max(0))
    }
}

impl Mul<i64> for Span {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Div<i64> for Span {
    type Output = Self;

    fn div(self, divisor: i64) -> Self {
        Self(self.0 / divisor)
    }
}
