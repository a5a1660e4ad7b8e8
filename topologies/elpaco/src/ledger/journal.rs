//! Committed parts on disk. An interrupted run resumes from its journal, and shards are merged from theirs.
//!
//! After a line with the format's version come records: a length, a checksum, a MessagePack value, and perhaps the
//! bytes of some columns. The first describes the job. Each split then has one for each batch, and one that commits it.
//! Nothing is synced along the way: whatever a crash tears off fails its checksum, and is done again.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::store::{from_raw, raw};
use super::{Holds, Part, Store, Stored, Tally};
use crate::Error;
use crate::error::Result;
use crate::input::KeyOrder;

const MAGIC: &[u8] = b"Gale journal 2\n";

#[derive(Serialize, Deserialize)]
enum Record<T> {
    Batch { holds: Holds, rows: usize, letters: Vec<u8> },
    Commit { split: u32, order: KeyOrder, tally: T },
}

/// The record at `offset`, which moves past it. `None` if it is not whole.
fn read_record(file: &File, offset: &mut u64) -> io::Result<Option<Vec<u8>>> {
    let (mut words, left) = ([0u64; 2], file.metadata()?.len().saturating_sub(*offset));
    if left < 16 {
        return Ok(None);
    }
    file.read_exact_at(bytemuck::bytes_of_mut(&mut words), *offset)?;
    let mut bytes = vec![0; if words[0] <= left - 16 { words[0] as usize } else { 0 }];
    file.read_exact_at(&mut bytes, *offset + 16)?;
    *offset += 16 + bytes.len() as u64;
    Ok(Some(bytes).filter(|bytes| !bytes.is_empty() && xxh3_64(bytes) == words[1]))
}

pub(crate) struct JournalReader {
    pub path: PathBuf,
    /// Where the records of each split are.
    splits: BTreeMap<u32, Range<u64>>,
    /// The end of the last that is whole.
    end: u64,
}

impl JournalReader {
    /// Returns the description of its job too, or `None` if this is no journal of a version that is known.
    pub fn open<H: DeserializeOwned>(path: &Path) -> io::Result<Option<(Self, H)>> {
        let (file, mut magic, mut offset) = (File::open(path)?, Vec::new(), MAGIC.len() as u64);
        (&file).take(offset).read_to_end(&mut magic)?;
        let job = (magic == MAGIC).then(|| read_record(&file, &mut offset)).transpose()?.flatten();
        let Some(job) = job.and_then(|bytes| rmp_serde::from_slice(&bytes).ok()) else { return Ok(None) };
        let mut journal = Self { path: path.to_owned(), splits: BTreeMap::new(), end: offset };
        while let Some(bytes) = read_record(&file, &mut offset)? {
            if let Ok(Record::<serde::de::IgnoredAny>::Commit { split, .. }) = rmp_serde::from_slice(&bytes) {
                journal.splits.insert(split, std::mem::replace(&mut journal.end, offset)..offset);
            }
        }
        Ok(Some((journal, job)))
    }

    pub fn first(&self) -> Option<u32> {
        self.splits.keys().next().copied()
    }

    pub fn has(&self, split: u32) -> bool {
        self.splits.contains_key(&split)
    }

    pub fn read(&self, split: u32, store: &Store) -> Result<Part> {
        let unreadable = |error: &dyn std::fmt::Display| {
            Error::in_file(&self.path, format!("{error}; remove it, and run that job again"))
        };
        let (file, mut offset, mut batches) =
            (File::open(&self.path).map_err(|error| unreadable(&error))?, self.splits[&split].start, Vec::new());
        loop {
            let bytes = read_record(&file, &mut offset).map_err(|error| unreadable(&error))?;
            let mut bytes = bytes.as_deref().ok_or_else(|| unreadable(&"it has changed"))?;
            if let Some(part) = take_record(&mut bytes, &mut batches, store).map_err(|error| unreadable(&error))? {
                return part;
            }
        }
    }
}

fn put_record(out: &mut impl Write, value: &impl Serialize, columns: &[&[u8]]) -> io::Result<()> {
    rmp_serde::encode::write_named(out, value).map_err(io::Error::other)?;
    columns.iter().try_for_each(|bytes| out.write_all(bytes))
}

/// Adds one record to the `batches` of a part. Returns the part if that ends it, or why it cannot be kept.
fn take_record(
    input: &mut impl Read,
    batches: &mut Vec<(Holds, Stored)>,
    store: &Store,
) -> io::Result<Option<Result<Part>>> {
    Ok(match rmp_serde::from_read(&mut *input).map_err(io::Error::other)? {
        Record::<Tally>::Commit { order, tally, .. } => {
            Some(Ok(Part { tally, batches: std::mem::take(batches), order }))
        }
        Record::Batch { holds, rows, letters } => {
            let columns = from_raw(&letters, rows, |into| input.read_exact(into))?;
            store.keep(&columns).map(|stored| batches.push((holds, stored))).err().map(Err)
        }
    })
}

impl Part {
    fn each_record(
        &self,
        split: u32,
        store: &Store,
        mut put: impl FnMut(&Record<&Tally>, &[&[u8]]) -> io::Result<()>,
    ) -> io::Result<()> {
        for (holds, stored) in &self.batches {
            let columns = store.load(stored).map_err(io::Error::other)?;
            let (bytes, letters): (Vec<_>, _) = columns.iter().map(raw).unzip();
            put(&Record::Batch { holds: *holds, rows: columns[0].len(), letters }, &bytes)?;
        }
        put(&Record::Commit { split, order: self.order, tally: &self.tally }, &[])
    }

    /// Writes its records without lengths or checksums, for another process.
    pub fn send(&self, out: &mut impl Write, store: &Store) -> io::Result<()> {
        self.each_record(0, store, |record, columns| put_record(out, record, columns))
    }

    /// The outer error is the line's, and the inner one the store's.
    pub fn receive(input: &mut impl Read, store: &Store) -> io::Result<Result<Self>> {
        let mut batches = Vec::new();
        std::iter::repeat_with(|| take_record(input, &mut batches, store))
            .find_map(io::Result::transpose)
            .expect("it is endless")
    }
}

pub(crate) struct JournalWriter {
    file: File,
    end: u64,
    record: Vec<u8>,
}

impl JournalWriter {
    /// Starts `file` afresh, with the description of its `job`.
    pub fn create(file: File, job: &impl Serialize) -> io::Result<Self> {
        file.set_len(0).and_then(|()| file.write_all_at(MAGIC, 0))?;
        let mut journal = Self { file, end: MAGIC.len() as u64, record: Vec::new() };
        journal.append(job, &[]).map(|()| journal)
    }

    /// Goes on after what `earlier` has found whole in `file`.
    pub fn resume(file: File, earlier: &JournalReader) -> io::Result<Self> {
        file.set_len(earlier.end).map(|()| Self { file, end: earlier.end, record: Vec::new() })
    }

    fn append(&mut self, value: &impl Serialize, columns: &[&[u8]]) -> io::Result<()> {
        self.record.clear();
        self.record.resize(16, 0);
        put_record(&mut self.record, value, columns)?;
        let words = [self.record.len() as u64 - 16, xxh3_64(&self.record[16..])];
        self.record[..16].copy_from_slice(bytemuck::bytes_of(&words));
        self.file.write_all_at(&self.record, self.end).map(|()| self.end += self.record.len() as u64)
    }

    pub fn write(&mut self, split: u32, part: &Part, store: &Store) -> io::Result<()> {
        part.each_record(split, store, |record, columns| self.append(record, columns))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}
