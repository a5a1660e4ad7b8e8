//! The comparisons that users write as constraints, limits and failures.

use std::fmt::{Display, Formatter};
use std::str::FromStr;

use crate::arithmetic::Arithmetic;

/// A comparison such as `latency_ms < 10` or `workers * threads <= 16`.
#[derive(Debug, Clone)]
pub struct Condition {
    text: String,
    /// How far its side that should be the lesser is above the other.
    excess: Arithmetic,
    is_strict: bool,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (left, rest) = text.split_once(['<', '>']).ok_or("compare with <, <=, > or >=, as in 'latency_ms < 10'")?;
        let right = rest.strip_prefix('=').unwrap_or(rest);
        [left, right].into_iter().try_for_each(|side| Arithmetic::parse(side).map(drop))?;
        let (less, more) = if text[left.len()..].starts_with('<') { (left, right) } else { (right, left) };
        Ok(Self {
            text: text.trim().to_owned(),
            excess: Arithmetic::parse(&format!("({less})-({more})"))?,
            is_strict: right == rest,
        })
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl Condition {
    /// Those in it.
    pub fn names(&self) -> &[String] {
        self.excess.names()
    }

    /// It is below 0 where the comparison holds.
    pub(crate) fn excess(&self, number: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        self.excess.value(number).filter(|excess| excess.is_finite())
    }

    pub(crate) fn holds(&self, number: impl Fn(&str) -> Option<f64>) -> bool {
        self.excess.value(number).is_some_and(|excess| excess < 0.0 || (excess == 0.0 && !self.is_strict))
    }
}
