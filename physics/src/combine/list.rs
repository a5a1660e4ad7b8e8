//! The lists that a vertex takes its daughters from.

use super::{Candidates, gather};
use crate::cut::{TrackSet, Tracks};
use crate::momenta::Momenta;
use crate::selection::TrackFilter;
use crate::{Decay, Events, Passed};

/// Tracks, candidates or partial combinations, in the order of their events.
#[derive(Debug, Default)]
pub(super) struct Particles {
    pub momenta: Momenta,
    /// Filled only for the particles that a combination starts from.
    pub events: Vec<u32>,
    /// A column of rows for each of a particle's tracks.
    pub tracks: Vec<Vec<u32>>,
}

/// All particles of one kind in a block of events.
#[derive(Debug, Default)]
pub(super) struct List {
    pub particles: Particles,
    /// Event `i` has the particles from `offsets[i]` up to `offsets[i + 1]`.
    pub offsets: Vec<u32>,
}

impl List {
    /// The positive and the negative tracks that pass `filter`.
    pub fn of_tracks(filter: &TrackFilter, events: &Events, flow: &mut [Passed]) -> [Self; 2] {
        let mut passing = TrackSet::all(events.charge.len());
        for counted in &filter.tests {
            let reached = passing.len();
            passing.retain(&counted.test, &Tracks { events, mass: filter.mass });
            flow[counted.line].add(reached, passing.len());
        }
        let [plus, minus] = [0, 1].map(|side| {
            let Some(line) = filter.charge_lines[side] else { return Default::default() };
            let (rows, offsets) = passing.of_charge(events.charge, side == 0, events.offsets);
            flow[line].add(passing.len(), rows.len());
            (rows, offsets)
        });
        let [pluses, minuses] =
            Momenta::of_track_lists(events.momentum, events.scale, [&plus.0, &minus.0], filter.mass);
        [(plus, pluses), (minus, minuses)].map(|((rows, offsets), momenta)| Self {
            particles: Particles { momenta, events: Vec::new(), tracks: vec![rows] },
            offsets,
        })
    }

    /// The candidates of an earlier vertex that are its variant number `variant`, which is `decay`.
    pub fn of_candidates(found: &Candidates, variant: usize, decay: &Decay, events: &Events) -> Self {
        let mut chosen = Vec::from_iter(0..found.len() as u32);
        chosen.retain(|&at| usize::from(found.variants[at as usize]) == variant);
        let tracks: Vec<_> = found.tracks.iter().map(|rows| gather(rows, &chosen)).collect();
        let (mut offsets, mut total) = (vec![0; events.count() + 1], 0);
        chosen.iter().for_each(|&at| offsets[found.events[at as usize] as usize] += 1);
        offsets.iter_mut().for_each(|count| (*count, total) = (total, total + *count));
        let momenta = Momenta::of_candidates(events, decay, &tracks);
        Self { particles: Particles { momenta, events: Vec::new(), tracks }, offsets }
    }

    pub fn fill_events(&mut self) {
        /// Most events fit in one store of this many, and the next event overwrites the excess.
        const STORE: usize = 16;
        let mut events = vec![0; self.particles.tracks[0].len() + STORE];
        for (event, (&start, count)) in (0..).zip(self.offsets.iter().zip(self.counts())) {
            let rest = &mut events[start as usize..];
            if count as usize <= STORE { rest[..STORE].fill(event) } else { rest[..count as usize].fill(event) }
        }
        self.particles.events = events;
    }

    /// The number of particles in each event.
    pub fn counts(&self) -> impl Iterator<Item = u32> {
        self.offsets.iter().zip(&self.offsets[1..]).map(|(start, end)| end - start)
    }
}
