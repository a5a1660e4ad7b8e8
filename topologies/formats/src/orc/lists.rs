//! One column of lists through all the stripes of a file.

use std::sync::Arc;

use orc_rust::proto::r#type::Kind;

use super::OrcFile;
use super::stripe::StripeColumn;
use crate::error::Result;
use crate::paged::{Decoded, PAGE_VALUES, PagedCursor, Pages, Want};
use crate::{Cursor, ReadError};

/// Lengths are decoded for this many rows at a time.
const ROWS: u64 = 256;

struct ListPages {
    file: Arc<OrcFile>,
    field: usize,
    lengths: StripeColumn,
    items: StripeColumn,
    /// The next row to decode, and the row after the stripe.
    row: u64,
    end: u64,
    /// The items of the rows before that are not decoded yet.
    items_due: u64,
}

pub(super) fn list_cursor(file: Arc<OrcFile>, field: usize, row: u64) -> Result<Box<dyn Cursor>> {
    let pages = ListPages::open(file.clone(), field, row)?;
    let to_skip = row - pages.row;
    Ok(PagedCursor::boxed(pages, &file.layout.fields[field], row, to_skip))
}

impl ListPages {
    /// Starts at `row`, or as shortly before it as the row index allows.
    fn open(file: Arc<OrcFile>, field: usize, row: u64) -> Result<Self> {
        let (item_streams, list_streams, rows) = file.streams_at(field, row)?;
        let list_streams = list_streams.expect("it is a list");
        let open = || -> Result<_> {
            let items = StripeColumn::new(&file, &item_streams, file.places[field].kind)?;
            Ok((StripeColumn::new(&file, &list_streams, Kind::List)?, items))
        };
        let (mut lengths, mut items) = open()?;
        let mut group = (row - rows.start).checked_div(file.index_stride).unwrap_or(0) as usize;
        if group > 0 && !(lengths.seek(&file, &list_streams, group)? && items.seek(&file, &item_streams, group)?) {
            ((lengths, items), group) = (open()?, 0);
        }
        let row = rows.start + group as u64 * file.index_stride;
        Ok(Self { file, field, lengths, items, row, end: rows.end, items_due: 0 })
    }
}

impl Pages for ListPages {
    fn decode(&mut self, want: Want, into: &mut Decoded) -> Result<()> {
        if self.items_due > 0 && (want == Want::Values || self.row == self.end) {
            let count = self.items_due.min(PAGE_VALUES as u64);
            into.pages.push_back(self.items.page(count as usize)?);
            self.items_due -= count;
        } else if self.row == self.end {
            self.lengths.check_end().and_then(|()| self.items.check_end())?;
            *self = Self::open(self.file.clone(), self.field, self.row)?;
        } else {
            let rows = (self.end - self.row).min(ROWS);
            for &length in self.lengths.numbers(rows as usize)?.values::<f64>().expect("lengths are integers") {
                if length < 0.0 || length > u32::MAX.into() {
                    return Err(ReadError::damaged("the length of a list is garbled"));
                }
                // A null is NaN, which becomes 0.
                into.lengths.push_back(length as u32);
                self.items_due += length as u64;
            }
            self.row += rows;
        }
        Ok(())
    }
}
