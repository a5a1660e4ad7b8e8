//! Many tuples of one stream, as columns.

use std::ops::Range;
use std::sync::Arc;

use super::Column;

/// Tuples as shared columns, of which only some row ranges may belong to this batch.
///
/// Routing makes such views instead of copies, so a bolt must read the rows in [`Batch::ranges`] only, or call
/// [`Batch::compact`] first.
#[derive(Debug, Clone, PartialEq)]
pub struct Batch {
    columns: Arc<[Column]>,
    rows: Rows,
    pinned_bytes: usize,
}

#[derive(Debug, Clone, PartialEq)]
enum Rows {
    All(Range<u32>),
    Some(Vec<Range<u32>>),
}

impl Batch {
    /// All rows of `columns`, which are in the order of the stream's fields.
    ///
    /// # Panics
    /// If the columns differ in length.
    pub fn new(columns: impl Into<Arc<[Column]>>) -> Self {
        let columns = columns.into();
        let rows = columns.first().map_or(0, Column::len);
        assert!(columns.iter().all(|column| column.len() == rows), "the columns of a batch have one length");
        let rows = Rows::All(0..u32::try_from(rows).expect("a batch has fewer than 2^32 rows"));
        Self { pinned_bytes: columns.iter().map(Column::pinned_bytes).sum(), columns, rows }
    }

    /// Adds `range` to the end of `ranges`, joined to the last if they meet.
    pub fn include(ranges: &mut Vec<Range<u32>>, range: Range<u32>) {
        match ranges.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => ranges.push(range),
        }
    }

    /// The same columns with only the given rows, which ascend.
    pub fn view(&self, ranges: Vec<Range<u32>>) -> Self {
        let rows = match &ranges[..] {
            [only] if self.columns.first().is_some_and(|column| column.len() == only.len()) => Rows::All(only.clone()),
            _ => Rows::Some(ranges),
        };
        Self { columns: self.columns.clone(), rows, pinned_bytes: self.pinned_bytes }
    }

    /// The same tuples in columns that hold nothing else.
    pub fn compact(&self) -> Self {
        match &self.rows {
            Rows::All(_) => self.clone(),
            Rows::Some(ranges) => Self::new(self.columns.iter().map(|column| column.take(ranges)).collect::<Arc<_>>()),
        }
    }

    /// A copy of the given rows of the columns.
    pub(crate) fn gather(&self, rows: &[u32]) -> Self {
        let ranges = Vec::from_iter(rows.iter().map(|&row| row..row + 1));
        Self::new(self.columns.iter().map(|column| column.take(&ranges)).collect::<Arc<_>>())
    }

    pub(crate) fn is_compact(&self) -> bool {
        matches!(self.rows, Rows::All(_))
    }

    /// The whole columns, including any rows outside [`Batch::ranges`].
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The rows of the columns that are this batch's tuples.
    pub fn ranges(&self) -> &[Range<u32>] {
        match &self.rows {
            Rows::All(range) => std::slice::from_ref(range),
            Rows::Some(ranges) => ranges,
        }
    }

    /// The number of tuples.
    pub fn len(&self) -> usize {
        self.ranges().iter().map(Range::len).sum()
    }

    /// Whether there are no tuples.
    pub fn is_empty(&self) -> bool {
        self.ranges().iter().all(Range::is_empty)
    }

    /// The bytes that this batch keeps alive. A view counts all of the columns that it looks into.
    pub fn pinned_bytes(&self) -> usize {
        self.pinned_bytes + size_of_val(self.ranges())
    }
}
