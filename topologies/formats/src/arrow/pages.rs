//! One column's buffers through all the batches of a file.

use std::io::{self, Read};
use std::sync::Arc;

use arrow_ipc::{CompressionType, RecordBatch};

use super::file::{ArrowFile, Header, garbled};
use super::schema::{ListKind, Place, Slot};
use crate::ReadError;
use crate::error::Result;
use crate::page::{Order, Page, Stored, unpack_bits};
use crate::paged::{Decoded, Pages, Want, lengths_from_ends};
use crate::source::Source;

/// This many values pass through the cache at a time.
const VALUES: u64 = 1 << 14;
const LISTS: u64 = 1 << 10;

type Bytes = Box<dyn Read + Send>;

pub(super) struct ColumnPages {
    file: Arc<ArrowFile>,
    field: usize,
    /// The first row that is not in `batch`.
    next_row: u64,
    batch: Option<BatchColumn>,
}

struct BatchColumn {
    list: Option<Lists>,
    values: Values,
    rows_left: u64,
    /// The values of the rows before those that are not decoded yet.
    values_due: u64,
}

enum Lists {
    Fixed(u32),
    Offsets { bytes: Bytes, width: usize, last: u64, present: Option<Bits> },
}

struct Values {
    data: Data,
    present: Option<Bits>,
    left: u64,
}

enum Data {
    Bits(Bits),
    Numbers(Bytes),
}

/// A bitmap, and the bits of its last byte that are not used yet.
struct Bits(Bytes, Vec<u8>);

fn take(bytes: &mut Bytes, count: usize) -> Result<Vec<u8>> {
    let mut taken = vec![0; count];
    bytes.read_exact(&mut taken).map(|()| taken).map_err(ReadError::from_decoder)
}

impl Bits {
    fn take(&mut self, count: usize) -> Result<Vec<u8>> {
        let more = take(&mut self.0, count.saturating_sub(self.1.len()).div_ceil(8))?;
        self.1.extend(unpack_bits(&more, 0, 8 * more.len())?);
        let rest = self.1.split_off(count);
        Ok(std::mem::replace(&mut self.1, rest))
    }
}

struct Body<'a> {
    source: &'a Source,
    start: u64,
    batch: RecordBatch<'a>,
}

impl Body<'_> {
    /// An array's length, and whether it has nulls.
    fn node(&self, slot: Slot) -> Result<(u64, bool)> {
        let nodes = self.batch.nodes().filter(|nodes| slot.node < nodes.len()).ok_or_else(garbled)?;
        let node = nodes.get(slot.node);
        Ok((u64::try_from(node.length()).map_err(|_| garbled())?, node.null_count() > 0))
    }

    /// Buffer number `which` of an array, after `skip` bytes.
    fn buffer(&self, slot: Slot, which: usize, skip: u64) -> Result<Bytes> {
        let extra = self.batch.variadicBufferCounts().into_iter().flatten().take(slot.views);
        let index = extra.fold(slot.buffer + which, |index, count| index.saturating_add(count as usize));
        let buffer = self.batch.buffers().filter(|buffers| index < buffers.len()).ok_or_else(garbled)?.get(index);
        let mut range = self.source.range(self.start.saturating_add(buffer.offset() as u64), buffer.length() as u64)?;
        let mut codec = self.batch.compression().map(|compression| compression.codec()).filter(|_| !range.is_empty());
        if codec.is_some() {
            // A length of -1 says that this buffer was not worth compressing.
            let length: i64 = bytemuck::pod_read_unaligned(&self.source.read(range.start, 8)?);
            (codec, range.start) = (codec.filter(|_| length != -1), range.start + 8);
        }
        let mut bytes: Bytes = match codec {
            None => return Ok(Box::new(self.source.section(range.start.saturating_add(skip)..range.end))),
            Some(CompressionType::ZSTD) => Box::new(zstd::Decoder::new(self.source.section(range))?),
            Some(_) => Box::new(lz4_flex::frame::FrameDecoder::new(self.source.section(range))),
        };
        io::copy(&mut bytes.by_ref().take(skip), &mut io::sink()).map_err(ReadError::from_decoder)?;
        Ok(bytes)
    }

    fn bits(&self, slot: Slot, which: usize, skip: u64) -> Result<Bits> {
        let mut bits = Bits(self.buffer(slot, which, skip / 8)?, Vec::new());
        bits.take(skip as usize % 8).map(|_| bits)
    }

    fn present(&self, slot: Slot, skip: u64) -> Result<Option<Bits>> {
        self.node(slot)?.1.then(|| self.bits(slot, 0, skip)).transpose()
    }

    /// The column at `place`, from `row` of the batch on.
    fn column(&self, place: &Place, row: u64) -> Result<BatchColumn> {
        for &slot in place
            .structs
            .iter()
            .chain(place.list.iter().filter(|list| matches!(list.1, ListKind::Fixed(_))).map(|list| &list.0))
        {
            if self.node(slot)?.1 {
                return Err(null_with_items());
            }
        }
        let (list, first) = match place.list {
            None => (None, row),
            Some((_, ListKind::Fixed(length))) => (Some(Lists::Fixed(length)), row * u64::from(length)),
            Some((slot, ListKind::Offsets(stored))) => {
                let width = stored.width();
                let mut bytes = self.buffer(slot, 1, row * width as u64)?;
                let last = offsets(&take(&mut bytes, width)?, width).sum();
                (Some(Lists::Offsets { bytes, width, last, present: self.present(slot, row)? }), last)
            }
        };
        let (slot, rows_left) = (place.values, self.batch.length() as u64 - row);
        let left = self.node(slot)?.0.checked_sub(first).ok_or_else(garbled)?;
        let data = match stored(place) {
            Stored::Flag => Data::Bits(self.bits(slot, 1, first)?),
            stored => Data::Numbers(self.buffer(slot, 1, first.saturating_mul(stored.width() as u64))?),
        };
        Ok(BatchColumn {
            list,
            values: Values { data, present: self.present(slot, first)?, left },
            rows_left,
            values_due: 0,
        })
    }
}

