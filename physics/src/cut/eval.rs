//! Evaluates a cut a column at a time, on only the rows that are still in.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8, mask32x8, u32x8};
use fearless_simd_macros::simd;

use super::dense::bits_within;
use super::subject::{helicity, load_part, opening, over_tracks};
use super::{Binary, Interval, Number, Subject, Test, Unary};
use crate::momenta;

impl Unary {
    #[inline(always)]
    pub(super) fn apply(self, x: f64) -> f64 {
        match self {
            Self::Negate => -x,
            Self::Abs => x.abs(),
            Self::Sqrt => x.sqrt(),
            Self::Magnitude => momenta::mass(x),
            Self::Log => libm::log(x),
            Self::Log10 => libm::log10(x),
            Self::Exp => libm::exp(x),
            Self::Sin => libm::sin(x),
            Self::Cos => libm::cos(x),
            Self::Atanh => libm::atanh(x),
        }
    }
}

impl Binary {
    #[inline(always)]
    pub(super) fn apply(self, x: f64, y: f64) -> f64 {
        match self {
            Self::Add => x + y,
            Self::Subtract => x - y,
            Self::Multiply => x * y,
            Self::Divide => x / y,
            // Unlike the standard library's, these keep a missing value missing.
            Self::Min | Self::Max | Self::Power if x.is_nan() || y.is_nan() => f64::NAN,
            Self::Min => x.min(y),
            Self::Max => x.max(y),
            Self::Power if y == 2.0 => x * x,
            Self::Power => libm::pow(x, y),
            Self::Atan2 => libm::atan2(x, y),
        }
    }
}

/// Gives each listed operation a loop of its own, in which it is a constant, so that the loop is vectorised.
macro_rules! specialised {
    ($op:ident in [$($known:path),*] => $body:expr) => {
        match $op {
            $($known => {
                let $op = $known;
                $body
            })*
            _ => $body,
        }
    };
}

#[simd]
fn map_unary<S: Simd>(_: S, op: Unary, values: &mut [f64]) {
    specialised!(op in [Unary::Negate, Unary::Abs, Unary::Sqrt, Unary::Magnitude] => {
        values.iter_mut().for_each(|x| *x = op.apply(*x))
    })
}

#[simd]
fn map_binary<S: Simd>(_: S, op: Binary, values: &mut [f64], right: &[f64]) {
    specialised!(op in [Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide] => {
        values.iter_mut().zip(right).for_each(|(x, &y)| *x = op.apply(*x, y))
    })
}

impl Number {
    /// The value for each of `rows`, which ascend.
    pub fn evaluate(&self, subject: &dyn Subject, rows: &[u32]) -> Vec<f64> {
        match self {
            Self::Constant(value) => vec![*value; rows.len()],
            Self::Primitive(primitive) => subject.load(*primitive, rows),
            Self::Unary(op, operand) => {
                let mut values = operand.evaluate(subject, rows);
                dispatch!(Level::new(), simd => map_unary(simd, *op, &mut values));
                values
            }
            Self::Binary(op, operands) => {
                let (mut values, right) = (operands[0].evaluate(subject, rows), operands[1].evaluate(subject, rows));
                dispatch!(Level::new(), simd => map_binary(simd, *op, &mut values, &right));
                values
            }
            Self::Of(part, primitive) => load_part(subject, part, *primitive, rows),
            Self::Opening(parts) => opening(subject, parts, rows),
            Self::Helicity(parts) => helicity(subject, parts, rows),
            Self::Indicator(test) => {
                let mut passed = rows.to_vec();
                test.retain(subject, &mut passed);
                let mut passed = passed.iter().peekable();
                rows.iter().map(|row| f64::from(u8::from(passed.next_if_eq(&row).is_some()))).collect()
            }
            Self::OverTracks(op, number) => over_tracks(subject, *op, number, rows),
        }
    }
}

impl Test {
    /// Keeps the `rows` that pass. They ascend.
    pub fn retain(&self, subject: &dyn Subject, rows: &mut Vec<u32>) {
        match self {
            Self::Within(number, interval) => {
                let values = number.evaluate(subject, rows);
                dispatch!(Level::new(), simd => retain_within(simd, rows, &values, *interval));
            }
            Self::All(tests) => tests.iter().for_each(|test| test.retain(subject, rows)),
            Self::Any(tests) => {
                let mut failed = rows.clone();
                for test in tests {
                    let mut passed = failed.clone();
                    test.retain(subject, &mut passed);
                    remove(&mut failed, &passed);
                }
                remove(rows, &failed);
            }
        }
    }
}

/// Takes `some`, which are in the same order, out of `rows`.
fn remove(rows: &mut Vec<u32>, some: &[u32]) {
    let (mut kept, mut next) = (0, 0);
    for at in 0..rows.len() {
        let found = some.get(next) == Some(&rows[at]);
        rows[kept] = rows[at];
        (kept, next) = (kept + usize::from(!found), next + usize::from(found));
    }
    rows.truncate(kept);
}

#[simd]
fn retain_within<S: Simd>(simd: S, rows: &mut Vec<u32>, values: &[f64], interval: Interval) {
    let (mut kept, mut at) = (0, 0);
    for values in values.as_chunks::<8>().0 {
        let bits = bits_within(f64x8::from_slice(simd, values), interval);
        let passing = u32x8::from_slice(simd, &rows[at..at + 8]).compress(mask32x8::from_bitmask(simd, bits.into()));
        passing.store_slice(&mut rows[kept..kept + 8]);
        (kept, at) = (kept + bits.count_ones() as usize, at + 8);
    }
    for at in at..values.len() {
        rows[kept] = rows[at];
        kept += usize::from(interval.contains(values[at]));
    }
    rows.truncate(kept);
}
