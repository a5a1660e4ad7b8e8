//! How the times from emit to ack are spread.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A time keeps so many binary digits, so a band is at most an eighth of its start wide.
const DIGITS: u32 = 4;

fn width(nanos: u64) -> u64 {
    1 << (u64::BITS - nanos.leading_zeros()).saturating_sub(DIGITS)
}

/// The acked tuples in each band of time, by the nanoseconds at which that starts. Unlike quantiles, these can be added
/// and subtracted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(u64, u64)>", into = "Vec<(u64, u64)>")]
pub struct Latencies(BTreeMap<u64, u64>);

impl From<Vec<(u64, u64)>> for Latencies {
    fn from(bands: Vec<(u64, u64)>) -> Self {
        Self(bands.into_iter().collect())
    }
}

impl From<Latencies> for Vec<(u64, u64)> {
    fn from(latencies: Latencies) -> Self {
        latencies.0.into_iter().collect()
    }
}

impl Latencies {
    pub(crate) fn record(&mut self, nanos: u64, tuples: u64) {
        *self.0.entry(nanos & !(width(nanos) - 1)).or_default() += tuples;
    }

    /// Whether it has no tuple.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds those that `later` has beyond `earlier`.
    pub fn add(&mut self, later: &Self, earlier: &Self) {
        for (start, tuples) in &later.0 {
            self.record(*start, tuples.saturating_sub(earlier.0.get(start).copied().unwrap_or(0)));
        }
    }

    /// The seconds within which this `share` of the tuples was acked.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let mut left = share * self.0.values().sum::<u64>() as f64;
        self.0.iter().filter(|band| *band.1 > 0).find_map(|(&start, &tuples)| {
            left -= tuples as f64;
            (left <= 0.0).then(|| 1e-9 * (start as f64 + width(start) as f64 * (1.0 + left / tuples as f64)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_that_of_the_tuples_in_between() {
        let mut all = Latencies::default();
        all.record(5_000_000_000, 700);
        let (earlier, mut between) = (all.clone(), Latencies::default());
        (1..=10_000).for_each(|micros| all.record(1000 * micros, 3));
        between.add(&all, &earlier);
        for share in [0.1, 0.5, 0.99] {
            assert!((between.quantile(share).unwrap() / (0.01 * share) - 1.0).abs() < 0.05, "{share}");
        }
        assert!(all.quantile(0.99) > Some(4.0) && Latencies::default().quantile(0.99).is_none());
    }
}
