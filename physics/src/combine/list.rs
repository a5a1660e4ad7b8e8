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

/// Raises each value to the greatest so far.
fn fill_forward(values: &mut [u32]) {
    let mut greatest = 0;
    for value in values {
        greatest = greatest.max(*value);
        *value = greatest;
    }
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
        [0, 1].map(|side| {
            let Some(line) = filter.charge_lines[side] else { return Self::default() };
            let (rows, offsets) = passing.of_charge(events.charge, side == 0, events.offsets);
            flow[line].add(passing.len(), rows.len());
            let momenta = Momenta::of_tracks(events, &rows, filter.mass);
            Self { particles: Particles { momenta, events: Vec::new(), tracks: vec![rows] }, offsets }
        })
    }

    /// The candidates of an earlier vertex that are its variant number `variant`, which is `decay`.
    pub fn of_candidates(found: &Candidates, variant: usize, decay: &Decay, events: &Events) -> Self {
        let chosen =
            Vec::from_iter((0..found.len() as u32).filter(|&at| usize::from(found.variants[at as usize]) == variant));
        let tracks: Vec<_> = found.tracks.iter().map(|rows| gather(rows, &chosen)).collect();
        let mut offsets = vec![0; events.count() + 1];
        (1..).zip(&chosen).for_each(|(count, &at)| offsets[found.events[at as usize] as usize + 1] = count);
        fill_forward(&mut offsets);
        let momenta = Momenta::of_candidates(events, decay, &tracks);
        Self { particles: Particles { momenta, events: Vec::new(), tracks }, offsets }
    }

    pub fn fill_events(&mut self) {
        let mut events = vec![0; self.particles.tracks[0].len() + 1];
        (0..).zip(&self.offsets).for_each(|(event, &start)| events[start as usize] = event);
        fill_forward(&mut events);
        self.particles.events = events;
    }

    /// The number of particles in each event.
    pub fn counts(&self) -> impl Iterator<Item = u32> {
        self.offsets.iter().zip(&self.offsets[1..]).map(|(start, end)| end - start)
    }
}
