//! ORC's two run-length encodings of integers. A repeat stays a repeat.

use super::sink::Sink;
use super::stream::Stream;
use crate::ReadError;
use crate::error::Result;

const GROUP_VALUES_MAX: usize = 512;
/// 512 values of 64 bits, 31 patches and a header.
const GROUP_BYTES_MAX: usize = 4400;

/// The widths in bits that a five-bit code stands for.
const WIDTHS: [u8; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56,
    64,
];

#[derive(Debug, Clone, Copy)]
enum Group {
    Repeat {
        value: i64,
        count: usize,
    },
    /// These of the decoder's literals.
    Literals {
        start: usize,
        end: usize,
    },
}

impl Group {
    const EMPTY: Self = Self::Literals { start: 0, end: 0 };

    /// Gives `sink` up to `wanted` values, takes them off `wanted`, and returns the rest of the group.
    #[inline(always)]
    fn pour(self, literals: &[i64], wanted: &mut usize, sink: &mut impl Sink) -> Self {
        match self {
            Self::Repeat { value, count } => {
                let taken = count.min(*wanted);
                sink.repeat(value, taken);
                *wanted -= taken;
                if taken == count { Self::EMPTY } else { Self::Repeat { value, count: count - taken } }
            }
            Self::Literals { start, end } => {
                let taken = (end - start).min(*wanted);
                sink.literals(&literals[start..start + taken]);
                *wanted -= taken;
                Self::Literals { start: start + taken, end }
            }
        }
    }
}

type Literals = [i64; GROUP_VALUES_MAX];

pub(super) struct IntegerDecoder {
    pub stream: Stream,
    version_2: bool,
    /// The lengths of lists have no sign.
    signed: bool,
    literals: Box<Literals>,
    /// What the last read left of its last group.
    rest: Group,
}

impl IntegerDecoder {
    pub fn new(stream: Stream, version_2: bool, signed: bool) -> Self {
        Self { stream, version_2, signed, literals: Box::new([0; GROUP_VALUES_MAX]), rest: Group::EMPTY }
    }

    pub fn is_drained(&mut self) -> Result<bool> {
        Ok(matches!(self.rest, Group::Literals { start, end } if start == end) && self.stream.peek(1)?.is_empty())
    }

    pub fn read(&mut self, count: usize, sink: &mut impl Sink) -> Result<()> {
        if self.signed { self.read_as::<true>(count, sink) } else { self.read_as::<false>(count, sink) }
    }

    fn read_as<const SIGNED: bool>(&mut self, mut count: usize, sink: &mut impl Sink) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let mut rest = self.rest.pour(&self.literals[..], &mut count, sink);
        while count > 0 {
            let bytes = self.stream.peek(GROUP_BYTES_MAX)?;
            // A group that starts by here is whole, unless the stream itself is cut short.
            let last_start = bytes.len().saturating_sub(GROUP_BYTES_MAX);
            let mut input = Input::<SIGNED> { bytes, at: 0 };
            while count > 0 && input.at <= last_start {
                let group = if self.version_2 {
                    input.group_v2(&mut self.literals)
                } else {
                    input.group_v1(&mut self.literals)
                };
                let group = group.ok_or_else(|| ReadError::damaged("its integers are garbled or end too early"))?;
                rest = group.pour(&self.literals[..], &mut count, sink);
            }
            let used = input.at;
            self.stream.consume(used);
        }
        self.rest = rest;
        Ok(())
    }
}

#[inline(always)]
fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

struct Input<'a, const SIGNED: bool> {
    bytes: &'a [u8],
    at: usize,
}

