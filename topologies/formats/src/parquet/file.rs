//! A Parquet file's schema and row groups.

use std::io::{self, BufReader};
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescriptor;
use prost::bytes::Bytes;

use super::pages::ColumnPages;
use crate::error::{Result, guarded};
use crate::page::Stored;
use crate::paged::PagedCursor;
use crate::source::{Section, Source};
use crate::{Cursor, Field, FieldKind, Layout, ReadError, Table};

/// Enough for a page's header, unless it has long statistics.
const HEADER_BYTES: usize = 256;
/// A row group without lists can be entered midway, by passing over the pages before. That takes a read for each.
const ENTRY_ROWS_MIN: u64 = 1 << 17;
const ENTRIES_PER_GROUP_MAX: u64 = 32;
/// The levels that writers put between a list and its items.
const LIST_WRAPPERS: [&str; 6] = ["list", "element", "item", "array", "bag", "array_element"];

pub(super) struct ParquetFile {
    pub source: Arc<Source>,
    pub metadata: ParquetMetaData,
    layout: Layout,
    /// The first row of each row group, and then the end.
    pub starts: Vec<u64>,
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Source {
    type T = BufReader<Section>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.section(start..self.size())))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.read(start, length as u64).map(Bytes::from).map_err(|error| ParquetError::External(Box::new(error)))
    }
}

impl From<ParquetError> for ReadError {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => {
                match cause.downcast::<Self>().map_err(|other| other.downcast::<io::Error>()) {
                    Ok(own) => *own,
                    Err(Ok(system)) => Self::from_decoder(*system),
                    Err(Err(other)) => Self::damaged(other),
                }
            }
            ParquetError::NYI(what) => Self::Unusable(format!("{what}; write it with the usual settings")),
            ParquetError::General(what) | ParquetError::EOF(what) => Self::damaged(what),
            other => Self::damaged(other),
        }
    }
}

/// How a column's values are stored, and the narrower type that they may stand for.
pub(super) fn number_types(column: &ColumnDescriptor) -> Option<(Stored, Stored)> {
    let is_plain = matches!(column.logical_type_ref(), None | Some(LogicalType::Integer { .. }));
    let same = |stored| Some((stored, stored));
    match (column.physical_type(), column.converted_type()) {
        _ if !is_plain || column.max_rep_level() > 1 => None,
        (Type::BOOLEAN, _) => same(Stored::Flag),
        (Type::FLOAT, _) => same(Stored::F32),
        (Type::DOUBLE, _) => same(Stored::F64),
        (Type::INT32, ConvertedType::INT_8) => Some((Stored::I32, Stored::I8)),
        (Type::INT32, ConvertedType::UINT_8) => Some((Stored::I32, Stored::U8)),
        (Type::INT32, ConvertedType::INT_16) => Some((Stored::I32, Stored::I16)),
        (Type::INT32, ConvertedType::UINT_16) => Some((Stored::I32, Stored::U16)),
        (Type::INT32, ConvertedType::UINT_32) => same(Stored::U32),
        (Type::INT32, ConvertedType::NONE | ConvertedType::INT_32) => same(Stored::I32),
        (Type::INT64, ConvertedType::UINT_64) => same(Stored::U64),
        (Type::INT64, ConvertedType::NONE | ConvertedType::INT_64) => same(Stored::I64),
        _ => None,
    }
}

fn field(column: &ColumnDescriptor) -> Field {
    let is_list = column.max_rep_level() > 0;
    let parts = column.path().parts().iter().enumerate();
    let parts = parts.filter(|&(depth, part)| !is_list || depth == 0 || !LIST_WRAPPERS.contains(&part.as_str()));
    let name = Vec::from_iter(parts.map(|(_, part)| part.as_str())).join(".");
    let (type_name, kind) = match (number_types(column), column.converted_type()) {
        (Some((_, meant)), _) => (meant.name().to_owned(), meant.kind()),
        _ if column.max_rep_level() > 1 => ("list".to_owned(), FieldKind::Other),
        (None, ConvertedType::UTF8) => ("string".to_owned(), FieldKind::Other),
        (None, ConvertedType::NONE) => (column.physical_type().to_string(), FieldKind::Other),
        (None, converted) => (converted.to_string(), FieldKind::Other),
    };
    Field::new(name, &type_name.to_lowercase(), kind, is_list)
}

pub(crate) fn open(source: Source) -> Result<Arc<dyn Table>> {
    match &source.read_up_to(source.size().saturating_sub(4), 4)?[..] {
        b"PAR1" if source.size() >= 12 => {}
        b"PARE" => return Err(ReadError::Unusable("it is encrypted; write it without encryption".to_owned())),
        _ => {
            return Err(ReadError::damaged(format!(
                "it ends at byte {} without a footer, as if truncated",
                source.size()
            )));
        }
    }
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let reader = ParquetMetaDataReader::new().with_metadata_options(Some(options));
    let metadata = guarded(|| Ok(reader.parse_and_finish(&source)?)).map_err(|error| error.at("footer"))?;
    let (about, mut starts) = (metadata.file_metadata(), vec![0]);
    for group in metadata.row_groups() {
        let rows = u32::try_from(group.num_rows()).map_err(|_| ReadError::damaged("a row group's size is garbled"))?;
        starts.push(starts[starts.len() - 1] + u64::from(rows));
    }
    let first_chunk = metadata.row_groups().first().and_then(|group| group.columns().first());
    let codec = first_chunk.map_or("none".to_owned(), |chunk| chunk.compression().to_string().to_lowercase());
    let notes = about.key_value_metadata().into_iter().flatten().filter(|note| note.key != "ARROW:schema");
    let layout = Layout {
        format: "Parquet".to_owned(),
        compression: codec.split('(').take(1).collect::<String>().replace("uncompressed", "none"),
        bytes: source.size(),
        tree: None,
        rows: starts[starts.len() - 1],
        stripes: metadata.num_row_groups(),
        fields: about.schema_descr().columns().iter().map(|column| field(column)).collect(),
        metadata: notes.map(|note| (note.key.clone(), note.value.clone().unwrap_or_default())).collect(),
    };
    if u64::try_from(about.num_rows()) != Ok(layout.rows) {
        let (stated, rows) = (about.num_rows(), layout.rows);
        return Err(ReadError::damaged(format!("its footer counts {stated} rows, but its row groups {rows}")));
    }
    Ok(Arc::new(ParquetFile { source: Arc::new(source), metadata, layout, starts }))
}

impl Table for ParquetFile {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn seek_points(&self) -> Vec<u64> {
        let has_lists = self.layout.fields.iter().any(|field| field.is_list);
        let points = self.starts.windows(2).flat_map(|group| {
            let rows = group[1] - group[0];
            let entries = if has_lists { 1 } else { (rows / ENTRY_ROWS_MIN).clamp(1, ENTRIES_PER_GROUP_MAX) };
            (group[0]..group[1]).step_by(rows.div_ceil(entries).max(1) as usize)
        });
        points.skip(1).collect()
    }

    fn cursors(self: Arc<Self>, fields: &[usize], row: u64) -> Result<Vec<Box<dyn Cursor>>> {
        let cursor = |&number: &usize| {
            let field = &self.layout.fields[number];
            field.check_numeric()?;
            let (pages, first_row) = ColumnPages::open(self.clone(), number, row)
                .map_err(|error| error.at(format!("column {:?}, before row {row}", field.name)))?;
            Ok(PagedCursor::boxed(pages, field, row, row - first_row))
        };
        fields.iter().map(cursor).collect()
    }
}
