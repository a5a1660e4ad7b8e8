//! The cursor of every format whose columns come in pages, baskets or blocks.

use std::collections::VecDeque;
use std::ops::Range;

use gale_engine::Column;

use crate::error::Result;
use crate::page::Page;
use crate::{Cursor, Field, FieldKind, ReadError, Run};

/// Where a format can choose, it decodes this many values at a time.
pub(crate) const PAGE_VALUES: usize = 1 << 16;

/// What has been decoded, and not read yet.
#[derive(Default)]
pub(crate) struct Decoded {
    pub lengths: VecDeque<u32>,
    pub pages: VecDeque<Page>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Want {
    Lengths,
    Values,
}

/// One column's pages, from some row on.
pub(crate) trait Pages: Send {
    /// Gets on towards more of what is wanted, which may bring some of the other too. At the end it is an error.
    fn decode(&mut self, want: Want, into: &mut Decoded) -> Result<()>;

    /// Whether an error that it has returned names its own place.
    fn has_named_a_place(&self) -> bool {
        false
    }
}

pub(crate) struct PagedCursor {
    pages: Box<dyn Pages>,
    field: Field,
    decoded: Decoded,
    /// The values of the first page that have been read.
    consumed: usize,
    /// The next row to be read, and how many before it are still to be passed over.
    row: u64,
    to_skip: u64,
}

impl PagedCursor {
    /// A cursor at `row`, over `pages` that start `to_skip` rows before it.
    pub fn boxed(pages: impl Pages + 'static, field: &Field, row: u64, to_skip: u64) -> Box<dyn Cursor> {
        let (pages, field) = (Box::new(pages), field.clone());
        Box::new(Self { pages, field, decoded: Decoded::default(), consumed: 0, row, to_skip })
    }

    fn skip(&mut self) -> Result<()> {
        while self.to_skip > 0 {
            let (rows, mut lengths) = (self.to_skip.min(1024) as usize, Vec::new());
            if self.field.is_list {
                self.take_lengths(rows, &mut lengths)?;
            }
            let count = if self.field.is_list { lengths.iter().map(|&length| length as usize).sum() } else { rows };
            self.take_values(count, |_, _| Ok(()))?;
            self.to_skip -= rows as u64;
        }
        Ok(())
    }

    fn take_lengths(&mut self, rows: usize, lengths: &mut Vec<u32>) -> Result<()> {
        while self.decoded.lengths.len() < rows {
            self.pages.decode(Want::Lengths, &mut self.decoded)?;
        }
        lengths.extend(self.decoded.lengths.drain(..rows));
        Ok(())
    }

    fn take_values(&mut self, mut count: usize, mut take: impl FnMut(&Page, Range<usize>) -> Result<()>) -> Result<()> {
        while count > 0 {
            let Some(page) = self.decoded.pages.front() else {
                self.pages.decode(Want::Values, &mut self.decoded)?;
                continue;
            };
            self.consumed = self.consumed.max(page.start());
            let end = page.len().min(self.consumed + count);
            take(page, self.consumed..end)?;
            (count, self.consumed) = (count - (end - self.consumed), end);
            if end == page.len() {
                self.consumed = 0;
                self.decoded.pages.pop_front();
            }
        }
        Ok(())
    }

    /// Runs `read`, which moves on by `rows`, and says where any error happened.
    fn advance(&mut self, rows: usize, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.skip().and_then(|()| read(self)).map_err(|error| {
            if self.pages.has_named_a_place() {
                return error;
            }
            let (name, row) = (&self.field.name, self.row);
            error.at(match rows {
                0 => format!("column {name:?}, before row {row}"),
                _ => format!("column {name:?}, rows {row} to {}", row + rows as u64 - 1),
            })
        })?;
        self.row += rows as u64;
        Ok(())
    }

    fn values(&mut self, count: usize, take: impl FnMut(&Page, Range<usize>) -> Result<()>) -> Result<()> {
        self.advance(if self.field.is_list { 0 } else { count }, |cursor| cursor.take_values(count, take))
    }

    fn collect<T>(&mut self, count: usize, append: fn(&Page, Range<usize>, &mut Vec<T>)) -> Result<Vec<T>> {
        // A damaged length must not be allocated before the data bears it out.
        let mut values = Vec::with_capacity(count.min(16 * PAGE_VALUES));
        self.values(count, |page, range| {
            append(page, range, &mut values);
            Ok(())
        })?;
        Ok(values)
    }
}

impl Cursor for PagedCursor {
    fn numbers(&mut self, count: usize) -> Result<Column> {
        Ok(match self.field.kind {
            FieldKind::Real(4) => bytemuck::cast_vec::<u32, f32>(self.collect(count, Page::singles)?).into(),
            _ => self.collect(count, Page::doubles)?.into(),
        })
    }

    fn signs(&mut self, count: usize) -> Result<Vec<i8>> {
        self.collect(count, Page::signs)
    }

    fn runs(&mut self, count: usize, runs: &mut Vec<Run>) -> Result<()> {
        let (mut row, is_list) = (self.row, self.field.is_list);
        self.values(count, |page, range| match page.runs(range.clone(), runs)? {
            Some(_) if is_list => Err(ReadError::Unusable("an item is null; fill it in or drop it".to_owned())),
            Some(null) => Err(null_row(row + null as u64)),
            None => {
                row += range.len() as u64;
                Ok(())
            }
        })
    }

    fn lengths(&mut self, rows: usize, lengths: &mut Vec<u32>) -> Result<()> {
        assert!(self.field.is_list, "only lists have lengths");
        self.advance(rows, |cursor| cursor.take_lengths(rows, lengths))
    }
}

pub(crate) fn null_row(row: u64) -> ReadError {
    ReadError::Unusable(format!("row {row} is null; fill it in or drop the row"))
}

/// Appends the lengths of the lists that have these `ends`, the first of which starts at `last`.
pub(crate) fn lengths_from_ends(
    ends: impl IntoIterator<Item = u64>,
    last: &mut u64,
    lengths: &mut VecDeque<u32>,
) -> Result<()> {
    for end in ends {
        let length = end.checked_sub(std::mem::replace(last, end)).and_then(|length| u32::try_from(length).ok());
        lengths.push_back(length.ok_or_else(|| ReadError::damaged("the offsets of its lists are out of order"))?);
    }
    Ok(())
}
