//! Sorts records of a few integers in bounded memory, through scratch files.

use std::array::from_fn;
use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::Watch;
use crate::error::Result;
use crate::ledger::{Store, Stored};
use crate::plan::values;

/// Records are ordered by this many of their first integers.
pub(crate) const KEY_WORDS: usize = 4;
/// This many sorted files of one generation are merged into one, which bounds the open files and their buffers.
const FAN_IN: usize = 256;
const BUFFER_BYTES: usize = 32 << 10;
/// Sorted records are merged from where the store has put them if they have this share of its budget.
const OWN_FILE_SHARE: usize = 16;

type Visit<'a> = &'a mut dyn FnMut(&[i64]) -> Result;

pub(crate) struct Sorter<'a> {
    store: &'a Store,
    width: usize,
    unsorted: Vec<i64>,
    /// The generations descend.
    files: Vec<SortedFile>,
}

struct SortedFile {
    file: Arc<File>,
    /// What is not read yet.
    bytes: Range<u64>,
    generation: u32,
}

fn key(record: &[i64]) -> [i64; KEY_WORDS] {
    *record.first_chunk().expect("a record starts with its key")
}

/// The `records` in the order of their keys. Whole numbers sort several times faster than keys that must be fetched,
/// so each is as much of its key as fits above its position, and only ties are then compared in full.
pub(super) fn in_order(records: &[i64], width: usize) -> impl Iterator<Item = &[i64]> {
    let (keys, bits) = (|| records.chunks_exact(width).map(key), |span: u64| u64::BITS - span.leading_zeros());
    let (mut lows, mut highs) = ([i64::MAX; KEY_WORDS], [i64::MIN; KEY_WORDS]);
    for key in keys() {
        (lows, highs) = (from_fn(|word| lows[word].min(key[word])), from_fn(|word| highs[word].max(key[word])));
    }
    let position_bits = bits(keys().len() as u64);
    let mut room = u64::BITS - position_bits;
    // For each word: the bits that are kept of it, and those that are dropped.
    let cuts: [_; KEY_WORDS] = from_fn(|word| {
        let all = bits(highs[word].abs_diff(lows[word]));
        let kept = all.min(room);
        room -= kept;
        (kept, all - kept)
    });
    let pack = |(position, key): (usize, [i64; KEY_WORDS])| {
        let add = |head: u64, word: usize| {
            head.unbounded_shl(cuts[word].0) | key[word].abs_diff(lows[word]).unbounded_shr(cuts[word].1)
        };
        (0..KEY_WORDS).fold(0, add) << position_bits | position as u64
    };
    let record = move |packed: u64| &records[(packed & ((1 << position_bits) - 1)) as usize * width..][..width];
    let mut packed = Vec::from_iter(keys().enumerate().map(pack));
    packed.sort_unstable();
    for ties in packed.chunk_by_mut(|a, b| a >> position_bits == b >> position_bits).filter(|ties| ties.len() > 1) {
        ties.sort_by_key(|&packed| key(record(packed)));
    }
    packed.into_iter().map(record)
}

impl<'a> Sorter<'a> {
    pub fn new(store: &'a Store, width: usize) -> Self {
        Self { store, width, unsorted: Vec::new(), files: Vec::new() }
    }

    /// Adds whole records.
    pub fn extend(&mut self, records: &[i64], watch: Watch) -> Result {
        if !self.unsorted.is_empty()
            && size_of_val(&self.unsorted[..]) + size_of_val(records) > self.store.budget_bytes() / 2
        {
            self.spill(0, Self::drain_unsorted)?;
            self.merge_generations(watch)?;
        }
        self.unsorted.extend_from_slice(records);
        Ok(())
    }

    /// Adds one column of records that are in order. Returns their number.
    pub fn add_sorted(&mut self, records: &Stored, watch: Watch) -> Result<u64> {
        let is_large = records.bytes() >= self.store.budget_bytes() / OWN_FILE_SHARE;
        let words = if let Some((file, offset, words)) = records.on_disk().filter(|_| is_large) {
            self.files.push(SortedFile { file, bytes: offset..offset + 8 * words as u64, generation: 0 });
            self.merge_generations(watch).map(|()| words)?
        } else {
            let column = self.store.load(records)?.remove(0);
            self.extend(values(&column), watch).map(|()| column.len())?
        };
        Ok((words / self.width) as u64)
    }

    fn merge_generations(&mut self, watch: Watch) -> Result {
        while let Some(oldest) = self.files.len().checked_sub(FAN_IN)
            && self.files[oldest].generation == self.files[self.files.len() - 1].generation
        {
            let files = self.files.split_off(oldest);
            self.spill(files[0].generation + 1, |sorter, visit| sorter.merge(files, visit, watch))?;
        }
        Ok(())
    }

