//! A CSV file's rows, counted, and the places from which they can be read.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;

use super::dialect::{Dialect, recognise};
use super::parser::Parser;
use super::records::{Position, Records};
use crate::error::Result;
use crate::source::Source;
use crate::{Cursor, Layout, ReadError, Table};

const MARK_ROWS: u64 = 1 << 13;

struct CsvFile {
    path: PathBuf,
    layout: Layout,
    dialect: Dialect,
    /// Where each `MARK_ROWS`th row starts. Text that has to be decoded has only the first.
    marks: Vec<Position>,
    encoding: Encoding,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// After this many bytes of a byte-order mark, the file is the text.
    Plain(u64),
    Gzip,
    Utf16,
}

/// Where the notes of a CSV file are kept, as a JSON object. Comments in the file itself would trip most readers.
pub fn notes_path(csv: &Path) -> PathBuf {
    csv.with_added_extension("json")
}

fn records(source: &Source, encoding: Encoding, from: Position) -> Result<Records> {
    let all = source.section(0..source.size());
    let mut text: Box<dyn Read + Send> = match encoding {
        Encoding::Plain(mark) => {
            return Ok(Records::new(Box::new(source.section(mark + from.byte..source.size())), from));
        }
        Encoding::Gzip => Box::new(DecodeReaderBytes::new(MultiGzDecoder::new(BufReader::with_capacity(1 << 16, all)))),
        Encoding::Utf16 => Box::new(DecodeReaderBytes::new(all)),
    };
    std::io::copy(&mut text.by_ref().take(from.byte), &mut std::io::sink()).map_err(ReadError::from_decoder)?;
    Ok(Records::new(text, from))
}

pub(crate) fn open(source: Source, path: &Path) -> Result<Arc<dyn Table>> {
    let encoding = match source.read_up_to(0, 4)?[..] {
        [0x1f, 0x8b, ..] => Encoding::Gzip,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Encoding::Utf16,
        [0xef, 0xbb, 0xbf, ..] => Encoding::Plain(3),
        [b'P', b'K', 3, 4] => return Err(ReadError::Unusable("it is a workbook or an archive; save it as CSV".into())),
        _ => Encoding::Plain(0),
    };
    let (dialect, fields, start) = recognise(records(&source, encoding, Position::default())?)?;
    let (mut text, mut rows, mut marks) = (records(&source, encoding, start)?, 0, vec![start]);
    while let Some((record, _)) = text.next()? {
        rows += u64::from(dialect.is_row(record));
        if rows == marks.len() as u64 * MARK_ROWS && matches!(encoding, Encoding::Plain(_)) {
            marks.push(text.position);
        }
    }
    let notes = std::fs::read(notes_path(path)).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let layout = Layout {
        format: "CSV".to_owned(),
        compression: if encoding == Encoding::Gzip { "gzip" } else { "none" }.to_owned(),
        bytes: source.size(),
        tree: None,
        rows,
        stripes: 1,
        fields,
        metadata: notes.unwrap_or_default(),
    };
    Ok(Arc::new(CsvFile { path: path.to_owned(), layout, dialect, marks, encoding }))
}

impl Table for CsvFile {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn seek_points(&self) -> Vec<u64> {
        (1..self.marks.len() as u64).map(|mark| mark * MARK_ROWS).filter(|&row| row < self.layout.rows).collect()
    }

    fn cursors(self: Arc<Self>, fields: &[usize], row: u64) -> Result<Vec<Box<dyn Cursor>>> {
        fields.iter().try_for_each(|&field| self.layout.fields[field].check_numeric())?;
        let source = Source::new(File::open(&self.path)?)?;
        if source.size() != self.layout.bytes {
            return Err(ReadError::changed());
        }
        let mark = ((row / MARK_ROWS) as usize).min(self.marks.len() - 1);
        let text = records(&source, self.encoding, self.marks[mark])?;
        Parser::cursors(text, self.dialect.clone(), &self.layout.fields, fields, mark as u64 * MARK_ROWS..row)
    }

    fn is_worth_keeping(&self) -> bool {
        true
    }
}
