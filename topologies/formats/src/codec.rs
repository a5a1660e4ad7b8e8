//! The codecs that several formats share, a block at a time.

use std::cell::RefCell;
use std::io;

use crate::Compression;

thread_local! {
    // One context serves all of a thread's columns, so that it stays in cache.
    pub(crate) static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    pub(crate) static DEFLATE: RefCell<libdeflater::Decompressor> = RefCell::default();
}

/// Compresses blocks for writing, as fast as each codec can.
pub(crate) enum Encoder {
    None,
    /// With the header and the checksum of zlib, or without.
    Deflate(libdeflater::Compressor, bool),
    Zstd(zstd::bulk::Compressor<'static>),
    Snappy(Box<snap::raw::Encoder>),
    Lz4,
}

impl Encoder {
    pub fn new(compression: Compression, has_zlib_header: bool) -> Self {
        match compression {
            Compression::None => Self::None,
            Compression::Zlib => {
                Self::Deflate(libdeflater::Compressor::new(libdeflater::CompressionLvl::fastest()), has_zlib_header)
            }
            Compression::Zstd => Self::Zstd(zstd::bulk::Compressor::new(1).expect("1 is a level")),
            Compression::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Compression::Lz4 => Self::Lz4,
        }
    }

    /// The compressed `block`, which is put in `room`, unless that would be no smaller.
    pub fn compress<'a>(&mut self, block: &[u8], room: &'a mut Vec<u8>) -> io::Result<Option<&'a [u8]>> {
        room.resize(room.len().max(block.len() + block.len() / 4 + 1024), 0);
        let size = match self {
            Self::Deflate(codec, true) => codec.zlib_compress(block, room).map_err(io::Error::other)?,
            Self::Deflate(codec, false) => codec.deflate_compress(block, room).map_err(io::Error::other)?,
            Self::Zstd(codec) => codec.compress_to_buffer(block, &mut room[..])?,
            Self::Snappy(codec) => codec.compress(block, room)?,
            Self::Lz4 => lz4_flex::block::compress_into(block, room).map_err(io::Error::other)?,
            Self::None => block.len(),
        };
        Ok((size < block.len()).then_some(&room[..size]))
    }
}
