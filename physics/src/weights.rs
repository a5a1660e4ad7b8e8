//! Sums of weights.

use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// A sum with twice the digits of a double, so that the order of its terms does not show in the rounded result.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Precise(f64, f64);

impl Add for Precise {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = self.0 + other.0;
        let theirs = sum - self.0;
        Self(sum, ((self.0 - (sum - theirs)) + (other.0 - theirs)) + (self.1 + other.1))
    }
}

/// The sum of some weights, and of their squares.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Weights([Precise; 2]);

impl Weights {
    /// Adds one.
    pub fn push(&mut self, weight: f64) {
        *self = *self + Self([Precise(weight, 0.0), Precise(weight * weight, 0.0)]);
    }

    /// Their sum.
    pub fn sum(self) -> f64 {
        self.0[0].0 + self.0[0].1
    }

    /// The sum of their squares, which is the variance of their sum.
    pub fn squares(self) -> f64 {
        self.0[1].0 + self.0[1].1
    }
}

impl PartialEq for Weights {
    fn eq(&self, other: &Self) -> bool {
        (self.sum(), self.squares()) == (other.sum(), other.squares())
    }
}

impl Add for Weights {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }
}

impl Sum for Weights {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
