//! ORC's run-length encoding of bytes, and the truth values that are packed into such bytes.

use super::stream::Stream;
use crate::ReadError;
use crate::error::Result;

/// A group is a header and one byte that repeats 3 to 130 times, or a header and 1 to 128 literal bytes.
const GROUP_VALUES_MAX: usize = 130;
const REPEAT_MIN: usize = 3;
/// Groups up to this long are written with one store.
const SHORT: usize = 16;
const STRIDE: usize = 1024;

pub(super) struct ByteDecoder {
    pub stream: Stream,
    /// Values that were decoded beyond the last read.
    spare: Vec<u8>,
}

impl ByteDecoder {
    pub fn new(stream: Stream) -> Self {
        Self { stream, spare: Vec::new() }
    }

    pub fn is_drained(&mut self) -> Result<bool> {
        Ok(self.spare.is_empty() && self.stream.peek(1)?.is_empty())
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut values = vec![0; count + GROUP_VALUES_MAX + 2 * SHORT];
        let mut filled = self.spare.len();
        values[..filled].copy_from_slice(&self.spare);
        while filled < count {
            let bytes = self.stream.peek(STRIDE + 2 * GROUP_VALUES_MAX)?;
            let used = match bytes.first_chunk() {
                Some(bytes) => many_groups(bytes, &mut values, &mut filled, count),
                None => any_group(bytes, &mut values, &mut filled).ok_or_else(ReadError::ends_early)?,
            };
            self.stream.consume(used);
        }
        self.spare.clear();
        self.spare.extend_from_slice(&values[count..filled]);
        values.truncate(count);
        Ok(values)
    }
}

/// Decodes one group, and returns its size in bytes.
#[inline(never)]
fn any_group(bytes: &[u8], values: &mut [u8], filled: &mut usize) -> Option<usize> {
    let header = *bytes.first()? as i8;
    let (count, used) = if header < 0 {
        let count = usize::from(header.unsigned_abs());
        values[*filled..][..count].copy_from_slice(bytes.get(1..=count)?);
        (count, 1 + count)
    } else {
        let count = header as usize + REPEAT_MIN;
        values[*filled..][..count].fill(*bytes.get(1)?);
        (count, 2)
    };
    *filled += count;
    Some(used)
}

/// Decodes groups that start in the first [`STRIDE`] bytes until there are `count` values, and returns the bytes used.
///
/// Charges are as good as random, which gives a group for every few tracks. A repeat nearly always follows literals,
/// so each turn takes some literals or none and then one repeat, without a branch that depends on the data.
fn many_groups(
    bytes: &[u8; STRIDE + 2 * GROUP_VALUES_MAX],
    values: &mut [u8],
    filled: &mut usize,
    count: usize,
) -> usize {
    // The size of the turn that would start at each byte. It leaves one load and one addition between two turns.
    let mut sizes = [0u8; STRIDE];
    for (size, &header) in sizes.iter_mut().zip(bytes) {
        *size = if header < 128 { 2 } else { 3u8.wrapping_sub(header) };
    }
    let (mut used, mut at) = (0, *filled);
    while used < STRIDE && at < count {
        let size = usize::from(sizes[used]);
        let (literals, ahead) = (size.saturating_sub(3), &bytes[used..used + 2 * GROUP_VALUES_MAX]);
        if let Some(&[header, value]) = ahead.get(size.wrapping_sub(2)..size)
            && literals <= SHORT
            && usize::from(header) + REPEAT_MIN <= SHORT
        {
            let out = &mut values[at..at + 2 * SHORT];
            out[..SHORT].copy_from_slice(&ahead[1..=SHORT]);
            out[literals..literals + SHORT].fill(value);
            (used, at) = (used + size, at + literals + usize::from(header) + REPEAT_MIN);
        } else {
            let mut end = at;
            used += any_group(ahead, values, &mut end).expect("a whole group is at hand");
            at = end;
        }
    }
    *filled = at;
    used
}

pub(super) struct BitDecoder {
    pub bytes: ByteDecoder,
    /// The bits of the last byte that are not read yet.
    spare: Vec<u8>,
}

impl BitDecoder {
    pub fn new(stream: Stream) -> Self {
        Self { bytes: ByteDecoder::new(stream), spare: Vec::new() }
    }

    /// Each bit as 0 or 1.
    pub fn read(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bits = std::mem::take(&mut self.spare);
        let bytes = self.bytes.read(count.saturating_sub(bits.len()).div_ceil(8))?;
        bits.reserve(8 * bytes.len());
        for byte in bytes {
            // Puts bit 7 - i of the byte at the bottom of byte i.
            bits.extend(
                ((u64::from(byte).wrapping_mul(0x8040_2010_0804_0201) >> 7) & 0x0101_0101_0101_0101).to_le_bytes(),
            );
        }
        self.spare = bits.split_off(count);
        Ok(bits)
    }
}
