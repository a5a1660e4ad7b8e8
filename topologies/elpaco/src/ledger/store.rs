//! Keeps staged columns in memory up to a budget, and on disk beyond it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use gale_engine::{Column, Element, with_numbers};
use parking_lot::Mutex;

use crate::Error;
use crate::error::Result;

/// A spill file takes no more once it is this large. It has no name, so its space is freed with its last column.
const SPILL_FILE_BYTES: u64 = 256 << 20;

pub(crate) struct Store {
    folder: PathBuf,
    budget_bytes: usize,
    in_memory: Arc<AtomicUsize>,
    /// The current spill file, and its end.
    spill: Mutex<Option<(Arc<File>, u64)>>,
}

/// Plain columns of one length.
pub(crate) struct Stored {
    bytes: usize,
    place: Place,
}

enum Place {
    Memory { columns: Vec<Column>, in_memory: Arc<AtomicUsize> },
    Disk { file: Arc<File>, offset: u64, rows: usize, readers: Vec<Reader> },
}

type Reader = fn(&File, &mut u64, usize) -> io::Result<Column>;

fn read<T: Element + bytemuck::Pod>(file: &File, offset: &mut u64, rows: usize) -> io::Result<Column> {
    let mut values = vec![T::zeroed(); rows];
    file.read_exact_at(bytemuck::cast_slice_mut(&mut values), *offset)?;
    *offset += size_of_val(&values[..]) as u64;
    Ok(values.into())
}

fn raw(column: &Column) -> (&[u8], Reader) {
    fn typed<T: Element + bytemuck::Pod>(values: &[T]) -> (&[u8], Reader) {
        (bytemuck::cast_slice(values), read::<T>)
    }
    with_numbers!(column, values => typed(values), _ => unreachable!("only plain columns are staged"))
}

impl Store {
    pub fn new(folder: PathBuf, budget_bytes: usize) -> Self {
        Self { folder, budget_bytes, in_memory: Arc::default(), spill: Mutex::default() }
    }

    pub fn budget_bytes(&self) -> usize {
        self.budget_bytes
    }

    /// A file without a name, which is gone once it is closed.
    pub fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.folder).map_err(|error| self.error(error))
    }

    pub fn error(&self, error: impl std::fmt::Display) -> Error {
        let way_out = "free some space there, or name another folder with -c gale.select.scratch.dir=DIR";
        Error::in_file(&self.folder, format!("cannot use a scratch file: {error}; {way_out}"))
    }

    pub fn keep(&self, columns: &[Column]) -> Result<Stored> {
        let bytes: usize = columns.iter().map(|column| column.pinned_bytes() + size_of::<Column>()).sum();
        if self
            .in_memory
            .fetch_update(Relaxed, Relaxed, |used| Some(used + bytes).filter(|&sum| sum <= self.budget_bytes))
            .is_ok()
        {
            return Ok(Stored {
                bytes,
                place: Place::Memory { columns: columns.to_vec(), in_memory: self.in_memory.clone() },
            });
        }
        let (parts, readers): (Vec<_>, _) = columns.iter().map(raw).unzip();
        let data = parts.concat();
        let mut spill = self.spill.lock();
        let (file, offset) = match spill.take().filter(|(_, end)| *end < SPILL_FILE_BYTES) {
            Some(current) => current,
            None => (Arc::new(self.scratch_file()?), 0),
        };
        *spill = Some((file.clone(), offset + data.len() as u64));
        drop(spill);
        file.write_all_at(&data, offset).map_err(|error| self.error(error))?;
        Ok(Stored { bytes, place: Place::Disk { file, offset, rows: columns[0].len(), readers } })
    }

    pub fn load(&self, stored: Stored) -> Result<Vec<Column>> {
        match &stored.place {
            Place::Memory { columns, .. } => Ok(columns.clone()),
            &Place::Disk { ref file, mut offset, rows, ref readers } => {
                readers.iter().map(|read| read(file, &mut offset, rows).map_err(|error| self.error(error))).collect()
            }
        }
    }
}

impl Stored {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        if let Place::Memory { in_memory, .. } = &self.place {
            in_memory.fetch_sub(self.bytes, Relaxed);
        }
    }
}
