//! Reads the key columns of a file as runs of rows that agree in all of them.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use gale_formats::{Cursor, ReadError, Run, Table};
use serde::{Deserialize, Serialize};

use super::{Cursors, Mapping};

/// Names an event. A file without run numbers is all run 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    pub run: i64,
    pub event: i64,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "event {}", self.event)?;
        if self.run == 0 { Ok(()) } else { write!(f, " of run {}", self.run) }
    }
}

/// Adjacent rows with one key and one `eventSize`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stretch {
    pub key: Key,
    /// Zero if the file has no sizes.
    pub size: i64,
    pub rows: u64,
}

/// A column if the file has it, and its runs in the rows that were last decoded.
type KeyColumn = (Option<Box<dyn Cursor>>, Vec<Run>);

pub(crate) struct KeyReader {
    /// Run, event and size.
    columns: [KeyColumn; 3],
    /// The row after those that are decoded, and the row at which decoding ends.
    decoded_to: u64,
    end: u64,
    /// The last one may go on in rows that are not decoded yet.
    pub stretches: VecDeque<Stretch>,
}

impl KeyReader {
    /// `cursors` are those of the run, the event and the size that the file has, at row `start`.
    pub fn new(cursors: [Option<Box<dyn Cursor>>; 3], start: u64, end: u64) -> Self {
        Self { columns: cursors.map(|cursor| (cursor, Vec::new())), decoded_to: start, end, stretches: VecDeque::new() }
    }

    /// Reads all the keys of a table, and nothing else.
    pub fn of_table(table: Arc<dyn Table>, mapping: &Mapping) -> Result<Self, ReadError> {
        let (rows, keys) =
            (table.layout().rows, Mapping { groups: Vec::new(), of_events: Vec::new(), ..mapping.clone() });
        Ok(Self::new(Cursors::open(table, &keys, 0)?.keys, 0, rows))
    }

    /// The next stretch, whole.
    pub fn next(&mut self) -> Result<Option<Stretch>, ReadError> {
        while !self.first_is_complete() && !self.is_at_end() {
            self.decode(1 << 15)?;
        }
        Ok(self.stretches.pop_front())
    }

    pub fn decoded_to(&self) -> u64 {
        self.decoded_to
    }

    pub fn is_at_end(&self) -> bool {
        self.decoded_to == self.end
    }

    /// Whether there is a first stretch, and all its rows are known.
    #[inline]
    pub fn first_is_complete(&self) -> bool {
        self.stretches.len() > usize::from(!self.is_at_end())
    }

    /// Decodes up to `rows` more rows.
    pub fn decode(&mut self, rows: u64) -> Result<(), ReadError> {
        let mut rows = rows.min(self.end - self.decoded_to);
        self.decoded_to += rows;
        for ((cursor, runs), optional) in self.columns.iter_mut().zip([Some("runNumber"), None, Some("eventSize")]) {
            runs.clear();
            match cursor {
                Some(cursor) => cursor.runs(rows as usize, runs).map_err(|error| match (error, optional) {
                    (ReadError::Unusable(problem), Some(role)) if !problem.starts_with("line ") => {
                        ReadError::Unusable(format!("{problem}, or pass --column {role}=none"))
                    }
                    (error, _) => error,
                })?,
                None => runs.push(Run { value: 0, rows }),
            }
        }
        let mut columns = self.columns.each_ref().map(|(_, runs)| runs.iter());
        let (mut current, mut may_go_on) = ([Run { value: 0, rows: 0 }; 3], true);
        while rows > 0 {
            for (run, column) in current.iter_mut().zip(&mut columns).filter(|(run, _)| run.rows == 0) {
                *run = *column.next().expect("each column has runs for all the rows");
            }
            let [run, event, size] = current;
            let (key, shared) = (Key { run: run.value, event: event.value }, run.rows.min(event.rows).min(size.rows));
            current.iter_mut().for_each(|run| run.rows -= shared);
            rows -= shared;
            // Only the first can be the last one going on: the others start where a column changes.
            if std::mem::take(&mut may_go_on)
                && let Some(last) = self.stretches.back_mut().filter(|last| (last.key, last.size) == (key, size.value))
            {
                last.rows += shared;
            } else {
                self.stretches.push_back(Stretch { key, size: size.value, rows: shared });
            }
        }
        Ok(())
    }
}
