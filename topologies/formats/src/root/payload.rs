//! ROOT's compressed blocks. A basket can be a whole column, so only the block that is being read is in memory.

use std::ops::Range;

use arrow_buffer::Buffer;
use xxhash_rust::xxh3::xxh3_64;
use xxhash_rust::xxh64::xxh64;

use crate::ReadError;
use crate::codec::{DEFLATE, ZSTD};
use crate::error::Result;
use crate::source::Source;
use crate::spare::Reused;

pub(super) const HEADER_BYTES: usize = 9;
/// Bytes that are not compressed are read this many at a time.
const PLAIN_BLOCK_BYTES: u64 = 256 << 10;
const LZMA_MEMORY_MAX: u64 = 128 << 20;

/// The bytes of an object, a basket or a page.
pub(super) struct Payload {
    source: Source,
    stored: Range<u64>,
    len: u64,
    /// Where each block that is known so far starts: in the file, and among the payload's bytes.
    blocks: Vec<(u64, u64)>,
    /// The last block that was read, and its start.
    current: (Buffer, u64),
}

fn sizes(header: &[u8]) -> (usize, usize) {
    let size = |bytes: &[u8]| u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]) as usize;
    (size(&header[3..]), size(&header[6..]))
}

/// Lends `with` some bytes of the file.
fn with_packed<T>(source: &Source, range: Range<u64>, with: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let mut packed = Reused::with_length((range.end - range.start) as usize);
    source.read_into(range.start, &mut packed.0).and_then(|()| with(&packed.0))
}

fn bad_checksum() -> ReadError {
    ReadError::damaged("its checksum is wrong")
}

/// Takes one block off `blocks`, and appends its bytes to `out`, which may grow to `limit`.
fn decompress(blocks: &mut &[u8], out: &mut Vec<u8>, limit: u64) -> Result<()> {
    let header = blocks.split_off(..HEADER_BYTES).ok_or_else(ReadError::ends_early)?;
    let ((packed, size), start) = (sizes(header), out.len());
    let packed = blocks.split_off(..packed).ok_or_else(ReadError::ends_early)?;
    if size == 0 || (start + size) as u64 > limit {
        return Err(ReadError::damaged("a block's size is garbled"));
    }
    out.reserve(size);
    out.resize(if header.starts_with(b"ZS") { start } else { start + size }, 0);
    let (codec, written) = match &header[..2] {
        b"ZS" => {
            let mut rest = std::io::Cursor::new(&mut *out);
            rest.set_position(start as u64);
            ("zstd", ZSTD.with_borrow_mut(|codec| codec.decompress_to_buffer(packed, &mut rest).ok()))
        }
        b"ZL" => ("zlib", DEFLATE.with_borrow_mut(|codec| codec.zlib_decompress(packed, &mut out[start..]).ok())),
        b"L4" => match packed.split_first_chunk() {
            Some((&sum, packed)) if u64::from_be_bytes(sum) == xxh64(packed, 0) => {
                ("LZ4", lz4_flex::block::decompress_into(packed, &mut out[start..]).ok())
            }
            _ => return Err(bad_checksum()),
        },
        b"XZ" => {
            use liblzma::stream::{Action, Status, Stream};
            let stream = Stream::new_stream_decoder(LZMA_MEMORY_MAX, 0).ok().and_then(|mut stream| {
                matches!(stream.process(packed, &mut out[start..], Action::Finish), Ok(Status::StreamEnd))
                    .then_some(stream)
            });
            ("LZMA", stream.map(|stream| stream.total_out() as usize))
        }
        b"CS" => return Err(ReadError::Unusable("it has the codec of ROOT 4; write it again with hadd".to_owned())),
        _ => return Err(ReadError::damaged("a block's codec is garbled")),
    };
    if written == Some(size) { Ok(()) } else { Err(ReadError::damaged(format!("a {codec} block does not decompress"))) }
}

