//! The codecs, a block at a time.

use std::cell::RefCell;
use std::io;

use orc_rust::proto::CompressionKind;

use crate::error::Result;
use crate::{Compression, ReadError};

thread_local! {
    // One context serves all of a thread's streams, so that it stays in cache.
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    static DEFLATE: RefCell<libdeflater::Decompressor> = RefCell::default();
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Codec {
    pub kind: CompressionKind,
    /// The most that a block holds once it is decompressed.
    pub block_bytes: usize,
}

impl Codec {
    pub fn name(self) -> String {
        self.kind.as_str_name().to_lowercase()
    }

    pub fn compresses(self) -> bool {
        self.kind != CompressionKind::None
    }

    /// Returns how many bytes of `out` the block filled.
    pub fn decompress(self, block: &[u8], out: &mut [u8]) -> Result<usize> {
        let size = match self.kind {
            CompressionKind::Zlib => DEFLATE.with_borrow_mut(|codec| codec.deflate_decompress(block, out).ok()),
            CompressionKind::Zstd => ZSTD.with_borrow_mut(|codec| codec.decompress_to_buffer(block, out).ok()),
            CompressionKind::Snappy => snap::raw::Decoder::new().decompress(block, out).ok(),
            CompressionKind::Lz4 => lz4_flex::block::decompress_into(block, out).ok(),
            CompressionKind::Lzo => lzokay::decompress::decompress(block, out).ok(),
            CompressionKind::None => unreachable!("an uncompressed file has no blocks"),
        };
        size.ok_or_else(|| ReadError::damaged(format!("a {} block does not decompress", self.name())))
    }
}

/// Compresses streams for writing.
pub(super) enum Encoder {
    None,
    Zlib(libdeflater::Compressor),
    Zstd(zstd::bulk::Compressor<'static>),
    Snappy(Box<snap::raw::Encoder>),
    Lz4,
}

impl Encoder {
    pub const BLOCK_BYTES: usize = 64 << 10;

    pub fn new(compression: Compression) -> Self {
        match compression {
            Compression::None => Self::None,
            Compression::Zlib => Self::Zlib(libdeflater::Compressor::new(libdeflater::CompressionLvl::fastest())),
            Compression::Zstd => Self::Zstd(zstd::bulk::Compressor::new(1).expect("1 is a level")),
            Compression::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Compression::Lz4 => Self::Lz4,
        }
    }

    pub fn kind(&self) -> CompressionKind {
        match self {
            Self::None => CompressionKind::None,
            Self::Zlib(_) => CompressionKind::Zlib,
            Self::Zstd(_) => CompressionKind::Zstd,
            Self::Snappy(_) => CompressionKind::Snappy,
            Self::Lz4 => CompressionKind::Lz4,
        }
    }

    /// Replaces `stream` with its blocks.
    pub fn pack(&mut self, stream: &mut Vec<u8>) -> io::Result<()> {
        if matches!(self, Self::None) {
            return Ok(());
        }
        let (mut packed, mut room) = (Vec::with_capacity(stream.capacity()), vec![0; 2 * Self::BLOCK_BYTES]);
        for block in stream.chunks(Self::BLOCK_BYTES) {
            let size = match self {
                Self::Zlib(codec) => codec.deflate_compress(block, &mut room).map_err(io::Error::other)?,
                Self::Zstd(codec) => codec.compress_to_buffer(block, &mut room[..])?,
                Self::Snappy(codec) => codec.compress(block, &mut room)?,
                Self::Lz4 => lz4_flex::block::compress_into(block, &mut room).map_err(io::Error::other)?,
                Self::None => block.len(),
            };
            let (bytes, is_stored) = if size < block.len() { (&room[..size], 0) } else { (block, 1) };
            packed.extend(&((bytes.len() as u32) << 1 | is_stored).to_le_bytes()[..3]);
            packed.extend(bytes);
        }
        *stream = packed;
        Ok(())
    }
}
