//! The exact value of a JSON number, whatever its spelling and however long it is.

/// `digits` × 10^`exponent`, with no zeros at either end of `digits`. Zero has no digits.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    negative: bool,
    digits: String,
    exponent: i64,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        if whole.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_end_matches('0');
        if significant.is_empty() {
            return Some(Self::default());
        }
        Some(Self {
            negative: unsigned.len() < text.len(),
            digits: significant.trim_start_matches('0').into(),
            exponent: exponent + whole.len() as i64 - significant.len() as i64,
        })
    }

    /// `None` if it has a fraction or does not fit.
    pub fn to_integer(&self) -> Option<i64> {
        if self.digits.is_empty() {
            return Some(0);
        }
        let scale = 10_i64.checked_pow(self.exponent.try_into().ok()?)?;
        let magnitude = self.digits.parse::<i64>().ok()?.checked_mul(scale)?;
        Some(if self.negative { -magnitude } else { magnitude })
    }
}
