//! Metrics that components keep themselves.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{ComponentError, Result};

/// Quantiles are within 1% of the true ones.
const SIGNIFICANT_DIGITS: u8 = 2;

/// A number that only grows.
#[derive(Debug, Clone, Default)]
pub struct Counter(Arc<AtomicU64>);

/// A number that is set.
#[derive(Debug, Clone, Default)]
pub struct Gauge(Arc<AtomicU64>);

/// Many whole numbers, such as latencies in microseconds.
#[derive(Debug, Clone)]
pub struct Distribution(Arc<Mutex<Histogram<u64>>>);

impl Counter {
    /// Counts `more`.
    pub fn add(&self, more: u64) {
        self.0.fetch_add(more, Relaxed);
    }
}

impl Gauge {
    /// Replaces the value.
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

impl Distribution {
    /// Adds a value.
    pub fn record(&self, value: u64) {
        self.0.lock().record(value.min(u64::MAX / 4)).expect("the histogram grows as needed");
    }
}

impl Default for Distribution {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Histogram::new(SIGNIFICANT_DIGITS).expect("a valid precision"))))
    }
}

/// The value of a component's own metric, over all its tasks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Metric {
    /// The sum of the [`Counter`]s.
    Count(u64),
    /// The sum of the [`Gauge`]s.
    Level(f64),
    /// The [`Distribution`]s together.
    Quantiles(Quantiles),
}

impl Metric {
    /// Quantiles cannot be added, so each is the higher of the two, which bounds the true one.
    pub(super) fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Count(a), Self::Count(b)) => Self::Count(a + b),
            (Self::Level(a), Self::Level(b)) => Self::Level(a + b),
            (Self::Quantiles(a), Self::Quantiles(b)) => Self::Quantiles(Quantiles {
                count: a.count + b.count,
                mean: (a.mean * a.count as f64 + b.mean * b.count as f64) / (a.count + b.count).max(1) as f64,
                p50: a.p50.max(b.p50),
                p99: a.p99.max(b.p99),
                p999: a.p999.max(b.p999),
                max: a.max.max(b.max),
            }),
            _ => self,
        }
    }
}

/// A summary of a [`Distribution`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Quantiles {
    pub count: u64,
    pub mean: f64,
    pub p50: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
}

#[derive(Clone)]
enum Handle {
    Counter(Counter),
    Gauge(Gauge),
    Distribution(Distribution),
}

/// One task's own metrics, by name.
#[derive(Default)]
pub(crate) struct UserMetrics(Mutex<BTreeMap<String, Handle>>);

macro_rules! handles {
    ($($method:ident => $kind:ident),*) => {$(
        pub fn $method(&self, name: &str) -> Result<$kind> {
            match self.0.lock().entry(name.to_owned()).or_insert_with(|| Handle::$kind($kind::default())) {
                Handle::$kind(handle) => Ok(handle.clone()),
                _ => Err(ComponentError::fatal(format!("two kinds of metric are called {name:?}; rename one"))),
            }
        }
    )*};
}

impl UserMetrics {
    handles!(counter => Counter, gauge => Gauge, distribution => Distribution);

    /// The metrics of several tasks together.
    pub fn merge<'a>(tasks: impl Iterator<Item = &'a Self>) -> BTreeMap<String, Metric> {
        let mut handles: BTreeMap<String, Vec<Handle>> = BTreeMap::new();
        for (name, handle) in tasks.flat_map(|task| task.0.lock().clone()) {
            handles.entry(name).or_default().push(handle);
        }
        let merge = |handles: Vec<Handle>| {
            let (mut count, mut level, merged) = (0, 0.0, Distribution::default());
            let mut all = merged.0.lock();
            for handle in &handles {
                match handle {
                    Handle::Counter(counter) => count += counter.0.load(Relaxed),
                    Handle::Gauge(gauge) => level += f64::from_bits(gauge.0.load(Relaxed)),
                    Handle::Distribution(values) => all.add(&*values.0.lock()).expect("the histogram grows as needed"),
                }
            }
            let [p50, p99, p999] = [0.5, 0.99, 0.999].map(|quantile| all.value_at_quantile(quantile));
            match handles[0] {
                Handle::Counter(_) => Metric::Count(count),
                Handle::Gauge(_) => Metric::Level(level),
                Handle::Distribution(_) => {
                    Metric::Quantiles(Quantiles { count: all.len(), mean: all.mean(), p50, p99, p999, max: all.max() })
                }
            }
        };
        handles.into_iter().map(|(name, handles)| (name, merge(handles))).collect()
    }
}
