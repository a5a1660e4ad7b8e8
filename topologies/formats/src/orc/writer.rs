//! Writes ORC through orc-rust.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int8Array, Int32Array, Int64Array, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use gale_engine::Column;
use orc_rust::compression::CompressionType;
use orc_rust::proto::{CompressionKind, Footer, UserMetadataItem};
use orc_rust::{ArrowWriter, ArrowWriterBuilder};
use prost::Message;

use super::file::read_postscript;
use crate::{Compression, TableWriter};

/// These files have no row index, so a stripe is the unit of parallel reading. It is also held in memory.
const STRIPE_BYTES: usize = 4 << 20;
const BLOCK_BYTES: usize = 64 << 10;

/// Writes an ORC file.
pub struct OrcWriter {
    writer: ArrowWriter<File>,
    file: File,
    schema: SchemaRef,
    metadata: BTreeMap<String, String>,
    stripe_rows: usize,
    rows_in_stripe: usize,
}

fn array(column: &Column) -> ArrayRef {
    match column {
        Column::I8(values) => Arc::new(Int8Array::new(values.clone(), None)),
        Column::I32(values) => Arc::new(Int32Array::new(values.clone(), None)),
        Column::I64(values) => Arc::new(Int64Array::new(values.clone(), None)),
        Column::F32(values) => Arc::new(Float32Array::new(values.clone(), None)),
        Column::F64(values) => Arc::new(Float64Array::new(values.clone(), None)),
        _ => panic!("only plain columns of numbers are written"),
    }
}

/// Keeps the system's own words, such as that the disk is full.
fn io_error(error: impl Error) -> io::Error {
    match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
        Some(source) => io::Error::new(source.kind(), source.to_string()),
        None => io::Error::other(error.to_string()),
    }
}

impl OrcWriter {
    /// Starts an empty `file`, which is open for reading too. Each field is a name and a column of its type.
    pub fn new(
        file: File,
        fields: &[(String, Column)],
        compression: Compression,
        metadata: BTreeMap<String, String>,
    ) -> io::Result<Self> {
        let fields = fields.iter().map(|(name, example)| Field::new(name, array(example).data_type().clone(), false));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let row_bytes: usize = schema.fields().iter().filter_map(|field| field.data_type().primitive_width()).sum();
        let builder = ArrowWriterBuilder::new(file.try_clone()?, schema.clone());
        let builder = builder.with_stripe_byte_size(usize::MAX).with_batch_size(usize::MAX);
        let codec = match compression {
            Compression::None => None,
            Compression::Zlib => Some(CompressionType::Zlib),
            Compression::Zstd => Some(CompressionType::Zstd),
            Compression::Snappy => Some(CompressionType::Snappy),
            Compression::Lz4 => Some(CompressionType::Lz4),
        };
        let builder = match codec {
            Some(codec) => builder.with_compression(codec).with_compression_block_size(BLOCK_BYTES),
            None => builder,
        };
        let (writer, stripe_rows) = (builder.try_build().map_err(io_error)?, STRIPE_BYTES.div_ceil(row_bytes.max(1)));
        Ok(Self { writer, file, schema, metadata, stripe_rows, rows_in_stripe: 0 })
    }
}

impl TableWriter for OrcWriter {
    fn write(&mut self, columns: &[Column]) -> io::Result<()> {
        let mut batch =
            RecordBatch::try_new(self.schema.clone(), columns.iter().map(array).collect()).map_err(io_error)?;
        while batch.num_rows() > 0 {
            let rows = batch.num_rows().min(self.stripe_rows - self.rows_in_stripe);
            self.writer.write(&batch.slice(0, rows)).map_err(io_error)?;
            self.rows_in_stripe = (self.rows_in_stripe + rows) % self.stripe_rows;
            if self.rows_in_stripe == 0 {
                self.writer.flush_stripe().map_err(io_error)?;
            }
            batch = batch.slice(rows, batch.num_rows() - rows);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.writer.close().map_err(io_error)?;
        append_metadata(&self.file, self.metadata)
    }
}

/// orc-rust writes no user metadata. Protocol buffers merge when they are joined, so a second footer that holds only
/// the metadata is added to the end of the first.
fn append_metadata(file: &File, metadata: BTreeMap<String, String>) -> io::Result<()> {
    let (mut postscript, footer_end) = read_postscript(file, file.metadata()?.len()).map_err(io::Error::other)?;
    let items =
        metadata.into_iter().map(|(name, value)| UserMetadataItem { name: Some(name), value: Some(value.into()) });
    let (addition, mut tail) = (Footer { metadata: items.collect(), ..Footer::default() }.encode_to_vec(), Vec::new());
    for block in addition.chunks(BLOCK_BYTES) {
        if postscript.compression() != CompressionKind::None {
            // The header of a block that is stored as it is.
            tail.extend(&((block.len() as u32) << 1 | 1).to_le_bytes()[..3]);
        }
        tail.extend(block);
    }
    postscript.footer_length = Some(postscript.footer_length() + tail.len() as u64);
    tail.extend(postscript.encode_to_vec());
    tail.push(postscript.encoded_len() as u8);
    file.write_all_at(&tail, footer_end)
}
