//! Where decoded integers go: a sink keeps them in the form that its reader wants.

use crate::Run;

pub(super) trait Sink {
    fn repeat(&mut self, value: i64, count: usize);
    fn literals(&mut self, values: &[i64]);
}

/// Skips values.
impl Sink for () {
    fn repeat(&mut self, _: i64, _: usize) {}
    fn literals(&mut self, _: &[i64]) {}
}

impl Sink for Vec<Run> {
    #[inline(always)]
    fn repeat(&mut self, value: i64, count: usize) {
        Run::push(self, value, count);
    }

    fn literals(&mut self, values: &[i64]) {
        values.iter().for_each(|&value| self.repeat(value, 1));
    }
}

impl Sink for Vec<i64> {
    fn repeat(&mut self, value: i64, count: usize) {
        self.resize(self.len() + count, value);
    }

    fn literals(&mut self, values: &[i64]) {
        self.extend_from_slice(values);
    }
}

impl Sink for Vec<f64> {
    fn repeat(&mut self, value: i64, count: usize) {
        self.resize(self.len() + count, value as f64);
    }

    fn literals(&mut self, values: &[i64]) {
        self.extend(values.iter().map(|&value| value as f64));
    }
}

/// Keeps only the signs.
impl Sink for Vec<i8> {
    #[inline(always)]
    fn repeat(&mut self, value: i64, count: usize) {
        let (sign, end) = (value.signum() as i8, self.len() + count);
        // Short runs are the rule, and a store of fixed size needs no call and no guess at its length.
        if count <= 16 {
            self.extend_from_slice(&[sign; 16]);
        }
        self.resize(end, sign);
    }

    #[inline(always)]
    fn literals(&mut self, values: &[i64]) {
        self.extend(values.iter().map(|value| value.signum() as i8));
    }
}
