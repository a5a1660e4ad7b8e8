//! Without `eventSize`, an event that is cut in two would lose candidates in silence. This finds such events.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gale_formats::ReadError;

use super::Watch;
use super::sorter::{KEY_WORDS, Sorter};
use crate::Error;
use crate::error::Result;
use crate::input::{InputFile, Key, KeyOrder, KeyReader, Origin, Split};
use crate::ledger::Store;

const ROWS_PER_WATCH: i64 = 1 << 15;
const WAYS_OUT: &str = "pass --events scattered if these rows are one event, or --events adjacent if they are two";

pub(crate) struct RepeatCheck<'a> {
    store: &'a Store,
    /// The current file, and whether its first split was seen.
    current: Option<(Arc<InputFile>, bool)>,
    /// Its first key, and its last so far.
    span: Option<(Key, Key)>,
    /// Whether its keys have failed to ascend. Only then can one come back.
    descends: bool,
    /// The files so far, by their first key and by their last. Names need not sort in the order of the events.
    by_first: BTreeMap<Key, Arc<InputFile>>,
    by_last: BTreeMap<Key, (Key, Arc<InputFile>)>,
    has_warned: bool,
    /// Standard input cannot be read again, so all its keys are kept.
    streamed: Option<(PathBuf, Sorter<'a>)>,
}

impl<'a> RepeatCheck<'a> {
    pub fn new(store: &'a Store) -> Self {
        let (current, span, by_first, by_last, streamed) = Default::default();
        Self { store, current, span, descends: false, by_first, by_last, has_warned: false, streamed }
    }

    /// Takes the splits of files without sizes, in order. One that `was_searched` is from a file that a shard had whole.
    pub fn add(&mut self, split: &Split, order: KeyOrder, was_searched: bool, watch: Watch) -> Result {
        if let Origin::Stream(_) = split.file.origin {
            let (_, keys) =
                self.streamed.get_or_insert_with(|| (split.file.path.clone(), Sorter::new(self.store, KEY_WORDS)));
            return if split.rows.start == 0 { add_keys(&split.file, keys, watch) } else { Ok(()) };
        }
        self.current.get_or_insert_with(|| (split.file.clone(), split.rows.start == 0));
        if let Some((first, last)) = order.first_and_last {
            self.descends |= !was_searched && (order.descends || self.span.is_some_and(|(_, before)| before >= first));
            self.span = Some((self.span.map_or(first, |(start, _)| start), last));
        }
        if split.rows.end < split.file.rows {
            return Ok(());
        }
        if let (Some(span), Some((_, true))) = (self.span.take(), &self.current) {
            self.compare_with_earlier_files(&split.file, span)?;
        }
        self.finish_file(watch)
    }

    fn finish_file(&mut self, watch: Watch) -> Result {
        let Some((file, _)) = self.current.take().filter(|_| std::mem::take(&mut self.descends)) else { return Ok(()) };
        self.search(&file, WAYS_OUT, watch)
    }

    fn search(&self, file: &InputFile, ways_out: &str, watch: Watch) -> Result {
        let mut keys = Sorter::new(self.store, KEY_WORDS);
        add_keys(file, &mut keys, watch)?;
        find_repeat(&file.path, keys, ways_out, watch)
    }

    /// Searches a whole file before any of it is taken. Returns its first key and its last.
    pub fn search_tracks(&self, file: &InputFile, watch: Watch) -> Result<Option<(Key, Key)>> {
        let (mut span, mut descends) = (None, false);
        each_key(file, |key, _| {
            descends |= span.is_some_and(|(_, last)| last >= key);
            span = Some((span.map_or(key, |(first, _)| first), key));
            Ok(())
        })?;
        if descends { self.search(file, WAYS_OUT, watch).map(|()| span) } else { Ok(span) }
    }

    /// The best of an event's candidates is chosen among adjacent rows, so a tuple must have all of them together.
    pub fn search_tuple(&self, file: &InputFile, watch: Watch) -> Result {
        let ways_out = "for `best:`, sort the rows by event, or pass --events adjacent if these are two events";
        self.search(file, ways_out, watch)
    }

    pub fn finish(&mut self, watch: Watch) -> Result {
        self.finish_file(watch)?;
        self.streamed.take().map_or(Ok(()), |(name, keys)| find_repeat(&name, keys, WAYS_OUT, watch))
    }

    /// A file that passes is an earlier one from then on.
    pub fn compare_with_earlier_files(&mut self, file: &Arc<InputFile>, (first, last): (Key, Key)) -> Result {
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

/// Reads a file's keys again, each with its first row.
fn each_key(file: &InputFile, mut visit: impl FnMut(Key, i64) -> Result) -> Result {
    let unreadable = |error: ReadError| Error::in_file(&file.path, error);
    let mut keys = file.open().and_then(|table| KeyReader::of_table(table, &file.mapping)).map_err(unreadable)?;
    let mut row = file.origin.row(0) as i64;
    while let Some(stretch) = keys.next().map_err(unreadable)? {
        visit(stretch.key, row)?;
        row += stretch.rows as i64;
    }
    Ok(())
}

fn add_keys(file: &InputFile, sorter: &mut Sorter, watch: Watch) -> Result {
    let mut watched = 0;
    each_key(file, |key, row| {
        sorter.extend(&[key.run, key.event, row, 0], watch)?;
        if row - watched < ROWS_PER_WATCH {
            return Ok(());
        }
        watched = row;
        watch()
    })
}

fn find_repeat(path: &Path, mut sorter: Sorter, ways_out: &str, watch: Watch) -> Result {
    let mut before = None;
    let mut compare = |record: &[i64]| {
        let (key, row) = (Key { run: record[0], event: record[1] }, record[2]);
        match before.replace((key, row)) {
            Some((same, first)) if same == key => Err(Error::in_file(
                path,
                format!("row {row}: {key} comes back, after it began at row {first}; {ways_out}"),
            )),
            _ => Ok(()),
        }
    };
    sorter.drain(&mut compare, watch)
}
