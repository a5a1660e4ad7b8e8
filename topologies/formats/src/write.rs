//! Writes tables of numbers, and of lists of numbers, in any format.

use std::fs::File;
use std::io;

use gale_engine::Column;

use crate::{Format, Notes, arrow, csv, orc, parquet, root};

/// The rows of one table that wait to be written take about this much. It is the size of a stripe or a row group.
const GROUP_BYTES: usize = 4 << 20;

/// How a file is compressed when it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    None,
    /// Deflate. For CSV and Parquet, that is gzip.
    Zlib,
    /// Zstandard.
    Zstd,
    /// Snappy.
    Snappy,
    /// LZ4.
    Lz4,
}

/// A table that is to be written.
#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    /// In a ROOT file, the path of its tree, which may start with one directory.
    pub name: String,
    /// Each a name, and a column of its type: plain numbers, or lists of those.
    pub fields: Vec<(String, Column)>,
}

/// Some rows of a table: for each field, its parts in order.
pub(crate) struct Group {
    pub rows: usize,
    pub columns: Vec<Vec<Column>>,
}

/// What each format has to do.
pub(crate) trait GroupWriter: Send {
    fn write(&mut self, table: usize, group: &Group) -> io::Result<()>;
    /// There are `notes` for each table.
    fn finish(self: Box<Self>, notes: &[Notes]) -> io::Result<()>;
}

/// Writes a file. For plain columns, its bytes depend on the rows alone, not on how they are cut into calls.
pub struct Writer {
    format: Box<dyn GroupWriter>,
    group_bytes: usize,
    /// For each table, the rows that wait and their size.
    waiting: Vec<(Group, usize)>,
}

/// The items of a column of lists, or a plain column itself.
pub(crate) fn items(column: &Column) -> &Column {
    column.as_list().map_or(column, |(_, items)| items)
}

/// The length of each list in some parts of a column.
pub(crate) fn lengths(parts: &[Column]) -> impl Iterator<Item = u32> {
    parts.iter().filter_map(Column::as_list).flat_map(|(offsets, _)| offsets.windows(2).map(|pair| pair[1] - pair[0]))
}

/// The bytes of a plain column, and of each of its values.
pub(crate) fn bytes(column: &Column) -> (&[u8], usize) {
    fn typed<T: bytemuck::Pod>(values: &[T]) -> (&[u8], usize) {
        (bytemuck::cast_slice(values), size_of::<T>())
    }
    gale_engine::with_numbers!(column, values => typed(values), _ => panic!("only numbers and their lists are written"))
}

impl Writer {
    /// Why `format` cannot be written with this codec or these fields, if it cannot.
    pub fn objection(format: Format, compression: Compression, fields: &[(String, Column)]) -> Option<String> {
        let list = fields.iter().find(|(_, column)| column.as_list().is_some());
        Some(match (format, compression, list) {
            (Format::Arrow, Compression::Snappy | Compression::Zlib, _) => {
                "Arrow has only zstd and lz4; choose one of those".to_owned()
            }
            (Format::Root, Compression::Snappy, _) => "ROOT has no Snappy; choose zstd, zlib or lz4".to_owned(),
            (Format::Csv, Compression::Zstd | Compression::Snappy | Compression::Lz4, _) => {
                "CSV is compressed only with gzip; drop --compression, and end the name in .csv.gz".to_owned()
            }
            (Format::Csv, _, Some((name, _))) => {
                format!("CSV cannot hold lists such as {name:?}; end the name in .root, .parquet or .orc")
            }
            _ => return None,
        })
    }

    /// Starts an empty `file`. Only ROOT holds more than one table. `peers` tables are being written in all, and
    /// share some tens of megabytes.
    pub fn new(
        file: File,
        format: Format,
        compression: Compression,
        tables: &[Schema],
        peers: usize,
    ) -> io::Result<Self> {
        if let Some(objection) = tables.iter().find_map(|table| Self::objection(format, compression, &table.fields)) {
            return Err(io::Error::other(objection));
        }
        let format: Box<dyn GroupWriter> = match (format, tables) {
            (Format::Root, _) => Box::new(root::RootWriter::new(file, tables, compression)?),
            (Format::Parquet, [table]) => Box::new(parquet::ParquetWriter::new(file, table, compression)?),
            (Format::Arrow, [table]) => Box::new(arrow::ArrowWriter::new(file, table, compression)?),
            (Format::Orc, [table]) => Box::new(orc::OrcWriter::new(file, table, compression)?),
            (Format::Csv, [table]) => Box::new(csv::CsvWriter::new(file, table, compression)?),
            _ => panic!("a {format} file holds one table"),
        };
        let empty = |table: &Schema| (Group { rows: 0, columns: vec![Vec::new(); table.fields.len()] }, 0);
        Ok(Self { format, group_bytes: GROUP_BYTES / peers.div_ceil(4), waiting: tables.iter().map(empty).collect() })
    }

    /// Appends rows to table number `table`, given as one column for each field.
    pub fn write(&mut self, table: usize, columns: &[Column]) -> io::Result<()> {
        assert_eq!(columns.len(), self.waiting[table].0.columns.len(), "there is a column for each field");
        let (mut start, rows) = (0, columns.first().map_or(0, Column::len));
        let row_bytes = (columns.iter().map(|column| bytes(items(column)).0.len()).sum::<usize>() / rows.max(1)).max(1);
        while start < rows {
            let (group, size) = &mut self.waiting[table];
            let some = start as u32..rows.min(start + (self.group_bytes - *size).div_ceil(row_bytes)) as u32;
            for (parts, column) in group.columns.iter_mut().zip(columns) {
                parts.push(column.take(std::slice::from_ref(&some)));
            }
            (group.rows, *size, start) = (group.rows + some.len(), *size + some.len() * row_bytes, some.end as usize);
            if *size >= self.group_bytes {
                self.flush(table)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, table: usize) -> io::Result<()> {
        let (group, size) = &mut self.waiting[table];
        if group.rows > 0 {
            self.format.write(table, group)?;
        }
        group.columns.iter_mut().for_each(Vec::clear);
        (group.rows, *size) = (0, 0);
        Ok(())
    }

    /// Completes the file, with `notes` for each table. CSV has no place for them: see [`notes_path`](crate::notes_path).
    pub fn finish(mut self, notes: &[Notes]) -> io::Result<()> {
        (0..self.waiting.len()).try_for_each(|table| self.flush(table))?;
        self.format.finish(notes)
    }
}
