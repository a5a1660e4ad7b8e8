//! Keeps staged columns in memory up to a budget, and on disk beyond it.

use std::borrow::Cow;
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
    Disk { file: Arc<File>, offset: u64, rows: usize, letters: Vec<u8> },
}

/// The bytes of a plain column, and a letter for its type.
pub(super) fn raw(column: &Column) -> (&[u8], u8) {
    let letter = match column {
        Column::I8(_) => b'b',
        Column::I32(_) => b'i',
        Column::I64(_) => b'l',
        Column::F32(_) => b'f',
        _ => b'd',
    };
    (
        with_numbers!(column, values => bytemuck::cast_slice(values), _ => unreachable!("only plain columns are staged")),
        letter,
    )
}

/// Columns of `rows` each, of the types that have these `letters`, whose bytes `fill` supplies in turn.
pub(super) fn from_raw(
    letters: &[u8],
    rows: usize,
    mut fill: impl FnMut(&mut [u8]) -> io::Result<()>,
) -> io::Result<Vec<Column>> {
    fn typed<T: Element + bytemuck::Pod>(
        rows: usize,
        fill: &mut dyn FnMut(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<Column> {
        let mut values = vec![T::zeroed(); rows];
        fill(bytemuck::cast_slice_mut(&mut values)).map(|()| values.into())
    }
    let column = |letter: &u8| match letter {
        b'b' => typed::<i8>(rows, &mut fill),
        b'i' => typed::<i32>(rows, &mut fill),
        b'l' => typed::<i64>(rows, &mut fill),
        b'f' => typed::<f32>(rows, &mut fill),
        _ => typed::<f64>(rows, &mut fill),
    };
    letters.iter().map(column).collect()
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
            .try_update(Relaxed, Relaxed, |used| Some(used + bytes).filter(|&sum| sum <= self.budget_bytes))
            .is_ok()
        {
            return Ok(Stored {
                bytes,
                place: Place::Memory { columns: columns.to_vec(), in_memory: self.in_memory.clone() },
            });
        }
        let (parts, letters): (Vec<_>, _) = columns.iter().map(raw).unzip();
        let data = if let [only] = parts[..] { Cow::Borrowed(only) } else { parts.concat().into() };
        let mut spill = self.spill.lock();
        let (file, offset) = match spill.take().filter(|(_, end)| *end < SPILL_FILE_BYTES) {
            Some(current) => current,
            None => (Arc::new(self.scratch_file()?), 0),
        };
        *spill = Some((file.clone(), offset + data.len() as u64));
        drop(spill);
        file.write_all_at(&data, offset).map_err(|error| self.error(error))?;
        Ok(Stored { bytes, place: Place::Disk { file, offset, rows: columns[0].len(), letters } })
    }

    pub fn load(&self, stored: &Stored) -> Result<Vec<Column>> {
        match &stored.place {
            Place::Memory { columns, .. } => Ok(columns.clone()),
            &Place::Disk { ref file, mut offset, rows, ref letters } => {
                let fill = |bytes: &mut [u8]| file.read_exact_at(bytes, offset).map(|()| offset += bytes.len() as u64);
                from_raw(letters, rows, fill).map_err(|error| self.error(error))
            }
        }
    }
}

impl Stored {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Its file, where it starts in that, and its rows, unless it is in memory.
    pub fn on_disk(&self) -> Option<(Arc<File>, u64, usize)> {
        let Place::Disk { file, offset, rows, .. } = &self.place else { return None };
        Some((file.clone(), *offset, *rows))
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        if let Place::Memory { in_memory, .. } = &self.place {
            in_memory.fetch_sub(self.bytes, Relaxed);
        }
    }
}
