//! Which trees the tuples of a message belong to.

use std::ops::Range;

use super::Anchor;

/// Consecutive tuples that belong to the same trees share one edge in each, and are acked together. So a batch costs
/// one edge if it has one outcome, and at most one for each tuple and tree.
#[derive(Debug, Clone, Default)]
pub(crate) struct Lineage {
    /// Each span's first tuple and first anchor. The first span starts at 0, and none is empty.
    pub spans: Vec<[u32; 2]>,
    pub anchors: Vec<Anchor>,
}

impl Lineage {
    pub fn with_room(spans: usize, anchors: usize) -> Self {
        Self { spans: Vec::with_capacity(spans), anchors: Vec::with_capacity(anchors) }
    }

    /// An empty lineage with room for as much as this one.
    pub fn sized_alike(&self) -> Self {
        Self::with_room(self.spans.len() + self.spans.len() / 8, self.anchors.len() + self.anchors.len() / 8)
    }

    /// Starts a span at this tuple. The anchors that are pushed next are its.
    #[inline(always)]
    pub fn begin_span(&mut self, tuple: usize) {
        self.spans.push([tuple as u32, self.anchors.len() as u32]);
    }

    #[inline(always)]
    fn first_anchor(&self, span: usize) -> usize {
        self.spans.get(span).map_or(self.anchors.len(), |span| span[1] as usize)
    }

    #[inline(always)]
    pub fn anchor_range(&self, span: usize) -> Range<usize> {
        self.first_anchor(span)..self.first_anchor(span + 1)
    }

    /// The tuple after a span. The last span has no end.
    #[inline(always)]
    pub fn end_of(&self, span: usize) -> usize {
        self.spans.get(span + 1).map_or(usize::MAX, |span| span[0] as usize)
    }

    pub fn span_of(&self, tuple: usize) -> usize {
        self.spans.partition_point(|span| span[0] as usize <= tuple).saturating_sub(1)
    }

    pub fn span_of_each(&self, tuples: usize) -> Vec<u32> {
        let (mut spans, mut span) = (vec![0; tuples], 0);
        self.spans.iter().skip(1).for_each(|&[first, _]| spans[first as usize] = 1);
        for starts in &mut spans {
            span += *starts;
            *starts = span;
        }
        spans
    }

    /// How many anchors belong to spans that end by `tuple`, in a message of `tuples`.
    pub fn anchors_before(&self, tuple: usize, tuples: usize) -> usize {
        if tuple == tuples { self.anchors.len() } else { self.first_anchor(self.span_of(tuple)) }
    }

    pub fn bytes(&self) -> usize {
        self.spans.capacity() * size_of::<[u32; 2]>() + self.anchors.capacity() * size_of::<Anchor>()
    }
}
