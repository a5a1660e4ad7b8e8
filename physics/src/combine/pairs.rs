//! The inner loop: which pairs of particles in one event have a mass in a window.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8, mask32x8, u32x8};
use fearless_simd_macros::simd;

use super::list::{List, Particles};
use crate::cut::Interval;
use crate::momenta::mass_squared;

/// Partners are tested this many at a time.
const LANES: usize = 8;
/// Pairs are handed on in blocks of about this many, which bounds the memory of each level of a combination.
const BLOCK: usize = 1024;
/// A block also ends after this many tests, so that a long search can report its progress.
const TESTS_PER_BLOCK: u64 = 1 << 24;

/// A search that can be taken up again after each block of pairs.
pub(super) struct PairSearch<'a> {
    pub left: &'a Particles,
    /// The entries of `left` that are still to be paired.
    pub remaining: Range<u32>,
    pub right: &'a List,
    pub order: Order<'a>,
    pub mass_squared: Interval,
    /// Where the partners of the first remaining entry go on.
    pub resume_at: u32,
}

/// Takes identical daughters in one order only.
#[derive(Clone, Copy)]
pub(super) enum Order<'a> {
    Any,
    /// Both sides are the same list: a partner comes after the entry itself.
    AfterItself,
    /// A partner comes after the entry's own last daughter, whose index is given.
    After(&'a [u32]),
}

pub(super) struct Pairs {
    lefts: [u32; BLOCK + LANES],
    rights: [u32; BLOCK + LANES],
    len: usize,
    /// The pairs that were tested to find these.
    pub tested: u64,
}

impl Pairs {
    pub fn new() -> Self {
        Self { lefts: [0; BLOCK + LANES], rights: [0; BLOCK + LANES], len: 0, tested: 0 }
    }

    pub fn indexes(&self) -> (&[u32], &[u32]) {
        (&self.lefts[..self.len], &self.rights[..self.len])
    }
}

impl PairSearch<'_> {
    /// Fills `pairs` with the next block, or returns false if the search is over.
    pub fn next(&mut self, pairs: &mut Pairs) -> bool {
        let more = !self.remaining.is_empty();
        if more {
            dispatch!(Level::new(), simd => search(simd, self, pairs));
        }
        more
    }
}

#[simd]
fn search<S: Simd>(simd: S, search: &mut PairSearch, pairs: &mut Pairs) {
    let PairSearch { left, right, order, mass_squared: window, .. } = *search;
    let ([xs, ys, zs, es], own) = (right.particles.momenta.axes(), left.momenta.axes());
    let (events, offsets) = (&left.events[..], &right.offsets[..]);
    let lanes = u32x8::from_fn(simd, |lane| lane as u32);
    let (mut entry, mut resume_at) = (search.remaining.start, search.resume_at);
    let (mut found, mut tested) = (0, 0);
    'entries: while entry < search.remaining.end && tested < TESTS_PER_BLOCK {
        let event = events[entry as usize] as usize;
        let after = match order {
            Order::Any => 0,
            Order::AfterItself => entry + 1,
            Order::After(lasts) => lasts[entry as usize] + 1,
        };
        let (mut at, end) = (offsets[event].max(after).max(resume_at), offsets[event + 1]);
        let [x, y, z, e] = [0, 1, 2, 3].map(|axis| own[axis][entry as usize]);
        // An entry without partners still takes one turn: that is cheaper than a branch that cannot be predicted.
        loop {
            if found > BLOCK {
                resume_at = at;
                break 'entries;
            }
            let load = |axis: &[f64]| f64x8::from_slice(simd, &axis[at as usize..at as usize + LANES]);
            let mass = mass_squared([load(xs) + x, load(ys) + y, load(zs) + z, load(es) + e]);
            let partners = (end - at).min(LANES as u32);
            let hits = (mass.simd_ge(window.low) & mass.simd_le(window.high)).to_bitmask() & ((1 << partners) - 1);
            (lanes + at)
                .compress(mask32x8::from_bitmask(simd, hits))
                .store_slice(&mut pairs.rights[found..found + LANES]);
            u32x8::splat(simd, entry).store_slice(&mut pairs.lefts[found..found + LANES]);
            found += hits.count_ones() as usize;
            tested += u64::from(partners);
            at += LANES as u32;
            if at >= end {
                break;
            }
        }
        (entry, resume_at) = (entry + 1, 0);
    }
    (search.remaining.start, search.resume_at) = (entry, resume_at);
    (pairs.len, pairs.tested) = (found, tested);
}
