//! Splits text into records, and a record into cells.

use std::io::Read;

use super::dialect::is_number;
use crate::ReadError;
use crate::error::Result;

const READ_BYTES: usize = 128 << 10;
/// A row of a hundred thousand numbers has a tenth of this.
const RECORD_BYTES_MAX: usize = 16 << 20;
pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";

/// A place between two records.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Position {
    pub byte: u64,
    pub lines: u64,
}

pub(super) struct Records {
    text: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// The bytes of the buffer that are not consumed yet start here.
    at: usize,
    has_ended: bool,
    pub position: Position,
}

/// The length of the first record of `text` and the line breaks within its quotes, if `text` has its end.
fn record_end(text: &[u8]) -> Option<(usize, u64)> {
    let (mut at, mut breaks) = (0, 0);
    loop {
        at += memchr::memchr3(b'\n', b'\r', b'"', &text[at..])?;
        if text[at] != b'"' {
            return Some((at, breaks));
        }
        // Within a cell, a quote is just a character.
        let before = text[..at].iter().rfind(|&&byte| byte != b' ');
        if text[0] != b'#' && before.is_none_or(|byte| DELIMITERS.contains(byte)) {
            let length = quoted_length(&text[at..])?;
            breaks += memchr::memchr_iter(b'\n', &text[at..at + length]).count() as u64;
            at += length;
        } else {
            at += 1;
        }
    }
}

/// The length of the quoted text at the start of `text`, with its quotes.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    while text.get(at) == Some(&b'"') {
        at += 2 + memchr::memchr(b'"', &text[at + 1..])?;
    }
    Some(at)
}

/// Whether a quoted cell has a line with as many numbers as a track needs, as between two ditto marks.
#[cold]
fn has_quoted_rows(record: &[u8]) -> bool {
    let quoted = record.split(|&byte| byte == b'"').skip(1).step_by(2);
    let mut lines = quoted.flat_map(|text| text.split(|&byte| byte == b'\n').skip(1));
    lines.any(|line| {
        line.split(|byte| DELIMITERS.contains(byte)).filter(|cell| is_number(cell.trim_ascii())).count() >= 4
    })
}

/// The first cell of `record` without its quotes and spaces, and what follows its delimiter if it has one.
#[inline]
pub(super) fn split_cell(record: &[u8], delimiter: u8) -> (&[u8], Option<&[u8]>) {
    let start = record.iter().take_while(|&&byte| byte == b' ').count();
    let quoted = start + quoted_length(&record[start..]).unwrap_or(0);
    let end = record[quoted..].iter().position(|&byte| byte == delimiter).map(|length| quoted + length);
    let cell = record[..end.unwrap_or(record.len())].trim_ascii();
    let unquoted = cell.strip_prefix(b"\"").and_then(|cell| cell.strip_suffix(b"\""));
    (unquoted.map_or(cell, <[u8]>::trim_ascii), end.map(|end| &record[end + 1..]))
}

pub(super) fn cells(record: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(record);
    std::iter::from_fn(move || {
        let cell;
        (cell, rest) = split_cell(rest?, delimiter);
        Some(cell)
    })
}

impl Records {
    /// `text` starts at `position`.
    pub fn new(text: Box<dyn Read + Send>, position: Position) -> Self {
        Self { text, buffer: Vec::new(), at: 0, has_ended: false, position }
    }

    /// The next record that is not blank, and the number of its line.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(&[u8], u64)>> {
        loop {
            let rest = &self.buffer[self.at..];
            // The byte after a carriage return must be known too.
            let Some((length, breaks)) =
                record_end(rest).filter(|(length, _)| length + 1 < rest.len() || self.has_ended)
            else {
                match (self.has_ended, rest.is_empty()) {
                    (true, true) => return Ok(None),
                    (false, _) if rest.len() <= RECORD_BYTES_MAX => self.refill()?,
                    _ => return Err(self.endless()),
                }
                continue;
            };
            let (record, line) = (self.at..self.at + length, self.position.lines + 1);
            if breaks > 0 && has_quoted_rows(&rest[..length]) {
                return Err(ReadError::Unusable(format!(
                    "line {line} has a lone quote, which takes in the rows below; remove or double it"
                )));
            }
            // Python on Windows can write two carriage returns, which is then a blank line more.
            let consumed = length + if rest[length..].starts_with(b"\r\n") { 2 } else { 1 };
            self.at += consumed;
            self.position = Position { byte: self.position.byte + consumed as u64, lines: line + breaks };
            let is_blank = |byte: &u8| matches!(byte, b' ' | b'"' | 0x1a) || DELIMITERS.contains(byte);
            if !self.buffer[record.clone()].iter().all(is_blank) {
                return Ok(Some((&self.buffer[record], line)));
            }
        }
    }

    fn endless(&self) -> ReadError {
        let (line, limit) = (self.position.lines + 1, RECORD_BYTES_MAX >> 20);
        ReadError::Unusable(format!(
            "line {line} has a quote that is never closed, or is over {limit} MiB long; mend it"
        ))
    }

    fn refill(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.at));
        let (had, wanted) = (self.buffer.len(), READ_BYTES.max(self.buffer.len()));
        self.buffer.resize(had + wanted, 0);
        let read = self.text.read(&mut self.buffer[had..]).map_err(ReadError::from_decoder)?;
        self.buffer.truncate(had + read);
        if read == 0 {
            self.has_ended = true;
            self.buffer.push(b'\n');
        }
        Ok(())
    }
}
