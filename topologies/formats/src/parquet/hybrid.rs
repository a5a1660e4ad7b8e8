//! Parquet's mix of runs and bit-packed groups, which holds levels and dictionary indexes.

use prost::encoding::decode_varint;

use crate::ReadError;
use crate::error::Result;
use crate::page::append_bits;

/// A type wide enough for the values.
pub(super) trait Index: Copy + Into<u32> {
    fn from_bits(bits: u32) -> Self;

    /// Appends the eight values of each group of `width` bytes.
    fn unpack(groups: &[u8], width: usize, out: &mut Vec<Self>) {
        let mut padded = [0; 40];
        for group in groups.chunks(width) {
            padded[..group.len()].copy_from_slice(group);
            out.extend((0..8).map(|index| index * width).map(|bit| {
                let word = u64::from_le_bytes(*padded[bit / 8..].first_chunk().expect("there is padding"));
                Self::from_bits((word >> (bit % 8) & ((1 << width) - 1)) as u32)
            }));
        }
    }
}

impl Index for u32 {
    fn from_bits(bits: u32) -> Self {
        bits
    }
}

impl Index for u8 {
    fn from_bits(bits: u32) -> Self {
        bits as u8
    }

    fn unpack(groups: &[u8], width: usize, out: &mut Vec<u8>) {
        if width == 1 {
            return append_bits(groups, out);
        }
        for group in groups.chunks(width) {
            let word = group.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            out.extend((0..8).map(|index| (word >> (index * width) & ((1 << width) - 1)) as u8));
        }
    }
}

pub(super) struct Hybrid<'a> {
    pub bytes: &'a [u8],
    /// The bits of each value, at most 32.
    pub width: usize,
    pub count: usize,
}

enum Group<'a> {
    Run(u32, u64),
    Packed(&'a [u8]),
}

impl<'a> Hybrid<'a> {
    fn group(&self, bytes: &mut &'a [u8]) -> Result<Group<'a>> {
        let header = decode_varint(bytes).map_err(|_| ReadError::ends_early())?;
        if header & 1 == 0 {
            let value = bytes.split_off(..self.width.div_ceil(8)).ok_or_else(ReadError::ends_early)?;
            return Ok(Group::Run(value.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)), header >> 1));
        }
        // Some writers leave out the padding of the last group.
        let length = (header >> 1).saturating_mul(self.width as u64).min(bytes.len() as u64) as usize;
        Ok(Group::Packed(bytes.split_off(..length).expect("it is no longer than the rest")))
    }

    /// The value, if one run holds them all.
    pub fn constant(&self) -> Option<u32> {
        match self.group(&mut { self.bytes }) {
            _ if self.width == 0 => Some(0),
            Ok(Group::Run(value, count)) if count >= self.count as u64 => Some(value),
            _ => None,
        }
    }

    pub fn decode<I: Index>(&self) -> Result<Vec<I>> {
        let (mut values, mut bytes) = (Vec::with_capacity(self.count + 8), self.bytes);
        while values.len() < self.count && self.width > 0 {
            let left = self.count - values.len();
            match self.group(&mut bytes)? {
                Group::Run(value, count) => {
                    values.resize(values.len() + count.min(left as u64) as usize, I::from_bits(value))
                }
                Group::Packed(groups) => {
                    I::unpack(&groups[..groups.len().min(left.div_ceil(8) * self.width)], self.width, &mut values)
                }
            }
        }
        values.resize(self.count, I::from_bits(0));
        Ok(values)
    }
}
