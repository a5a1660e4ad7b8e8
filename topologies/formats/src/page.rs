//! Numbers as a file stores them. They are converted once, straight into the form that their reader wants.

use std::ops::Range;

use arrow_buffer::Buffer;
use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i32x16, i64x8};
use fearless_simd_macros::simd;
use gale_engine::{Column, with_numbers};

use crate::error::Result;
use crate::{FieldKind, ReadError, Run};

/// Integers are converted this many at a time, so that they stay in the first cache.
const BLOCK: usize = 2048;

/// The type of a stored number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stored {
    Flag,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Stored {
    pub fn width(self) -> usize {
        match self {
            Self::Flag | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn kind(self) -> FieldKind {
        let width = self.width() as u8;
        match self {
            Self::Flag => FieldKind::Flag,
            Self::F32 | Self::F64 => FieldKind::Real(width),
            Self::U8 | Self::U16 | Self::U32 => FieldKind::Integer(2 * width),
            _ => FieldKind::Integer(width),
        }
    }

    #[rustfmt::skip]
    pub fn name(self) -> &'static str {
        ["boolean", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float", "double"]
            [self as usize]
    }
}

/// How the bytes of a page are arranged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Little,
    Big,
    /// The lowest byte of every value, then the next byte of every value, and so on.
    Split,
    /// The same, with the sign in the lowest bit.
    SplitZigzag,
    /// One little-endian value stands for all.
    Constant,
}

#[derive(Debug, Clone)]
pub(crate) struct Page {
    bytes: Buffer,
    stored: Stored,
    order: Order,
    len: usize,
    /// The values before this one are passed over.
    start: usize,
    /// For each value, 0 if it is null.
    present: Option<Vec<u8>>,
    /// Whether its numbers were written out with too few digits to be keys.
    pub is_rounded: bool,
}

trait Word: Pod {
    fn swapped(self) -> Self;
    fn unzigzagged(self) -> Self;
    fn unsplit(bytes: &[u8], len: usize, range: Range<usize>, out: &mut [Self]);
}

macro_rules! words {
    ($($word:ty: $($byte:literal)*;)*) => {$(
        impl Word for $word {
            #[inline(always)]
            fn swapped(self) -> Self {
                self.swap_bytes()
            }

            #[inline(always)]
            fn unzigzagged(self) -> Self {
                (self >> 1) ^ (self & 1).wrapping_neg()
            }

            #[inline(always)]
            fn unsplit(bytes: &[u8], len: usize, range: Range<usize>, out: &mut [Self]) {
                let planes = [$(&bytes[$byte * len + range.start..][..out.len()]),*];
                for at in 0..out.len() {
                    out[at] = $(<$word>::from(planes[$byte][at]) << (8 * $byte))|*;
                }
            }
        }
    )*};
}
words!(u8: 0; u16: 0 1; u32: 0 1 2 3; u64: 0 1 2 3 4 5 6 7;);

/// Appends the values in `range`, in this machine's order of bytes.
#[simd]
fn arrange<S: Simd, W: Word>(_: S, page: &Page, range: Range<usize>, out: &mut Vec<W>) {
    const { assert!(cfg!(target_endian = "little"), "little-endian values are used as they are stored") };
    let (width, start) = (size_of::<W>(), out.len());
    let words = || {
        page.bytes[range.start * width..range.end * width]
            .chunks_exact(size_of::<W>())
            .map(bytemuck::pod_read_unaligned::<W>)
    };
    match page.order {
        // The system's copy fills cache lines without reading them first.
        Order::Little => match bytemuck::try_cast_slice(&page.bytes[range.start * width..range.end * width]) {
            Ok(aligned) => out.extend_from_slice(aligned),
            Err(_) => out.extend(words()),
        },
        Order::Big => out.extend(words().map(W::swapped)),
        Order::Constant => out.resize(start + range.len(), bytemuck::pod_read_unaligned(&page.bytes[..width])),
        Order::Split | Order::SplitZigzag => {
            out.resize(start + range.len(), W::zeroed());
            W::unsplit(&page.bytes, page.len, range, &mut out[start..]);
            if page.order == Order::SplitZigzag {
                out[start..].iter_mut().for_each(|word| *word = word.unzigzagged());
            }
        }
    }
}

/// Evaluates `$body` for each block of `$range`, with `$values` bound to a slice of the stored type.
macro_rules! for_blocks {
    ($page:expr, $range:expr, $values:ident => $body:expr) => {
        for_blocks!($page, $range, $values => $body, Flag u8 u8, I8 u8 i8, U8 u8 u8, I16 u16 i16, U16 u16 u16,
            I32 u32 i32, U32 u32 u32, I64 u64 i64, U64 u64 u64, F32 u32 f32, F64 u64 f64)
    };
    ($page:expr, $range:expr, $values:ident => $body:expr, $($stored:ident $word:ident $native:ident),*) => {
        match $page.stored {
            $(Stored::$stored => $page.blocks::<$word, $native>($range, |$values| $body),)*
        }
    };
}

impl Page {
    /// `len` values, which `bytes` must be enough for.
    pub fn new(bytes: impl Into<Buffer>, stored: Stored, order: Order, len: usize) -> Result<Self> {
        let (bytes, needed) = (bytes.into(), if order == Order::Constant { 1 } else { len });
        if bytes.len() / stored.width() < needed {
            return Err(ReadError::ends_early());
        }
        Ok(Self { bytes, stored, order, len, start: 0, present: None, is_rounded: false })
    }

    pub fn of_column(column: &Column) -> Self {
        let stored = match column {
            Column::I8(_) => Stored::I8,
            Column::I32(_) => Stored::I32,
            Column::I64(_) => Stored::I64,
            Column::F32(_) => Stored::F32,
            _ => Stored::F64,
        };
        let bytes = with_numbers!(column, values => values.inner().clone(), _ => unreachable!("pages are plain"));
        Self { bytes, stored, order: Order::Little, len: column.len(), start: 0, present: None, is_rounded: false }
    }

    /// `len` truth values, from bit `first` of `bits` on. The lowest bit of a byte comes first.
    pub fn of_bits(bits: &[u8], first: usize, len: usize) -> Result<Self> {
        Self::new(unpack_bits(bits, first, len)?, Stored::Flag, Order::Little, len)
    }

    /// Half-precision numbers, as single ones.
    pub fn widen_halves(&self) -> Self {
        let mut halves = Vec::<u16>::new();
        self.words(0..self.len, &mut halves);
        Self::of_column(&Vec::from_iter(halves.into_iter().map(|bits| half::f16::from_bits(bits).to_f32())).into())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Has its reader start at value number `start`.
    pub fn skip(self, start: usize) -> Self {
        Self { start, ..self }
    }

    /// Marks the values for which `present` has a 0 as null.
    pub fn with_nulls(self, present: Vec<u8>) -> Self {
        assert_eq!(present.len(), self.len, "each value is present or not");
        Self { present: Some(present).filter(|present| present.contains(&0)), ..self }
    }

    /// Moves the values to the places for which `present` has a 1, and makes the others null.
    pub fn spread(self, present: Vec<u8>) -> Self {
        let (width, mut next) = (self.stored.width(), 0);
        let (values, mut bytes) = (self.little_endian(), vec![0; present.len() * width]);
        for (place, _) in bytes.chunks_exact_mut(width).zip(&present).filter(|(_, present)| **present != 0) {
            place.copy_from_slice(&values[next..next + width]);
            next += width;
        }
        Self { bytes: bytes.into(), order: Order::Little, len: present.len(), ..self }.with_nulls(present)
    }

    fn little_endian(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len * self.stored.width());
        for_blocks!(self, 0..self.len, values => bytes.extend_from_slice(bytemuck::cast_slice(values)));
        bytes
    }

    /// Its values at `indexes`, or `None` if one is out of range.
    pub fn look_up<I: Copy + Into<u32> + Ord>(&self, indexes: &[I]) -> Option<Self> {
        #[simd]
        fn gather<S: Simd, W: Word, I: Copy + Into<u32> + Ord>(_: S, words: &[W], indexes: &[I]) -> Option<Vec<W>> {
            let highest = indexes.iter().fold(0, |highest, &index| highest.max(index.into())) as usize;
            (highest < words.len()).then(|| match *words {
                // A choice between two is vectorised, where a look-up is not. Charges have two values.
                [first, second] => indexes.iter().map(|&at| if at.into() == 0 { first } else { second }).collect(),
                _ => indexes.iter().map(|&index| words[index.into() as usize]).collect(),
            })
        }
        fn typed<W: Word + arrow_buffer::ArrowNativeType, I: Copy + Into<u32> + Ord>(
            page: &Page,
            indexes: &[I],
        ) -> Option<Buffer> {
            dispatch!(Level::new(), simd => gather(simd, page.bytes.typed_data::<W>(), indexes)).map(Buffer::from_vec)
        }
        let bytes = match self.stored.width() {
            1 => typed::<u8, I>(self, indexes),
            4 => typed::<u32, I>(self, indexes),
            _ => typed::<u64, I>(self, indexes),
        };
        Some(Self { bytes: bytes?, len: indexes.len(), ..self.clone() })
    }

    /// The same values in the narrowest type that holds them and aligned, as [`Page::look_up`] needs them.
    pub fn into_dictionary(self) -> Self {
        let (mut reals, is_integer) = (Vec::new(), !matches!(self.stored.kind(), FieldKind::Real(_)));
        self.doubles(0..self.len.min(257), &mut reals);
        if is_integer && self.len <= 256 && reals.iter().all(|value| value.abs() < 128.0) {
            return Self::of_column(&Vec::from_iter(reals.into_iter().map(|value| value as i8)).into());
        }
        Self { bytes: Buffer::from_slice_ref(self.little_endian()), order: Order::Little, ..self }
    }

    /// Its value number `index`, `len` times. It must be a dictionary.
    pub fn repeat(&self, index: usize, len: usize) -> Option<Self> {
        let bytes = (index < self.len).then(|| self.bytes.slice(index * self.stored.width()))?;
        Some(Self { bytes, order: Order::Constant, len, ..self.clone() })
    }

    fn words<W: Word>(&self, range: Range<usize>, out: &mut Vec<W>) {
        dispatch!(Level::new(), simd => arrange(simd, self, range, out));
    }

    fn blocks<W: Word, T: Pod>(&self, range: Range<usize>, mut take: impl FnMut(&[T])) {
        let mut words = Vec::<W>::with_capacity(range.len().min(BLOCK));
        for start in range.clone().step_by(BLOCK) {
            words.clear();
            self.words(start..range.end.min(start + BLOCK), &mut words);
            take(bytemuck::cast_slice(&words));
        }
    }

    /// Replaces the nulls among the last values of `out`, which are those of `range`.
    fn blank<T: Copy>(&self, range: Range<usize>, out: &mut [T], null: T) {
        let Some(present) = &self.present else { return };
        let values = out.iter_mut().rev().zip(present[range].iter().rev());
        values.for_each(|(value, &present)| *value = if present == 0 { null } else { *value });
    }

    /// Appends the bits of single-precision numbers.
    #[allow(clippy::unnecessary_cast, reason = "the macro repeats the cast for each type")]
    pub fn singles(&self, range: Range<usize>, out: &mut Vec<u32>) {
        match self.stored {
            Stored::F32 => self.words(range.clone(), out),
            _ => for_blocks!(self, range.clone(), values => out.extend(values.iter().map(|&x| (x as f32).to_bits()))),
        }
        self.blank(range, out, f32::NAN.to_bits());
    }

    #[allow(clippy::unnecessary_cast, reason = "the macro repeats the cast for each type")]
    pub fn doubles(&self, range: Range<usize>, out: &mut Vec<f64>) {
        if self.stored == Stored::F64 {
            let mut bits = bytemuck::cast_vec::<f64, u64>(std::mem::take(out));
            self.words(range.clone(), &mut bits);
            *out = bytemuck::cast_vec(bits);
        } else {
            for_blocks!(self, range.clone(), values => out.extend(values.iter().map(|&value| value as f64)));
        }
        self.blank(range, out, f64::NAN);
    }

    pub fn signs(&self, range: Range<usize>, out: &mut Vec<i8>) {
        #[simd]
        fn append<S: Simd, T: PartialOrd + Default>(_: S, values: &[T], out: &mut Vec<i8>) {
            out.extend(values.iter().map(|value| i8::from(*value > T::default()) - i8::from(*value < T::default())));
        }
        for_blocks!(self, range.clone(), values => dispatch!(Level::new(), simd => append(simd, values, out)));
        self.blank(range, out, 0);
    }

    /// Appends whole numbers, or returns the place in `range` of the first null.
    pub fn runs(&self, range: Range<usize>, runs: &mut Vec<Run>) -> Result<Option<usize>> {
        let nulls = self.present.as_ref().and_then(|present| present[range.clone()].iter().position(|&bit| bit == 0));
        match (self.stored, self.order) {
            _ if nulls.is_some() || range.is_empty() => return Ok(nulls),
            _ if self.is_rounded => {
                let problem =
                    "its numbers are rounded, as in 1.23457e+08, so events would merge; save all their digits";
                return Err(ReadError::Unusable(problem.to_owned()));
            }
            (_, Order::Constant) if range.len() > 1 => {
                self.runs(range.start..range.start + 1, runs)?;
                runs.last_mut().expect("one was added").rows += range.len() as u64 - 1;
            }
            (Stored::F32 | Stored::F64, _) => {
                let (mut values, single) = (Vec::new(), self.stored == Stored::F32);
                self.doubles(range, &mut values);
                for (at, value) in values.into_iter().enumerate() {
                    if value.is_nan() {
                        return Ok(Some(at));
                    }
                    Run::push(runs, whole_number(value, single)?, 1);
                }
            }
            // An unsigned number above 2^63 wraps round, and so stays apart from all others.
            (Stored::I64 | Stored::U64, _) => self.blocks::<u64, i64>(range, |values| {
                dispatch!(Level::new(), simd => find_runs(simd, values, runs));
            }),
            (Stored::I32, _) => self.blocks::<u32, i32>(range, |values| {
                dispatch!(Level::new(), simd => find_runs(simd, values, runs));
            }),
            _ => {
                let mut values = Vec::new();
                self.doubles(range, &mut values);
                let values = Vec::from_iter(values.into_iter().map(|value| value as i64));
                dispatch!(Level::new(), simd => find_runs(simd, &values, runs));
            }
        }
        Ok(None)
    }
}

/// A key that is stored as a floating-point number, if it cannot have been rounded.
pub(crate) fn whole_number(value: f64, is_single: bool) -> Result<i64> {
    let digits = if is_single { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let problem = if value != value as i64 as f64 {
        "but must hold whole numbers; name another column"
    } else if value.abs() >= (1u64 << digits) as f64 {
        "which is too large for its type to tell from the next number; store it as an integer"
    } else {
        return Ok(value as i64);
    };
    Err(ReadError::Unusable(format!("it holds {value}, {problem}")))
}

/// A byte for each of `len` bits, from bit `first` on.
pub(crate) fn unpack_bits(bits: &[u8], first: usize, len: usize) -> Result<Vec<u8>> {
    let bits = bits.get(first / 8..(first + len).div_ceil(8)).ok_or_else(ReadError::ends_early)?;
    let mut bytes = Vec::with_capacity(8 * bits.len());
    append_bits(bits, &mut bytes);
    bytes.drain(..(first % 8).min(bytes.len()));
    bytes.truncate(len);
    Ok(bytes)
}

pub(crate) fn append_bits(bits: &[u8], out: &mut Vec<u8>) {
    const EACH: u64 = 0x0101_0101_0101_0101;
    // Each byte keeps its own bit, and adding 127 carries that to its top.
    let spread = |&byte: &u8| ((((u64::from(byte) * EACH) & 0x8040_2010_0804_0201) + 0x7f * EACH) >> 7) & EACH;
    out.extend(bits.iter().flat_map(|byte| spread(byte).to_le_bytes()));
}

trait Key: Copy + Into<i64> + PartialEq {
    /// A bit for each of the 64 values after the first that differs from the one before it.
    fn changes<S: Simd>(simd: S, values: &[Self]) -> u64;
}

macro_rules! keys {
    ($($key:ty: $vector:ident, $lanes:literal;)*) => {$(
        impl Key for $key {
            #[inline(always)]
            fn changes<S: Simd>(simd: S, values: &[Self]) -> u64 {
                let mut same = 0;
                for at in (0..64).step_by($lanes) {
                    let before = $vector::from_slice(simd, &values[at..at + $lanes]);
                    same |= before.simd_eq($vector::from_slice(simd, &values[at + 1..at + 1 + $lanes])).to_bitmask() << at;
                }
                !same
            }
        }
    )*};
}
keys!(i32: i32x16, 16; i64: i64x8, 8;);

#[simd]
fn find_runs<S: Simd, K: Key>(simd: S, values: &[K], runs: &mut Vec<Run>) {
    // Listing the ends first, a few at a time whether they are there or not, spares a wrong guess for each run.
    let (mut ends, mut found, mut at) = (vec![0; values.len() + 4], 0, 0);
    while at + 65 <= values.len() {
        let mut changes = K::changes(simd, &values[at..at + 65]);
        let last = found + changes.count_ones() as usize;
        loop {
            for end in &mut ends[found..found + 4] {
                (*end, changes) = ((at as u32 + 1) + changes.trailing_zeros(), changes & changes.wrapping_sub(1));
            }
            found += 4;
            if changes == 0 {
                break;
            }
        }
        (found, at) = (last, at + 64);
    }
    for at in at..values.len() {
        ends[found] = at as u32 + 1;
        found += usize::from(values.get(at + 1) != Some(&values[at]));
    }
    let Some(&first) = ends[..found].first() else { return };
    Run::push(runs, values[0].into(), first as usize);
    let run = |pair: &[u32]| Run { value: values[pair[0] as usize].into(), rows: (pair[1] - pair[0]).into() };
    runs.extend(ends[..found].windows(2).map(run));
}