impl Payload {
    /// `stored` bytes at `seek`, which make `len` bytes. If those are equal, they are not compressed.
    pub fn new(source: &Source, seek: u64, stored: u64, len: u64) -> Result<Self> {
        let (stored, current) = (source.range(seek, stored)?, Default::default());
        Ok(Self { source: source.clone(), stored, len, blocks: vec![(seek, 0)], current })
    }

    /// Bytes that are in memory already.
    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        let len = bytes.len() as u64;
        Self {
            source: Source::Memory(bytes.into()),
            stored: 0..len,
            len,
            blocks: Vec::new(),
            current: Default::default(),
        }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    fn is_plain(&self) -> bool {
        self.stored.end - self.stored.start == self.len
    }

    pub fn whole(self, limit: u64) -> Result<Buffer> {
        self.whole_checked(limit, false)
    }

    /// With `has_checksum`, the hash of the stored bytes follows them.
    pub fn whole_checked(self, limit: u64, has_checksum: bool) -> Result<Buffer> {
        let stored = self.stored.end - self.stored.start;
        if self.len.max(stored) > limit {
            return Err(ReadError::damaged(format!("a part of it is larger than the limit of {} MiB", limit >> 20)));
        }
        with_packed(
            &self.source,
            self.source.range(self.stored.start, stored + 8 * u64::from(has_checksum))?,
            |bytes| {
                let (mut blocks, sum) = bytes.split_at(stored as usize);
                if has_checksum && sum != xxh3_64(blocks).to_le_bytes() {
                    return Err(bad_checksum());
                }
                let mut out = Reused::with_room(self.len as usize);
                out.0.extend_from_slice(if self.is_plain() { blocks } else { &[] });
                while (out.0.len() as u64) < self.len {
                    decompress(&mut blocks, &mut out.0, self.len)?;
                }
                Ok(out.into())
            },
        )
    }

    /// The bytes from `at` to the end of their block.
    pub fn rest_of_block(&mut self, at: u64) -> Result<Buffer> {
        if at >= self.len {
            return Err(ReadError::ends_early());
        }
        if !(self.current.1..self.current.1 + self.current.0.len() as u64).contains(&at) {
            self.current = Default::default();
            self.current = match self.is_plain() {
                true => (self.source.read(self.stored.start + at, PLAIN_BLOCK_BYTES.min(self.len - at))?.into(), at),
                false => self.compressed_block(at)?,
            };
        }
        Ok(self.current.0.slice((at - self.current.1) as usize))
    }

    fn compressed_block(&mut self, at: u64) -> Result<(Buffer, u64)> {
        while let Some(&(seek, start)) = self.blocks.last().filter(|&&(_, start)| start <= at) {
            let (packed, size) = sizes(&self.source.read(seek, HEADER_BYTES as u64)?);
            let end = seek + (HEADER_BYTES + packed) as u64;
            if end > self.stored.end || size == 0 {
                return Err(ReadError::damaged("a block's size is garbled"));
            }
            self.blocks.push((end, start + size as u64));
        }
        let next = self.blocks.partition_point(|&(_, start)| start <= at);
        let ((seek, start), (end, next_start)) = (self.blocks[next - 1], self.blocks[next]);
        let mut out = Reused::with_room((next_start - start) as usize);
        with_packed(&self.source, seek..end, |mut block| decompress(&mut block, &mut out.0, self.len - start))?;
        Ok((out.into(), start))
    }

    /// The bytes of `range`. They are copied only if they span blocks.
    pub fn read(&mut self, range: Range<u64>) -> Result<Buffer> {
        let (length, mut bytes) = ((range.end - range.start) as usize, Vec::new());
        while bytes.len() < length {
            let block = self.rest_of_block(range.start + bytes.len() as u64)?;
            if bytes.is_empty() && block.len() >= length {
                return Ok(block.slice_with_length(0, length));
            }
            bytes.extend_from_slice(&block[..block.len().min(length - bytes.len())]);
        }
        Ok(bytes.into())
    }
}
