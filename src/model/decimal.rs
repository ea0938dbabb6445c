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

    /// Text that sorts as the number does: its sign, its magnitude, and then its digits.
    pub fn sortable(&self) -> String {
        let magnitude = (self.exponent + self.digits.len() as i64).cast_unsigned() ^ (1 << 63);
        match (self.digits.is_empty(), self.negative) {
            (true, _) => "1".into(),
            (_, false) => format!("2{magnitude:016x}{}", self.digits),
            // Below zero all is reversed, and `~` puts -1.2 after -1.25.
            (_, true) => {
                let reversed = self.digits.bytes().map(|digit| char::from(b'0' + b'9' - digit));
                format!("0{:016x}{}~", !magnitude, String::from_iter(reversed))
            }
        }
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
