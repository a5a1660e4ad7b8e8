//! The lists that a vertex takes its daughters from.

use super::{Candidates, gather};
use crate::cut::{Test, TrackSet, Tracks};
use crate::momenta::Momenta;
use crate::selection::TrackFilter;
use crate::{Decay, Events, Particle, Passed};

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

/// The lists of one block of events. Steps that need the same ones share them, and so do cuts that start alike.
#[derive(Default)]
pub(super) struct Lists<'a> {
    pub all: Vec<List>,
    /// What passes each test: the entry that it was applied to, the species, and the test.
    passing: Vec<(Key<&'a Test>, TrackSet)>,
    /// For an entry of those, a species and the charges wanted: the first of two lists.
    of_tracks: Vec<(Key<[bool; 2]>, usize)>,
    of_candidates: Vec<((usize, usize), usize)>,
}

fn known<K: PartialEq, V>(entries: &[(K, V)], key: &K) -> Option<usize> {
    entries.iter().position(|(known, _)| known == key)
}

impl<'a> Lists<'a> {
    /// The index of the positive tracks that pass `filter`. The negative ones come next.
    pub fn of_tracks(&mut self, filter: &'a TrackFilter, events: &Events, flow: &mut [Passed]) -> usize {
        let (all, particle, mut last) = (TrackSet::all(events.charge.len()), filter.particle, None::<usize>);
        for counted in &filter.tests {
            let (key, before) = ((last, particle, &counted.test), last.map_or(&all, |last| &self.passing[last].1));
            let (reached, entry) = (before.len(), known(&self.passing, &key).unwrap_or(self.passing.len()));
            if entry == self.passing.len() {
                let mut passing = before.clone();
                passing.retain(&counted.test, &Tracks { events, mass: particle.mass() });
                self.passing.push((key, passing));
            }
            flow[counted.line].add(reached, self.passing[entry].1.len());
            last = Some(entry);
        }
        let (key, passing) = (
            (last, particle, filter.charge_lines.map(|line| line.is_some())),
            last.map_or(&all, |last| &self.passing[last].1),
        );
        let first = known(&self.of_tracks, &key).map_or(self.all.len(), |entry| self.of_tracks[entry].1);
        if first == self.all.len() {
            self.all.extend(List::of_tracks(passing, particle, key.2, events));
            self.of_tracks.push((key, first));
        }
        for (line, list) in filter.charge_lines.iter().zip(&self.all[first..]) {
            line.inspect(|&line| flow[line].add(passing.len(), list.particles.tracks[0].len()));
        }
        first
    }

    /// The index of the candidates of one variant of an earlier step.
    pub fn of_candidates(&mut self, key: (usize, usize), found: &Candidates, decay: &Decay, events: &Events) -> usize {
        known(&self.of_candidates, &key).map(|entry| self.of_candidates[entry].1).unwrap_or_else(|| {
            self.of_candidates.push((key, self.all.len()));
            self.all.push(List::of_candidates(found, key.1, decay, events));
            self.all.len() - 1
        })
    }
}

impl List {
    /// The positive and the negative ones of the `passing` tracks that may be `particle`, as far as they are `wanted`.
    fn of_tracks(passing: &TrackSet, particle: Particle, wanted: [bool; 2], events: &Events) -> [Self; 2] {
        let [plus, minus] = [(wanted[0], 1), (wanted[1], -1)].map(|(is_wanted, sign)| match is_wanted {
            true => passing.of_charge(events.charge, [sign, sign * particle.species_code()], events.offsets),
            false => Default::default(),
        });
        let [pluses, minuses] = Momenta::of_track_lists(events.momentum, [&plus.0, &minus.0], particle.mass());
        [(plus, pluses), (minus, minuses)].map(|((rows, offsets), momenta)| Self {
            particles: Particles { momenta, events: Vec::new(), tracks: vec![rows] },
            offsets,
        })
    }

    /// The candidates of an earlier step that are its variant number `variant`, which is `decay`.
    fn of_candidates(found: &Candidates, variant: usize, decay: &Decay, events: &Events) -> Self {
        let chosen = found.of_variant(variant);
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
        if !self.particles.events.is_empty() {
            return;
        }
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

/// The entry that an entry builds on, the hypothesis, and what it adds.
type Key<T> = (Option<usize>, Particle, T);
