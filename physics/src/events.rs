//! The kernels' view of their input.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

/// A column of numbers in the precision in which it was stored. NaN stands for a missing value.
#[derive(Debug, Clone, Copy)]
pub enum Numbers<'a> {
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

impl Numbers<'_> {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    /// The value at `row`.
    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        match self {
            Self::F32(values) => values[row].into(),
            Self::F64(values) => values[row],
        }
    }

    /// The values at `rows`, times `scale`.
    pub(crate) fn gather(&self, rows: &[u32], scale: f64) -> Vec<f64> {
        match self {
            Self::F32(values) => rows.iter().map(|&row| f64::from(values[row as usize]) * scale).collect(),
            Self::F64(values) => rows.iter().map(|&row| values[row as usize] * scale).collect(),
        }
    }

    /// How many values are NaN.
    pub fn count_missing(&self) -> usize {
        dispatch!(Level::new(), simd => count(simd, self, f32::is_nan, f64::is_nan))
    }

    /// How many values are NaN or infinite.
    pub fn count_not_finite(&self) -> usize {
        dispatch!(Level::new(), simd => count(simd, self, |value| !value.is_finite(), |value| !value.is_finite()))
    }
}

#[simd]
fn count<S: Simd>(_: S, numbers: &Numbers, single: impl Fn(f32) -> bool, double: impl Fn(f64) -> bool) -> usize {
    // A counter as wide as the values keeps the loop in one vector register.
    match numbers {
        Numbers::F32(values) => values.iter().fold(0u32, |sum, &value| sum + u32::from(single(value))) as usize,
        Numbers::F64(values) => values.iter().fold(0u64, |sum, &value| sum + u64::from(double(value))) as usize,
    }
}

/// The momenta of some tracks, as they are stored.
#[derive(Debug, Clone, Copy)]
pub struct StoredMomenta<'a> {
    /// px, py and pz, or else pt, eta and phi.
    pub axes: [Numbers<'a>; 3],
    /// Whether they are pt, eta and phi. Those are kept, so that a cut on one is exact, and converted only when needed.
    pub is_polar: bool,
    /// Their unit, in MeV.
    pub scale: f64,
}

/// The tracks of some whole events.
#[derive(Debug, Clone)]
pub struct Events<'a> {
    /// Event `i` has the tracks from `offsets[i]` up to `offsets[i + 1]`. It starts at 0.
    pub offsets: &'a [u32],
    /// Of each track.
    pub momentum: StoredMomenta<'a>,
    /// 1 or -1 for a track that may be of any species, and [`species_of_id`](crate::species_of_id) times that for one
    /// that may not. A track with 0 is never used, and one whose momentum is not finite must have 0.
    pub charge: &'a [i8],
    /// The columns that [`Columns::of_tracks`](crate::Columns) names.
    pub of_tracks: Vec<Numbers<'a>>,
    /// Those that [`Columns::of_events`](crate::Columns) names, with a value for each event.
    pub of_events: Vec<Numbers<'a>>,
    /// A number for each event. Neighbours with the same one are rows of a tuple that come from one collision: each is
    /// combined on its own, but they have one best candidate.
    pub collisions: &'a [i64],
}

impl Events<'_> {
    /// The number of events.
    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }
}
