//! Four-momenta as columns. Every mass that Gale reports or cuts on comes from the formulas here.

use std::ops::{Add, Mul, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use crate::cut::Real;
use crate::{Decay, Events, Numbers, StoredMomenta, polar};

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

/// Vector loads may read this far past the last particle.
pub(crate) const PADDING: usize = 16;

/// px, py, pz and E, in MeV, each followed by at least [`PADDING`] unused values.
#[derive(Debug, Clone, Default)]
pub(crate) struct Momenta {
    values: Vec<f64>,
    /// It may be set to fewer than there is room for.
    pub len: usize,
}

impl Momenta {
    pub fn zeros(len: usize) -> Self {
        Self { values: vec![0.0; 4 * (len + PADDING).next_multiple_of(8)], len }
    }

    #[inline(always)]
    pub fn axes(&self) -> [&[f64]; 4] {
        let stride = self.values.len() / 4;
        let axis = |axis: usize| &self.values[axis * stride..][..stride];
        [axis(0), axis(1), axis(2), axis(3)]
    }

    #[inline(always)]
    pub fn axes_mut(&mut self) -> [&mut [f64]; 4] {
        let stride = self.values.len() / 4;
        let (front, back) = self.values.split_at_mut(2 * stride);
        let ((x, y), (z, e)) = (front.split_at_mut(stride), back.split_at_mut(stride));
        [x, y, z, &mut e[..stride]]
    }

    /// The tracks at `rows`, taken to have `mass`.
    pub fn of_tracks(momentum: StoredMomenta, rows: &[u32], mass: f64) -> Self {
        let [momenta] = Self::of_track_lists(momentum, [rows], mass);
        momenta
    }

    /// As [`Momenta::of_tracks`] for each list. They are fetched in turns, so the columns pass through cache once.
    pub fn of_track_lists<const N: usize>(momentum: StoredMomenta, lists: [&[u32]; N], mass: f64) -> [Self; N] {
        use Numbers::{F32, F64};
        let StoredMomenta { axes, is_polar, scale } = momentum;
        if is_polar || !matches!(axes, [F32(_), F32(_), F32(_)] | [F64(_), F64(_), F64(_)]) {
            return lists.map(|rows| {
                let mut axes = axes.map(|axis| axis.gather(rows, 1.0));
                if is_polar {
                    polar::to_cartesian(&mut axes);
                }
                let momentum = StoredMomenta { axes: axes.each_ref().map(|axis| F64(axis)), is_polar: false, scale };
                Self::of_tracks(momentum, &Vec::from_iter(0..rows.len() as u32), mass)
            });
        }
        let mut out = lists.map(|rows| Self::zeros(rows.len()));
        match axes {
            [F32(x), F32(y), F32(z)] => {
                dispatch!(Level::new(), simd => tracks(simd, [x, y, z], &lists, scale, mass, &mut out))
            }
            [F64(x), F64(y), F64(z)] => {
                dispatch!(Level::new(), simd => tracks(simd, [x, y, z], &lists, scale, mass, &mut out))
            }
            _ => unreachable!("mixed axes were widened"),
        }
        out
    }

    /// Candidates for `decay`, given a column of rows for each of its tracks.
    pub fn of_candidates(events: &Events, decay: &Decay, mut tracks: &[Vec<u32>]) -> Self {
        let daughters = decay.daughters.iter().map(|daughter| {
            Self::of_candidates(
                events,
                daughter,
                tracks.split_off(..daughter.tracks()).expect("a column for each track"),
            )
        });
        let sum = daughters.reduce(|sum, daughter| sum + &daughter);
        sum.unwrap_or_else(|| Self::of_tracks(events.momentum, &tracks[0], decay.particle.mass()))
    }

    /// One axis of the particles at `rows`, which ascend.
    pub fn component(&self, rows: &[u32], axis: usize) -> Vec<f64> {
        let values = &self.axes()[axis][..self.len];
        if rows.len() == self.len { values.to_vec() } else { Numbers::F64(values).gather(rows, 1.0) }
    }

    /// `quantity` of the particles at `rows`, which ascend.
    #[inline(always)]
    pub fn map(&self, rows: &[u32], quantity: impl Fn([f64; 4]) -> f64) -> Vec<f64> {
        let [x, y, z, e] = self.axes();
        if rows.len() == self.len {
            let all = x[..self.len].iter().zip(y).zip(z).zip(e);
            return all.map(|(((&x, &y), &z), &e)| quantity([x, y, z, e])).collect();
        }
        rows.iter().map(|&row| row as usize).map(|row| quantity([x[row], y[row], z[row], e[row]])).collect()
    }
}

impl Add<&Momenta> for Momenta {
    type Output = Momenta;

    fn add(mut self, other: &Momenta) -> Momenta {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, other)| *sum += other);
        self
    }
}

#[simd]
fn tracks<S: Simd, T: Real>(
    simd: S,
    [px, py, pz]: [&[T]; 3],
    lists: &[&[u32]],
    scale: f64,
    mass: f64,
    out: &mut [Momenta],
) {
    /// Enough that the scalar stores have landed before the vector loads want them.
    const STRIDE: usize = 128;
    let ((py, pz), mut stored) = ((&py[..px.len()], &pz[..px.len()]), [[T::default(); STRIDE]; 3]);
    for start in (0..lists.iter().map(|rows| rows.len()).max().unwrap_or(0)).step_by(STRIDE) {
        for (rows, momenta) in lists.iter().zip(&mut *out) {
            let (rows, [xs, ys, zs, es]) = (rows.get(start..).unwrap_or_default(), momenta.axes_mut());
            for (at, &row) in (0..STRIDE).zip(rows) {
                (stored[0][at], stored[1][at], stored[2][at]) = (px[row as usize], py[row as usize], pz[row as usize]);
            }
            for at in (0..rows.len().min(STRIDE)).step_by(16) {
                let (x, y, z) =
                    (T::load(simd, &stored[0][at..]), T::load(simd, &stored[1][at..]), T::load(simd, &stored[2][at..]));
                for half in 0..2 {
                    let (x, y, z, to) = (x[half] * scale, y[half] * scale, z[half] * scale, start + at + 8 * half);
                    x.store_slice(&mut xs[to..to + 8]);
                    y.store_slice(&mut ys[to..to + 8]);
                    z.store_slice(&mut zs[to..to + 8]);
                    (x * x + y * y + z * z + mass * mass).sqrt().store_slice(&mut es[to..to + 8]);
                }
            }
        }
    }
}
