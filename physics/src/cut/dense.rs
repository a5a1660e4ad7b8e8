//! Applies the commonest cuts to all tracks in place, with one bit for each track.
//!
//! While more than a few tracks are left, testing all of them in vector registers is cheaper than fetching those few.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, f64x8, i8x64};
use fearless_simd_macros::simd;

use super::{Interval, Number, Primitive, Test, Tracks};
use crate::Numbers;

/// Below one track in this many, fetching wins.
const SPARSE: usize = 24;

/// Some of the tracks of a block of events.
#[derive(Debug, Clone)]
pub(crate) struct TrackSet {
    /// Bit `i % 64` of word `i / 64` is track `i`. There is a word for the track after the last.
    words: Vec<u64>,
    len: usize,
}

impl TrackSet {
    pub fn all(tracks: usize) -> Self {
        let mut words = vec![u64::MAX; tracks / 64 + 1];
        words[tracks / 64] = (1 << (tracks % 64)) - 1;
        Self { words, len: tracks }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Keeps the tracks that pass `test`.
    pub fn retain(&mut self, test: &Test, tracks: &Tracks) {
        let (whole, is_dense) = (self.words.len() - 1, self.len * SPARSE >= self.words.len() * 64);
        let in_place =
            is_dense && dispatch!(Level::new(), simd => retain(simd, &mut self.words[..whole], test, tracks));
        // What is left is the last word, or all of them.
        let first = if in_place { whole } else { 0 };
        let mut rows = dispatch!(Level::new(), simd => rows(simd, &self.words, first));
        test.retain(tracks, &mut rows);
        self.words[first..].fill(0);
        rows.into_iter().for_each(|row| self.words[row as usize / 64] |= 1 << (row % 64));
        self.len = dispatch!(Level::new(), _ => count(&self.words));
    }

    /// The rows of the tracks that have one of two `wanted` charges, and for each of `offsets` how many are before it.
    pub fn of_charge(&self, charges: &[i8], wanted: [i8; 2], offsets: &[u32]) -> (Vec<u32>, Vec<u32>) {
        dispatch!(Level::new(), simd => of_charge(simd, self.words.clone(), charges, wanted, offsets))
    }
}

#[inline(always)]
fn count(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

#[simd]
fn rows<S: Simd>(simd: S, words: &[u64], first: usize) -> Vec<u32> {
    let (mut rows, mut found) = (vec![0; count(&words[first..]) + 64], 0);
    // A vector that is wider than the registers would be compressed by way of memory.
    let (mut indexes, lanes) = (S::u32s::from_fn(simd, |lane| (first * 64 + lane) as u32), S::u32s::LEN);
    for word in &words[first..] {
        for part in 0..64 / lanes {
            let bits = word >> (part * lanes) & ((1 << lanes) - 1);
            indexes.compress(S::mask32s::from_bitmask(simd, bits)).store_slice(&mut rows[found..found + lanes]);
            (found, indexes) = (found + bits.count_ones() as usize, indexes + lanes as u32);
        }
    }
    rows.truncate(found);
    rows
}

#[simd]
fn of_charge<S: Simd>(
    simd: S,
    mut words: Vec<u64>,
    charges: &[i8],
    wanted: [i8; 2],
    offsets: &[u32],
) -> (Vec<u32>, Vec<u32>) {
    let (whole, rest) = charges.as_chunks::<64>();
    let (mut last, mut before, mut total) = ([0; 64], vec![0; words.len()], 0);
    last[..rest.len()].copy_from_slice(rest);
    for (index, (word, before)) in words.iter_mut().zip(&mut before).enumerate() {
        let charges = i8x64::from_slice(simd, whole.get(index).unwrap_or(&last));
        *word &= (charges.simd_eq(wanted[0]) | charges.simd_eq(wanted[1])).to_bitmask();
        (*before, total) = (total, total + word.count_ones());
    }
    let mut ranks = offsets.to_vec();
    for rank in &mut ranks {
        let word = *rank as usize / 64;
        *rank = before[word] + (words[word] & ((1 << (*rank % 64)) - 1)).count_ones();
    }
    (rows(simd, &words, 0), ranks)
}

/// A type that columns are stored in.
pub(crate) trait Real: Copy + Default {
    /// Sixteen values in double precision.
    fn load<S: Simd>(simd: S, values: &[Self]) -> [f64x8<S>; 2];
}

impl Real for f32 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f32]) -> [f64x8<S>; 2] {
        f32x16::from_slice(simd, &values[..16]).widen().into()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f64]) -> [f64x8<S>; 2] {
        [f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..16])]
    }
}

