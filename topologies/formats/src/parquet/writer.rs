//! Writes tables as Parquet.

use std::fs::File;
use std::io;
use std::sync::Arc;

use gale_engine::Column;
use parquet::basic::{self, ConvertedType, Repetition};
use parquet::data_type::{DoubleType, FloatType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use crate::write::{Group, GroupWriter, items, lengths};
use crate::{Compression, Notes, Schema};

pub(crate) struct ParquetWriter(SerializedFileWriter<File>);

/// Keeps the system's own error, which says why a write failed.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |system| *system),
        other => io::Error::other(other),
    }
}

fn field_type(name: &str, example: &Column) -> Result<Type> {
    let (physical, converted) = match example {
        Column::I8(_) => (basic::Type::INT32, ConvertedType::INT_8),
        Column::I32(_) => (basic::Type::INT32, ConvertedType::NONE),
        Column::I64(_) => (basic::Type::INT64, ConvertedType::NONE),
        Column::F32(_) => (basic::Type::FLOAT, ConvertedType::NONE),
        Column::F64(_) => (basic::Type::DOUBLE, ConvertedType::NONE),
        list => {
            let element = vec![field_type("element", items(list))?.into()];
            let repeated = Type::group_type_builder("list").with_repetition(Repetition::REPEATED).with_fields(element);
            let list = Type::group_type_builder(name).with_converted_type(ConvertedType::LIST);
            return list.with_repetition(Repetition::REQUIRED).with_fields(vec![repeated.build()?.into()]).build();
        }
    };
    Type::primitive_type_builder(name, physical)
        .with_converted_type(converted)
        .with_repetition(Repetition::REQUIRED)
        .build()
}

fn write_column(writer: &mut SerializedColumnWriter, parts: &[Column]) -> Result<usize> {
    let (mut definitions, mut repetitions) = (Vec::new(), Vec::new());
    for length in lengths(parts).map(|length| length as usize) {
        definitions.resize(definitions.len() + length.max(1), i16::from(length > 0));
        repetitions.push(0);
        repetitions.resize(definitions.len(), 1);
    }
    let [definitions, repetitions] =
        [&definitions, &repetitions].map(|levels| Some(&levels[..]).filter(|l| !l.is_empty()));
    // The library cuts pages by the calls that it gets, so it gets one.
    match Column::concat(&Vec::from_iter(parts.iter().map(items).cloned())) {
        Column::I8(values) => {
            let values = Vec::from_iter(values.iter().map(|&value| i32::from(value)));
            writer.typed::<Int32Type>().write_batch(&values, definitions, repetitions)
        }
        Column::I32(values) => writer.typed::<Int32Type>().write_batch(&values, definitions, repetitions),
        Column::I64(values) => writer.typed::<Int64Type>().write_batch(&values, definitions, repetitions),
        Column::F32(values) => writer.typed::<FloatType>().write_batch(&values, definitions, repetitions),
        Column::F64(values) => writer.typed::<DoubleType>().write_batch(&values, definitions, repetitions),
        _ => unreachable!("the parts are plain"),
    }
}

impl ParquetWriter {
    pub fn new(file: File, table: &Schema, compression: Compression) -> io::Result<Self> {
        let codec = match compression {
            Compression::None => basic::Compression::UNCOMPRESSED,
            Compression::Zlib => basic::Compression::GZIP(Default::default()),
            Compression::Zstd => basic::Compression::ZSTD(Default::default()),
            Compression::Snappy => basic::Compression::SNAPPY,
            Compression::Lz4 => basic::Compression::LZ4_RAW,
        };
        let mut properties = WriterProperties::builder()
            .set_compression(codec)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true);
        // Measured numbers do not repeat, and their ranges let no row group be skipped. Keys and ids do.
        for (name, _) in
            table.fields.iter().filter(|(_, column)| matches!(column, Column::I8(_) | Column::I32(_) | Column::I64(_)))
        {
            properties = properties.set_column_statistics_enabled(vec![name.clone()].into(), EnabledStatistics::Chunk);
        }
        let create = || {
            let fields = table.fields.iter().map(|(name, example)| field_type(name, example).map(Arc::new));
            let schema = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?).build()?;
            SerializedFileWriter::new(file, schema.into(), properties.build().into())
        };
        create().map(Self).map_err(io_error)
    }
}

impl GroupWriter for ParquetWriter {
    fn write(&mut self, _: usize, group: &Group) -> io::Result<()> {
        let mut write = || {
            let mut row_group = self.0.next_row_group()?;
            for parts in &group.columns {
                let mut column = row_group.next_column()?.expect("there is a column for each field");
                write_column(&mut column, parts)?;
                column.close()?;
            }
            row_group.close().map(drop)
        };
        write().map_err(io_error)
    }

    fn finish(mut self: Box<Self>, notes: &[Notes]) -> io::Result<()> {
        notes[0]
            .iter()
            .for_each(|(name, text)| self.0.append_key_value_metadata(KeyValue::new(name.clone(), text.clone())));
        self.0.close().map(drop).map_err(io_error)
    }
}