fn null_with_items() -> ReadError {
    ReadError::Unusable("it is in a struct or a list that is null but has items; fill in or drop those rows".to_owned())
}

fn stored(place: &Place) -> Stored {
    if place.is_half { Stored::U16 } else { place.stored.expect("the field is numeric") }
}

fn offsets(bytes: &[u8], width: usize) -> impl Iterator<Item = u64> {
    bytes.chunks_exact(width).map(|offset| offset.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

impl BatchColumn {
    fn decode_rows(&mut self, into: &mut Decoded) -> Result<()> {
        let rows = if self.list.is_some() { self.rows_left.min(LISTS) } else { self.rows_left };
        self.rows_left -= rows;
        self.values_due += match &mut self.list {
            None => rows,
            Some(Lists::Fixed(length)) => {
                into.lengths.extend(std::iter::repeat_n(*length, rows as usize));
                rows * u64::from(*length)
            }
            Some(Lists::Offsets { bytes, width, last, present }) => {
                let (first, rows) = (*last, rows as usize);
                lengths_from_ends(offsets(&take(bytes, rows * *width)?, *width), last, &mut into.lengths)?;
                let present = present.as_mut().map(|bits| bits.take(rows)).transpose()?.unwrap_or_default();
                if present
                    .iter()
                    .rev()
                    .zip(into.lengths.iter().rev())
                    .any(|(&present, &length)| present == 0 && length > 0)
                {
                    return Err(null_with_items());
                }
                *last - first
            }
        };
        if self.values_due > self.values.left { Err(garbled()) } else { Ok(()) }
    }

    fn decode_values(&mut self, place: &Place) -> Result<Page> {
        let (count, stored, values) = (self.values_due.min(VALUES) as usize, stored(place), &mut self.values);
        (self.values_due, values.left) = (self.values_due - count as u64, values.left - count as u64);
        let bytes = match &mut values.data {
            Data::Bits(bits) => bits.take(count)?,
            Data::Numbers(bytes) => take(bytes, count * stored.width())?,
        };
        let page = Page::new(bytes, stored, Order::Little, count)?;
        let page = if place.is_half { page.widen_halves() } else { page };
        Ok(if let Some(present) = &mut values.present { page.with_nulls(present.take(count)?) } else { page })
    }
}

impl ColumnPages {
    pub fn new(file: Arc<ArrowFile>, field: usize, row: u64) -> Self {
        Self { file, field, next_row: row, batch: None }
    }

    fn open_batch(&mut self) -> Result<()> {
        let number = self.file.batches.partition_point(|&(row, _)| row <= self.next_row).checked_sub(1);
        let (first_row, offset) = self.file.batches[number.ok_or_else(ReadError::ends_early)?];
        let header = Header::read(&self.file.source, offset)?.ok_or_else(garbled)?;
        let batch = header.message()?.header_as_record_batch().ok_or_else(garbled)?;
        let (row, rows) = (self.next_row - first_row, batch.length() as u64);
        if row >= rows {
            return Err(ReadError::ends_early());
        }
        let body = Body { source: &self.file.source, start: header.body, batch };
        self.batch = Some(body.column(&self.file.places[self.field], row)?);
        self.next_row = first_row + rows;
        Ok(())
    }
}

impl Pages for ColumnPages {
    fn decode(&mut self, want: Want, into: &mut Decoded) -> Result<()> {
        match &mut self.batch {
            Some(batch) if batch.values_due > 0 && (want == Want::Values || batch.rows_left == 0) => {
                into.pages.push_back(batch.decode_values(&self.file.places[self.field])?);
                Ok(())
            }
            Some(batch) if batch.rows_left > 0 => batch.decode_rows(into),
            _ => self.open_batch(),
        }
    }
}