impl<const SIGNED: bool> Input<'_, SIGNED> {
    #[inline(always)]
    fn value(stored: u64) -> i64 {
        if SIGNED { unzigzag(stored) } else { stored as i64 }
    }

    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.at += 1;
        self.bytes.get(self.at - 1).copied()
    }

    /// The eight bytes from `at` on, most significant first, with zeros past the end.
    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        let rest = self.bytes.get(at..).unwrap_or_default();
        match rest.first_chunk() {
            Some(&word) => u64::from_be_bytes(word),
            None => rest.iter().zip((0..8).rev()).map(|(&byte, place)| u64::from(byte) << (8 * place)).sum(),
        }
    }

    #[inline(always)]
    fn advance(&mut self, bytes: usize) -> Option<()> {
        self.at += bytes;
        (self.at <= self.bytes.len()).then_some(())
    }

    #[inline(always)]
    fn big_endian(&mut self, bytes: usize) -> Option<u64> {
        let value = self.word(self.at) >> (64 - 8 * bytes);
        self.advance(bytes).map(|()| value)
    }

    #[inline(always)]
    fn varint(&mut self) -> Option<u64> {
        let word = self.word(self.at).swap_bytes();
        let bits = (!word & 0x8080_8080_8080_8080).trailing_zeros() + 1;
        // Up to eight bytes are squeezed together without a branch on their number.
        let mut value = word & (0x7f7f_7f7f_7f7f_7f7f >> (64 - bits.min(64)));
        value = (value & 0x007f_007f_007f_007f) | (value & 0x7f00_7f00_7f00_7f00) >> 1;
        value = (value & 0x0000_3fff_0000_3fff) | (value & 0x3fff_0000_3fff_0000) >> 2;
        value = (value & 0x0000_0000_0fff_ffff) | (value & 0x0fff_ffff_0000_0000) >> 4;
        self.advance(bits as usize / 8)?;
        if bits > 64 {
            let ninth = self.byte()?;
            let tenth = if ninth >= 0x80 { self.byte().filter(|&byte| byte <= 1)? } else { 0 };
            value |= u64::from(ninth & 0x7f) << 56 | u64::from(tenth) << 63;
        }
        Some(value)
    }

    /// Reads values of `width` bits each. The last byte may be padded.
    #[inline(always)]
    fn unpack(&mut self, width: usize, values: &mut [i64], mut finish: impl FnMut(u64) -> i64) -> Option<()> {
        // A width above 32 is whole bytes, so a value never spans more than one word.
        for (index, value) in values.iter_mut().enumerate() {
            let bit = index * width;
            *value = finish(self.word(self.at + bit / 8) << (bit % 8) >> (64 - width));
        }
        self.advance((values.len() * width).div_ceil(8))
    }

    #[inline(always)]
    fn group_v1(&mut self, literals: &mut Literals) -> Option<Group> {
        let header = self.byte()? as i8;
        if header >= 0 {
            let step = i64::from(self.byte()? as i8);
            return Some(progression(Self::value(self.varint()?), step, header as usize + 3, literals));
        }
        let end = usize::from(header.unsigned_abs());
        for value in &mut literals[..end] {
            *value = Self::value(self.varint()?);
        }
        Some(Group::Literals { start: 0, end })
    }

    #[inline(always)]
    fn group_v2(&mut self, literals: &mut Literals) -> Option<Group> {
        const SHORT_REPEAT: usize = 0;
        const DIRECT: usize = 1;
        const PATCHED_BASE: usize = 2;
        let header = usize::from(self.byte()?);
        if header >> 6 == SHORT_REPEAT {
            let value = Self::value(self.big_endian((header >> 3) + 1)?);
            return Some(Group::Repeat { value, count: (header & 7) + 3 });
        }
        let (code, end) = (header >> 1 & 31, ((header & 1) << 8 | usize::from(self.byte()?)) + 1);
        let width = usize::from(WIDTHS[code]);
        match header >> 6 {
            DIRECT => self.unpack(width, &mut literals[..end], Self::value)?,
            PATCHED_BASE => self.patched_base(width, &mut literals[..end])?,
            _ => {
                let base = Self::value(self.varint()?);
                // This is how a key repeats. Guessing so takes a varint off the path to the next group.
                if code == 0 && self.bytes.get(self.at) == Some(&0) {
                    self.at += 1;
                    return Some(Group::Repeat { value: base, count: end });
                }
                let step = unzigzag(self.varint()?);
                if code == 0 {
                    return Some(progression(base, step, end, literals));
                }
                let mut value = base.wrapping_add(step);
                (literals[0], literals[1]) = (base, value);
                // The later steps are stored without a sign, and go the way of the first.
                self.unpack(width, literals.get_mut(2..end)?, |size| {
                    value =
                        if step < 0 { value.wrapping_sub_unsigned(size) } else { value.wrapping_add_unsigned(size) };
                    value
                })?;
            }
        }
        Some(Group::Literals { start: 0, end })
    }

    /// Narrow offsets from a base, with a list of the high bits of the few that are wide.
    fn patched_base(&mut self, width: usize, values: &mut [i64]) -> Option<()> {
        let (third, fourth) = (usize::from(self.byte()?), usize::from(self.byte()?));
        let (base_bytes, patch_width) = ((third >> 5) + 1, usize::from(WIDTHS[third & 31]));
        let (gap_width, patches) = ((fourth >> 5) + 1, &mut [0; 31][..fourth & 31]);
        let (base, sign) = (self.big_endian(base_bytes)?, 1 << (8 * base_bytes - 1));
        let base = if base & sign == 0 { base as i64 } else { -((base ^ sign) as i64) };
        self.unpack(width, values, |offset| offset as i64)?;
        let entry_width = WIDTHS.into_iter().map(usize::from).find(|&width| width >= patch_width + gap_width)?;
        self.unpack(entry_width, patches, |entry| entry as i64)?;
        let mut index = 0;
        for entry in patches.iter().map(|&entry| entry as u64) {
            index += (entry >> patch_width) as usize;
            *values.get_mut(index)? |= (entry & ((1 << patch_width) - 1)).checked_shl(width as u32)? as i64;
        }
        values.iter_mut().for_each(|value| *value = value.wrapping_add(base));
        Some(())
    }
}

#[inline(always)]
fn progression(base: i64, step: i64, count: usize, literals: &mut Literals) -> Group {
    if step == 0 {
        return Group::Repeat { value: base, count };
    }
    for (index, value) in (0..).zip(&mut literals[..count]) {
        *value = base.wrapping_add(step.wrapping_mul(index));
    }
    Group::Literals { start: 0, end: count }
}
