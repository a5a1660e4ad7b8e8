//! Committed parts on disk. An interrupted run resumes from its journal, and shards are merged from theirs.
//!
//! After a line with the format's version come records: a length, a checksum, a MessagePack value, and perhaps the
//! bytes of some columns. The first describes the job. Each split then has one for each batch, and one that commits it.
//! Nothing is synced along the way: whatever a crash tears off fails its checksum, and is done again.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::store::{from_raw, raw};
use super::{Holds, Part, Store, Tally};
use crate::Error;
use crate::error::Result;
use crate::input::KeyOrder;

const MAGIC: &[u8] = b"Gale journal 1\n";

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
            match rmp_serde::from_read(&mut bytes).map_err(|error| unreadable(&error))? {
                Record::<Tally>::Commit { order, tally, .. } => return Ok(Part { tally, batches, order }),
                Record::Batch { holds, rows, letters } => {
                    let columns =
                        from_raw(&letters, rows, |into| bytes.read_exact(into)).map_err(|error| unreadable(&error))?;
                    batches.push((holds, store.keep(&columns)?));
                }
            }
        }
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
        rmp_serde::encode::write_named(&mut self.record, value).map_err(io::Error::other)?;
        columns.iter().for_each(|bytes| self.record.extend_from_slice(bytes));
        let words = [self.record.len() as u64 - 16, xxh3_64(&self.record[16..])];
        self.record[..16].copy_from_slice(bytemuck::bytes_of(&words));
        self.file.write_all_at(&self.record, self.end).map(|()| self.end += self.record.len() as u64)
    }

    pub fn write(&mut self, split: u32, part: &Part, store: &Store) -> io::Result<()> {
        for (holds, stored) in &part.batches {
            let columns = store.load(stored).map_err(io::Error::other)?;
            let (bytes, letters): (Vec<_>, _) = columns.iter().map(raw).unzip();
            self.append(&Record::<()>::Batch { holds: *holds, rows: columns[0].len(), letters }, &bytes)?;
        }
        self.append(&Record::Commit { split, order: part.order, tally: &part.tally }, &[])
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}
