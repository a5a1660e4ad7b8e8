//! One branch's baskets, as pages.

use std::sync::Arc;

use super::Tree;
use super::branch::{Basket, Shape};
use crate::ReadError;
use crate::error::Result;
use crate::page::{Order, Page, Stored};
use crate::paged::{Decoded, Pages, Want};
use crate::root::buffer::{Buffer, garbled};
use crate::root::directory::Key;
use crate::root::payload::Payload;

/// Enough for a basket's key, unless its names are long.
const KEY_BYTES: u64 = 512;
/// A vector's entry starts with its length in bytes, a version, and its number of items.
const VECTOR_HEADER: u64 = 10;
/// Lengths are handed on, and vectors gathered, for this many entries at a time.
const ENTRIES: usize = 512;

pub(super) struct BranchPages {
    tree: Arc<Tree>,
    branch: usize,
    /// The first row that is not in `basket`.
    next_row: u64,
    basket: Option<OpenBasket>,
}

struct OpenBasket {
    payload: Payload,
    stored: Stored,
    shape: Shape,
    entries: usize,
    /// Where each entry starts and the last one ends, if they differ in length.
    offsets: Vec<u32>,
    /// The next entry whose length is to be handed on.
    next_length: usize,
    /// The next byte to be handed on, and for vectors its entry.
    next_byte: u64,
    next_vector: usize,
}

/// What follows the key of a basket.
struct Header {
    key: Key,
    entries: usize,
    /// The bytes of all entries.
    data_bytes: u32,
    flag: u8,
}

impl Header {
    fn read(buffer: &mut Buffer) -> Result<Self> {
        let (key, _version, _size) = (Key::read(buffer)?, buffer.u16()?, buffer.u32()?);
        if buffer.i32()? < 0 {
            buffer.u8()?;
        }
        let (entries, last, flag) = (buffer.u32()? as usize, buffer.u32()?, buffer.u8()?);
        Ok(Self { data_bytes: last.checked_sub(key.length.into()).ok_or_else(garbled)?, key, entries, flag })
    }
}

/// A basket's header, its bytes, and its table of offsets if it has one.
fn load(tree: &Tree, basket: Basket) -> Result<(Header, Payload, Vec<u8>)> {
    match basket {
        Basket::Own(seek, size) => {
            let mut bytes = tree.source.read_up_to(seek, KEY_BYTES.min(size.into()))?;
            let length = Buffer::new(bytes.get(14..).unwrap_or_default(), 0).u16()?;
            if usize::from(length) > bytes.len() {
                bytes = tree.source.read(seek, length.into())?;
            }
            let header = Header::read(&mut Buffer::new(&bytes, 0))?;
            let mut payload = header.key.payload(&tree.source, seek)?;
            let table = u64::from(header.data_bytes) + 4;
            let table = table..(table + 4 * header.entries as u64).min(payload.len()).max(table);
            let table = payload.read(table)?.to_vec();
            Ok((header, payload, table))
        }
        Basket::Embedded(at) => {
            let bytes = &mut Buffer::new(&tree.object[at..], 0);
            let header = Header::read(bytes)?;
            let has_table = header.flag < 80 && header.flag % 10 != 2 && header.entries > 0;
            let mut array = || bytes.u32().and_then(|count| bytes.take(4 * count as usize));
            let table = if has_table { array()?.to_vec() } else { Vec::new() };
            if has_table && header.flag > 40 {
                array()?;
            }
            bytes.take(header.key.length.into())?;
            let payload = Payload::of_bytes(bytes.take(header.data_bytes as usize)?.to_vec());
            Ok((header, payload, table))
        }
    }
}

impl OpenBasket {
    /// Starts at entry `first` of the basket.
    fn new(
        (header, payload, table): (Header, Payload, Vec<u8>),
        (stored, shape): (Stored, Shape),
        first: usize,
    ) -> Result<Self> {
        let Header { key, entries, data_bytes, .. } = header;
        let mut basket = Self {
            payload,
            stored,
            shape,
            entries,
            offsets: Vec::new(),
            next_length: first,
            next_byte: 0,
            next_vector: first,
        };
        if matches!(shape, Shape::Counted | Shape::Vector) {
            if table.is_empty() {
                let way_out = "write the tree without the feature kGenerateOffsetMap";
                return Err(ReadError::Unusable(format!(
                    "its baskets do not say where their entries start; {way_out}"
                )));
            }
            let starts =
                table.as_chunks().0.iter().map(|&start| u32::from_be_bytes(start).wrapping_sub(key.length.into()));
            basket.offsets = starts.take(entries).chain([data_bytes]).collect();
            let header = if shape == Shape::Vector { VECTOR_HEADER as u32 } else { 0 };
            let is_whole = |pair: &[u32]| {
                pair[1]
                    .checked_sub(pair[0])
                    .and_then(|bytes| bytes.checked_sub(header))
                    .is_some_and(|bytes| bytes & (stored.width() as u32 - 1) == 0)
            };
            if basket.offsets.len() != entries + 1 || basket.offsets[0] != 0 || !basket.offsets.windows(2).all(is_whole)
            {
                return Err(ReadError::damaged("the offsets of its entries are garbled"));
            }
        }
        if basket.start(entries) != u64::from(data_bytes) {
            return Err(ReadError::damaged("a basket's size does not fit its entries"));
        }
        basket.next_byte = basket.start(first);
        Ok(basket)
    }

