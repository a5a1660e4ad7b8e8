//! Tables of measurements, as spreadsheets and scripts save them.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, bail, ensure};
use csv::{StringRecord, StringRecordsIntoIter};
use gale_engine::suggestion;
use serde_json::Value;

/// The delimiter is looked for in so much of the start.
const HEAD_BYTES: u64 = 1 << 16;

/// CSV with a header.
pub(crate) struct Sheet<'a> {
    pub names: Vec<String>,
    records: StringRecordsIntoIter<Box<dyn Read + 'a>>,
    has_decimal_commas: bool,
}

/// One of its rows.
pub(crate) struct Row {
    pub line: u64,
    pub cells: StringRecord,
}

impl<'a> Sheet<'a> {
    /// It must have the columns that are `needed`.
    pub fn open(mut text: impl Read + 'a, needed: &[&str]) -> anyhow::Result<Self> {
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let header = BufReader::new(&head[..])
            .split(b'\n')
            .flatten()
            .find(|line| !line.trim_ascii().is_empty())
            .unwrap_or_default();
        let delimiter = (*b"\t;,").into_iter().max_by_key(|&mark| header.iter().filter(|&&byte| byte == mark).count());
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader.delimiter(delimiter.unwrap_or(b',')).trim(csv::Trim::All).has_headers(false).flexible(true);
        let records =
            reader.from_reader(Box::new(std::io::Cursor::new(head).chain(text)) as Box<dyn Read>).into_records();
        let mut sheet = Self { names: Vec::new(), records, has_decimal_commas: delimiter == Some(b';') };
        sheet.names = sheet.record().context("it is empty")??.iter().map(String::from).collect();
        let mut sorted = Vec::from_iter(sheet.names.iter().filter(|name| !name.is_empty()));
        sorted.sort();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("two columns are called {:?}; rename one", pair[0]);
        }
        match needed.iter().find(|&&name| !sheet.names.iter().any(|known| known == name)) {
            Some(unknown) => bail!("it has no column {unknown:?}; {}", suggestion(unknown, &sheet.names)),
            None => Ok(sheet),
        }
    }

    fn record(&mut self) -> Option<csv::Result<StringRecord>> {
        self.records.find(|record| !record.as_ref().is_ok_and(|record| record.iter().all(str::is_empty)))
    }

    pub fn row(&mut self) -> anyhow::Result<Option<Row>> {
        let Some(cells) = self.record().transpose()? else { return Ok(None) };
        let line = cells.position().map_or(0, |position| position.line());
        if cells.len() < self.names.len() && self.records.reader().is_done() {
            tracing::warn!("line {line} is cut off, and is left out");
            return Ok(None);
        }
        ensure!(
            cells.len() == self.names.len(),
            "line {line} has {} values, and the header {}",
            cells.len(),
            self.names.len()
        );
        Ok(Some(Row { line, cells }))
    }

    /// The number in a cell, if it has one.
    pub fn number(&self, cell: &str) -> Option<f64> {
        if self.has_decimal_commas { cell.replace(',', ".").parse() } else { cell.parse() }
            .ok()
            .filter(|number: &f64| number.is_finite())
    }

    /// The same for a cell of a column of numbers, which refuses one that may have been meant as such.
    pub fn measurement(&self, row: &Row, column: usize) -> anyhow::Result<Option<f64>> {
        let (cell, number) = (&row.cells[column], self.number(&row.cells[column]));
        let is_garbled = number.is_none() && cell.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
        ensure!(
            !is_garbled,
            "line {}: {} is {cell:?}; write numbers with a point, and without groups or units",
            row.line,
            self.names[column]
        );
        Ok(number)
    }

    /// A cell as a setting: a number, true or false, or else text.
    pub fn setting(&self, cell: &str) -> Value {
        match self.number(cell) {
            Some(number) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
            Some(number) => number.into(),
            None => cell.parse::<bool>().map_or(cell.into(), Value::from),
        }
    }
}
