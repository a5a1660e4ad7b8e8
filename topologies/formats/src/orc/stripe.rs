//! One column within one stripe.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;
use gale_engine::{Column, Element};
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{RowIndexEntry, StripeFooter, StripeInformation, stream};
use prost::Message;
use prost::bytes::Bytes;

use super::OrcFile;
use super::bytes::{BitDecoder, ByteDecoder};
use super::integers::IntegerDecoder;
use super::sink::Sink;
use super::stream::Stream;
use crate::error::Result;
use crate::page::{Page, whole_number};
use crate::{ReadError, Run};

/// Rows are skipped this many at a time, which bounds the memory that it takes.
const SKIP_ROWS: u64 = 1 << 14;

/// Where a column's streams are in the file.
#[derive(Debug, Clone, Default)]
pub(super) struct ColumnStreams {
    pub present: Option<Range<u64>>,
    /// The values, or the lengths of lists.
    pub data: Range<u64>,
    index: Range<u64>,
    encoding: Encoding,
}

impl ColumnStreams {
    /// Each column's streams, by its id.
    pub fn of_stripe(stripe: &StripeInformation, footer: &StripeFooter) -> Result<Vec<Self>> {
        let columns = footer.columns.iter().map(|column| Self { encoding: column.kind(), ..Self::default() });
        let (mut columns, mut offset): (Vec<_>, _) = (columns.collect(), stripe.offset());
        let stripe_end = stripe.offset() + stripe.index_length() + stripe.data_length();
        for stream in &footer.streams {
            let range = offset..offset.saturating_add(stream.length());
            if range.end > stripe_end {
                return Err(ReadError::damaged("a stream runs past the end of its stripe"));
            }
            offset = range.end;
            // An unknown kind must not pass for the default one.
            match (columns.get_mut(stream.column() as usize), stream::Kind::try_from(stream.kind.unwrap_or(0))) {
                (Some(column), Ok(stream::Kind::Present)) => column.present = Some(range).filter(|r| !r.is_empty()),
                (Some(column), Ok(stream::Kind::Data | stream::Kind::Length)) => column.data = range,
                (Some(column), Ok(stream::Kind::RowIndex)) => column.index = range,
                _ => {}
            }
        }
        Ok(columns)
    }
}

/// A row index whose entries stay encoded. Only one is needed, and decoding all would cost a fifth of a split.
#[derive(Message)]
struct RowIndex {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    entries: Vec<Bytes>,
}

/// The values that are not null.
enum Values {
    Singles(Stream),
    Doubles(Stream),
    Bits(BitDecoder),
    Bytes(ByteDecoder),
    Integers(IntegerDecoder),
}

pub(super) struct StripeColumn {
    present: Option<BitDecoder>,
    values: Values,
}

fn floats<T: Element>(stream: &mut Stream, count: usize) -> Result<ScalarBuffer<T>> {
    const { assert!(cfg!(target_endian = "little"), "ORC's floats are used as they are stored") };
    Ok(stream.take(count * size_of::<T>(), size_of::<T>())?.into())
}

/// Puts `values` in the rows that are `present`, and `missing` in the others.
fn spread<T: Copy>(values: &[T], present: &[u8], missing: T) -> Vec<T> {
    let mut next = 0;
    let value = |&present: &u8| {
        next += usize::from(present);
        if present == 1 { values[next - 1] } else { missing }
    };
    present.iter().map(value).collect()
}

impl Values {
    /// How many numbers of a row index entry place this stream, beyond those that place its bytes.
    fn extra_positions(&self) -> usize {
        match self {
            Self::Singles(_) | Self::Doubles(_) => 0,
            Self::Bytes(_) | Self::Integers(_) => 1,
            Self::Bits(_) => 2,
        }
    }

    fn seek(&mut self, positions: &[u64]) -> Result<()> {
        let positions = &mut positions.iter().copied();
        match self {
            Self::Singles(stream) | Self::Doubles(stream) => return stream.seek(positions),
            Self::Bits(bits) => return seek_bits(bits, positions),
            Self::Bytes(ByteDecoder { stream, .. }) | Self::Integers(IntegerDecoder { stream, .. }) => {
                stream.seek(positions)?
            }
        }
        self.skip(within_group(positions)?)
    }

