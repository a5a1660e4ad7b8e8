//! What a step finds.

use std::ops::Range;

use super::gather;

/// Candidates of one step, in the order of their events. Within an event the order depends on the event alone.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Candidates {
    /// Each one's event.
    pub events: Vec<u32>,
    /// Which of the step's variants each is, such as the decay or its conjugate.
    pub variants: Vec<u8>,
    /// A column of rows for each of a candidate's tracks, in an order that the selection fixes.
    pub tracks: Vec<Vec<u32>>,
    /// Each one's mass. A later vertex does not need these.
    pub masses: Vec<f64>,
}

impl Candidates {
    /// No candidates yet, but `room` for some of `width` tracks each.
    pub fn new(width: usize, room: usize) -> Self {
        let tracks = (0..width).map(|_| Vec::with_capacity(room)).collect();
        Self {
            events: Vec::with_capacity(room),
            variants: Vec::with_capacity(room),
            tracks,
            masses: Vec::with_capacity(room),
        }
    }

    /// The number of candidates.
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Those at `indexes`.
    pub(crate) fn subset(&self, indexes: &[u32]) -> Self {
        let (events, tracks) = (gather(&self.events, indexes), self.tracks.iter().map(|rows| gather(rows, indexes)));
        Self {
            events,
            variants: gather(&self.variants, indexes),
            tracks: tracks.collect(),
            masses: gather(&self.masses, indexes),
        }
    }

    /// The indexes of those of one variant.
    pub(crate) fn of_variant(&self, variant: usize) -> Vec<u32> {
        (0..).zip(&self.variants).filter(|&(_, &own)| usize::from(own) == variant).map(|(index, _)| index).collect()
    }

    pub(super) fn clear(&mut self) {
        self.tracks.iter_mut().chain([&mut self.events]).for_each(Vec::clear);
        self.variants.clear();
        self.masses.clear();
    }

    /// Each event that has candidates, with their indexes.
    pub fn by_event(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        let mut end = 0;
        self.events.chunk_by(|a, b| a == b).map(move |same| {
            end += same.len();
            (same[0], end - same.len()..end)
        })
    }

    /// The indexes of the candidates of each collision that has any. See [`Events::collisions`](crate::Events).
    pub fn by_collision(&self, collisions: &[i64]) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        self.events.chunk_by(|&a, &b| collisions[a as usize] == collisions[b as usize]).map(move |same| {
            end += same.len();
            end - same.len()..end
        })
    }

    /// Puts the candidates from `start` on, which are in the order of their variants, in the order of their events.
    pub(super) fn sort_from(&mut self, start: usize) {
        if self.events[start..].is_sorted() {
            return;
        }
        let events = &self.events[start..];
        let (first, last) =
            events.iter().fold((u32::MAX, 0), |(first, last), &event| (first.min(event), last.max(event)));
        let (mut next, mut order, mut total) = (vec![0; (last - first) as usize + 1], vec![0; events.len()], 0);
        events.iter().for_each(|event| next[(event - first) as usize] += 1);
        next.iter_mut().for_each(|count| (*count, total) = (total, total + *count));
        for (index, event) in (0..).zip(events) {
            order[next[(event - first) as usize]] = index;
            next[(event - first) as usize] += 1;
        }
        fn permute<T: Copy>(values: &mut [T], order: &[u32]) {
            values.copy_from_slice(&gather(values, order));
        }
        permute(&mut self.variants[start..], &order);
        permute(&mut self.masses[start..], &order);
        self.tracks.iter_mut().chain([&mut self.events]).for_each(|column| permute(&mut column[start..], &order));
    }
}
