//! One field's pages through all the clusters of an RNTuple.

use std::collections::VecDeque;
use std::sync::Arc;

use gale_engine::Column;

use super::schema::{ColumnType, Elements, List};
use super::{Cluster, Ntuple, PageEntry};
use crate::ReadError;
use crate::error::Result;
use crate::page::{Order, Page, Stored};
use crate::paged::{Decoded, Pages, Want, lengths_from_ends};
use crate::root::payload::Payload;
use crate::source::Source;

/// ROOT writes pages of a megabyte, and uproot one for each column of each call.
const PAGE_BYTES_MAX: u64 = 1 << 30;
const FIXED_LISTS: u64 = 1024;

pub(super) struct FieldPages {
    ntuple: Arc<Ntuple>,
    field: usize,
    /// The first row that is not in `cluster`.
    next_row: u64,
    cluster: Option<ClusterField>,
}

struct ClusterField {
    lists: Option<Lists>,
    /// `None` if the lengths of the lists are the values.
    values: Option<ColumnReader>,
    rows_left: u64,
}

enum Lists {
    Fixed(u32),
    /// The end of the last list, and those ends of its page that are not handed on yet.
    Ends(ColumnReader, u64, Vec<u64>),
}

/// One column within one cluster.
struct ColumnReader {
    source: Source,
    column: ColumnType,
    pages: VecDeque<PageEntry>,
    /// The elements of the first page that come before the start.
    to_skip: usize,
}

impl ColumnReader {
    fn new(ntuple: &Ntuple, cluster: &Cluster, representations: &[usize], mut first: u64) -> Result<Self> {
        let present =
            representations.iter().find_map(|&id| Some((ntuple.columns[id], cluster.columns.get(id)?.clone()?)));
        let Some((column, pages)) = present.filter(|_| !ntuple.columns[representations[0]].is_deferred) else {
            let problem =
                "it was added after the first entries were written; write the file again with hadd or Snapshot";
            return Err(ReadError::Unusable(problem.to_owned()));
        };
        let mut pages = VecDeque::from(pages);
        while let Some(page) = pages.pop_front_if(|page| u64::from(page.elements) <= first) {
            first -= u64::from(page.elements);
        }
        Ok(Self { source: ntuple.source.clone(), column, pages, to_skip: first as usize })
    }

    fn elements_left(&self) -> u64 {
        self.pages.iter().map(|page| u64::from(page.elements)).sum::<u64>().saturating_sub(self.to_skip as u64)
    }

    fn whole_page(&mut self) -> Result<Page> {
        let PageEntry { elements, has_checksum, seek, bytes } =
            self.pages.pop_front().ok_or_else(ReadError::ends_early)?;
        let (count, bits) = (elements as usize, usize::from(self.column.bits));
        let payload = Payload::new(&self.source, seek, bytes, (count * bits).div_ceil(8) as u64)?;
        let bytes = payload.whole_checked(PAGE_BYTES_MAX, has_checksum)?;
        let packed = || {
            (0..count).map(|index| index * bits).map(|bit| {
                let word = bytes[bit / 8..].iter().take(5).rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                (word >> (bit % 8) & ((1 << bits) - 1)) as u32
            })
        };
        let of_values = |column: Column| Ok(Page::of_column(&column));
        match self.column.elements {
            Elements::Bits => Page::of_bits(&bytes, 0, count),
            Elements::Numbers(stored, order) | Elements::Ends(stored, order) => Page::new(bytes, stored, order, count),
            Elements::Halves(order) => Ok(Page::new(bytes, Stored::U16, order, count)?.widen_halves()),
            Elements::Truncated => {
                of_values(Vec::from_iter(packed().map(|high| f32::from_bits(high << (32 - bits)))).into())
            }
            Elements::Quantised(low, high) => {
                let step = (high - low) / ((1u64 << bits) - 1) as f64;
                of_values(Vec::from_iter(packed().map(|steps| f64::from(steps) * step + low)).into())
            }
            Elements::Other => unreachable!("the field is numeric"),
        }
    }

    fn page(&mut self) -> Result<Page> {
        Ok(self.whole_page()?.skip(std::mem::take(&mut self.to_skip)))
    }

