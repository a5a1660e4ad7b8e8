//! Bytes that are read by position, with every range checked against their size first.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::ReadError;
use crate::error::Result;

#[derive(Clone)]
pub(crate) enum Source {
    File(Arc<File>, u64),
    Memory(Arc<Vec<u8>>),
}

impl Source {
    pub fn new(file: File) -> Result<Self> {
        let size = file.metadata()?.len();
        Ok(Self::File(Arc::new(file), size))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File(_, size) => *size,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    pub fn range(&self, offset: u64, length: u64) -> Result<Range<u64>> {
        let end = offset.checked_add(length).filter(|&end| end <= self.size());
        end.map(|end| offset..end).ok_or_else(|| {
            ReadError::damaged(format!("it ends at byte {}, before its data does, as if truncated", self.size()))
        })
    }

    pub fn read_into(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.range(offset, into.len() as u64)?;
        match self {
            Self::File(file, _) => file.read_exact_at(into, offset).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => ReadError::damaged("it has shrunk since it was opened"),
                _ => error.into(),
            }),
            Self::Memory(bytes) => Ok((&bytes[offset as usize..]).read_exact(into)?),
        }
    }

    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        self.range(offset, length)?;
        let mut bytes = vec![0; length as usize];
        self.read_into(offset, &mut bytes).map(|()| bytes)
    }

    /// As [`Source::read`], but stops at the end.
    pub fn read_up_to(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        self.read(offset, length.min(self.size().saturating_sub(offset)))
    }

    /// The bytes of `range` as a stream, which ends early if they do.
    pub fn section(&self, range: Range<u64>) -> Section {
        Section { source: self.clone(), unread: range.start..range.end.min(self.size()) }
    }
}

pub(crate) struct Section {
    source: Source,
    unread: Range<u64>,
}

impl Read for Section {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let wanted = self.unread.end.saturating_sub(self.unread.start).min(into.len() as u64) as usize;
        let read = match &self.source {
            _ if wanted == 0 => 0,
            Source::File(file, _) => file.read_at(&mut into[..wanted], self.unread.start)?,
            Source::Memory(bytes) => (&bytes[self.unread.start as usize..]).read(&mut into[..wanted])?,
        };
        self.unread.start += read as u64;
        Ok(read)
    }
}
