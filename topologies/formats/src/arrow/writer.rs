//! Writes tables as Arrow IPC files.

use std::fs::File;
use std::io::{self, BufWriter};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int8Array, Int32Array, Int64Array, ListArray, RecordBatch};
use arrow_buffer::OffsetBuffer;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use arrow_schema::{ArrowError, Field};
use gale_engine::Column;

use crate::write::{Group, GroupWriter, items, lengths};
use crate::{Compression, Notes, Schema};

pub(crate) struct ArrowWriter(FileWriter<BufWriter<File>>);

/// Keeps the system's own error, which says why a write failed.
fn io_error(error: ArrowError) -> io::Error {
    if let ArrowError::IoError(_, system) = error { system } else { io::Error::other(error) }
}

fn array(parts: &[Column]) -> ArrayRef {
    let values: ArrayRef = match Column::concat(&Vec::from_iter(parts.iter().map(items).cloned())) {
        Column::I8(values) => Arc::new(Int8Array::new(values, None)),
        Column::I32(values) => Arc::new(Int32Array::new(values, None)),
        Column::I64(values) => Arc::new(Int64Array::new(values, None)),
        Column::F32(values) => Arc::new(Float32Array::new(values, None)),
        Column::F64(values) => Arc::new(Float64Array::new(values, None)),
        _ => unreachable!("the parts are plain"),
    };
    if parts[0].as_list().is_none() {
        return values;
    }
    let (item, lengths) =
        (Field::new_list_field(values.data_type().clone(), false), lengths(parts).map(|length| length as usize));
    Arc::new(ListArray::new(item.into(), OffsetBuffer::from_lengths(lengths), values, None))
}

impl ArrowWriter {
    pub fn new(file: File, table: &Schema, compression: Compression) -> io::Result<Self> {
        let codec = match compression {
            Compression::Zstd => Some(CompressionType::ZSTD),
            Compression::Lz4 => Some(CompressionType::LZ4_FRAME),
            _ => None,
        };
        let field = |(name, example): &(String, Column)| {
            Field::new(name, array(&[example.take(&[])]).data_type().clone(), false)
        };
        let schema = arrow_schema::Schema::new(Vec::from_iter(table.fields.iter().map(field)));
        let options = IpcWriteOptions::default().try_with_compression(codec);
        options
            .and_then(|options| FileWriter::try_new_with_options(BufWriter::new(file), &schema, options))
            .map(Self)
            .map_err(io_error)
    }
}

impl GroupWriter for ArrowWriter {
    fn write(&mut self, _: usize, group: &Group) -> io::Result<()> {
        let batch =
            RecordBatch::try_new(self.0.schema().clone(), group.columns.iter().map(|parts| array(parts)).collect());
        batch.and_then(|batch| self.0.write(&batch)).map_err(io_error)
    }

    fn finish(mut self: Box<Self>, notes: &[Notes]) -> io::Result<()> {
        notes[0].iter().for_each(|(name, text)| self.0.write_metadata(name, text));
        self.0.finish().map_err(io_error)
    }
}
