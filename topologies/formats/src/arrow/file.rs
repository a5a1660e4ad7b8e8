//! The schema and the batches of an Arrow file or a saved stream.

use std::sync::Arc;

use arrow_ipc::{CompressionType, Endianness, Message};

use super::pages::ColumnPages;
use super::schema::{Place, fields};
use crate::error::{Result, guarded};
use crate::paged::PagedCursor;
use crate::source::Source;
use crate::{Cursor, Layout, ReadError, Table};

const MAGIC: &[u8] = b"ARROW1";
const METADATA_BYTES_MAX: u64 = 64 << 20;
const BATCH_ROWS_MAX: i64 = 1 << 32;
/// A batch that is not compressed can be entered anywhere. This spaces the offers.
const ENTRY_ROWS: usize = 1 << 14;

pub(crate) struct ArrowFile {
    pub(super) source: Source,
    pub(super) layout: Layout,
    pub(super) places: Vec<Place>,
    /// The first row of each batch that has rows, and where its message is.
    pub(super) batches: Vec<(u64, u64)>,
}

/// A message's metadata, and where its body starts.
pub(super) struct Header {
    bytes: Vec<u8>,
    pub body: u64,
}

pub(super) fn garbled() -> ReadError {
    ReadError::damaged("its metadata is garbled")
}

pub(super) fn goes_on() -> ReadError {
    ReadError::Unusable("it goes on after the end of its stream; write one stream, or save each as a file".to_owned())
}

fn metadata(source: &Source, offset: u64, length: u32) -> Result<Vec<u8>> {
    if u64::from(length) > METADATA_BYTES_MAX { Err(garbled()) } else { source.read(offset, length.into()) }
}

impl Header {
    /// `None` at the mark that ends a stream.
    pub fn read(source: &Source, offset: u64) -> Result<Option<Self>> {
        let words: [u32; 2] = bytemuck::pod_read_unaligned(&source.read(offset, 8)?);
        let (start, length) = if words[0] == u32::MAX { (offset + 8, words[1]) } else { (offset + 4, words[0]) };
        let header = || Ok(Self { bytes: metadata(source, start, length)?, body: start + u64::from(length) });
        (length > 0).then(header).transpose()
    }

    pub fn message(&self) -> Result<Message<'_>> {
        arrow_ipc::root_as_message(&self.bytes).map_err(|_| garbled())
    }
}

impl ArrowFile {
    pub fn open(source: Source) -> Result<Self> {
        let layout = Layout { compression: "none".to_owned(), bytes: source.size(), ..Layout::default() };
        let mut file = Self { source, layout, places: Vec::new(), batches: Vec::new() };
        if file.source.read_up_to(0, MAGIC.len() as u64)? == MAGIC {
            file.read_footer()?
        } else {
            file.read_stream()?
        }
        Ok(file)
    }

    fn read_footer(&mut self) -> Result<()> {
        let size = self.source.size();
        let tail = self.source.read_up_to(size.saturating_sub(10), 10)?;
        let Some((&length, MAGIC)) = tail.split_first_chunk().filter(|_| size > 20) else {
            return Err(ReadError::damaged(format!("it ends at byte {size} without a footer, as if truncated")));
        };
        let length = u32::from_le_bytes(length);
        let bytes = metadata(&self.source, (size - 10).checked_sub(length.into()).ok_or_else(garbled)?, length)?;
        let footer = arrow_ipc::root_as_footer(&bytes).map_err(|_| garbled())?;
        self.set_schema("Arrow IPC file", footer.schema())?;
        let notes = footer.custom_metadata().into_iter().flatten();
        self.layout.metadata.extend(notes.filter_map(|note| Some((note.key()?.to_owned(), note.value()?.to_owned()))));
        footer.recordBatches().into_iter().flatten().try_for_each(|block| {
            let header = Header::read(&self.source, block.offset() as u64)?.ok_or_else(garbled)?;
            self.add_batch(block.offset() as u64, header.message()?.header_as_record_batch().ok_or_else(garbled)?)
        })
    }

    fn read_stream(&mut self) -> Result<()> {
        let mut offset = 0;
        // The format lets a stream end without its mark.
        while offset < self.source.size()
            && let Some(header) = Header::read(&self.source, offset)?
        {
            let message = header.message()?;
            if offset == 0 {
                self.set_schema("Arrow IPC stream", message.header_as_schema())?;
            } else if let Some(batch) = message.header_as_record_batch() {
                self.add_batch(offset, batch)?;
            }
            offset = self.source.range(header.body, message.bodyLength() as u64)?.end;
        }
        if self.source.size() > offset + 8 { Err(goes_on()) } else { Ok(()) }
    }

    fn set_schema(&mut self, format: &str, schema: Option<arrow_ipc::Schema>) -> Result<()> {
        let schema = schema.ok_or_else(garbled)?;
        if schema.endianness() != Endianness::Little {
            return Err(ReadError::Unusable("its numbers are big-endian; write it on another machine".to_owned()));
        }
        let schema = guarded(|| Ok(arrow_ipc::convert::fb_to_schema(schema))).map_err(|_| {
            ReadError::damaged("its schema is garbled, or has a type beyond Arrow's standard, such as Polars' Int128")
        })?;
        (self.layout.fields, self.places) = fields(&schema).into_iter().unzip();
        (self.layout.format, self.layout.metadata) = (format.to_owned(), schema.metadata.into_iter().collect());
        Ok(())
    }

    fn add_batch(&mut self, offset: u64, batch: arrow_ipc::RecordBatch) -> Result<()> {
        if !(0..BATCH_ROWS_MAX).contains(&batch.length()) {
            return Err(garbled());
        }
        if let Some(compression) = batch.compression() {
            self.layout.compression = if compression.codec() == CompressionType::ZSTD { "zstd" } else { "lz4" }.into();
        }
        self.batches.extend((batch.length() > 0).then_some((self.layout.rows, offset)));
        self.layout.rows += batch.length() as u64;
        self.layout.stripes += 1;
        Ok(())
    }
}

impl Table for ArrowFile {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn seek_points(&self) -> Vec<u64> {
        let mut points = Vec::from_iter(self.batches.iter().map(|&(row, _)| row));
        if self.layout.compression == "none" {
            // A row takes at least a bit, so a damaged count cannot make many of these.
            points.extend((0..self.layout.rows.min(8 * self.layout.bytes)).step_by(ENTRY_ROWS));
            points.sort_unstable();
            points.dedup();
        }
        points.retain(|row| (1..self.layout.rows).contains(row));
        points
    }

    fn cursors(self: Arc<Self>, fields: &[usize], row: u64) -> Result<Vec<Box<dyn Cursor>>> {
        let cursor = |&number: &usize| {
            let field = &self.layout.fields[number];
            field
                .check_numeric()
                .map(|()| PagedCursor::boxed(ColumnPages::new(self.clone(), number, row), field, row, 0))
        };
        fields.iter().map(cursor).collect()
    }
}