    fn skip(&mut self, count: usize) -> Result<()> {
        match self {
            Self::Singles(stream) => stream.skip(4 * count as u64),
            Self::Doubles(stream) => stream.skip(8 * count as u64),
            _ => self.integers(count, &mut ()),
        }
    }

    fn integers(&mut self, count: usize, sink: &mut impl Sink) -> Result<()> {
        let values: Vec<i64> = match self {
            Self::Integers(integers) => return integers.read(count, sink),
            Self::Bits(bits) => bits.read(count)?.into_iter().map(i64::from).collect(),
            Self::Bytes(bytes) => bytes.read(count)?.into_iter().map(|byte| i64::from(byte as i8)).collect(),
            Self::Singles(stream) => {
                floats::<f32>(stream, count)?.iter().map(|&x| whole_number(x.into(), true)).collect::<Result<_>>()?
            }
            Self::Doubles(stream) => {
                floats::<f64>(stream, count)?.iter().map(|&x| whole_number(x, false)).collect::<Result<_>>()?
            }
        };
        sink.literals(&values);
        Ok(())
    }
}

/// A row index's count of the values to skip once the bytes are in place. Writers buffer a few groups at most.
fn within_group(positions: &mut impl Iterator<Item = u64>) -> Result<usize> {
    let count = positions.next().filter(|&count| count <= SKIP_ROWS);
    count.map(|count| count as usize).ok_or_else(|| ReadError::damaged("its row index is garbled"))
}

fn seek_bits(bits: &mut BitDecoder, positions: &mut impl Iterator<Item = u64>) -> Result<()> {
    bits.bytes.stream.seek(positions)?;
    bits.bytes.read(within_group(positions)?)?;
    bits.read(within_group(positions)?).map(drop)
}

impl StripeColumn {
    /// Opens a column of type `kind` at the start of its stripe.
    pub fn new(file: &OrcFile, streams: &ColumnStreams, kind: Kind) -> Result<Self> {
        let data = file.stream(streams.data.clone());
        let values = match (kind, streams.encoding) {
            (_, Encoding::Dictionary | Encoding::DictionaryV2) => {
                return Err(ReadError::damaged("numbers have no dictionary"));
            }
            (Kind::Float, _) => Values::Singles(data),
            (Kind::Double, _) => Values::Doubles(data),
            (Kind::Boolean, _) => Values::Bits(BitDecoder::new(data)),
            (Kind::Byte, _) => Values::Bytes(ByteDecoder::new(data)),
            (_, encoding) => {
                Values::Integers(IntegerDecoder::new(data, encoding == Encoding::DirectV2, kind != Kind::List))
            }
        };
        Ok(Self { present: streams.present.clone().map(|range| BitDecoder::new(file.stream(range))), values })
    }

    /// Opens it at `row` of its stripe.
    pub fn open(file: &OrcFile, streams: &ColumnStreams, kind: Kind, mut row: u64) -> Result<Self> {
        let mut column = Self::new(file, streams, kind)?;
        if let Some(group) = row.checked_div(file.index_stride).filter(|&group| group > 0)
            && column.seek(file, streams, group as usize)?
        {
            row %= file.index_stride;
        }
        while row > 0 {
            let rows = row.min(SKIP_ROWS);
            let (_, count) = column.present(rows as usize)?;
            column.values.skip(count)?;
            row -= rows;
        }
        Ok(column)
    }

