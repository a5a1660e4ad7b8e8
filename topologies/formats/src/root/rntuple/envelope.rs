//! RNTuple's metadata: envelopes with a checksum, which hold frames of little-endian numbers.

use arrow_buffer::Buffer;
use xxhash_rust::xxh3::xxh3_64;

use crate::ReadError;
use crate::error::Result;
use crate::root::buffer::garbled;
use crate::root::payload::Payload;
use crate::source::Source;

/// Enough to list ten million pages.
const ENVELOPE_BYTES_MAX: u64 = 256 << 20;

/// Where an envelope is, its size there, and its size when it is decompressed.
pub(super) struct Link {
    pub seek: u64,
    pub bytes: u64,
    pub length: u64,
}

impl Link {
    /// What is between the envelope's first word and its checksum.
    pub fn read(&self, source: &Source) -> Result<Buffer> {
        let envelope = Payload::new(source, self.seek, self.bytes, self.length)?.whole(ENVELOPE_BYTES_MAX)?;
        match envelope.split_last_chunk() {
            Some((rest, &sum)) if rest.len() >= 8 && u64::from_le_bytes(sum) == xxh3_64(rest) => {
                Ok(envelope.slice_with_length(8, rest.len() - 8))
            }
            _ => Err(ReadError::damaged("the checksum of its metadata is wrong")),
        }
    }
}

pub(super) fn too_new() -> ReadError {
    ReadError::Unusable("it uses a feature of RNTuple that Gale does not know; update Gale, or write a TTree".into())
}

pub(super) struct Reader<'a>(&'a [u8]);

macro_rules! numbers {
    ($($number:ident),*) => {$(
        pub fn $number(&mut self) -> Result<$number> {
            self.take(size_of::<$number>()).map(bytemuck::pod_read_unaligned)
        }
    )*};
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(garbled)
    }

    numbers!(u16, u32, i32, u64, i64, f64);

    pub fn string(&mut self) -> Result<String> {
        let length = self.u32()? as usize;
        Ok(String::from_utf8_lossy(self.take(length)?).into_owned())
    }

    pub fn check_features(&mut self) -> Result<()> {
        if self.u64()? == 0 { Ok(()) } else { Err(too_new()) }
    }

    /// The contents of the next frame, and its number of items if it is a list.
    pub fn frame(&mut self) -> Result<(Self, u32)> {
        let size = self.i64()?;
        let mut frame = Self(self.take((size.unsigned_abs() as usize).checked_sub(8).ok_or_else(garbled)?)?);
        let items = if size < 0 { frame.u32()? } else { 0 };
        Ok((frame, items))
    }

    /// The frames of a list.
    pub fn frames(&mut self) -> Result<Vec<(Self, u32)>> {
        let (mut list, items) = self.frame()?;
        (0..items).map(|_| list.frame()).collect()
    }

    /// A place in the file, and a size.
    pub fn locator(&mut self) -> Result<(u64, u64)> {
        const LARGE: u32 = 1;
        let bytes = match self.i32()? {
            size @ 0.. => size as u64,
            other if other.unsigned_abs() >> 24 == LARGE => self.u64()?,
            _ => return Err(too_new()),
        };
        Ok((self.u64()?, bytes))
    }
}