    fn start(&self, entry: usize) -> u64 {
        match self.shape {
            Shape::Single => (entry * self.stored.width()) as u64,
            Shape::Fixed(length) => ((entry * self.stored.width()) as u64).saturating_mul(length.into()),
            Shape::Counted | Shape::Vector => self.offsets[entry].into(),
        }
    }

    fn length(&self, entry: usize) -> u32 {
        let header = if self.shape == Shape::Vector { VECTOR_HEADER } else { 0 };
        ((self.start(entry + 1) - self.start(entry) - header) >> self.stored.width().trailing_zeros()) as u32
    }

    /// Returns false, having done nothing, if the basket is used up.
    fn decode(&mut self, want: Want, into: &mut Decoded) -> Result<bool> {
        let has_values = self.next_byte < self.start(self.entries);
        if self.shape != Shape::Single && self.next_length < self.entries && (want == Want::Lengths || !has_values) {
            let some = self.next_length..self.entries.min(self.next_length + ENTRIES);
            self.next_length = some.end;
            into.lengths.extend(some.map(|entry| self.length(entry)));
        } else if has_values {
            let bytes = if self.shape == Shape::Vector { self.vectors()? } else { self.plain_values()? };
            let count = bytes.len() / self.stored.width();
            into.pages.push_back(Page::new(bytes, self.stored, Order::Big, count)?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Those up to the end of a block, or the one that spans two.
    fn plain_values(&mut self) -> Result<arrow_buffer::Buffer> {
        let (start, width) = (self.next_byte, self.stored.width() as u64);
        let in_block = (self.payload.rest_of_block(start)?.len() as u64).min(self.start(self.entries) - start);
        self.next_byte += (in_block / width).max(1) * width;
        self.payload.read(start..self.next_byte)
    }

    fn vectors(&mut self) -> Result<arrow_buffer::Buffer> {
        let some = self.next_vector..self.entries.min(self.next_vector + ENTRIES);
        let bytes = self.payload.read(self.next_byte..self.start(some.end))?;
        let (mut entries, mut items) = (Buffer::new(&bytes, 0), Vec::with_capacity(bytes.len()));
        (self.next_vector, self.next_byte) = (some.end, self.start(some.end));
        for length in some.map(|entry| self.length(entry)) {
            if entries.take(6).and_then(|_| entries.u32())? != length {
                return Err(ReadError::damaged("the length of a vector does not fit its bytes"));
            }
            items.extend_from_slice(entries.take(length as usize * self.stored.width())?);
        }
        Ok(items.into())
    }
}

impl BranchPages {
    pub fn new(tree: Arc<Tree>, branch: usize, row: u64) -> Self {
        Self { tree, branch, next_row: row, basket: None }
    }

    fn open_basket(&mut self) -> Result<()> {
        self.basket = None;
        let branch = &self.tree.branches[self.branch];
        let next = branch.starts.partition_point(|&start| start <= self.next_row);
        if next == 0 || self.next_row >= branch.entries {
            return Err(ReadError::ends_early());
        }
        let (start, end) = (branch.starts[next - 1], *branch.starts.get(next).unwrap_or(&branch.entries));
        let loaded = load(&self.tree, branch.baskets[next - 1])?;
        if loaded.0.entries as u64 != end - start {
            return Err(ReadError::damaged(format!(
                "a basket has {} entries in place of {}",
                loaded.0.entries,
                end - start
            )));
        }
        let values = branch.values.expect("the field is numeric");
        self.basket = Some(OpenBasket::new(loaded, values, (self.next_row - start) as usize)?);
        self.next_row = end;
        Ok(())
    }
}

impl Pages for BranchPages {
    fn decode(&mut self, want: Want, into: &mut Decoded) -> Result<()> {
        let has_decoded = self.basket.as_mut().map_or(Ok(false), |basket| basket.decode(want, into))?;
        if has_decoded { Ok(()) } else { self.open_basket() }
    }
}
