//! Decompresses a stream's blocks.

use orc_rust::proto::CompressionKind;

use crate::ReadError;
use crate::codec::{DEFLATE, ZSTD};
use crate::error::Result;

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
