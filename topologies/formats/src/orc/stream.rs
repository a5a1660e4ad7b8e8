//! The bytes of one ORC stream, read and decompressed a little at a time.

use std::ops::Range;

use arrow_buffer::{Buffer, MutableBuffer};

use super::codec::Codec;
use crate::ReadError;
use crate::error::Result;
use crate::source::Source;

/// The least that is asked of the system at once, unless the stream ends sooner.
const READ_BYTES: usize = 16 << 10;
const BLOCK_HEADER_BYTES: usize = 3;

pub(super) struct Stream {
    file: Source,
    codec: Codec,
    /// The part of the file that is not read yet.
    unread: Range<u64>,
    /// Blocks that are read but not decompressed yet.
    blocks: Vec<u8>,
    blocks_left: Range<usize>,
    /// Slices of this go into batches. It is used again once they are all dropped, so it stays in cache.
    window: Buffer,
    /// The bytes of the window that are not consumed yet.
    ready: Range<usize>,
}

impl Stream {
    pub fn new(file: Source, codec: Codec, unread: Range<u64>) -> Self {
        Self { file, codec, unread, blocks: Vec::new(), blocks_left: 0..0, window: Buffer::default(), ready: 0..0 }
    }

    /// Goes to the place that the next of a row index's `positions` name. The stream must be new.
    pub fn seek(&mut self, positions: &mut impl Iterator<Item = u64>) -> Result<()> {
        let offset = positions.next().unwrap_or(0);
        if offset > self.unread.end - self.unread.start {
            return Err(ReadError::damaged("its row index points outside its data"));
        }
        self.unread.start += offset;
        if self.codec.compresses() { self.skip(positions.next().unwrap_or(0)) } else { Ok(()) }
    }

    pub fn skip(&mut self, mut bytes: u64) -> Result<()> {
        if !self.codec.compresses() && self.ready.is_empty() && bytes <= self.unread.end - self.unread.start {
            self.unread.start += std::mem::take(&mut bytes);
        }
        while bytes > 0 {
            match (self.peek(1)?.len() as u64).min(bytes) {
                0 => return Err(ReadError::ends_early()),
                some => (self.ready.start, bytes) = (self.ready.start + some as usize, bytes - some),
            }
        }
        Ok(())
    }

    /// The bytes at hand, which are at least `least` unless the stream ends sooner.
    #[inline]
    pub fn peek(&mut self, least: usize) -> Result<&[u8]> {
        if self.ready.len() < least && self.has_more() {
            self.refill(least, READ_BYTES)?;
        }
        Ok(&self.window[self.ready.clone()])
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.ready.start += bytes;
    }

    /// The next `bytes` bytes, without a copy, at an address that is a multiple of `align`.
    pub fn take(&mut self, bytes: usize, align: usize) -> Result<Buffer> {
        if self.ready.len() < bytes || !self.ready.start.is_multiple_of(align) || self.window.is_empty() {
            self.refill(bytes, 0)?;
        }
        if self.ready.len() < bytes {
            return Err(ReadError::ends_early());
        }
        self.consume(bytes);
        Ok(self.window.slice_with_length(self.ready.start - bytes, bytes))
    }

    /// Everything that is left, if that is at most `limit` bytes.
    pub fn read_to_end(mut self, limit: usize) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        loop {
            let bytes = self.peek(1)?;
            if bytes.is_empty() {
                return Ok(all);
            }
            if all.len() + bytes.len() > limit {
                return Err(ReadError::damaged(format!("it is larger than the limit of {} MiB", limit >> 20)));
            }
            all.extend_from_slice(bytes);
            self.ready = 0..0;
        }
    }

    fn has_more(&self) -> bool {
        !(self.unread.is_empty() && self.blocks_left.is_empty())
    }

    /// Moves the bytes at hand to the start of the window, and adds more until there are `least`. Of a file that is
    /// not compressed, `ahead` more are read.
    fn refill(&mut self, least: usize, ahead: usize) -> Result<()> {
        let mut filled = self.ready.len();
        let size = if self.codec.compresses() {
            // A small stream need not clear a whole block: no codec makes more than 2^16 bytes of one.
            let packed = (self.unread.end - self.unread.start).saturating_add(self.blocks_left.len() as u64);
            least.max(filled) + packed.saturating_mul(1 << 16).min(self.codec.block_bytes as u64) as usize
        } else {
            (least + ahead).max(filled).min(filled.saturating_add((self.unread.end - self.unread.start) as usize))
        };
        let mut window = self.own_window(size);
        let result = if self.codec.compresses() {
            self.decompress(&mut window, &mut filled, least)
        } else {
            let more = &mut window[filled..size];
            self.unread.start += more.len() as u64;
            filled = size;
            self.file.read_into(self.unread.start - more.len() as u64, more)
        };
        (self.window, self.ready) = (window.into(), 0..filled);
        result
    }

    /// A window of at least `size` bytes that nothing else refers to, which starts with the bytes at hand.
    fn own_window(&mut self, size: usize) -> MutableBuffer {
        let old = std::mem::take(&mut self.window);
        match if old.len() >= size.max(1) { old.into_mutable() } else { Err(old) } {
            Ok(mut window) => {
                window.copy_within(self.ready.clone(), 0);
                window
            }
            Err(old) => {
                // Pieces differ a little in size, and the spare room lets the next one fit too.
                let mut window = MutableBuffer::from_len_zeroed(size + size / 16 + 64);
                window[..self.ready.len()].copy_from_slice(&old[self.ready.clone()]);
                window
            }
        }
    }

    fn decompress(&mut self, window: &mut [u8], filled: &mut usize, least: usize) -> Result<()> {
        while *filled < least && self.has_more() {
            let codec = self.codec;
            let header = self.packed(BLOCK_HEADER_BYTES)?;
            let header = u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize;
            let (length, is_stored) = (header >> 1, header & 1 == 1);
            let (block, out) = (self.packed(length)?, &mut window[*filled..]);
            *filled += if is_stored {
                let out = out.get_mut(..length).ok_or_else(|| ReadError::damaged("a block is larger than declared"))?;
                out.copy_from_slice(block);
                length
            } else {
                codec.decompress(block, out)?
            };
        }
        Ok(())
    }

    /// The next `bytes` bytes as they are in the file. The header after them is read too, which saves a call.
    fn packed(&mut self, bytes: usize) -> Result<&[u8]> {
        let have = self.blocks_left.len();
        if have < bytes {
            let left = self.unread.end - self.unread.start;
            if (bytes - have) as u64 > left {
                return Err(ReadError::ends_early());
            }
            let more = left.min((bytes - have + BLOCK_HEADER_BYTES).max(READ_BYTES / 4) as u64) as usize;
            self.blocks.copy_within(self.blocks_left.clone(), 0);
            self.blocks.resize(self.blocks.len().max(have + more), 0);
            self.file.read_into(self.unread.start, &mut self.blocks[have..have + more])?;
            self.unread.start += more as u64;
            self.blocks_left = 0..have + more;
        }
        self.blocks_left.start += bytes;
        Ok(&self.blocks[self.blocks_left.start - bytes..self.blocks_left.start])
    }
}
