//! Parses rows once for all the cursors of one reader.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::dialect::{Cell, Dialect};
use super::records::{Records, cells, split_cell};
use crate::error::Result;
use crate::page::Page;
use crate::paged::{Decoded, PagedCursor, Pages, Want};
use crate::{Cursor, Field, FieldKind, ReadError};

const PAGE_ROWS: usize = 1024;
/// A spreadsheet saves a number from here on as it shows it, `1.23457E+11`. No measured quantity is that large.
const SPREADSHEETS_ROUND: f64 = 1e11;
/// From here on `%g` does the same, which is harmless in all but keys.
const PRINTF_ROUNDS: f64 = 1e6;

pub(super) struct Parser {
    text: Records,
    dialect: Dialect,
    /// For each of the file's columns, its values so far if it is read.
    columns: Vec<Option<Values>>,
    /// For each cursor, its column and the pages that it has not taken yet.
    queues: Vec<(usize, Vec<Page>)>,
}

/// The values of one column in the current page. They stay integers for as long as they can, so keys are exact.
struct Values {
    name: String,
    starts_as_integers: bool,
    is_integers: bool,
    integers: Vec<i64>,
    reals: Vec<f64>,
    nulls: Vec<usize>,
    shortened: usize,
}

/// The digits at the start of `text`, with their sign, and their length.
#[inline(always)]
fn leading_integer(text: &[u8]) -> Option<(i64, usize)> {
    let sign = usize::from(text.first() == Some(&b'-'));
    let digits = text[sign..].iter().take(18).take_while(|byte| byte.is_ascii_digit());
    let (value, length) =
        digits.fold((0, sign), |(value, length), digit| (value * 10 + i64::from(digit - b'0'), length + 1));
    (length > sign).then_some((if sign == 1 { -value } else { value }, length))
}

/// Whether a number of at least `least` has an exponent, and too few digits to reach its units.
#[inline(always)]
fn is_shortened(cell: &[u8], value: f64, least: f64) -> bool {
    let digits = |exponent: usize| cell[..exponent].iter().filter(|byte| byte.is_ascii_digit()).count() as i32;
    value.abs() >= least
        && memchr::memchr2(b'e', b'E', cell).is_some_and(|exponent| value.abs() >= 10f64.powi(digits(exponent)))
}

impl Values {
    /// Takes the first cell of `record` if it is a plain number, and returns its length.
    #[inline(always)]
    fn push_plain(&mut self, record: &[u8], dialect: &Dialect) -> Option<usize> {
        let ends_cell = |length: usize| record.get(length).is_none_or(|&byte| byte == dialect.delimiter);
        if self.is_integers {
            let (value, length) = leading_integer(record).filter(|&(_, length)| ends_cell(length))?;
            self.integers.push(value);
            return Some(length);
        }
        let (value, length) = if dialect.has_decimal_commas {
            let (mut cell, length) =
                ([0; 32], record.iter().position(|&byte| byte == dialect.delimiter).unwrap_or(record.len()));
            let swap = |&byte: &u8| {
                [(b',', b'.'), (b'.', b',')].into_iter().find(|pair| pair.0 == byte).map_or(byte, |pair| pair.1)
            };
            cell.get_mut(..length)?.iter_mut().zip(record).for_each(|(copy, byte)| *copy = swap(byte));
            fast_float2::parse_partial::<f64, _>(&cell[..length]).ok()?
        } else {
            fast_float2::parse_partial::<f64, _>(record).ok()?
        };
        (ends_cell(length) && value.abs() < SPREADSHEETS_ROUND)
            .then(|| self.push_real(&record[..length], value))
            .map(|()| length)
    }

    #[inline(always)]
    fn push_real(&mut self, cell: &[u8], value: f64) {
        self.shortened += usize::from(is_shortened(cell, value, PRINTF_ROUNDS));
        self.reals.push(value);
    }

    #[cold]
    fn push(&mut self, cell: &[u8], dialect: &Dialect) -> std::result::Result<(), String> {
        let holds = |name: &str| {
            let text: String = String::from_utf8_lossy(cell).chars().take(40).collect();
            format!("column {name:?} holds {text:?}")
        };
        let integer = match dialect.cell(cell) {
            Cell::Text => {
                let mark = if dialect.has_decimal_commas { "comma, as the other rows have," } else { "point" };
                return Err(format!("{}; write a number, with a decimal {mark} and no other marks", holds(&self.name)));
            }
            Cell::Real(value) if cell.contains(&b'E') && is_shortened(cell, value, SPREADSHEETS_ROUND) => {
                return Err(format!("{}, which a spreadsheet has rounded; save it with all digits", holds(&self.name)));
            }
            Cell::Real(value) => {
                self.reals.extend(self.integers.drain(..).map(|integer| integer as f64));
                self.push_real(cell, value);
                self.is_integers = false;
                return Ok(());
            }
            Cell::Integer(integer) => integer,
            Cell::Flag(flag) => flag.into(),
            Cell::Null => {
                self.nulls.push(self.integers.len() + self.reals.len());
                0
            }
        };
        if self.is_integers {
            self.integers.push(integer)
        } else {
            self.reals.push(integer as f64)
        }
        Ok(())
    }

