//! What a vertex finds.

use std::ops::Range;

/// Candidates of one vertex, in the order of their events. Within an event the order depends on the event alone.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Candidates {
    /// The number of tracks in each.
    pub width: usize,
    /// Each one's event.
    pub events: Vec<u32>,
    /// Which of the vertex's variants each is, such as the decay or its conjugate.
    pub variants: Vec<u8>,
    /// The rows of each one's tracks, in an order that the selection fixes.
    pub tracks: Vec<u32>,
    /// Each one's mass. A later vertex does not need these.
    pub masses: Vec<f64>,
}

impl Candidates {
    /// No candidates, of `width` tracks each.
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// The number of candidates.
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// The rows of one candidate's tracks.
    #[inline]
    pub fn tracks_of(&self, index: usize) -> &[u32] {
        &self.tracks[index * self.width..][..self.width]
    }

    /// Each event that has candidates, with their indexes.
    pub fn by_event(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        let mut end = 0;
        self.events.chunk_by(|a, b| a == b).map(move |same| {
            end += same.len();
            (same[0], end - same.len()..end)
        })
    }

    /// Puts the candidates from `start` on, which are in the order of their variants, in the order of their events.
    pub(super) fn sort_from(&mut self, start: usize) {
        if self.events[start..].is_sorted() {
            return;
        }
        let mut order = Vec::from_iter(start as u32..self.len() as u32);
        order.sort_by_key(|&index| self.events[index as usize]);
        fn permute<T: Copy>(values: &mut [T], width: usize, start: usize, order: &[u32]) {
            let old = values[start * width..].to_vec();
            for (new, &index) in values[start * width..].chunks_exact_mut(width).zip(order) {
                new.iter_mut().zip(&old[(index as usize - start) * width..]).for_each(|(new, old)| *new = *old);
            }
        }
        permute(&mut self.events, 1, start, &order);
        permute(&mut self.variants, 1, start, &order);
        permute(&mut self.masses, 1, start, &order);
        permute(&mut self.tracks, self.width, start, &order);
    }
}
