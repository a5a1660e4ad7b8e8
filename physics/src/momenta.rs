//! Four-momenta as columns. Every mass that Gale reports or cuts on comes from the formulas here.

use std::ops::{Add, Mul, Sub};

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::{Decay, Events};

/// For single numbers and vector registers alike, so that both round the same way.
#[inline(always)]
pub(crate) fn mass_squared<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>>([x, y, z, e]: [T; 4]) -> T {
    e * e - (x * x + y * y + z * z)
}

/// Rounding can leave the square of a tiny mass below zero.
#[inline(always)]
pub(crate) fn mass(squared: f64) -> f64 {
    squared.max(0.0).sqrt()
}

/// px, py, pz and E, in MeV.
#[derive(Debug, Clone, Default)]
pub(crate) struct Momenta(pub [Vec<f64>; 4]);

impl Momenta {
    /// The tracks at `rows`, taken to have `mass`.
    pub fn of_tracks(events: &Events, rows: &[u32], mass: f64) -> Self {
        let [x, y, z] = events.momentum.map(|column| column.gather(rows, events.scale));
        let mut e = vec![0.0; rows.len()];
        dispatch!(Level::new(), simd => energies(simd, [&x, &y, &z], mass, &mut e));
        Self([x, y, z, e])
    }

    /// Candidates for `decay`, whose tracks are at `first` and onwards in each `width` entries of `rows`.
    pub fn of_candidates(events: &Events, decay: &Decay, rows: &[u32], width: usize, mut first: usize) -> Self {
        let daughters = decay.daughters.iter().map(|daughter| {
            first += daughter.tracks();
            Self::of_candidates(events, daughter, rows, width, first - daughter.tracks())
        });
        daughters.reduce(|sum, daughter| sum + &daughter).unwrap_or_else(|| {
            let rows: Vec<u32> = rows.chunks_exact(width).map(|candidate| candidate[first]).collect();
            Self::of_tracks(events, &rows, decay.particle.mass())
        })
    }

    /// The sums of entry `lefts[i]` of `left` and entry `rights[i]` of `right`.
    pub fn of_pairs(left: &Self, lefts: &[u32], right: &Self, rights: &[u32]) -> Self {
        Self(std::array::from_fn(|axis| {
            let (left, right) = (&left.0[axis][..], &right.0[axis][..]);
            lefts.iter().zip(rights).map(|(&l, &r)| left[l as usize] + right[r as usize]).collect()
        }))
    }

    pub fn len(&self) -> usize {
        self.0[0].len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> [f64; 4] {
        [self.0[0][index], self.0[1][index], self.0[2][index], self.0[3][index]]
    }
}

impl Add<&Momenta> for Momenta {
    type Output = Momenta;

    fn add(mut self, other: &Momenta) -> Momenta {
        for (sums, others) in self.0.iter_mut().zip(&other.0) {
            sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += other);
        }
        self
    }
}

#[simd]
fn energies<S: Simd>(_: S, [x, y, z]: [&[f64]; 3], mass: f64, out: &mut [f64]) {
    for (((e, x), y), z) in out.iter_mut().zip(x).zip(y).zip(z) {
        *e = (x * x + y * y + z * z + mass * mass).sqrt();
    }
}