    fn take_page(&mut self) -> Page {
        let mut page = match std::mem::replace(&mut self.is_integers, self.starts_as_integers) {
            true => Page::of_column(&std::mem::replace(&mut self.integers, Vec::with_capacity(PAGE_ROWS)).into()),
            false => Page::of_column(&std::mem::replace(&mut self.reals, Vec::with_capacity(PAGE_ROWS)).into()),
        };
        // R shortens the odd number that loses nothing by it, such as 2e+06.
        page.is_rounded = 2 * std::mem::take(&mut self.shortened) > page.len();
        if self.nulls.is_empty() {
            return page;
        }
        let mut present = vec![1; page.len()];
        self.nulls.drain(..).for_each(|row| present[row] = 0);
        page.with_nulls(present)
    }
}

fn parse_row(record: &[u8], columns: &mut [Option<Values>], dialect: &Dialect) -> std::result::Result<(), String> {
    let (mut rest, names) = (Some(record), columns.len());
    let miscounted = |way_out: &str| {
        let values = cells(record, dialect.delimiter).count();
        format!("it has {values} values, but the header has {names} names; {way_out}")
    };
    let surplus = |from: &[u8], usual: usize| {
        let has_more = cells(from, dialect.delimiter).skip(usual).any(|cell| !cell.is_empty());
        has_more.then(|| miscounted("name every column, and with decimal commas put semicolons between them"))
    };
    for column in columns {
        let text = rest.ok_or_else(|| miscounted("complete or remove the line"))?;
        if let Some(length) = column.as_mut().and_then(|values| values.push_plain(text, dialect)) {
            rest = text.get(length + 1..);
        } else {
            let cell;
            (cell, rest) = split_cell(text, dialect.delimiter);
            let pushed = column.as_mut().map_or(Ok(()), |values| values.push(cell, dialect));
            pushed.map_err(|problem| surplus(record, names).unwrap_or(problem))?;
        }
    }
    rest.and_then(|more| surplus(more, 0)).map_or(Ok(()), Err)
}

impl Parser {
    /// Cursors over the `wanted` fields, at the end of the rows `to_skip` that `text` starts with.
    pub fn cursors(
        mut text: Records,
        dialect: Dialect,
        fields: &[Field],
        wanted: &[usize],
        to_skip: Range<u64>,
    ) -> Result<Vec<Box<dyn Cursor>>> {
        let mut row = to_skip.start;
        while row < to_skip.end {
            row += u64::from(dialect.is_row(text.next()?.ok_or_else(ReadError::changed)?.0));
        }
        let columns = fields.iter().enumerate().map(|(column, field)| {
            let (name, is_integers) = (field.name.clone(), !matches!(field.kind, FieldKind::Real(_)));
            let (integers, reals, nulls) = Default::default();
            wanted.contains(&column).then_some(Values {
                name,
                starts_as_integers: is_integers,
                is_integers,
                integers,
                reals,
                nulls,
                shortened: 0,
            })
        });
        let queues = wanted.iter().map(|&column| (column, Vec::new())).collect();
        let parser = Arc::new(Mutex::new(Self { text, dialect, columns: columns.collect(), queues }));
        let cursor = |(queue, &column): (usize, &usize)| {
            PagedCursor::boxed(
                ColumnPages { parser: parser.clone(), queue, has_failed: false },
                &fields[column],
                row,
                0,
            )
        };
        Ok(wanted.iter().enumerate().map(cursor).collect())
    }

    fn parse_page(&mut self) -> Result<()> {
        let mut rows = 0;
        while rows < PAGE_ROWS
            && let Some((record, line)) = self.text.next()?
        {
            if self.dialect.is_row(record) {
                parse_row(record, &mut self.columns, &self.dialect)
                    .map_err(|problem| ReadError::Unusable(format!("line {line}: {problem}")))?;
                rows += 1;
            }
        }
        let pages = Vec::from_iter(self.columns.iter_mut().map(|column| column.as_mut().map(Values::take_page)));
        self.queues.iter_mut().for_each(|(column, queue)| queue.extend(pages[*column].clone()));
        if rows == 0 { Err(ReadError::changed()) } else { Ok(()) }
    }
}

struct ColumnPages {
    parser: Arc<Mutex<Parser>>,
    queue: usize,
    has_failed: bool,
}

impl Pages for ColumnPages {
    fn decode(&mut self, _: Want, into: &mut Decoded) -> Result<()> {
        let mut parser = self.parser.lock();
        if parser.queues[self.queue].1.is_empty() {
            parser.parse_page().inspect_err(|_| self.has_failed = true)?;
        }
        into.pages.extend(parser.queues[self.queue].1.drain(..));
        Ok(())
    }

    fn has_named_a_place(&self) -> bool {
        self.has_failed
    }
}
