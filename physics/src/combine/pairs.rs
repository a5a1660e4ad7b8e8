//! The inner loop: which pairs of particles in one event have a mass in a window.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8, mask32x8, u8x64, u32x8};
use fearless_simd_macros::simd;

use super::list::{List, Particles};
use crate::cut::{Interval, bits_within};
use crate::momenta::mass_squared;

/// Partners are tested this many at a time.
const LANES: usize = 8;
/// One turn tests one particle against that many. A round of turns is tested before its hits are listed.
const TURNS: usize = 128;
/// Pairs are handed on in blocks of about this many, which bounds the memory of each level of a combination.
const BLOCK: usize = 512;
const BLOCK_MAX: usize = BLOCK + TURNS * LANES;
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
    lefts: [u32; BLOCK_MAX],
    rights: [u32; BLOCK_MAX],
    len: usize,
    /// The pairs that were tested to find these.
    pub tested: u64,
}

impl Pairs {
    pub fn new() -> Self {
        Self { lefts: [0; BLOCK_MAX], rights: [0; BLOCK_MAX], len: 0, tested: 0 }
    }

    pub fn indexes(&self) -> (&[u32], &[u32]) {
        (&self.lefts[..self.len], &self.rights[..self.len])
    }
}

impl PairSearch<'_> {
    /// Fills `pairs` with the next block, or returns false if the search is over.
    pub fn next(&mut self, pairs: &mut Pairs) -> bool {
        let more = !self.remaining.is_empty();
        (pairs.len, pairs.tested) = (0, 0);
        let mut round = Round { hits: [0; TURNS], entries: [0; TURNS], firsts: [0; TURNS] };
        while !self.remaining.is_empty() && pairs.len < BLOCK && pairs.tested < TESTS_PER_BLOCK {
            pairs.tested += dispatch!(Level::new(), simd => test_round(simd, self, &mut round));
            dispatch!(Level::new(), simd => list_hits(simd, &round, pairs));
        }
        more
    }
}

/// For each turn: a bit for each partner that hit, the entry, and its first partner.
struct Round {
    hits: [u8; TURNS],
    entries: [u32; TURNS],
    firsts: [u32; TURNS],
}

/// Returns the number of pairs tested. No address here depends on a result, so the turns overlap in the processor.
#[simd]
fn test_round<S: Simd>(simd: S, search: &mut PairSearch, round: &mut Round) -> u64 {
    let PairSearch { left, right, order, mass_squared: window, .. } = *search;
    let (Range { start: mut entry, end: last }, mut resume_at) = (search.remaining.clone(), search.resume_at);
    let ([xs, ys, zs, es], [x, y, z, e]) = (right.particles.momenta.axes(), left.momenta.axes());
    let (events, offsets, mut turn, mut tested) = (&left.events[..], &right.offsets[..], 0, 0);
    round.hits.fill(0);
    'entries: while entry < last {
        let (index, event) = (entry as usize, events[entry as usize] as usize);
        let after = match order {
            Order::Any => 0,
            Order::AfterItself => entry + 1,
            Order::After(lasts) => lasts[index] + 1,
        };
        let (mut at, end) = (offsets[event].max(after).max(resume_at), offsets[event + 1]);
        let (x, y, z, e) = (x[index], y[index], z[index], e[index]);
        // An entry without partners still takes one turn: that is cheaper than a branch that cannot be predicted.
        loop {
            if turn >= TURNS {
                resume_at = at;
                break 'entries;
            }
            let load = |axis: &[f64]| f64x8::from_slice(simd, &axis[at as usize..at as usize + LANES]);
            let mass = mass_squared([load(xs) + x, load(ys) + y, load(zs) + z, load(es) + e]);
            let partners = (end - at).min(LANES as u32);
            round.hits[turn] = bits_within(mass, window) & ((1u32 << partners) - 1) as u8;
            (round.entries[turn], round.firsts[turn]) = (entry, at);
            (turn, tested, at) = (turn + 1, tested + u64::from(partners), at + LANES as u32);
            if at >= end {
                break;
            }
        }
        (entry, resume_at) = (entry + 1, 0);
    }
    (search.remaining.start, search.resume_at) = (entry, resume_at);
    tested
}

#[simd]
fn list_hits<S: Simd>(simd: S, round: &Round, pairs: &mut Pairs) {
    let (lanes, mut found) = (u32x8::from_fn(simd, |lane| lane as u32), pairs.len);
    for first in (0..TURNS).step_by(64) {
        let mut turns = u8x64::from_slice(simd, &round.hits[first..first + 64]).simd_gt(0).to_bitmask();
        while turns != 0 {
            let turn = first + turns.trailing_zeros() as usize;
            let partners = (lanes + round.firsts[turn]).compress(mask32x8::from_bitmask(simd, round.hits[turn].into()));
            partners.store_slice(&mut pairs.rights[found..found + LANES]);
            pairs.lefts[found..found + LANES].fill(round.entries[turn]);
            (found, turns) = (found + round.hits[turn].count_ones() as usize, turns & (turns - 1));
        }
    }
    pairs.len = found;
}
