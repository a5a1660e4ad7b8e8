//! Forecasts failures from streams of features, after Gu, Papadimitriou, Yu and Chang.
//!
//! A [`Predictor`] watches one subject. The paper's trees need failures to learn from, so a trend warns of the first.

mod ensemble;
mod experience;
mod predictor;
mod score;
mod trend;

use serde::{Deserialize, Serialize};

pub use self::experience::Experience;
pub use self::predictor::{Predictor, Stream};
pub use self::score::Score;

/// The seconds before a failure from which it is announced, unless the user says otherwise. It is the paper's longest interval.
pub const HORIZON_SECS: f64 = 80.0;
/// The trees' pre-failure intervals, as shares of the horizon.
pub const INTERVALS: [f64; 4] = [0.125, 0.25, 0.5, 1.0];

/// An alert is false if no failure follows within so many times its interval.
const GRACE: f64 = 2.0;
/// So many samples in a row make an alert.
const STREAK: usize = 3;

/// The reason for an alert.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Omen {
    /// In words.
    pub rule: String,
    /// An estimate.
    pub seconds_left: f64,
    /// The position of the failure's predicate.
    #[serde(skip)]
    pub predicate: usize,
    /// A tree is not until it has announced a failure that it had not seen.
    #[serde(skip)]
    pub is_proven: bool,
}

/// What a sample has brought about.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A failure is expected.
    Alert(Omen),
    /// The predicate at this position has begun to hold, with or without an alert so many seconds before.
    Failure(usize, Option<f64>),
}

/// See [`Stream::features`].
fn is_limit(feature: &str) -> bool {
    feature.contains("_limit")
}

/// With three digits, or as a whole number.
fn short(number: f64) -> String {
    if number.abs() >= 100.0 { number.round() } else { format!("{number:.2e}").parse().unwrap_or(number) }.to_string()
}
