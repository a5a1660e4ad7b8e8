//! Joins the fragments of events once every split is committed.
//!
//! The whole events go to a scratch file of tracks, which the topology then reads like any other input.

use std::sync::Arc;

use gale_engine::Column;
use gale_formats::{Compression, OrcFile, OrcWriter, Table, TableWriter};

use super::Watch;
use super::sorter::{KEY_WORDS, Sorter};
use crate::Error;
use crate::error::Result;
use crate::input::{EVENT_TRACKS_MAX, Inputs, Key};
use crate::ledger::{Store, Stored};
use crate::plan::{CHARGE, Plan, list, numbers, values};

/// Joined tracks are written this many at a time.
const WRITE_ROWS: usize = 8192;

/// A list of records for each fragment, one for each track: its run, event, event size and row, then the bits of its
/// values. `columns` has a row for each fragment: its first row, run, event and size, then lists of its tracks.
pub(crate) fn fragment_records(columns: &[Column]) -> Column {
    let (keys, tracks) = columns.split_at(KEY_WORDS);
    let ([rows, runs, events, sizes], offsets) =
        ([0, 1, 2, 3].map(|key| values::<i64>(&keys[key])), list(&tracks[0]).0);
    let mut records = vec![0; offsets[rows.len()] as usize * columns.len()];
    let keys = offsets.windows(2).enumerate().flat_map(|(fragment, bounds)| {
        (rows[fragment]..)
            .map(move |row| [runs[fragment], events[fragment], sizes[fragment], row])
            .take((bounds[1] - bounds[0]) as usize)
    });
    records
        .chunks_exact_mut(columns.len())
        .zip(keys)
        .for_each(|(record, key)| record[..KEY_WORDS].copy_from_slice(&key));
    for (column, items) in tracks.iter().map(|column| list(column).1).enumerate() {
        let words = records.chunks_exact_mut(columns.len()).map(|record| &mut record[KEY_WORDS + column]);
        if column == CHARGE {
            words.zip(values::<i8>(items)).for_each(|(word, &charge)| *word = charge.into());
        } else {
            let items = numbers(items);
            words.enumerate().for_each(|(track, word)| *word = items.get(track).to_bits() as i64);
        }
    }
    Column::list(offsets.iter().map(|offset| offset * columns.len() as u32).collect(), records.into())
}

pub(crate) struct Fragments<'a> {
    store: &'a Store,
    width: usize,
    sorter: Sorter<'a>,
}

impl<'a> Fragments<'a> {
    pub fn new(plan: &Plan, store: &'a Store) -> Self {
        let width = KEY_WORDS + plan.track_columns();
        Self { store, width, sorter: Sorter::new(store, width) }
    }

    pub fn add(&mut self, records: Stored, watch: Watch) -> Result {
        self.sorter.extend(values(&self.store.load(records)?[0]), watch)
    }

    /// The events that the fragments so far make, if there are any, in the order of their keys.
    pub fn join(&mut self, inputs: &Inputs, watch: Watch) -> Result<Option<Arc<dyn Table>>> {
        if self.sorter.is_empty() {
            return Ok(None);
        }
        let (store, width, file) = (self.store, self.width, self.store.scratch_file()?);
        let fields = table(&[], width).into_iter().enumerate().map(|(field, column)| (format!("c{field}"), column));
        let writer = file
            .try_clone()
            .and_then(|file| OrcWriter::new(file, &Vec::from_iter(fields), Compression::None, Default::default()));
        let mut joiner = Joiner { inputs, width, records: Vec::new(), event_start: 0 };
        let mut writer = Box::new(writer.map_err(|error| store.error(error))?);
        let mut flush = |joiner: &mut Joiner| -> Result {
            writer.write(&table(&joiner.records, width)).map_err(|error| store.error(error))?;
            joiner.records.clear();
            joiner.event_start = 0;
            Ok(())
        };
        let mut add = |record: &[i64]| {
            let event = &joiner.records[joiner.event_start..];
            if !event.is_empty() && (event[..3] != record[..3] || event.len() / width > EVENT_TRACKS_MAX as usize) {
                joiner.end_event()?;
                if joiner.records.len() >= WRITE_ROWS * width {
                    flush(&mut joiner)?;
                }
            }
            joiner.records.extend_from_slice(record);
            Ok(())
        };
        self.sorter.drain(&mut add, watch)?;
        joiner.end_event()?;
        flush(&mut joiner)?;
        writer.finish().map_err(|error| store.error(error))?;
        Ok(Some(OrcFile::open(file).map_err(|error| store.error(error))?))
    }
}

struct Joiner<'a> {
    inputs: &'a Inputs,
    width: usize,
    /// Whole events that are not written yet, and then the tracks so far of the current one.
    records: Vec<i64>,
    event_start: usize,
}

impl Joiner<'_> {
    /// Checks that the current event is whole, and gives it a size if it has none.
    fn end_event(&mut self) -> Result {
        let event = &mut self.records[self.event_start..];
        let (key, size, tracks) = (Key { run: event[0], event: event[1] }, event[2], (event.len() / self.width) as i64);
        let problem = if tracks > EVENT_TRACKS_MAX as i64 {
            format!(
                "has more tracks than the limit of {EVENT_TRACKS_MAX}; check that its number is not shared by other events"
            )
        } else if tracks < size {
            let way_out = "add the file that has the rest or, if tracks were filtered after counting, pass --column eventSize=none";
            format!("is incomplete: its eventSize is {size}, but the input has {tracks} of its tracks; {way_out}")
        } else if tracks > size && size > 0 {
            let way_out = "give each event its own number, or pass --events scattered if they are one event";
            format!("has {tracks} scattered tracks, but its eventSize is {size}; {way_out}")
        } else {
            event.chunks_exact_mut(self.width).for_each(|record| record[2] = tracks);
            self.event_start = self.records.len();
            return Ok(());
        };
        Err(Error::Failed(format!("{}: {key} {problem}", self.inputs.place(event[3] as u64))))
    }
}

/// Run, event, size and the tracks' columns.
fn table(records: &[i64], width: usize) -> Vec<Column> {
    let words = |word: usize| records.chunks_exact(width).map(move |record| record[word]);
    let keys = (0..3).map(|word| Vec::from_iter(words(word)).into());
    let tracks = (KEY_WORDS..width).map(|word| match word - KEY_WORDS {
        CHARGE => Vec::from_iter(words(word).map(|charge| charge as i8)).into(),
        _ => Vec::from_iter(words(word).map(|bits| f64::from_bits(bits as u64))).into(),
    });
    keys.chain(tracks).collect()
}
