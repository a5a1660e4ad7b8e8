//! A mass spectrum that is the same in whatever order and parts it is filled.

use serde::{Deserialize, Serialize};

use crate::Weights;

/// Fine enough to rebin in many ways: it is 30 times 64.
pub(crate) const BINS: usize = 1920;
/// The first width of the bins when no upper end is known, in MeV.
const OPEN_WIDTH: f64 = 0.125;
/// The sum of the masses is kept in these steps to a MeV. Adding integers is exact, so their order does not matter.
const SUM_STEPS: f64 = (1u64 << 24) as f64;

/// Counts of masses in equal bins, and their exact mean.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    low: f64,
    width: f64,
    /// Whether the bins double in width to take in a mass beyond them.
    open: bool,
    /// Empty until the first mass comes.
    counts: Vec<u64>,
    sum: i128,
    /// For each bin, if the masses have weights.
    weights: Vec<Weights>,
}

/// One bin of a spectrum.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Bin {
    /// The number of values in it.
    pub entries: u64,
    /// The sum of their weights, or else their number.
    pub content: f64,
    /// The sum of the squares of those.
    pub variance: f64,
}

impl Histogram {
    /// For masses from `low` up to `high`, or without an upper end.
    pub fn new(low: f64, high: Option<f64>) -> Self {
        let width = high.map_or(OPEN_WIDTH, |high| (high - low) / BINS as f64);
        Self { low, width, open: high.is_none(), counts: Vec::new(), sum: 0, weights: Vec::new() }
    }

    /// Adds masses, with `weights` always or never. One that rounding has put just outside counts in the nearest bin.
    pub fn fill(&mut self, masses: &[f64], weights: Option<&[f64]>) {
        while self.open && masses.iter().any(|mass| mass.is_finite() && mass - self.low >= self.width * BINS as f64) {
            self.double_width();
        }
        let (low, per_mev, mut sum) = (self.low, self.width.recip(), 0);
        self.counts.resize(if masses.is_empty() { self.counts.len() } else { BINS }, 0);
        let bin = |mass: f64| (((mass - low) * per_mev) as u32 as usize).min(BINS - 1);
        if let Some(weights) = weights {
            self.weights.resize(self.counts.len(), Weights::default());
            masses.iter().zip(weights).for_each(|(&mass, &weight)| self.weights[bin(mass)].push(weight));
        }
        for &mass in masses {
            self.counts[bin(mass)] += 1;
            sum += i128::from((mass * SUM_STEPS + 0.5) as i64);
        }
        self.sum += sum;
    }

    fn double_width(&mut self) {
        self.counts = self.counts.chunks(2).map(|pair| pair.iter().sum()).collect();
        self.counts.resize(2 * self.counts.len(), 0);
        self.weights = self.weights.chunks(2).map(|pair| pair.iter().copied().sum()).collect();
        self.weights.resize(2 * self.weights.len(), Weights::default());
        self.width *= 2.0;
    }

    /// Adds a histogram that was made with the same arguments.
    pub fn merge(&mut self, mut other: Self) {
        while self.width != other.width {
            if self.width < other.width { self.double_width() } else { other.double_width() }
        }
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.weights.resize(self.weights.len().max(other.weights.len()), Weights::default());
        self.weights.iter_mut().zip(other.weights).for_each(|(sum, more)| *sum = *sum + more);
        self.sum += other.sum;
    }

    /// The number of masses.
    pub fn entries(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The sum of their weights, if they have any.
    pub fn weights(&self) -> Option<Weights> {
        (!self.weights.is_empty()).then(|| self.weights.iter().copied().sum())
    }

    /// Their mean without weights, if there are any.
    pub fn mean(&self) -> Option<f64> {
        (self.entries() > 0).then(|| self.sum as f64 / SUM_STEPS / self.entries() as f64)
    }

    /// The lower edge of the first bin.
    pub fn low(&self) -> f64 {
        self.low
    }

    /// The width and contents of `bins` equal bins from [`Histogram::low`]. Without an upper end, they reach as far as
    /// is needed to hold `share` of the masses.
    pub fn rebinned(&self, bins: usize, share: f64) -> (f64, Vec<Bin>) {
        let (wanted, mut seen) = (share * self.entries() as f64, 0);
        let holds_enough = |count: &u64| {
            seen += count;
            seen as f64 >= wanted
        };
        let reach = if self.open { self.counts.iter().position(holds_enough).map_or(1, |bin| bin + 1) } else { BINS };
        let merged = reach.div_ceil(bins);
        let bin = |first: usize| {
            let entries = self.counts.iter().skip(first).take(merged).sum();
            let weights: Weights = self.weights.iter().skip(first).take(merged).copied().sum();
            let (content, variance) = if self.weights.is_empty() {
                (entries as f64, entries as f64)
            } else {
                (weights.sum(), weights.squares())
            };
            Bin { entries, content, variance }
        };
        (self.width * merged as f64, (0..bins).map(|number| bin(number * merged)).collect())
    }
}