    /// Visits every record in order.
    pub fn drain(&mut self, visit: Visit, watch: Watch) -> Result {
        if self.files.is_empty() {
            return self.drain_unsorted(visit);
        }
        self.spill(0, Self::drain_unsorted)?;
        self.unsorted = Vec::new();
        let files = std::mem::take(&mut self.files);
        self.merge(files, visit, watch)
    }

    fn drain_unsorted(&mut self, visit: Visit) -> Result {
        in_order(&self.unsorted, self.width).try_for_each(visit)?;
        self.unsorted.clear();
        Ok(())
    }

    fn spill(&mut self, generation: u32, produce: impl FnOnce(&mut Self, Visit) -> Result) -> Result {
        let store = self.store;
        let mut writer = BufWriter::with_capacity(8 * BUFFER_BYTES, store.scratch_file()?);
        produce(self, &mut |record| {
            writer.write_all(bytemuck::cast_slice(record)).map_err(|error| store.error(error))
        })?;
        let mut file = writer.into_inner().map_err(|error| store.error(error))?;
        let bytes = 0..file.stream_position().map_err(|error| store.error(error))?;
        self.files.extend((!bytes.is_empty()).then(|| SortedFile { file: file.into(), bytes, generation }));
        Ok(())
    }

    /// Sorts, a block at a time, all that nothing unread can come before. That is faster than a heap of the files'
    /// heads, whose every step is a branch that cannot be predicted.
    fn merge(&self, files: Vec<SortedFile>, visit: Visit, watch: Watch) -> Result {
        let mut block = Vec::new();
        let (width, mut sources) = (self.width, Vec::from_iter(files.into_iter().map(|file| (file, Vec::new()))));
        let full = BUFFER_BYTES.div_ceil(8 * width) * width;
        loop {
            for (SortedFile { file, bytes, .. }, buffer) in sources.iter_mut().filter(|it| it.1.len() <= full / 2) {
                let kept = buffer.len();
                buffer.resize((full as u64).min(kept as u64 + (bytes.end - bytes.start) / 8) as usize, 0);
                let more = bytemuck::cast_slice_mut(&mut buffer[kept..]);
                file.read_exact_at(more, bytes.start).map_err(|error| self.store.error(error))?;
                bytes.start += more.len() as u64;
            }
            sources.retain(|(_, buffer)| !buffer.is_empty());
            let lasts = sources.iter().map(|(_, buffer)| key(&buffer[buffer.len() - width..]));
            let Some(limit) = lasts.min() else { return Ok(()) };
            for (_, buffer) in &mut sources {
                let ready = buffer.chunks_exact(width).take_while(|record| key(record) <= limit).count();
                block.extend(buffer.drain(..ready * width));
            }
            in_order(&block, width).try_for_each(&mut *visit).and_then(|()| watch())?;
            block.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_out_in_order_however_they_went_in_and_whatever_the_range_of_their_keys() {
        gale_test_support::for_seeds(40, |seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            let shifts: [u32; 5] = from_fn(|_| *rng.choice(&[0, 30, 50, 62, 63]).unwrap());
            let (batches, longest) = *rng.choice(&[(3 * FAN_IN, 20), (8, 3000)]).unwrap();
            let store = Store::new(std::env::temp_dir(), *rng.choice(&[0, 500, 100_000]).unwrap());
            let (mut sorter, mut expected, watch) = (Sorter::new(&store, 5), Vec::new(), &mut || Ok(()));
            for _ in 0..rng.usize(..batches) {
                let mut records = Vec::from_iter((0..rng.usize(..longest)).map(|_| shifts.map(|by| rng.i64(..) >> by)));
                expected.extend_from_slice(&records);
                if rng.bool() {
                    sorter.extend(records.as_flattened(), watch).unwrap();
                } else {
                    records.sort_unstable();
                    let stored = store.keep(&[records.concat().into()]).unwrap();
                    assert_eq!(sorter.add_sorted(&stored, watch).unwrap(), records.len() as u64);
                }
            }
            let mut found: Vec<[i64; 5]> = Vec::new();
            let mut keep = |record: &[i64]| {
                found.push(record.try_into().unwrap());
                Ok(())
            };
            sorter.drain(&mut keep, watch).unwrap();
            assert!(found.is_sorted_by_key(|record| key(record)));
            [&mut found, &mut expected].into_iter().for_each(|records| records.sort_unstable());
            assert_eq!(found, expected);
        });
    }
}
