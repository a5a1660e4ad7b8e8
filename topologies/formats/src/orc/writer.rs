//! Writes flat tables of numbers as ORC.
//!
//! orc-rust 0.9 has a writer, but its integer encoder overflows on sequences such as unsorted event numbers. This one
//! uses the format's first run-length encoding, which is short and which every reader knows.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IoSlice, Write};

use gale_engine::Column;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{self, ColumnEncoding, Footer, PostScript, StripeFooter, StripeInformation, UserMetadataItem};
use prost::Message;

use super::codec::Encoder;
use super::file::MAGIC;
use crate::{Compression, TableWriter};

/// These files have no row index, so a stripe is the unit of parallel reading. It is also held in memory.
const STRIPE_BYTES: usize = 4 << 20;
/// The format's number for a writer that it does not know.
const UNKNOWN_WRITER: u32 = u32::MAX;

/// Writes an ORC file.
pub struct OrcWriter {
    file: File,
    encoder: Encoder,
    footer: Footer,
    columns: Vec<Buffered>,
    stripe_rows: usize,
    rows_in_stripe: usize,
}

/// One column of the current stripe.
struct Buffered {
    kind: Kind,
    /// Integers wait here until the stripe is full.
    integers: Vec<i64>,
    bytes: Vec<u8>,
}

fn kind_and_width(column: &Column) -> (Kind, usize) {
    match column {
        Column::I8(_) => (Kind::Byte, 1),
        Column::I32(_) => (Kind::Int, 4),
        Column::I64(_) => (Kind::Long, 8),
        Column::F32(_) => (Kind::Float, 4),
        Column::F64(_) => (Kind::Double, 8),
        _ => panic!("only plain columns of numbers are written"),
    }
}

impl Buffered {
    fn append(&mut self, column: &Column, rows: std::ops::Range<usize>) {
        assert_eq!(kind_and_width(column).0, self.kind, "a column keeps its type");
        match column {
            Column::I8(values) => self.integers.extend(values[rows].iter().map(|&value| i64::from(value))),
            Column::I32(values) => self.integers.extend(values[rows].iter().map(|&value| i64::from(value))),
            Column::I64(values) => self.integers.extend_from_slice(&values[rows]),
            Column::F32(values) => self.bytes.extend_from_slice(bytemuck::cast_slice(&values[rows])),
            Column::F64(values) => self.bytes.extend_from_slice(bytemuck::cast_slice(&values[rows])),
            _ => unreachable!("its type was checked"),
        }
    }

    /// A group is up to 128 literals, or 3 to 130 values with a constant step. For bytes that step is zero.
    fn encode_integers(&mut self) {
        let (is_byte, out) = (self.kind == Kind::Byte, &mut self.bytes);
        let put = |out: &mut Vec<u8>, value: i64| match is_byte {
            true => out.push(value as u8),
            false => prost::encoding::encode_varint(((value << 1) ^ (value >> 63)) as u64, out),
        };
        let step = |pair: &[i64]| {
            pair[1].checked_sub(pair[0]).and_then(|step| i8::try_from(step).ok()).filter(|&step| step == 0 || !is_byte)
        };
        let starts_run = |three: &[i64]| step(three).is_some_and(|first| step(&three[1..]) == Some(first));
        let mut rest = &self.integers[..];
        while !rest.is_empty() {
            let literals = rest.windows(3).take(128).position(starts_run).unwrap_or(rest.len().min(128));
            if literals > 0 {
                out.push((literals as u8).wrapping_neg());
                rest[..literals].iter().for_each(|&value| put(out, value));
                rest = &rest[literals..];
            } else {
                let first = step(rest);
                let count = 1 + rest.windows(2).take(129).take_while(|pair| step(pair) == first).count();
                out.push(count as u8 - 3);
                out.extend(first.filter(|_| !is_byte).map(|step| step as u8));
                put(out, rest[0]);
                rest = &rest[count..];
            }
        }
        self.integers.clear();
    }
}