    /// Goes to the start of a row group, or returns false if the index does not say where that is.
    pub fn seek(&mut self, file: &OrcFile, streams: &ColumnStreams, group: usize) -> Result<bool> {
        let index: RowIndex = file.message(streams.index.clone(), "row index")?;
        let entry = index.entries.get(group).and_then(|entry| RowIndexEntry::decode(&entry[..]).ok());
        let positions = entry.map(|entry| entry.positions).unwrap_or_default();
        let for_bytes = 1 + usize::from(file.codec.compresses());
        let (for_present, for_values) = (for_bytes + 2, for_bytes + self.values.extra_positions());
        match (&mut self.present, positions.len().checked_sub(for_values)) {
            (Some(present), Some(rest)) if rest == for_present => seek_bits(present, &mut positions.iter().copied())?,
            // Some writers drop an unneeded stream of nulls but keep its positions.
            (None, Some(rest)) if rest == 0 || rest == for_present => {}
            _ => return Ok(false),
        }
        self.values.seek(&positions[positions.len() - for_values..]).map(|()| true)
    }

    /// Which of the next rows have a value, unless all have, and how many that is.
    fn present(&mut self, rows: usize) -> Result<(Option<Vec<u8>>, usize)> {
        let Some(bits) = &mut self.present else { return Ok((None, rows)) };
        let bits = bits.read(rows)?;
        let count = bits.iter().map(|&bit| usize::from(bit)).sum();
        Ok(((count < rows).then_some(bits), count))
    }

    pub fn numbers(&mut self, rows: usize) -> Result<Column> {
        fn column<T: Element>(values: ScalarBuffer<T>, present: Option<Vec<u8>>, missing: T) -> Column {
            T::column(present.map_or_else(|| values.clone(), |present| spread(&values, &present, missing).into()))
        }
        let (present, count) = self.present(rows)?;
        Ok(match &mut self.values {
            Values::Singles(stream) => column(floats(stream, count)?, present, f32::NAN),
            Values::Doubles(stream) => column(floats(stream, count)?, present, f64::NAN),
            integers => {
                let mut values: Vec<f64> = Vec::with_capacity(count);
                integers.integers(count, &mut values)?;
                column(values.into(), present, f64::NAN)
            }
        })
    }

    pub fn signs(&mut self, rows: usize) -> Result<Vec<i8>> {
        let (present, count) = self.present(rows)?;
        let sign = |value: f64| i8::from(value > 0.0) - i8::from(value < 0.0);
        let signs = match &mut self.values {
            Values::Singles(stream) => floats::<f32>(stream, count)?.iter().map(|&value| sign(value.into())).collect(),
            Values::Doubles(stream) => floats::<f64>(stream, count)?.iter().map(|&value| sign(value)).collect(),
            Values::Bytes(bytes) => bytes.read(count)?.into_iter().map(|byte| (byte as i8).signum()).collect(),
            integers => {
                let mut signs: Vec<i8> = Vec::with_capacity(count + 16);
                integers.integers(count, &mut signs)?;
                signs
            }
        };
        Ok(if let Some(present) = present { spread(&signs, &present, 0) } else { signs })
    }

    pub fn page(&mut self, rows: usize) -> Result<Page> {
        if matches!(self.values, Values::Singles(_) | Values::Doubles(_)) {
            return Ok(Page::of_column(&self.numbers(rows)?));
        }
        let ((present, count), mut values) = (self.present(rows)?, Vec::<i64>::with_capacity(rows));
        self.values.integers(count, &mut values)?;
        let page = Page::of_column(&values.into());
        Ok(if let Some(present) = present { page.spread(present) } else { page })
    }

    /// Returns the first of the rows that is null, if one is.
    pub fn runs(&mut self, rows: usize, runs: &mut Vec<Run>) -> Result<Option<usize>> {
        match self.present(rows)? {
            (Some(present), _) => Ok(present.iter().position(|&bit| bit == 0)),
            (None, _) => self.values.integers(rows, runs).map(|()| None),
        }
    }

    /// At the end of the stripe nothing may be left. ORC has no checksums, so this is the only check on the count.
    pub fn check_end(&mut self) -> Result<()> {
        let drained = match &mut self.values {
            Values::Singles(stream) | Values::Doubles(stream) => stream.peek(1)?.is_empty(),
            Values::Bytes(bytes) => bytes.is_drained()?,
            Values::Integers(integers) => integers.is_drained()?,
            Values::Bits(_) => true,
        };
        if drained { Ok(()) } else { Err(ReadError::damaged("it has more values than its stripe has rows")) }
    }
}
