//! How right the predictions have been that were made before their outcome was known.

use serde::{Deserialize, Serialize};

/// Counts of failures, and of samples after which none has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Score {
    pub failures: f64,
    pub announced: f64,
    pub healthy: f64,
    pub alarmed: f64,
}

impl Score {
    /// The share of the failures that were announced.
    pub fn detection_rate(&self) -> Option<f64> {
        (self.failures > 0.0).then(|| self.announced / self.failures)
    }

    /// The share of the healthy samples at which an alert stood.
    pub fn false_alarm_rate(&self) -> Option<f64> {
        (self.healthy > 0.0).then(|| self.alarmed / self.healthy)
    }

    /// Adds another's counts.
    pub fn add(&mut self, other: &Self) {
        (self.failures, self.announced) = (self.failures + other.failures, self.announced + other.announced);
        (self.healthy, self.alarmed) = (self.healthy + other.healthy, self.alarmed + other.alarmed);
    }

    /// What was there keeps this `weight`.
    pub(super) fn note_failure(&mut self, was_announced: bool, weight: f64) {
        (self.failures, self.announced) =
            (weight * self.failures + 1.0, weight * self.announced + f64::from(was_announced));
    }

    pub(super) fn note_healthy(&mut self, was_alarmed: bool, weight: f64) {
        (self.healthy, self.alarmed) = (weight * self.healthy + 1.0, weight * self.alarmed + f64::from(was_alarmed));
    }
}
