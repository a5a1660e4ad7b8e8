//! The inner loop: which pairs of particles in one event have a mass in a window.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8, mask32x8, mask64x8, u8x64, u32x8};
use fearless_simd_macros::simd;

use super::list::{List, Particles};
use crate::cut::{Interval, bits_within};
use crate::momenta::{Momenta, mass_squared};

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
    /// Pairs in the window with a smaller square of their transverse momentum are only counted.
    pub pt_squared_min: Option<f64>,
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

/// A block of pairs.
pub(super) struct Pairs {
    lefts: Vec<u32>,
    rights: Vec<u32>,
    /// Their sums and their events, but not their tracks.
    pub joined: Particles,
    /// The pairs that were tested to find these, and those of them that were in the window.
    pub tested: u64,
    pub in_window: u64,
}

impl Pairs {
    pub fn new() -> Self {
        let room = || vec![0; BLOCK_MAX];
        let joined = Particles { momenta: Momenta::zeros(BLOCK_MAX), events: room(), tracks: Vec::new() };
        Self { lefts: room(), rights: room(), joined, tested: 0, in_window: 0 }
    }

    pub fn len(&self) -> usize {
        self.joined.momenta.len
    }

    pub fn indexes(&self) -> (&[u32], &[u32]) {
        (&self.lefts[..self.len()], &self.rights[..self.len()])
    }
}

impl PairSearch<'_> {
    /// Fills `pairs` with the next block, or returns false if the search is over.
    pub fn next(&mut self, pairs: &mut Pairs) -> bool {
        let more = !self.remaining.is_empty();
        (pairs.joined.momenta.len, pairs.tested, pairs.in_window) = (0, 0, 0);
        let mut round = Round { hits: [0; TURNS], entries: [0; TURNS], firsts: [0; TURNS] };
        while !self.remaining.is_empty() && pairs.len() < BLOCK && pairs.tested < TESTS_PER_BLOCK {
            let (tested, in_window) = match self.pt_squared_min {
                Some(least) => dispatch!(Level::new(), simd => test_round::<_, true>(simd, self, least, &mut round)),
                None => dispatch!(Level::new(), simd => test_round::<_, false>(simd, self, 0.0, &mut round)),
            };
            dispatch!(Level::new(), simd => list_hits(simd, self, &round, pairs));
            (pairs.tested, pairs.in_window) = (pairs.tested + tested, pairs.in_window + in_window);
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

/// Returns the number of pairs tested and the number in the window. No address here depends on a
/// result, so the turns overlap in the processor.
#[simd]
fn test_round<S: Simd, const CUTS_ON_PT: bool>(
    simd: S,
    search: &mut PairSearch,
    pt_squared_min: f64,
    round: &mut Round,
) -> (u64, u64) {
    let PairSearch { left, right, order, mass_squared: window, .. } = *search;
    let (Range { start: mut entry, end: last }, mut resume_at) = (search.remaining.clone(), search.resume_at);
    let (partners, entries) = (right.particles.momenta.axes(), left.momenta.axes().map(|axis| &axis[..last as usize]));
    let (events, offsets, mut turn) = (&left.events[..last as usize], &right.offsets[..], 0);
    let (mut hard, mut ends) = ([u8::MAX; TURNS], [0; TURNS]);
    'entries: while entry < last {
        let (index, event) = (entry as usize, events[entry as usize] as usize);
        let after = match order {
            Order::Any => 0,
            Order::AfterItself => entry + 1,
            Order::After(lasts) => lasts[index] + 1,
        };
        let (mut at, end) = (offsets[event].max(after).max(resume_at), offsets[event + 1]);
        let own = splat(simd, entries, index);
        // An entry without partners still takes one turn: that is cheaper than a branch that cannot be predicted.
        loop {
            if turn >= TURNS {
                resume_at = at;
                break 'entries;
            }
            let sum @ [x, y, ..] = sums(simd, own, partners, at);
            round.hits[turn] = bits_within(mass_squared(sum), window);
            if CUTS_ON_PT {
                hard[turn] = (x * x + y * y).simd_ge(pt_squared_min).to_bitmask() as u8;
            }
            (round.entries[turn], round.firsts[turn], ends[turn]) = (entry, at, end);
            (turn, at) = (turn + 1, at + LANES as u32);
            if at >= end {
                break;
            }
        }
        (entry, resume_at) = (entry + 1, 0);
    }
    (search.remaining.start, search.resume_at) = (entry, resume_at);
    // Bits went from mask registers straight to memory. The lanes past an event's end are cleared here, many at once.
    let (mut tested, mut in_window) = (0, 0);
    for (((hits, first), end), hard) in round.hits.iter_mut().zip(round.firsts).zip(ends).zip(hard) {
        let count = end.saturating_sub(first).min(LANES as u32);
        let real = u32::from(*hits) & ((1 << count) - 1);
        (tested, in_window, *hits) = (tested + count, in_window + real.count_ones(), real as u8 & hard);
    }
    (tested.into(), in_window.into())
}

#[inline(always)]
fn splat<S: Simd>(simd: S, [xs, ys, zs, es]: [&[f64]; 4], at: usize) -> [f64x8<S>; 4] {
    [f64x8::splat(simd, xs[at]), f64x8::splat(simd, ys[at]), f64x8::splat(simd, zs[at]), f64x8::splat(simd, es[at])]
}

#[inline(always)]
fn sums<S: Simd>(simd: S, [x, y, z, e]: [f64x8<S>; 4], [xs, ys, zs, es]: [&[f64]; 4], first: u32) -> [f64x8<S>; 4] {
    let some = first as usize..first as usize + LANES;
    [
        f64x8::from_slice(simd, &xs[some.clone()]) + x,
        f64x8::from_slice(simd, &ys[some.clone()]) + y,
        f64x8::from_slice(simd, &zs[some.clone()]) + z,
        f64x8::from_slice(simd, &es[some]) + e,
    ]
}

#[simd]
fn list_hits<S: Simd>(simd: S, search: &PairSearch, round: &Round, pairs: &mut Pairs) {
    let (lanes, mut found) = (u32x8::from_fn(simd, |lane| lane as u32), pairs.len());
    let (partners, entries) = (search.right.particles.momenta.axes(), search.left.momenta.axes());
    let (lefts, rights, events) =
        (&mut pairs.lefts[..BLOCK_MAX], &mut pairs.rights[..BLOCK_MAX], &mut pairs.joined.events[..BLOCK_MAX]);
    let mut joined = pairs.joined.momenta.axes_mut().map(|axis| &mut axis[..BLOCK_MAX]);
    for first in (0..TURNS).step_by(64) {
        let mut turns = u8x64::from_slice(simd, &round.hits[first..first + 64]).simd_gt(0).to_bitmask();
        while turns != 0 {
            let turn = first + turns.trailing_zeros() as usize;
            let (hits, entry, room) = (u64::from(round.hits[turn]), round.entries[turn] as usize, found..found + LANES);
            for (sums, axis) in
                sums(simd, splat(simd, entries, entry), partners, round.firsts[turn]).into_iter().zip(&mut joined)
            {
                sums.compress(mask64x8::from_bitmask(simd, hits)).store_slice(&mut axis[room.clone()]);
            }
            (lanes + round.firsts[turn])
                .compress(mask32x8::from_bitmask(simd, hits))
                .store_slice(&mut rights[room.clone()]);
            lefts[room.clone()].fill(entry as u32);
            events[room].fill(search.left.events[entry]);
            (found, turns) = (found + hits.count_ones() as usize, turns & (turns - 1));
        }
    }
    pairs.joined.momenta.len = found;
}
