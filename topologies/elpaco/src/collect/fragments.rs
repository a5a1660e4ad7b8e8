//! Joins the fragments of events once every split is committed.
//!
//! The whole events go to a scratch file of tracks, which the topology then reads like any other input.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use gale_engine::Column;
use gale_formats::{Compression, Format, OrcFile, Schema, Table, Writer};

use super::Watch;
use super::sorter::{KEY_WORDS, Sorter, in_order};
use crate::Error;
use crate::error::Result;
use crate::input::{EVENT_TRACKS_MAX, InputFile, Inputs, Key};
use crate::ledger::{Store, Stored};
use crate::plan::{CHARGE, Plan, list, numbers, values};

/// Joined tracks are written this many at a time.
const WRITE_ROWS: usize = 4096;
/// The merge runs ahead of the writing by at most so many of those.
const BLOCKS_AHEAD: usize = 16;

/// One list of records in the order of their keys, one for each track: its run, event, event size and row, then the bits
/// of its values. `columns` has a row for each fragment: its first row, run, event and size, then lists of its tracks.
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
    let mut sorted = Vec::with_capacity(records.len());
    in_order(&records, columns.len()).for_each(|record| sorted.extend_from_slice(record));
    Column::list(vec![0, sorted.len() as u32].into(), sorted.into())
}

pub(crate) struct Fragments<'a> {
    store: &'a Store,
    width: usize,
    sorter: Sorter<'a>,
    /// Whether their momenta are pt, eta and phi, once there are any.
    is_polar: Option<bool>,
    pub tracks: u64,
}

impl<'a> Fragments<'a> {
    pub fn new(plan: &Plan, store: &'a Store) -> Self {
        let width = KEY_WORDS + plan.input_columns();
        Self { store, width, sorter: Sorter::new(store, width), is_polar: None, tracks: 0 }
    }

    pub fn add(&mut self, file: &InputFile, records: &Stored, watch: Watch) -> Result {
        if *self.is_polar.get_or_insert(file.mapping.is_polar) != file.mapping.is_polar {
            let problem = "its tracks are to be joined with others, but only some have px, py and pz; store all alike";
            return Err(Error::in_file(&file.path, problem));
        }
        self.sorter.add_sorted(records, watch).map(|tracks| self.tracks += tracks)
    }

    /// The events that the fragments make, if there are any, in the order of their keys. The last column has each
    /// track's row in the input. With `may_be_cut_short`, an incomplete event is left out with a warning.
    pub fn join(
        &mut self,
        inputs: &Inputs,
        may_be_cut_short: bool,
        watch: Watch,
    ) -> Result<Option<(Arc<dyn Table>, bool)>> {
        let Some(is_polar) = self.is_polar else { return Ok(None) };
        let (store, width, file) = (self.store, self.width, self.store.scratch_file()?);
        let fields = table(&[], width).into_iter().enumerate().map(|(field, column)| (format!("c{field}"), column));
        let schema = Schema { name: String::new(), fields: fields.collect() };
        let writer = file.try_clone().and_then(|file| Writer::new(file, Format::Orc, Compression::None, &[schema], 1));
        let mut writer = writer.map_err(|error| store.error(error))?;
        let mut joiner =
            Joiner { inputs, width, records: Vec::new(), event_start: 0, left_out: may_be_cut_short.then_some(0) };
        // Writing takes as long as merging, and the topology's threads have nothing to do meanwhile.
        std::thread::scope(|scope| {
            let (blocks, to_write) = sync_channel::<Vec<i64>>(BLOCKS_AHEAD);
            let writing = scope.spawn(move || {
                to_write.into_iter().try_for_each(|records| writer.write(0, &table(&records, width)))?;
                writer.finish(&[Default::default()])
            });
            let joined = joiner.join(&mut self.sorter, move |records| blocks.send(records).is_ok(), watch);
            writing.join().expect("writing does not panic").map_err(|error| store.error(error)).and(joined)
        })?;
        if let Some(events @ 1..) = joiner.left_out {
            tracing::warn!("{events} events are left out, because the rest of their tracks had not come yet");
        }
        Ok(Some((OrcFile::open(file).map_err(|error| store.error(error))?, is_polar)))
    }
}

struct Joiner<'a> {
    inputs: &'a Inputs,
    width: usize,
    /// Whole events that are not written yet, and then the tracks so far of the current one.
    records: Vec<i64>,
    event_start: usize,
    /// The incomplete events so far, if they are no error.
    left_out: Option<u64>,
}

impl Joiner<'_> {
    /// Gives `write` the records of whole events, for as long as that takes them.
    fn join(&mut self, sorter: &mut Sorter, write: impl Fn(Vec<i64>) -> bool, watch: Watch) -> Result {
        let flush = |joiner: &mut Self| {
            let next = Vec::with_capacity(joiner.records.len());
            joiner.event_start = 0;
            if write(std::mem::replace(&mut joiner.records, next)) {
                Ok(())
            } else {
                Err(Error::Failed("the joined events cannot be written".to_owned()))
            }
        };
        let mut add = |record: &[i64]| {
            let event = &self.records[self.event_start..];
            if !event.is_empty() && (event[..3] != record[..3] || event.len() > EVENT_TRACKS_MAX as usize * self.width)
            {
                self.end_event()?;
                if self.records.len() >= WRITE_ROWS * self.width {
                    flush(self)?;
                }
            }
            self.records.extend_from_slice(record);
            Ok(())
        };
        sorter.drain(&mut add, watch)?;
        self.end_event().and_then(|()| flush(self))
    }

    /// Checks that the current event is whole, and gives it a size if it has none.
    fn end_event(&mut self) -> Result {
        let event = &mut self.records[self.event_start..];
        let (key, size, tracks) = (Key { run: event[0], event: event[1] }, event[2], (event.len() / self.width) as i64);
        let problem = if tracks > EVENT_TRACKS_MAX as i64 {
            format!(
                "has more tracks than the limit of {EVENT_TRACKS_MAX}; check that its number is not shared by other events"
            )
        } else if let Some(left_out) = self.left_out.as_mut().filter(|_| tracks < size) {
            *left_out += 1;
            self.records.truncate(self.event_start);
            return Ok(());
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

/// Run, event, size, the tracks' columns and the row.
fn table(records: &[i64], width: usize) -> Vec<Column> {
    let words = |word: usize| records.chunks_exact(width).map(move |record| record[word]);
    let keys = (0..3).map(|word| Vec::from_iter(words(word)).into());
    let tracks = (KEY_WORDS..width).map(|word| match word - KEY_WORDS {
        CHARGE => Vec::from_iter(words(word).map(|charge| charge as i8)).into(),
        _ => Vec::from_iter(words(word).map(|bits| f64::from_bits(bits as u64))).into(),
    });
    keys.chain(tracks).chain([Vec::from_iter(words(3)).into()]).collect()
}
