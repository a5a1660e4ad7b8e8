//! Works out from a file's first records where its header is, and how it writes its numbers.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::records::{DELIMITERS, Position, Records, cells};
use crate::error::Result;
use crate::{Field, FieldKind, ReadError};

const HEADER_RECORDS: usize = 200;
/// Types are taken from this many records.
const SAMPLE_RECORDS: usize = 1000;
const SAMPLE_BYTES: u64 = 4 << 20;
const NULLS: [&str; 8] = ["", "na", "n/a", "#n/a", "null", "none", "<na>", "\\n"];

#[derive(Debug, Clone)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub has_decimal_commas: bool,
    /// Files that were joined end to end repeat it.
    pub header: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cell {
    Null,
    Flag(bool),
    Integer(i64),
    Real(f64),
    Text,
}

impl Dialect {
    pub fn cell(&self, text: &[u8]) -> Cell {
        let text = String::from_utf8_lossy(text).trim().to_lowercase().replace('−', "-");
        match &text[..] {
            null if NULLS.contains(&null) => Cell::Null,
            "true" | "false" => Cell::Flag(text == "true"),
            // Beside decimal commas, a point would group thousands.
            _ if self.has_decimal_commas && text.contains('.') => Cell::Text,
            _ => match text.parse().or_else(|_| text.parse::<u64>().map(|large| large as i64)) {
                Ok(integer) => Cell::Integer(integer),
                Err(_) if self.has_decimal_commas => text.replacen(',', ".", 1).parse().map_or(Cell::Text, Cell::Real),
                Err(_) => text.parse().map_or(Cell::Text, Cell::Real),
            },
        }
    }

    /// Whether a record after the header holds a row.
    #[inline]
    pub fn is_row(&self, record: &[u8]) -> bool {
        let record = record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record);
        record != self.header && !(record.starts_with(b"#") && self.is_comment(record))
    }

    /// A row that starts with `#REF!` is none. Nor is a header with other columns, which must be reported.
    #[cold]
    fn is_comment(&self, record: &[u8]) -> bool {
        let [own, names] = [record, &self.header].map(|line| Vec::from_iter(cells(uncommented(line), self.delimiter)));
        let numbers = own.iter().filter(|cell| is_number(cell)).count();
        let is_row = own.len() == names.len() && 2 * numbers >= own.len() && !is_number(own[0]);
        let is_other_header = own != names && 2 * own.iter().filter(|cell| names.contains(cell)).count() > names.len();
        !(is_row || is_other_header || record.starts_with(b"#N/A"))
    }
}

/// numpy writes the header as a comment.
fn uncommented(record: &[u8]) -> &[u8] {
    record.strip_prefix(b"#").unwrap_or(record)
}

/// Looks like a number in any dialect.
pub(super) fn is_number(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell).replace('−', "-");
    text.contains(|c: char| c.is_ascii_digit()) && text.replace([',', '.'], "").parse::<f64>().is_ok()
}

/// The number of cells up to the last that is not empty.
fn width(record: &[u8], delimiter: u8) -> usize {
    (1..).zip(cells(record, delimiter)).filter(|(_, cell)| !cell.is_empty()).last().map_or(0, |(width, _)| width)
}

/// The header and the first row, if `delimiter` makes a table of the records. The header is the record with the most
/// names among those that are as wide as the rows, which passes over a title above it and units below it.
fn find_table(records: &[Vec<u8>], delimiter: u8) -> Option<(usize, usize)> {
    let numbers = |record: &[u8]| cells(record, delimiter).filter(|cell| is_number(cell)).count();
    let has_number = |record: &[u8]| numbers(record) > 0;
    let row_after =
        |header: usize| (header + 1..records.len()).find(|&at| records[at][0] != b'#' && has_number(&records[at]));
    let merits = records.iter().enumerate().take(HEADER_RECORDS).filter_map(|(at, record)| {
        let names = BTreeSet::from_iter(cells(record, delimiter).filter(|cell| !cell.is_empty())).len();
        let fits = |row: usize| cells(&records[row], delimiter).count() == cells(record, delimiter).count();
        // A column may be named 0. Of two with as many names, a comment loses, and else the later one.
        (names >= 2 && 2 * numbers(record) < names).then(|| {
            (
                row_after(at).is_none_or(fits) && 2 * names > cells(record, delimiter).count(),
                !has_number(record),
                names,
                record[0] != b'#',
                Reverse(at),
            )
        })
    });
    let (.., Reverse(header)) = merits.max()?;
    match row_after(header) {
        Some(row) => {
            (2 * cells(&records[row], delimiter).count() > width(&records[header], delimiter)).then_some((header, row))
        }
        // A file may have no rows, but a note at the end of some is no header.
        None => (!records[..header].iter().any(|record| has_number(record))).then_some((header, header + 1)),
    }
}