impl OrcWriter {
    /// Starts an empty `file`. Each field is a name and a column of its type.
    pub fn new(
        mut file: File,
        fields: &[(String, Column)],
        compression: Compression,
        metadata: BTreeMap<String, String>,
    ) -> io::Result<Self> {
        file.write_all(MAGIC.as_bytes())?;
        let (kinds, widths): (Vec<_>, Vec<_>) = fields.iter().map(|(_, example)| kind_and_width(example)).unzip();
        let of_kind = |kind: Kind| proto::Type { kind: Some(kind.into()), ..Default::default() };
        let field_names = fields.iter().map(|(name, _)| name.clone()).collect();
        let root = proto::Type { subtypes: (1..=fields.len() as u32).collect(), field_names, ..of_kind(Kind::Struct) };
        let notes =
            metadata.into_iter().map(|(name, value)| UserMetadataItem { name: Some(name), value: Some(value.into()) });
        let footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(MAGIC.len() as u64),
            types: [root].into_iter().chain(kinds.iter().copied().map(of_kind)).collect(),
            metadata: notes.collect(),
            number_of_rows: Some(0),
            row_index_stride: Some(0),
            writer: Some(UNKNOWN_WRITER),
            ..Footer::default()
        };
        let columns =
            kinds.into_iter().map(|kind| Buffered { kind, integers: Vec::new(), bytes: Vec::new() }).collect();
        let stripe_rows = STRIPE_BYTES.div_ceil(widths.iter().sum::<usize>().max(1));
        Ok(Self { file, encoder: Encoder::new(compression), footer, columns, stripe_rows, rows_in_stripe: 0 })
    }

    fn flush_stripe(&mut self) -> io::Result<()> {
        let direct = ColumnEncoding { kind: Some(proto::column_encoding::Kind::Direct.into()), ..Default::default() };
        let mut footer = StripeFooter { columns: vec![direct; 1 + self.columns.len()], ..StripeFooter::default() };
        for (id, column) in (1..).zip(&mut self.columns) {
            column.encode_integers();
            self.encoder.pack(&mut column.bytes)?;
            let (kind, length) = (Some(proto::stream::Kind::Data.into()), Some(column.bytes.len() as u64));
            footer.streams.push(proto::Stream { kind, column: Some(id), length });
        }
        let (data_length, mut footer) =
            (footer.streams.iter().map(proto::Stream::length).sum(), footer.encode_to_vec());
        self.encoder.pack(&mut footer)?;
        // One large write lets the system use large pages.
        let mut parts = Vec::from_iter(
            self.columns.iter().map(|column| &column.bytes).chain([&footer]).map(|bytes| IoSlice::new(bytes)),
        );
        let mut parts = &mut parts[..];
        while !parts.is_empty() {
            match self.file.write_vectored(parts) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.columns.iter_mut().for_each(|column| column.bytes.clear());
        let (offset, rows) = (self.footer.content_length(), std::mem::take(&mut self.rows_in_stripe) as u64);
        self.footer.stripes.push(StripeInformation {
            offset: Some(offset),
            index_length: Some(0),
            data_length: Some(data_length),
            footer_length: Some(footer.len() as u64),
            number_of_rows: Some(rows),
            ..Default::default()
        });
        self.footer.content_length = Some(offset + data_length + footer.len() as u64);
        self.footer.number_of_rows = Some(self.footer.number_of_rows() + rows);
        Ok(())
    }
}

impl TableWriter for OrcWriter {
    fn write(&mut self, columns: &[Column]) -> io::Result<()> {
        assert_eq!(columns.len(), self.columns.len(), "there is a column for each field");
        let (mut start, rows) = (0, columns.first().map_or(0, Column::len));
        while start < rows {
            let end = rows.min(start + self.stripe_rows - self.rows_in_stripe);
            self.columns.iter_mut().zip(columns).for_each(|(buffered, column)| buffered.append(column, start..end));
            (self.rows_in_stripe, start) = (self.rows_in_stripe + end - start, end);
            if self.rows_in_stripe == self.stripe_rows {
                self.flush_stripe()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.rows_in_stripe > 0 {
            self.flush_stripe()?;
        }
        let mut tail = self.footer.encode_to_vec();
        self.encoder.pack(&mut tail)?;
        let postscript = PostScript {
            footer_length: Some(tail.len() as u64),
            compression: Some(self.encoder.kind().into()),
            compression_block_size: Some(Encoder::BLOCK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            // The first version that the format gives to writers other than Apache's.
            writer_version: Some(6),
            magic: Some(MAGIC.to_owned()),
            ..PostScript::default()
        };
        tail.extend(postscript.encode_to_vec());
        tail.push(postscript.encoded_len() as u8);
        self.file.write_all(&tail)
    }
}
