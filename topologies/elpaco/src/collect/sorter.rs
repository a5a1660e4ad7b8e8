//! Sorts records of a few integers in bounded memory, through scratch files.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};

use super::Watch;
use crate::error::Result;
use crate::ledger::Store;

/// Records are ordered by this many of their first integers.
pub(crate) const KEY_WORDS: usize = 4;
/// This many sorted files of one generation are merged into one, which bounds the open files and their buffers.
const FAN_IN: usize = 128;
const BUFFER_BYTES: usize = 64 << 10;
const RECORDS_PER_WATCH: u64 = 1 << 16;

type Visit<'a> = &'a mut dyn FnMut(&[i64]) -> Result;

pub(crate) struct Sorter<'a> {
    store: &'a Store,
    width: usize,
    unsorted: Vec<i64>,
    /// The generations descend.
    files: Vec<SortedFile>,
}

struct SortedFile {
    file: File,
    records: u64,
    generation: u32,
}

fn key(record: &[i64]) -> [i64; KEY_WORDS] {
    *record.first_chunk().expect("a record starts with its key")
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
            self.spill(0, |sorter, visit| sorter.drain_unsorted(visit))?;
            while let Some(oldest) = self.files.len().checked_sub(FAN_IN)
                && self.files[oldest].generation == self.files[self.files.len() - 1].generation
            {
                let files = self.files.split_off(oldest);
                self.spill(files[0].generation + 1, |sorter, visit| sorter.merge(files, visit, watch))?;
            }
        }
        self.unsorted.extend_from_slice(records);
        Ok(())
    }

    /// Visits every record in order.
    pub fn drain(&mut self, visit: Visit, watch: Watch) -> Result {
        if self.files.is_empty() {
            return self.drain_unsorted(visit);
        }
        self.spill(0, |sorter, visit| sorter.drain_unsorted(visit))?;
        self.unsorted = Vec::new();
        let files = std::mem::take(&mut self.files);
        self.merge(files, visit, watch)
    }

    fn drain_unsorted(&mut self, visit: Visit) -> Result {
        let mut records: Vec<&[i64]> = self.unsorted.chunks_exact(self.width).collect();
        records.sort_by(|a, b| a[..KEY_WORDS].cmp(&b[..KEY_WORDS]));
        records.into_iter().try_for_each(visit)?;
        self.unsorted.clear();
        Ok(())
    }

    fn spill(&mut self, generation: u32, produce: impl FnOnce(&mut Self, Visit) -> Result) -> Result {
        let (store, mut records) = (self.store, 0);
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, store.scratch_file()?);
        produce(self, &mut |record| {
            records += 1;
            writer.write_all(bytemuck::cast_slice(record)).map_err(|error| store.error(error))
        })?;
        let mut file = writer.into_inner().map_err(|error| store.error(error))?;
        file.rewind().map_err(|error| store.error(error))?;
        self.files.extend((records > 0).then_some(SortedFile { file, records, generation }));
        Ok(())
    }

    fn merge(&self, files: Vec<SortedFile>, visit: Visit, watch: Watch) -> Result {
        let read = |reader: &mut BufReader<File>, record: &mut [i64]| {
            reader.read_exact(bytemuck::cast_slice_mut(record)).map_err(|error| self.store.error(error))
        };
        let (mut heads, mut sources) = (BinaryHeap::new(), Vec::new());
        for SortedFile { file, records, .. } in files {
            let (mut reader, mut record) = (BufReader::with_capacity(BUFFER_BYTES, file), vec![0; self.width]);
            read(&mut reader, &mut record)?;
            heads.push(Reverse((key(&record), sources.len())));
            sources.push((reader, record, records));
        }
        while let Some(mut head) = heads.peek_mut() {
            let (reader, record, left) = &mut sources[head.0.1];
            visit(record)?;
            *left -= 1;
            if *left % RECORDS_PER_WATCH == 0 {
                watch()?;
            }
            if *left == 0 {
                PeekMut::pop(head);
            } else {
                read(reader, record)?;
                head.0.0 = key(record);
            }
        }
        Ok(())
    }
}