#[inline(always)]
pub(crate) fn bits_within<S: Simd>(values: f64x8<S>, interval: Interval) -> u8 {
    (values.simd_ge(interval.low) & values.simd_le(interval.high)).to_bitmask() as u8
}

/// Clears the bits of the tracks that fail, given the bits of each sixteen that pass.
#[inline(always)]
fn sift<T, const N: usize>(words: &mut [u64], columns: [&[T]; N], passing: impl Fn([&[T]; N]) -> [u8; 2]) {
    // Bits go from mask registers straight to memory. Shifting them into words would cost as much as the test.
    let mut bits = vec![[0; 2]; 4 * words.len()];
    let blocks = columns.map(|column| &column.as_chunks::<16>().0[..bits.len()]);
    for (index, bits) in bits.iter_mut().enumerate() {
        *bits = passing(std::array::from_fn(|column| &blocks[column][index][..]));
    }
    words.iter_mut().zip(bits.as_flattened().as_chunks().0).for_each(|(word, &bits)| *word &= u64::from_le_bytes(bits));
}

#[simd]
fn sift_squares<S: Simd, T: Real, const N: usize>(
    simd: S,
    words: &mut [u64],
    axes: [&[T]; N],
    scale: f64,
    interval: Interval,
) {
    sift(
        words,
        axes,
        #[inline(always)]
        |axes| {
            let mut sums = [f64x8::splat(simd, 0.0); 2];
            for (number, axis) in axes.into_iter().enumerate() {
                for (sum, values) in sums.iter_mut().zip(T::load(simd, axis)) {
                    let square = (values * scale) * (values * scale);
                    *sum = if number == 0 { square } else { *sum + square };
                }
            }
            [bits_within(sums[0], interval), bits_within(sums[1], interval)]
        },
    );
}

/// Returns false, having done nothing, if `test` is not a bound on a stored column, on PT or on P.
#[simd]
fn retain<S: Simd>(simd: S, words: &mut [u64], test: &Test, tracks: &Tracks) -> bool {
    use Numbers::{F32, F64};
    let (&Test::Within(Number::Primitive(primitive), interval), scale) = (test, tracks.events.momentum.scale) else {
        return false;
    };
    let is_polar = tracks.events.momentum.is_polar;
    match (primitive, tracks.events.momentum.axes) {
        (Primitive::PtSquared, [F32(pt), ..]) if is_polar => sift_squares(simd, words, [pt], scale, interval),
        (Primitive::PtSquared, [F64(pt), ..]) if is_polar => sift_squares(simd, words, [pt], scale, interval),
        (Primitive::PSquared, _) if is_polar => return false,
        (Primitive::PtSquared, [F32(x), F32(y), _]) => sift_squares(simd, words, [x, y], scale, interval),
        (Primitive::PtSquared, [F64(x), F64(y), _]) => sift_squares(simd, words, [x, y], scale, interval),
        (Primitive::PSquared, [F32(x), F32(y), F32(z)]) => sift_squares(simd, words, [x, y, z], scale, interval),
        (Primitive::PSquared, [F64(x), F64(y), F64(z)]) => sift_squares(simd, words, [x, y, z], scale, interval),
        (Primitive::Stored(column), _) => match (tracks.events.of_tracks[column], interval.narrowed()) {
            (F32(values), (low, high)) => sift(
                words,
                [values],
                #[inline(always)]
                |[values]| {
                    let values = f32x16::from_slice(simd, values);
                    ((values.simd_ge(low) & values.simd_le(high)).to_bitmask() as u16).to_le_bytes()
                },
            ),
            (F64(values), _) => sift(
                words,
                [values],
                #[inline(always)]
                |[values]| {
                    let [first, second] = f64::load(simd, values);
                    [bits_within(first, interval), bits_within(second, interval)]
                },
            ),
        },
        _ => return false,
    }
    true
}
