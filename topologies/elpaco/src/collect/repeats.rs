//! Without `eventSize`, an event that is cut in two would lose candidates in silence. This finds such events.

use std::collections::BTreeMap;
use std::sync::Arc;

use gale_formats::ReadError;

use super::Watch;
use super::sorter::{KEY_WORDS, Sorter};
use crate::Error;
use crate::error::Result;
use crate::input::{InputFile, Key, KeyOrder, KeyReader, Split};
use crate::ledger::Store;

const WAYS_OUT: &str = "pass --events scattered if these rows are one event, or --events adjacent if they are two";
const DECODE_ROWS: u64 = 1 << 15;

#[derive(Default)]
pub(crate) struct RepeatCheck {
    /// The first key of the current file, and its last so far.
    span: Option<(Key, Key)>,
    /// Whether the keys of the current file have failed to ascend. Only then can one come back.
    descends: bool,
    /// The files so far, by their first key and by their last. Names need not sort in the order of the events.
    by_first: BTreeMap<Key, Arc<InputFile>>,
    by_last: BTreeMap<Key, (Key, Arc<InputFile>)>,
    has_warned: bool,
}

impl RepeatCheck {
    /// Takes the splits of files without sizes, in order.
    pub fn add(&mut self, split: &Split, order: KeyOrder, store: &Store, watch: Watch) -> Result {
        if let Some((first, last)) = order.first_and_last {
            self.descends |= order.descends || self.span.is_some_and(|(_, before)| before >= first);
            self.span = Some((self.span.map_or(first, |(start, _)| start), last));
        }
        let Some(span) = self.span.take_if(|_| split.rows.end == split.file.rows) else { return Ok(()) };
        self.compare_with_earlier_files(&split.file, span)?;
        if std::mem::take(&mut self.descends) { search(&split.file, store, watch) } else { Ok(()) }
    }

    fn compare_with_earlier_files(&mut self, file: &Arc<InputFile>, (first, last): (Key, Key)) -> Result {
        let runs_on = self.by_last.get(&first).map(|(_, other)| (0, first, "ends", other));
        let runs_on = runs_on.or_else(|| self.by_first.get(&last).map(|other| (file.rows - 1, last, "starts", other)));
        if let Some((row, key, verb, other)) = runs_on {
            let problem = format!("row {row}: {key} also {verb} {}; {WAYS_OUT}", other.path.display());
            return Err(Error::in_file(&file.path, problem));
        }
        // Simulation numbers the events of each file from the start, but a table that was dealt out looks the same.
        if let Some((_, (_, other))) = self.by_last.range(first..).next().filter(|(_, (start, _))| *start <= last)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!(
                "the event numbers of {} and {} overlap, and each file's events are taken as its own; \
                 pass --events scattered if files share events, or --events adjacent if they do not",
                other.path.display(),
                file.path.display()
            );
        }
        self.by_first.insert(first, file.clone());
        self.by_last.insert(last, (first, file.clone()));
        Ok(())
    }
}

/// Reads a file's keys again and sorts them.
fn search(file: &InputFile, store: &Store, watch: Watch) -> Result {
    let unreadable = |error: ReadError| Error::in_file(&file.path, error);
    let mut keys =
        file.open().and_then(|table| KeyReader::new(&table, &file.mapping, 0, file.rows)).map_err(unreadable)?;
    let (mut sorter, mut row) = (Sorter::new(store, KEY_WORDS), 0);
    while !keys.is_at_end() {
        keys.decode(DECODE_ROWS).map_err(unreadable)?;
        while keys.first_is_complete()
            && let Some(stretch) = keys.stretches.pop_front()
        {
            sorter.extend(&[stretch.key.run, stretch.key.event, row, 0], watch)?;
            row += stretch.rows as i64;
        }
        watch()?;
    }
    let mut before = None;
    let mut compare = |record: &[i64]| {
        let (key, row) = (Key { run: record[0], event: record[1] }, record[2]);
        match before.replace((key, row)) {
            Some((same, first)) if same == key => Err(Error::in_file(
                &file.path,
                format!("row {row}: {key} comes back, after it began at row {first}; {WAYS_OUT}"),
            )),
            _ => Ok(()),
        }
    };
    sorter.drain(&mut compare, watch)
}