    fn ends(&mut self) -> Result<Vec<u64>> {
        let (page, mut ends, mut sum) = (self.whole_page()?, Vec::new(), 0u64);
        page.doubles(0..page.len(), &mut ends);
        let are_steps = matches!(self.column.elements, Elements::Ends(_, Order::Split));
        let ends = ends.into_iter().map(|stored| {
            sum = if are_steps { sum.saturating_add(stored as u64) } else { stored as u64 };
            sum
        });
        Ok(Vec::from_iter(ends).split_off(std::mem::take(&mut self.to_skip)))
    }
}

fn miscounted() -> ReadError {
    ReadError::damaged("its pages do not have as many values as its cluster needs")
}

impl ClusterField {
    fn new(ntuple: &Ntuple, cluster: &Cluster, field: usize, row: u64) -> Result<Self> {
        let (place, rows_left, row) = (&ntuple.places[field], cluster.rows.end - row, row - cluster.rows.start);
        let is_count = matches!(ntuple.columns[place.values[0]].elements, Elements::Ends(..));
        let ends = |columns: &[usize]| {
            let mut reader = ColumnReader::new(ntuple, cluster, columns, row.saturating_sub(1))?;
            if reader.elements_left() != rows_left + row.min(1) {
                return Err(miscounted());
            }
            let mut ends = reader.ends()?;
            let last = if row == 0 { 0 } else { ends.remove(0) };
            Ok((Some(Lists::Ends(reader, last, ends)), last))
        };
        let (lists, first) = match &place.list {
            Some(List::Ends(columns)) => ends(columns)?,
            &Some(List::Fixed(length)) => (Some(Lists::Fixed(length)), row.saturating_mul(length.into())),
            None if is_count => ends(&place.values)?,
            None => (None, row),
        };
        let values = (!is_count).then(|| ColumnReader::new(ntuple, cluster, &place.values, first)).transpose()?;
        let field = Self { rows_left: if lists.is_some() { rows_left } else { 0 }, lists, values };
        match (&field.lists, field.values.as_ref().map(ColumnReader::elements_left)) {
            (None, Some(left)) if left != rows_left => Err(miscounted()),
            (&Some(Lists::Fixed(length)), Some(left)) if left != rows_left.saturating_mul(length.into()) => {
                Err(miscounted())
            }
            _ => Ok(field),
        }
    }

    fn decode_lengths(&mut self, lengths: &mut VecDeque<u32>) -> Result<()> {
        let before = lengths.len();
        match self.lists.as_mut().expect("only lists have rows left") {
            Lists::Fixed(length) => {
                lengths.extend(std::iter::repeat_n(*length, self.rows_left.min(FIXED_LISTS) as usize))
            }
            Lists::Ends(reader, last, ends) => {
                let ends = if ends.is_empty() { reader.ends()? } else { std::mem::take(ends) };
                lengths_from_ends(ends, last, lengths)?;
            }
        }
        self.rows_left -= (lengths.len() - before) as u64;
        Ok(())
    }
}

impl Pages for FieldPages {
    fn decode(&mut self, want: Want, into: &mut Decoded) -> Result<()> {
        match &mut self.cluster {
            Some(ClusterField { values: Some(values), rows_left, .. })
                if !values.pages.is_empty() && (want == Want::Values || *rows_left == 0) =>
            {
                into.pages.push_back(values.page()?);
            }
            Some(counts @ ClusterField { values: None, rows_left: 1.., .. }) => {
                let mut lengths = VecDeque::new();
                counts.decode_lengths(&mut lengths)?;
                into.pages.push_back(Page::of_column(&Vec::from_iter(lengths.into_iter().map(i64::from)).into()));
            }
            Some(lists @ ClusterField { rows_left: 1.., .. }) => lists.decode_lengths(&mut into.lengths)?,
            _ => {
                let clusters = &self.ntuple.clusters;
                let cluster = clusters.get(clusters.partition_point(|cluster| cluster.rows.end <= self.next_row));
                let cluster = cluster.ok_or_else(ReadError::ends_early)?;
                self.cluster = Some(ClusterField::new(&self.ntuple, cluster, self.field, self.next_row)?);
                self.next_row = cluster.rows.end;
            }
        }
        Ok(())
    }
}

impl FieldPages {
    pub fn new(ntuple: Arc<Ntuple>, field: usize, row: u64) -> Self {
        Self { ntuple, field, next_row: row, cluster: None }
    }
}