/// The dialect, the fields, and where the rows start.
pub(super) fn recognise(mut text: Records) -> Result<(Dialect, Vec<Field>, Position)> {
    let (mut records, mut starts) = (Vec::new(), vec![text.position]);
    while records.len() < SAMPLE_RECORDS && text.position.byte < SAMPLE_BYTES {
        let Some((record, _)) = text.next()? else { break };
        records.push(record.to_vec());
        starts.push(text.position);
    }
    let tables = DELIMITERS.into_iter().filter_map(|delimiter| Some((delimiter, find_table(&records, delimiter)?)));
    let widest = tables.max_by_key(|&(delimiter, (header, _))| width(&records[header], delimiter));
    let Some((delimiter, (header, first_row))) = widest else {
        let way_out = "it needs a line of names above its rows, with commas, semicolons or tabs between the columns. Put @ before the name of a list of files";
        return Err(ReadError::Unusable(format!("it is not a table in any format that Gale reads; as CSV, {way_out}")));
    };
    let mut dialect = Dialect { delimiter, has_decimal_commas: false, header: records[header].clone() };
    let rows = records[first_row..].iter().filter(|record| dialect.is_row(record));
    let rows = Vec::from_iter(rows.map(|record| Vec::from_iter(cells(record, delimiter))));
    dialect.has_decimal_commas = has_decimal_commas(rows.iter().flatten().copied(), delimiter);
    let names = uncommented(&dialect.header);
    let fields = cells(names, delimiter).take(width(names, delimiter)).enumerate().map(|(column, name)| {
        let (type_name, kind) =
            column_type(rows.iter().filter_map(|row| row.get(column)).map(|cell| dialect.cell(cell)));
        Field::new(String::from_utf8_lossy(name).trim().replace("\"\"", "\""), type_name, kind, false)
    });
    let fields = fields.collect();
    Ok((dialect, fields, starts[first_row]))
}

/// A comma before exactly three digits may group thousands, so it counts only in a file with semicolons.
fn has_decimal_commas<'a>(cells: impl Iterator<Item = &'a [u8]>, delimiter: u8) -> bool {
    let (mut commas, mut points) = (0, 0);
    for cell in cells.filter(|cell| is_number(cell)) {
        match cell.iter().rposition(|byte| b",.".contains(byte)) {
            Some(last) if cell[last] == b'.' => points += 1,
            Some(last) if delimiter == b';' || cell.len() - last != 4 => commas += 1,
            _ => {}
        }
    }
    commas > points
}

/// A column with any number in it is one of numbers, so that a stray word is reported with its line.
fn column_type(cells: impl Iterator<Item = Cell>) -> (&'static str, FieldKind) {
    let rank = |cell| match cell {
        Cell::Null => 0,
        Cell::Text => 1,
        Cell::Flag(_) => 2,
        Cell::Integer(_) => 3,
        Cell::Real(_) => 4,
    };
    match cells.max_by_key(|&cell| rank(cell)) {
        Some(Cell::Text) => ("text", FieldKind::Other),
        Some(Cell::Flag(_)) => ("boolean", FieldKind::Flag),
        Some(Cell::Integer(_)) => ("integer", FieldKind::Integer(8)),
        _ => ("number", FieldKind::Real(8)),
    }
}
