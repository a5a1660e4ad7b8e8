//! The lists that a vertex takes its daughters from.

use super::Candidates;
use crate::cut::Tracks;
use crate::momenta::Momenta;
use crate::selection::TrackFilter;
use crate::{Decay, Events, Passed};

/// Tracks, candidates or partial combinations, in the order of their events.
#[derive(Debug, Default)]
pub(super) struct Particles {
    pub momenta: Momenta,
    pub events: Vec<u32>,
    /// The rows of each particle's `width` tracks.
    pub tracks: Vec<u32>,
    pub width: usize,
}

impl Particles {
    #[inline]
    pub fn tracks_of(&self, index: u32) -> &[u32] {
        &self.tracks[index as usize * self.width..][..self.width]
    }
}

/// All particles of one kind in a block of events.
#[derive(Debug, Default)]
pub(super) struct List {
    pub particles: Particles,
    /// Event `i` has the particles from `offsets[i]` up to `offsets[i + 1]`.
    pub offsets: Vec<u32>,
}

impl List {
    fn new(particles: Particles, events: usize) -> Self {
        let mut offsets = vec![0; events + 1];
        for (count, &event) in (1..).zip(&particles.events) {
            offsets[event as usize + 1] = count;
        }
        let mut end = 0;
        for offset in &mut offsets {
            end = end.max(*offset);
            *offset = end;
        }
        Self { particles, offsets }
    }

    /// The positive and the negative tracks that pass `filter`.
    pub fn of_tracks(filter: &TrackFilter, events: &Events, index: &EventIndex, flow: &mut [Passed]) -> [Self; 2] {
        let (subject, all) = (Tracks { events, mass: filter.mass }, events.charge.len());
        let mut rows = match filter.tests.first() {
            Some(first) => {
                let rows = first.test.scan(&subject);
                flow[first.line].add(all, rows.len());
                rows
            }
            None => Vec::from_iter(0..all as u32),
        };
        for counted in filter.tests.iter().skip(1) {
            counted.apply(&subject, &mut rows, flow);
        }
        let mut sides = split_by_charge(&rows, events.charge).into_iter();
        filter.charge_lines.map(|line| {
            let (Some(tracks), Some(line)) = (sides.next(), line) else { return Self::default() };
            flow[line].add(rows.len(), tracks.len());
            let momenta = Momenta::of_tracks(events, &tracks, filter.mass);
            Self::new(Particles { momenta, events: index.events_of(&tracks), tracks, width: 1 }, events.count())
        })
    }

    /// The candidates of an earlier vertex that are its variant number `variant`, which is `decay`.
    pub fn of_candidates(found: &Candidates, variant: usize, decay: &Decay, events: &Events) -> Self {
        let mut particles = Particles { width: found.width, ..Particles::default() };
        for index in (0..found.len()).filter(|&index| usize::from(found.variants[index]) == variant) {
            particles.events.push(found.events[index]);
            particles.tracks.extend(found.tracks_of(index).iter().copied());
        }
        particles.momenta = Momenta::of_candidates(events, decay, &particles.tracks, found.width, 0);
        Self::new(particles, events.count())
    }

    pub fn count_in(&self, event: usize) -> u32 {
        self.offsets[event + 1] - self.offsets[event]
    }
}

/// Charges are as good as random, so this has no branch on them.
fn split_by_charge(rows: &[u32], charge: &[i8]) -> [Vec<u32>; 2] {
    let (mut plus, mut minus, mut pluses, mut minuses) = (rows.to_vec(), rows.to_vec(), 0, 0);
    for &row in rows {
        (plus[pluses], minus[minuses]) = (row, row);
        pluses += usize::from(charge[row as usize] > 0);
        minuses += usize::from(charge[row as usize] < 0);
    }
    plus.truncate(pluses);
    minus.truncate(minuses);
    [plus, minus]
}

/// Finds a track's event by counting the events that start at or before it.
pub(super) struct EventIndex {
    /// For each 64 tracks: a bit for each that starts an event, and the number of events that start earlier.
    words: Vec<(u64, u32)>,
}

impl EventIndex {
    pub fn new(events: &Events) -> Self {
        let mut words = vec![(0, 0); events.charge.len().div_ceil(64)];
        for &start in &events.offsets[..events.count()] {
            words[start as usize / 64].0 |= 1 << (start % 64);
        }
        let mut earlier = 0;
        for (starts, before) in &mut words {
            *before = earlier;
            earlier += u64::count_ones(*starts);
        }
        Self { words }
    }

    fn events_of(&self, rows: &[u32]) -> Vec<u32> {
        let mut events = rows.to_vec();
        // Counting bits is one instruction only above the baseline instruction set.
        fearless_simd::dispatch!(fearless_simd::Level::new(), _ => {
            for row in &mut events {
                let (starts, before) = self.words[*row as usize / 64];
                *row = before + (starts << (63 - *row % 64)).count_ones() - 1;
            }
        });
        events
    }
}
