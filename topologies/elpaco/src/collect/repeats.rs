//! Without `eventSize`, an event that is cut in two would lose candidates in silence. This finds such events.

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
    /// The last key so far, and the split that it is in.
    last: Option<(Key, Split)>,
    /// Whether the keys of the current file have failed to ascend. Only then can one come back.
    descends: bool,
}

impl RepeatCheck {
    /// Takes the splits of files without sizes, in order.
    pub fn add(&mut self, split: &Split, order: KeyOrder, store: &Store, watch: Watch) -> Result {
        let file = &split.file;
        if let Some((first, last)) = order.first_and_last {
            match self.last.replace((last, split.clone())) {
                Some((before, earlier)) if earlier.file.number == file.number => self.descends |= before >= first,
                Some((before, earlier)) if before == first => {
                    let earlier = earlier.file.path.display();
                    return Err(Error::in_file(&file.path, format!("row 0: {first} also ends {earlier}; {WAYS_OUT}")));
                }
                _ => {}
            }
        }
        self.descends |= order.descends;
        if split.rows.end == file.rows && std::mem::take(&mut self.descends) {
            search(file, store, watch)
        } else {
            Ok(())
        }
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
