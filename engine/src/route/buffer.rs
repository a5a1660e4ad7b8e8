//! The tuples that wait to become one batch.

use crate::acking::{Anchor, Lineage, Root};
use crate::data::Builder;
use crate::{Batch, ValueRef};

/// Large enough to amortise a hand-over, small enough to stay in a small core's cache.
pub(super) const BATCH_BYTES_MAX: usize = 64 << 10;

/// The trees that emitted tuples join.
#[derive(Clone, Copy)]
pub(crate) struct Parents<'a> {
    pub roots: &'a [Root],
    /// Emits with one token have the same roots, so their tuples can share edges. No roots is always token 0.
    pub token: u64,
}

impl Parents<'_> {
    pub const NONE: Parents<'static> = Parents { roots: &[], token: 0 };

    /// Starts a span of `lineage` with a new edge in each tree, and tells `made` of them.
    #[inline(always)]
    pub fn adopt(self, lineage: &mut Lineage, row: usize, edges: &mut fastrand::Rng, made: &mut impl FnMut(Anchor)) {
        lineage.begin_span(row);
        for &root in self.roots {
            let anchor = Anchor::random(root, edges);
            lineage.anchors.push(anchor);
            made(anchor);
        }
    }
}

#[derive(Debug)]
#[repr(align(128))]
pub(super) struct Buffer {
    columns: Vec<Builder>,
    pub rows: usize,
    bytes: usize,
    pub byte_limit: usize,
    lineage: Lineage,
    /// Of the last tuple.
    token: u64,
}

impl Buffer {
    const NO_TOKEN: u64 = u64::MAX;

    pub fn new(fields: usize) -> Self {
        let columns = (0..fields).map(|_| Builder::default()).collect();
        Self {
            columns,
            rows: 0,
            bytes: 0,
            byte_limit: BATCH_BYTES_MAX,
            lineage: Lineage::default(),
            token: Self::NO_TOKEN,
        }
    }

    /// Returns whether the buffer has enough bytes for a batch.
    #[inline(always)]
    pub fn push(
        &mut self,
        values: &[ValueRef],
        parents: Parents,
        edges: &mut fastrand::Rng,
        made: &mut impl FnMut(Anchor),
    ) -> bool {
        if parents.token != self.token {
            self.token = parents.token;
            self.bytes += size_of::<Anchor>() * parents.roots.len();
            parents.adopt(&mut self.lineage, self.rows, edges, made);
        }
        for (column, value) in self.columns[..values.len()].iter_mut().zip(values) {
            self.bytes += column.push(value);
        }
        self.rows += 1;
        self.bytes >= self.byte_limit
    }

    pub fn take(&mut self) -> (Batch, Lineage) {
        (self.rows, self.bytes, self.token) = (0, 0, Self::NO_TOKEN);
        let next = self.lineage.sized_alike();
        (
            Batch::new(self.columns.iter_mut().map(Builder::finish).collect::<std::sync::Arc<_>>()),
            std::mem::replace(&mut self.lineage, next),
        )
    }
}
